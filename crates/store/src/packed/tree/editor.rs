//! Changing entries one at a time, and keeping the tally and the bounds true.

use std::ops::Range;

use super::ledger::{Footprint, Ledger};
use super::node::{Bounds, Child};
use super::path::{GROUP, Path};
use crate::packed::bucket::{Bucket, Packing, Refusal, TokenIds};
use crate::packed::lexicon::TokenId;
use crate::packed::record::{Codec, Record};

/// What to do with a gram, decided with its present record in view.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Keep,
    /// Store the value that has been written to the buffer, with this deadline.
    Put(u64),
    Remove,
}

/// A tree that is open for writing.
pub struct Editor<'a> {
    pub(super) root: &'a mut Child,
    pub(super) ledger: &'a mut Ledger,
    pub(super) codec: Codec,
    /// Where a decision writes its value.
    pub(super) buffer: Vec<u8>,
    /// How many entries have been written or removed.
    pub(super) changes: usize,
}

/// Says that buckets have split or merged: a path that starts with this many of the same slots as
/// the edited bucket's may lead elsewhere now.
pub(super) struct Moved(pub usize);

impl<'a> Editor<'a> {
    #[inline(always)]
    pub(super) fn new(root: &'a mut Child, ledger: &'a mut Ledger, codec: Codec) -> Self {
        Self {
            root,
            ledger,
            codec,
            buffer: Vec::new(),
            changes: 0,
        }
    }

    /// Changes one gram. `decide` gets its record and an empty buffer.
    #[inline]
    pub fn edit(
        &mut self,
        gram: &[u8],
        mut decide: impl FnMut(Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let (path, _) = self.root.locate(gram);
        self.edit_spelled(&path, gram, &mut TokenIds::default(), &mut decide);
    }

    /// Changes the grams at `indices`, in order, so that each decision sees the ones before it.
    #[inline]
    pub fn edit_each<'g>(
        &mut self,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let (mut grams, mut ids) = ([&[][..]; GROUP], [TokenIds::default(); GROUP]);
        for start in indices.clone().step_by(GROUP) {
            let group = &mut grams[..GROUP.min(indices.end - start)];
            (group.iter_mut().zip(start..)).for_each(|(gram, index)| *gram = gram_at(index));
            let (paths, buckets) = self.root.locate_group(group);
            Bucket::look_up_tokens_of_all(&buckets, &self.ledger.lexicons, group, &mut ids);
            self.edit_group(group, paths, |editor, lane, path| {
                editor.edit_spelled(path, group[lane], &mut ids[lane], |old, buffer| {
                    decide(start + lane, old, buffer)
                })
            });
        }
    }

    /// Has `edit` work on each of some grams in turn, and keeps their paths right meanwhile.
    #[inline(always)]
    pub(super) fn edit_group(
        &mut self,
        grams: &[&[u8]],
        mut paths: [Path; GROUP],
        mut edit: impl FnMut(&mut Self, usize, &Path) -> Option<Moved>,
    ) {
        for lane in 0..grams.len() {
            let path = paths[lane];
            if let Some(Moved(depth)) = edit(self, lane, &path) {
                for later in lane + 1..grams.len() {
                    if paths[later][..depth] == path[..depth] {
                        paths[later] = self.root.locate(grams[later]).0;
                    }
                }
            }
        }
    }

    /// [`Self::edit_at`] with `ids` that may be missing or out of date.
    #[inline(always)]
    pub(super) fn edit_spelled(
        &mut self,
        path: &Path,
        gram: &[u8],
        ids: &mut TokenIds,
        decide: impl FnOnce(Option<Record>, &mut Vec<u8>) -> Change,
    ) -> Option<Moved> {
        // The ids may be for a format that an earlier change has since replaced.
        self.root
            .at(path)
            .bucket()
            .look_up_tokens(&self.ledger.lexicons, gram, ids);
        self.edit_at(path, gram, ids, decide)
    }

    /// Changes a gram in the bucket at `path`. `ids` are those of its tokens there.
    #[inline(always)]
    pub(super) fn edit_at(
        &mut self,
        path: &Path,
        gram: &[u8],
        ids: &[TokenId],
        decide: impl FnOnce(Option<Record>, &mut Vec<u8>) -> Change,
    ) -> Option<Moved> {
        let Ledger {
            tally,
            footprint,
            lexicons,
            renewal,
            ..
        } = &mut *self.ledger;
        let child = self.root.at_mut(path, footprint);
        let (bounds, bucket) = (child.bounds, child.bucket_mut());
        let spot = bucket.search(lexicons, gram, ids);
        let old = bucket.record(&spot);
        self.buffer.clear();
        let new = match decide(old, &mut self.buffer) {
            Change::Put(deadline) => Some(Record {
                value: &self.buffer,
                deadline,
            }),
            Change::Remove if old.is_some() => None,
            Change::Keep | Change::Remove => return None,
        };
        tally.replace(gram, old, new);
        self.changes += 1;
        let held_highest = old.is_some_and(|old| self.codec.rank(old.value) == bounds.highest);
        let new_bounds = new.map_or(Bounds::NONE, |new| Bounds::of_record(new, self.codec));

        footprint.copied += bucket.0.unshare() as u64;
        footprint.bytes -= bucket.heap_bytes();
        let outcome = match new {
            Some(record) => bucket.put(lexicons, &spot, gram, ids, record),
            None => {
                bucket.remove(lexicons, &spot, gram);
                renewal.removed += 1;
                Ok(())
            }
        };
        footprint.bytes += bucket.heap_bytes();
        if let Err(refusal) = outcome {
            return Some(self.repack_with(path, gram, new_bounds.earliest, refusal));
        }

        let (is_overfull, is_underfull) =
            (bucket.is_overfull(), new.is_none() && bucket.is_underfull());
        if held_highest && new_bounds.highest < bounds.highest {
            let exact = Bounds::of_bucket(bucket, self.codec);
            if exact != bounds {
                self.root.set_bounds(path, exact, footprint);
            }
        } else if bounds.with(new_bounds) != bounds {
            self.root.widen_bounds(path, new_bounds, footprint);
        }
        match (is_overfull, is_underfull) {
            (true, _) => Some(self.split(path)),
            (_, true) => self.merge_with_neighbour(path),
            _ => None,
        }
    }

    /// Packs a bucket anew with the entry that it refused, whose value is in the buffer.
    #[cold]
    fn repack_with(&mut self, path: &Path, gram: &[u8], deadline: u64, refusal: Refusal) -> Moved {
        let value = std::mem::take(&mut self.buffer);
        let run = self.merged_run(
            path,
            0..1,
            |_| gram,
            |_, _, _, buffer| {
                buffer.extend_from_slice(&value);
                Change::Put(deadline)
            },
        );
        let packing = match refusal {
            Refusal::Unfit => Packing::OldEntries,
            Refusal::NoCredit => Packing::OldEntriesAsBytes,
        };
        let pieces = run.pack(&mut self.ledger.lexicons, packing);
        self.replace_buckets(path, 1, pieces)
    }
}

impl Child {
    /// Makes the bounds of every child from here to `slots` cover `added` too.
    pub(super) fn widen_bounds(&mut self, slots: &[u8], added: Bounds, footprint: &mut Footprint) {
        let mut child = self;
        for &slot in slots {
            child.bounds = child.bounds.with(added);
            child = &mut child.node_mut(footprint).children[usize::from(slot)];
        }
        child.bounds = child.bounds.with(added);
    }

    /// Gives the descendant at `slots` new bounds, and works out again those of the nodes above.
    fn set_bounds(&mut self, slots: &[u8], bounds: Bounds, footprint: &mut Footprint) {
        let Some((&slot, below)) = slots.split_first() else {
            self.bounds = bounds;
            return;
        };
        let children = &mut self.node_mut(footprint).children;
        let child = &mut children[usize::from(slot)];
        let old = child.bounds;
        child.set_bounds(below, bounds, footprint);
        if child.bounds != old {
            self.bounds = Bounds::of_children(children);
        }
    }
}
