//! Decides whether the spaces around grams are padding or part of them.
//!
//! `otter ,5` is a slip of the hand, but a table of characters holds `t`, ` t` and `t ` as three
//! grams, perhaps a million rows apart. So such rows are set aside until all have been read, and
//! are then trimmed only if that neither merges two grams nor empties one. The exception is a
//! file that pads nearly every row, which is laid out in columns and may well repeat its grams.

use ngram_store::{Entry, Schema};

use super::oddity::Oddity;
use super::report::Report;
use crate::sort::{Sorted, Sorter};
use crate::{Result, Watch};

pub struct Padding {
    schema: Schema,
    /// The undecided rows of all the files, with their grams as written.
    undecided: Sorter,
    /// Each file with padded rows: its place in the report, their first line and number, and
    /// whether it is laid out in columns.
    files: Vec<(usize, (u64, u64), bool)>,
    has_blank_gram: bool,
}

impl Padding {
    pub fn new(sorter: &Sorter, schema: Schema) -> Self {
        Self {
            schema,
            undecided: sorter.small(),
            files: Vec::new(),
            has_blank_gram: false,
        }
    }

    /// Takes the rows that one file set aside, given its place in the report and all its rows.
    pub fn add(
        &mut self,
        mut set_aside: Sorted,
        padded: (u64, u64),
        (file, rows): (usize, u64),
        sorter: &mut Sorter,
        watch: Watch,
    ) -> Result<()> {
        let mut has_blank_gram = false;
        while let Some(entry) = set_aside.next_entry()? {
            has_blank_gram |= entry.gram.trim_ascii().is_empty();
        }
        self.has_blank_gram |= has_blank_gram;
        let is_in_columns = !has_blank_gram && 4 * padded.1 > 3 * rows;
        self.files.push((file, padded, is_in_columns));
        if is_in_columns {
            return copy(&mut set_aside, true, self.schema, sorter, watch);
        }
        let undecided = &mut self.undecided;
        copy(&mut set_aside, false, Schema::default(), undecided, watch)
    }

    /// All the entries, given the sorter that has the rest.
    pub fn finish(self, sorter: Sorter, report: &mut Report, watch: Watch) -> Result<Sorted> {
        let (mut trimmed, mut kept) = (sorter.small(), sorter.small());
        let mut sorted = sorter.finish_watched(watch)?;
        let mut is_padding = true;
        if self.files.iter().any(|(.., is_in_columns)| !is_in_columns) {
            let mut written = self.undecided.finish_watched(watch)?;
            copy(&mut written, true, self.schema, &mut trimmed, watch)?;
            let mut chosen = trimmed.finish_watched(watch)?;
            is_padding = !self.has_blank_gram
                && chosen.count_entries(watch)? == written.count_entries(watch)?
                && !sorted.meets(&mut chosen, watch)?;
            if !is_padding {
                copy(&mut written, false, self.schema, &mut kept, watch)?;
                chosen = kept.finish_watched(watch)?;
            }
            sorted.absorb(chosen)?;
        }
        for (file, padded, is_in_columns) in self.files {
            let mut oddity = Oddity::Padded;
            if is_padding || is_in_columns {
                (report.trimmed, oddity) = (report.trimmed + padded.1, Oddity::Trimmed);
            }
            report.files[file].notes.push(oddity.note(padded));
        }
        Ok(sorted)
    }
}

/// Sorts all of a stream again, with its grams perhaps trimmed and then stored as `schema` does.
fn copy(
    from: &mut Sorted,
    trims: bool,
    schema: Schema,
    to: &mut Sorter,
    watch: Watch,
) -> Result<()> {
    from.restart()?;
    while let Some(Entry { gram, value, .. }) = from.next_entry()? {
        watch.check()?;
        let gram = if trims { gram.trim_ascii() } else { gram };
        to.push(&schema.stored(gram), value)?;
    }
    Ok(())
}
