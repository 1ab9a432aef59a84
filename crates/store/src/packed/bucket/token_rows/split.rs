//! Splitting a gram into the tokens of its rows.
//!
//! Rows are in the byte order of their grams only if no other gram can sort between a gram and its
//! children. Among characters none can, since no character starts with another. Among words, `a\t`
//! sorts between `a` and `a b`, so a control byte ends a word as a space does.
//!
//! What cannot be split any further is a *tail*: one last limb that holds all the rest of the gram.
//!
//! | gram | tokens | tail | because |
//! |---|---|---|---|
//! | `a b c d e f g h i` | `a` to `g` | ` h i` | a row is at most 8 deep |
//! | `a\tb c` | `a` | `\tb c` | a control byte is no joiner |
//! | `水\xe7` | `水` | `\xe7` | the character is cut short |
//! | the empty gram | no character | no bytes | it needs a row |

use std::ops::{Deref, Range};

use super::MAX_DEPTH;
use crate::Tokens;
use crate::bytes::end_of_word;
use crate::packed::lexicon::{Lookups, TokenId, UNKNOWN, Vocabulary};
use crate::tokens::char_len;

/// What one row adds to its parent's gram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limb {
    /// Where the parent's gram ends.
    pub from: usize,
    /// Where the token starts: after its joiner, if it has one.
    pub start: usize,
    pub end: usize,
    pub is_tail: bool,
}

impl Limb {
    #[inline(always)]
    pub fn token(self) -> Range<usize> {
        self.start..self.end
    }

    /// The token with its joiner, as a literal row holds it.
    #[inline(always)]
    pub fn literal(self, gram: &[u8]) -> &[u8] {
        &gram[self.from..self.end]
    }
}

/// The limbs of a gram: at least one, and at most [`MAX_DEPTH`].
#[inline(always)]
pub fn limbs(tokens: Tokens, gram: &[u8]) -> Limbs<'_> {
    limbs_after(tokens, gram, 0, 0)
}

/// The same, after the first `depth` limbs, which end at `end`.
#[inline(always)]
pub fn limbs_after(tokens: Tokens, gram: &[u8], depth: usize, end: usize) -> Limbs<'_> {
    Limbs {
        tokens,
        gram,
        depth,
        end,
    }
}

pub struct Limbs<'a> {
    tokens: Tokens,
    gram: &'a [u8],
    depth: usize,
    end: usize,
}

impl Iterator for Limbs<'_> {
    type Item = Limb;

    #[inline(always)]
    fn next(&mut self) -> Option<Limb> {
        const NOWHERE: usize = usize::MAX;
        let (gram, from) = (self.gram, self.end);
        let (start, end) = match (gram.get(from), self.tokens) {
            (None, _) if self.depth > 0 => return None,
            (None, Tokens::Chars) => (from, NOWHERE),
            (Some(&lead), Tokens::Chars) => (from, from + char_len(lead)),
            // A space at either end, or after another, stands beside an empty word.
            (_, Tokens::Words) if self.depth == 0 => (0, end_of_word(gram, 0)),
            (Some(b' '), Tokens::Words) => (from + 1, end_of_word(gram, from + 1)),
            (_, Tokens::Words) => (from, NOWHERE),
        };
        self.depth += 1;
        let is_tail = end > gram.len() || (self.depth == MAX_DEPTH && end < gram.len());
        self.end = if is_tail { gram.len() } else { end };
        Some(Limb {
            from,
            start,
            end: self.end,
            is_tail,
        })
    }
}

/// The id of each limb of a gram. That of a tail is [`UNKNOWN`].
#[derive(Clone, Copy, Default)]
pub struct TokenIds {
    ids: [TokenId; MAX_DEPTH + 1],
    /// How many tokens were looked up.
    len: u8,
    has_tail: bool,
    /// The coding of the bucket that they were looked up for.
    pub coding: Option<u8>,
}

impl Deref for TokenIds {
    type Target = [TokenId];

    #[inline(always)]
    fn deref(&self) -> &[TokenId] {
        &self.ids[..usize::from(self.len) + usize::from(self.has_tail)]
    }
}

impl TokenIds {
    #[inline(always)]
    pub fn look_up(&mut self, vocabulary: &Vocabulary, tokens: Tokens, gram: &[u8]) {
        self.split(tokens, gram, |span| vocabulary.id_within(gram, span));
    }

    /// Adds the gram's tokens to `lookups`. The ids are not there until [`Self::take_from`].
    #[inline(always)]
    pub fn ask<'a>(
        &mut self,
        lookups: &mut Lookups<'a>,
        vocabulary: &'a Vocabulary,
        tokens: Tokens,
        gram: &'a [u8],
    ) {
        self.split(
            tokens,
            gram,
            #[inline(always)]
            |span| {
                lookups.push(vocabulary, gram, span);
                UNKNOWN
            },
        );
    }

    #[inline(always)]
    pub fn has_unknown(&self) -> bool {
        // Testing every place is quicker than a loop whose length cannot be predicted.
        let places = self.ids.iter().enumerate();
        places.fold(false, |any, (place, &id)| {
            any | (place < self.len.into()) & (id == UNKNOWN)
        })
    }

    /// Takes its own ids off the front of all that were asked for.
    #[inline(always)]
    pub fn take_from(&mut self, ids: &mut &[TokenId]) {
        // Copying a fixed number is quicker than a loop whose length cannot be predicted.
        let fixed = ids.first_chunk::<MAX_DEPTH>().expect("the ids are padded");
        self.ids[..MAX_DEPTH].copy_from_slice(fixed);
        self.ids[usize::from(self.len)] = UNKNOWN;
        *ids = &ids[self.len.into()..];
    }

    #[inline(always)]
    fn split(
        &mut self,
        tokens: Tokens,
        gram: &[u8],
        mut id_of: impl FnMut(Range<usize>) -> TokenId,
    ) {
        let mut len = 0;
        self.has_tail = false;
        for limb in limbs(tokens, gram) {
            if limb.is_tail {
                (self.ids[len], self.has_tail) = (UNKNOWN, true);
                break;
            }
            self.ids[len] = id_of(limb.token());
            len += 1;
        }
        self.len = len as u8;
    }
}
