//! Finds the header of a table, and which of its columns hold the gram and the value.

use std::collections::BTreeMap;

use ngram_store::{ValueKind, parse_integer};

use super::names;
use super::sample::{Sample, most};
use crate::error::quote;
use crate::input::fields::{self, Quoting};
use crate::input::number::is_number;
use crate::input::shape::Table;

/// The sample, split at one separator.
pub struct Grid {
    separator: u8,
    quoting: Quoting,
    kind: ValueKind,
    width: usize,
    header: Option<Record>,
    /// Those of the usual width that have a value somewhere.
    rows: Vec<Record>,
}

struct Record {
    line: usize,
    /// Without empty ones at the end.
    cells: Vec<Vec<u8>>,
    /// With them.
    width: usize,
    quoted: bool,
}

impl Record {
    fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| cell.trim_ascii())
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    /// pandas calls unnamed columns 0, 1 and so on, after the name of the index if it has one.
    fn is_pandas_header(&self, next: Option<&Record>, separator: u8) -> bool {
        let counts_up = |from: usize| {
            let mut columns = from..self.cells.len();
            columns.all(|column| parse_integer(self.cell(column)) == Some((column - from) as i64))
        };
        let is_csv = separator != b'\t';
        counts_up(1) && (self.cell(0).is_empty() || is_csv && names::is_gram(self.cell(0)))
            || counts_up(0) && is_csv && next.is_some_and(|next| !is_number(next.cell(0)))
    }
}

impl Grid {
    /// `csv` insists on CSV's quotes even between tabs or spaces. `wanted` is `--columns`.
    pub fn new(sample: &Sample, separator: u8, csv: bool, wanted: &[String]) -> Option<Self> {
        let mut records = split(sample, separator, Quoting::Csv);
        let mut quoting = Quoting::Csv;
        if !csv && matches!(separator, b'\t' | b' ') {
            // Grams may begin with quotes, so it takes a quoted header or number to show quoting.
            let literal = split(sample, separator, Quoting::None);
            let shows_quoting = |record: &Record| {
                record.quoted && !record.has_number() && record.line == records[0].line
            };
            let numbers_quoted =
                most(&records, Record::has_number) && !literal.iter().any(Record::has_number);
            let all_quoted = most(&records, |record| record.quoted);
            if !(all_quoted && (numbers_quoted || records.iter().any(shows_quoting))) {
                (records, quoting) = (literal, Quoting::None);
            }
        }
        // Only quotes, as R writes them, tell columns between spaces from the words of a gram.
        if separator == b' ' && wanted.is_empty() && !most(&records, |record| record.quoted) {
            return None;
        }
        let header = take_header(&mut records, sample.kind, separator, wanted);
        if sample.kind != ValueKind::Bytes {
            records.retain(Record::has_number);
        }
        let mut widths = BTreeMap::new();
        for record in &records {
            *widths.entry(record.cells.len()).or_insert(0) += 1;
        }
        // Of widths that are equally common, the least.
        let (&width, _) = widths.iter().rev().max_by_key(|(_, count)| **count)?;
        records.retain(|record| record.cells.len() == width);
        if header.is_some() && quoting == Quoting::None && separator == b'\t' {
            quoting = Quoting::Needed;
        }
        let mut grid = Self {
            separator,
            quoting,
            kind: sample.kind,
            width,
            header,
            rows: records,
        };
        grid.align_header();
        Some(grid)
    }

    /// Makes the header as wide as the table.
    fn align_header(&mut self) {
        let numbered = self.counts_up(0);
        let Some(header) = &mut self.header else {
            return;
        };
        // R gives the column of row numbers no name at all.
        if numbered && header.cells.len() + 1 == self.width {
            header.cells.insert(0, Vec::new());
            header.width += 1;
        }
        // A title may hold separators too, so only a real header outvotes the rows.
        if (header.cells.iter()).any(|name| names::value_rank(name).is_some()) {
            self.width = self.width.clamp(header.cells.len(), header.width);
        }
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn header_line(&self) -> Option<usize> {
        self.header.as_ref().map(|header| header.line)
    }

    /// The table, or why its columns are in doubt.
    pub fn table(&self, wanted: &[String]) -> Result<Table, String> {
        let wanted = wanted.iter().map(|name| self.column_called(name));
        let mut gram = wanted.collect::<Result<Vec<_>, _>>()?;
        let value = match gram.pop() {
            Some(value) => value,
            None => {
                let value = self.value_column()?;
                gram.push(self.gram_column(value)?);
                value
            }
        };
        Ok(Table {
            separator: self.separator,
            quoting: self.quoting,
            width: self.width,
            gram,
            value,
        })
    }

    fn name(&self, column: usize) -> &[u8] {
        self.header.as_ref().map_or(&[], |names| names.cell(column))
    }

    fn column_called(&self, wanted: &str) -> Result<usize, String> {
        let name = names::normal(wanted.as_bytes());
        let numbered = wanted.parse::<usize>().ok().and_then(|n| n.checked_sub(1));
        (numbered.filter(|&column| column < self.width))
            .or_else(|| (0..self.width).find(|&column| names::normal(self.name(column)) == name))
            .ok_or_else(|| {
                let all = self.list(&(0..self.width).collect::<Vec<_>>(), "and");
                format!("--columns names {wanted:?}, but the columns are {all}")
            })
    }

    fn is_numeric(&self, column: usize) -> bool {
        !most(&self.rows, |row| !is_number(row.cell(column)))
    }

    fn counts_up(&self, column: usize) -> bool {
        let numbers = self.rows.iter().map(|row| parse_integer(row.cell(column)));
        let mut steps = numbers
            .zip(0..)
            .map(|(number, row)| number?.checked_sub(row));
        let first = steps.next().flatten();
        matches!(first, Some(0 | 1)) && steps.all(|step| step == first)
    }

    fn is_index(&self, column: usize) -> bool {
        let named = self.header.is_some() && names::is_index(self.name(column));
        self.is_numeric(column) && (named || column == 0 && self.counts_up(column))
    }

    fn value_column(&self) -> Result<usize, String> {
        let rank = |column: &usize| names::value_rank(self.name(*column));
        let mut columns: Vec<usize> = (0..self.width).collect();
        columns.retain(|&column| self.kind == ValueKind::Bytes || self.is_numeric(column));
        if let Some(best) = columns.iter().filter_map(rank).min() {
            columns.retain(|column| rank(column) == Some(best));
        } else if self.width == 2 && columns.len() == 2 {
            columns.remove(0);
        } else if columns.len() > 1 {
            columns.retain(|&column| !self.is_index(column) && !names::is_gram(self.name(column)));
        }
        self.only(columns, "count")
    }

    fn gram_column(&self, value: usize) -> Result<usize, String> {
        let mut columns: Vec<usize> = (0..self.width).filter(|&other| other != value).collect();
        let narrowings: [&dyn Fn(usize) -> bool; 4] = [
            &|column| names::is_gram(self.name(column)),
            &|column| !self.is_index(column),
            &|column| !self.is_numeric(column),
            // What follows the count is a tag or a remark.
            &|column| column < value,
        ];
        for keep in narrowings {
            if columns.iter().any(|&column| keep(column)) {
                columns.retain(|&column| keep(column));
            }
        }
        match self.only(columns, "gram")? {
            column if self.rows.iter().all(|row| row.cell(column).is_empty()) => {
                Err(format!("column {} has no grams in it", column + 1))
            }
            // Only a name could show that numbers beside other numbers are the grams.
            column if self.is_index(column) && self.header.is_some() && self.width == 2 => {
                match self.counts_up(column) && !self.name(column).is_empty() {
                    true => Err("no column holds grams".to_owned()),
                    false => Ok(column),
                }
            }
            column => Ok(column),
        }
    }

    fn only(&self, columns: Vec<usize>, role: &str) -> Result<usize, String> {
        let doubt = match columns[..] {
            [column] => return Ok(column),
            [] => format!("no column holds the {role}"),
            _ => format!("the {role} could be column {}", self.list(&columns, "or")),
        };
        Err(format!(
            "{doubt}; choose with --columns GRAM,COUNT, by name or number \
             (--columns 1,2,3 joins two columns into the gram)"
        ))
    }

    fn list(&self, columns: &[usize], joiner: &str) -> String {
        const SHOWN: usize = 12;
        let shown = columns
            .iter()
            .take(SHOWN)
            .map(|&column| match self.name(column) {
                [] => format!("{}", column + 1),
                name => format!("{} ({})", column + 1, quote(name)),
            });
        shown.collect::<Vec<_>>().join(&format!(" {joiner} "))
    }
}

/// The records with two cells or more.
fn split(sample: &Sample, separator: u8, quoting: Quoting) -> Vec<Record> {
    let (mut records, mut fields) = (Vec::new(), Vec::new());
    sample.each_row(0, |line, text, end| {
        let Ok(row_end) = fields::split(text, end, separator, quoting, &mut fields) else {
            return end;
        };
        let width = fields.len();
        while fields
            .pop_if(|last| last.raw(text).trim_ascii().is_empty())
            .is_some()
        {}
        if fields.len() >= 2 {
            records.push(Record {
                line,
                cells: fields
                    .iter()
                    .map(|field| field.raw(text).to_vec())
                    .collect(),
                width,
                quoted: fields.iter().any(|field| field.quoted),
            });
        }
        row_end
    });
    records
}

/// Removes the header and all above it, and returns the header.
fn take_header(
    records: &mut Vec<Record>,
    kind: ValueKind,
    separator: u8,
    wanted: &[String],
) -> Option<Record> {
    let has = |record: &Record, test: &dyn Fn(&[u8]) -> bool| record.cells.iter().any(|c| test(c));
    let is_wanted = |cell: &[u8]| {
        !is_number(cell)
            && (wanted.iter()).any(|w| names::normal(w.as_bytes()) == names::normal(cell))
    };
    let is_named = |record: &Record| {
        has(record, &is_wanted)
            || has(record, &names::is_gram)
                && has(record, &|cell| names::value_rank(cell).is_some())
    };
    let first_row = match kind {
        ValueKind::Bytes => 0,
        _ => records.iter().position(Record::has_number)?,
    };
    let first = records.get(first_row)?;
    let is_header = match kind {
        ValueKind::Bytes => is_named(first),
        // Columns may be named for years, and the first row may be `word,5,n`.
        _ => {
            first_row == 0
                && (has(first, &is_wanted) || first.is_pandas_header(records.get(1), separator))
        }
    };
    let above = &records[..first_row];
    let header = match is_header {
        true => first_row,
        false => above
            .iter()
            .rposition(is_named)
            .or(first_row.checked_sub(1))?,
    };
    records.drain(..=header).next_back()
}
