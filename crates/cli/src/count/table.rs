//! Documents as one column of a CSV or TSV file.

use crate::error::quote_first;
use crate::input::fields::{self, BadQuote, Field, Quoting};
use crate::input::lines;
use crate::input::number::is_number;

/// A header's name is no longer than this, in bytes.
const MAX_NAME_BYTES: usize = 40;
/// How many lines of one cell, such as comments, may stand above a header.
const MAX_TITLES: usize = 8;

/// How a table is written, and which of its columns holds the text.
pub struct Table {
    separator: u8,
    quoting: Quoting,
    width: usize,
    column: usize,
    /// The header and any titles. Joined files repeat them, so they are passed over anywhere.
    heading: Vec<Vec<u8>>,
}

/// A file's first rows under one separator.
struct Sample {
    separator: u8,
    quoting: Quoting,
    /// Any titles and then the first row, as they are written.
    opening: Vec<Vec<u8>>,
    /// A row with a broken quote has no cells.
    rows: Vec<Vec<Vec<u8>>>,
    has_quotes: bool,
}

impl Table {
    /// Finds the column that `--field` gives by name or by number.
    pub fn with_column(start: &[u8], field: &str) -> Result<Self, String> {
        let samples = Sample::each(start);
        let by_name = samples.iter().filter_map(|sample| {
            let mut names = sample.names().iter().map(|name| name.trim_ascii());
            let exact = names.clone().position(|name| name == field.as_bytes());
            let any_case = names.position(|name| name.eq_ignore_ascii_case(field.as_bytes()));
            Some(sample.table(exact.or(any_case)?, true))
        });
        let likeliest = (samples.iter().find(|sample| sample.is_even())).unwrap_or_else(|| {
            let widest = samples.iter().rev().max_by_key(|rows| rows.names().len());
            widest.expect("there are three samples")
        });
        let by_number = (field.parse::<usize>().ok())
            .filter(|number| (1..=likeliest.names().len()).contains(number))
            .map(|number| {
                let has_header = likeliest.has_numbers() && are_names(likeliest.names());
                likeliest.table(number - 1, has_header)
            });
        // Of separators that do equally well, as all do for one column, the comma wins.
        (by_name.min_by_key(|table| (table.width == 1, table.separator != b',')))
            .or(by_number)
            .ok_or_else(|| {
                let names = quote_first(likeliest.names());
                format!("--field names {field:?}, but the first row has only {names}")
            })
    }

    /// What to do about a file that is plainly a table. Prose can have as many commas in each line
    /// too, but it has no header and no column of numbers.
    pub fn advice(start: &[u8]) -> Option<String> {
        let sample = Sample::each(start).into_iter().find(|sample| {
            let has_tabs = sample.separator == b'\t' && sample.rows.len() > 2;
            sample.is_even() && (has_tabs || are_names(sample.names()) || sample.has_numbers())
        })?;
        let (name, names) = (sample.table(0, false).name(), sample.names());
        let choices = match are_names(sample.names()) {
            true => format!("one of {}", quote_first(names)),
            false => format!("by its number from 1 to {}", names.len()),
        };
        Some(format!(
            "this is {name}; name the text's column with --field, {choices}"
        ))
    }

    pub fn name(&self) -> &'static str {
        if self.separator == b'\t' {
            "TSV"
        } else {
            "CSV"
        }
    }

    /// Whether a quoted cell goes on after this line.
    pub fn is_open_after(&self, line: &[u8], was_open: bool) -> bool {
        if self.quoting != Quoting::Csv || !line.contains(&b'"') {
            return was_open;
        }
        // A line that starts inside a cell reads as if it had opened that cell itself.
        let line = match was_open {
            true => &[b"\"", line].concat(),
            false => line.strip_prefix(lines::BOM).unwrap_or(line),
        };
        self.split(line).err() == Some(BadQuote::Unclosed)
    }

    /// Whether a row is the header, or a title above it.
    pub fn is_heading(&self, row: &[u8]) -> bool {
        self.heading.iter().any(|line| line == row)
    }

    pub fn is_header(&self, row: &[u8]) -> bool {
        self.heading.last().is_some_and(|line| line == row)
    }

    /// A row's text, or `None` for the header.
    pub fn text(&self, row: &str) -> Result<Option<String>, String> {
        let row = row.as_bytes();
        if self.is_heading(row) {
            return Ok(None);
        }
        let cells = self.split(row).map_err(|fault| fault.to_string())?;
        let is_empty = |cell: &Field| cell.raw(row).trim_ascii().is_empty();
        if cells.iter().all(is_empty) {
            return Ok(None);
        }
        if cells.len() < self.width || !cells[self.width..].iter().all(is_empty) {
            let (found, width) = (cells.len(), self.width);
            return Err(format!(
                "the first row has {width} cells, and this one has {found}"
            ));
        }
        let text = unquoted(&cells[self.column], row);
        Ok(Some(String::from_utf8(text).expect("it is cut at ASCII")))
    }

    fn split(&self, row: &[u8]) -> Result<Vec<Field>, BadQuote> {
        let mut cells = Vec::new();
        fields::split(row, row.len(), self.separator, self.quoting, &mut cells).map(|_| cells)
    }
}

/// Each record of a text, without its line end, and where it starts. One that is still open at the
/// end of the text is left out.
pub fn records(
    text: &[u8],
    is_open_after: impl Fn(&[u8], bool) -> bool,
) -> impl Iterator<Item = (usize, &[u8])> {
    let mut open_from = None;
    lines::split(text).filter_map(move |(start, line)| {
        let is_open = is_open_after(line, open_from.is_some());
        let from = open_from.unwrap_or(start);
        open_from = is_open.then_some(from);
        (!is_open).then(|| (from, &text[from..start + line.len()]))
    })
}

fn unquoted(cell: &Field, row: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    cell.append_to(row, &mut text);
    text
}

impl Sample {
    /// Many TSV files have no quoting, and their texts may start with a quote. So quotes between
    /// tabs are CSV's only if the first rows have some, and read well that way.
    fn each(start: &[u8]) -> [Self; 3] {
        [b'\t', b',', b';'].map(|separator| {
            let quoted = Self::new(start, separator, Quoting::Csv);
            let is_sound = quoted.rows.iter().all(|row| quoted.has_width(row));
            match separator != b'\t' || quoted.has_quotes && is_sound {
                true => quoted,
                false => Self::new(start, separator, Quoting::Needed),
            }
        })
    }

    fn new(start: &[u8], separator: u8, quoting: Quoting) -> Self {
        let mut sample = Self {
            separator,
            quoting,
            opening: Vec::new(),
            rows: Vec::new(),
            has_quotes: false,
        };
        let table = sample.table(0, false);
        let rows = records(start, |line, was_open| table.is_open_after(line, was_open));
        for (_, row) in rows.take_while(|(from, _)| *from < lines::SAMPLE_BYTES) {
            if row.trim_ascii().is_empty() {
                continue;
            } else if sample.rows.len() <= MAX_TITLES {
                sample.opening.push(row.to_vec());
            }
            let cells = table.split(row).unwrap_or_default();
            sample.has_quotes |= cells.iter().any(|cell| cell.quoted);
            (sample.rows).push(cells.iter().map(|cell| unquoted(cell, row)).collect());
        }
        let is_title = |row: &&Vec<Vec<u8>>| row.iter().skip(1).all(Vec::is_empty);
        let titles = (sample.rows.iter().take(MAX_TITLES))
            .take_while(is_title)
            .count();
        let header = sample.rows.get(titles).filter(|row| row.len() > 1);
        let titles = header.filter(|row| are_names(row)).map_or(0, |_| titles);
        sample.rows.drain(..titles);
        sample.opening.truncate(titles + 1);
        sample
    }

    fn table(&self, column: usize, has_header: bool) -> Table {
        Table {
            separator: self.separator,
            quoting: self.quoting,
            width: self.names().len(),
            column,
            heading: self.opening[..self.opening.len().saturating_sub(usize::from(!has_header))]
                .into(),
        }
    }

    /// The first row's cells.
    fn names(&self) -> &[Vec<u8>] {
        self.rows.first().map_or(&[], Vec::as_slice)
    }

    fn has_width(&self, row: &[Vec<u8>]) -> bool {
        row.len() == self.names().len()
    }

    /// Whether there are rows below the first, and nine in ten of them pass.
    fn nearly_all(&self, test: impl Fn(&[Vec<u8>]) -> bool) -> bool {
        let below = self.rows.get(1..).unwrap_or_default();
        let passing = below.iter().filter(|row| test(row)).count();
        !below.is_empty() && 10 * passing >= 9 * below.len()
    }

    /// Whether the rows have the same columns. A tab that only indents a line makes none.
    fn is_even(&self) -> bool {
        let filled = self.names().iter().filter(|cell| !cell.is_empty());
        let is_indexed = self.names().len() > 1 && self.has_numbers();
        (filled.count() > 1 || is_indexed) && self.nearly_all(|row| self.has_width(row))
    }

    /// Whether some column holds numbers, such as labels or ids.
    fn has_numbers(&self) -> bool {
        let is_numeric = |column| {
            self.nearly_all(|row| {
                row.get(column)
                    .is_some_and(|cell: &Vec<u8>| is_number(cell))
            })
        };
        // Looking no further keeps the time in step with the rows' length.
        (0..self.names().len().min(64)).any(is_numeric)
    }
}

/// Whether a row reads as a header. Only the first column, an index, may lack a name.
fn are_names(row: &[Vec<u8>]) -> bool {
    let is_name = |cell: &Vec<u8>| {
        let name = String::from_utf8_lossy(cell);
        let is_part = |char: char| char.is_alphanumeric() || " _-.:/()".contains(char);
        name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(is_part)
    };
    let mut names = row.iter().enumerate();
    names.all(|(column, name)| is_name(name) || column == 0 && name.is_empty())
}
