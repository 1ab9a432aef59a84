//! Compaction, as callers see it. A table never compacts itself during a write: its owner asks whether
//! that is due, and takes the steps when it has the time.

use super::PackedTable;
use super::tree::{Cause, Pressure};

impl PackedTable {
    /// Whether a compaction is running, or would start under this pressure.
    #[inline(always)]
    pub fn needs_compaction(&self, pressure: Pressure) -> bool {
        self.is_compacting() || self.tree.cause_to_compact(pressure).is_some()
    }

    /// Whether one has started and not ended.
    #[inline(always)]
    pub fn is_compacting(&self) -> bool {
        self.tree.is_compacting()
    }

    /// Starts a compaction that packs every entry anew, however little is wasted.
    pub fn request_compaction(&mut self) {
        (self.tree).edit(|editor| editor.start_compaction(Cause::Request));
    }

    /// Takes one step of a compaction, which it starts if one is due. A step takes about half a
    /// millisecond. A new lexicon is made only if it fits in `room` bytes beside the old one.
    /// Returns whether the compaction goes on.
    ///
    /// ```
    /// # use ngram_store::{PackedTable, Pressure, Schema};
    /// # let mut table = PackedTable::new(Schema::default());
    /// while table.compact_some(Pressure::Quiet, || u64::MAX) {}
    /// assert!(!table.is_compacting());
    /// ```
    pub fn compact_some(&mut self, pressure: Pressure, room: impl FnOnce() -> u64) -> bool {
        let cause = self.tree.cause_to_compact(pressure);
        if self.is_compacting() {
            self.tree.edit(|editor| editor.compact_some(room));
        } else if let Some(cause) = cause {
            self.tree.edit(|editor| editor.start_compaction(cause));
        }
        self.is_compacting()
    }

    /// A number that each write changes, and no compaction does.
    pub fn changes(&self) -> u64 {
        self.tree.changes()
    }
}
