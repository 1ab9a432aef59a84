//! Texts, their grams and their scores, apart from any table, so that a client can score across
//! shards exactly as the server scores one table.

mod backoff;
mod error;
mod grams;
mod punctuation;
mod rules;
mod scores;
mod spans;
mod texts;

pub(crate) use backoff::count_of;
pub use backoff::{Backoff, ScoreOptions};
pub use error::TextError;
pub use grams::TextGrams;
pub use punctuation::is_punctuation;
pub(crate) use rules::Item;
pub use rules::{Sentence, TextRules};
pub use scores::{Scores, TokenScore, perplexity, total};
pub use spans::TextSpans;
pub use texts::{Markers, Texts};

use crate::Value;

/// Sorts by falling value, ties in byte order, and keeps the `top` (all, for 0). It joins the
/// answers of a table's shards into the one that an unsharded table gives.
pub fn rank(ranking: &mut Vec<(Vec<u8>, Value<'static>)>, top: usize) {
    ranking.sort_unstable_by(|(a, a_value), (b, b_value)| {
        (a_value.is_below(*b_value).cmp(&b_value.is_below(*a_value))).then_with(|| a.cmp(b))
    });
    if top > 0 {
        ranking.truncate(top);
    }
}

#[cfg(test)]
mod tests;
