//! The tree of grams in an imaginary text, without its words.
//!
//! A gram's continuations are ranked by count and cut into bands of about equal count. A path of
//! bands from the root is a family, whose members all have the same order and the same subtree. A
//! billion grams make only thousands of families, and a member's number, read as one digit a band,
//! gives its place among its siblings at each step.

use super::vocabulary::{frequency, words_in};

pub const MAX_ORDER: usize = 5;
/// Heaps' law: a context seen `n` times has `n` to this power different continuations.
const HEAPS_EXPONENT: f64 = 0.85;
/// Zipf's law, for how the repeats are shared among those continuations.
const ZIPF_EXPONENT: f64 = 1.15;
/// About this many stretches of numbers each remember the family that they start in.
const GUIDE_BITS: u32 = 14;

/// Places `first..first + len` among a context's continuations.
#[derive(Clone, Copy, Default)]
pub struct Band {
    pub first: u32,
    pub len: u32,
    pub siblings: u32,
    /// `u32::MAX / siblings`: each place's share of the frequency curve.
    pub share: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Family {
    pub bands: [Band; MAX_ORDER],
    pub order: usize,
    pub count: u64,
    members: u64,
}

pub struct Shape {
    /// Shorter grams first, so that the first so many entries include all their prefixes.
    families: Vec<Family>,
    /// The number of each family's first member, and then how many entries there are.
    starts: Vec<u64>,
    guide: Vec<u32>,
    guide_shift: u32,
}

impl Shape {
    /// The tree of a text that is just long enough.
    pub fn with_at_least(entries: u64) -> Self {
        let size = |tokens| -> u64 { families(tokens).iter().map(|of| of.members).sum() };
        let (mut too_few, mut enough) = (0, entries);
        while size(enough) < entries {
            enough *= 2;
        }
        while enough - too_few > 1 + enough / 1000 {
            let middle = too_few.midpoint(enough);
            if size(middle) < entries {
                too_few = middle;
            } else {
                enough = middle;
            }
        }
        let families = families(enough);
        let mut starts = vec![0];
        for family in &families {
            starts.push(starts[starts.len() - 1] + family.members);
        }
        let guide_shift = entries.ilog2().saturating_sub(GUIDE_BITS);
        let guide = (0..entries).step_by(1 << guide_shift);
        let guide = guide.map(|number| starts.partition_point(|&start| start <= number) as u32 - 1);
        Self {
            guide: guide.collect(),
            families,
            starts,
            guide_shift,
        }
    }

    /// The size of the vocabulary.
    pub fn words(&self) -> u32 {
        self.families[0].bands[0].siblings
    }

    /// The family of the entry with this number, and the entry's number within it.
    pub fn locate(&self, number: u64) -> (&Family, u64) {
        let mut index = self.guide[(number >> self.guide_shift) as usize] as usize;
        while self.starts[index + 1] <= number {
            index += 1;
        }
        (&self.families[index], number - self.starts[index])
    }
}

fn families(tokens: u64) -> Vec<Family> {
    let words = words_in(tokens);
    let root = Family {
        members: 1,
        ..Family::default()
    };
    let mut families = children(&root, words, |rank| tokens as f64 * frequency(rank));
    let mut next = 0;
    while let Some(&parent) = families.get(next).filter(|of| of.order < MAX_ORDER) {
        let seen = parent.count as f64;
        let siblings = seen.powf(HEAPS_EXPONENT).round().min(words.into());
        let falloff = ZIPF_EXPONENT - 1.0;
        let zipf_sum = 1.0 + (1.0 - siblings.powf(-falloff)) / falloff;
        let most_repeats = (seen - siblings) / zipf_sum;
        families.extend(children(&parent, siblings as u32, |place| {
            1.0 + most_repeats * (place + 1.0).powf(-ZIPF_EXPONENT)
        }));
        next += 1;
    }
    families
}

/// Cuts `siblings` continuations into bands that double in length, joining those of equal count.
fn children(parent: &Family, siblings: u32, count_at: impl Fn(f64) -> f64) -> Vec<Family> {
    let mut children: Vec<Family> = Vec::new();
    let mut first = 0;
    while first < siblings {
        let len = first.clamp(1, siblings - first);
        let middle = f64::from(first) + f64::from(len - 1) * 0.44;
        let count = (count_at(middle).round() as u64).max(1);
        if children.last().is_none_or(|last| last.count != count) {
            let mut child = *parent;
            child.bands[parent.order] = Band {
                first,
                len: 0,
                siblings,
                share: u32::MAX / siblings,
            };
            (child.order, child.count, child.members) = (parent.order + 1, count, 0);
            children.push(child);
        }
        let child = children.last_mut().expect("one was just added");
        child.bands[parent.order].len += len;
        child.members += parent.members * u64::from(len);
        first += len;
    }
    children
}
