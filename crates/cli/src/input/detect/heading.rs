//! Tells a title or a header above the rows from a first row that is damaged.

use super::names;
use super::sample::{Fit, Sample};
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::number::is_number;
use crate::input::shape::{Scratch, Shape};

/// More lines than this above the rows, comments aside, are no heading.
const MAX_LINES: usize = 20;
const NO_VALUE: &str = "n/a na nan null none inf -inf infinity - ? #n/a #div/0! #value! #ref!";

/// How many of the sample's first lines are not rows. `fits` is not empty, and `header` is a line
/// that has been taken for the names of columns.
pub fn len(sample: &Sample, shape: &Shape, fits: &[Fit], header: Option<usize>) -> usize {
    let titles = (0..fits.len()).take_while(|&row| is_title(sample, shape, &fits[row..]));
    let first_row = fits[titles.count()].line;
    let lines = &sample.lines[..first_row];
    let named = lines.iter().rposition(|line| names::is_header(line.text));
    // A line taken for a header with no name that we know must still not look like a row.
    let header = named.or(header.filter(|&line| {
        let (mut scratch, text) = (Scratch::default(), sample.lines[line].text);
        (shape.row(text, text.len(), &mut scratch)).is_ok_and(|row| is_number(row.value))
    }));
    let mut prose = 0;
    for (number, line) in lines.iter().enumerate() {
        if line.text.len() > MAX_LINE_BYTES || str::from_utf8(line.text).is_err() {
            return number;
        }
        if shape.is_blank(line.text) || is_comment(line.text, shape) {
            continue;
        }
        prose += 1;
        if prose > MAX_LINES.min(fits.len() + 3) {
            return 0;
        }
        let set_apart = shape.is_blank(sample.lines[number + 1].text);
        let fits = fits.iter().any(|fit| fit.line == number);
        if Some(number) > header && !fits && is_damaged_row(line.text, shape, set_apart) {
            return number;
        }
    }
    first_row
}

fn is_comment(line: &[u8], shape: &Shape) -> bool {
    // `#<TAB>12x` is a row.
    line.starts_with(b"#")
        && (shape.separator() == b' ' || !line.starts_with(&[b'#', shape.separator()]))
        || line.starts_with(b"sep=")
}

fn is_year(text: &[u8]) -> bool {
    matches!(text, [b'1', b'9', _, _] | [b'2', b'0', _, _])
}

/// Whether the first of some rows is only a title that ends in a number, such as `Words of 2024`.
fn is_title(sample: &Sample, shape: &Shape, fits: &[Fit]) -> bool {
    let [row, next, ..] = fits else { return false };
    let between = &sample.lines[row.line + 1..next.line];
    let is_phrase = |fit: &Fit| fit.gram.trim_ascii().contains(&b' ');
    if between.iter().any(|line| names::is_header(line.text)) {
        return true;
    }
    if !matches!(shape, Shape::Space | Shape::Tagged) || !is_phrase(row) {
        return false;
    }
    let is_comment = |fit: &Fit| fit.gram.starts_with(b"# ");
    let only_words_follow =
        fits.len() > 2 && !(fits[1..].iter()).any(|fit| is_phrase(fit) && !is_comment(fit));
    let is_dated = is_year(&row.value) || row.gram.split(|&byte| byte == b' ').any(is_year);
    only_words_follow
        && (is_comment(row) || is_dated && (!between.is_empty() || fits.len() > MAX_LINES))
}

/// `set_apart` says that a blank line follows, as it often does a title.
fn is_damaged_row(line: &[u8], shape: &Shape, set_apart: bool) -> bool {
    let starts_like_number = |cell: &[u8]| {
        let cell = cell.trim_ascii();
        let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
        let is_date = cell.iter().filter(|byte| b"-/:".contains(byte)).count() >= 2;
        let first = unsigned
            .utf8_chunks()
            .next()
            .and_then(|chunk| chunk.valid().chars().next());
        first.is_some_and(char::is_numeric) && !is_date
    };
    if let Ok(row) = shape.row(line, line.len(), &mut Scratch::default()) {
        let value = row.value.trim_ascii();
        let is_missing =
            (NO_VALUE.split(' ')).any(|text| value.eq_ignore_ascii_case(text.as_bytes()));
        let ends_with_number = value
            .rsplit(|&byte| byte == b' ')
            .next()
            .is_some_and(is_number);
        if starts_like_number(value)
            || is_missing
            || ends_with_number
            || value.is_empty() && !set_apart
        {
            return true;
        }
    } else if shape.separator() != b' '
        && (line.split(|&byte| byte == shape.separator()).skip(1)).any(starts_like_number)
    {
        return true;
    }
    // The first line of a row with a line break in quotes.
    if line.starts_with(b"\"") && !line[1..].contains(&b'"') {
        return true;
    }
    // A row of another shape.
    let mut words = line.trim_ascii().rsplit(|byte| b" \t,;".contains(byte));
    let last = words.next().unwrap_or_default();
    words.next().is_some() && is_number(last) && !is_year(last) && !set_apart
}
