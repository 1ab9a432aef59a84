//! Merging a sorted run into the tree, a bucket at a time.

use std::ops::Range;

use super::editor::{Change, Editor};
use super::ledger::Ledger;
use super::node::Node;
use super::path::Path;
use crate::bytes::common_prefix;
use crate::packed::bucket::{Packing, Run};
use crate::packed::record::Record;
use crate::packed::tally::Tally;

/// With this many changes to one bucket, writing it anew costs less than editing it.
const DENSE: usize = 64;

impl Editor<'_> {
    /// As [`Self::edit_each`] for `len` grams in strictly ascending order.
    #[inline]
    pub fn merge_sorted<'g>(
        &mut self,
        len: usize,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let mut start = 0;
        while start < len {
            // Any dense stretch that starts among the next grams includes the last of them.
            let last = len.min(start + DENSE) - 1;
            let (path, _) = self.root.locate(gram_at(last));
            let separator = |(node, index): (&Node, usize)| node.separators.get(index);
            let lower = self
                .root
                .separator_before(&path)
                .map(separator)
                .unwrap_or_default();
            let upper = self.root.separator_after(&path).map(separator);
            let first = first_not(start..last, |index| gram_at(index) < &lower[..]);
            let end = upper.map_or(len, |upper| {
                first_not(last..len, |index| gram_at(index) < &upper[..])
            });
            start = if end - first < DENSE {
                self.edit_each(start..end, &gram_at, &mut decide);
                end
            } else if first > start {
                self.edit_each(start..first, &gram_at, &mut decide);
                first
            } else {
                self.rewrite(&path, start..end, &gram_at, &mut decide);
                end
            };
        }
    }

    #[inline(always)]
    fn rewrite<'g>(
        &mut self,
        path: &Path,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let (entries_before, mut removed) = (self.ledger.tally.entries, 0);
        let first_gram = gram_at(indices.start);
        self.changes += indices.len();
        let run = self.merged_run(path, indices, &gram_at, |tally, index, old, buffer| {
            let change = decide(index, old, buffer);
            match change {
                Change::Put(deadline) => {
                    let new = Record {
                        value: buffer,
                        deadline,
                    };
                    tally.replace(gram_at(index), old, Some(new));
                }
                Change::Remove => {
                    tally.replace(gram_at(index), old, None);
                    removed += u64::from(old.is_some());
                }
                Change::Keep => {}
            }
            change
        });
        self.ledger.renewal.removed += removed;
        let added = self.ledger.tally.entries.saturating_sub(entries_before) as usize;
        let packing = if added * 2 > run.len() {
            Packing::NewEntries
        } else {
            Packing::OldEntries
        };
        let pieces = run.pack(&mut self.ledger.lexicons, packing);
        self.replace_buckets(path, 1, pieces);
        let (path, bucket) = self.root.locate(first_gram);
        if removed > 0 && bucket.is_underfull() {
            self.merge_with_neighbour(&path);
        }
    }

    /// The entries of the bucket at `path` as they are after changes to some grams, which are in
    /// ascending order. The bucket is left alone, and `decide` must keep the tally.
    #[inline(always)]
    pub(super) fn merged_run<'g>(
        &mut self,
        path: &Path,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(&mut Tally, usize, Option<Record>, &mut Vec<u8>) -> Change,
    ) -> Run {
        let bucket = self.root.at(path).bucket();
        let (
            Ledger {
                tally, lexicons, ..
            },
            buffer,
        ) = (&mut *self.ledger, &mut self.buffer);
        let mut run = Run::with_capacity(indices.len() + bucket.rows());
        let mut change = |run: &mut Run, index, gram: &[u8], present: Option<Record>| {
            buffer.clear();
            let record = match decide(tally, index, present, buffer) {
                Change::Put(deadline) => Some(Record {
                    value: buffer,
                    deadline,
                }),
                Change::Keep => present,
                Change::Remove => None,
            };
            record.inspect(|&record| run.push(gram, record));
        };
        let mut changes = indices.map(|index| (index, gram_at(index))).peekable();
        bucket.read_all(lexicons, |old_gram, old| {
            while let Some(&(index, gram)) = changes.peek() {
                let shared = common_prefix(gram, old_gram);
                let order = gram.get(shared).cmp(&old_gram.get(shared));
                if order.is_gt() {
                    break;
                }
                changes.next();
                change(&mut run, index, gram, order.is_eq().then_some(old));
                if order.is_eq() {
                    return;
                }
            }
            run.push(old_gram, old);
        });
        changes.for_each(|(index, gram)| change(&mut run, index, gram, None));
        run
    }
}

/// The first index that fails a test which holds up to some point and never after, or the end.
fn first_not(mut indices: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !indices.is_empty() {
        let middle = indices.start.midpoint(indices.end);
        if holds(middle) {
            indices.start = middle + 1;
        } else {
            indices.end = middle;
        }
    }
    indices.start
}
