//! Removing a `HASHES` table's buckets: for `NGRAM.DROP`, whose caller waits, and after the key of
//! a table that owned them has lapsed. The key goes last, so an interrupted `DROP` can be repeated.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{BUSY_PAUSE, IDLE_PAUSE, SLICE};
use crate::error::{Error, Result, quoted};
use crate::hashes::{Buckets, Hashes, Walk};
use crate::host::{self, Access, BlockedClient, Call, Context, OwnedStr};
use crate::table::Kind;

/// Keys and fields looked at in one step.
const EFFORT: usize = 256;

struct Job {
    db: i32,
    buckets: Buckets,
    /// The table's key, unless it has lapsed.
    key: Option<OwnedStr>,
    user: Option<Vec<u8>>,
    client: Option<BlockedClient>,
    /// A first walk that only checks ACLs, so that a refused `DROP` changes nothing.
    check: Option<Walk>,
    removal: Walk,
}

thread_local! {
    static JOBS: RefCell<VecDeque<Job>> = const { RefCell::new(VecDeque::new()) };
    static HAS_TIMER: Cell<bool> = const { Cell::new(false) };
}

/// Removes the buckets and then the key of the call's table, and replies.
pub fn drop_table(call: &Call, buckets: Buckets) -> Result<()> {
    let ctx = call.ctx;
    buckets.check_usable(ctx)?;
    let user = ctx.user_name();
    let mut job = Job {
        key: Some(OwnedStr::new(call.key().bytes())),
        check: user.is_some().then(Walk::default),
        user,
        // A writable replica runs no background work.
        client: (!ctx.is_replica()).then(|| ctx.block_client()).flatten(),
        ..Job::new(ctx.db(), buckets)
    };
    if job.client.is_some() {
        enqueue(ctx, job);
    } else {
        while !job.step(ctx)? {}
        ctx.reply_integer(1);
    }
    Ok(())
}

/// Removes the buckets of a table whose key has just expired.
pub fn after_lapse(ctx: &Context, db: i32, buckets: Buckets) {
    let (prefix, bits) = (quoted(&buckets.prefix), buckets.bits.get());
    host::log_notice(format_args!(
        "removing the buckets of an expired table: db {db}, PREFIX {prefix}, BITS {bits}"
    ));
    enqueue(ctx, Job::new(db, buckets));
}

pub fn follow_swap(first: i32, second: i32) {
    JOBS.with_borrow_mut(|jobs| {
        for job in jobs
            .iter_mut()
            .filter(|job| job.db == first || job.db == second)
        {
            job.db = first + second - job.db;
        }
    });
}

pub fn is_removing(db: i32, buckets: &Buckets) -> bool {
    JOBS.with_borrow(|jobs| {
        jobs.iter()
            .any(|job| job.db == db && job.buckets == *buckets)
    })
}

pub fn jobs_in_progress() -> u64 {
    JOBS.with_borrow(VecDeque::len) as u64
}

fn enqueue(ctx: &Context, job: Job) {
    JOBS.with_borrow_mut(|jobs| jobs.push_back(job));
    if !HAS_TIMER.replace(true) {
        ctx.run_after(Duration::ZERO, take_turn);
    }
}

/// Works on one job after another for one slice, and returns the pause before the next.
fn take_turn(ctx: &Context) -> Option<Duration> {
    if ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    let started = Instant::now();
    while started.elapsed() < SLICE {
        // Out of the queue while it runs, since opening a key can expire it and add a job.
        let Some(mut job) = JOBS.with_borrow_mut(VecDeque::pop_front) else {
            HAS_TIMER.set(false);
            return None;
        };
        let outcome = match !ctx.is_replica() && ctx.select(job.db) {
            true => job.step(ctx),
            false => Err(Error::with_code(
                "READONLY",
                "the server became a replica; repeat NGRAM.DROP on the primary",
            )),
        };
        match (outcome, job.client.take()) {
            (Ok(false), client) => {
                JOBS.with_borrow_mut(|jobs| jobs.push_back(Job { client, ..job }))
            }
            (outcome, Some(client)) => client.reply(outcome.map(i64::from)),
            (Ok(true), None) => {}
            (Err(error), None) => host::log_notice(format_args!(
                "left buckets under {}: {error}",
                quoted(&job.buckets.prefix)
            )),
        }
    }
    Some(BUSY_PAUSE)
}

impl Job {
    fn new(db: i32, buckets: Buckets) -> Self {
        Self {
            db,
            buckets,
            key: None,
            user: None,
            client: None,
            check: None,
            removal: Walk::default(),
        }
    }

    /// Returns whether the job is done.
    fn step(&mut self, ctx: &Context) -> Result<bool> {
        self.check_key(ctx)?;
        let hashes = Hashes::new(ctx, &self.buckets, self.user.as_deref(), Access::RemoveKey)?;
        if let Some(check) = self.check.as_mut().filter(|check| !check.is_done()) {
            hashes.check_some(check, EFFORT)?;
            return Ok(false);
        }
        hashes.remove_some(&mut self.removal, EFFORT)?;
        match &self.key {
            Some(key) if self.removal.is_done() => {
                drop(ctx.call_replicated(c"UNLINK", [key.bytes()])?)
            }
            Some(key) => ctx.signal_modified(key),
            None => {}
        }
        Ok(self.removal.is_done())
    }

    /// Stops a `DROP` whose table has gone: after `SWAPDB`, say, the buckets may be someone else's.
    fn check_key(&self, ctx: &Context) -> Result<()> {
        let Some(name) = &self.key else {
            return Ok(());
        };
        match ctx.open_quietly(name).table() {
            Ok(Some(table)) if matches!(&table.kind, Kind::Hashes(buckets) if *buckets == self.buckets) => {
                Ok(())
            }
            _ => Err(Error::new(
                "the table left its key before all its buckets were removed",
            )),
        }
    }
}
