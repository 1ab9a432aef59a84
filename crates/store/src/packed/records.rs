//! A table's records as they are stored, for a model, which keeps more in each than a count.

use std::ops::ControlFlow;

use super::PackedTable;
use super::record::{NEVER, NO_CLOCK, Record};
use super::tree::{Change, TextRecords};
use crate::language::Texts;
use crate::statistics::Totals;

impl PackedTable {
    /// Hands over each gram's record, in order.
    pub(crate) fn get_records(&self, grams: &[&[u8]], mut each: impl FnMut(Option<&[u8]>)) {
        (self.tree).get_each(grams, |_, record| each(record.map(|record| record.value)));
    }

    /// Writes the records of `len` grams, in order. `write` gets a gram's index, its old record and
    /// an empty buffer for the new one. If it writes nothing, the entry is removed.
    pub(crate) fn edit_records<'g>(
        &mut self,
        len: usize,
        gram_at: impl Fn(usize) -> &'g [u8],
        write: impl FnMut(usize, Option<&[u8]>, &mut Vec<u8>),
    ) {
        (self.tree).edit(|editor| editor.edit_each(0..len, gram_at, lasting(write)));
    }

    /// The same, and much faster, for grams in strictly ascending order.
    pub(crate) fn merge_records<'g>(
        &mut self,
        len: usize,
        gram_at: impl Fn(usize) -> &'g [u8],
        write: impl FnMut(usize, Option<&[u8]>, &mut Vec<u8>),
    ) {
        (self.tree).edit(|editor| editor.merge_sorted(len, gram_at, lasting(write)));
    }

    /// Hands over the grams from `from` on with their records, until `each` breaks.
    pub(crate) fn scan_records(
        &self,
        from: &[u8],
        mut each: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) {
        self.tree
            .scan(from, |gram, record| each(gram, record.value));
    }

    /// A way to fetch the records of the texts' grams up to `order`. The table must have tokens.
    pub(crate) fn text_records<'a>(&'a self, texts: &'a Texts, order: usize) -> TextRecords<'a> {
        let tokens = self.schema().tokens.expect("a model has tokens");
        TextRecords::new(&self.tree, texts, tokens, order, NO_CLOCK)
    }

    pub(crate) fn model_totals(&self) -> std::borrow::Cow<'_, Totals> {
        (self.tree.model_totals()).map_or_else(Default::default, std::borrow::Cow::Borrowed)
    }

    pub(crate) fn model_totals_mut(&mut self) -> &mut Totals {
        self.tree.model_totals_mut()
    }
}

/// Stores what `write` writes, with no deadline, or removes the entry if that is nothing.
#[inline(always)]
fn lasting(
    mut write: impl FnMut(usize, Option<&[u8]>, &mut Vec<u8>),
) -> impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change {
    move |index, old, buffer| {
        write(index, old.map(|old| old.value), buffer);
        if buffer.is_empty() {
            Change::Remove
        } else {
            Change::Put(NEVER)
        }
    }
}
