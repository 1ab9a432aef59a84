//! A file's first lines, and which of them are rows under a given shape.

use ngram_store::ValueKind;

use crate::input::args::ReadArgs;
use crate::input::lines::{self, MAX_LINE_BYTES};
use crate::input::number::is_number;
use crate::input::shape::{Scratch, Shape};

pub struct Sample<'a> {
    text: &'a [u8],
    starts: Vec<usize>,
    pub lines: Vec<&'a [u8]>,
    /// The first line after a YAML preamble, which Rime puts between `---` and `...`.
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

/// What the rows may be, if one separator parts their fields.
#[derive(Default)]
pub struct Candidate {
    /// The readings, likeliest first.
    pub shapes: Vec<Shape>,
    /// Why none of them can be chosen, where there is more to say than that they are several.
    pub doubt: Option<String>,
    pub header: Option<usize>,
    /// How many lines it accounts for.
    pub score: usize,
}

impl Candidate {
    pub fn of(sample: &Sample, shape: Shape) -> Self {
        Self {
            score: sample.fits(&shape, None).len(),
            shapes: vec![shape],
            ..Self::default()
        }
    }

    pub fn only_shape(&self) -> Option<&Shape> {
        self.shapes
            .first()
            .filter(|_| self.shapes.len() == 1 && self.doubt.is_none())
    }
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a [u8], kind: ValueKind, args: &'a ReadArgs) -> Self {
        let (starts, lines): (Vec<_>, Vec<_>) = lines::sample(text).unzip();
        let mut sample = Self {
            text,
            starts,
            lines,
            body: 0,
            kind,
            args,
        };
        let opens = sample
            .filled()
            .next()
            .is_some_and(|(_, line)| line.trim_ascii() == b"---");
        let closing = sample
            .lines
            .iter()
            .position(|line| line.trim_ascii() == b"...");
        sample.body = closing
            .filter(|_| opens && args.skip_lines.is_none())
            .map_or(0, |line| line + 1);
        sample
    }

    /// Where a line starts, or where the sample ends.
    pub fn start(&self, line: usize) -> usize {
        let end = || lines::after(self.text, lines::end(self.text, self.starts[line - 1]));
        self.starts.get(line).copied().unwrap_or_else(end)
    }

    /// The body's lines that are neither blank nor comments, with their numbers.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let lines = self.lines.iter().copied().enumerate().skip(self.body);
        lines.filter(|(_, line)| !line.trim_ascii().is_empty() && !is_comment(line))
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

    /// The rows below any header. A value need only be a number, not one that the table can hold.
    pub fn fits(&self, shape: &Shape, header: Option<usize>) -> Vec<Fit> {
        let (mut fits, mut scratch) = (Vec::new(), Scratch::default());
        self.each_row(
            header.map_or(self.body, |line| line + 1),
            |line, text, end| match shape.split(text, end, &mut scratch) {
                Ok(row)
                    if (self.kind == ValueKind::Bytes || is_number(row.value))
                        && !shape.is_blank(&text[..end]) =>
                {
                    let (gram, value) = (row.gram.to_vec(), row.value.to_vec());
                    fits.push(Fit { line, gram, value });
                    row.end
                }
                _ => end,
            },
        );
        // A comment that happens to end in a number says nothing of the lines below it.
        let are_comments = fits.iter().all(|fit| is_comment(self.lines[fit.line]));
        if are_comments && shape.separator() == b' ' && self.filled().next().is_some() {
            fits.clear();
        }
        fits
    }
}

pub fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"# ") || line == b"#"
}

pub fn words(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

/// Whether more than half of the items pass.
pub fn most<T>(items: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * items.iter().filter(|item| test(item)).count() > items.len()
}
