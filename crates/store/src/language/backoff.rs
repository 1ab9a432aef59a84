//! Stupid Backoff (Brants et al. 2007), worked out for many tokens at once.
//!
//! Tokens go down through the orders together, so that lookups come in a few large batches, and a
//! token stops asking at the first order that knows it.

use std::collections::{HashMap, HashSet};

use super::{Scores, TextError, Texts, TokenScore};
use crate::limits::{MAX_GRAM_BYTES, check_order};
use crate::{Error, OrderTally, Result, Schema, Value};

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
    /// The log10 score of an unknown token. By default it is scored as a unigram with a count of
    /// 0.1, steps back included, and so ranks below any known token in its place.
    pub unseen: Option<f64>,
}

/// The model's parameters, all settled and checked.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    order: usize,
    log_alpha: f64,
    log_total: f64,
    unseen: Option<f64>,
}

impl Backoff {
    /// Fills in the defaults from a table's tallies, or from those of all its shards.
    pub fn new(
        schema: Schema,
        options: &ScoreOptions,
        orders: &[OrderTally],
    ) -> std::result::Result<Self, TextError> {
        let highest = orders.iter().map(|tally| tally.order).max();
        let order = options.order.or(highest).or(schema.preparation.order());
        if schema.ids.is_some() && (order.is_none() || options.total.is_none()) {
            return Err(Error::NeedsExactGrams("SCORE without ORDER and TOTAL").into());
        }
        let order = check_order(i64::try_from(order.unwrap_or(1)).unwrap_or(i64::MAX))?;
        check_none_missing(orders, order)?;
        let unigrams = orders.iter().filter(|tally| tally.order == 1);
        let unigrams = unigrams.fold(0, |sum, tally| tally.total.saturating_add(sum));
        let total = match options.total {
            None if unigrams <= 0 => return Err(TextError::NoUnigrams),
            total => total.unwrap_or(unigrams as f64),
        };
        if options.unseen.is_some_and(|unseen| !unseen.is_finite()) {
            return Err(Error::BadScoring("UNSEEN must be a finite log10, such as -12").into());
        }
        let alpha = options.alpha.unwrap_or(DEFAULT_ALPHA);
        Ok(Self {
            order,
            log_alpha: log_of_positive(alpha, "ALPHA must be a number above 0, such as 0.4")?,
            log_total: log_of_positive(total, "TOTAL must be a number above 0")?,
            unseen: options.unseen,
        })
    }

    /// The longest gram that is used.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The score of a gram with a count above 0. Its context, if it has one, must have such a count too.
    pub(crate) fn log10_of(&self, count: i64, of_context: Option<i64>) -> f64 {
        match of_context {
            None => (count as f64).log10() - self.log_total,
            Some(of_context) if count >= of_context => 0.0,
            Some(of_context) => (count as f64 / of_context as f64).log10(),
        }
    }

    /// What is added to that for backing off so many orders.
    pub(crate) fn log10_of_steps_back(&self, steps: usize) -> f64 {
        steps as f64 * self.log_alpha
    }

    /// The score of an unknown token whose longest gram has this order.
    pub(crate) fn log10_of_unseen(&self, longest: usize) -> f64 {
        (self.unseen)
            .unwrap_or_else(|| -self.log_total - 1.0 + self.log10_of_steps_back(longest - 1))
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

    /// Every gram whose count a score of the texts can depend on, each once.
    pub fn grams<'t>(&self, texts: &'t Texts) -> Vec<&'t [u8]> {
        let mut listed = HashSet::new();
        (texts.grams(self.order))
            .filter(|&gram| gram.len() <= MAX_GRAM_BYTES && listed.insert(gram))
            .collect()
    }

    /// Scores every token from the counts of [`Self::grams`], in that order.
    pub fn score_from<'t>(&self, texts: &'t Texts, counts: &[i64]) -> Result<Scores<'t>> {
        let grams = self.grams(texts);
        if grams.len() != counts.len() {
            return Err(Error::BadScoring(
                "COUNTS needs one count for each gram that NGRAM.SPLIT gives for the same arguments",
            ));
        }
        let counts: HashMap<&[u8], i64> = grams.into_iter().zip(counts.iter().copied()).collect();
        self.score(texts, |grams| {
            Ok(grams.iter().map(|gram| counts[gram]).collect())
        })
    }

    /// [`Self::score`], where `lookup` is given the last token of each gram, and the order of them all.
    pub(crate) fn score_by_position<'t, E>(
        &self,
        texts: &'t Texts,
        mut lookup: impl FnMut(&[usize], usize) -> std::result::Result<Vec<i64>, E>,
    ) -> std::result::Result<Scores<'t>, E> {
        let mut counts_of = |lasts: &[usize], order| match lasts {
            [] => Ok(Vec::new()),
            _ => lookup(lasts, order),
        };
        let longest = |index| texts.longest_order(index, self.order);
        let unseen = |index| TokenScore {
            token: texts.gram(index, 1),
            log10: self.log10_of_unseen(longest(index)),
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
                tokens[index].log10 = log10 + self.log10_of_steps_back(longest(index) - order);
                tokens[index].order = order;
            };
            if order == 1 {
                for (index, count) in seen {
                    settle(index, self.log10_of(count, None));
                }
                break;
            }
            let contexts: Vec<usize> = seen.iter().map(|&(index, _)| index - 1).collect();
            for (of_context, (index, count)) in
                counts_of(&contexts, order - 1)?.into_iter().zip(seen)
            {
                if of_context > 0 {
                    settle(index, self.log10_of(count, Some(of_context)));
                }
            }
            unscored.retain(|&index| tokens[index].order == 0);
        }
        Ok(Scores::new(texts, tokens))
    }
}

/// A gram's count is divided by that of its context, which is one order lower. So an order is of no
/// use without the one below it, and published counts often come an order to a file.
fn check_none_missing(orders: &[OrderTally], longest: usize) -> std::result::Result<(), TextError> {
    let has = |order: &usize| orders.iter().any(|tally| tally.order == *order);
    match (1..=longest).find(|order| !has(order)) {
        Some(1) if !orders.is_empty() => Err(TextError::NoUnigrams),
        Some(missing) if (missing..=longest).any(|order| has(&order)) => {
            Err(TextError::MissingOrder { missing })
        }
        _ => Ok(()),
    }
}

#[inline(always)]
pub(crate) fn count_of(value: Option<Value>) -> i64 {
    match value {
        Some(Value::Int(count)) => count,
        _ => 0,
    }
}

fn log_of_positive(number: f64, otherwise: &'static str) -> Result<f64> {
    let is_valid = number > 0.0 && number.is_finite();
    (is_valid.then(|| number.log10())).ok_or(Error::BadScoring(otherwise))
}
