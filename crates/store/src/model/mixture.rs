//! Several models as one: each token's probability is the weighted sum of theirs.
//!
//! A model gives all the tokens that it does not know one share of its probability together. If it
//! gave that share to each token that only another model knows, the sum over the tokens would pass 1.
//! So it gives those nothing, and the share goes to the tokens that no model knows.

use super::{Model, Smoothing};
use crate::limits::{MAX_MIXED_MODELS, check_range};
use crate::{Error, PackedTable, Result};

/// Weights that were written to add up to 1 may pass it by this much in floating point.
const ROUNDING: f64 = 1e-9;

/// One model or more, whose weights add up to 1.
pub struct Mixture<'a> {
    pub(crate) parts: Vec<Part<'a>>,
}

pub(crate) struct Part<'a> {
    pub table: &'a PackedTable,
    pub weight: f64,
    pub order: usize,
    pub smoothing: Smoothing,
}

impl<'a> Mixture<'a> {
    /// `first` has the weight that the others leave. One of them that has learnt nothing, or has no
    /// weight, is left out.
    pub fn new(first: &'a PackedTable, others: &[(&'a PackedTable, f64)]) -> Result<Self> {
        Self::check_weights(others.iter().map(|other| other.1))?;
        let (ours, mut parts) = (first.schema(), vec![Part::of(first, 1.0)?]);
        for &(table, weight) in others {
            let (part, theirs) = (Part::of(table, weight)?, table.schema());
            if theirs.tokens != ours.tokens
                || !theirs.preparation.steps().eq(ours.preparation.steps())
            {
                return Err(Error::Model(
                    "models can be mixed only if they have the same TOKENS and prepare texts alike",
                ));
            }
            if weight > 0.0 && !table.is_empty() {
                parts[0].weight -= weight;
                parts.push(part);
            }
        }
        if parts[0].weight < ROUNDING {
            parts.remove(0);
        }
        Ok(Self { parts })
    }

    /// Refuses too many other models, and weights that are no shares of a whole.
    pub fn check_weights(weights: impl ExactSizeIterator<Item = f64> + Clone) -> Result<()> {
        check_range(
            "the number of models",
            weights.len() as i64 + 1,
            MAX_MIXED_MODELS as i64,
        )?;
        match weights.clone().all(|weight| weight >= 0.0) && weights.sum::<f64>() <= 1.0 + ROUNDING
        {
            true => Ok(()),
            false => Err(Error::BadScoring(
                "the weights of MIX must be at least 0, and add up to at most 1",
            )),
        }
    }

    pub(crate) fn highest_order(&self) -> usize {
        self.parts.iter().map(|part| part.order).fold(1, usize::max)
    }
}

impl<'a> Part<'a> {
    fn of(table: &'a PackedTable, weight: f64) -> Result<Self> {
        Ok(Self {
            table,
            weight,
            order: Model::of(table.schema())?.order,
            smoothing: Smoothing::new(&table.model_totals()),
        })
    }
}

/// The probability of one token, as the models give theirs one by one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blend {
    if_known: f64,
    if_unknown: f64,
    is_known: bool,
}

impl Blend {
    #[inline]
    pub fn add(&mut self, weight: f64, probability: f64, is_known: bool) {
        self.if_known += weight * probability * f64::from(is_known);
        self.if_unknown += weight * probability;
        self.is_known |= is_known;
    }

    #[inline]
    pub fn probability(&self) -> f64 {
        if self.is_known {
            self.if_known
        } else {
            self.if_unknown
        }
    }
}
