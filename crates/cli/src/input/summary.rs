//! What the user is told about a count file: all that was passed over, changed, or looks odd.

use std::collections::BTreeMap;

use super::dialect::Dialect;
use super::report::{Ledger, Report, several};
use super::rows::{Oddity, Outcome};
use super::shape::Shape;
use crate::error::quote;
use crate::{Result, totals};

/// Some rows that have an oddity.
#[derive(Clone, Copy)]
pub struct OddRows {
    pub first_line: u64,
    pub rows: u64,
}

impl OddRows {
    pub fn note(self, oddity: Oddity) -> String {
        let (verb, what) = match oddity {
            Oddity::Trimmed => (
                "trimmed",
                "with spaces at either end (--no-trim keeps them)",
            ),
            Oddity::Padded | Oddity::Undecided => {
                ("kept", "with spaces at either end (--trim removes them)")
            }
            Oddity::Empty => ("kept", "of no bytes at all"),
            Oddity::LineBreak => ("kept", "with a line break in quotes"),
            Oddity::Control => ("kept", "with a control character at either end"),
            Oddity::Quoted => (
                "kept",
                "with quotes as written (if they are CSV's, pass --format csv)",
            ),
            Oddity::Spaced => (
                "kept",
                "with spaces inside, where each space is a token (--ignore-spaces removes them)",
            ),
        };
        let (grams, line) = (several(self.rows, "gram"), self.first_line);
        format!("{verb} {grams} {what}, first on line {line}")
    }
}

/// What a file's blocks held, beyond what the ledger keeps.
pub struct Summary<'a> {
    dialect: &'a Dialect,
    /// The number of the line that the dialect's are counted from.
    first_line: u64,
    pub oddities: BTreeMap<Oddity, OddRows>,
    defaulted: u64,
    sum: f64,
    largest: totals::Row,
}

impl<'a> Summary<'a> {
    pub fn new(dialect: &'a Dialect, first_line: u64) -> Self {
        Self {
            dialect,
            first_line,
            oddities: BTreeMap::new(),
            defaulted: 0,
            sum: 0.0,
            largest: totals::Row::default(),
        }
    }

    pub fn add(&mut self, outcome: Outcome, ledger: &mut Ledger) -> Result<()> {
        for (oddity, line, rows) in outcome.oddities {
            let first = OddRows {
                first_line: ledger.line + line,
                rows: 0,
            };
            self.oddities.entry(oddity).or_insert(first).rows += rows;
        }
        self.defaulted += outcome.defaulted;
        self.sum += outcome.sum;
        if outcome.largest.amount > self.largest.amount {
            self.largest = outcome.largest;
            self.largest.line += ledger.line;
        }
        ledger.add(outcome.findings)
    }

    /// Writes the notes, unless a row of totals or a missing row shows that the file should not be loaded.
    pub fn close(self, ledger: &mut Ledger, report: &mut Report) -> Result<()> {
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
        let defaulted = several(self.defaulted, "row");
        let defaulted =
            (self.defaulted > 0).then(|| format!("gave the default count to {defaulted}"));
        let notes = self.dialect.notes.iter().map(|note| note.to_string());
        (ledger.notes).extend(
            self.heading_note()
                .into_iter()
                .chain(notes)
                .chain(defaulted),
        );
        let oddities = self.oddities.iter();
        (ledger.notes).extend(oddities.map(|(oddity, rows)| rows.note(*oddity)));
        report.defaulted += self.defaulted;
        report.trimmed += (self.oddities.get(&Oddity::Trimmed)).map_or(0, |odd| odd.rows);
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
