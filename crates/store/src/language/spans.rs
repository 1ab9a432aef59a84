//! The grams that `GRAMS` looks up: for each token of a text, those that start there.

use std::ops::Range;

use super::{Markers, TextError, TextRules, Texts};

/// Texts as a table prepares them, but with no markers.
#[derive(Debug)]
pub struct TextSpans {
    pub(crate) texts: Texts,
    pub(crate) order: usize,
    /// The tokens of each text.
    ranges: Vec<Range<usize>>,
}

impl TextSpans {
    /// Prepares and splits texts. The order must be within its limits.
    pub fn new(rules: TextRules, order: usize, texts: &[&[u8]]) -> Result<Self, TextError> {
        let mut ranges = Vec::with_capacity(texts.len());
        let texts = Texts::build(rules, texts, false, |parsed, text| {
            let first = parsed.len();
            rules.each_sentence(text, |sentence| {
                parsed.push_sentence(rules, sentence.text, Markers::NONE)
            })?;
            ranges.push(first..parsed.len());
            Ok(())
        })?;
        Ok(Self {
            texts,
            order,
            ranges,
        })
    }

    /// For each text, the numbers of its tokens.
    pub fn texts(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// The grams that start at a token, shortest first.
    #[inline]
    pub fn grams_from(&self, first: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        let orders = 1..self.texts.longest_from(first, self.order) + 1;
        orders.map(move |order| self.texts.gram(first + order - 1, order))
    }
}
