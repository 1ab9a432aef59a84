//! Which tokens are the frequent ones, judging by a sample of the buckets.

use std::cmp::Reverse;

use super::node::{Child, Link};
use crate::packed::bucket::SHORT_IDS;
use crate::packed::lexicon::TokenId;

/// Counting the rows of this many buckets takes about a millisecond.
const SAMPLED_BUCKETS: usize = 256;
/// New ids are worth packing every row anew if they would save a byte on this share of them.
const LEAST_PERCENT_SHORTER: usize = 8;

pub struct Census {
    /// The tokens that deserve the short ids, the most frequent first.
    pub frequent: Vec<TokenId>,
    rows: usize,
    /// How many more of the rows would have a short id if those tokens did.
    shorter_rows: usize,
}

impl Census {
    /// Every bucket under `root` must have the same lexicon.
    pub fn take(root: &Child) -> Self {
        let mut ids = Vec::new();
        sample(root, SAMPLED_BUCKETS, &mut ids);
        ids.sort_unstable();
        let mut counted: Vec<_> = (ids.chunk_by(TokenId::eq))
            .filter(|uses| uses.len() > 1)
            .map(|uses| (Reverse(uses.len()), uses[0]))
            .collect();
        counted.sort_unstable();
        counted.truncate(SHORT_IDS);
        let short_now = ids.partition_point(|&id| (id as usize) < SHORT_IDS);
        let short_then: usize = counted.iter().map(|(Reverse(uses), _)| uses).sum();
        Self {
            frequent: counted.into_iter().map(|(_, id)| id).collect(),
            rows: ids.len(),
            shorter_rows: short_then.saturating_sub(short_now),
        }
    }

    pub fn calls_for_new_ids(&self) -> bool {
        self.shorter_rows * 100 > self.rows * LEAST_PERCENT_SHORTER
    }
}

/// Appends the ids in up to `buckets` buckets, spread evenly under `child`.
fn sample(child: &Child, buckets: usize, ids: &mut Vec<TokenId>) {
    match &child.link {
        _ if buckets == 0 => {}
        Link::Bucket(bucket) => bucket.for_each_id(|id| ids.push(id)),
        Link::Node(node) => {
            let up_to =
                |slot: usize| (buckets * slot + node.children.len() / 2) / node.children.len();
            for (slot, child) in node.children.iter().enumerate() {
                sample(child, up_to(slot + 1) - up_to(slot), ids);
            }
        }
    }
}
