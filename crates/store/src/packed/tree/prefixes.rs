//! Finding all the entries that a text starts with.
//!
//! They sort before the text, so most lie on the way to it in its bucket. Those that the separator
//! before the bucket starts with may lie in an earlier one, and for them the tree is descended again.

use super::Tree;
use super::group::Group;
use crate::packed::bucket::{GROUP, TokenIds};
use crate::packed::record::Record;
use crate::packed::vector::with_scans;

impl Tree {
    /// Hands over a text's index, and the length and the record of an entry that it starts with, in
    /// no order. Only lengths above 0 that are `wanted` of that text count.
    #[inline]
    pub fn for_each_prefix<'a>(
        &'a self,
        texts: &[&[u8]],
        wanted: impl Fn(usize, usize) -> bool,
        mut each: impl FnMut(usize, usize, Record<'a>),
    ) {
        let (lexicons, mut group) = (self.lexicons(), Group::new());
        let mut ids = [TokenIds::default(); GROUP];
        // Each text that is still to be searched for, with how much of it.
        let mut left: Vec<(usize, usize)> =
            texts.iter().map(|text| text.len()).enumerate().collect();
        while !left.is_empty() {
            for lanes in left.chunks_mut(GROUP) {
                group.fill(lanes.iter().map(|&(index, len)| &texts[index][..len]));
                let (paths, buckets, fetcher) =
                    self.root.locate_with_ids(lexicons, &group, &mut ids);
                with_scans!(
                    |scans| for (lane, (index, len)) in lanes.iter_mut().enumerate() {
                        fetcher.reach(lane);
                        let text = &group[lane];
                        buckets[lane].for_each_prefix(
                            scans,
                            lexicons,
                            (text, &ids[lane]),
                            |len| len > 0 && wanted(*index, len),
                            |len, record| each(*index, len, record),
                        );
                        let before = self.root.separator_before(&paths[lane]);
                        let longest =
                            before.map_or(0, |(node, at)| node.separators.longest_before(at, text));
                        *len = (1..=longest).rfind(|&len| wanted(*index, len)).unwrap_or(0);
                    }
                );
            }
            left.retain(|&(_, len)| len > 0);
        }
    }
}
