//! The removals of hash buckets that are under way: for `NGRAM.DROP`, whose caller waits, and after
//! the key of a table that owned them has lapsed.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::removal::Removal;
use super::replicas::Stretch;
use super::{BUSY_PAUSE, IDLE_PAUSE, SLICE};
use crate::error::{Error, Result, quoted};
use crate::hashes::Claim;
use crate::host::{self, BlockedClient, Call, Context, or_abort};

/// How many steps a `DROP` takes before it makes its client wait. A small table needs no more.
const FIRST_STEPS: usize = 4;

struct Job {
    db: i32,
    removal: Removal,
    waiter: Option<Waiter>,
}

/// The client of a `DROP`.
struct Waiter {
    client: BlockedClient,
    stretch: Option<Stretch>,
}

#[derive(Default)]
struct Jobs {
    /// These take turns, and all of them go before any table that has lapsed.
    dropped: VecDeque<Job>,
    lapsed: VecDeque<Job>,
    /// Clients whose `DROP` is done, and whose reply waits for the replicas.
    answered: Vec<Waiter>,
}

thread_local! {
    static JOBS: RefCell<Jobs> = RefCell::default();
    static HAS_TIMER: Cell<bool> = const { Cell::new(false) };
}

impl Jobs {
    fn push(&mut self, job: Job) {
        match job.waiter {
            Some(_) => self.dropped.push_back(job),
            None => self.lapsed.push_back(job),
        }
    }

    fn pop(&mut self) -> Option<Job> {
        self.dropped.pop_front().or_else(|| self.lapsed.pop_front())
    }
}

/// Removes the buckets and then the key of the call's table, and replies.
pub fn drop_table(call: &Call, claim: Claim) -> Result<()> {
    let ctx = call.ctx;
    claim.buckets.check_usable(ctx)?;
    // A writable replica runs no background work.
    let can_wait =
        ctx.can_block_client() && !ctx.is_replica() && !call.blocking_could_hang_pipeline();
    or_abort(|| {
        let mut removal = Removal::requested(call, claim);
        for _ in 0..if can_wait { FIRST_STEPS } else { usize::MAX } {
            if removal.step(ctx)? {
                call.reply.integer(1);
                return Ok(());
            }
        }
        let waiter = Some(Waiter {
            stretch: Stretch::begin(call),
            client: ctx.block_client(),
        });
        enqueue(
            ctx,
            Job {
                db: ctx.db(),
                removal,
                waiter,
            },
        );
        Ok(())
    })
}

/// Removes the buckets of a table whose key has just expired.
pub fn after_lapse(ctx: &Context, db: i32, claim: Claim) {
    let (prefix, bits) = (quoted(&claim.buckets.prefix), claim.buckets.bits.get());
    host::log_notice(format_args!(
        "removing the buckets of an expired table: db {db}, PREFIX {prefix}, BITS {bits}"
    ));
    enqueue(
        ctx,
        Job {
            db,
            removal: Removal::after_lapse(claim),
            waiter: None,
        },
    );
}

/// Removes the buckets of a staged table that has just left its key, unless it went to another.
pub fn unless_moved(ctx: &Context, db: i32, claim: Claim) {
    let (removal, waiter) = (Removal::unless_moved(claim), None);
    enqueue(
        ctx,
        Job {
            db,
            removal,
            waiter,
        },
    );
}

pub fn follow_swap(first: i32, second: i32) {
    JOBS.with_borrow_mut(|jobs| {
        for job in jobs.dropped.iter_mut().chain(&mut jobs.lapsed) {
            if job.db == first || job.db == second {
                job.db = first + second - job.db;
            }
        }
    });
}

pub fn jobs_in_progress() -> u64 {
    JOBS.with_borrow(|jobs| jobs.dropped.len() + jobs.lapsed.len()) as u64
}

fn enqueue(ctx: &Context, job: Job) {
    JOBS.with_borrow_mut(|jobs| jobs.push(job));
    if !HAS_TIMER.replace(true) {
        ctx.run_after(Duration::ZERO, take_turn);
    }
}

/// Works on one job after another for one slice, and returns the pause before the next.
fn take_turn(ctx: &Context) -> Option<Duration> {
    if ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    // Before any step, since the server replicates what a turn did only when the turn ends.
    release_answered(ctx);
    let started = Instant::now();
    // A job is out of the queue while it runs, since opening a key can expire it and add a job.
    while started.elapsed() < SLICE
        && let Some(job) = JOBS.with_borrow_mut(Jobs::pop)
    {
        advance(ctx, job);
    }
    HAS_TIMER.set(jobs_in_progress() > 0 || JOBS.with_borrow(|jobs| !jobs.answered.is_empty()));
    HAS_TIMER.get().then_some(BUSY_PAUSE)
}

fn advance(ctx: &Context, mut job: Job) {
    let outcome = match !ctx.is_replica() && ctx.select(job.db) {
        true => job.removal.step(ctx),
        false => Err(Error::with_code(
            "READONLY",
            "the server became a replica; repeat NGRAM.DROP on the primary",
        )),
    };
    match (outcome, job.waiter.take()) {
        (Ok(false), waiter) => JOBS.with_borrow_mut(|jobs| jobs.push(Job { waiter, ..job })),
        (outcome, Some(mut waiter)) => {
            waiter
                .client
                .answer(|reply| outcome.map(|_| reply.integer(1)));
            if waiter.stretch.is_some() {
                JOBS.with_borrow_mut(|jobs| jobs.answered.push(waiter));
            }
        }
        (Ok(true), None) => {}
        (Err(error), None) => host::log_notice(format_args!(
            "left buckets under {}: {error}",
            quoted(&job.removal.claim.buckets.prefix)
        )),
    }
}

fn release_answered(ctx: &Context) {
    let mut answered = JOBS.with_borrow_mut(|jobs| std::mem::take(&mut jobs.answered));
    answered.retain_mut(|Waiter { client, stretch }| {
        !client.has_left()
            && stretch
                .as_mut()
                .is_some_and(|stretch| !stretch.is_settled(ctx))
    });
    JOBS.with_borrow_mut(|jobs| jobs.answered = answered);
}
