//! From a model's counts to probabilities, as KenLM's `lmplz` does it (Heafield et al. 2013).
//!
//! A context takes a discount off each continuation's adjusted count, and shares all that it took
//! among every token, in proportion to their probabilities after the next shorter context.

use crate::limits::MAX_MODEL_ORDER;
use crate::statistics::{Continuations, MAX_NUMBER, Totals};

/// What stands for a probability of 0, as it does in ARPA files. Only a discount of exactly 0
/// leads to one.
pub const LEAST_LOG10: f64 = -99.0;

/// The discounts of an order that has too few grams to estimate them from.
const FALLBACK_DISCOUNTS: [f64; 3] = [0.5, 1.0, 1.5];

/// The log10 of a probability or a backoff weight, never infinite.
#[inline]
pub fn log10(probability: f64) -> f64 {
    probability.log10().max(LEAST_LOG10)
}

/// All that a probability depends on beyond the records of a gram and its context.
#[derive(Debug, Clone)]
pub struct Smoothing {
    /// For each order from 1, the discounts of adjusted counts of 1, 2, and 3 or more.
    discounts: [[f64; 3]; MAX_MODEL_ORDER],
    /// The unigrams, as the continuations of the empty context.
    pub unigrams: Continuations,
    /// The probability below the unigrams, which every token has alike.
    pub uniform: f64,
}

impl Smoothing {
    /// The smoothing of a model with these totals.
    pub fn new(totals: &Totals) -> Self {
        let ((unigrams, sum), [once, twice, ..]) = (totals.unigrams(), totals.rare(1));
        let mut continuations = Continuations {
            by_count: [once, twice, unigrams - once - twice],
            surplus: 0,
        };
        let surplus = sum - u128::from(continuations.sum());
        continuations.surplus = surplus.min(MAX_NUMBER.into()) as u64;
        Self {
            discounts: std::array::from_fn(|index| discounts(totals.rare(index + 1))),
            unigrams: continuations,
            // Even an empty model knows the end marker, and there is one share for the unknown.
            uniform: 1.0 / (unigrams.max(1) + 1) as f64,
        }
    }

    /// The probability of a gram's last token after its context. `adjusted` is the gram's adjusted
    /// count, 0 if it is absent, and `lower` is the token's probability at the order below.
    #[inline]
    pub fn probability(
        &self,
        order: usize,
        context: &Continuations,
        adjusted: u64,
        lower: f64,
    ) -> f64 {
        let sum = context.sum();
        if sum == 0 {
            return lower;
        }
        let kept = match adjusted {
            0 => 0.0,
            _ => real(adjusted) - self.discounts[order - 1][adjusted.min(3) as usize - 1],
        };
        // Only chunks that disagree with one another can make a gram outweigh its context.
        ((kept + self.discounted(order, context) * lower) / real(sum)).min(1.0)
    }

    /// The share of the probability that a context leaves to the order below. `order` is that of
    /// its continuations.
    pub fn backoff(&self, order: usize, context: &Continuations) -> f64 {
        self.probability(order, context, 0, 1.0)
    }

    /// All that is taken off a context's continuations.
    #[inline]
    fn discounted(&self, order: usize, context: &Continuations) -> f64 {
        let ([d1, d2, d3], [n1, n2, n3]) = (self.discounts[order - 1], context.by_count);
        d1 * real(n1) + d2 * real(n2) + d3 * real(n3)
    }
}

/// A model's numbers all fit a signed integer, which converts in one instruction.
#[inline]
fn real(number: u64) -> f64 {
    number as i64 as f64
}

/// Chen and Goodman's estimate, from how many grams have an adjusted count of 1 to 4.
fn discounts(rare: [u64; 4]) -> [f64; 3] {
    let [t1, t2, t3, t4] = rare.map(u128::from);
    // Dk = k - (k + 1) Y t(k+1) / tk, with Y = t1 / (t1 + 2 t2), as one fraction of integers. A
    // discount of exactly 0 is then never rounded to either side of its limit.
    let discount = |k: u128, this: u128, next: u128| {
        let denominator = (t1 + 2 * t2) * this;
        let numerator = (k * denominator).checked_sub((k + 1) * t1 * next)?;
        (denominator > 0).then(|| numerator as f64 / denominator as f64)
    };
    let estimate = || {
        Some([
            discount(1, t1, t2)?,
            discount(2, t2, t3)?,
            discount(3, t3, t4)?,
        ])
    };
    estimate().unwrap_or(FALLBACK_DISCOUNTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discounts_fall_back_where_the_estimate_is_undefined_or_negative() {
        assert_eq!(discounts([8, 4, 2, 1]), [0.5, 1.25, 2.0]);
        assert_eq!(discounts([6, 3, 4, 0]), [0.5, 0.0, 3.0]);
        for rare in [
            [0; 4],
            [0, 4, 2, 1],
            [8, 0, 2, 1],
            [8, 4, 0, 1],
            [6, 3, 5, 0],
        ] {
            assert_eq!(discounts(rare), FALLBACK_DISCOUNTS, "{rare:?}");
        }
    }
}
