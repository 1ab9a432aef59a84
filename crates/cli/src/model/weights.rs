//! The weights that give a mixture of models the lowest perplexity on a text.

use ngram_store::model::Blend;

/// The search ends once no weights could lower the perplexity by more than this share.
const CLOSE_ENOUGH: f64 = 1e-7;
const MOST_ROUNDS: usize = 10_000;

/// What each of some models gives each token of a text.
pub struct HeldOut {
    models: usize,
    /// A row for each token, and in it each model's share of the token's probability at a weight of 1.
    shares: Vec<f64>,
}

impl HeldOut {
    pub fn new(models: usize) -> Self {
        Self {
            models,
            shares: Vec::new(),
        }
    }

    /// Takes a token's log10 probability in each model, and whether that model knows it.
    pub fn push(&mut self, scores: &[(f64, bool)]) {
        // The mixture is linear in the weights, so a model's share is the mixture with all the weight on it.
        self.shares.extend((0..self.models).map(|chosen| {
            let mut blend = Blend::default();
            for (model, &(log10, is_known)) in scores.iter().enumerate() {
                blend.add(f64::from(model == chosen), 10f64.powf(log10), is_known);
            }
            blend.probability()
        }));
    }

    pub fn tokens(&self) -> usize {
        self.shares.len() / self.models
    }

    /// The text's log10 probability under these weights.
    pub fn log10(&self, weights: &[f64]) -> f64 {
        self.shares
            .chunks(self.models)
            .map(|shares| mixed(shares, weights).log10())
            .sum()
    }

    /// Finds them by expectation maximisation. The log probability is concave in the weights, so there
    /// is no other peak to end on, and its steepest slope bounds what is left to gain.
    pub fn best_weights(&self) -> Vec<f64> {
        let mut weights = vec![1.0 / self.models as f64; self.models];
        for _ in 0..MOST_ROUNDS {
            let mut slopes = vec![0.0; self.models];
            for shares in self.shares.chunks(self.models) {
                let scale = 1.0 / (mixed(shares, &weights) * self.tokens() as f64);
                (slopes.iter_mut().zip(shares)).for_each(|(slope, share)| *slope += share * scale);
            }
            if slopes.iter().all(|&slope| slope < 1.0 + CLOSE_ENOUGH) {
                break;
            }
            (weights.iter_mut().zip(slopes)).for_each(|(weight, slope)| *weight *= slope);
        }
        weights
    }
}

fn mixed(shares: &[f64], weights: &[f64]) -> f64 {
    let sum: f64 = shares
        .iter()
        .zip(weights)
        .map(|(share, weight)| share * weight)
        .sum();
    sum.max(f64::MIN_POSITIVE)
}
