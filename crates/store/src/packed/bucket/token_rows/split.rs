//! Splitting a gram into the tokens of its rows.
//!
//! The order of the rows is the byte order of their grams only if no other gram can sort between a
//! gram and its children. Among characters none can, since no character starts with another. Among
//! words, one that goes on with a byte below the space would: `a`, `a\t` and `a b` sort like that.
//! So token rows refuse control bytes in words, and a character that is cut short.

use std::ops::{Deref, Range};

use super::MAX_DEPTH;
use crate::Tokens;
use crate::bytes::{first_space, has_control_byte};
use crate::packed::lexicon::{MAX_TOKEN_BYTES, TokenId, UNKNOWN, Vocabulary};
use crate::tokens::char_len;

/// The ids of a gram's tokens. For a gram that is too deep, a last [`UNKNOWN`] stands for the rest.
#[derive(Clone, Copy, Default)]
pub struct TokenIds {
    ids: [TokenId; MAX_DEPTH + 1],
    len: usize,
}

impl Deref for TokenIds {
    type Target = [TokenId];

    #[inline(always)]
    fn deref(&self) -> &[TokenId] {
        &self.ids[..self.len]
    }
}

impl TokenIds {
    #[inline(always)]
    pub fn look_up(&mut self, vocabulary: &Vocabulary, tokens: Tokens, gram: &[u8]) {
        let mut len = 0;
        for span in spans(tokens, gram) {
            if len == MAX_DEPTH || span.end > gram.len() {
                self.ids[len] = UNKNOWN;
                len += 1;
                break;
            }
            self.ids[len] = vocabulary.id_within(gram, span.start, span.len());
            len += 1;
        }
        self.len = len;
    }
}

/// Where each token of a gram is. A character that is cut short ends past the gram.
#[inline(always)]
pub fn spans(tokens: Tokens, gram: &[u8]) -> Spans<'_> {
    spans_from(tokens, gram, 0)
}

/// The same from `start`, where a token starts.
#[inline(always)]
pub fn spans_from(tokens: Tokens, gram: &[u8], start: usize) -> Spans<'_> {
    Spans {
        tokens,
        gram,
        start,
    }
}

pub struct Spans<'a> {
    tokens: Tokens,
    gram: &'a [u8],
    start: usize,
}

impl Iterator for Spans<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let (gram, start) = (self.gram, self.start);
        let end = match self.tokens {
            Tokens::Chars => start + char_len(*gram.get(start)?),
            // A space at either end, or after another, stands beside an empty word.
            Tokens::Words if start <= gram.len() => first_space(gram, start),
            Tokens::Words => return None,
        };
        self.start = end + self.tokens.joiner().len();
        Some(start..end)
    }
}

/// Whether token rows can hold the token at `span`.
#[inline(always)]
pub fn is_fit(tokens: Tokens, gram: &[u8], span: Range<usize>) -> bool {
    match tokens {
        Tokens::Chars => span.end <= gram.len(),
        Tokens::Words => span.len() <= MAX_TOKEN_BYTES && !has_control_byte(gram, span),
    }
}
