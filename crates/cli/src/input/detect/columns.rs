//! Finds which of a table's columns hold the gram and the value.

use std::collections::BTreeMap;

use ngram_store::{ValueKind, parse_integer};

use super::header::{self, COUNTS, GRAMS, RANKS, WEIGHTS};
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
    has_number: bool,
}

struct Column<'a> {
    number: usize,
    /// `None` in a table with no header.
    name: Option<&'a [u8]>,
    cells: Vec<&'a [u8]>,
}

/// The sample as a table. Spaces part columns only between quoted fields, or with `any_spaces`.
pub fn find(sample: &Sample, separator: u8, any_spaces: bool) -> Option<Candidate> {
    let (mut rows, mut quoting) = records(sample, separator);
    if separator == b' ' && !any_spaces && !most(&rows, |row| row.quoted) {
        return None;
    }
    let is_row = |row: &Record| {
        row.line >= sample.body && (row.has_number || sample.kind == ValueKind::Bytes)
    };
    let is_header = |row: &Record| {
        Some(row.line) == sample.header || header::names_both(sample.lines[row.line])
    };
    let names = (rows.drain(..rows.iter().position(is_row)?)).max_by_key(is_header);
    rows.retain(is_row);
    // Where any line is a gram, a few that hold commas make no table.
    let are_few = separator != b'\t' && names.is_none() && 2 * rows.len() < sample.filled().count();
    if are_few && sample.args.default_count.is_some() {
        return None;
    }
    if names.is_some() && quoting == Quoting::None && separator == b'\t' {
        quoting = Quoting::Needed;
    }
    let all = transpose(names.unwrap_or_default(), &rows);
    let shape = |gram: &[&Column], value: &Column| {
        let gram = gram.iter().map(|column| column.number).collect();
        let (width, value) = (all.len(), value.number);
        Shape::Columns(Columns {
            width,
            gram,
            value,
            ..Columns::pair(separator, quoting)
        })
    };
    let mut found = Candidate::default();
    if sample.args.columns.is_empty() {
        let values = value_columns(&all, sample.kind);
        found.doubt = doubt(&values, "count");
        for value in values {
            let grams = gram_columns(&all, value.number);
            found.doubt = found.doubt.or_else(|| doubt(&grams, "gram"));
            let joined = (grams.len() > 1).then_some(&grams[..]);
            (found.shapes).extend(grams.chunks(1).chain(joined).map(|gram| shape(gram, value)));
        }
    } else {
        let wanted = sample.args.columns.iter().map(|name| called(&all, name));
        match wanted.collect::<Result<Vec<_>, _>>() {
            Ok(mut gram) => (found.shapes).extend(gram.pop().map(|value| shape(&gram, value))),
            Err(unknown) => found.doubt = Some(unknown),
        }
    }
    found.rows = match found.is_sure() {
        true => sample.fits(&found.shapes[0]).len(),
        false => all[0].cells.len(),
    };
    Some(found)
}

/// A table with no counts, which only tabs or a header can show. Counts may follow its columns.
pub fn countless(sample: &Sample) -> Option<Candidate> {
    sample.args.default_count.as_ref()?;
    let first = sample.filled().next().map(|(number, _)| number);
    let first = sample.lines[sample.header.or(first)?];
    let (separator, width) = (fields::separator_in(first), fields::cells(first).count());
    let gram = fields::cells(sample.header_text()).position(|name| header::is(GRAMS, name));
    let is_tab = separator == b'\t';
    let mut columns = Columns::pair(separator, if is_tab { Quoting::None } else { Quoting::Csv });
    (columns.width, columns.gram, columns.value) = (width + 1, vec![gram.unwrap_or(0)], width);
    let is_table = is_tab || separator != b' ' && sample.header.is_some();
    is_table.then(|| Candidate::of(Shape::Columns(columns), 0))
}

/// Between tabs or spaces a gram may begin with a quote. So there, quotes are CSV's only if the
/// user says so, or if the header or the numbers are quoted too.
fn records<'a>(sample: &Sample<'a>, separator: u8) -> (Vec<Record<'a>>, Quoting) {
    let [quoted, literal] = [Quoting::Csv, Quoting::None].map(|quoting| {
        let (mut records, mut fields) = (Vec::new(), Vec::new());
        sample.each_row(sample.header.unwrap_or(sample.body), |line, text, end| {
            let row_end = fields::split(text, end, separator, quoting, &mut fields);
            let mut cells = Vec::from_iter(fields.iter().map(|field| field.raw(text).trim_ascii()));
            while cells.pop_if(|last| last.is_empty()).is_some() {}
            if row_end.is_ok() && cells.len() >= 2 {
                let (width, quoted) = (fields.len(), fields.iter().any(|field| field.quoted));
                let has_number = cells.iter().any(|cell| is_number(cell));
                records.push(Record {
                    line,
                    cells,
                    width,
                    quoted,
                    has_number,
                });
            }
            row_end.unwrap_or(end)
        });
        records
    });
    let is_said = matches!(separator, b',' | b';') || sample.args.format == Some(Format::Csv);
    let is_above = |row: &&Record| row.line < sample.body || !row.has_number;
    let in_header = quoted.iter().take_while(is_above).any(|row| row.quoted);
    let in_numbers =
        most(&quoted, |row| row.has_number) && !literal.iter().any(|row| row.has_number);
    match is_said || most(&quoted, |row| row.quoted) && (in_header || in_numbers) {
        true => (quoted, Quoting::Csv),
        false => (literal, Quoting::None),
    }
}

/// The columns of the rows that have the usual width.
fn transpose<'a>(mut names: Record<'a>, rows: &[Record<'a>]) -> Vec<Column<'a>> {
    let mut widths = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        widths.entry(row.cells.len()).or_default().push(row);
    }
    let usual = widths.into_iter().rev().max_by_key(|(_, rows)| rows.len());
    let (mut width, rows) = usual.unwrap_or_default();
    let cell = |row: &Record<'a>, number: usize| row.cells.get(number).copied().unwrap_or_default();
    let cells = |number| Vec::from_iter(rows.iter().map(|row| cell(row, number)));
    // R gives the column of row numbers no name at all.
    if counts_up(&cells(0)) && names.cells.len() + 1 == width {
        names.cells.insert(0, b"");
        names.width += 1;
    }
    // A title may hold separators too, so only a real header outvotes the rows.
    if names.cells.iter().any(|name| header::is_value(name)) {
        width = width.clamp(names.cells.len(), names.width);
    }
    let column = |number| Column {
        number,
        name: (names.width > 0).then(|| cell(&names, number)),
        cells: cells(number),
    };
    (0..width).map(column).collect()
}

impl Column<'_> {
    fn is(&self, names: &str) -> bool {
        self.name.is_some_and(|name| header::is(names, name))
    }

    fn is_numeric(&self) -> bool {
        !most(&self.cells, |cell| !is_number(cell))
    }

    fn is_index(&self) -> bool {
        let is_named = self.name == Some(b"") || self.is(RANKS);
        self.is_numeric() && (is_named || self.number == 0 && counts_up(&self.cells))
    }
}

/// Applies each test in turn, but for one that would leave no column.
fn narrow(columns: &mut Vec<&Column>, tests: &[&dyn Fn(&Column) -> bool]) {
    for test in tests {
        if columns.iter().any(|column| test(column)) {
            columns.retain(|column| test(column));
        }
    }
}

fn value_columns<'a>(all: &'a [Column], kind: ValueKind) -> Vec<&'a Column<'a>> {
    let mut columns = Vec::from_iter(all);
    columns.retain(|column| kind == ValueKind::Bytes || column.is_numeric());
    // Beside counts that fall down the file, as `ngram discover` writes them, fractions are scores.
    let falls = |column: &Column| {
        let counts = Vec::from_iter(column.cells.iter().rev().map(|cell| parse_integer(cell)));
        counts.is_sorted() && counts.first().is_some_and(Option::is_some)
    };
    let has_counts = kind == ValueKind::Int && columns.iter().any(|it| it.number > 0 && falls(it));
    narrow(
        &mut columns,
        &[
            &|column| column.is(COUNTS),
            &|column| column.is(WEIGHTS),
            &|column| all.len() == 2 && column.number == 1,
            &|column| !column.is_index() && !column.is(GRAMS),
            &|column| !has_counts || !column.cells.iter().all(|cell| cell.contains(&b'.')),
        ],
    );
    // Numbers that rise down the file are likelier to be ids than counts, so they are offered last.
    let rises = |column: &Column| column.cells.is_sorted_by_key(|cell| parse_integer(cell));
    columns.sort_by_key(|column| (rises(column), column.number == 0));
    columns
}

fn gram_columns<'a>(all: &'a [Column], value: usize) -> Vec<&'a Column<'a>> {
    let mut columns = Vec::from_iter(all.iter().filter(|column| column.number != value));
    narrow(
        &mut columns,
        &[
            &|column| column.is(GRAMS),
            &|column| !column.is_index(),
            &|column| !column.is_numeric(),
            // What follows the count is a tag or a remark.
            &|column| column.number < value,
        ],
    );
    columns.retain(|column| {
        column.cells.len() == 1 || column.cells.iter().any(|cell| !cell.is_empty())
    });
    columns.retain(|column| !(column.is(RANKS) && counts_up(&column.cells)));
    columns
}

/// The column that `--columns` gives by number or by name.
fn called<'a>(all: &'a [Column], wanted: &str) -> Result<&'a Column<'a>, String> {
    let name = Some(header::normal(wanted.as_bytes()));
    let mut columns = all.iter();
    let numbered = (columns.clone()).find(|column| wanted.parse() == Ok(column.number + 1));
    let named = columns.find(|column| column.name.map(header::normal) == name);
    let known = list(&Vec::from_iter(all), " and ");
    (numbered.or(named)).ok_or(format!(
        "--columns names {wanted:?}, but the columns are {known}"
    ))
}

fn doubt(columns: &[&Column], role: &str) -> Option<String> {
    match columns {
        [_] => None,
        [] => Some(format!("no column holds the {role}")),
        _ => Some(format!(
            "the {role} could be column {}",
            list(columns, " or ")
        )),
    }
}

fn list(columns: &[&Column], joiner: &str) -> String {
    let shown = columns.iter().take(12).map(|column| match column.name {
        None | Some([]) => format!("{}", column.number + 1),
        Some(name) => format!("{} ({})", column.number + 1, quote(name)),
    });
    shown.collect::<Vec<_>>().join(joiner)
}
