//! Finds the header of a table, and which of its columns hold the gram and the value.

use std::collections::BTreeMap;

use ngram_store::ValueKind;

use super::names;
use super::sample::{Candidate, Sample, most};
use crate::error::quote;
use crate::input::fields::{self, Quoting};
use crate::input::number::{counts_up, is_number};
use crate::input::shape::{Columns, Format, Shape};

/// A line with two cells or more.
#[derive(Default)]
struct Record<'a> {
    line: usize,
    /// Trimmed, and without empty ones at the end.
    cells: Vec<&'a [u8]>,
    /// With the empty ones.
    width: usize,
    quoted: bool,
}

impl Record<'_> {
    fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).copied().unwrap_or_default()
    }

    fn has(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.cells.iter().any(|cell| test(cell))
    }

    fn has_number(&self) -> bool {
        self.has(is_number)
    }
}

/// The header, which may be empty, and the rows of the usual width.
struct Grid<'a> {
    header: Record<'a>,
    rows: Vec<Record<'a>>,
    width: usize,
}

/// The sample as a table. Spaces part columns only between quoted fields, or with `any_spaces`.
pub fn find(sample: &Sample, separator: u8, any_spaces: bool) -> Option<Candidate> {
    let (mut rows, mut quoting) = records(sample, separator);
    if separator == b' ' && !any_spaces && !most(&rows, |row| row.quoted) {
        return None;
    }
    let is_optional = sample.args.default_count.is_some();
    let has_counts =
        sample.kind != ValueKind::Bytes && (!is_optional || rows.iter().any(Record::has_number));
    let header = take_header(sample, &mut rows, separator, has_counts);
    let header_line = header.as_ref().map(|header| header.line);
    rows.retain(|row| !has_counts || row.has_number());
    // Where any line is a gram, a few that hold commas make no table.
    if is_optional
        && separator != b'\t'
        && header.is_none()
        && !(has_counts && 2 * rows.len() >= sample.filled().count())
    {
        return None;
    }
    if header.is_some() && quoting == Quoting::None && separator == b'\t' {
        quoting = Quoting::Needed;
    }
    let grid = Grid::new(header.unwrap_or_default(), rows)?;
    let (readings, doubt) = match &sample.args.columns[..] {
        [] => grid.readings(sample.kind, is_optional && !has_counts),
        wanted => grid.called(wanted).map_or_else(
            |doubt| (Vec::new(), Some(doubt)),
            |named| (vec![named], None),
        ),
    };
    let width = grid.width;
    let shapes = readings.into_iter().map(|(gram, value)| {
        Shape::Columns(Columns {
            separator,
            quoting,
            width,
            gram,
            value,
        })
    });
    let mut candidate = Candidate {
        shapes: shapes.collect(),
        doubt,
        header: header_line,
        score: grid.rows.len(),
    };
    if let Some(shape) = candidate
        .only_shape()
        .filter(|_| has_counts || !is_optional)
    {
        let rows = sample.fits(shape, header_line).len();
        candidate.score = rows
            + usize::from(
                rows > 0 && header_line.is_some_and(|line| names::is_header(sample.lines[line])),
            );
    }
    Some(candidate)
}

/// Between tabs or spaces a gram may begin with a quote. So there, quotes are CSV's only if the
/// user says so, or if the header or the numbers are quoted too.
fn records<'a>(sample: &Sample<'a>, separator: u8) -> (Vec<Record<'a>>, Quoting) {
    let quoted = split(sample, separator, Quoting::Csv);
    if matches!(separator, b',' | b';') || sample.args.format == Some(Format::Csv) {
        return (quoted, Quoting::Csv);
    }
    let literal = split(sample, separator, Quoting::None);
    let in_header = quoted
        .first()
        .is_some_and(|first| first.quoted && !first.has_number());
    let in_numbers = most(&quoted, Record::has_number) && !literal.iter().any(Record::has_number);
    match most(&quoted, |record| record.quoted) && (in_header || in_numbers) {
        true => (quoted, Quoting::Csv),
        false => (literal, Quoting::None),
    }
}

fn split<'a>(sample: &Sample<'a>, separator: u8, quoting: Quoting) -> Vec<Record<'a>> {
    let (mut records, mut fields) = (Vec::new(), Vec::new());
    sample.each_row(sample.body, |line, text, end| {
        let row_end = fields::split(text, end, separator, quoting, &mut fields);
        let mut cells: Vec<_> = fields
            .iter()
            .map(|field| field.raw(text).trim_ascii())
            .collect();
        while cells.pop_if(|last| last.is_empty()).is_some() {}
        if row_end.is_ok() && cells.len() >= 2 {
            let (width, quoted) = (fields.len(), fields.iter().any(|field| field.quoted));
            records.push(Record {
                line,
                cells,
                width,
                quoted,
            });
        }
        row_end.unwrap_or(end)
    });
    records
}

/// Removes the header and all above it, and returns the header.
fn take_header<'a>(
    sample: &Sample,
    records: &mut Vec<Record<'a>>,
    separator: u8,
    has_counts: bool,
) -> Option<Record<'a>> {
    let args = sample.args;
    let is_wanted = |cell: &[u8]| {
        !is_number(cell)
            && args
                .columns
                .iter()
                .any(|name| names::are_same(name.as_bytes(), cell))
    };
    let names_value = |record: &Record| record.has(|cell| names::value_rank(cell).is_some());
    let is_named = |record: &Record| {
        record.has(is_wanted)
            || record.has(names::is_gram)
                && (names_value(record) || !has_counts && args.default_count.is_some())
    };
    // pandas calls unnamed columns 0, 1 and so on, after the name of the index if it has one.
    let first = records.first()?;
    let numbered =
        |from: usize| first.cell(from) == b"0" && counts_up(first.cells[from..].iter().copied());
    let is_pandas = numbered(1)
        && (first.cell(0).is_empty() || separator != b'\t' && names::is_gram(first.cell(0)))
        || numbered(0)
            && separator != b'\t'
            && records.get(1).is_some_and(|next| !is_number(next.cell(0)));
    let may_be_row = args.skip_lines.is_none();
    let header = if first.has(is_wanted)
        || may_be_row
            && if has_counts {
                is_pandas
            } else {
                is_named(first)
            } {
        0
    } else {
        let above = &records[..records
            .iter()
            .position(Record::has_number)
            .filter(|_| has_counts)?];
        above
            .iter()
            .rposition(is_named)
            .or(above.len().checked_sub(1))?
    };
    records.drain(..=header).next_back()
}

/// The gram's columns and the value's.
type Reading = (Vec<usize>, usize);

impl<'a> Grid<'a> {
    fn new(header: Record<'a>, mut rows: Vec<Record<'a>>) -> Option<Self> {
        let mut widths = BTreeMap::new();
        rows.iter()
            .for_each(|row| *widths.entry(row.cells.len()).or_insert(0) += 1);
        // Of widths that are equally common, the least.
        let (&width, _) = widths.iter().rev().max_by_key(|(_, count)| **count)?;
        rows.retain(|row| row.cells.len() == width);
        let mut grid = Self {
            header,
            rows,
            width,
        };
        // R gives the column of row numbers no name at all.
        if grid.counts_up(0) && grid.header.cells.len() + 1 == width {
            grid.header.cells.insert(0, b"");
            grid.header.width += 1;
        }
        // A title may hold separators too, so only a real header outvotes the rows.
        if grid.header.has(|name| names::value_rank(name).is_some()) {
            grid.width = width.clamp(grid.header.cells.len(), grid.header.width);
        }
        Some(grid)
    }

    /// The columns that `--columns` gives by number or by name.
    fn called(&self, wanted: &[String]) -> Result<Reading, String> {
        let all: Vec<usize> = (0..self.width).collect();
        let columns = wanted.iter().map(|name| {
            let numbered = all.iter().find(|&column| name.parse() == Ok(column + 1));
            let named = || {
                all.iter()
                    .find(|&&column| names::are_same(self.header.cell(column), name.as_bytes()))
            };
            let unknown = || {
                format!(
                    "--columns names {name:?}, but the columns are {}",
                    self.list(&all, "and")
                )
            };
            numbered.or_else(named).copied().ok_or_else(unknown)
        });
        let mut gram = columns.collect::<Result<Vec<_>, _>>()?;
        let value = gram.pop().expect("--columns has two names or more");
        Ok((gram, value))
    }

    /// Every plausible reading, and what is in doubt unless there is just one.
    fn readings(&self, kind: ValueKind, lacks_values: bool) -> (Vec<Reading>, Option<String>) {
        let values = if lacks_values {
            vec![self.width]
        } else {
            self.value_columns(kind)
        };
        let (mut readings, mut doubt) = (Vec::new(), self.doubt(&values, "count"));
        for value in values {
            let mut grams = self.gram_columns(value);
            grams.truncate(if lacks_values { 1 } else { usize::MAX });
            doubt = doubt.or_else(|| self.doubt(&grams, "gram"));
            readings.extend(grams.iter().map(|&gram| (vec![gram], value)));
            readings.extend((grams.len() > 1).then_some((grams, value)));
        }
        (readings, doubt)
    }

    fn value_columns(&self, kind: ValueKind) -> Vec<usize> {
        let rank = |column: &usize| names::value_rank(self.header.cell(*column));
        let mut columns: Vec<usize> = (0..self.width).collect();
        columns.retain(|&column| kind == ValueKind::Bytes || self.is_numeric(column));
        if let Some(best) = columns.iter().filter_map(rank).min() {
            columns.retain(|column| rank(column) == Some(best));
        } else if self.width == 2 && columns.len() == 2 {
            columns.remove(0);
        } else if columns.len() > 1 {
            columns.retain(|&column| {
                !self.is_index(column) && !names::is_gram(self.header.cell(column))
            });
        }
        // Numbers that rise down the file are likelier to be ids than counts.
        let number = |row: &Record, column| ngram_store::parse_integer(row.cell(column));
        columns.sort_by_key(|&column| {
            (
                self.rows.is_sorted_by_key(|row| number(row, column)),
                column == 0,
            )
        });
        columns
    }

    fn gram_columns(&self, value: usize) -> Vec<usize> {
        let mut columns: Vec<usize> = (0..self.width).filter(|&other| other != value).collect();
        let narrowings: [&dyn Fn(usize) -> bool; 4] = [
            &|column| names::is_gram(self.header.cell(column)),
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
        let is_empty = |column| self.rows.iter().all(|row| row.cell(column).is_empty());
        let is_named_index = |column| {
            !self.header.cell(column).is_empty() && names::is_index(self.header.cell(column))
        };
        columns.retain(|&column| {
            !(is_empty(column) || is_named_index(column) && self.counts_up(column))
        });
        columns
    }

    fn is_numeric(&self, column: usize) -> bool {
        !most(&self.rows, |row| !is_number(row.cell(column)))
    }

    fn counts_up(&self, column: usize) -> bool {
        counts_up(self.rows.iter().map(|row| row.cell(column)))
    }

    fn is_index(&self, column: usize) -> bool {
        let is_named = self.header.width > 0 && names::is_index(self.header.cell(column));
        self.is_numeric(column) && (is_named || column == 0 && self.counts_up(column))
    }

    fn doubt(&self, columns: &[usize], role: &str) -> Option<String> {
        match columns {
            [_] => None,
            [] => Some(format!("no column holds the {role}")),
            _ => Some(format!(
                "the {role} could be column {}",
                self.list(columns, "or")
            )),
        }
    }

    fn list(&self, columns: &[usize], joiner: &str) -> String {
        let shown = columns
            .iter()
            .take(12)
            .map(|&column| match self.header.cell(column) {
                [] => format!("{}", column + 1),
                name => format!("{} ({})", column + 1, quote(name)),
            });
        shown.collect::<Vec<_>>().join(&format!(" {joiner} "))
    }
}
