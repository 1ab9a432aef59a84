//! The totals over all of a model's grams. They follow from the records, so they are never saved.

use crate::limits::MAX_MODEL_ORDER;

/// What the discounts and the unigrams' probabilities are worked out from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals {
    /// For each order from 1, how many of its grams have an adjusted count of 1, 2, 3 and 4.
    rare: [[u64; 4]; MAX_MODEL_ORDER],
    /// How many unigrams have an adjusted count: the distinct tokens and the end marker.
    unigrams: u64,
    /// The sum of the unigrams' adjusted counts.
    unigram_sum: u128,
}

impl Totals {
    /// Accounts for the adjusted count of a gram of this order going from `old` to `new`. A gram
    /// that is absent has 0.
    #[inline]
    pub fn replace(&mut self, order: usize, old: u64, new: u64) {
        let rare = &mut self.rare[order - 1];
        if (1..=4).contains(&old) {
            rare[old as usize - 1] -= 1;
        }
        if (1..=4).contains(&new) {
            rare[new as usize - 1] += 1;
        }
        if order == 1 {
            self.unigrams = self.unigrams + u64::from(new > 0) - u64::from(old > 0);
            self.unigram_sum = self.unigram_sum + u128::from(new) - u128::from(old);
        }
    }

    /// How many grams of this order have an adjusted count of 1, 2, 3 and 4.
    pub fn rare(&self, order: usize) -> [u64; 4] {
        self.rare[order - 1]
    }

    /// How many unigrams have an adjusted count, and the sum of those counts.
    pub fn unigrams(&self) -> (u64, u128) {
        (self.unigrams, self.unigram_sum)
    }
}
