//! When tables are compacted. The store says whether one has waste enough, and takes the steps.
//!
//! Buckets that have just been packed tight are split again by the next writes. So a table is first
//! watched for a moment, and one that is being written must have much more waste.

use std::time::{Duration, Instant};

use ngram_store::{PackedTable, Pressure};

use super::{BUSY_PAUSE, IDLE_PAUSE, locate};
use crate::host::{self, Context, OwnedStr, Str, memory};
use crate::stats;
use crate::table::schedule::{COMPACTIONS, Visit, Watch};
use crate::table::{Role, TYPE, snapshot};

/// No step starts later in a turn than this. The longest step takes a little over a millisecond.
const SLICE: Duration = Duration::from_micros(400);
/// The pause after a turn while clients send our commands, which leaves them nine tenths of the time.
const POLITE_PAUSE: Duration = Duration::from_millis(6);
/// How long a table is watched for writes.
const WATCH_MS: u64 = 100;
/// It is busy if there is a write in that time for each so many entries.
const ENTRIES_PER_WRITE: u64 = 1_000_000;
/// A compaction that finds no room, or buckets that a copy shares, leaves the table due. The rest
/// after it doubles each time, this often, which comes to about a minute.
const MOST_DOUBLINGS: u32 = 9;

/// Works for one turn, and returns the pause before the next.
pub fn take_turn(ctx: &Context) -> Option<Duration> {
    let has_clients = host::has_run_commands();
    if COMPACTIONS.len() == 0 {
        return Some(IDLE_PAUSE);
    }
    ctx.watch_renames();
    // A fork would keep the old page of everything that is rewritten.
    if ctx.has_fork() || ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    let (started, now) = (Instant::now(), host::now());
    let mut pause = if has_clients {
        POLITE_PAUSE
    } else {
        BUSY_PAUSE
    };
    while started.elapsed() < SLICE {
        if let Some(visit) = COMPACTIONS.first_due(now) {
            let (hinted_db, name) = (visit.location.0, OwnedStr::new(&visit.location.1));
            if locate::find(ctx, hinted_db, || visit_in(ctx, &visit, &name, now)).is_none() {
                COMPACTIONS.mark_lost(&visit);
            }
        } else if !locate::search_step(ctx, now) {
            pause = IDLE_PAUSE;
            break;
        }
    }
    let micros = started.elapsed().as_micros() as u64;
    stats::COMPACTION_MICROS.add(micros);
    stats::LONGEST_COMPACTION_SLICE_MICROS.raise_to(micros);
    Some(pause)
}

/// Takes a step or plans the next look, if the key holds the table that is to be visited.
fn visit_in(ctx: &Context, visit: &Visit<Watch>, name: &Str, now: u64) -> Option<()> {
    let mut key = ctx.open_quietly(name);
    let mut table = key.lend(&TYPE).ok()??;
    // A staged table may be there only to be added to another, and a job rewrites its table anyway.
    let must_wait =
        table.role() != Role::Live || table.running().is_some() || snapshot::exists_of(visit.id);
    let packed = table.packed_mut().filter(|packed| packed.id == visit.id)?;
    let location = || (ctx.db(), name.bytes().to_vec());
    let pressure = pressure_on(packed.entries(), &visit.notes);
    let (mut pause, mut retries, mut bytes) = (WATCH_MS, visit.notes.retries, visit.notes.bytes);
    if !must_wait && packed.entries().needs_compaction(pressure) {
        let room = || memory::headroom(ctx).map_or(u64::MAX, |bytes| bytes.max(0) as u64);
        if packed.edit(location, |entries| entries.compact_some(pressure, room)) {
            pause = 0;
        } else {
            stats::COMPACTIONS.add(1);
            let before = std::mem::replace(&mut bytes, packed.entries().bytes());
            let is_stuck = packed.entries().needs_compaction(pressure)
                && bytes.abs_diff(before) <= before / 32;
            retries = u32::from(is_stuck) * (retries + 1);
            pause <<= retries.min(MOST_DOUBLINGS);
        }
    }
    if packed.entries().needs_compaction(Pressure::Quiet) {
        COMPACTIONS.plan(Visit {
            id: visit.id,
            // A table keeps its place until it is done, so only one at a time has two lexicons.
            due: if pause == 0 { visit.due } else { now + pause },
            location: location(),
            notes: Watch {
                changes: Some(packed.entries().changes()),
                retries,
                bytes,
            },
        });
    }
    Some(())
}

fn pressure_on(entries: &PackedTable, watch: &Watch) -> Pressure {
    let writes = watch.changes.map(|seen| entries.changes().abs_diff(seen));
    match writes {
        Some(writes) if writes <= entries.len() / ENTRIES_PER_WRITE => Pressure::Quiet,
        _ => Pressure::Busy,
    }
}
