//! What the user is told about a count file: all that was passed over, changed, or looks odd.

use std::collections::BTreeMap;

use super::dialect::Dialect;
use super::report::{Ledger, Report, several};
use super::rows::{Oddity, Outcome};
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
    oddities: BTreeMap<Oddity, OddRows>,
    defaulted: u64,
    sum: f64,
    last_row: Option<(u64, Vec<u8>, f64)>,
}

impl<'a> Summary<'a> {
    pub fn new(dialect: &'a Dialect, first_line: u64) -> Self {
        Self {
            dialect,
            first_line,
            oddities: BTreeMap::new(),
            defaulted: 0,
            sum: 0.0,
            last_row: None,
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
        if outcome.findings.rows > 0 {
            self.last_row =
                (outcome.last_row).map(|(line, gram, amount)| (ledger.line + line, gram, amount));
        }
        ledger.add(outcome.findings)
    }

    /// Removes rows that someone else will report.
    pub fn take(&mut self, oddity: Oddity) -> Option<OddRows> {
        self.oddities.remove(&oddity)
    }

    /// Writes the notes, unless the last row shows that the file should not be loaded.
    pub fn close(self, ledger: &mut Ledger, report: &mut Report) -> Result<()> {
        self.refuse_totals(ledger)?;
        ledger.heading_lines += self.dialect.heading.len() as u64;
        ledger.notes.extend(self.heading_note(ledger.rows));
        ledger
            .notes
            .extend(self.dialect.notes.iter().map(|note| note.to_string()));
        if self.defaulted > 0 {
            let rows = several(self.defaulted, "row");
            ledger
                .notes
                .push(format!("gave the default count to {rows}"));
        }
        let oddities = self.oddities.iter();
        (ledger.notes).extend(oddities.map(|(oddity, rows)| rows.note(*oddity)));
        report.defaulted += self.defaulted;
        report.trimmed += self
            .oddities
            .get(&Oddity::Trimmed)
            .map_or(0, |odd| odd.rows);
        Ok(())
    }

    fn refuse_totals(&self, ledger: &Ledger) -> Result<()> {
        match &self.last_row {
            Some((line, gram, amount))
                if !self.dialect.certain
                    && totals::is_total(gram, *amount, self.sum - amount, ledger.rows - 1) =>
            {
                let cause = format!(
                    "{} holds the sum of the rows above it, so it looks like a row of totals; \
                     remove it, or pass {} to load it as a gram",
                    quote(gram),
                    self.dialect.shape.format()
                );
                Err(ledger.refuse(*line, cause))
            }
            _ => Ok(()),
        }
    }

    fn heading_note(&self, rows: u64) -> Option<String> {
        if let Some(announced) = self.dialect.announced_rows() {
            return (announced != rows)
                .then(|| format!("its first line announces {announced} rows, but it has {rows}"));
        }
        let (line, text) = self.dialect.heading.last()?;
        let (line, shown) = (self.first_line + *line as u64, quote(text));
        let is_one_word = !text
            .trim_ascii()
            .iter()
            .any(|byte| b" \t,;#.=".contains(byte));
        let advice = if is_one_word {
            "; if it is a gram with no count, pass --default-count N"
        } else {
            ""
        };
        Some(match self.dialect.heading.len() {
            1 => format!("took line {line} for a heading: {shown}{advice}"),
            lines => format!(
                "took {lines} lines for a heading, the last being line {line}: {shown}{advice}"
            ),
        })
    }
}
