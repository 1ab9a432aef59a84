//! The visits that the schedule calls for: to remove the entries of a packed table whose deadline
//! has passed, or to do a slice of a table's job.
//!
//! While a slot is being imported, its tables are left alone: they are still the source's to work on.
//!
//! Two things keep expiry in step with any rate of writes. A turn that finds the last one's work
//! unfinished is lengthened in proportion to the TTLs that were set in between, so writers pay for
//! what they leave behind. And a sweep of a table keeps the time at which it began as its horizon,
//! so that it moves through the whole table and is not held at the first buckets, where something
//! new is always falling due.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::locate;
use super::{BUSY_PAUSE, IDLE_PAUSE, SLICE};
use crate::host::{self, Context, OwnedStr, Str};
use crate::table::schedule::{self, Sweep, Visit};
use crate::table::{Role, State, TYPE, jobs, publish_expiry};

/// The work of one step. Removing an entry, or reading a few for their deadlines, is one unit.
const EFFORT: u64 = 500;
/// How long to wait for a slot that this node does not serve, or for a table that is busy.
const RETRY_MS: u64 = 1000;
/// What each new TTL pays for: one unit to remove its entry, and one to find it. A sweep then ends
/// by the time that writes have added about an eighth to the table.
const EFFORT_PER_TTL: u64 = 2;

thread_local! {
    /// Whether the last turn used up its slice.
    static IS_BEHIND: Cell<bool> = const { Cell::new(false) };
}

/// Works for one turn, and returns the pause before the next.
pub fn take_turn(ctx: &Context) -> Option<Duration> {
    let mut owed = schedule::take_new_deadlines() * EFFORT_PER_TTL * u64::from(IS_BEHIND.take());
    if schedule::CHANGES.len() == 0 {
        return Some(IDLE_PAUSE);
    }
    ctx.watch_renames();
    if ctx.is_replica() || ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    let (started, now) = (Instant::now(), host::now());
    loop {
        let due = schedule::CHANGES.first_due(now);
        if let Some(due) = &due {
            owed = owed.saturating_sub(visit(ctx, due, now));
        }
        let is_in_slice = started.elapsed() < SLICE;
        if is_in_slice && !locate::search_step(ctx, now) && due.is_none() {
            return Some(IDLE_PAUSE);
        }
        if !is_in_slice && (owed == 0 || due.is_none()) {
            IS_BEHIND.set(true);
            return Some(BUSY_PAUSE);
        }
    }
}

/// Returns the effort that it took.
fn visit(ctx: &Context, visit: &Visit<Sweep>, now: u64) -> u64 {
    let (hinted_db, name) = (visit.location.0, OwnedStr::new(&visit.location.1));
    let work = || expire_in(ctx, visit, &name, now).or_else(|| advance_in(ctx, visit, &name, now));
    locate::find(ctx, hinted_db, work).unwrap_or_else(|| {
        schedule::CHANGES.mark_lost(visit);
        0
    })
}

/// Removes some expired entries, if the key holds the table that is to be visited.
fn expire_in(ctx: &Context, visit: &Visit<Sweep>, name: &Str, now: u64) -> Option<u64> {
    let is_served = ctx.serves_slot_of(name);
    let mut key = ctx.open_quietly(name);
    let mut table = key.lend(&TYPE).ok()??;
    // A job may yet give an entry a later deadline, and a staged table must keep all that it got.
    let may_expire = is_served && table.running().is_none() && table.role() != Role::Staged;
    let packed = table.packed_mut().filter(|packed| packed.id == visit.id)?;
    let location = || (ctx.db(), name.bytes().to_vec());
    // The clock may have been set back since the sweep began.
    let horizon = visit.notes.horizon.map_or(now, |horizon| horizon.min(now));
    // A small table must not cost more than its entries have paid, however many such tables there are.
    let effort = packed.entries().len().min(EFFORT);
    let (expired, soonest) = match may_expire {
        true => (
            packed.edit(location, |entries| {
                entries.remove_expired(horizon, EFFORT as usize)
            }),
            now,
        ),
        false => (Vec::new(), now + RETRY_MS),
    };
    if let Some(earliest) = packed.entries().earliest_deadline() {
        schedule::CHANGES.plan(Visit {
            id: visit.id,
            // A table with more to do goes behind the others that are due.
            due: earliest.max(soonest),
            location: location(),
            notes: Sweep {
                horizon: (earliest <= horizon).then_some(horizon),
            },
        });
    }
    drop(table);
    drop(key);
    publish_expiry(ctx, name, &expired);
    Some(effort)
}

/// Does a slice of a job, if the key's table has the one that is to be visited.
fn advance_in(ctx: &Context, visit: &Visit<Sweep>, name: &Str, now: u64) -> Option<u64> {
    let mut key = ctx.open_quietly(name);
    (key.lend(&TYPE).ok()??.running()).filter(|running| running.ticket == visit.id)?;
    drop(key);
    let status = ctx.serves_slot_of(name).then(|| jobs::advance(ctx, name));
    let pause = match status {
        Some(Ok(None)) => None,
        Some(Ok(Some(status))) if status.error.is_none() => {
            (status.state != State::Done).then_some(0)
        }
        _ => Some(RETRY_MS),
    };
    if let Some(pause) = pause {
        schedule::CHANGES.visit_at(visit.id, now + pause, (ctx.db(), name.bytes().to_vec()));
    }
    // A slice is as long as a whole turn, so the turn must not be lengthened after it.
    Some(u64::MAX)
}
