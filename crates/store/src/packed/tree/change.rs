//! The one way to change a bucket's entries, which keeps the tally, the bounds and the footprint.
//!
//! A caller gets the bucket, changes it or makes a run to take its place, and enters each entry
//! that it changes in the [`Accounts`]. All the rest follows here: what a snapshot shares is copied,
//! the bounds above the bucket are put right, and the bucket is split or merged if it must be.

use super::editor::{Editor, Moved};
use super::ledger::Ledger;
use super::node::{Bounds, Child, Footprint};
use super::path::Path;
use crate::Value;
use crate::packed::bucket::{Bucket, Packing, Run};
use crate::packed::lexicon::Lexicons;
use crate::packed::record::{Codec, Rank, Record, rank_of};
use crate::packed::tally::Tally;

/// A bucket that is being changed.
pub(super) struct Open<'a> {
    pub bucket: &'a mut Bucket,
    pub lexicons: &'a mut Lexicons,
    /// For a new value.
    pub buffer: &'a mut Vec<u8>,
    pub accounts: Accounts<'a>,
}

/// What has happened to the entries of an open bucket.
pub(super) struct Accounts<'a> {
    tally: &'a mut Tally,
    codec: Codec,
    /// The bucket's highest value as it was opened, and whether that has since been lowered.
    highest: Rank,
    has_lost_highest: bool,
    /// Those of the new records.
    bounds: Bounds,
    changed: u64,
    removed: u64,
}

pub(super) enum Outcome {
    /// Whatever has changed was changed in the bucket itself.
    InPlace,
    /// These entries are to take the bucket's place.
    Anew(Run, Packing),
}

impl Accounts<'_> {
    /// Enters that a gram's record goes from `old` to `new`. `None` is an absent entry.
    #[inline(always)]
    pub fn replace(&mut self, gram: &[u8], old: Option<Record>, new: Option<Record>) {
        self.tally.replace(gram, old, new);
        let bounds = new.map_or(Bounds::NONE, |new| Bounds::of_record(new, self.codec));
        let was_highest = old.is_some_and(|old| self.codec.rank(old.value) == self.highest);
        self.has_lost_highest |= was_highest && bounds.highest < self.highest;
        self.bounds = self.bounds.with(bounds);
        self.changed += 1;
        self.removed += u64::from(new.is_none());
    }

    /// Enters that 1 is added to the count of a gram of this order.
    #[inline(always)]
    pub fn count(&mut self, order: usize, old: Option<i64>) {
        self.tally.count(order, old);
        let rank = rank_of(Value::Int(old.unwrap_or(0) + 1));
        self.bounds.highest = self.bounds.highest.max(rank);
        self.changed += 1;
    }
}

impl Editor<'_> {
    #[inline(always)]
    pub(super) fn change_bucket(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut Open) -> Outcome,
    ) -> Option<Moved> {
        let Ledger {
            tally,
            footprint,
            lexicons,
            wear,
            ..
        } = &mut *self.ledger;
        let child = self.root.at_mut(path, footprint);
        let (old_bounds, bucket) = (child.bounds, child.bucket_mut());
        let (was_shared, old_room) = (bucket.is_shared(), bucket.room());
        let mut open = Open {
            bucket,
            lexicons,
            buffer: &mut self.buffer,
            accounts: Accounts {
                tally,
                codec: self.codec,
                highest: old_bounds.highest,
                has_lost_highest: false,
                bounds: Bounds::NONE,
                changed: 0,
                removed: 0,
            },
        };
        let outcome = change(&mut open);
        let Open {
            bucket, accounts, ..
        } = open;
        if accounts.changed == 0 {
            return None;
        }
        wear.note(accounts.changed, accounts.removed);
        if let Outcome::Anew(run, packing) = outcome {
            let pieces = self.pack(&run, packing);
            return Some(self.replace_buckets(path, 1, pieces));
        }

        footprint.copied += u64::from(was_shared) * old_room.bytes as u64;
        let (mut is_overfull, mut is_underfull) = (false, false);
        if bucket.room() != old_room {
            bucket.set_compacted(false);
            footprint.remove_bucket(old_room);
            footprint.add_bucket(bucket.room());
            is_overfull = bucket.is_overfull();
            is_underfull = accounts.removed > 0 && bucket.is_underfull();
        }
        let (has_lost_highest, added) = (accounts.has_lost_highest, accounts.bounds);
        if has_lost_highest {
            let exact = Bounds::of_bucket(bucket, self.codec);
            if exact != old_bounds {
                self.root.set_bounds(path, exact, footprint);
            }
        } else if old_bounds.with(added) != old_bounds {
            self.root.widen_bounds(path, added, footprint);
        }
        match (is_overfull, is_underfull) {
            (true, _) => Some(self.split(path)),
            (_, true) => self.merge_with_neighbour(path),
            _ => None,
        }
    }
}

impl Child {
    /// Makes the bounds of every child from here to `slots` cover `added` too.
    fn widen_bounds(&mut self, slots: &[u8], added: Bounds, footprint: &mut Footprint) {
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
