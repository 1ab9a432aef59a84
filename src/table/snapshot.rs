//! Snapshots of packed tables, for workers to read, and the memory that they keep alive.
//!
//! A snapshot shares all its blocks with the table, and so costs nothing when it is taken. A later
//! write copies the blocks that it changes, and the snapshot then *pins* the old ones. If the table
//! is deleted, its snapshots pin all of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ngram_store::PackedTable;

use super::{Scope, TableId, View};

/// One state of a table, which any thread may read and drop.
pub struct Snapshot {
    entries: PackedTable,
    scope: Scope,
    now: u64,
    /// After `entries`, so that their memory counts until it is really freed.
    pin: Pin,
}

struct Pin {
    id: TableId,
    /// [`Shared::copied`], and the table's size, when the snapshot was taken.
    copied: u64,
    bytes: u64,
}

/// A table that has snapshots.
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

fn shared() -> MutexGuard<'static, BTreeMap<TableId, Shared>> {
    static SHARED: Mutex<BTreeMap<TableId, Shared>> = Mutex::new(BTreeMap::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Snapshot {
    pub fn of(view: View) -> Self {
        let (entries, mut shared) = (view.entries.clone(), shared());
        let table = shared.entry(view.id).or_default();
        let pin = Pin {
            id: view.id,
            copied: table.copied,
            bytes: entries.bytes(),
        };
        *table.taken_at.entry(pin.copied).or_default() += 1;
        table.bytes = pin.bytes;
        table.snapshot_bytes += pin.bytes;
        SHARED_TABLES.store(shared.len(), Relaxed);
        Self {
            entries,
            scope: view.scope,
            now: view.now,
            pin,
        }
    }

    pub fn view(&self) -> View<'_> {
        View {
            id: self.pin.id,
            scope: self.scope,
            entries: &self.entries,
            now: self.now,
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
pub(super) fn note_write(id: TableId, copied: u64, bytes: u64) {
    if SHARED_TABLES.load(Relaxed) > 0
        && let Some(table) = shared().get_mut(&id)
    {
        table.copied += copied;
        table.bytes = bytes;
    }
}

pub(super) fn note_gone(id: TableId) {
    if SHARED_TABLES.load(Relaxed) > 0
        && let Some(table) = shared().get_mut(&id)
    {
        table.is_gone = true;
    }
}

pub fn pinned() -> Pinned {
    let mut pinned = Pinned::default();
    for table in shared().values() {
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
