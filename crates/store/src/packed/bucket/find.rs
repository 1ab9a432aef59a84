//! Finding a gram in a bucket of either format: first the ids of its tokens, and then its row.

use std::ops::ControlFlow;

use super::{Bucket, Format, Spot, TokenIds, byte_rows, format, token_rows};
use crate::Tokens;
use crate::bytes::Padded;
use crate::packed::lexicon::{Generation, Lexicons, TokenId};
use crate::packed::record::Record;
use crate::packed::vector::{RowMask, Scans, with_scans};

/// How many grams are looked up together.
pub const GROUP: usize = 32;

/// The ids that a gram has in the token rows of this kind and generation.
#[inline(always)]
pub fn ids_of(
    scans: impl Scans,
    lexicons: &Lexicons,
    (tokens, generation): (Tokens, Generation),
    gram: &Padded,
) -> TokenIds {
    let vocabulary = lexicons.by_generation[generation].vocabulary();
    let (mut ids, grams) = ([TokenIds::default()], std::slice::from_ref(gram));
    TokenIds::look_up(scans, (vocabulary, tokens), (grams, 1), &mut ids);
    ids[0].coding = Some(Format::Tokens(tokens).first_byte(generation));
    ids[0]
}

impl Bucket {
    /// Gives each of up to [`GROUP`] grams the ids that it has in its bucket. This reads only the
    /// buckets' first bytes.
    #[inline(always)]
    pub fn look_up_tokens_of_all(
        scans: impl Scans,
        buckets: &[&Self],
        lexicons: &Lexicons,
        grams: &[Padded],
        all: &mut [TokenIds; GROUP],
    ) {
        let mut codings = [0; _];
        for ((bucket, coding), ids) in buckets.iter().zip(&mut codings).zip(&mut *all) {
            *coding = format::coding_of(&bucket.0);
            ids.coding = Some(*coding);
        }
        // Nearly always all the buckets have one coding, and this takes one turn.
        let mut left: RowMask = (1 << grams.len()) - 1;
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let lanes = scans.equal(&codings, 0xff, codings[first]) & left;
            left &= !lanes;
            if let Format::Tokens(tokens) = buckets[first].format() {
                let vocabulary = lexicons.by_generation[buckets[first].generation()].vocabulary();
                TokenIds::look_up(scans, (vocabulary, tokens), (grams, lanes), all);
            }
        }
    }

    /// Where a gram is or would go, and its record. `ids` are looked up again unless they are sure
    /// to be right: since then a write may have added a token, or changed the bucket's format.
    pub fn find(
        &self,
        lexicons: &Lexicons,
        gram: &Padded,
        ids: &mut TokenIds,
    ) -> (Spot, Option<Record<'_>>) {
        if ids.coding != Some(format::coding_of(&self.0)) || ids.has_unknown() {
            self.look_up_tokens(lexicons, gram, ids);
        }
        with_scans!(|scans| self.search(scans, lexicons, gram, ids))
    }

    #[inline(never)]
    fn look_up_tokens(&self, lexicons: &Lexicons, gram: &Padded, ids: &mut TokenIds) {
        if let Format::Tokens(tokens) = self.format() {
            *ids = with_scans!(|scans| ids_of(scans, lexicons, (tokens, self.generation()), gram));
        }
    }

    /// As [`Self::find`], with ids that are right.
    #[inline(always)]
    pub fn search(
        &self,
        scans: impl Scans,
        lexicons: &Lexicons,
        gram: &[u8],
        ids: &[TokenId],
    ) -> (Spot, Option<Record<'_>>) {
        match self.format() {
            Format::Bytes => {
                let shelf = &lexicons.by_generation[self.generation()].shelf;
                let spot = byte_rows::search(scans, &self.0, shelf, gram);
                (Spot::Bytes(spot), byte_rows::record(&self.0, &spot))
            }
            Format::Tokens(_) => {
                let spot = token_rows::search(scans, &self.0, gram, ids);
                (
                    Spot::Tokens(spot),
                    token_rows::record(scans, &self.0, &spot),
                )
            }
        }
    }

    /// Hands over the length and the record of each entry that a text starts with, if that length is
    /// `wanted` and a character ends there. The ids must be right.
    #[inline(always)]
    pub fn for_each_prefix<'a>(
        &'a self,
        scans: impl Scans,
        lexicons: &Lexicons,
        (text, ids): (&[u8], &[TokenId]),
        wanted: impl Fn(usize) -> bool,
        mut each: impl FnMut(usize, Record<'a>),
    ) {
        if self.format() == Format::Bytes {
            let shelf = &lexicons.by_generation[self.generation()].shelf;
            byte_rows::search_past_prefixes(scans, &self.0, shelf, text, wanted, each);
        } else if !token_rows::for_each_prefix_of_characters(
            scans,
            &self.0,
            (text, ids),
            &wanted,
            &mut each,
        ) {
            self.read_prefixes(lexicons, text, &mut |len, record| {
                if wanted(len) {
                    each(len, record);
                }
            });
        }
    }

    #[inline(never)]
    fn read_prefixes<'a>(
        &'a self,
        lexicons: &Lexicons,
        text: &[u8],
        each: &mut dyn FnMut(usize, Record<'a>),
    ) {
        let _ = self.read(
            lexicons,
            &mut Vec::new(),
            &mut (),
            |(), _| true,
            |(), gram, record| {
                if text.starts_with(gram) {
                    each(gram.len(), record);
                }
                if gram < text {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            },
        );
    }

    /// Sets `records[n]` to the record of the first `n + 1` tokens, for each `n` from `least` on,
    /// with one search. The bucket must have token rows, and the gram an id for each of its tokens.
    #[inline(always)]
    pub fn get_prefixes<'a>(
        &'a self,
        scans: impl Scans,
        gram: (&[u8], &[TokenId]),
        least: usize,
        records: &mut [Option<Record<'a>>],
    ) {
        token_rows::get_prefixes(scans, &self.0, gram, least, records);
    }
}
