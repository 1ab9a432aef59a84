//! Work that runs between commands, in short slices on the main thread: removing expired entries,
//! working jobs off, and removing the buckets of `HASHES` tables. Only a primary does these, and it
//! replicates them. Compaction changes no entry, so each server does its own.

mod compaction;
mod expiry;
pub mod lapses;
pub mod loading;
pub mod locate;
pub mod reclaim;
mod removal;
mod replicas;
pub mod requests;

use std::time::Duration;

use crate::host::Context;

/// How long one turn works, to within one step.
const SLICE: Duration = Duration::from_millis(1);
/// The pause between turns while there is work, in which clients are served.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(100);

pub fn start(ctx: &Context) {
    ctx.run_after(IDLE_PAUSE, expiry::take_turn);
    ctx.run_after(IDLE_PAUSE, compaction::take_turn);
}
