//! The clients of `NGRAM.APPLY` that wait: for an earlier job to end, for a search for overflow, or
//! for their own job. A request goes on if its client leaves, as any command that was sent does.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::replicas::Stretch;
use super::{BUSY_PAUSE, IDLE_PAUSE, SLICE};
use crate::error::{Error, Result};
use crate::host::{BlockedClient, Call, Context, Reply};
use crate::table::Status;
use crate::table::jobs::Request;

/// Writes the reply to a request.
pub type Answer = fn(&Status, &Reply);

struct Waiter {
    db: i32,
    request: Request,
    answer: Answer,
    client: BlockedClient,
    stretch: Option<Stretch>,
    /// Whether the reply is written, and waits only for the replicas.
    is_answered: bool,
}

thread_local! {
    static WAITERS: RefCell<VecDeque<Waiter>> = RefCell::default();
    static HAS_TIMER: Cell<bool> = const { Cell::new(false) };
}

/// Answers the call's request, at once if one slice is enough or if its client cannot wait.
pub fn serve(call: &Call, mut request: Request, answer: Answer) -> Result<()> {
    let ctx = call.ctx;
    // A writable replica runs no background work.
    request.waits |= ctx.is_replica();
    loop {
        if let Some(status) = request.attempt(ctx)? {
            answer(&status, call.reply);
            return Ok(());
        }
        if ctx.can_block_client() && !ctx.is_replica() && !call.blocking_could_hang_pipeline() {
            break;
        }
    }
    let waiter = Waiter {
        db: ctx.db(),
        request,
        answer,
        stretch: Stretch::begin(call),
        client: ctx.block_client(),
        is_answered: false,
    };
    WAITERS.with_borrow_mut(|waiters| waiters.push_back(waiter));
    if !HAS_TIMER.replace(true) {
        ctx.run_after(BUSY_PAUSE, take_turn);
    }
    Ok(())
}

/// Gives one waiter after another its turn for one slice, and returns the pause before the next.
fn take_turn(ctx: &Context) -> Option<Duration> {
    if ctx.writes_are_paused() {
        return Some(IDLE_PAUSE);
    }
    let started = Instant::now();
    // Each has one turn at most, since the server replicates what this did only when it ends.
    for _ in 0..WAITERS.with_borrow(VecDeque::len) {
        if started.elapsed() < SLICE
            && let Some(mut waiter) = WAITERS.with_borrow_mut(VecDeque::pop_front)
            && waiter.goes_on(ctx)
        {
            WAITERS.with_borrow_mut(|waiters| waiters.push_back(waiter));
        }
    }
    HAS_TIMER.set(WAITERS.with_borrow(|waiters| !waiters.is_empty()));
    HAS_TIMER.get().then_some(BUSY_PAUSE)
}

impl Waiter {
    /// Takes one turn. False once the client is to be released.
    fn goes_on(&mut self, ctx: &Context) -> bool {
        if self.client.has_left() && (self.is_answered || self.request.only_waits()) {
            return false;
        }
        if self.is_answered {
            return (self.stretch.as_mut()).is_some_and(|stretch| !stretch.is_settled(ctx));
        }
        let Some(outcome) = self.attempt(ctx).transpose() else {
            return true;
        };
        let answer = self.answer;
        (self.client).answer(|reply| outcome.map(|status| answer(&status, reply)));
        self.is_answered = true;
        self.stretch.is_some()
    }

    fn attempt(&mut self, ctx: &Context) -> Result<Option<Status>> {
        if ctx.is_replica() || !ctx.select(self.db) {
            let message =
                "the server became a replica; repeat this with the same JOB id on the primary";
            return Err(Error::with_code("READONLY", message));
        }
        if ctx.is_cluster() && ctx.call(c"EXISTS", self.request.keys()).is_err() {
            let message = "the key's slot is moving; repeat this with the same JOB id";
            return Err(Error::with_code("TRYAGAIN", message));
        }
        self.request.attempt(ctx)
    }
}
