//! Several models as one: each token's probability is the weighted sum of theirs.
//!
//! A model gives all the tokens that it does not know one share of its probability together. If it
//! gave that share to each token that only another model knows, the sum over the tokens would pass 1.
//! So it gives those nothing, and the share goes to the tokens that no model knows.

use std::f64::consts::LN_10;

use super::{Model, Smoothing, log10};
use crate::frozen::{LARGEST_LOG10, Summary, Weights};
use crate::limits::{MAX_MIXED_MODELS, check_range};
use crate::{Error, PackedTable, Result, Schema, Tokens};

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
    pub tokens: Tokens,
    pub kind: Kind,
}

/// What a model's probabilities depend on beyond the records of a text's grams.
pub(crate) enum Kind {
    Live(Box<Smoothing>),
    Frozen {
        /// The weights of the unknown token.
        unknown: Weights,
        has_unknown_in_grams: bool,
    },
}

/// A model's answer for one token, in the form that it has at hand.
#[derive(Clone, Copy)]
pub(crate) enum Estimate {
    Probability(f64),
    Log10(f64),
}

impl Estimate {
    #[inline]
    pub fn log10(self) -> f64 {
        match self {
            Self::Probability(probability) => log10(probability),
            Self::Log10(log10) => log10,
        }
    }

    #[inline]
    pub fn probability(self) -> f64 {
        match self {
            Self::Probability(probability) => probability,
            // A file's backoffs may add up to anything, and a sum of these must stay finite.
            Self::Log10(log10) => (log10.min(LARGEST_LOG10) * LN_10).exp(),
        }
    }
}

impl<'a> Mixture<'a> {
    /// `first` has the weight that the others leave. One of them that has learnt nothing, or has no
    /// weight, is left out.
    pub fn new(first: &'a PackedTable, others: &[(&'a PackedTable, f64)]) -> Result<Self> {
        Self::check_weights(others.iter().map(|other| other.1))?;
        let mut parts = vec![Part::of(first, 1.0)?];
        for &(table, weight) in others {
            Self::check_alike(first.schema(), table.schema())?;
            if weight > 0.0 && !table.is_empty() {
                parts[0].weight -= weight;
                parts.push(Part::of(table, weight)?);
            }
        }
        if parts[0].weight < ROUNDING {
            parts.remove(0);
        }
        Ok(Self { parts })
    }

    /// Refuses a table that cannot be mixed into the first: one that is no model, or reads texts otherwise.
    pub fn check_alike(first: Schema, other: Schema) -> Result<()> {
        Model::of(other)?;
        if other.tokens != first.tokens || !other.preparation.steps().eq(first.preparation.steps())
        {
            return Err(Error::Model(
                "models can be mixed only if they have the same TOKENS and prepare texts alike",
            ));
        }
        Ok(())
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
        let Model { tokens, order } = Model::of(table.schema())?;
        let kind = if table.schema().is_frozen {
            let mut kind = None;
            table.get_records(&[tokens.unknown()], |record| {
                kind = record
                    .zip(record.and_then(Summary::of))
                    .map(|(record, summary)| Kind::Frozen {
                        unknown: Weights::of(record),
                        has_unknown_in_grams: summary.has_unknown_in_grams,
                    });
            });
            kind.ok_or(Error::Model(
                "this frozen model has no entries yet; load its chunks, or use ngram load or ngram freeze",
            ))?
        } else {
            Kind::Live(Box::new(Smoothing::new(&table.model_totals())))
        };
        Ok(Self {
            table,
            weight,
            order,
            tokens,
            kind,
        })
    }

    /// Whether the model has a share of its own for a token, given the order of the gram that matched.
    /// Even a live model that has learnt nothing has one for the end marker.
    #[inline]
    pub fn knows(&self, token: &[u8], matched: usize) -> bool {
        match self.kind {
            Kind::Live(_) => matched > 0 || token == self.tokens.end_marker(),
            Kind::Frozen { .. } => matched > 0 && token != self.tokens.unknown(),
        }
    }
}

/// The probability of one token, as the models give theirs one by one.
#[derive(Clone, Copy, Default)]
pub struct Blend {
    if_known: f64,
    if_unknown: f64,
    is_known: bool,
}

impl Blend {
    /// Takes in one model's probability, and whether that model knows the token.
    #[inline]
    pub fn add(&mut self, weight: f64, probability: f64, is_known: bool) {
        self.if_known += weight * probability * f64::from(is_known);
        self.if_unknown += weight * probability;
        self.is_known |= is_known;
    }

    /// The weighted sum.
    #[inline]
    pub fn probability(&self) -> f64 {
        if self.is_known {
            self.if_known
        } else {
            self.if_unknown
        }
    }
}
