//! A table whose entries are in its own key.
//!
//! Three records outside the table must follow its entries: the totals in `INFO`, the schedules of
//! expiry and compaction, and the count of what snapshots pin. So the entries can be changed only
//! through [`Packed::edit`], which keeps all three.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ngram_store::job::{Job, Outlook};
use ngram_store::{PackedTable, Pressure, Schema};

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
    is_worn: bool,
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
            is_worn: table.needs_compaction(Pressure::Quiet),
        }
    }
}

impl Packed {
    /// `location` is asked only if the table needs a visit.
    pub fn new(entries: PackedTable, location: impl FnOnce() -> Location) -> Self {
        let id = TableId::unused();
        stats::ENTRIES.add(entries.len());
        stats::BYTES.add(entries.bytes());
        let packed = Self { entries, id };
        packed.note_location(location);
        packed
    }

    /// Plans the visits that the table needs, at its present key.
    pub(super) fn note_location(&self, location: impl FnOnce() -> Location) {
        let location = LazyCell::new(location);
        if let Some(due) = self.entries.earliest_deadline() {
            schedule::CHANGES.visit_at(self.id, due, location.clone());
        }
        if self.entries.needs_compaction(Pressure::Quiet) {
            schedule::COMPACTIONS.visit_at(self.id, 0, location.clone());
        }
    }

    pub fn empty(schema: Schema) -> Self {
        Self::new(PackedTable::new(schema), Location::default)
    }

    #[inline]
    pub fn entries(&self) -> &PackedTable {
        &self.entries
    }

    /// Changes the entries. `location` is asked only if that calls for a new visit.
    #[inline]
    pub fn edit<T>(
        &mut self,
        location: impl FnOnce() -> Location,
        change: impl FnOnce(&mut PackedTable) -> T,
    ) -> T {
        let (before, location) = (Figures::of(&self.entries), LazyCell::new(location));
        let outcome = change(&mut self.entries);
        let after = Figures::of(&self.entries);
        stats::ENTRIES.replace(before.entries, after.entries);
        stats::BYTES.replace(before.bytes, after.bytes);
        if after.expiring > before.expiring {
            schedule::note_new_deadlines(after.expiring - before.expiring);
        }
        // A visit that comes too soon just sets the next, so a later deadline needs no change.
        match (before.due, after.due) {
            (Some(_), None) => schedule::CHANGES.forget(self.id),
            (_, Some(due)) if before.due.is_none_or(|was_due| due < was_due) => {
                schedule::CHANGES.visit_at(self.id, due, location.clone());
            }
            _ => {}
        }
        match (before.is_worn, after.is_worn) {
            (false, true) => schedule::COMPACTIONS.visit_at(self.id, 0, location.clone()),
            (true, false) => schedule::COMPACTIONS.forget(self.id),
            _ => {}
        }
        // A table that is emptied leaves all that it had to its snapshots, and counts from 0 again.
        let copied = match after.entries {
            0 => before.bytes.saturating_sub(after.bytes),
            _ => after.copied.saturating_sub(before.copied),
        };
        snapshot::note_write(self.id, copied, after.bytes);
        outcome
    }

    /// Starts a compaction, without the rest that an earlier one may have left the table in.
    pub fn compact_soon(&mut self, location: impl Fn() -> Location) {
        self.edit(&location, PackedTable::request_compaction);
        self.note_location(location);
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
            schedule::CHANGES.forget(self.id);
        }
        if self.entries.needs_compaction(Pressure::Quiet) {
            schedule::COMPACTIONS.forget(self.id);
        }
        snapshot::note_gone(self.id);
    }
}
