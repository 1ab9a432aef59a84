//! The contexts of some hypotheses, each once, so that those which end alike share their lookups.
//!
//! ```text
//! histories    a b    c b    d
//! contexts     (none) ─┬─ b ─┬─ a b        each is the one before it and one earlier token
//!                      │     └─ c b
//!                      └─ d
//! ```

use std::ops::Range;

use arrayvec::ArrayVec;
use foldhash::HashMap;

use super::lattice::{Lattice, Token};
use crate::limits::{MAX_GRAM_BYTES, MAX_ORDER};

/// The last tokens of a text, the very last one first.
pub(super) type History = ArrayVec<Token, { MAX_ORDER - 1 }>;

/// A lattice's tokens as one table has them. A frozen model has its unknown token for some.
pub(super) struct Spelling<'a> {
    pub tokens: Vec<&'a [u8]>,
    pub joiner: &'static [u8],
}

impl<'a> Spelling<'a> {
    pub fn as_given(lattice: &'a Lattice) -> Self {
        Self {
            tokens: lattice.spellings.iter().map(Vec::as_slice).collect(),
            joiner: lattice.rules.tokens.joiner(),
        }
    }

    #[inline]
    pub fn of(&self, token: Token) -> &'a [u8] {
        self.tokens[usize::from(token)]
    }
}

pub(super) struct Context {
    /// The number of the context without its first token.
    pub shorter: usize,
    pub order: usize,
    /// That first token.
    token: Token,
    spelling: Range<usize>,
}

#[derive(Default)]
pub(super) struct Contexts {
    /// The shortest first. Number 0 has no token.
    pub all: Vec<Context>,
    /// The number of each history's whole context.
    pub of_histories: Vec<usize>,
    /// Each context's tokens, with a joiner after each.
    spellings: Vec<u8>,
    longer: HashMap<(usize, Token), usize>,
}

impl Contexts {
    /// [`Self::spell`] must follow.
    pub fn fill<'h>(&mut self, histories: impl ExactSizeIterator<Item = &'h History> + Clone) {
        self.all.clear();
        self.longer.clear();
        self.of_histories.clear();
        self.of_histories.resize(histories.len(), 0);
        self.all.push(Context {
            shorter: 0,
            order: 0,
            token: 0,
            spelling: 0..0,
        });
        for order in 1..=histories.clone().map(History::len).max().unwrap_or(0) {
            for (history, context) in histories.clone().zip(&mut self.of_histories) {
                let (Some(&token), shorter) = (history.get(order - 1), *context) else {
                    continue;
                };
                *context = *self.longer.entry((shorter, token)).or_insert_with(|| {
                    self.all.push(Context {
                        shorter,
                        order,
                        token,
                        spelling: 0..0,
                    });
                    self.all.len() - 1
                });
            }
        }
    }

    /// Spells the contexts out as one table has them.
    pub fn spell(&mut self, spelling: &Spelling) {
        self.spellings.clear();
        for number in 1..self.all.len() {
            let (Context { shorter, token, .. }, start) = (&self.all[number], self.spellings.len());
            self.spellings.extend(spelling.of(*token));
            self.spellings.extend(spelling.joiner);
            self.spellings
                .extend_from_within(self.all[*shorter].spelling.clone());
            // A gram of this much is too long for any table, even without its joiner.
            self.spellings.truncate(start + MAX_GRAM_BYTES + 2);
            self.all[number].spelling = start..self.spellings.len();
        }
    }

    /// The numbers of the contexts of each order in turn, from 0.
    pub fn by_order(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        self.all
            .chunk_by(|a, b| a.order == b.order)
            .map(move |level| {
                start += level.len();
                start - level.len()..start
            })
    }

    /// What stands before the last token in a gram with this context.
    pub fn before_token(&self, context: usize) -> &[u8] {
        &self.spellings[self.all[context].spelling.clone()]
    }
}

/// Grams that are spelled out to be looked up together, each for one place of the caller's.
#[derive(Default)]
pub(super) struct Questions {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    pub places: Vec<usize>,
}

impl Questions {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.places.clear();
    }

    /// A gram that is too long for any table is left out.
    #[inline]
    pub fn push(&mut self, place: usize, before: &[u8], token: &[u8]) {
        if before.len() + token.len() <= MAX_GRAM_BYTES {
            self.bytes.extend_from_slice(before);
            self.bytes.extend_from_slice(token);
            self.ends.push(self.bytes.len());
            self.places.push(place);
        }
    }

    pub fn grams(&self) -> Vec<&[u8]> {
        let mut start = 0;
        let gram = |&end: &usize| &self.bytes[std::mem::replace(&mut start, end)..end];
        self.ends.iter().map(gram).collect()
    }
}
