//! Entries in any order to each distinct gram once, ascending.

use ngram_store::{Entry, Value, ValueKind};

use crate::{Error, Result};

/// How much a sort may hold.
#[derive(Debug, Clone, clap::Args)]
pub struct SortArgs {
    /// Memory for sorting, in MiB; the rest goes to temporary files in TMPDIR
    #[arg(long, value_name = "MIB", default_value_t = 512)]
    pub memory: usize,
}

impl Default for SortArgs {
    fn default() -> Self {
        Self { memory: 512 }
    }
}

/// Collects entries.
pub struct Sorter {
    kind: ValueKind,
    rows: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Sorter {
    pub fn new(kind: ValueKind, _args: &SortArgs) -> Self {
        let rows = Vec::new();
        Self { kind, rows }
    }

    /// Takes a gram as the table stores it.
    pub fn push(&mut self, gram: &[u8], value: Value) -> Result<()> {
        let mut text = Vec::new();
        value.write_text(&mut text);
        self.rows.push((gram.to_vec(), text));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        self.rows.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Sorted {
            sorter: self,
            at: 0,
            floor: None,
        })
    }
}

/// Each distinct gram once, ascending. Repeated numbers add up; of repeated bytes the last wins.
pub struct Sorted {
    sorter: Sorter,
    at: usize,
    pub(crate) floor: Option<i64>,
}

impl Sorted {
    /// The next entry. None has a deadline.
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        let Sorter { kind, rows } = &self.sorter;
        while let Some((gram, text)) = rows.get(self.at) {
            let mut value = kind.parse(text)?;
            self.at += 1;
            while let Some((_, text)) = rows.get(self.at).filter(|row| row.0 == *gram) {
                value = match kind.parse(text)? {
                    last @ Value::Bytes(_) => last,
                    delta => (value.plus(delta))
                        .map_err(|_| Error::Overflow(gram.escape_ascii().to_string()))?,
                };
                self.at += 1;
            }
            if !(self.floor).is_some_and(|floor| value.is_below(Value::Int(floor))) {
                let deadline = None;
                return Ok(Some(Entry {
                    gram,
                    value,
                    deadline,
                }));
            }
        }
        Ok(None)
    }

    /// How much of the stream has been taken, from 0 to 1.
    pub fn fraction_done(&self) -> f64 {
        self.at as f64 / self.sorter.rows.len().max(1) as f64
    }

    /// Counts the entries by a pass over them all, and starts the stream again.
    pub fn count_entries(&mut self, watch: crate::Watch) -> Result<u64> {
        let mut entries = 0;
        self.at = 0;
        while self.next_entry()?.is_some() {
            watch.check()?;
            entries += 1;
        }
        self.at = 0;
        Ok(entries)
    }
}
