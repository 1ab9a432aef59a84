//! Entries in any order to each distinct gram once, ascending, in bounded memory.
//!
//! Batches that fit the cache are sorted into compact runs, on every core. Runs stay in memory
//! while they fit and are otherwise merged into temporary files. The last merge happens as the
//! entries are taken, while the server works on those before.

mod batch;
mod column;
mod distinct;
mod merge;
mod prefixes;
mod run;
mod spill;
mod workers;

use std::cmp::Ordering;
use std::num::NonZero;

use clap::builder::RangedU64ValueParser;
use ngram_store::chunk::ChunkWriter;
use ngram_store::{Entry, Tokens, Value, ValueKind, limits};

pub(crate) use self::batch::Batch;
use self::column::Padded;
pub(crate) use self::column::SLACK;
pub use self::distinct::{Distinct, DistinctEntries};
use self::merge::Merge;
use self::prefixes::Prefixes;
use self::run::Run;
use self::spill::Runs;
pub(crate) use self::workers::Next;
use crate::{Result, Watch};

/// The longest key of a [`Sorter`]: a gram, and a few bytes before it to group grams by.
pub const MAX_KEY_BYTES: usize = limits::MAX_GRAM_BYTES + 8;

const MIB: usize = 1 << 20;
const DEFAULT_MEMORY_MIB: usize = 512;
const MIN_MEMORY_MIB: usize = 16;

/// How much a sort may hold.
#[derive(Debug, Clone, clap::Args)]
pub struct SortArgs {
    /// Memory for sorting, in MiB; the rest goes to temporary files in TMPDIR
    #[arg(
        long,
        value_name = "MIB",
        default_value_t = DEFAULT_MEMORY_MIB,
        value_parser = RangedU64ValueParser::<usize>::new().range(MIN_MEMORY_MIB as u64..=1 << 24)
    )]
    pub memory: usize,
}

impl SortArgs {
    /// For a job in which one sort fills while the one before it empties.
    pub(crate) fn halved(&self) -> Self {
        Self {
            memory: self.memory / 2,
        }
    }
}

impl Default for SortArgs {
    fn default() -> Self {
        Self {
            memory: DEFAULT_MEMORY_MIB,
        }
    }
}

/// How the memory is shared out.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// How much of a count file one worker takes at a time.
    pub block_bytes: usize,
    /// How much running text, which makes more entries for its size.
    pub text_block_bytes: usize,
    batch_bytes: usize,
    workers: usize,
    run_bytes: usize,
    window_bytes: usize,
}

impl Budget {
    pub fn new(args: &SortArgs) -> Self {
        let total = args.memory.max(MIN_MEMORY_MIB) * MIB;
        let block_bytes = (total / 128).clamp(MIB / 4, 4 * MIB);
        let batch_bytes = 3 * block_bytes;
        // A worker holds a block, a batch, and a run with its copy.
        let worker_bytes = 3 * block_bytes + batch_bytes;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // One more than the cores, so that none idles while the oldest block is awaited.
        let workers = (cores + 1).min(total / 3 / worker_bytes);
        Self {
            block_bytes,
            text_block_bytes: (block_bytes / 4).max(MIB / 4),
            batch_bytes,
            workers,
            run_bytes: total - workers * worker_bytes - 3 * block_bytes,
            window_bytes: (total / 16).min(256 * MIB),
        }
    }
}

/// Collects entries.
pub struct Sorter {
    budget: Budget,
    batch: Batch,
    /// Batches between blocks, kept for their warm memory.
    idle: Vec<Batch>,
    runs: Runs,
}

impl Sorter {
    pub fn new(kind: ValueKind, args: &SortArgs) -> Self {
        Self::with_budget(kind, Budget::new(args))
    }

    fn with_budget(kind: ValueKind, budget: Budget) -> Self {
        Self {
            budget,
            batch: Batch::new(kind, budget.batch_bytes),
            idle: Vec::new(),
            runs: Runs::new(kind, budget.run_bytes),
        }
    }

    /// A sorter for a few entries that are set aside, with a small share of the memory.
    pub(crate) fn small(&self) -> Self {
        let budget = Budget {
            batch_bytes: self.budget.batch_bytes / 4,
            run_bytes: self.budget.run_bytes / 16,
            ..self.budget
        };
        Self::with_budget(self.runs.kind(), budget)
    }

    /// Takes all of a batch that was filled elsewhere.
    pub(crate) fn add(&mut self, mut batch: Batch, watch: Watch) -> Result<()> {
        batch.seal()?;
        (batch.take_runs()).try_for_each(|run| self.runs.add(run, watch))
    }

    /// Ends the run of entries pushed so far, so that those which come next count as later.
    pub(crate) fn flush(&mut self, watch: Watch) -> Result<()> {
        self.batch.seal()?;
        (self.batch.take_runs()).try_for_each(|run| self.runs.add(run, watch))
    }

    pub(crate) fn budget(&self) -> Budget {
        self.budget
    }

    /// Takes a gram as the table stores it.
    pub fn push(&mut self, gram: &[u8], value: Value) -> Result<()> {
        self.runs.kind().check(value)?;
        self.push_checked(gram, value)
    }

    /// As [`Self::push`], for a value that the caller knows to be of the right kind and size.
    fn push_checked(&mut self, gram: &[u8], value: Value) -> Result<()> {
        if gram.len() > MAX_KEY_BYTES {
            return Err(ngram_store::Error::GramTooLong(gram.len()).into());
        }
        self.batch.push(gram, value)?;
        (self.batch.take_runs()).try_for_each(|run| self.runs.add(run, Watch::none()))
    }

    pub fn finish(self) -> Result<Sorted> {
        self.finish_watched(Watch::none())
    }

    pub(crate) fn finish_watched(mut self, watch: Watch) -> Result<Sorted> {
        self.flush(watch)?;
        let kind = self.runs.kind();
        let runs = self.runs.finish(watch)?;
        Ok(Sorted {
            kind,
            merge: Merge::new(&runs, kind)?,
            runs,
            window_bytes: self.budget.window_bytes,
            prefixes: None,
            floor: None,
        })
    }
}

/// Each distinct gram once, ascending. Repeated numbers add up; of repeated bytes the last wins.
pub struct Sorted {
    kind: ValueKind,
    runs: Vec<Run>,
    merge: Merge,
    window_bytes: usize,
    prefixes: Option<Prefixes>,
    floor: Option<i64>,
}

impl Sorted {
    /// The next entry. None has a deadline.
    #[inline]
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        Ok(self.advance()?.map(|(gram, _, value)| Entry {
            gram: gram.bytes(),
            value,
            deadline: None,
        }))
    }

    /// Hands over each key and value of a sort of bytes, and reports them as progress.
    #[inline]
    pub(crate) fn for_each_bytes(
        mut self,
        watch: Watch,
        mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        const STEP: u64 = 8192;
        let mut taken = 0;
        while let Some(Entry { gram, value, .. }) = self.next_entry()? {
            let Value::Bytes(bytes) = value else {
                unreachable!("the sorter holds bytes")
            };
            each(gram, bytes)?;
            taken += 1;
            if taken % STEP == 0 {
                watch.check()?;
                (watch.progress)(STEP);
            }
        }
        Ok(())
    }

    /// Moves entries into an empty chunk until it is full or has `most_entries`. It stays empty
    /// at the end of the stream. This is quicker than pushing each, as the sort knows how much
    /// each gram shares with the last.
    pub fn fill_chunk(&mut self, chunk: &mut ChunkWriter, most_entries: usize) -> Result<()> {
        assert!(
            chunk.is_empty(),
            "another's grams are not known to the sort"
        );
        while chunk.len() < most_entries
            && !chunk.is_full()
            && let Some((gram, shared, value)) = self.advance()?
        {
            let shared = if chunk.is_empty() { 0 } else { shared };
            chunk.push_suffix(shared, &gram.buffer[shared..], gram.len - shared, value)?;
        }
        Ok(())
    }

    /// The next gram, how many bytes it shares with the one before, and its value.
    #[inline(always)]
    fn advance(&mut self) -> Result<Option<(Padded<'_>, usize, Value<'_>)>> {
        if let Some(prefixes) = &mut self.prefixes {
            let next = prefixes.next(&mut self.merge, self.floor.unwrap_or(1).max(1))?;
            return Ok(next.map(|(gram, shared, count)| (gram, shared, Value::Int(count))));
        }
        let mut shared = usize::MAX;
        while self.merge.advance()? {
            shared = shared.min(self.merge.shared());
            if !(self.floor).is_some_and(|floor| self.merge.value().is_below(Value::Int(floor))) {
                return Ok(Some((self.merge.gram(), shared, self.merge.value())));
            }
        }
        Ok(None)
    }

    /// How much of the stream has been taken, from 0 to 1.
    pub fn fraction_done(&self) -> f64 {
        self.merge.fraction_done()
    }

    /// Counts the entries by a pass over them all, and starts the stream again.
    pub fn count_entries(&mut self, watch: Watch) -> Result<u64> {
        self.restart()?;
        let mut entries = 0;
        while self.next_entry()?.is_some() {
            watch.check()?;
            entries += 1;
        }
        self.restart()?;
        Ok(entries)
    }

    /// Whether any gram is in both streams. Starts both again.
    pub(crate) fn meets(&mut self, other: &mut Self, watch: Watch) -> Result<bool> {
        let (ours, theirs) = (&mut self.merge, &mut other.merge);
        let mut has_both = ours.advance()? && theirs.advance()?;
        while has_both {
            watch.check()?;
            has_both = match ours.gram().bytes().cmp(theirs.gram().bytes()) {
                Ordering::Less => ours.advance()?,
                Ordering::Greater => theirs.advance()?,
                Ordering::Equal => break,
            };
        }
        self.restart()?;
        other.restart()?;
        Ok(has_both)
    }

    /// Starts again, with the entries of another stream too.
    pub(crate) fn absorb(&mut self, other: Self) -> Result<()> {
        self.runs.extend(other.runs);
        self.restart()
    }

    pub(crate) fn restart(&mut self) -> Result<()> {
        self.merge = Merge::new(&self.runs, self.kind)?;
        self.prefixes = self.prefixes.as_ref().map(Prefixes::restarted);
        Ok(())
    }

    /// Makes each gram's count also count for every gram of its leading tokens.
    /// Grams of fewer than `min_order` tokens are left out.
    pub(crate) fn with_prefixes(mut self, tokens: Tokens, min_order: usize) -> Self {
        self.prefixes = Some(Prefixes::new(tokens, min_order, self.window_bytes));
        self
    }

    /// Leaves out counts below `floor`.
    pub(crate) fn at_least(mut self, floor: i64) -> Self {
        self.floor = Some(floor);
        self
    }
}

#[cfg(test)]
mod tests;
