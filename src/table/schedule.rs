//! The tables that need a visit, in one queue by time: those with entries that have a TTL, at the
//! earliest deadline, and those with a job, at once.
//!
//! The server does not tell a value where it has moved, so a table's location is only a hint. A
//! table that is not found there counts as lost, and leaves the queue until someone says where it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::TableId;

/// A database and a key's name.
pub type Location = (i32, Vec<u8>);

#[derive(Clone)]
pub struct Visit {
    pub id: TableId,
    pub due: u64,
    pub location: Location,
    /// The time up to which an unfinished sweep of the table removes entries.
    pub horizon: Option<u64>,
}

struct Schedule {
    visits: BTreeMap<TableId, Visit>,
    /// The time and id of each table that is not lost.
    queue: BTreeSet<(u64, TableId)>,
}

static NEW_DEADLINES: AtomicU64 = AtomicU64::new(0);

/// Tables are freed on other threads too. The lock is never held across a call to the server.
fn schedule() -> MutexGuard<'static, Schedule> {
    static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule {
        visits: BTreeMap::new(),
        queue: BTreeSet::new(),
    });
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Schedule {
    fn remove(&mut self, id: TableId) {
        if let Some(visit) = self.visits.remove(&id) {
            self.queue.remove(&(visit.due, id));
        }
    }
}

/// Replaces the table's next visit.
pub fn plan(visit: Visit) {
    let mut schedule = schedule();
    schedule.remove(visit.id);
    schedule.queue.insert((visit.due, visit.id));
    schedule.visits.insert(visit.id, visit);
}

pub fn visit_at(id: TableId, due: u64, location: Location) {
    plan(Visit {
        id,
        due,
        location,
        horizon: None,
    });
}

pub fn forget(id: TableId) {
    schedule().remove(id);
}

pub fn first_due(now: u64) -> Option<Visit> {
    let schedule = schedule();
    let (_, id) = schedule.queue.first().filter(|&&(due, _)| due <= now)?;
    schedule.visits.get(id).cloned()
}

pub fn mark_lost(visit: &Visit) {
    schedule().queue.remove(&(visit.due, visit.id));
}

pub fn has_lost_tables() -> bool {
    let schedule = schedule();
    schedule.queue.len() < schedule.visits.len()
}

/// How many tables there are, lost ones included.
pub fn len() -> u64 {
    schedule().visits.len() as u64
}

pub fn note_new_deadlines(count: u64) {
    NEW_DEADLINES.fetch_add(count, Relaxed);
}

/// How many more entries writes have given a TTL since this was last asked.
pub fn take_new_deadlines() -> u64 {
    NEW_DEADLINES.swap(0, Relaxed)
}
