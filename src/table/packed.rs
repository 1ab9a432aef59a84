//! A table whose entries are in its own key.
//!
//! Three records outside the table must follow its entries: the totals in `INFO`, the schedule of
//! active expiry, and the count of what snapshots pin. So the entries can be changed only through
//! [`Packed::edit`], which keeps all three.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ngram_store::job::{Job, Outlook};
use ngram_store::{PackedTable, Schema};

use super::schedule::{self, Location};
use super::{Scope, snapshot};
use crate::host::Defrag;
use crate::stats;

/// What those records know a table by. Neither its key nor its address lasts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableId(u64);

impl TableId {
    pub(super) fn unused() -> Self {
        // The default id, 0, is left for the empty table that a missing key reads as.
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

pub struct Packed {
    entries: PackedTable,
    pub id: TableId,
}

/// One state of a packed table, to read from.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub id: TableId,
    pub scope: Scope,
    /// As far as the job has written them down.
    pub entries: &'a PackedTable,
    pub job: Option<&'a Job>,
    /// Whether it is a model with only some of its chunks.
    pub is_incomplete: bool,
    /// The time by which entries are hidden.
    pub now: u64,
}

impl<'a> View<'a> {
    /// The entries with all of the job applied.
    #[inline]
    pub fn outlook(&self) -> Outlook<'a> {
        Outlook::new(self.entries, self.job)
    }
}

/// What those records need to know of the entries.
struct Figures {
    entries: u64,
    bytes: u64,
    copied: u64,
    due: Option<u64>,
    expiring: u64,
}

impl Figures {
    #[inline(always)]
    fn of(table: &PackedTable) -> Self {
        let due = table.earliest_deadline();
        Self {
            entries: table.len(),
            bytes: table.bytes(),
            copied: table.copied_bytes(),
            due,
            expiring: due.map_or(0, |_| table.stats().expiring),
        }
    }
}

impl Packed {
    /// `location` is asked only if some entry has a TTL.
    pub fn new(entries: PackedTable, location: impl FnOnce() -> Location) -> Self {
        let id = TableId::unused();
        stats::ENTRIES.add(entries.len());
        stats::BYTES.add(entries.bytes());
        if let Some(due) = entries.earliest_deadline() {
            schedule::visit_at(id, due, location());
        }
        Self { entries, id }
    }

    pub fn empty(schema: Schema) -> Self {
        Self::new(PackedTable::new(schema), Location::default)
    }

    #[inline]
    pub fn entries(&self) -> &PackedTable {
        &self.entries
    }

    /// Changes the entries. `location` is asked only if that brings the first deadline forward.
    #[inline]
    pub fn edit<T>(
        &mut self,
        location: impl FnOnce() -> Location,
        change: impl FnOnce(&mut PackedTable) -> T,
    ) -> T {
        let before = Figures::of(&self.entries);
        let outcome = change(&mut self.entries);
        let after = Figures::of(&self.entries);
        stats::ENTRIES.replace(before.entries, after.entries);
        stats::BYTES.replace(before.bytes, after.bytes);
        if after.expiring > before.expiring {
            schedule::note_new_deadlines(after.expiring - before.expiring);
        }
        // A visit that comes too soon just sets the next, so a later deadline needs no change.
        match (before.due, after.due) {
            (Some(_), None) => schedule::forget(self.id),
            (_, Some(due)) if before.due.is_none_or(|was_due| due < was_due) => {
                schedule::visit_at(self.id, due, location());
            }
            _ => {}
        }
        snapshot::note_write(
            self.id,
            after.copied.saturating_sub(before.copied),
            after.bytes,
        );
        outcome
    }

    /// Returns whether it is done.
    pub fn defragment(&mut self, defrag: &Defrag) -> bool {
        self.edit(Location::default, |entries| defrag.offer(entries))
    }
}

impl Drop for Packed {
    /// This runs before the entries are freed, so the records forget a large table at once.
    fn drop(&mut self) {
        stats::ENTRIES.replace(self.entries.len(), 0);
        stats::BYTES.replace(self.entries.bytes(), 0);
        if self.entries.earliest_deadline().is_some() {
            schedule::forget(self.id);
        }
        snapshot::note_gone(self.id);
    }
}
