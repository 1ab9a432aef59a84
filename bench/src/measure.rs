//! Clocks, medians, and the second client that watches for pauses.

use std::array;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::Connection;

/// Repeats of a measurement that takes a fraction of a second.
pub const SHORT_ROUNDS: usize = 11;
/// Repeats of one that takes seconds.
pub const LONG_ROUNDS: usize = 3;
/// Entries in one short measurement.
pub const ROUND_ENTRIES: usize = 20_000;

/// What `work` returns, and the seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed().as_secs_f64()))
}

pub fn nanoseconds_per(entries: usize, seconds: f64) -> f64 {
    seconds * 1e9 / entries as f64
}

/// The value that `share` of the others lie below.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Repeats a round that measures `N` things one after the other, and returns each one's median.
pub fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let results = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(array::from_fn(|index| {
        let mut values: Vec<f64> = results.iter().map(|result| result[index]).collect();
        quantile(&mut values, 0.5)
    }))
}

/// Measures each of `things` in turn, `rounds` times, and returns each one's median. Taking turns
/// makes the machine's slow spells fall on all alike. `input` makes what a round's turns share.
pub fn in_turns<T, I>(
    rounds: usize,
    things: &[T],
    mut input: impl FnMut() -> Result<I>,
    mut measure: impl FnMut(&T, &I) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut results = vec![Vec::new(); things.len()];
    for _ in 0..rounds {
        let input = input()?;
        for (thing, results) in things.iter().zip(&mut results) {
            results.push(measure(thing, &input)?);
        }
    }
    Ok(results.iter_mut().map(|of| quantile(of, 0.5)).collect())
}

pub fn wait_until(
    what: &str,
    patience: Duration,
    mut done: impl FnMut() -> Result<bool>,
) -> Result<()> {
    let started = Instant::now();
    while !done()? {
        ensure!(
            started.elapsed() < patience,
            "{what} took over {patience:?}"
        );
        sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// What `work` returns, and the longest that a client sending PING meanwhile waited, in ms.
pub fn watched<T>(mut client: Connection, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    // A pause can start this long before a PING meets it; pinging flat out would take a core.
    const INTERVAL: Duration = Duration::from_micros(500);
    let finished = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| -> Result<f64> {
            let mut worst = 0f64;
            loop {
                let ((), seconds) = timed(|| Ok(redis::cmd("PING").exec(&mut client)?))?;
                worst = worst.max(seconds * 1e3);
                if finished.load(Ordering::Relaxed) {
                    return Ok(worst);
                }
                sleep(INTERVAL);
            }
        });
        // The scope waits for the watcher, so it must be told to stop even if `work` panics.
        let result = catch_unwind(AssertUnwindSafe(work));
        finished.store(true, Ordering::Relaxed);
        let result = result.unwrap_or_else(|panic| resume_unwind(panic));
        Ok((result?, watcher.join().expect("the watcher never panics")?))
    })
}

/// Runs two jobs at once. Only for memory figures: the jobs disturb each other's times.
pub fn together<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        Ok((first.join().expect("the job never panics")?, second?))
    })
}
