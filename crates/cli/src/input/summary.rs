//! What only the whole of a count file can show: a row of totals, or that rows are missing.

use super::dialect::Dialect;
use super::report::Ledger;
use super::rows::Outcome;
use super::shape::Shape;
use crate::error::quote;
use crate::{Result, totals};

/// What a file's blocks held, beyond what the ledger keeps.
pub struct Summary<'a> {
    dialect: &'a Dialect,
    /// The number of the line that the dialect's are counted from.
    first_line: u64,
    sum: f64,
    largest: totals::Row,
}

impl<'a> Summary<'a> {
    pub fn new(dialect: &'a Dialect, first_line: u64) -> Self {
        Self {
            dialect,
            first_line,
            sum: 0.0,
            largest: totals::Row::default(),
        }
    }

    pub fn add(&mut self, outcome: Outcome, ledger: &mut Ledger) -> Result<()> {
        self.sum += outcome.sum;
        if outcome.largest.amount > self.largest.amount {
            self.largest = outcome.largest;
            self.largest.line += ledger.line;
        }
        ledger.add(outcome.findings)
    }

    /// Writes the notes, unless a row of totals or a missing row shows that the file should not be loaded.
    pub fn close(self, ledger: &mut Ledger) -> Result<()> {
        self.refuse_totals(ledger)?;
        let rows = ledger.rows + ledger.skipped;
        if let Some(announced) = self.dialect.announced_rows().filter(|&all| all != rows) {
            let cause = format!(
                "this line announces {announced} rows, but the file has {rows}; pass --skip-lines {} to load them",
                self.first_line
            );
            return Err(ledger.refuse(self.first_line, cause));
        }
        ledger.heading_lines += self.dialect.heading.len() as u64;
        ledger.notes.extend(self.heading_note());
        (ledger.notes).extend(self.dialect.notes.iter().map(|note| note.to_string()));
        Ok(())
    }

    fn refuse_totals(&self, ledger: &Ledger) -> Result<()> {
        let (dialect, line, amount) = (self.dialect, self.largest.line, self.largest.amount);
        let (others, rows) = (self.sum - amount, ledger.rows.saturating_sub(1));
        let Some(gram) = self.largest.gram.as_ref().filter(|_| !dialect.certain) else {
            return Ok(());
        };
        // In its place in an export, `all` is a word like any other.
        let is_total = if self.largest.is_in_order && dialect.may_be_export {
            let is_last = line - self.first_line - dialect.heading.len() as u64 >= rows;
            is_last && dialect.declared.is_none() && totals::is_exact(gram, amount, others, rows)
        } else {
            totals::is_near(gram, amount, others, rows)
        };
        // `uniq -c` counts blank lines, of which double-spaced text has as many as of the rest.
        if !is_total || gram.is_empty() && dialect.shape == Shape::Uniq {
            return Ok(());
        }
        let (gram, format) = (quote(gram), dialect.shape.format());
        let cause = format!(
            "{gram} holds about the sum of the other rows, so it looks like a row of totals; \
             remove it, or pass {format} to load it as a gram"
        );
        Err(ledger.refuse(line, cause))
    }

    fn heading_note(&self) -> Option<String> {
        let (line, text) = self.dialect.heading.last()?;
        let (line, shown) = (self.first_line + *line as u64, quote(text));
        Some(match self.dialect.heading.len() {
            1 => format!("took line {line} for a heading: {shown}"),
            all => format!("took {all} lines for a heading, the last being line {line}: {shown}"),
        })
    }
}
