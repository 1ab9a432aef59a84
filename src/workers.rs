//! The threads that answer long reads, so that the main thread goes on serving everyone else.
//!
//! A read first runs on the main thread with a short allowance, which is all that most
//! need. If that runs out, its client is blocked and the read starts again on a worker, with a
//! snapshot of the table and a copy of its arguments. The worker writes the whole reply, and is also
//! the one to free whatever only the snapshot still held.
//!
//! A worker may [`share`] its read with those that have nothing to do, so that even one connection
//! uses several cores.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ngram_store::Effort;

use crate::error::Result;
use crate::host::{self, BlockedClient, Call, Reply, memory};
use crate::settings::{MAX_PINNED_BYTES, MAX_QUEUED_READS, THREADS};
use crate::stats;
use crate::table::View;
use crate::table::snapshot::{self, Snapshot};

/// How often an idle worker looks whether the setting still wants it.
const IDLE_CHECK: Duration = Duration::from_secs(1);

/// How much work one attempt at a read may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    /// About a millisecond at most.
    Short,
    Unlimited,
}

impl Allowance {
    pub fn effort(self) -> Effort {
        match self {
            Self::Short => Effort::SHORT,
            Self::Unlimited => Effort::UNLIMITED,
        }
    }
}

/// What became of one attempt at a read.
#[derive(PartialEq, Eq)]
pub enum Attempt {
    Replied,
    /// The allowance ran out, and nothing has been replied.
    TooLong,
}

/// How busy the workers are.
#[derive(Clone, Copy)]
pub struct Load {
    pub threads: usize,
    pub queued: usize,
    pub running: usize,
}

type Read = dyn Fn(View, &Reply) -> Result<()> + Send;

struct Job {
    client: BlockedClient,
    snapshot: Snapshot,
    read: Box<Read>,
}

/// Works on the parts of another worker's read, for as long as any is left.
type Errand = dyn Fn() + Send + Sync;

enum Work {
    Job(Box<Job>),
    Errand(Arc<Errand>),
}

struct Pool {
    queue: VecDeque<Box<Job>>,
    /// Taken only while the queue is empty. Those whose reads have ended are dead.
    errands: Vec<Weak<Errand>>,
    threads: usize,
    running: usize,
}

static HAS_JOB: Condvar = Condvar::new();

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        queue: VecDeque::new(),
        errands: Vec::new(),
        threads: 0,
        running: 0,
    });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn load() -> Load {
    let pool = pool();
    Load {
        threads: pool.threads,
        queued: pool.queue.len(),
        running: pool.running,
    }
}

/// Answers a read that may be long. `read` must take what it needs of the command's arguments from
/// `inputs`, of which a worker gets a copy.
#[inline]
pub fn answer(
    call: &Call,
    view: View,
    inputs: &[&[u8]],
    read: impl Fn(View, &[&[u8]], Allowance, &Reply) -> Result<Attempt> + Send + 'static,
) -> Result<()> {
    if read(view, inputs, Allowance::Short, call.reply)? == Attempt::Replied {
        return Ok(());
    }
    let Some(reply_limit) = limit_on_worker(call) else {
        return read(view, inputs, Allowance::Unlimited, call.reply).map(drop);
    };
    // A copy, since the server may move the bytes of an argument that a module keeps.
    let (bytes, lengths): (_, Vec<_>) = (
        inputs.concat(),
        inputs.iter().map(|input| input.len()).collect(),
    );
    let read = Box::new(move |view: View, reply: &Reply| {
        let mut rest = &bytes[..];
        let inputs: Vec<_> = lengths
            .iter()
            .filter_map(|&len| rest.split_off(..len))
            .collect();
        read(view, &inputs, Allowance::Unlimited, reply).map(drop)
    });
    let snapshot = Snapshot::of(view);
    let client = call.ctx.block_client().with_reply_limit(reply_limit);
    let job = Box::new(Job {
        client,
        snapshot,
        read,
    });
    pool().queue.push_back(job);
    HAS_JOB.notify_one();
    stats::THREADED_READS.add(1);
    Ok(())
}

/// How many bytes a worker may reply, or `None` if no worker can take the read. It then runs in
/// place, which never fails a command, and holds back the clients that are adding to the load.
fn limit_on_worker(call: &Call) -> Option<usize> {
    let ctx = call.ctx;
    // A client that caches would hear of a later write before it got our reply, and so would keep
    // the stale reply for ever.
    if THREADS.get() == 0 || !ctx.can_block_client() || ctx.client_caches_replies() {
        return None;
    }
    // A limit that cannot be read is still applied to the whole reply. That is too late only where
    // the reply could meanwhile take the server past `maxmemory`.
    let unknown_limit = || memory::headroom(ctx).is_none().then_some(usize::MAX);
    let limit = call.reply_limit().ok().or_else(unknown_limit);
    if limit.is_none()
        || load().queued >= MAX_QUEUED_READS.get()
        || snapshot::pinned().by_writes > MAX_PINNED_BYTES.get() as u64
        || call.blocking_could_hang_pipeline()
        || ctx.reads_while_cluster_is_down()
        || !has_worker(1)
    {
        stats::OVERFLOWED_READS.add(1);
        return None;
    }
    limit
}

/// How many more workers the running read could use. None on the main thread, which must never wait for one.
pub fn idle() -> usize {
    if !IS_WORKER.get() {
        return 0;
    }
    let Load {
        queued, running, ..
    } = load();
    THREADS.get().saturating_sub(queued + running)
}

/// What `work` makes of each part. Idle workers take some of the parts, and this one does the rest.
pub fn share<Part: Send + Sync + 'static, T: Send + 'static>(
    parts: Vec<Part>,
    work: impl Fn(&Part) -> Result<T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let (count, next, (sender, results)) = (parts.len(), AtomicUsize::new(0), mpsc::channel());
    let errand: Arc<Errand> = Arc::new(move || {
        while let index = next.fetch_add(1, Relaxed)
            && let Some(part) = parts.get(index)
        {
            let _ = sender.send((index, host::or_error(|| work(part))));
        }
    });
    for helpers in 1..count {
        has_worker(helpers);
        let mut pool = pool();
        pool.errands.retain(|errand| errand.strong_count() > 0);
        pool.errands.push(Arc::downgrade(&errand));
        HAS_JOB.notify_one();
    }
    errand();
    // The results end once the last helper has let go of the errand too.
    drop(errand);
    let mut results = Vec::from_iter(results);
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Starts one more worker if fewer than `wanted` are free and the setting allows it. False if there is none.
fn has_worker(wanted: usize) -> bool {
    let mut pool = pool();
    if pool.threads < THREADS.get().min(pool.queue.len() + pool.running + wanted) {
        match thread::Builder::new()
            .name("ngram-worker".into())
            .spawn(work)
        {
            Ok(_) => pool.threads += 1,
            Err(error) => host::log_notice(format_args!("cannot start a worker: {error}")),
        }
    }
    pool.threads > 0
}

fn work() {
    IS_WORKER.set(true);
    while let Some(work) = next_work() {
        let started = Instant::now();
        let note_time = || stats::WORKER_MICROS.add(started.elapsed().as_micros() as u64);
        let Job {
            mut client,
            snapshot,
            read,
        } = match work {
            Work::Job(job) => *job,
            Work::Errand(errand) => {
                errand();
                note_time();
                continue;
            }
        };
        if !client.has_left() {
            client.answer(|reply| read(snapshot.view(), reply));
        }
        note_time();
        // The client goes first: the snapshot may be the last of a large table, and slow to free.
        drop(client);
        drop(snapshot);
        pool().running -= 1;
    }
}

/// Waits for work. `None` ends a worker that the setting no longer wants.
fn next_work() -> Option<Work> {
    let mut pool = pool();
    loop {
        // The last worker finishes the queue first.
        if pool.threads > THREADS.get().max(usize::from(!pool.queue.is_empty())) {
            pool.threads -= 1;
            // In case this worker was woken for a job.
            HAS_JOB.notify_one();
            return None;
        }
        if let Some(job) = pool.queue.pop_front() {
            pool.running += 1;
            return Some(Work::Job(job));
        }
        if let Some(errand) =
            std::iter::from_fn(|| pool.errands.pop()).find_map(|errand| errand.upgrade())
        {
            return Some(Work::Errand(errand));
        }
        (pool, _) =
            (HAS_JOB.wait_timeout(pool, IDLE_CHECK)).unwrap_or_else(PoisonError::into_inner);
    }
}
