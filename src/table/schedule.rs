//! The tables that need a visit, in queues by time.
//!
//! The server does not tell a value where it has moved, so a table's location is only a hint. A
//! table that is not found there counts as lost, and leaves its queue until someone says where it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::TableId;

/// Tables with entries that have a TTL, at the earliest deadline, and those with a job, at once.
pub static CHANGES: Schedule<Sweep> = Schedule::new();
/// Tables that are being compacted, or will be if nobody writes them.
pub static COMPACTIONS: Schedule<Watch> = Schedule::new();

/// A database and a key's name.
pub type Location = (i32, Vec<u8>);

#[derive(Clone)]
pub struct Visit<T> {
    pub id: TableId,
    pub due: u64,
    pub location: Location,
    /// What the last visit left for this one.
    pub notes: T,
}

#[derive(Clone, Default)]
pub struct Sweep {
    /// The time up to which an unfinished sweep of the table removes entries.
    pub horizon: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Watch {
    /// The table's count of changes.
    pub changes: Option<u64>,
    /// How many compactions in a row have left it due for another, and at about the same size.
    pub retries: u32,
    /// Its size after the last of them.
    pub bytes: u64,
}

pub struct Schedule<T>(Mutex<Visits<T>>);

struct Visits<T> {
    by_table: BTreeMap<TableId, Visit<T>>,
    /// The time and id of each table that is not lost.
    queue: BTreeSet<(u64, TableId)>,
}

impl<T> Visits<T> {
    fn remove(&mut self, id: TableId) {
        if let Some(visit) = self.by_table.remove(&id) {
            self.queue.remove(&(visit.due, id));
        }
    }
}

impl<T: Clone + Default> Schedule<T> {
    const fn new() -> Self {
        Self(Mutex::new(Visits {
            by_table: BTreeMap::new(),
            queue: BTreeSet::new(),
        }))
    }

    /// Tables are freed on other threads too. The lock is never held across a call to the server.
    fn visits(&self) -> MutexGuard<'_, Visits<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces the table's next visit.
    pub fn plan(&self, visit: Visit<T>) {
        let mut visits = self.visits();
        visits.remove(visit.id);
        visits.queue.insert((visit.due, visit.id));
        visits.by_table.insert(visit.id, visit);
    }

    pub fn visit_at(&self, id: TableId, due: u64, location: Location) {
        self.plan(Visit {
            id,
            due,
            location,
            notes: T::default(),
        });
    }

    pub fn forget(&self, id: TableId) {
        self.visits().remove(id);
    }

    pub fn first_due(&self, now: u64) -> Option<Visit<T>> {
        let visits = self.visits();
        let (_, id) = visits.queue.first().filter(|&&(due, _)| due <= now)?;
        visits.by_table.get(id).cloned()
    }

    pub fn mark_lost(&self, visit: &Visit<T>) {
        self.visits().queue.remove(&(visit.due, visit.id));
    }

    pub fn has_lost_tables(&self) -> bool {
        let visits = self.visits();
        visits.queue.len() < visits.by_table.len()
    }

    /// How many tables there are, lost ones included.
    pub fn len(&self) -> u64 {
        self.visits().by_table.len() as u64
    }
}

static NEW_DEADLINES: AtomicU64 = AtomicU64::new(0);

pub fn note_new_deadlines(count: u64) {
    NEW_DEADLINES.fetch_add(count, Relaxed);
}

/// How many more entries writes have given a TTL since this was last asked.
pub fn take_new_deadlines() -> u64 {
    NEW_DEADLINES.swap(0, Relaxed)
}
