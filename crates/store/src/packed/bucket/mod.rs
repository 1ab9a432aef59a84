//! A bucket: some neighbours in sorted order, in one allocation.
//!
//! It has one of two formats. [`token_rows`] suit n-grams, and [`byte_rows`] hold anything. This
//! file hides the difference from the tree, and [`pack`] chooses between them.

mod byte_rows;
mod format;
mod pack;
mod run;
mod token_rows;

use std::ops::ControlFlow;

pub use format::Format;
pub use pack::{Packing, Piece};
pub use run::Run;
pub use token_rows::{Fitness, MAX_DEPTH, SHORT_IDS, TokenIds, fitness};

use super::block::Block;
use super::lexicon::{Generation, Lexicons, Lookups, TokenId, UNKNOWN};
use super::record::Record;
use super::vector::{prefetch, prefetch_one};
use crate::Tokens;

/// Bounds what a write must move. A single entry may pass it.
const MAX_BYTES: usize = 2560;

#[derive(Clone)]
pub struct Bucket(pub(super) Block);

/// Where a gram is in a bucket, or where it would go.
pub enum Spot {
    Bytes(byte_rows::Spot),
    Tokens(token_rows::Spot),
}

/// Why a bucket of token rows did not take an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Token rows cannot hold such a gram or value.
    Unfit,
    /// It has a new token, and the table's tokens have not been paying for themselves.
    NoCredit,
}

impl Default for Bucket {
    fn default() -> Self {
        Self(byte_rows::empty())
    }
}

impl Bucket {
    #[inline(always)]
    pub fn format(&self) -> Format {
        Format::of(&self.0)
    }

    #[inline(always)]
    pub fn generation(&self) -> Generation {
        format::generation_of(&self.0)
    }

    /// How many rows there are. Each entry has one, and some token rows are no entry.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.size().0
    }

    /// The rows, and the bytes in use.
    #[inline(always)]
    fn size(&self) -> (usize, usize) {
        match self.format() {
            Format::Bytes => byte_rows::size(&self.0),
            Format::Tokens(_) => token_rows::size(&self.0),
        }
    }

    #[inline(always)]
    fn max_rows(&self) -> usize {
        match self.format() {
            Format::Bytes => byte_rows::MAX_ROWS,
            Format::Tokens(_) => token_rows::MAX_ROWS,
        }
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    /// Whether the bucket must be split.
    #[inline(always)]
    pub fn is_overfull(&self) -> bool {
        let (rows, bytes) = self.size();
        rows > self.max_rows() || (bytes > MAX_BYTES && rows > 1)
    }

    /// Whether the bucket should look for a neighbour to merge with.
    #[inline]
    pub fn is_underfull(&self) -> bool {
        let (rows, bytes) = self.size();
        rows < self.max_rows() * 2 / 5 && bytes < MAX_BYTES * 2 / 5
    }

    /// Whether the two would make a bucket with room to spare, so that merging is not soon undone.
    pub fn merges_with(&self, other: &Self) -> bool {
        let ((rows, bytes), (other_rows, other_bytes)) = (self.size(), other.size());
        let max_rows = match self.format() == other.format() {
            true => self.max_rows(),
            false => byte_rows::MAX_ROWS,
        };
        rows == 0
            || (rows + other_rows <= max_rows * 9 / 10 && bytes + other_bytes <= MAX_BYTES * 4 / 5)
    }

    /// Asks for the first cache line, which has the format, and with it the page's address.
    #[inline(always)]
    pub fn prefetch_start(&self) {
        prefetch_one(self.0.as_ptr());
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch::<13, _>(&self.0);
    }

    /// Makes `ids` what [`Self::search`] needs to know of a gram, unless they already are.
    #[inline(always)]
    pub fn look_up_tokens(&self, lexicons: &Lexicons, gram: &[u8], ids: &mut TokenIds) {
        // Since an earlier lookup, a write may have added a token or changed the bucket's format.
        if let Format::Tokens(tokens) = self.format()
            && (ids.first_byte != Some(self.0[0]) || ids.has_unknown())
        {
            let lexicon = &lexicons.by_generation[self.generation()];
            ids.look_up(lexicon.vocabulary(), tokens, gram);
            ids.first_byte = Some(self.0[0]);
        }
    }

    /// [`Self::look_up_tokens`] for many grams, each with its bucket. This reads only the buckets'
    /// first bytes, so it can run while the rest are still on their way.
    #[inline(always)]
    pub fn look_up_tokens_of_all(
        buckets: &[&Self],
        lexicons: &Lexicons,
        grams: &[&[u8]],
        all: &mut [TokenIds],
    ) {
        let mut lookups = Lookups::with_capacity(grams.len() * 5 + MAX_DEPTH);
        for ((gram, bucket), ids) in grams.iter().zip(buckets).zip(&mut *all) {
            bucket.prefetch();
            *ids = TokenIds::default();
            if let Format::Tokens(tokens) = bucket.format() {
                let lexicon = &lexicons.by_generation[bucket.generation()];
                ids.ask(&mut lookups, lexicon.vocabulary(), tokens, gram);
                ids.first_byte = Some(bucket.0[0]);
            }
        }
        let mut found = lookups.finish();
        found.extend([UNKNOWN; MAX_DEPTH]);
        let mut rest = &found[..];
        all[..grams.len()]
            .iter_mut()
            .for_each(|ids| ids.take_from(&mut rest));
    }

    /// Hands over the id of each token row.
    #[inline(always)]
    pub fn for_each_id(&self, each: impl FnMut(TokenId)) {
        if let Format::Tokens(_) = self.format() {
            token_rows::for_each_id(&self.0, each);
        }
    }

    /// Asks for the tokens that reading every gram here will spell out.
    #[inline]
    pub fn prefetch_tokens(&self, lexicons: &Lexicons) {
        /// So few tokens stay in the cache.
        const CACHED_TOKENS: usize = 1 << 14;
        let vocabulary = lexicons.by_generation[self.generation()].vocabulary();
        if vocabulary.len() > CACHED_TOKENS {
            self.for_each_id(|id| vocabulary.prefetch(id));
        }
    }

    /// Whether ids from the current lexicon, of grams split into these tokens, mean anything here.
    #[inline(always)]
    pub fn takes_ids(&self, lexicons: &Lexicons, tokens: Tokens) -> bool {
        self.format() == Format::Tokens(tokens) && self.generation() == lexicons.current
    }

    #[inline(always)]
    pub fn search(&self, lexicons: &Lexicons, gram: &[u8], ids: &[TokenId]) -> Spot {
        match self.format() {
            Format::Bytes => {
                let shelf = &lexicons.by_generation[self.generation()].shelf;
                Spot::Bytes(byte_rows::search(&self.0, shelf, gram))
            }
            Format::Tokens(_) => Spot::Tokens(token_rows::search(&self.0, ids)),
        }
    }

    /// The record that a search found, if it found one.
    #[inline(always)]
    pub fn record(&self, spot: &Spot) -> Option<Record<'_>> {
        match spot {
            Spot::Bytes(spot) => byte_rows::record(&self.0, spot),
            Spot::Tokens(spot) => token_rows::record(&self.0, spot),
        }
    }

    #[inline(always)]
    pub fn get(&self, lexicons: &Lexicons, gram: &[u8]) -> Option<Record<'_>> {
        let mut ids = TokenIds::default();
        self.look_up_tokens(lexicons, gram, &mut ids);
        self.record(&self.search(lexicons, gram, &ids))
    }

    /// Sets `records[n]` to the record of the first `n + 1` tokens, for each `n` from `least` on,
    /// with one search. The bucket must [take these ids](Self::takes_ids).
    #[inline(always)]
    pub fn get_prefixes<'a>(
        &'a self,
        ids: &[TokenId],
        least: usize,
        records: &mut [Option<Record<'a>>],
    ) {
        token_rows::get_prefixes(&self.0, ids, least, records);
    }

    /// False only if no gram here has this token in that place, counting from 0.
    pub fn may_have_token(
        &self,
        lexicons: &Lexicons,
        tokens: Tokens,
        place: usize,
        token: &[u8],
    ) -> bool {
        let vocabulary = lexicons.by_generation[self.generation()].vocabulary();
        self.format() != Format::Tokens(tokens)
            || token_rows::may_have(&self.0, place, vocabulary.id(token))
    }

    /// Stores `record` for the gram that was sought, whether or not it was found. The bucket must
    /// be unshared. If it refuses, it is unchanged, and must be packed anew with the entry.
    #[inline(always)]
    pub fn put(
        &mut self,
        lexicons: &mut Lexicons,
        spot: &Spot,
        gram: &[u8],
        ids: &[TokenId],
        record: Record,
    ) -> Result<(), Refusal> {
        let lexicon = &mut lexicons.by_generation[self.generation()];
        match spot {
            Spot::Bytes(spot) => byte_rows::put(&mut self.0, lexicon, spot, gram, record),
            Spot::Tokens(spot) => token_rows::put(&mut self.0, lexicon, spot, (gram, ids), record)?,
        }
        Ok(())
    }

    /// Removes the gram that was sought and found. The bucket must be unshared.
    pub fn remove(&mut self, lexicons: &mut Lexicons, spot: &Spot, gram: &[u8]) {
        let lexicon = &mut lexicons.by_generation[self.generation()];
        match spot {
            Spot::Bytes(spot) => byte_rows::remove(&mut self.0, &mut lexicon.shelf, spot, gram),
            Spot::Tokens(spot) => token_rows::remove(&mut self.0, lexicon, spot),
        }
    }

    /// Adds 1 to a gram and to its prefixes of more than `least` tokens, and tells `counted` the
    /// order and the old count of each. The bucket must be unshared, hold integers, and
    /// [take these ids](Self::takes_ids). If it refuses, it is unchanged.
    #[inline(always)]
    pub fn count_prefixes(
        &mut self,
        lexicons: &mut Lexicons,
        gram: &[u8],
        ids: &[TokenId],
        least: usize,
        counted: impl FnMut(usize, Option<i64>),
    ) -> Result<(), Refusal> {
        token_rows::count_prefixes(
            &mut self.0,
            lexicons.current_mut(),
            (gram, ids),
            least,
            counted,
        )
    }

    /// Appends a bucket of token rows to a table's image.
    pub fn save(&self, out: &mut Vec<u8>) {
        token_rows::save(&self.0, out);
    }

    /// Takes a bucket that [`Self::save`] wrote off the front of `input`, unless it is malformed.
    /// It comes with its first and last gram.
    pub fn restore(
        input: &mut &[u8],
        lexicons: &Lexicons,
        fitness: &[Fitness],
    ) -> Option<(Self, [Vec<u8>; 2])> {
        let vocabulary = lexicons.by_generation[0].vocabulary();
        token_rows::restore(input, vocabulary, fitness).map(|(block, ends)| (Self(block), ends))
    }

    /// Hands over each record of a bucket of token rows, with how many tokens its gram has there.
    #[inline(always)]
    pub fn try_each_entry<E>(
        &self,
        each: impl FnMut(usize, Record) -> Result<(), E>,
    ) -> Result<(), E> {
        token_rows::try_each_entry(&self.0, each)
    }

    /// Hands over, in order, each entry whose record is `wanted`. Token rows spell out only those
    /// grams, which is most of the cost of reading them. `gram` is a buffer to work in.
    #[inline(always)]
    pub fn read<'a, S, B>(
        &'a self,
        lexicons: &Lexicons,
        gram: &mut Vec<u8>,
        state: &mut S,
        wanted: impl Fn(&S, Record) -> bool,
        each: impl FnMut(&mut S, &[u8], Record<'a>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let lexicon = &lexicons.by_generation[self.generation()];
        match self.format() {
            Format::Bytes => byte_rows::read(&self.0, &lexicon.shelf, gram, state, wanted, each),
            Format::Tokens(_) => {
                token_rows::read(&self.0, lexicon.vocabulary(), gram, state, wanted, each)
            }
        }
    }

    /// Hands over every entry, in order.
    #[inline(always)]
    pub fn read_all<'a>(&'a self, lexicons: &Lexicons, mut each: impl FnMut(&[u8], Record<'a>)) {
        self.prefetch_tokens(lexicons);
        let mut gram = Vec::with_capacity(64);
        let _: ControlFlow<()> = self.read(
            lexicons,
            &mut gram,
            &mut (),
            |(), _| true,
            |(), gram, record| {
                each(gram, record);
                ControlFlow::Continue(())
            },
        );
    }

    /// Hands over each distinct record at least once, in no order, and reads no gram.
    pub fn for_each_record(&self, each: impl FnMut(Record)) {
        match self.format() {
            Format::Bytes => byte_rows::for_each_record(&self.0, each),
            Format::Tokens(_) => token_rows::for_each_record(&self.0, each),
        }
    }

    /// Panics unless the rows are well formed.
    #[cfg(test)]
    pub fn audit(&self) {
        if let Format::Tokens(_) = self.format() {
            token_rows::audit(&self.0);
        }
    }
}
