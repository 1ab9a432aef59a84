//! Settles how a file is read, once, from its first lines.
//!
//! Flags decide, then a header, then the rows. Each separator puts forward one candidate, and the
//! one that makes rows of the most lines wins. If that leaves more than one reading, the file is
//! refused with the flags for each.

mod columns;
mod heading;
mod names;
mod sample;
mod spaces;

use ngram_store::ValueKind;

use self::sample::{Candidate, Fit, Sample, most};
use super::args::ReadArgs;
use super::dialect::{Dialect, EdgeSpaces};
use super::number::{DecimalMark, counts_up};
use super::shape::{Columns, Format, Shape};
use crate::error::quote;
use crate::export::marks;

/// A line, numbered from 0, and why it keeps the file from being read.
pub type Refusal = (usize, String);

/// `text` is the start of a file, from its first line that is not blank.
pub fn settle(text: &[u8], kind: ValueKind, args: &ReadArgs) -> Result<Dialect, Refusal> {
    let sample = Sample::new(text, kind, args);
    let declared = marks::declaration(sample.lines[0]).map_err(|cause| (0, cause))?;
    let is_export = declared.is_some() || sample.lines.iter().any(|line| marks::is_escaped(line));
    let (shape, fits, above) = match is_export {
        true => (Shape::Columns(Columns::plain()), Vec::new(), 0),
        false => find_rows(&sample)?,
    };
    let heading = sample.lines[..above].iter().map(|line| line.to_vec());
    let mut marks = fits
        .iter()
        .filter_map(|fit| DecimalMark::shown_by(&fit.value));
    Ok(Dialect {
        decimal_mark: marks
            .next()
            .unwrap_or(DecimalMark::beside(shape.separator())),
        edge_spaces: args
            .edge_spaces()
            .unwrap_or_else(|| edge_spaces(&shape, &fits)),
        declared,
        certain: is_export || args.format.is_some() || !args.columns.is_empty(),
        counts_up: fits.len() >= 10 && counts_up(fits.iter().map(|fit| &fit.value[..])),
        heading: heading
            .enumerate()
            .filter(|(_, line)| !shape.is_blank(line))
            .collect(),
        start: sample.start(above),
        shape,
    })
}

/// The shape, the sample's rows, and how many lines stand above them.
fn find_rows(sample: &Sample) -> Result<(Shape, Vec<Fit>, usize), Refusal> {
    if let Some((line, _)) = sample
        .filled()
        .find(|(_, line)| line.trim_ascii() == br"\data\")
    {
        let cause = "this is an ARPA language model, which holds probabilities, not counts; \
                     a model here is kept as counts, so build it from its text with \
                     ngram count TABLE TEXT --tokens words --order N --model";
        return Err((line, cause.to_owned()));
    }
    let candidate = choose(sample).ok_or_else(|| no_rows(sample))?;
    let shape = candidate
        .only_shape()
        .ok_or_else(|| offer(sample, &candidate))?;
    let mut fits = sample.fits(shape, candidate.header);
    let above = heading::len(sample, shape, &fits, candidate.header)?;
    fits.retain(|fit| fit.line >= above);
    Ok((shape.clone(), fits, above))
}

fn choose(sample: &Sample) -> Option<Candidate> {
    let ReadArgs {
        format, columns, ..
    } = sample.args;
    if let Some(shape) = format
        .and_then(Format::shape)
        .filter(|_| columns.is_empty())
    {
        return Some(Candidate::of(sample, shape));
    }
    // Of separators that do equally well, the one that grams are least likely to hold.
    let tables = b"\t;, ".iter().filter_map(|&separator| {
        let table = columns::find(sample, separator, !columns.is_empty())?;
        Some((separator, table))
    });
    let table = tables.rev().max_by_key(|(_, table)| table.score);
    let table = table.filter(|(_, table)| table.score > 0 || table.header.is_some());
    if format.is_some() || !columns.is_empty() {
        return table.map(|(_, table)| table);
    }
    let best = match (table, spaces::find(sample)) {
        (Some((separator, table)), Some(spaces)) => weigh(sample, separator, table, spaces),
        (table, spaces) => table.map(|(_, table)| table).or(spaces)?,
    };
    Some(books(sample, &best).unwrap_or_else(|| spaces::with_hanlp(sample, best)))
}

/// Chooses between columns and words. Lines such as `otter 1,234` are both.
fn weigh(sample: &Sample, separator: u8, mut table: Candidate, spaces: Candidate) -> Candidate {
    if table.score != spaces.score {
        return if table.score > spaces.score {
            table
        } else {
            spaces
        };
    }
    let fits = sample.fits(&spaces.shapes[0], None);
    let is_table = match separator {
        b'\t' => !spaces::is_padded_uniq(sample, &spaces.shapes[0], &fits),
        b' ' => true,
        // `otter, 5`.
        _ => fits.len() > 1 && most(&fits, |fit| fit.gram.trim_ascii().ends_with(&[separator])),
    };
    if !is_table && table.only_shape().is_none() {
        return spaces;
    }
    table
        .shapes
        .extend(spaces.shapes.into_iter().filter(|_| !is_table));
    table
}

/// Google Books' rows are columns too, so they need only be most of the rows. A header that has
/// a name for each column must call the second one a year.
fn books(sample: &Sample, best: &Candidate) -> Option<Candidate> {
    let header = best
        .header
        .map_or(&[][..], |line| sample.lines[line].trim_ascii_end());
    let names: Vec<_> = header.split(|&byte| byte == b'\t').collect();
    let shapes = [Shape::BooksV2, Shape::BooksV3].map(|shape| Candidate::of(sample, shape));
    (shapes.into_iter())
        .find(|books| 2 * books.score > best.score && (names.len() < 4 || names::is_year(names[1])))
}

/// Gives the flags for each reading, with what that would make of the first row.
fn offer(sample: &Sample, candidate: &Candidate) -> Refusal {
    let (mut line, mut choices) = (candidate.header, Vec::new());
    for shape in candidate.shapes.iter().take(6) {
        if let Some(fit) = sample.fits(shape, candidate.header).first() {
            let (gram, value) = (quote(fit.gram.trim_ascii()), quote(fit.value.trim_ascii()));
            choices.push(format!("{} to read {gram} = {value}", shape.flags()));
            line = line.or(Some(fit.line));
        }
    }
    let line = line.unwrap_or(0);
    let ambiguous = || format!("rows like {} are ambiguous", quote(sample.lines[line]));
    let doubt = candidate.doubt.clone().unwrap_or_else(ambiguous);
    match choices.is_empty() {
        true => (
            line,
            format!("{doubt}; choose with --columns GRAM,COUNT, by name or number"),
        ),
        false => (line, format!("{doubt}; pass {}", choices.join(", or "))),
    }
}

fn no_rows(sample: &Sample) -> Refusal {
    let (line, text) = sample.filled().next().unwrap_or((0, sample.lines[0]));
    let advice = match text.contains(&0) {
        true => "it has NUL bytes, so if it is UTF-16, pass --encoding utf-16le",
        false => {
            "if the file has no counts, --default-count N gives one to every gram; for running \
             text use ngram count, and for values that are not numbers pass --values bytes"
        }
    };
    (
        line,
        format!(
            "found no rows of a gram and a count, only {}; {advice}",
            quote(text)
        ),
    )
}

/// Programs write tabs and `uniq`'s counts, and mean every byte. People pad the other shapes.
fn edge_spaces(shape: &Shape, fits: &[Fit]) -> EdgeSpaces {
    let is_exact = *shape == Shape::Uniq || shape.separator() == b'\t';
    match is_exact && !(fits.len() > 1 && fits.iter().all(|fit| fit.gram.ends_with(b" "))) {
        true => EdgeSpaces::Keep,
        false => EdgeSpaces::Undecided,
    }
}
