//! The packed table: sorted, front-coded buckets under a B+ tree.

mod allocation;
mod bucket;
mod codebook;
mod language;
mod record;
mod shelf;
mod tally;
#[cfg(test)]
mod tests;
mod tree;
mod vector;
mod write;

pub use language::Pruned;
pub use tally::OrderTally;
pub use write::Merge;

use crate::chunk::ChunkWriter;
use crate::{Entry, Schema};
use tally::Tally;
use tree::Tree;

/// As `now`, hides no entry: for applying a primary's commands, and for saving.
pub const NO_CLOCK: u64 = 0;

/// A table in the `PACKED` layout.
///
/// It takes grams as stored (see [`Schema::stored`]). Reads take `now`, in Unix milliseconds, and
/// hide the entries that are due by then. Writes know no clock, so that they have the same outcome
/// on a replica: a primary first removes what [`Self::expired_among`] names. A write that fails
/// changes nothing.
///
/// ```
/// use ngram_store::{NO_CLOCK, PackedTable, Schema, Value};
///
/// let mut table = PackedTable::new(Schema::default());
/// table.set_many(&[(b"of the", Value::Int(7))])?;
/// table.increment(b"of the", Value::Int(2), None)?;
/// assert_eq!(table.get(b"of the", NO_CLOCK).unwrap().value, Value::Int(9));
/// # Ok::<(), ngram_store::Error>(())
/// ```
#[derive(Clone)]
pub struct PackedTable {
    schema: Schema,
    tree: Tree,
    tally: Tally,
}

/// A table's totals. Expired entries count until they are removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stats {
    pub entries: u64,
    /// Memory in use, with the allocator's rounding.
    pub bytes: u64,
    pub buckets: u64,
    /// Entries with a TTL.
    pub expiring: u64,
    /// The sum of the counts of an `INT` table.
    pub total: i128,
}

#[inline(always)]
fn is_live(entry: &Entry, now: u64) -> bool {
    now == NO_CLOCK || entry.deadline.is_none_or(|deadline| deadline > now)
}

impl PackedTable {
    /// An empty table.
    pub fn new(schema: Schema) -> Self {
        Self {
            schema,
            tree: Tree::new(schema.values),
            tally: Tally::new(schema),
        }
    }

    /// The settings that the table was made with.
    pub fn schema(&self) -> Schema {
        self.schema
    }

    /// How many entries there are.
    pub fn len(&self) -> u64 {
        self.tally.entries
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The totals, in O(1).
    pub fn stats(&self) -> Stats {
        Stats {
            entries: self.tally.entries,
            bytes: (size_of::<Self>() + self.tree.heap_bytes() + self.tally.heap_bytes()) as u64,
            buckets: self.tree.buckets() as u64,
            expiring: self.tally.expiring,
            total: self.tally.total,
        }
    }

    /// The orders that have entries, lowest first. Only an `INT` table with tokens and exact grams
    /// has any.
    pub fn orders(&self) -> Vec<OrderTally> {
        let orders = self.tally.orders.iter().copied();
        orders.filter(|tally| tally.entries > 0).collect()
    }

    /// One gram's entry.
    pub fn get<'a>(&'a self, gram: &'a [u8], now: u64) -> Option<Entry<'a>> {
        self.tree.get(gram).filter(|entry| is_live(entry, now))
    }

    /// Each gram's entry, in order; much faster than as many calls of [`Self::get`].
    pub fn get_many(&self, grams: &[&[u8]], now: u64, mut each: impl FnMut(Option<Entry>)) {
        (self.tree).get_each(grams, |entry| each(entry.filter(|e| is_live(e, now))));
    }

    /// Visits up to `count` entries that start with `prefix`, from `from` on, and hands over the
    /// live ones. Returns the gram to go on from, unless there is none.
    pub fn scan(
        &self,
        from: &[u8],
        prefix: &[u8],
        count: usize,
        now: u64,
        mut each: impl FnMut(Entry),
    ) -> Option<Vec<u8>> {
        let mut cursor = self.tree.cursor(from.max(prefix).to_vec());
        let mut left = count.max(1);
        loop {
            let entry = cursor.next()?;
            if !prefix.is_empty() && !entry.gram.starts_with(prefix) {
                return None;
            }
            if left == 0 {
                return Some(entry.gram.to_vec());
            }
            left -= 1;
            if is_live(&entry, now) {
                each(entry);
            }
        }
    }

    /// One chunk of the live entries from `from` on, and the gram to go on from.
    pub fn dump(&self, from: &[u8], now: u64) -> (Vec<u8>, Option<Vec<u8>>) {
        let mut cursor = self.tree.cursor(from.to_vec());
        let (mut writer, mut visited) = (ChunkWriter::new(self.schema), 0);
        while let Some(entry) = cursor.next() {
            if writer.is_full() || visited == crate::chunk::MAX_ENTRIES {
                return (writer.finish(), Some(entry.gram.to_vec()));
            }
            visited += 1;
            if is_live(&entry, now) {
                let pushed = writer.push(entry);
                pushed.expect("a table's entries are in order and within the limits");
            }
        }
        (writer.finish(), None)
    }

    /// A time no later than the first deadline; `None` if no entry has a TTL.
    pub fn earliest_deadline(&self) -> Option<u64> {
        (self.tally.expiring > 0).then(|| self.tree.earliest())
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
            let mut asked = grams.iter();
            self.tree.get_each(&grams, |entry| {
                let gram = asked.next();
                expired.extend(gram.filter(|_| entry.is_some_and(|e| !is_live(&e, now))));
            });
        }
        expired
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
