//! The score of a text that is too long for one command.
//!
//! The text is cut into pieces. Each but the first is scored with an *overlap* before it, which holds
//! its context, and the overlap's own score is taken off again:
//!
//! ```text
//! score(a b c d e f) = score(a b c) + score(b c d e f) - score(b c)
//! ```
//!
//! Whatever a cut does, it does to two of the terms, which cancel: the markers that it adds, a word
//! that it parts, or a mark of punctuation that it lays bare. So this is exact under any preparation.

use ngram_store::Tokens;
use ngram_store::limits::{MAX_GRAM_BYTES, MAX_MODEL_ORDER};

use crate::commands::scorer::{BULK_BATCH_BYTES, Scorer};

/// A piece and its overlap have at most twice this, which is within the limit on tokens.
const PIECE_BYTES: usize = BULK_BATCH_BYTES;
const LEAST_OVERLAP_BYTES: usize = 256;
/// The longest context, a token that each cut may have parted, and the end marker.
const OVERLAP_TOKENS: usize = MAX_MODEL_ORDER + 2;

/// A text whose score, times `sign`, is part of a document's.
pub struct Term<'a> {
    pub document: usize,
    pub text: &'a [u8],
    pub sign: f64,
}

/// Appends the terms of a text, which is valid UTF-8.
#[inline]
pub fn add_terms<'a>(scorer: &Scorer, document: usize, text: &'a [u8], terms: &mut Vec<Term<'a>>) {
    let mut push = |text, sign| {
        terms.push(Term {
            document,
            text,
            sign,
        })
    };
    let mut end = cut_before(text, PIECE_BYTES);
    push(&text[..end], 1.0);
    while end < text.len() {
        let start_for = |bytes| cut_before(text, end.saturating_sub(bytes));
        let mut bytes = LEAST_OVERLAP_BYTES;
        while bytes < PIECE_BYTES
            && scorer
                .check(&text[start_for(bytes)..end])
                .is_ok_and(|tokens| tokens < OVERLAP_TOKENS)
        {
            bytes *= 2;
        }
        let start = start_for(bytes);
        push(&text[start..end], -1.0);
        end = cut_before(text, end + PIECE_BYTES);
        push(&text[start..end], 1.0);
    }
}

/// A place at or a little before `at`: at whitespace if there is any near, since half a word might
/// read as a marker, and else between two characters.
fn cut_before(text: &[u8], at: usize) -> usize {
    if at >= text.len() {
        return text.len();
    }
    let near = at.saturating_sub(MAX_GRAM_BYTES)..=at;
    let at_whitespace = near.clone().rfind(|&at| Tokens::is_whitespace(text[at]));
    at_whitespace
        .or_else(|| near.clone().rfind(|&at| text[at] & 0xc0 != 0x80))
        .unwrap_or(0)
}
