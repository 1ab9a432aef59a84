//! Tells titles and comments above the rows from a first row, even a damaged one.

use super::header::{self, GRAMS, MAX_LINES, RANKS, is_comment};
use super::sample::{Fit, Sample};
use crate::error::quote;
use crate::input::dialect::Refusal;
use crate::input::fields::{any_cells, words};
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::number::{is_number, starts_like_number};
use crate::input::shape::{Scratch, Shape, is_tag};

const NO_VALUE: &str = "n/a na nan null none inf _inf infinity _ ? #n/a #div/0! #value! #ref!";

/// How many of the sample's first lines are not rows.
pub fn len(sample: &Sample, shape: &Shape, fits: &[Fit]) -> Result<usize, Refusal> {
    let (args, lines, mut scratch) = (sample.args, &sample.lines, Scratch::default());
    let titles = marked_titles(sample, shape, fits);
    let first_row = fits.get(titles).map_or(lines.len(), |fit| fit.line);
    // A header makes a title of one row above it, such as `Top 100`, but not of more.
    let above_header = lines[..sample.header.unwrap_or(0)].iter();
    if above_header.filter(|line| shape.is_row(line)).count() > 1 {
        let cause = "rows stand above the header; if they are titles, pass --skip-lines N";
        return Err((0, cause.to_owned()));
    }
    // How many lines of prose there may be. After `--skip-lines`, only a table's unknown names.
    let mut room = match args.skip_lines {
        Some(_) => usize::from(sample.header.is_none() && matches!(shape, Shape::Columns(_))),
        None => MAX_LINES.min(fits.len() + 3) * usize::from(!fits.is_empty()),
    };
    for (number, &line) in lines[..first_row].iter().enumerate() {
        let is_remark = is_comment(line) && args.skip_lines.is_none();
        if line.len() > MAX_LINE_BYTES || str::from_utf8(line).is_err() {
            return Ok(number);
        } else if let Ok(names) = shape.split(line, line.len(), &mut scratch)
            && header::is(RANKS, names.value)
            && args.columns.is_empty()
            && (header::is(GRAMS, names.gram) || words(names.gram).count() == 1)
        {
            let (name, flag) = (quote(names.value), shape.columns_flag());
            let cause = format!("numbers headed {name} are no counts; to load them, pass {flag}");
            return Err((number, cause));
        } else if number < sample.body || is_remark || shape.is_blank(line) || shape.is_row(line) {
            continue;
        }
        let countless = shape.split_countless(line, line.len(), &mut scratch);
        let is_set_apart = matches!(lines.get(number + 1), Some(next) if shape.is_blank(next));
        if countless.is_some() && args.default_count.is_some()
            || is_damaged_row(line, shape, is_set_apart)
        {
            return Ok(number);
        } else if room == 0 {
            return Ok(sample.filled().next().map_or(0, |(line, _)| line));
        }
        room -= usize::from(!line.starts_with(b"#"));
    }
    Ok(first_row)
}

/// How many of the first rows the file itself marks as titles, above a list of single words:
/// `# rows 2` by its sign, or `Words of 2024` by its year and the blank line below it.
fn marked_titles(sample: &Sample, shape: &Shape, fits: &[Fit]) -> usize {
    let is_phrase = |fit: &Fit| words(&fit.gram).count() > 1;
    let (titles, rows) = fits.split_at(fits.iter().take_while(|fit| is_phrase(fit)).count());
    let ([.., title], [first, second, ..]) = (titles, rows) else {
        return 0;
    };
    let is_set_apart = first.line - title.line > second.line - first.line;
    let is_dated = |fit: &Fit| is_set_apart && words(sample.lines[fit.line]).any(is_year);
    let is_marked = |fit: &Fit| is_comment(&fit.gram) || is_dated(fit);
    let is_word = |fit: &Fit| !is_phrase(fit) || is_comment(&fit.gram);
    let are_titles = matches!(shape, Shape::Space | Shape::Tagged)
        && sample.args.skip_lines.is_none()
        && titles.iter().all(is_marked)
        && rows.iter().all(is_word);
    if are_titles { titles.len() } else { 0 }
}

fn is_year(text: &[u8]) -> bool {
    matches!(text, [b'1', b'9', _, _] | [b'2', b'0', _, _]) && is_number(text)
}

/// `is_set_apart` says that a blank line follows, as it often does a title.
fn is_damaged_row(line: &[u8], shape: &Shape, is_set_apart: bool) -> bool {
    let separator = shape.separator();
    let is_remark =
        line.starts_with(b"#") && line.get(1) != Some(&separator) || line.starts_with(b"sep=");
    let mut later_cells = line.split(|&byte| byte == separator).skip(1);
    let has_bad_count = match shape.split(line, line.len(), &mut Scratch::default()) {
        Ok(row) if starts_like_number(row.value) || header::is(NO_VALUE, row.value) => true,
        Ok(row) => words(row.value)
            .next_back()
            .map_or(!is_set_apart, is_number),
        Err(_) => separator != b' ' && later_cells.any(starts_like_number),
    };
    let opens_a_quote = line.starts_with(b"\"") && !line[1..].contains(&b'"');
    let has_other_shape = match any_cells(line.trim_ascii()).collect::<Vec<_>>()[..] {
        [_, .., count] if is_number(count) => !is_year(count),
        [_, .., count, tag] => is_number(count) && is_tag(tag) && tag.len() <= 3,
        _ => false,
    };
    !is_remark && (has_bad_count || opens_a_quote || has_other_shape && !is_set_apart)
}
