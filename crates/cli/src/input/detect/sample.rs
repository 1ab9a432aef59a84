//! A file's first lines, and how well a shape fits them.

use ngram_store::ValueKind;

use crate::input::lines::{self, MAX_LINE_BYTES};
use crate::input::number::is_number;
use crate::input::shape::{Scratch, Shape};

/// The sample is the lines that start this early. Any first block holds them.
pub const SAMPLE_BYTES: usize = 64 * 1024;

pub struct Line<'a> {
    pub start: usize,
    pub text: &'a [u8],
}

pub struct Sample<'a> {
    text: &'a [u8],
    pub lines: Vec<Line<'a>>,
    pub kind: ValueKind,
}

/// A row of the sample that fits a shape.
pub struct Fit {
    pub line: usize,
    pub gram: Vec<u8>,
    pub value: Vec<u8>,
    pub exact: bool,
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a [u8], kind: ValueKind) -> Self {
        let (mut lines, mut start) = (Vec::new(), 0);
        while start < text.len().min(SAMPLE_BYTES) {
            let end = lines::end(text, start);
            let line = &text[start..end];
            lines.push(Line { start, text: line });
            start = lines::after(text, end);
        }
        Self { text, lines, kind }
    }

    /// Whether a field could be a value. That is not to say that the table can hold it.
    pub fn is_value(&self, field: &[u8]) -> bool {
        self.kind == ValueKind::Bytes || is_number(field)
    }

    /// Calls `row` with each row's line number, the text from its start, and where its first line
    /// ends. It returns where the row ends, if that may be later.
    pub fn each_row(&self, from: usize, mut row: impl FnMut(usize, &'a [u8], usize) -> usize) {
        let mut taken = 0;
        for (number, line) in self.lines.iter().enumerate().skip(from) {
            if line.start >= taken && line.text.len() <= MAX_LINE_BYTES {
                taken = line.start + row(number, &self.text[line.start..], line.text.len());
            }
        }
    }

    pub fn fits(&self, shape: &Shape, from: usize) -> Vec<Fit> {
        let (mut fits, mut scratch) = (Vec::new(), Scratch::default());
        self.each_row(from, |line, text, end| {
            match shape.row(text, end, &mut scratch) {
                Ok(row) if self.is_value(row.value) && !shape.is_blank(&text[..end]) => {
                    fits.push(Fit {
                        line,
                        gram: row.gram.to_vec(),
                        value: row.value.to_vec(),
                        exact: row.exact,
                    });
                    row.end
                }
                _ => end,
            }
        });
        fits
    }
}

/// Whether more than half of the items pass.
pub fn most<T>(items: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * items.iter().filter(|item| test(item)).count() > items.len()
}
