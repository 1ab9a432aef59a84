//! Splitting a gram into the tokens of its rows.
//!
//! The order of the rows is the byte order of their grams only if no other gram can sort between a
//! gram and its children. Among characters none can, since no character starts with another. Among
//! words, one that goes on with a byte below the space would: `a`, `a\t` and `a b` sort like that.
//! So token rows refuse control bytes in words, and a character that is cut short. They also refuse
//! the empty gram, which has no token.

use std::ops::{Deref, Range};

use super::MAX_DEPTH;
use crate::Tokens;
use crate::bytes::{first_space, has_control_byte};
use crate::packed::lexicon::{Lookups, MAX_TOKEN_BYTES, TokenId, UNKNOWN, Vocabulary};
use crate::tokens::char_len;

/// The ids of a gram's tokens. A last [`UNKNOWN`] may stand for tokens that no row could hold.
#[derive(Clone, Copy, Default)]
pub struct TokenIds {
    ids: [TokenId; MAX_DEPTH + 1],
    /// How many tokens were looked up.
    len: u8,
    has_unfit_rest: bool,
    /// The first byte of the bucket that they were looked up for, which names its tokens and its
    /// lexicon.
    pub first_byte: Option<u8>,
}

impl Deref for TokenIds {
    type Target = [TokenId];

    #[inline(always)]
    fn deref(&self) -> &[TokenId] {
        &self.ids[..usize::from(self.len) + usize::from(self.has_unfit_rest)]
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
        self.has_unfit_rest = false;
        for span in spans(tokens, gram) {
            if len == MAX_DEPTH || span.end > gram.len() {
                (self.ids[len], self.has_unfit_rest) = (UNKNOWN, true);
                break;
            }
            self.ids[len] = id_of(span);
            len += 1;
        }
        self.len = len as u8;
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
        Tokens::Words => {
            !gram.is_empty() && span.len() <= MAX_TOKEN_BYTES && !has_control_byte(gram, span)
        }
    }
}
