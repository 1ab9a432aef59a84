//! An interpolated, modified Kneser-Ney language model (Chen and Goodman 1998) that keeps learning.
//!
//! A model is a packed table whose records hold [`Statistics`](crate::statistics::Statistics) in
//! place of bare counts. It stores no probability: those are worked out from the records as a text
//! is scored, so learning a sentence touches only that sentence's grams. docs/model.md has the
//! formulas.
//!
//! A *frozen* model's records hold [`Weights`](crate::frozen::Weights), which are probabilities.
//!
//! For the gram `a b c`, this module calls `a b` its *context* and `b c` its *suffix*.

mod balance;
mod chunks;
mod learn;
mod mixture;
mod score;
mod smoothing;

pub use mixture::{Blend, Mixture};
pub(crate) use mixture::{Estimate, Kind, Part};
pub use smoothing::{LEAST_LOG10, Smoothing, log10};

use crate::{Error, Result, Schema, Tokens};

/// What KenLM and ARPA files call a word that the model has never seen.
pub const UNKNOWN_WORD: &[u8] = b"<unk>";

/// A model's settings, and what they say about a gram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Model {
    pub tokens: Tokens,
    pub order: usize,
}

impl Model {
    /// Refuses the schema of a table that is no model.
    pub fn of(schema: Schema) -> Result<Self> {
        let (order, tokens) = schema.model.zip(schema.tokens).ok_or(Error::Model(
            "this needs a model; create one with NGRAM.CREATE key TOKENS CHARS|WORDS MODEL order, \
             or ngram count --model",
        ))?;
        let order = order.get();
        Ok(Self { tokens, order })
    }

    /// Refuses a token that a model cannot learn, because it has a meaning of its own.
    #[inline]
    pub fn check_learnable(self, token: &[u8]) -> Result<()> {
        self.tokens.check_not_marker(token)?;
        check_not_unknown(token)
    }

    /// A gram less its last token.
    #[inline]
    pub fn context(self, gram: &[u8]) -> &[u8] {
        let len = match self.tokens {
            Tokens::Words => gram.iter().rposition(|&byte| byte == b' ').unwrap_or(0),
            Tokens::Chars => gram.len() - self.tokens.split(gram).last().map_or(0, <[u8]>::len),
        };
        &gram[..len]
    }

    /// A gram of two or more tokens, less its first.
    pub fn suffix(self, gram: &[u8]) -> &[u8] {
        &gram[self.tokens.first(gram).len() + self.tokens.joiner().len()..]
    }

    /// Whether a gram of this order can be the context of another.
    pub fn can_continue(self, gram: &[u8], order: usize) -> bool {
        let before_marker = gram.strip_suffix(self.tokens.end_marker());
        let ends_sentence = before_marker
            .is_some_and(|rest| rest.is_empty() || rest.ends_with(self.tokens.joiner()));
        order < self.order && !ends_sentence
    }

    /// Whether a gram's adjusted count is its plain count. That is so where the model cannot know
    /// what came before the gram, or nothing did.
    pub fn adjusts_to_count(self, gram: &[u8], order: usize) -> bool {
        order == self.order || order > 1 && self.tokens.first(gram) == self.tokens.start_marker()
    }
}

/// `<unk>` can be scored, as the unknown word that it is. Learnt, it would stand twice in an ARPA
/// file.
#[inline]
pub(crate) fn check_not_unknown(token: &[u8]) -> Result<()> {
    if token == UNKNOWN_WORD {
        return Err(Error::Model(
            "the text holds <unk>, which is a model's own name for unknown words; \
             remove it or spell it another way",
        ));
    }
    Ok(())
}
