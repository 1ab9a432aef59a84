//! A bucket: some neighbours in sorted order, in one allocation.
//!
//! It has one of two formats. [`token_rows`] suit n-grams, and [`byte_rows`] hold anything. This
//! file hides the difference from the tree, and [`cost`] chooses between them.

mod byte_rows;
mod cost;
mod find;
mod format;
mod pack;
mod run;
mod token_rows;

use std::ops::{ControlFlow, Range};

pub use find::{GROUP, ids_of};
pub use format::Format;
pub use pack::{Packing, Piece};
pub use run::Run;
pub use token_rows::{ID_SIZES, MAX_DEPTH, TokenIds, TokenRow};

use super::block::Block;
use super::lexicon::{Generation, Lexicon, Lexicons, TokenId};
use super::record::Record;
use super::vector::{prefetch, prefetch_one, with_scans};
use crate::Tokens;

/// Bounds what a write must move. A single entry may pass it.
const MAX_BYTES: usize = 2560;
/// What a bucket costs however few entries it has: its header, its first gram and its place in a node.
const OVERHEAD_BYTES: usize = 80;

#[derive(Clone)]
pub struct Bucket(pub(super) Block);

/// Where a bucket is or was in memory. It serves only to fetch the bucket ahead of its use.
#[derive(Clone, Copy)]
pub struct Address(*const u8);

impl Address {
    /// Asks for as much as most buckets have.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch::<12, _>(self.0);
    }
}

/// Where a gram is in a bucket, or where it would go.
pub enum Spot {
    Bytes(byte_rows::Spot),
    Tokens(token_rows::Spot),
}

/// Token rows cannot hold a value of more than 127 bytes.
pub struct ValueTooLong;

/// What is in use of a bucket.
#[derive(Debug, Clone, Copy)]
struct Size {
    rows: usize,
    max_rows: usize,
    bytes: usize,
    literal_bytes: usize,
}

/// The memory that a bucket takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub bytes: usize,
    /// About how many of those bytes a compaction would save.
    pub waste: usize,
    pub format: Format,
    /// The rows and the bytes in use.
    used: (usize, usize),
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
        self.size().rows
    }

    #[inline(always)]
    fn size(&self) -> Size {
        match self.format() {
            Format::Bytes => byte_rows::size(&self.0),
            Format::Tokens(_) => token_rows::size(&self.0),
        }
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    /// Whether a snapshot has this very allocation too.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    #[inline(always)]
    pub fn room(&self) -> Room {
        let size = self.size();
        let filled = size
            .bytes
            .max((size.rows * MAX_BYTES) >> size.max_rows.ilog2());
        let thinness = OVERHEAD_BYTES * MAX_BYTES.saturating_sub(filled) / MAX_BYTES;
        // A tail stays literal, and a token's id has a price too, so not all such bytes can be saved.
        let waste = self.0.len() - size.bytes + thinness + size.literal_bytes / 2;
        Room {
            bytes: self.heap_bytes(),
            waste: if self.0[0] & format::COMPACTED == 0 {
                waste
            } else {
                0
            },
            format: self.format(),
            used: (size.rows, size.bytes),
        }
    }

    /// Says whether the bucket is as small as a compaction can make it. It must be unshared.
    #[inline(always)]
    pub fn set_compacted(&mut self, is_compacted: bool) {
        self.0.bytes_mut()[0] =
            format::coding_of(&self.0) | (u8::from(is_compacted) * format::COMPACTED);
    }

    /// Whether the bucket must be split.
    #[inline(always)]
    pub fn is_overfull(&self) -> bool {
        let size = self.size();
        size.rows > size.max_rows || (size.bytes > MAX_BYTES && size.rows > 1)
    }

    /// Whether the bucket should look for a neighbour to merge with.
    #[inline]
    pub fn is_underfull(&self) -> bool {
        let size = self.size();
        size.rows < size.max_rows * 2 / 5 && size.bytes < MAX_BYTES * 2 / 5
    }

    /// Whether the two would make a bucket with room to spare, so that merging is not soon undone.
    pub fn merges_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.size(), other.size());
        let max_rows = match self.format() == other.format() {
            true => ours.max_rows,
            false => byte_rows::MAX_ROWS,
        };
        ours.rows == 0
            || (ours.rows + theirs.rows <= max_rows * 9 / 10
                && ours.bytes + theirs.bytes <= MAX_BYTES * 4 / 5)
    }

    /// Asks for the first cache line, which has the format, and with it the page's address.
    #[inline(always)]
    pub fn prefetch_start(&self) {
        prefetch_one(self.0.as_ptr());
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        self.address().prefetch();
    }

    /// In a frozen model's bucket the lengths of wide records lie past what [`Self::prefetch`] asks for.
    /// This reads the header, which must have come.
    #[inline(always)]
    pub fn prefetch_wide_lens(&self) {
        if self.format() != Format::Bytes {
            token_rows::prefetch_wide_lens(&self.0);
        }
    }

    #[inline(always)]
    pub fn address(&self) -> Address {
        Address(self.0.as_ptr())
    }

    /// Hands over the id of each token row that has one.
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
            || token_rows::may_have(&self.0, place, token, vocabulary.id(token))
    }

    /// Stores `record` for the gram that was sought, whether or not it was found. If the bucket
    /// refuses, it is unchanged, and must be packed anew with the entry.
    #[inline(always)]
    pub fn put(
        &mut self,
        lexicons: &mut Lexicons,
        spot: &Spot,
        gram: &[u8],
        ids: &[TokenId],
        record: Record,
    ) -> Result<(), ValueTooLong> {
        let lexicon = &mut lexicons.by_generation[self.generation()];
        match spot {
            Spot::Bytes(spot) => {
                byte_rows::put(self.unshared(), &mut lexicon.shelf, spot, gram, record)
            }
            Spot::Tokens(spot) => {
                token_rows::record_cost(record).ok_or(ValueTooLong)?;
                let block = self.unshared();
                with_scans!(|scans| token_rows::put(
                    scans,
                    block,
                    lexicon,
                    spot,
                    (gram, ids),
                    record
                ));
            }
        }
        Ok(())
    }

    /// Removes the gram that was sought and found.
    pub fn remove(&mut self, lexicons: &mut Lexicons, spot: &Spot, gram: &[u8]) {
        let shelf = &mut lexicons.by_generation[self.generation()].shelf;
        match spot {
            Spot::Bytes(spot) => byte_rows::remove(self.unshared(), shelf, spot, gram),
            Spot::Tokens(spot) => {
                with_scans!(|scans| token_rows::remove(scans, self.unshared(), spot))
            }
        }
    }

    /// In token rows of integers, adds 1 to a gram and to its prefixes of more than `least` tokens.
    /// Tells `counted` the order and the old count of each. The gram must have no tail.
    #[inline(always)]
    pub fn count_tokens(
        &mut self,
        lexicon: &mut Lexicon,
        gram: (&[u8], &[TokenId]),
        least: usize,
        counted: impl FnMut(usize, Option<i64>),
    ) {
        let block = self.unshared();
        with_scans!(|scans| token_rows::count_prefixes(
            scans, block, lexicon, gram, least, counted
        ));
    }

    /// The same in byte rows, for the gram of each of `orders`. Each starts with the one before.
    #[inline(always)]
    pub fn count_bytes<'g>(
        &mut self,
        lexicon: &mut Lexicon,
        orders: Range<usize>,
        gram_of: impl Fn(usize) -> &'g [u8],
        counted: impl FnMut(usize, Option<i64>),
    ) {
        byte_rows::count_prefixes(
            self.unshared(),
            &mut lexicon.shelf,
            orders,
            gram_of,
            counted,
        );
    }

    #[inline(always)]
    fn unshared(&mut self) -> &mut Block {
        self.0.unshare();
        &mut self.0
    }

    /// The rows of a bucket of token rows.
    #[inline(always)]
    pub fn token_rows(&self) -> impl Iterator<Item = TokenRow<'_>> {
        token_rows::all_rows(&self.0)
    }

    /// Their columns, if there is a row, none is literal, and small records have one byte.
    pub fn columns_if_all_have_ids(&self) -> Option<[&[u8]; 6]> {
        token_rows::columns_if_all_have_ids(&self.0)
    }

    /// The most that the rows take without the bucket's header, where small records have one byte.
    pub fn column_bytes(&self, lexicons: &Lexicons) -> usize {
        let lengths = self.rows() * usize::from(lexicons.are_of_frozen_model);
        self.size().bytes - token_rows::HEADER_BYTES + lengths
    }

    /// A bucket of some checked rows with ids, given also as [`Self::columns_if_all_have_ids`] would.
    pub fn of_token_rows<'a>(
        tokens: Tokens,
        lexicons: &Lexicons,
        rows: impl Iterator<Item = (usize, TokenId, Option<Record<'a>>)>,
        [heads, lows, highs, smalls, wide_lens, wides]: [&[u8]; 6],
    ) -> Self {
        let first_byte = Format::Tokens(tokens).first_byte(lexicons.current);
        Self(match pack::small_len_for(lexicons) {
            small_len @ token_rows::SmallLen::One => token_rows::join(
                first_byte,
                small_len,
                [heads, lows, highs, smalls, wide_lens, wides, &[]],
            ),
            small_len => {
                let mut writer = token_rows::Rows::new(small_len);
                rows.for_each(|(depth, id, record)| writer.push(depth, id, record));
                writer.to_block(first_byte)
            }
        })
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
