//! All that is settled about a count file before its rows are read.

use ngram_store::{Schema, parse_integer};

use super::args::ReadArgs;
use super::number::{DecimalMark, counts_up};
use super::shape::{Columns, Shape};

/// A line, numbered from 0, and why it keeps a dialect from being settled.
pub type Refusal = (usize, String);

/// What becomes of spaces at either end of a gram that is not quoted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EdgeSpaces {
    Keep,
    Trim,
    /// Decided once every row has been seen. See [`super::padding`].
    Undecided,
}

/// How a file's rows are read.
#[derive(Debug)]
pub struct Dialect {
    pub shape: Shape,
    pub decimal_mark: DecimalMark,
    pub edge_spaces: EdgeSpaces,
    /// The settings in an export's first line.
    pub declared: Option<Schema>,
    /// Whether the file or the user has said what the shape is, so that every row is meant.
    pub certain: bool,
    pub may_be_export: bool,
    /// What is odd about the first rows, though they are read as they stand.
    pub notes: Vec<&'static str>,
    /// The lines above the rows that are not blank, each with its number from 0.
    pub heading: Vec<(usize, Vec<u8>)>,
    /// Where the rows start in the first block.
    pub start: usize,
}

impl Dialect {
    /// `rows` are the first rows' grams and values, and `start` is where they start.
    pub fn new(
        shape: Shape,
        heading: &[&[u8]],
        start: usize,
        rows: &[(&[u8], &[u8])],
        args: &ReadArgs,
    ) -> Self {
        let values: Vec<_> = rows.iter().map(|(_, value)| *value).collect();
        let mark = values.iter().find_map(|value| DecimalMark::shown_by(value));
        // Programs write tabs and `uniq`'s counts, and mean every byte. People pad the other shapes.
        let is_exact = shape == Shape::Uniq || shape.separator() == b'\t';
        let is_padded = rows.len() > 1 && rows.iter().all(|(gram, _)| gram.ends_with(b" "));
        let is_phrase = |(gram, _): &(&[u8], _)| gram.trim_ascii().contains(&b' ');
        let may_be_title = matches!(shape, Shape::Space | Shape::Tagged)
            && args.skip_lines.is_none()
            && matches!(rows, [first, rest @ ..] if is_phrase(first) && rest.len() > 1 && !rest.iter().any(is_phrase));
        let notes = [
            may_be_title.then_some(
                "its first row is its only phrase; if that is a title, pass --skip-lines N",
            ),
            (values.len() >= 10 && counts_up(&values))
                .then_some("its counts go 1, 2, 3, as ranks or row numbers would"),
        ];
        let may_be_export = match heading {
            [] => shape == Shape::Columns(Columns::plain()),
            _ => heading[0].starts_with(b"\"gram\",\""),
        } && rows.is_sorted_by(|a, b| a.0 < b.0);
        let heading = heading.iter().map(|line| line.to_vec()).enumerate();
        Self {
            decimal_mark: mark.unwrap_or(DecimalMark::beside(shape.separator())),
            edge_spaces: match (args.trim, args.no_trim || is_exact && !is_padded) {
                (true, _) => EdgeSpaces::Trim,
                (false, true) => EdgeSpaces::Keep,
                (false, false) => EdgeSpaces::Undecided,
            },
            declared: None,
            certain: args.format.is_some(),
            may_be_export,
            notes: notes.into_iter().flatten().collect(),
            heading: heading.filter(|(_, line)| !shape.is_blank(line)).collect(),
            start,
            shape,
        }
    }

    /// The dialect of a file that has said what it is: an export, or a Rime dictionary.
    pub fn known(columns: Columns, declared: Option<Schema>, args: &ReadArgs) -> Self {
        Self {
            declared,
            certain: declared.is_none() || args.format.is_some(),
            may_be_export: true,
            ..Self::new(Shape::Columns(columns), &[], 0, &[], args)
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
