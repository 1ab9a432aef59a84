//! The grams of running text, as reading and counting them both need them.
//!
//! The grams that start at one token are prefixes of one another, and so mostly lie in one bucket.
//! The tree is descended for the longest, and one search there finds them all, but for those short
//! enough to sort before the bucket. For these it is descended again. Each token of the text is
//! looked up in the vocabulary once, however many grams it is in.

use super::node::Child;
use super::path::Path;
use crate::Tokens;
use crate::bytes::Padded;
use crate::language::Texts;
use crate::packed::bucket::{Bucket, Format, MAX_DEPTH};
use crate::packed::lexicon::{Generation, Lexicons, TokenId, UNKNOWN, Vocabulary};

/// A gram of the texts: its first token, and how many it has.
pub type Stretch = (usize, usize);

/// The id of each token of some texts, in either of a table's lexicons.
pub(super) struct TextIds {
    by_generation: [Vec<TokenId>; 2],
    /// That of the buckets whose rows are the texts' tokens, if any can be.
    format: Option<Format>,
}

impl TextIds {
    pub fn new(texts: &Texts, tokens: Tokens, lexicons: &Lexicons) -> Self {
        // Token rows end a word at a control byte, and a text does not.
        let splits_otherwise = tokens == Tokens::Words
            && texts
                .joined()
                .iter()
                .fold(false, |any, &byte| any | (byte < b' '));
        let ids_in = |generation: Generation| {
            let vocabulary = lexicons.by_generation[generation].vocabulary();
            match generation == lexicons.current || vocabulary.len() > 0 {
                true => {
                    vocabulary.ids_of((0..texts.len()).map(|index| texts.token_in_context(index)))
                }
                false => Vec::new(),
            }
        };
        Self {
            by_generation: [0, 1].map(ids_in),
            format: (!splits_otherwise).then_some(Format::Tokens(tokens)),
        }
    }

    pub fn of_generation(&self, generation: Generation) -> &[TokenId] {
        &self.by_generation[generation]
    }

    /// Whether the bucket has rows of the texts' tokens, and a gram of this order is too deep for them.
    #[inline(always)]
    pub fn has_tail_in(&self, bucket: &Bucket, order: usize) -> bool {
        order > MAX_DEPTH && Some(bucket.format()) == self.format
    }

    /// A gram's ids, if the bucket has a row for each of its tokens.
    #[inline(always)]
    pub fn in_bucket(
        &mut self,
        bucket: &Bucket,
        (first, order): Stretch,
    ) -> Option<&mut [TokenId]> {
        let suits = Some(bucket.format()) == self.format && order <= MAX_DEPTH;
        (self.by_generation[bucket.generation()].get_mut(first..first + order)).filter(|_| suits)
    }
}

/// Looks the unknown among the tokens from `first` up again, as a write may have added them since.
#[inline(always)]
pub(super) fn refresh(ids: &mut [TokenId], texts: &Texts, first: usize, vocabulary: &Vocabulary) {
    for (index, id) in (first..).zip(ids).filter(|(_, id)| **id == UNKNOWN) {
        *id = vocabulary.id(texts.gram(index, 1));
    }
}

#[inline(always)]
pub(super) fn gram_of(texts: &Texts, (first, order): Stretch) -> &[u8] {
    texts.gram(first + order - 1, order)
}

/// How many of a gram's shortest prefixes may lie before the gram's own bucket, which is at `path`.
/// They are those that the separator before the bucket starts with.
#[inline(always)]
pub(super) fn orders_elsewhere(
    root: &Child,
    path: &Path,
    gram: &Padded,
    texts: &Texts,
    (first, order): Stretch,
) -> usize {
    let Some((node, index)) = root.separator_before(path).filter(|_| order > 1) else {
        return 0;
    };
    let shared = node.separators.shared_with(index, gram);
    (1..order)
        .filter(|&shorter| gram_of(texts, (first, shorter)).len() <= shared)
        .count()
}
