//! Telling a whole model from one that has only some of its chunks.
//!
//! In a whole model, each occurrence of a gram has a token before it, unless the gram opens a
//! sentence. So below the highest order, the count of `b c` is the sum of the counts of every
//! `a b c`. And as many sentences start as end. A model's *imbalance* is the sum of what each of
//! these equations misses by, times a hash of its gram. It is 0 for a whole model, and is all but
//! certain to be something else for a part of one, whichever chunks that has and in whatever order
//! they came. It is a sum over entries, so each chunk's share can be added as the chunk loads.
//!
//! A frozen model's imbalance is how many entries it has, less how many its summary gives.

use super::Model;
use crate::chunk::Chunk;
use crate::frozen::Summary;
use crate::statistics::Statistics;
use crate::{Merge, PackedTable, Result};

impl Model {
    /// What each occurrence of a gram adds to the imbalance.
    fn share(self, gram: &[u8], order: usize) -> u64 {
        let (start, end) = (self.tokens.start_marker(), self.tokens.end_marker());
        if gram == start {
            return hash(b"");
        }
        let has_equation = order < self.order && self.tokens.first(gram) != start;
        let own = if has_equation { hash(gram) } else { 0 };
        match order {
            1 if gram == end => own.wrapping_sub(hash(b"")),
            1 => own,
            _ => own.wrapping_sub(hash(self.suffix(gram))),
        }
    }
}

/// An imbalance is saved with its model, so this function must never change.
fn hash(gram: &[u8]) -> u64 {
    let mix = |state: u64| {
        let product = u128::from(state) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let words = gram.chunks(8).map(|part| crate::bytes::word_at(part, 0));
    mix(words.fold(mix(gram.len() as u64 + 1), |state, word| mix(state ^ word)))
}

impl PackedTable {
    /// What loading a chunk that this model accepts would add to its imbalance, in wrapping
    /// arithmetic. `None` if the chunk would change nothing at all.
    pub fn imbalance_from(&self, chunk: &Chunk, merge: Merge) -> Result<Option<u64>> {
        let (model, mut sum, mut index) = (Model::of(self.schema())?, None::<u64>, 0);
        let is_frozen = self.schema().is_frozen;
        let mut take_in = |old: Option<&[u8]>| {
            let (record, order) = chunk.record(index);
            if old != Some(record) {
                let times = |record| match is_frozen {
                    true => 1u64.wrapping_sub(Summary::of(record).map_or(0, |of| of.entries)),
                    false => Statistics::of(record).count,
                };
                let growth = times(record).wrapping_sub(old.map_or(0, times));
                let share = match is_frozen {
                    true => 1,
                    false => model.share(chunk.entry(index).gram, order),
                };
                sum = Some(sum.unwrap_or(0).wrapping_add(share.wrapping_mul(growth)));
            }
            index += 1;
        };
        let grams: Vec<&[u8]> = chunk.entries().map(|entry| entry.gram).collect();
        // Chunks mostly come in order, and then the model has none of their grams to look up.
        let mut has_later_grams = false;
        if let (Merge::Overwrite, Some(first)) = (merge, grams.first()) {
            self.scan_records(first, |_, _| {
                has_later_grams = true;
                std::ops::ControlFlow::Break(())
            });
        }
        match has_later_grams {
            true => self.get_records(&grams, take_in),
            false => grams.iter().for_each(|_| take_in(None)),
        }
        Ok(sum)
    }
}
