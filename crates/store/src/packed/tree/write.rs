//! Changing entries one at a time, and keeping buckets within their limits.

use std::ops::Range;

use super::node::{MAX_CHILDREN, Node};
use super::{GROUP, LOOKAHEAD, Path, Tree};
use crate::packed::bucket::{Piece, Run};
use crate::packed::record::Record;
use crate::{Entry, Value};

/// What to do with a gram, decided with its present entry in view.
pub enum Change<'a> {
    Keep,
    Put(Value<'a>, Option<u64>),
    Remove,
}

impl Tree {
    /// Changes one gram.
    pub fn edit<'v>(&mut self, gram: &[u8], decide: impl FnOnce(Option<Entry>) -> Change<'v>) {
        self.edit_at(&self.locate(gram).0, gram, decide);
    }

    /// Changes the grams at `indices`, in order, so that each decision sees the ones before it.
    pub fn edit_each<'g, 'v>(
        &mut self,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Entry>) -> Change<'v>,
    ) {
        if indices.len() == 1 {
            return self.edit(gram_at(indices.start), |old| decide(indices.start, old));
        }
        let mut grams = [&[][..]; GROUP];
        for start in indices.clone().step_by(GROUP) {
            let group = &mut grams[..GROUP.min(indices.end - start)];
            (group.iter_mut().zip(start..)).for_each(|(gram, index)| *gram = gram_at(index));
            let (mut paths, _) = self.locate_group(group);
            for lane in 0..group.len() {
                if lane + LOOKAHEAD < group.len() {
                    self.bucket(&paths[lane + LOOKAHEAD]).prefetch();
                }
                let path = paths[lane];
                let moved = self.edit_at(&path, group[lane], |old| decide(start + lane, old));
                if let Some(depth) = moved {
                    for later in lane + 1..group.len() {
                        if paths[later][..depth] == path[..depth] {
                            paths[later] = self.locate(group[later]).0;
                        }
                    }
                }
            }
        }
    }

    /// If buckets split or merged, says so with a depth: paths that agree with this one so far are
    /// no longer right.
    #[inline(always)]
    fn edit_at<'v>(
        &mut self,
        path: &Path,
        gram: &[u8],
        decide: impl FnOnce(Option<Entry>) -> Change<'v>,
    ) -> Option<usize> {
        let bucket = self.root.bucket_mut(&path[..self.height]);
        let spot = bucket.search(&self.shelf, gram);
        let old = bucket.record(&spot).map(|old| old.entry(self.values, gram));
        let (existed, old_bytes) = (old.is_some(), bucket.heap_bytes());
        let (mut shrank, mut new_deadline) = (false, None);
        match decide(old) {
            Change::Put(value, deadline) => {
                let mut buffer = [0; 8];
                let record = Record::new(value, deadline, &mut buffer);
                bucket.put(&self.shelf, &mut self.scratch, &spot, gram, record);
                new_deadline = deadline;
                if !existed {
                    let tail = gram.get(spot.shared_before + 1..);
                    self.shelf.observe(tail.unwrap_or_default());
                }
            }
            Change::Remove if existed => {
                bucket.remove(&self.shelf, &mut self.scratch, &spot, gram);
                shrank = true;
                // Tails grow as their neighbours go, and may come to need another book.
                self.shelf.observe(self.scratch.restated_tail());
            }
            Change::Keep | Change::Remove => return None,
        }
        self.footprint.bytes = self.footprint.bytes + bucket.heap_bytes() - old_bytes;
        let (is_overfull, is_underfull) = (bucket.is_overfull(), shrank && bucket.is_underfull());
        if let Some(deadline) = new_deadline {
            self.note_deadline(path, deadline);
        }
        match (is_overfull, is_underfull) {
            (true, _) => Some(self.split(path)),
            (_, true) => self.merge_with_neighbour(path),
            _ => None,
        }
    }

    fn split(&mut self, path: &Path) -> usize {
        let (node, slot) = self.bottom(path);
        let pieces = node.buckets[slot].split(&self.shelf);
        self.replace_buckets(path, slot..slot + 1, pieces)
    }

    fn merge_with_neighbour(&mut self, path: &Path) -> Option<usize> {
        let (Node { buckets, .. }, slot) = self.bottom(path);
        let neighbour = [slot.wrapping_sub(1), slot + 1]
            .into_iter()
            .filter(|&other| (buckets.get(other)).is_some_and(|b| buckets[slot].merges_with(b)))
            .min_by_key(|&other| buckets[other].len())?;
        let pair = slot.min(neighbour)..slot.max(neighbour) + 1;
        let mut run = Run::default();
        for bucket in &buckets[pair.clone()] {
            run.push_bucket(&self.shelf, bucket);
        }
        Some(self.replace_buckets(path, pair, run.pack(&self.shelf, 1)))
    }

    /// Puts `pieces` in place of some buckets of the path's bottom node. Returns the depth of the
    /// highest node whose children may have moved.
    pub(super) fn replace_buckets(
        &mut self,
        path: &Path,
        replaced: Range<usize>,
        pieces: Vec<Piece>,
    ) -> usize {
        let bottom = self.height - 1;
        let children = self.bottom(path).0.children() - replaced.len() + pieces.len();
        let footprint = &mut self.footprint;
        (self.root).replace_buckets(&path[..bottom], replaced, pieces, footprint);
        while self.root.children() > MAX_CHILDREN {
            let old_root = std::mem::take(&mut self.root);
            self.root.earliest = old_root.earliest;
            self.root.nodes = vec![old_root];
            footprint.bytes += self.root.heap_bytes();
            self.root.rebalance(0, footprint);
            self.height += 1;
        }
        while self.root.nodes.len() == 1 {
            footprint.bytes -= self.root.heap_bytes();
            self.root = self.root.nodes.remove(0);
            self.height -= 1;
        }
        if Node::is_balanced(children) {
            bottom
        } else {
            0
        }
    }
}
