//! The packed table: sorted buckets of rows under a B+ tree.
//!
//! From the top down: this file, [`write`], [`query`], [`text`], [`prune`], [`revise`], [`compact`], [`image`] and
//! [`records`] are what callers use. They work on the [`tree`], whose leaves are [`bucket`]s, which
//! are read with the help of a [`lexicon`].

mod allocation;
mod block;
mod bucket;
mod compact;
mod image;
mod lexicon;
mod prune;
mod query;
mod record;
mod records;
mod revise;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod vector;
mod write;

use std::ops::ControlFlow;

pub use image::Restorer;
pub use prune::Pruned;
pub use query::{Effort, NextQuery, Pattern, Ranking, Select, TopQuery};
pub use record::NO_CLOCK;
pub(crate) use revise::Revision;
pub use revise::Term;
pub use tally::OrderTally;
pub use tree::Pressure;
pub use write::Merge;

use crate::chunk::{ChunkWriter, MAX_ENTRIES};
use crate::{Entry, Error, Result, Schema, Tokens, ValueKind};
use tree::Tree;

/// A table in the `PACKED` layout.
///
/// It takes grams as stored (see [`Schema::stored`]). Reads take `now`, in Unix milliseconds, and
/// hide the entries that are due by then. Writes know no clock, so that they have the same outcome
/// on a replica: a primary first removes what [`Self::expired_among`] names. A write that fails
/// changes nothing.
///
/// A clone takes constant time, and is a snapshot: it shares the table's memory until a write
/// changes some of it, and another thread may read it meanwhile.
///
/// ```
/// use ngram_store::{NO_CLOCK, PackedTable, Schema, Value};
///
/// let mut table = PackedTable::new(Schema::default());
/// table.set_many(&[(b"of the", Value::Int(7))])?;
/// table.increment(b"of the", Value::Int(2), None, None)?;
/// assert_eq!(table.get(b"of the", NO_CLOCK).unwrap().value, Value::Int(9));
/// # Ok::<(), ngram_store::Error>(())
/// ```
#[derive(Clone)]
pub struct PackedTable {
    tree: Tree,
}

const _: () = assert!(size_of::<PackedTable>() <= 48);

/// A table's totals. Expired entries count until they are removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stats {
    pub entries: u64,
    /// Memory in use, with the allocator's rounding.
    pub bytes: u64,
    pub buckets: u64,
    /// Entries with a TTL.
    pub expiring: u64,
    /// About how many of the bytes a compaction may free.
    pub waste: u64,
    /// The sum of the counts of an `INT` table.
    pub total: i128,
}

impl PackedTable {
    /// An empty table.
    pub fn new(schema: Schema) -> Self {
        Self {
            tree: Tree::new(schema),
        }
    }

    /// The settings that the table was made with.
    #[inline]
    pub fn schema(&self) -> Schema {
        self.tree.schema
    }

    /// How many entries there are.
    #[inline]
    pub fn len(&self) -> u64 {
        self.tree.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Memory in use, this struct included, with the allocator's rounding.
    #[inline]
    pub fn bytes(&self) -> u64 {
        (size_of::<Self>() + self.tree.heap_bytes()) as u64
    }

    /// The totals, in O(1).
    pub fn stats(&self) -> Stats {
        let tally = self.tree.tally();
        Stats {
            entries: tally.entries,
            bytes: self.bytes(),
            buckets: self.tree.buckets() as u64,
            expiring: tally.expiring,
            waste: self.tree.waste() as u64,
            total: tally.total,
        }
    }

    /// How many bytes writes have left to clones, which shared them. Its growth since a clone was
    /// made bounds what that clone alone keeps alive. It starts again at 0 when the table is down to
    /// a few entries.
    #[inline]
    pub fn copied_bytes(&self) -> u64 {
        self.tree.copied_bytes()
    }

    /// The orders that have entries, lowest first. Only an `INT` table with tokens and exact grams
    /// has any.
    pub fn orders(&self) -> Vec<OrderTally> {
        self.tree.tally().counted_orders()
    }

    /// One gram's entry.
    #[inline]
    pub fn get<'a>(&'a self, gram: &'a [u8], now: u64) -> Option<Entry<'a>> {
        let record = self.tree.get(gram).filter(|record| record.is_live(now))?;
        Some(self.tree.codec().entry(gram, record))
    }

    /// Each gram's entry, in order; much faster than as many calls of [`Self::get`].
    pub fn get_many(&self, grams: &[&[u8]], now: u64, mut each: impl FnMut(Option<Entry>)) {
        let codec = self.tree.codec();
        self.tree.get_each(grams, |index, record| {
            let live = record.filter(|record| record.is_live(now));
            each(live.map(|record| codec.entry(grams[index], record)));
        });
    }

    /// Visits up to `count` entries that start with `prefix`, from `from` on, and hands over the
    /// live ones. If `each` breaks, that entry is the last. Returns the gram to go on from, unless
    /// there is none.
    pub fn scan(
        &self,
        from: &[u8],
        prefix: &[u8],
        count: usize,
        now: u64,
        mut each: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Option<Vec<u8>> {
        let (codec, mut left) = (self.tree.codec(), count.max(1));
        let resume = self.tree.scan(from.max(prefix), |gram, record| {
            if !prefix.is_empty() && !gram.starts_with(prefix) {
                return ControlFlow::Break(None);
            } else if left == 0 {
                return ControlFlow::Break(Some(gram.to_vec()));
            }
            left -= 1;
            if record.is_live(now) && each(codec.entry(gram, record)).is_break() {
                left = 0;
            }
            ControlFlow::Continue(())
        });
        resume.flatten()
    }

    /// One chunk of the live entries from `from` on, and the gram to go on from.
    pub fn dump(&self, from: &[u8], now: u64) -> (Vec<u8>, Option<Vec<u8>>) {
        self.dump_some(from, MAX_ENTRIES, now)
    }

    /// The same, of at most `count` entries.
    pub fn dump_some(&self, from: &[u8], count: usize, now: u64) -> (Vec<u8>, Option<Vec<u8>>) {
        let (codec, mut writer) = (self.tree.codec(), ChunkWriter::new(self.schema()));
        let mut visited = 0;
        let resume = self.tree.scan(from, |gram, record| {
            if writer.is_full() || visited == count.clamp(1, MAX_ENTRIES) {
                return ControlFlow::Break(gram.to_vec());
            }
            visited += 1;
            if record.is_live(now) {
                codec.push(&mut writer, gram, record);
            }
            ControlFlow::Continue(())
        });
        (writer.finish(), resume)
    }

    /// A time no later than the first deadline; `None` if no entry has a TTL.
    #[inline]
    pub fn earliest_deadline(&self) -> Option<u64> {
        self.tree.earliest_deadline()
    }

    /// Those of `grams` whose entries are there but due. It looks nothing up if nothing can be due.
    pub fn expired_among<'g>(
        &self,
        grams: impl IntoIterator<Item = &'g [u8]>,
        now: u64,
    ) -> Vec<&'g [u8]> {
        let mut expired = Vec::new();
        if self.earliest_deadline().is_some_and(|first| first <= now) {
            let grams: Vec<&[u8]> = grams.into_iter().collect();
            self.tree.get_each(&grams, |index, record| {
                if record.is_some_and(|record| !record.is_live(now)) {
                    expired.push(grams[index]);
                }
            });
        }
        expired
    }

    fn need_tokens(&self) -> Result<Tokens> {
        self.schema().tokens.ok_or(Error::NeedsTokens)
    }

    fn need_numbers(&self, what: &'static str) -> Result<()> {
        match self.schema().values {
            ValueKind::Bytes => Err(Error::NeedsNumbers(what)),
            _ => Ok(()),
        }
    }

    fn need_exact_grams(&self, what: &'static str) -> Result<()> {
        match self.schema().ids {
            None => Ok(()),
            Some(_) => Err(Error::NeedsExactGrams(what)),
        }
    }

    /// Offers the table's allocations to `relocate`, until `should_stop`. The next call goes on
    /// from there. True once all have been offered.
    ///
    /// # Safety
    ///
    /// `relocate` is given a pointer from the global allocator. It must return null and leave the
    /// allocation alone, or free it and return an equally large and aligned copy from the same
    /// allocator. It must not unwind.
    #[allow(unsafe_code)]
    pub unsafe fn defragment(
        &mut self,
        relocate: impl FnMut(*mut u8) -> *mut u8,
        should_stop: impl FnMut() -> bool,
    ) -> bool {
        // SAFETY: the caller makes the same promise.
        unsafe { self.tree.defragment(relocate, should_stop) }
    }
}
