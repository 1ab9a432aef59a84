//! Which tokens are the frequent ones, judging by a sample of the buckets.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::node::{Child, Link};
use crate::packed::bucket::{Bucket, SHORT_IDS};
use crate::packed::lexicon::TokenId;

/// Counting the rows of this many buckets takes about a millisecond.
const SAMPLED_BUCKETS: usize = 256;

pub struct Census {
    /// The tokens that deserve the short ids, the most frequent first.
    pub frequent: Vec<TokenId>,
    /// On how many rows in a hundred those would have a short id where today's tokens do not.
    pub percent_shorter: u64,
}

impl Census {
    /// Every bucket under `root` must have the same lexicon.
    pub fn take(root: &Child) -> Self {
        let mut buckets = Vec::new();
        sample(root, SAMPLED_BUCKETS, &mut buckets);
        // A ranking looks better than it is on the rows that it was made from. So it is made from
        // three buckets in four, and judged on the others.
        let (mut ranked_on, mut judged_on) = (Vec::new(), Vec::new());
        for (number, bucket) in buckets.into_iter().enumerate() {
            let ids = if number % 4 == 3 {
                &mut judged_on
            } else {
                &mut ranked_on
            };
            bucket.for_each_id(|id| ids.push(id));
        }
        ranked_on.sort_unstable();
        let mut counted: Vec<_> = (ranked_on.chunk_by(TokenId::eq))
            .filter(|uses| uses.len() > 1)
            .map(|uses| (Reverse(uses.len()), uses[0]))
            .collect();
        counted.sort_unstable();
        let frequent: Vec<_> = (counted.into_iter().take(SHORT_IDS))
            .map(|(_, id)| id)
            .collect();

        let short_ids: HashSet<_> = frequent.iter().collect();
        let short_then = judged_on.iter().filter(|id| short_ids.contains(id)).count();
        let short_now = judged_on
            .iter()
            .filter(|&&id| (id as usize) < SHORT_IDS)
            .count();
        Self {
            percent_shorter: (100 * short_then.saturating_sub(short_now) / judged_on.len().max(1))
                as u64,
            frequent,
        }
    }
}

/// Appends up to `count` buckets, spread evenly under `child`.
fn sample<'a>(child: &'a Child, count: usize, buckets: &mut Vec<&'a Bucket>) {
    match &child.link {
        _ if count == 0 => {}
        Link::Bucket(bucket) => buckets.push(bucket),
        Link::Node(node) => {
            let up_to =
                |slot: usize| (count * slot + node.children.len() / 2) / node.children.len();
            for (slot, child) in node.children.iter().enumerate() {
                sample(child, up_to(slot + 1) - up_to(slot), buckets);
            }
        }
    }
}
