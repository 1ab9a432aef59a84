//! Settles how a file is read, once, from its first lines.
//!
//! Flags decide, then a header, then the rows. Each separator puts forward one candidate, and the
//! one that makes rows of the most lines wins. If that leaves more than one reading, the file is
//! refused with the flags for each.

mod columns;
mod header;
mod heading;
mod sample;
mod spaces;

use ngram_store::{Schema, ValueKind};

pub use self::header::is_comment;
use self::sample::{Candidate, Fit, Sample, most};
use super::args::ReadArgs;
use super::dialect::{Dialect, Refusal};
use super::fields::{Quoting, cells};
use super::number::is_number;
use super::shape::{Columns, Shape};
use crate::error::quote;
use crate::export::marks;
use crate::signature::{arpa_line, is_padded_uniq};

const ARPA: &str = "this is an ARPA language model, which holds probabilities, not counts; give it \
    alone to ngram load, with none of the flags for count files, to make a frozen model";
const NO_COUNTS: &str = "if the file has no counts, --default-count N gives one to every gram; for \
    running text use ngram count, and for values that are not numbers pass --values bytes";
const UTF_16: &str = "it has NUL bytes, so if it is UTF-16, pass --encoding utf-16le";

/// `text` is the start of a file, from its first line that is not blank.
pub fn settle(
    text: &[u8],
    csv_export: Option<Schema>,
    kind: ValueKind,
    args: &ReadArgs,
) -> Result<Dialect, Refusal> {
    let sample = Sample::new(text, kind, args);
    if csv_export.is_some() {
        let mut dialect = Dialect::known(Columns::pair(b',', Quoting::Csv), csv_export, args);
        if args.skip_lines.unwrap_or(0) == 0 {
            (dialect.heading, dialect.start) = (vec![(0, sample.lines[0].into())], sample.start(1));
        }
        return Ok(dialect);
    }
    let declared = marks::declaration(sample.lines[0]).map_err(|cause| (0, cause))?;
    if declared.is_some() || sample.lines.iter().any(|line| marks::is_escaped(line)) {
        return Ok(Dialect::known(Columns::plain(), declared, args));
    }
    if let Some(line) = arpa_line(super::lines::sample(text)) {
        return Err((line, ARPA.to_owned()));
    }
    let mut candidate = choose(&sample).ok_or_else(|| no_rows(&sample))?;
    if !candidate.is_sure() {
        return Err(offer(&sample, candidate));
    }
    let shape = candidate.shapes.remove(0);
    let fits = sample.fits(&shape);
    let above = heading::len(&sample, &shape, &fits)?;
    if !fits.is_empty() && args.columns.is_empty() && kind != ValueKind::Bytes {
        heading::check_names(&sample, &shape, above)?;
    }
    let rows = fits.iter().filter(|fit| fit.line >= above);
    let rows: Vec<_> = rows.map(|fit| (&fit.gram[..], &fit.value[..])).collect();
    let (heading, start) = (&sample.lines[..above], sample.start(above));
    Ok(Dialect::new(shape, heading, start, &rows, args))
}

fn choose(sample: &Sample) -> Option<Candidate> {
    if let Some(shape) = sample.args.shape() {
        return Some(Candidate::of(shape, 0));
    }
    let has_columns = !sample.args.columns.is_empty();
    // Of separators that do equally well the last wins, since grams are least likely to hold it.
    let tables = b" ,;\t".iter();
    let tables = tables.filter_map(|&at| Some((at, columns::find(sample, at, has_columns)?)));
    let table = tables.max_by_key(|(_, table)| table.rows);
    let table = table.filter(|(_, table)| table.rows > 0 || sample.header.is_some());
    if has_columns || sample.args.format.is_some() {
        return table.map(|(_, table)| table).or(columns::countless(sample));
    }
    let best = match (table, spaces::find(sample)) {
        (Some((separator, table)), Some(spaces)) => weigh(sample, separator, table, spaces),
        (Some((_, table)), None) => table,
        (None, Some(spaces)) if spaces.rows > 0 => spaces,
        (None, spaces) => return columns::countless(sample).or(spaces),
    };
    let mut books = [Shape::BooksV2, Shape::BooksV3].into_iter();
    let books = books.find(|shape| is_books(sample, shape, best.rows));
    Some(books.map_or_else(
        || spaces::with_hanlp(sample, best),
        |shape| Candidate::of(shape, 0),
    ))
}

/// Chooses between columns and words. Lines such as `otter 1,234` are both.
fn weigh(sample: &Sample, separator: u8, mut table: Candidate, spaces: Candidate) -> Candidate {
    if table.rows != spaces.rows {
        return std::cmp::max_by_key(table, spaces, |candidate| candidate.rows);
    }
    let fits = sample.fits(&spaces.shapes[0]);
    let ends_gram = |fit: &Fit| fit.gram.trim_ascii().ends_with(&[separator]);
    let is_table = match separator {
        _ if separator == b' ' || sample.header_text().contains(&separator) => true,
        b'\t' => !is_padded_uniq(fits.iter().map(|fit| sample.lines[fit.line])),
        // `otter, 5`.
        _ => fits.len() > 1 && most(&fits, ends_gram),
    };
    match (is_table, table.is_sure()) {
        (true, _) => {}
        (false, true) => table.shapes.extend(spaces.shapes),
        (false, false) => return spaces,
    }
    table
}

/// Google Books' rows are columns too, so they need only be most of the rows. If a line above
/// them names each column, it must call the second a year.
fn is_books(sample: &Sample, shape: &Shape, rows: usize) -> bool {
    let fits = sample.fits(shape);
    let denies = |line: &&[u8]| {
        let names: Vec<_> = cells(line.trim_ascii_end()).collect();
        let is_year = |name| header::is(header::YEARS, name) || is_number(name);
        line.contains(&b'\t') && names.len() > 3 && !is_year(names[1])
    };
    2 * fits.len() > rows && !sample.lines[..fits[0].line].iter().any(denies)
}

/// Gives the flags for each reading, with what that would make of the first row.
fn offer(sample: &Sample, candidate: Candidate) -> Refusal {
    let (mut line, mut choices) = (None, Vec::new());
    for shape in candidate.shapes.iter().take(6) {
        if let Some(fit) = sample.fits(shape).first() {
            let (gram, value) = (quote(fit.gram.trim_ascii()), quote(fit.value.trim_ascii()));
            choices.push(format!("{} to read {gram} = {value}", shape.flags()));
            line.get_or_insert(fit.line);
        }
    }
    if choices.is_empty() {
        choices.push("--columns GRAM,COUNT, by name or number".to_owned());
    }
    let line = line.or(sample.header).unwrap_or(0);
    let ambiguous = format!("rows like {} are ambiguous", quote(sample.lines[line]));
    let doubt = candidate.doubt.unwrap_or(ambiguous);
    (line, format!("{doubt}; pass {}", choices.join(", or ")))
}

fn no_rows(sample: &Sample) -> Refusal {
    let (line, text) = sample.filled().next().unwrap_or((0, sample.lines[0]));
    let advice = if text.contains(&0) { UTF_16 } else { NO_COUNTS };
    let cause = "found no rows of a gram and a count";
    (line, format!("{cause}, only {}; {advice}", quote(text)))
}
