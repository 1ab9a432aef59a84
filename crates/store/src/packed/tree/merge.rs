//! Merging a sorted run into the tree, a bucket at a time.

use std::ops::Range;

use super::change::{Open, Outcome};
use super::editor::{Change, Editor};
use super::node::Node;
use super::path::Path;
use crate::bytes::common_prefix;
use crate::packed::bucket::{Packing, Run};
use crate::packed::record::Record;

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
        let (entries, first_gram) = (self.ledger.tally.entries, gram_at(indices.start));
        self.change_bucket(path, |open| {
            let run = merged_run(open, indices, &gram_at, &mut decide);
            let is_mostly_new = run.len() > 2 * open.bucket.rows();
            Outcome::Anew(
                run,
                if is_mostly_new {
                    Packing::NewEntries
                } else {
                    Packing::OldEntries
                },
            )
        });
        let (path, bucket) = self.root.locate(first_gram);
        if self.ledger.tally.entries < entries && bucket.is_underfull() {
            self.merge_with_neighbour(&path);
        }
    }
}

/// A bucket's entries as they are after changes to some grams, which are in ascending order.
#[inline(always)]
fn merged_run<'g>(
    open: &mut Open,
    indices: Range<usize>,
    gram_at: impl Fn(usize) -> &'g [u8],
    mut decide: impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change,
) -> Run {
    let mut run = Run::with_capacity(indices.len() + open.bucket.rows());
    let mut change = |run: &mut Run, index, gram: &[u8], old: Option<Record>| {
        open.buffer.clear();
        let new = match decide(index, old, open.buffer) {
            Change::Put(deadline) => Some(Record {
                value: open.buffer,
                deadline,
            }),
            Change::Remove if old.is_some() => None,
            Change::Keep | Change::Remove => {
                return old.into_iter().for_each(|old| run.push(gram, old));
            }
        };
        open.accounts.replace(gram, old, new);
        new.inspect(|&new| run.push(gram, new));
    };
    let mut changes = indices.map(|index| (index, gram_at(index))).peekable();
    open.bucket.read_all(open.lexicons, |old_gram, old| {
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
