//! Settles how a file is read, once, from its first lines.
//!
//! Each shape is tried on the sample, and the one that fits the most rows wins. A special shape
//! beats the general one that also fits its rows; any other tie is for the user to settle.

mod heading;
mod names;
mod sample;
mod table;

use std::collections::HashMap;

use ngram_store::{Schema, ValueKind, parse_integer};

pub use self::sample::SAMPLE_BYTES;
use self::sample::{Fit, Sample, most};
use self::table::Grid;
use super::lines::MAX_LINE_BYTES;
use super::number::{DecimalMark, is_number};
use super::shape::{Format, Shape, Table};
use super::{ReadArgs, export};
use crate::error::quote;

/// How a file's rows are read.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub shape: Shape,
    pub decimal_mark: DecimalMark,
    /// Whether spaces around a gram are padding.
    pub trim: bool,
    /// The settings in an export's first line.
    pub declared: Option<Schema>,
    /// Whether the file or the user has said what the shape is, so that every row is meant.
    pub certain: bool,
    /// The lines above the rows that are not blank, each with its number from 0.
    pub heading: Vec<(usize, Vec<u8>)>,
    /// Where the rows start.
    pub start: usize,
}

impl Layout {
    pub fn of(shape: Shape) -> Self {
        Self {
            shape,
            decimal_mark: DecimalMark::Unknown,
            trim: false,
            declared: None,
            certain: false,
            heading: Vec::new(),
            start: 0,
        }
    }

    /// The row count that tongrams puts above the rows.
    pub fn announced_rows(&self) -> Option<u64> {
        match &self.heading[..] {
            [(_, line)] => parse_integer(line.trim_ascii())?.try_into().ok(),
            _ => None,
        }
    }
}

/// Why no layout was settled. Lines are numbered from 0.
#[derive(Debug)]
pub enum Unsettled {
    /// No line has anything in it, but for any that are too long.
    Blank,
    /// A line that is not UTF-8, in a file with no rows.
    Undecodable(usize),
    Refused(usize, String),
}

/// One way to read the sample.
struct Reading {
    /// An error says what is in doubt about a table's columns.
    shape: Result<Shape, String>,
    separator: u8,
    fits: Vec<Fit>,
    header: Option<usize>,
    score: usize,
}

impl Reading {
    fn of(sample: &Sample, shape: Shape, header: Option<usize>) -> Self {
        let fits = sample.fits(&shape, header.map_or(0, |line| line + 1));
        let named = header.is_some_and(|line| names::is_header(sample.lines[line].text));
        Self {
            separator: shape.separator(),
            shape: Ok(shape),
            score: fits.len() + usize::from(named && !fits.is_empty()),
            fits,
            header,
        }
    }

    fn of_table(sample: &Sample, separator: u8, args: &ReadArgs) -> Option<Self> {
        let csv = args.format == Some(Format::Csv);
        let grid = Grid::new(sample, separator, csv, &args.columns)?;
        Some(match grid.table(&args.columns) {
            Ok(table) => Self::of(sample, Shape::Table(table), grid.header_line()),
            Err(doubt) => Self {
                shape: Err(doubt),
                separator,
                fits: Vec::new(),
                header: grid.header_line(),
                score: grid.rows(),
            },
        })
    }

    fn is(&self, shape: &Shape) -> bool {
        self.shape.as_ref() == Ok(shape)
    }

    fn is_table(&self) -> bool {
        matches!(self.shape, Ok(Shape::Table(_)) | Err(_))
    }

    fn is_padded(&self, sample: &Sample) -> bool {
        (self.fits.iter()).any(|fit| sample.lines[fit.line].text.starts_with(b" "))
    }

    /// Whether the rows are like those of real files of this shape.
    fn is_plausible(&self, sample: &Sample) -> bool {
        let line = |fit: &Fit| sample.lines[fit.line].text.trim_ascii();
        let words = |fit: &Fit| {
            line(fit)
                .split(|&b| b == b' ')
                .filter(|w| !w.is_empty())
                .count()
        };
        let is_count = |text: &[u8]| parse_integer(text).is_some();
        match &self.shape {
            Ok(Shape::Tagged) => !most(&self.fits, |fit| {
                words(fit) != 3 || line(fit).ends_with(&fit.value)
            }),
            Ok(Shape::Uniq) => most(&self.fits, |fit| is_count(&fit.value) && fit.value != b"0"),
            Ok(Shape::Space) => most(&self.fits, |fit| words(fit) == 2 || is_number(&fit.value)),
            _ => true,
        }
    }

    /// Whether `other` only fits because this reading's rows can also be taken apart its way.
    fn explains(&self, other: &Reading, sample: &Sample) -> bool {
        let as_good = self.score >= other.score;
        let on_spaces = other.separator == b' ' && !other.is_table();
        match (&self.shape, self.separator) {
            (Ok(Shape::BooksV2 | Shape::BooksV3), _) => {
                other.is_table() && 2 * self.score > other.score
            }
            (Ok(Shape::Uniq), _) => {
                as_good && on_spaces && !other.is(&Shape::Uniq) && self.is_padded(sample)
            }
            (Ok(Shape::Space), _) => as_good && other.is(&Shape::Tagged),
            (Ok(Shape::Tagged), _) => false,
            (_, b'\t') => {
                let is_uniq = other.is(&Shape::Uniq) && other.is_padded(sample);
                as_good && other.separator != b'\t' && !is_uniq
            }
            (_, b' ') => as_good && on_spaces,
            // `otter, 5`, and `otter;0,25`.
            (_, separator) => {
                let ends_grams = other.is(&Shape::Space)
                    && other.fits.len() > 1
                    && most(&other.fits, |fit| {
                        fit.gram.trim_ascii().ends_with(&[separator])
                    });
                let outranks = other.is_table()
                    && matches!((separator, other.separator), (b';', b',') | (_, b' '));
                as_good && (ends_grams || outranks)
            }
        }
    }
}

/// `text` is the start of a file.
pub fn settle(text: &[u8], kind: ValueKind, args: &ReadArgs) -> Result<Layout, Unsettled> {
    let sample = Sample::new(text, kind);
    let mut filled = sample.lines.iter().enumerate().filter(|(_, line)| {
        !line.text.trim_ascii().is_empty() && line.text.len() <= MAX_LINE_BYTES
    });
    let (first, first_line) = filled.clone().next().ok_or(Unsettled::Blank)?;
    let declared =
        export::declaration(first_line.text).map_err(|e| Unsettled::Refused(first, e))?;
    if declared.is_some()
        || sample
            .lines
            .iter()
            .any(|line| export::is_escaped(line.text))
    {
        return Ok(Layout {
            declared,
            certain: true,
            ..Layout::of(Shape::Table(Table::plain()))
        });
    }
    if let Some((line, _)) = filled.find(|(_, line)| line.text.trim_ascii() == br"\data\") {
        let cause = "this is an ARPA language model, which holds probabilities, not counts; \
                     load the counts that it was built from";
        return Err(Unsettled::Refused(line, cause.to_owned()));
    }
    let Some(reading) = choose(&sample, args)? else {
        return Err(no_rows(&sample, first));
    };
    let first_row = reading.header.unwrap_or(first);
    let shape = (reading.shape).map_err(|doubt| Unsettled::Refused(first_row, doubt))?;
    let mut fits = reading.fits;
    let above = match fits.is_empty() {
        true => reading.header.map_or(0, |line| line + 1),
        false => heading::len(&sample, &shape, &fits, reading.header),
    };
    fits.retain(|fit| fit.line >= above);
    let heading = sample.lines[..above].iter().map(|line| line.text.to_vec());
    Ok(Layout {
        decimal_mark: decimal_mark(&shape, &fits, kind),
        trim: spaces_are_padding(&shape, &fits),
        declared: None,
        certain: args.format.is_some() || !args.columns.is_empty(),
        heading: heading
            .enumerate()
            .filter(|(_, line)| !shape.is_blank(line))
            .collect(),
        start: sample.lines[above].start,
        shape,
    })
}

fn choose(sample: &Sample, args: &ReadArgs) -> Result<Option<Reading>, Unsettled> {
    let simple = [
        Shape::BooksV2,
        Shape::BooksV3,
        Shape::Space,
        Shape::Tagged,
        Shape::Uniq,
    ];
    let mut shapes = simple.into_iter().chain([Shape::Table(Table::plain())]);
    if let Some(format) = args.format.filter(|&format| format != Format::Csv)
        && args.columns.is_empty()
    {
        let shape = shapes.find(|shape| shape.format() == format);
        return Ok(shape.map(|shape| Reading::of(sample, shape, None)));
    }
    let tables = b"\t;, "
        .iter()
        .filter_map(|&at| Reading::of_table(sample, at, args));
    let mut readings: Vec<Reading> = tables.collect();
    if args.format.is_none() && args.columns.is_empty() {
        let has_tabs = readings.iter().any(|reading| reading.separator == b'\t');
        let shapes = shapes.filter(|shape| !(has_tabs && matches!(shape, Shape::Table(_))));
        readings.extend(shapes.map(|shape| Reading::of(sample, shape, None)));
    }
    if readings.iter().all(|reading| reading.score == 0) {
        // A header that no row fits still lets the error name the first row's fault.
        return Ok(readings.into_iter().find(|table| table.header.is_some()));
    }
    readings.retain(|reading| reading.score > 0 && reading.is_plausible(sample));
    let explained = |other| {
        readings
            .iter()
            .any(|reading| reading.explains(other, sample))
    };
    let explained: Vec<bool> = readings.iter().map(explained).collect();
    let mut explained = explained.into_iter();
    readings.retain(|_| explained.next() == Some(false));
    let best = readings.iter().map(|reading| reading.score).max();
    readings.retain(|reading| Some(reading.score) == best);
    // Of equals, one that knows its columns is better than one that does not.
    if readings.iter().any(|reading| reading.shape.is_ok()) {
        readings.retain(|reading| reading.shape.is_ok());
    }
    refuse_doubt(sample, &readings)?;
    Ok(readings.into_iter().next())
}

fn refuse_doubt(sample: &Sample, best: &[Reading]) -> Result<(), Unsettled> {
    let name = |reading: &Reading| {
        let shape = reading.shape.as_ref().ok()?;
        let flag = match shape {
            Shape::Table(table) if table.separator == b'\t' => Format::Tab,
            _ => shape.format(),
        };
        Some(format!("{shape} ({flag})"))
    };
    let mut names: Vec<String> = best.iter().filter_map(name).collect();
    if let [only] = best
        && only.is(&Shape::Space)
        && only.fits.len() > 1
    {
        names.extend(hidden_columns(&only.fits));
    }
    if names.len() < 2 {
        return Ok(());
    }
    let line = best[0].fits[0].line;
    let (row, names) = (quote(sample.lines[line].text), names.join(" or as "));
    let cause = format!("rows like {row} are ambiguous: they can be read as {names}; say which");
    Err(Unsettled::Refused(line, cause))
}

/// Another reading of `gram count` rows, if all their grams seem to hold more than a gram.
fn hidden_columns(fits: &[Fit]) -> Option<String> {
    let grams = || fits.iter().map(|fit| fit.gram.trim_ascii());
    let ends_with_number = |gram: &[u8]| {
        let mut words = gram.rsplit(|&byte| byte == b' ');
        words.next().is_some_and(is_number) && words.any(|word| !is_number(word))
    };
    let is_numbered = |(gram, row): (&[u8], usize)| {
        let rest = gram.strip_prefix(row.to_string().as_bytes());
        matches!(rest, Some([b' ', ..] | [b'.' | b')', b' ', ..]))
    };
    if grams().all(ends_with_number) || (0..2).any(|first| grams().zip(first..).all(is_numbered)) {
        return Some("several columns (--columns GRAM,COUNT)".to_owned());
    }
    let mut marks = [":", "=", "|", "->", "=>", " -"].into_iter();
    let mark = marks.find(|mark| grams().all(|gram| gram.ends_with(mark.as_bytes())))?;
    Some(format!(
        "columns with {mark:?} between them (put a tab in its place)"
    ))
}

fn no_rows(sample: &Sample, first: usize) -> Unsettled {
    let mut lines = sample.lines.iter();
    if let Some(line) = lines.position(|line| str::from_utf8(line.text).is_err()) {
        return Unsettled::Undecodable(line);
    }
    let text = sample.lines[first].text;
    let advice = match text.contains(&0) {
        true => "it has NUL bytes, so if it is UTF-16, pass --encoding utf-16le",
        false => {
            "for running text use ngram count, for values that are not numbers pass \
             --values bytes, and see --format for the shapes of row"
        }
    };
    let cause = format!(
        "found no rows of a gram and a count, only {}; {advice}",
        quote(text)
    );
    Unsettled::Refused(first, cause)
}

fn decimal_mark(shape: &Shape, fits: &[Fit], kind: ValueKind) -> DecimalMark {
    let values = fits.iter().filter(|_| kind != ValueKind::Bytes);
    let mut shown = values.filter_map(|fit| DecimalMark::shown_by(&fit.value));
    shown.next().unwrap_or(match shape.separator() {
        b';' => DecimalMark::Doubtful,
        _ => DecimalMark::Unknown,
    })
}

/// Grams of characters may begin or end with a space, and people pad their columns.
fn spaces_are_padding(shape: &Shape, fits: &[Fit]) -> bool {
    let is_padded = |fit: &Fit| !fit.exact && fit.gram.trim_ascii().len() < fit.gram.len();
    if matches!(shape, Shape::Uniq) || shape.separator() == b'\t' {
        // Programs write these, and mean every byte.
        return fits.len() > 1
            && fits
                .iter()
                .all(|fit| is_padded(fit) && fit.gram.ends_with(b" "));
    }
    let mut spellings = HashMap::new();
    let trimming_merges = fits
        .iter()
        .any(|fit| *spellings.entry(fit.gram.trim_ascii()).or_insert(&fit.gram) != &fit.gram);
    let space_is_a_gram =
        (fits.iter()).any(|fit| is_padded(fit) && fit.gram.trim_ascii().is_empty());
    !space_is_a_gram && (!trimming_merges || most(fits, is_padded))
}
