//! The running totals behind the `ngram` section of the server's `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tables in memory, those waiting to be freed included.
pub static TABLES: Counter = Counter::new();
/// The entries of those that are packed.
pub static ENTRIES: Counter = Counter::new();
/// The memory of those that are packed.
pub static BYTES: Counter = Counter::new();
/// Grams that `GET` and `MGET` found.
pub static HITS: Counter = Counter::new();
/// Grams that they did not find.
pub static MISSES: Counter = Counter::new();
/// Entries of packed tables that this server has removed because their deadline passed.
pub static EXPIRED_ENTRIES: Counter = Counter::new();
/// Jobs that tables have taken on and not finished.
pub static RUNNING_JOBS: Counter = Counter::new();
/// Long reads that were handed to a worker.
pub static THREADED_READS: Counter = Counter::new();
/// Long reads that ran on the main thread because no worker could take them.
pub static OVERFLOWED_READS: Counter = Counter::new();
/// The time that workers have spent on reads.
pub static WORKER_MICROS: Counter = Counter::new();
/// Compactions that have ended, the time that all took, and the longest that one held the server.
pub static COMPACTIONS: Counter = Counter::new();
pub static COMPACTION_MICROS: Counter = Counter::new();
pub static LONGEST_COMPACTION_SLICE_MICROS: Counter = Counter::new();

#[inline]
pub fn note_lookups(grams: usize, hits: usize) {
    HITS.add(hits as u64);
    MISSES.add((grams - hits) as u64);
}

/// A total that any thread may change.
pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.replace(0, amount);
    }

    pub fn raise_to(&self, amount: u64) {
        self.0.fetch_max(amount, Relaxed);
    }

    /// Takes out one part of the total and puts in another.
    #[inline]
    pub fn replace(&self, old: u64, new: u64) {
        if old != new {
            self.0.fetch_add(new.wrapping_sub(old), Relaxed);
        }
    }
}
