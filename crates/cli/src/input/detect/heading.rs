//! Tells a title or a header above the rows from a first row, even a damaged one.

use super::names;
use super::sample::{Fit, Sample, is_comment, words};
use crate::error::quote;
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::number::{is_number, starts_like_number};
use crate::input::shape::{Scratch, Shape, is_tag};

/// More lines than this above the rows, comments aside, are no heading.
const MAX_LINES: usize = 20;
const NO_VALUE: &str = "n/a na nan null none inf -inf infinity - ? #n/a #div/0! #value! #ref!";

/// How many of the sample's first lines are not rows. `header` is the line that a table took for
/// the names of its columns.
pub fn len(
    sample: &Sample,
    shape: &Shape,
    fits: &[Fit],
    header: Option<usize>,
) -> Result<usize, (usize, String)> {
    let (args, lines, mut scratch) = (sample.args, &sample.lines, Scratch::default());
    let titles = titles(sample, shape, fits)?;
    let first_row = fits.get(titles).map_or(lines.len(), |fit| fit.line);
    // Where the user has said what a line is, a header can only be the first one.
    let is_strict = args.skip_lines.is_some() || args.default_count.is_some() || fits.is_empty();
    let reach = if is_strict {
        sample.filled().next().map_or(0, |(line, _)| line + 1)
    } else {
        first_row
    };
    let named = lines[..reach.min(first_row)]
        .iter()
        .rposition(|line| names::is_header(line));
    let header = named.max(header.filter(|&line| {
        is_strict || !is_damaged_row(lines[line], shape, false) || is_row(lines[line], shape)
    }));
    let mut prose = 0;
    for (number, &line) in lines.iter().enumerate().take(first_row).skip(sample.body) {
        let is_title =
            Some(number) <= header || fits[..titles].iter().any(|fit| fit.line == number);
        if line.len() > MAX_LINE_BYTES || str::from_utf8(line).is_err() {
            return Ok(number);
        } else if shape.is_blank(line) || is_comment(line) && args.skip_lines.is_none() {
            continue;
        } else if is_strict && !is_title {
            return Ok(number);
        } else if let Ok(names) = shape.split(line, line.len(), &mut scratch)
            && args.columns.is_empty()
            && names::is_rank(names.value)
            && (names::is_gram(names.gram) || words(names.gram).count() == 1)
        {
            let (name, flag) = (quote(names.value), shape.columns_flag());
            return Err((
                number,
                format!(
                    "the only numbers are headed {name}, so they are no counts; to load them all the same, pass {flag}"
                ),
            ));
        } else if is_remark(line, shape) {
            continue;
        }
        prose += 1;
        let is_set_apart = lines
            .get(number + 1)
            .is_some_and(|next| shape.is_blank(next));
        if prose > MAX_LINES.min(fits.len() + 3) {
            return Ok(sample.body);
        } else if !is_title && is_damaged_row(line, shape, is_set_apart) {
            return Ok(number);
        }
    }
    Ok(first_row)
}

/// How many of the first rows the file itself marks as titles: one above a header, or, above a
/// list of single words, comments and a dated phrase that a blank line sets apart.
fn titles(sample: &Sample, shape: &Shape, fits: &[Fit]) -> Result<usize, (usize, String)> {
    let below = |row: usize| &sample.lines[fits[row].line + 1..fits[row + 1].line];
    if fits.len() < 2 || sample.args.skip_lines.is_some() {
        return Ok(0);
    } else if sample.args.default_count.is_none()
        && below(0).iter().any(|line| names::is_header(line))
    {
        return Ok(1);
    }
    let is_phrase = |fit: &Fit| words(&fit.gram).count() > 1;
    let titles = fits.iter().take_while(|fit| is_phrase(fit)).count();
    if !matches!(shape, Shape::Space | Shape::Tagged)
        || titles == 0
        || fits.len() < titles + 2
        || fits[titles..]
            .iter()
            .any(|fit| is_phrase(fit) && !is_comment(&fit.gram))
    {
        return Ok(0);
    }
    let is_set_apart = !below(titles - 1).is_empty() && below(titles).is_empty();
    let is_marked = |fit: &Fit| {
        is_comment(&fit.gram) || is_set_apart && words(sample.lines[fit.line]).any(is_year)
    };
    match fits[..titles].iter().all(is_marked) {
        true if sample.args.format.is_some() => {
            let text = quote(sample.lines[fits[0].line]);
            let cause = "may be a title or a row; pass --skip-lines 0 to load it, or --skip-lines N to pass over N lines";
            Err((fits[0].line, format!("{text} {cause}")))
        }
        marked => Ok(if marked { titles } else { 0 }),
    }
}

fn is_row(line: &[u8], shape: &Shape) -> bool {
    (shape.split(line, line.len(), &mut Scratch::default())).is_ok_and(|row| is_number(row.value))
}

/// A comment with no space after its sign, or Excel's `sep=`. But `#<TAB>12x` is a row.
fn is_remark(line: &[u8], shape: &Shape) -> bool {
    line.starts_with(b"#") && !line.starts_with(&[b'#', shape.separator()])
        || line.starts_with(b"sep=")
}

fn is_year(text: &[u8]) -> bool {
    matches!(text, [b'1', b'9', _, _] | [b'2', b'0', _, _]) && is_number(text)
}

/// `is_set_apart` says that a blank line follows, as it often does a title.
fn is_damaged_row(line: &[u8], shape: &Shape, is_set_apart: bool) -> bool {
    let has_bad_count = match shape.split(line, line.len(), &mut Scratch::default()) {
        Ok(row) => {
            let value = row.value.trim_ascii();
            starts_like_number(value)
                || (NO_VALUE.split(' ')).any(|text| value.eq_ignore_ascii_case(text.as_bytes()))
                || words(value).next_back().map_or(!is_set_apart, is_number)
        }
        Err(_) => {
            shape.separator() != b' '
                && line
                    .split(|&byte| byte == shape.separator())
                    .skip(1)
                    .any(starts_like_number)
        }
    };
    let opens_a_quote = line.starts_with(b"\"") && !line[1..].contains(&b'"');
    let fields: Vec<_> = line
        .trim_ascii()
        .split(|byte| b" \t,;".contains(byte))
        .collect();
    let has_other_shape = match fields[..] {
        [_, .., count] if is_number(count) => !is_year(count),
        [_, .., count, tag] => is_number(count) && is_tag(tag) && tag.len() <= 3,
        _ => false,
    };
    has_bad_count || opens_a_quote || has_other_shape && !is_set_apart
}
