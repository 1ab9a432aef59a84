//! Active expiry: packed tables wait in one queue, ordered by their earliest deadline.
//!
//! The server does not tell a value where it has moved, so a table's database and key are only a
//! hint, and the key is opened again on each turn. After `MOVE`, `SWAPDB` or `COPY` the name is
//! found in another database. After `RENAME`, an event gives the new name or, on Valkey, the table
//! counts as lost and the keyspace is searched for it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{BUSY_PAUSE, IDLE_PAUSE, SLICE};
use crate::host::{self, Context, Key, OwnedStr, Str, TYPE_NAME};
use crate::table::{Packed, publish_expiry};

const NEVER: u64 = u64::MAX;
/// Entries looked at in one step.
const EFFORT: usize = 500;
/// How long to wait for a slot that this node does not serve, or after a search that failed.
const RETRY_MS: u64 = 1000;

/// A table's place in the schedule, which it leaves when dropped.
pub struct Watch {
    id: u64,
    due: u64,
}

struct Schedule {
    hints: BTreeMap<u64, Hint>,
    /// The time and id of each table that is not lost.
    queue: BTreeSet<(u64, u64)>,
}

#[derive(Clone)]
struct Hint {
    due: u64,
    db: i32,
    name: Vec<u8>,
}

/// How far the search for lost tables has come.
#[derive(Default, Clone, Copy)]
struct Search {
    db: i32,
    cursor: u64,
    not_before: u64,
}

thread_local! {
    static SEARCH: Cell<Search> = Cell::default();
}

/// Tables are freed on other threads too. The lock is never held across a call to the server.
fn schedule() -> MutexGuard<'static, Schedule> {
    static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule {
        hints: BTreeMap::new(),
        queue: BTreeSet::new(),
    });
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Schedule {
    fn first_due(&self, now: u64) -> Option<(u64, Hint)> {
        let &(_, id) = self.queue.first().filter(|&&(due, _)| due <= now)?;
        Some((id, self.hints[&id].clone()))
    }

    fn has_lost_tables(&self) -> bool {
        self.queue.len() < self.hints.len()
    }
}

impl Watch {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            due: NEVER,
        }
    }

    /// Makes sure of a visit by `earliest`. A visit that comes too soon just sets the next.
    #[inline]
    pub fn update(&mut self, earliest: Option<u64>, location: impl FnOnce() -> (i32, Vec<u8>)) {
        if earliest.map_or(self.due != NEVER, |earliest| earliest < self.due) {
            self.reschedule(earliest, location());
        }
    }

    fn reschedule(&mut self, due: Option<u64>, (db, name): (i32, Vec<u8>)) {
        let mut schedule = schedule();
        schedule.queue.remove(&(self.due, self.id));
        schedule.hints.remove(&self.id);
        self.due = due.unwrap_or(NEVER);
        if let Some(due) = due {
            schedule.queue.insert((due, self.id));
            schedule.hints.insert(self.id, Hint { due, db, name });
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.update(None, Default::default);
    }
}

pub fn scheduled_tables() -> u64 {
    schedule().hints.len() as u64
}

/// Records that a key of the selected database is where its table now is.
pub fn note_location(ctx: &Context, name: &Str) {
    if let Some(packed) = packed_in(&mut ctx.open_quietly(name)) {
        let earliest = packed.entries.earliest_deadline();
        packed
            .watch
            .reschedule(earliest, (ctx.db(), name.bytes().to_vec()));
    }
}

/// Works for one slice, and returns the pause before the next.
pub fn take_turn(ctx: &Context) -> Option<Duration> {
    if scheduled_tables() == 0 {
        return Some(IDLE_PAUSE);
    }
    ctx.watch_renames();
    if ctx.is_replica() || ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    let (started, now) = (Instant::now(), host::now());
    loop {
        let due = schedule().first_due(now);
        if let Some((id, hint)) = &due {
            visit(ctx, *id, hint, now);
        }
        if !search_step(ctx, now) && due.is_none() {
            return Some(IDLE_PAUSE);
        }
        if started.elapsed() >= SLICE {
            return Some(BUSY_PAUSE);
        }
    }
}

fn visit(ctx: &Context, id: u64, hint: &Hint, now: u64) {
    let name = OwnedStr::new(&hint.name);
    let found = (ctx.select(hint.db) && expire_in(ctx, id, &name, now))
        || (0..)
            .take_while(|&db| ctx.select(db))
            .any(|_| expire_in(ctx, id, &name, now));
    if !found {
        schedule().queue.remove(&(hint.due, id));
    }
}

/// Removes some expired entries, if the key holds the table with this id.
fn expire_in(ctx: &Context, id: u64, name: &Str, now: u64) -> bool {
    // While a slot is being imported, its entries are still the source's to expire.
    let is_served = !ctx.is_cluster() || ctx.call(c"TYPE", [name.bytes()]).is_ok();
    let mut key = ctx.open_quietly(name);
    let Some(packed) = packed_in(&mut key).filter(|packed| packed.watch.id == id) else {
        return false;
    };
    let (expired, soonest) = match is_served {
        true => (packed.entries.remove_expired(now, EFFORT), now),
        false => (Vec::new(), now + RETRY_MS),
    };
    // A table with more to do goes behind the others that are due.
    let due = packed
        .entries
        .earliest_deadline()
        .map(|earliest| earliest.max(soonest));
    packed
        .watch
        .reschedule(due, (ctx.db(), name.bytes().to_vec()));
    drop(key);
    publish_expiry(ctx, name, &expired);
    true
}

/// Looks at a few more keys for lost tables; false if there is no call for that now.
fn search_step(ctx: &Context, now: u64) -> bool {
    let search = SEARCH.get();
    if !schedule().has_lost_tables() {
        SEARCH.take();
        return false;
    }
    if now < search.not_before {
        return false;
    }
    let cursor = search.cursor.to_string();
    let args = [
        cursor.as_bytes(),
        b"COUNT",
        b"200",
        b"TYPE",
        TYPE_NAME.to_bytes(),
    ];
    let Some(Ok(reply)) = ctx.select(search.db).then(|| ctx.call(c"SCAN", args)) else {
        SEARCH.set(Search {
            not_before: now + RETRY_MS,
            ..Search::default()
        });
        return false;
    };
    let (cursor, names) = reply.page();
    for name in names {
        note_location(ctx, &OwnedStr::new(name));
    }
    SEARCH.set(Search {
        db: search.db + i32::from(cursor == 0),
        cursor,
        ..search
    });
    true
}

fn packed_in<'a>(key: &'a mut Key) -> Option<&'a mut Packed> {
    key.table().ok()??.packed_mut()
}
