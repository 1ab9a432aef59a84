//! Learning and forgetting: changing the counts of some grams, and keeping every statistic exact.
//!
//! A rise in a gram's count has at most two further effects:
//!
//! 1. If the gram is new, its suffix has been seen after one more token, so the suffix's adjusted
//!    count rises by 1. A gram that [adjusts to its count](Model::adjusts_to_count) rises itself.
//! 2. Where an adjusted count rose, the context's summary of its continuations changes.
//!
//! A fall has the opposite effects, where a gram that is gone stands for one that is new.
//!
//! Neither depends on which gram comes first. So the model is the same in whatever order it learns
//! sentences, and another model can be merged into it a chunk at a time. Part-way through a merge,
//! a suffix or context whose own chunk is still to come is an entry with a count of 0.

use foldhash::{HashMap, HashMapExt};

use super::Model;
use crate::chunk::Chunk;
use crate::language::{TextError, TextGrams, TextRules};
use crate::statistics::{Continuations, Statistics};
use crate::{Error, PackedTable, Result, ValueKind};

impl PackedTable {
    /// Teaches a model some texts, and returns how many grams they have, with the markers.
    /// `order` must be the model's.
    pub fn learn(
        &mut self,
        order: usize,
        texts: &[&[u8]],
    ) -> std::result::Result<usize, TextError> {
        let grams = TextGrams::new(TextRules::of(self.schema())?, order, texts)?;
        self.learn_grams(&grams)?;
        Ok(grams.len())
    }

    pub(crate) fn learn_grams(&mut self, grams: &TextGrams) -> Result<()> {
        self.add_to_grams(grams, 1)
    }

    pub(crate) fn forget_grams(&mut self, grams: &TextGrams) -> Result<()> {
        self.add_to_grams(grams, -1)
    }

    fn add_to_grams(&mut self, grams: &TextGrams, times: i64) -> Result<()> {
        let (model, texts) = (Model::of(self.schema())?, &grams.texts);
        let mut lesson = Lesson::new(model, grams.len());
        // Grams that start with the same token go together, as they do in the table.
        for first in 0..texts.len() {
            for order in 1..=texts.longest_from(first, model.order) {
                lesson.add(texts.gram(first + order - 1, order), order, times);
            }
        }
        lesson.teach(self).map(drop)
    }

    /// Adds the counts in another model's chunk, and returns how many of its grams are new. The
    /// chunk's other statistics hold for that model alone, so they are worked out afresh.
    pub(super) fn learn_chunk(&mut self, model: Model, chunk: &Chunk) -> Result<usize> {
        let mut lesson = Lesson::new(model, 3 * chunk.len());
        for (index, entry) in chunk.entries().enumerate() {
            let (record, order) = chunk.record(index);
            match Statistics::of(record).count {
                0 => {}
                times => lesson.add(entry.gram, order, times as i64),
            }
        }
        lesson.ascending = lesson.changes.len();
        lesson.teach(self)
    }
}

/// The changes of one command. They are all worked out before the first is written, so that a
/// failure changes nothing, and each gram is read and written once however often it is touched.
struct Lesson<'a> {
    model: Model,
    changes: Vec<Change<'a>>,
    /// Each gram's index in `changes`.
    indexes: HashMap<&'a [u8], usize>,
    /// How many of the changes have had their statistics read from the table.
    read: usize,
    /// How many of the first changes are in ascending order, and so can be merged as a run.
    ascending: usize,
}

struct Change<'a> {
    gram: &'a [u8],
    order: usize,
    /// The table's, with the changes so far to the continuations alone.
    statistics: Statistics,
    added_count: i64,
    added_adjusted: i64,
}

impl<'a> Lesson<'a> {
    fn new(model: Model, expected_grams: usize) -> Self {
        Self {
            model,
            changes: Vec::with_capacity(expected_grams),
            indexes: HashMap::with_capacity(expected_grams),
            read: 0,
            ascending: 0,
        }
    }

    fn add(&mut self, gram: &'a [u8], order: usize, times: i64) {
        let index = self.index_of(gram, order);
        self.changes[index].added_count += times;
    }

    fn index_of(&mut self, gram: &'a [u8], order: usize) -> usize {
        *self.indexes.entry(gram).or_insert_with(|| {
            self.changes.push(Change {
                gram,
                order,
                statistics: Statistics::default(),
                added_count: 0,
                added_adjusted: 0,
            });
            self.changes.len() - 1
        })
    }

    /// Changes the table, and returns how many of the added grams it had not seen.
    fn teach(mut self, table: &mut PackedTable) -> Result<usize> {
        self.read_statistics(table);
        let falls_below_zero =
            |change: &Change| change.statistics.count as i64 + change.added_count < 0;
        if self.changes.iter().any(falls_below_zero) {
            return Err(Error::NotCounted);
        }
        let new = self.adjust_counts();
        self.update_contexts(table);
        self.write(table).map(|()| new)
    }

    /// Reads the statistics of the grams that have come up since the last call.
    fn read_statistics(&mut self, table: &PackedTable) {
        let unread = &mut self.changes[self.read..];
        let grams: Vec<&[u8]> = unread.iter().map(|change| change.gram).collect();
        let mut unread = unread.iter_mut();
        table.get_records(&grams, |record| {
            if let (Some(change), Some(record)) = (unread.next(), record) {
                change.statistics = Statistics::of(record);
            }
        });
        self.read = self.changes.len();
    }

    /// Returns how many grams are new.
    fn adjust_counts(&mut self) -> usize {
        let mut new = 0;
        for index in 0..self.changes.len() {
            let change = &mut self.changes[index];
            let (gram, order) = (change.gram, change.order);
            if self.model.adjusts_to_count(gram, order) {
                change.added_adjusted += change.added_count;
            }
            let (was_seen, is_seen) = (change.statistics.count > 0, change.outcome().count > 0);
            new += usize::from(!was_seen);
            if is_seen != was_seen && order > 1 {
                let suffix = self.index_of(self.model.suffix(gram), order - 1);
                self.changes[suffix].added_adjusted += if is_seen { 1 } else { -1 };
            }
        }
        new
    }

    fn update_contexts(&mut self, table: &PackedTable) {
        let mut adjusted = Vec::with_capacity(self.changes.len());
        for index in 0..self.changes.len() {
            let Change { gram, order, .. } = self.changes[index];
            if self.changes[index].added_adjusted != 0 && order > 1 {
                adjusted.push((index, self.index_of(self.model.context(gram), order - 1)));
            }
        }
        self.read_statistics(table);
        for (index, context) in adjusted {
            let change = &self.changes[index];
            let (old, new) = (change.statistics.adjusted, change.outcome().adjusted);
            let continuations = &mut self.changes[context].statistics.continuations;
            continuations.remove(old);
            continuations.add(new);
        }
    }

    fn write(&mut self, table: &mut PackedTable) -> Result<()> {
        for change in &mut self.changes {
            if !self.model.can_continue(change.gram, change.order) {
                change.statistics.continuations = Continuations::UNUSED;
            }
            if !change.outcome().is_within_limits() {
                return Err(Error::Overflow(ValueKind::Int));
            }
        }
        let changes = &self.changes;
        let (run, rest) = changes.split_at(self.ascending);
        table.merge_records(
            run.len(),
            |index| run[index].gram,
            |index, _, record| run[index].write(self.model, record),
        );
        table.edit_records(
            rest.len(),
            |index| rest[index].gram,
            |index, _, record| rest[index].write(self.model, record),
        );
        let totals = table.model_totals_mut();
        for change in changes {
            let (old, new) = (change.statistics.adjusted, change.outcome().adjusted);
            totals.replace(change.order, old, new);
        }
        Ok(())
    }
}

impl Change<'_> {
    fn outcome(&self) -> Statistics {
        // A client's chunks may hold an adjusted count that is too low, so none goes below 0.
        Statistics {
            count: self
                .statistics
                .count
                .saturating_add_signed(self.added_count),
            adjusted: self
                .statistics
                .adjusted
                .saturating_add_signed(self.added_adjusted),
            continuations: self.statistics.continuations,
        }
    }

    /// Writes nothing for a gram that is forgotten. Part-way through a merge, one with a count of 0
    /// may still be the suffix or the context of another.
    fn write(&self, model: Model, record: &mut Vec<u8>) {
        let outcome = self.outcome();
        let is_forgotten = outcome.count == 0
            && outcome.adjusted == 0
            && (outcome.continuations.sum() == 0 || !model.can_continue(self.gram, self.order));
        if !is_forgotten {
            outcome.write(record);
        }
    }
}
