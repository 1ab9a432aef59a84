//! A file's first lines, and which of them are rows under a given shape.

use ngram_store::ValueKind;

use super::header;
use crate::input::args::ReadArgs;
use crate::input::lines::{self, MAX_LINE_BYTES};
use crate::input::number::is_number;
use crate::input::shape::{Scratch, Shape};

pub struct Sample<'a> {
    text: &'a [u8],
    starts: Vec<usize>,
    pub lines: Vec<&'a [u8]>,
    pub header: Option<usize>,
    /// The first line below the header.
    pub body: usize,
    pub kind: ValueKind,
    pub args: &'a ReadArgs,
}

/// A line of the sample that is a row.
pub struct Fit {
    pub line: usize,
    pub gram: Vec<u8>,
    pub value: Vec<u8>,
}

/// The plausible readings under one separator, likeliest first.
#[derive(Default)]
pub struct Candidate {
    pub shapes: Vec<Shape>,
    /// Why none can be chosen, where there is more to say than that they are several.
    pub doubt: Option<String>,
    pub rows: usize,
}

impl Candidate {
    pub fn of(shape: Shape, rows: usize) -> Self {
        let (shapes, doubt) = (vec![shape], None);
        Self {
            shapes,
            doubt,
            rows,
        }
    }

    pub fn is_sure(&self) -> bool {
        self.shapes.len() == 1 && self.doubt.is_none()
    }
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a [u8], kind: ValueKind, args: &'a ReadArgs) -> Self {
        let (starts, lines): (Vec<_>, Vec<_>) = lines::sample(text).unzip();
        let header = header::find(&lines, kind, args);
        Self {
            text,
            starts,
            lines,
            header,
            body: header.map_or(0, |line| line + 1),
            kind,
            args,
        }
    }

    /// Where a line starts, or where the sample ends.
    pub fn start(&self, line: usize) -> usize {
        let end = || lines::after(self.text, lines::end(self.text, self.starts[line - 1]));
        self.starts.get(line).copied().unwrap_or_else(end)
    }

    pub fn header_text(&self) -> &'a [u8] {
        self.header.map_or(&[], |line| self.lines[line])
    }

    /// The body's lines that are neither blank nor comments, with their numbers.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        header::filled(&self.lines, self.body)
    }

    /// Calls `row` with each row's line number, the text from its start, and where its first line
    /// ends. `row` returns where the row ends, which is later if quotes hold a line break.
    pub fn each_row(&self, from: usize, mut row: impl FnMut(usize, &'a [u8], usize) -> usize) {
        let mut taken = 0;
        for (number, (&start, line)) in self.starts.iter().zip(&self.lines).enumerate().skip(from) {
            if start >= taken && line.len() <= MAX_LINE_BYTES {
                taken = start + row(number, &self.text[start..], line.len());
            }
        }
    }

    /// The body's rows. A value need only be a number, not one that the table can hold.
    pub fn fits(&self, shape: &Shape) -> Vec<Fit> {
        let (mut fits, mut scratch) = (Vec::new(), Scratch::default());
        let is_value = |text: &[u8]| self.kind == ValueKind::Bytes || is_number(text);
        self.each_row(self.body, |line, text, end| {
            match shape.split(text, end, &mut scratch) {
                Ok(row) if is_value(row.value) && !shape.is_blank(&text[..end]) => {
                    let (gram, value) = (row.gram.to_vec(), row.value.to_vec());
                    fits.push(Fit { line, gram, value });
                    row.end
                }
                _ => end,
            }
        });
        // A comment that happens to end in a number says nothing of the lines below it.
        let are_comments = fits.iter().all(|fit| header::is_comment(&fit.gram));
        if are_comments && shape.separator() == b' ' && self.filled().next().is_some() {
            fits.clear();
        }
        fits
    }
}

/// Whether more than half of the items pass.
pub fn most<T>(items: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * items.iter().filter(|item| test(item)).count() > items.len()
}
