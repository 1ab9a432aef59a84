//! Tells titles and comments above the rows from a first row, even a damaged one.

use super::header::{self, GRAMS, MAX_LINES, MEASURES, RANKS, is_comment};
use super::sample::{Fit, Sample};
use crate::error::quote;
use crate::input::dialect::Refusal;
use crate::input::fields::{any_cells, words};
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::number::{is_number, starts_like_number};
use crate::input::shape::{Format, Scratch, Shape, is_tag, is_year};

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
        } else if number < sample.body || is_remark || shape.is_blank(line) || shape.is_row(line) {
            continue;
        }
        let countless = shape.split_countless(line, line.len(), &mut scratch);
        let is_set_apart = is_set_apart(sample, shape, number);
        // A title has several words, so `otter` or `otter n` is a row that lacks its count.
        let is_word = |gram: &[u8]| {
            let is_alone = shape.separator() == b' ' || gram == line;
            let is_name = header::is_value(line) || line.starts_with(b"#") || line.contains(&b'=');
            let has_letters = String::from_utf8_lossy(gram).contains(char::is_alphabetic);
            is_alone && words(gram).count() == 1 && has_letters && !is_name && !is_set_apart
        };
        let may_lack_counts = args.default_count.is_some() || args.format == Some(Format::Tagged);
        if countless.is_some_and(|row| may_lack_counts || is_word(row.gram))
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

/// Refuses a header that does not plainly call the numbers counts: they may be ranks or lengths.
pub fn check_names(sample: &Sample, shape: &Shape, above: usize) -> Result<(), Refusal> {
    let (separator, mut scratch) = (shape.separator(), Scratch::default());
    for (number, &line) in sample.lines[..above].iter().enumerate().rev() {
        let mut split = |line: &[u8]| {
            let row = shape.split(line, line.len(), &mut scratch).ok()?;
            Some([row.gram, row.value].map(<[u8]>::to_vec))
        };
        // R gives the column of row numbers no name at all.
        let indexed = Some([&[separator], line].concat()).filter(|_| line.contains(&separator));
        let Some([gram, written]) = split(line).or_else(|| split(&indexed?)) else {
            continue;
        };
        let (gram, value) = (header::normal(&gram), header::normal(&written));
        let gram = gram.trim_start_matches(['#', '_']);
        let is_named_table = matches!(shape, Shape::Columns(_)) && sample.header == Some(number);
        // `River words` and `Words, by kind` are titles.
        let is_prose = separator == b' ' && !is_named_table
            || line.windows(2).any(|pair| pair == b", ") && is_set_apart(sample, shape, number);
        let names_gram = header::is(GRAMS, gram.as_bytes()) && !gram.ends_with('s');
        let names_rank = header::is(RANKS, value.as_bytes()) && !gram.contains('_');
        if !names_gram && !names_rank && (is_prose || is_comment(line)) {
            continue;
        }
        // Beside `term`, `term_frequency` is as plain as `frequency`.
        let name = value.strip_prefix(gram).unwrap_or(&value);
        let name = name.trim_start_matches('_').as_bytes();
        let is_plain = header::is_value(name) || header::is(MEASURES, name);
        if is_plain || value.is_empty() || is_number(name) {
            break;
        }
        let (name, flag) = (quote(&written), shape.columns_flag());
        let cause = format!("the numbers are headed {name}; if they are counts, pass {flag}");
        return Err((number, cause));
    }
    Ok(())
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

/// Whether a blank line follows, as it often does a title.
fn is_set_apart(sample: &Sample, shape: &Shape, line: usize) -> bool {
    matches!(sample.lines.get(line + 1), Some(next) if shape.is_blank(next))
}

fn is_damaged_row(line: &[u8], shape: &Shape, is_set_apart: bool) -> bool {
    let separator = shape.separator();
    let is_remark =
        line.starts_with(b"#") && line.get(1) != Some(&separator) || line.starts_with(b"sep=");
    let mut later_cells = line.split(|&byte| byte == separator).skip(1);
    let has_bad_count = match shape.split(line, line.len(), &mut Scratch::default()) {
        Ok(row) if starts_like_number(row.value) || header::is(NO_VALUE, row.value) => true,
        Ok(row) => (words(row.value).next_back()).map_or(!is_set_apart, is_number),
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
