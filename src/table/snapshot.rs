//! Snapshots of packed tables, for workers and cursors to read, and the memory that they keep alive.
//!
//! A snapshot shares all its blocks with the table, and so costs nothing when it is taken. A later
//! write copies the blocks that it changes, and the snapshot then *pins* the old ones. If the table
//! is deleted, its snapshots pin all of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ngram_store::PackedTable;
use ngram_store::job::Job;

use super::{Scope, TableId, View};

/// One state of a table, which any thread may read and drop.
pub struct Snapshot {
    entries: PackedTable,
    job: Option<Box<Job>>,
    scope: Scope,
    is_incomplete: bool,
    now: u64,
    /// After `entries`, so that their memory counts until it is really freed.
    pin: Pin,
}

/// Who has a snapshot. Each has a limit of its own on what it may pin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Worker,
    Cursor,
}

struct Pin {
    id: (TableId, Holder),
    /// [`Shared::copied`], and the table's size, when the snapshot was taken.
    copied: u64,
    bytes: u64,
}

/// A table that has snapshots of one holder.
#[derive(Default)]
struct Shared {
    /// How many snapshots were taken at each value of `copied`.
    taken_at: BTreeMap<u64, usize>,
    /// The bytes that writes have copied since the table last had no snapshot.
    copied: u64,
    /// The table's size at its last write or snapshot.
    bytes: u64,
    /// The sum of the snapshots' sizes.
    snapshot_bytes: u64,
    is_gone: bool,
}

/// Upper bounds on the memory that only snapshots keep alive.
#[derive(Default)]
pub struct Pinned {
    /// Old blocks of tables that have been written since.
    pub by_writes: u64,
    /// Tables that have been deleted since.
    pub by_deletions: u64,
}

/// How many tables have snapshots. While none has, a write takes no lock.
static SHARED_TABLES: AtomicUsize = AtomicUsize::new(0);

/// What writes have left to snapshots since [`has_newly_pinned`] last said so.
static NEWLY_PINNED: AtomicU64 = AtomicU64::new(0);

fn shared() -> MutexGuard<'static, BTreeMap<(TableId, Holder), Shared>> {
    static SHARED: Mutex<BTreeMap<(TableId, Holder), Shared>> = Mutex::new(BTreeMap::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Snapshot {
    /// A snapshot for a worker.
    pub fn of(view: View) -> Self {
        Self::held_by(Holder::Worker, view)
    }

    pub(super) fn held_by(holder: Holder, view: View) -> Self {
        let (entries, mut shared) = (view.entries.clone(), shared());
        let table = shared.entry((view.id, holder)).or_default();
        let pin = Pin {
            id: (view.id, holder),
            copied: table.copied,
            bytes: entries.bytes() + view.job.map_or(0, |job| job.bytes(&entries)),
        };
        *table.taken_at.entry(pin.copied).or_default() += 1;
        table.bytes = pin.bytes;
        table.snapshot_bytes += pin.bytes;
        SHARED_TABLES.store(shared.len(), Relaxed);
        Self {
            entries,
            job: view.job.cloned().map(Box::new),
            scope: view.scope,
            is_incomplete: view.is_incomplete,
            now: view.now,
            pin,
        }
    }

    pub fn view(&self) -> View<'_> {
        View {
            id: self.pin.id.0,
            scope: self.scope,
            entries: &self.entries,
            job: self.job.as_deref(),
            is_incomplete: self.is_incomplete,
            now: self.now,
        }
    }

    /// An upper bound on the memory that this snapshot keeps alive, and its table does not.
    pub(super) fn pinned_bytes(&self) -> u64 {
        let of_job = self.pin.bytes - self.entries.bytes();
        match shared().get(&self.pin.id) {
            Some(table) if !table.is_gone => {
                (table.copied - self.pin.copied).min(self.entries.bytes()) + of_job
            }
            _ => self.pin.bytes,
        }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut shared = shared();
        let Some(table) = shared.get_mut(&self.id) else {
            return;
        };
        table.snapshot_bytes -= self.bytes;
        match table.taken_at.get_mut(&self.copied) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(table.taken_at.remove(&self.copied)),
        }
        if table.taken_at.is_empty() {
            shared.remove(&self.id);
            SHARED_TABLES.store(shared.len(), Relaxed);
        }
    }
}

#[inline]
fn for_each_holder(id: TableId, each: impl FnMut(&mut Shared)) {
    if SHARED_TABLES.load(Relaxed) > 0 {
        let holders = (id, Holder::Worker)..=(id, Holder::Cursor);
        shared()
            .range_mut(holders)
            .map(|(_, table)| table)
            .for_each(each);
    }
}

#[inline]
pub(super) fn note_write(id: TableId, copied: u64, bytes: u64) {
    for_each_holder(id, |table| {
        table.copied += copied;
        table.bytes = bytes;
        NEWLY_PINNED.fetch_add(copied, Relaxed);
    });
}

/// Whether the table has any snapshot.
pub fn exists_of(id: TableId) -> bool {
    let mut exists = false;
    for_each_holder(id, |_| exists = true);
    exists
}

pub(super) fn note_gone(id: TableId) {
    for_each_holder(id, |table| table.is_gone = true);
}

/// Whether writes have pinned more than `bytes` since this was last true.
#[inline]
pub(super) fn has_newly_pinned(bytes: u64) -> bool {
    NEWLY_PINNED.load(Relaxed) > bytes && NEWLY_PINNED.swap(0, Relaxed) > 0
}

/// What workers pin.
pub fn pinned() -> Pinned {
    pinned_by(Holder::Worker)
}

pub fn pinned_by(holder: Holder) -> Pinned {
    let mut pinned = Pinned::default();
    for (_, table) in shared().iter().filter(|(id, _)| id.1 == holder) {
        let oldest = table.taken_at.keys().next().unwrap_or(&table.copied);
        let by_writes = table
            .copied
            .saturating_sub(*oldest)
            .min(table.snapshot_bytes);
        pinned.by_writes += by_writes;
        if table.is_gone {
            pinned.by_deletions += table.bytes.min(table.snapshot_bytes - by_writes);
        }
    }
    pinned
}

impl Pinned {
    pub fn total(&self) -> u64 {
        self.by_writes + self.by_deletions
    }
}
