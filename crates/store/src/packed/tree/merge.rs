//! Merging a sorted run into the tree, a bucket at a time.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Change, GROUP, Path, Tree};
use crate::Entry;
use crate::packed::bucket::Run;
use crate::packed::record::Record;

impl Tree {
    /// As [`Self::edit_each`] for `len` grams in strictly ascending order. Where a whole group
    /// falls into one bucket, writing that bucket anew costs less than editing it.
    pub fn merge_sorted<'g, 'v>(
        &mut self,
        len: usize,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Entry>) -> Change<'v>,
    ) {
        let mut start = 0;
        while start < len {
            let (path, _) = self.locate(gram_at(start));
            let lands_here = |index| index < len && self.locate(gram_at(index)).0 == path;
            let mut end = len.min(start + GROUP);
            if lands_here(end - 1) && end - start == GROUP {
                end = first_failing(end, lands_here);
                self.rewrite(&path, start..end, &gram_at, &mut decide);
            } else {
                self.edit_each(start..end, &gram_at, &mut decide);
            }
            start = end;
        }
    }

    fn rewrite<'g, 'v>(
        &mut self,
        path: &Path,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Entry>) -> Change<'v>,
    ) {
        let mut old = Run::default();
        old.push_bucket(&self.shelf, self.bucket(path));
        let mut run = Run::with_capacity(indices.len() + old.entries().len());
        let mut old = old.entries();
        let mut next_old = old.next();
        for index in indices {
            let (gram, mut present) = (gram_at(index), None);
            while let Some((old_gram, record)) = next_old {
                match old_gram.cmp(gram) {
                    Ordering::Less => _ = run.push(old_gram, record),
                    Ordering::Equal => present = Some(record),
                    Ordering::Greater => break,
                }
                next_old = old.next();
            }
            let mut buffer = [0; 8];
            let record = match decide(index, present.map(|old| old.entry(self.values, gram))) {
                Change::Put(value, deadline) => Some(Record::new(value, deadline, &mut buffer)),
                Change::Keep => present,
                Change::Remove => None,
            };
            if let Some(record) = record {
                self.shelf.observe(run.push(gram, record));
            }
        }
        for (after, record) in next_old.into_iter().chain(old) {
            run.push(after, record);
        }
        let (_, slot) = self.bottom(path);
        self.replace_buckets(path, slot..slot + 1, run.pack(&self.shelf, 1));
    }
}

/// The first index from `low` on that fails a test which holds up to some point and never after.
fn first_failing(mut low: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut stride = GROUP;
    while holds(low + stride - 1) {
        low += stride;
        stride *= 2;
    }
    while stride > 1 {
        stride /= 2;
        if holds(low + stride - 1) {
            low += stride;
        }
    }
    low
}
