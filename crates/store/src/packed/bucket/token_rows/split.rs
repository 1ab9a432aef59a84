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

use std::ops::Range;

use super::MAX_DEPTH;
use crate::Tokens;
use crate::bytes::end_of_word;
use crate::tokens::char_len;

/// What one row adds to its parent's gram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limb {
    /// How many limbs come before it.
    pub depth: u8,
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
            depth: self.depth as u8 - 1,
            from,
            start,
            end: self.end,
            is_tail,
        })
    }
}
