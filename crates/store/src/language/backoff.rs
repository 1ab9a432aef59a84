//! Stupid Backoff (Brants et al. 2007), worked out for many tokens at once.
//!
//! Tokens go down through the orders together, so that lookups come in a few large batches, and a
//! token stops asking at the first order that knows it.

use super::Texts;
use crate::limits::{MAX_GRAM_BYTES, check_order};
use crate::{Error, OrderTally, Result};

const DEFAULT_ALPHA: f64 = 0.4;

/// `SCORE`'s options; `None` takes the default.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ScoreOptions {
    /// The longest gram to use. Default: the table's highest order.
    pub order: Option<usize>,
    /// The factor for each step back. Default: 0.4.
    pub alpha: Option<f64>,
    /// What unigram counts are divided by. Default: their sum.
    pub total: Option<f64>,
    /// The log10 score of an unknown token. Default: `log10(1 / total) - 1`.
    pub unseen: Option<f64>,
}

/// The model's parameters, all settled and checked.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    order: usize,
    log_alpha: f64,
    log_total: f64,
    unseen: f64,
}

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
    pub(crate) texts: &'a Texts,
    pub(crate) tokens: Vec<TokenScore<'a>>,
}

impl<'a> Scores<'a> {
    /// Each text's tokens, in order.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = &[TokenScore<'a>]> {
        (self.texts.texts().iter()).map(|tokens| &self.tokens[tokens.clone()])
    }
}

/// A text's score: the sum of its tokens'.
pub fn total(tokens: &[TokenScore]) -> f64 {
    tokens.iter().fold(0.0, |sum, token| sum + token.log10)
}

impl Backoff {
    /// Fills in the defaults from a table's tallies, or from the sums of its shards'.
    pub fn new(options: &ScoreOptions, orders: &[OrderTally]) -> Result<Self> {
        let highest = orders.iter().map(|tally| tally.order).max();
        let order = options.order.or(highest).unwrap_or(1);
        check_order(i64::try_from(order).unwrap_or(i64::MAX))?;
        let unigrams = orders.iter().filter(|tally| tally.order == 1);
        let log_total = match options.total {
            Some(total) => log_of_positive(total, "TOTAL must be a number above 0")?,
            None => log_of_positive(
                unigrams.map(|tally| tally.total).sum::<i128>() as f64,
                "the table has no unigram counts to divide by; load some, or give TOTAL",
            )?,
        };
        let alpha = options.alpha.unwrap_or(DEFAULT_ALPHA);
        let unseen = options.unseen.unwrap_or(-log_total - 1.0);
        if !unseen.is_finite() {
            return Err(Error::BadScoring(
                "UNSEEN must be a finite log10, such as -12",
            ));
        }
        Ok(Self {
            order,
            log_alpha: log_of_positive(alpha, "ALPHA must be a number above 0, such as 0.4")?,
            log_total,
            unseen,
        })
    }

    /// The longest gram that is used.
    pub fn order(&self) -> usize {
        self.order
    }

    /// Scores every token. `lookup` gives the count of each gram, 0 for an absent one; it is
    /// called at most twice an order, and never with nothing or with a gram past the limit.
    pub fn score<'t, E>(
        &self,
        texts: &'t Texts,
        mut lookup: impl FnMut(&[&[u8]]) -> std::result::Result<Vec<i64>, E>,
    ) -> std::result::Result<Scores<'t>, E> {
        self.score_by_position(texts, |lasts, order| {
            lookup(
                &lasts
                    .iter()
                    .map(|&last| texts.gram(last, order))
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// The same, where `lookup` is given the last token of each gram, and the order of them all.
    pub(crate) fn score_by_position<'t, E>(
        &self,
        texts: &'t Texts,
        mut lookup: impl FnMut(&[usize], usize) -> std::result::Result<Vec<i64>, E>,
    ) -> std::result::Result<Scores<'t>, E> {
        let mut counts_of = |lasts: &[usize], order| match lasts {
            [] => Ok(Vec::new()),
            _ => lookup(lasts, order),
        };
        let unseen = |index| TokenScore {
            token: texts.gram(index, 1),
            log10: self.unseen,
            order: 0,
        };
        let mut tokens: Vec<TokenScore> = (0..texts.len()).map(unseen).collect();
        let mut unscored: Vec<usize> = (0..texts.len()).collect();
        for order in (1..=self.order).rev() {
            let has_gram = |&index: &usize| {
                texts.longest_order(index, order) == order
                    && texts.gram(index, order).len() <= MAX_GRAM_BYTES
            };
            let asked: Vec<usize> = unscored.iter().copied().filter(has_gram).collect();
            let counts = counts_of(&asked, order)?;
            let seen: Vec<(usize, i64)> = (asked
                .into_iter()
                .zip(counts)
                .filter(|&(_, count)| count > 0))
            .collect();
            let mut settle = |index: usize, log10: f64| {
                let steps_back = texts.longest_order(index, self.order) - order;
                tokens[index].log10 = log10 + steps_back as f64 * self.log_alpha;
                tokens[index].order = order;
            };
            if order == 1 {
                for (index, count) in seen {
                    settle(index, (count as f64).log10() - self.log_total);
                }
                break;
            }
            let contexts: Vec<usize> = seen.iter().map(|&(index, _)| index - 1).collect();
            for (of_context, (index, count)) in
                counts_of(&contexts, order - 1)?.into_iter().zip(seen)
            {
                match of_context {
                    ..=0 => {}
                    _ if count >= of_context => settle(index, 0.0),
                    _ => settle(index, (count as f64 / of_context as f64).log10()),
                }
            }
            unscored.retain(|&index| tokens[index].order == 0);
        }
        Ok(Scores { texts, tokens })
    }
}

fn log_of_positive(number: f64, otherwise: &'static str) -> Result<f64> {
    let is_valid = number > 0.0 && number.is_finite();
    (is_valid.then(|| number.log10())).ok_or(Error::BadScoring(otherwise))
}
