//! Texts, their grams and their scores, apart from any table, so that a client can score across
//! shards exactly as the server scores one table.

mod backoff;
mod texts;

pub use backoff::{Backoff, ScoreOptions, Scores, TokenScore, total};
pub use texts::{Markers, TextGrams, Texts};

use crate::limits::check_gram;
use crate::{Result, Tokens, Value};

/// The perplexity of a text: 1 over the geometric mean of its tokens' probabilities. A text with no
/// token has 1.
pub fn perplexity(tokens: &[TokenScore]) -> f64 {
    10f64.powf(-total(tokens) / tokens.len().max(1) as f64)
}

/// The gram that `NEXT` looks under for a context: under `WORDS`, its words joined by one space.
pub fn context_gram(tokens: Tokens, context: &[u8]) -> Result<Vec<u8>> {
    check_gram(context)?;
    tokens.check_text(context)?;
    Ok(match tokens {
        Tokens::Chars => context.to_vec(),
        Tokens::Words => texts::unbroken_runs(context)
            .collect::<Vec<_>>()
            .join(&b' '),
    })
}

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
