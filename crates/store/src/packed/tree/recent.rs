//! Notices the grams that a text repeats.

use crate::packed::lexicon::{TokenId, UNKNOWN};

/// A few times the common grams of a long call, and still small beside the processor's cache.
const MAX_SLOTS: usize = 4096;

/// The first token and the order of some grams of a text, placed by a hash of their ids. A gram
/// takes the place of any other with its hash, so a repeat may be missed, but is never mistaken.
#[derive(Default)]
pub struct RecentGrams(Vec<(u32, u32)>);

impl RecentGrams {
    /// Where the same gram was met before, among a text's ids. If nowhere, this one is noted.
    #[inline]
    pub fn find(&mut self, ids: &[TokenId], (first, order): (usize, usize)) -> Option<usize> {
        if self.0.is_empty() {
            self.0 = vec![(0, 0); ids.len().next_power_of_two().min(MAX_SLOTS)];
        }
        let gram = &ids[first..first + order];
        let mix = |hash: u32, id: &TokenId| (hash ^ id).wrapping_mul(0x9e37_79b9).rotate_left(16);
        let slot = gram.iter().fold(1, mix) as usize & (self.0.len() - 1);
        let (earlier, earlier_order) = (self.0[slot].0 as usize, self.0[slot].1 as usize);
        let is_same = |(ours, theirs): (&TokenId, &TokenId)| ours == theirs && *ours != UNKNOWN;
        if earlier_order == order && gram.iter().zip(&ids[earlier..]).all(is_same) {
            return Some(earlier);
        }
        self.0[slot] = (first as u32, order as u32);
        None
    }
}
