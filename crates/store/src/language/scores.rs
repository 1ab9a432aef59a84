//! The scores of texts, by either method.

use super::Texts;

/// One token's score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TokenScore<'a> {
    pub token: &'a [u8],
    pub log10: f64,
    /// The order of the gram that gave the score; 0 for an unseen token.
    pub order: usize,
}

/// The scores of all the tokens of some texts.
#[derive(Debug)]
pub struct Scores<'a> {
    texts: &'a Texts,
    tokens: Vec<TokenScore<'a>>,
}

impl<'a> Scores<'a> {
    /// Takes a score for every token of the texts, and drops those of the start markers.
    pub(crate) fn new(texts: &'a Texts, mut tokens: Vec<TokenScore<'a>>) -> Self {
        let mut indexes = 0..;
        tokens.retain(|_| indexes.next().is_some_and(|index| texts.is_scored(index)));
        Self { texts, tokens }
    }

    /// The same, from each token's log10 and order.
    pub fn of_tokens(texts: &'a Texts, scores: impl IntoIterator<Item = (f64, usize)>) -> Self {
        let mut tokens = Vec::with_capacity(texts.len());
        for (index, (log10, order)) in scores.into_iter().enumerate() {
            if texts.is_scored(index) {
                tokens.push(TokenScore {
                    token: texts.gram(index, 1),
                    log10,
                    order,
                });
            }
        }
        Self { texts, tokens }
    }

    /// Each text's tokens, in order, or `None` for a text that was skipped as bad.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = Option<&[TokenScore<'a>]>> {
        let mut rest = &self.tokens[..];
        (self.texts.scored_tokens().iter()).map(move |&len| rest.split_off(..len?))
    }
}

/// A text's score: the sum of its tokens'.
pub fn total(tokens: &[TokenScore]) -> f64 {
    tokens.iter().fold(0.0, |sum, token| sum + token.log10)
}

/// 1 over the geometric mean of the probabilities of `tokens` tokens whose scores add up to `log10`.
/// With no token it is 1.
pub fn perplexity(log10: f64, tokens: usize) -> f64 {
    10f64.powf(-log10 / tokens.max(1) as f64)
}
