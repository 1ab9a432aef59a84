//! Tokens that are looked up together. A lookup reads the index and then a cell, and for a rare
//! token both miss the cache. Here each step is taken for all the tokens before the next, and has no
//! branch that depends on what it reads, so that the misses overlap.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::index::Window;
use super::vocabulary::{
    Cell, SHORT_BYTES, TokenId, UNKNOWN, Vocabulary, halves, hash_long, hash_short, short_cell,
};
use crate::bytes::sixteen_at;
use crate::packed::vector::prefetch_one;

/// The most tokens that wait for their ids at once.
pub const MOST_LOOKUPS: usize = 256;

pub struct Lookups<'a> {
    vocabulary: &'a Vocabulary,
    waiting: ArrayVec<Sought<'a>, MOST_LOOKUPS>,
}

struct Sought<'a> {
    token: &'a [u8],
    /// The cell that the token has if it is short.
    cell: [u64; 2],
    window: Window<'a>,
    number: u32,
    guess: TokenId,
    cell_of_guess: Option<&'a Cell>,
}

impl<'a> Lookups<'a> {
    #[inline(always)]
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self {
            vocabulary,
            waiting: ArrayVec::new(),
        }
    }

    /// Adds a token, under a number of the caller's choice. `start` is its first 16 bytes. If it has
    /// fewer, anything may follow them.
    #[inline(always)]
    pub fn push(&mut self, number: usize, token: &'a [u8], start: u128) {
        let Vocabulary { index, seeds, .. } = self.vocabulary;
        let (cell, hash) = match token.len() {
            len @ ..=SHORT_BYTES => {
                let cell = short_cell(start, len);
                (cell, hash_short(*seeds, cell))
            }
            // No cell is all ones, so that of a long token matches none.
            _ => ([!0; 2], hash_long(*seeds, token)),
        };
        self.waiting.push(Sought {
            token,
            cell,
            window: index.window(hash),
            number: number as u32,
            guess: UNKNOWN,
            cell_of_guess: None,
        });
    }

    /// Tells `found` the number of each token that has been added, and its id or [`UNKNOWN`].
    #[inline(always)]
    pub fn finish(&mut self, mut found: impl FnMut(usize, TokenId)) {
        let vocabulary = self.vocabulary;
        for sought in &mut self.waiting {
            sought.guess = sought.window.guess();
            sought.cell_of_guess = vocabulary
                .cell(sought.guess)
                .inspect(|&cell| prefetch_one(cell));
        }
        for sought in &self.waiting {
            let is_right = sought.cell_of_guess.is_some_and(|cell| {
                let [low, high] = halves(cell);
                (low ^ sought.cell[0]) | (high ^ sought.cell[1]) == 0
                    || vocabulary.token(sought.guess) == sought.token
            });
            let id = match is_right {
                true => sought.guess,
                false => vocabulary.id(sought.token),
            };
            found(sought.number as usize, id);
        }
        self.waiting.clear();
    }
}

impl Vocabulary {
    /// The id of each token, or [`UNKNOWN`]. Each is given as a span of some text, since that takes
    /// fewer loads to read.
    #[inline(always)]
    pub fn ids_of<'t>(
        &self,
        tokens: impl ExactSizeIterator<Item = (&'t [u8], Range<usize>)>,
    ) -> Vec<TokenId> {
        let (mut lookups, mut ids) = (Lookups::new(self), vec![UNKNOWN; tokens.len()]);
        for (number, (text, span)) in tokens.enumerate() {
            let token = &text[span.clone()];
            match self.characters.id(token) {
                Some(id) => ids[number] = id,
                None => lookups.push(number, token, sixteen_at(text, span.start)),
            }
            if lookups.waiting.is_full() {
                lookups.finish(|number, id| ids[number] = id);
            }
        }
        lookups.finish(|number, id| ids[number] = id);
        ids
    }
}
