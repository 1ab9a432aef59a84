//! Tells apart the shapes whose fields are parted by spaces, as a gram's own words are.

use std::collections::HashSet;

use ngram_store::parse_integer;

use super::sample::{Candidate, Fit, Sample, most};
use super::{columns, header};
use crate::input::fields::{any_cells, words};
use crate::input::number::{counts_up, is_number};
use crate::input::shape::{Shape, is_tag};
use crate::signature::is_padded_uniq;

/// What people put between a gram and its count, besides a space.
const MARKS: [&str; 6] = [":", "=", "|", "->", "=>", " -"];

pub fn find(sample: &Sample) -> Option<Candidate> {
    let line = |fit: &Fit| sample.lines[fit.line];
    let (mut shapes, mut fits) = (vec![Shape::Space], sample.fits(&Shape::Space));
    let (tagged, uniq) = (sample.fits(&Shape::Tagged), sample.fits(&Shape::Uniq));
    let has_tag = |fit: &&Fit| {
        let last = words(line(fit)).next_back().unwrap_or_default();
        is_tag(last) || !is_number(last) && words(&fit.gram).count() == 1
    };
    let tags = tagged.iter().filter(has_tag).count();
    // jieba's tags are optional. Half the rows must have one, or any if the counts are optional too.
    let is_tagged = match sample.args.default_count {
        None => tagged.len() > fits.len() && 2 * tags >= tagged.len(),
        Some(_) => tags > 0 || sample.filled().any(|(_, line)| is_tagged_chinese(line)),
    };
    // Any sentence would pass for a gram and a `BYTES` value.
    let is_no_sentence = |fit: &Fit| is_number(&fit.value) || words(line(fit)).count() == 2;
    if is_tagged {
        (shapes, fits) = (vec![Shape::Tagged], tagged);
    } else if !most(&fits, is_no_sentence) {
        fits.clear();
    }
    let is_count = |fit: &Fit| parse_integer(&fit.value).is_some_and(|count| count != 0);
    // Padding before a count passes for a gram, so padded `uniq` lines fit the other shapes too.
    let is_padded = is_padded_uniq(uniq.iter().map(line)) && 2 * uniq.len() >= fits.len();
    if (uniq.len() >= fits.len() || is_padded) && most(&uniq, is_count) {
        if uniq.len() > fits.len() || is_padded {
            (shapes, fits) = (Vec::new(), uniq);
        }
        shapes.push(Shape::Uniq);
    }
    let (rows, doubt) = (fits.len(), None);
    let found = Candidate {
        shapes,
        doubt,
        rows,
    };
    (rows > 0 || sample.args.default_count.is_some()).then(|| with_columns(sample, found, &fits))
}

fn is_tagged_chinese(line: &[u8]) -> bool {
    // These bytes start the characters from U+3000 to U+9FFF.
    let is_chinese = |word: &[u8]| word.iter().any(|byte| matches!(byte, 0xe3..=0xe9));
    let mut cells = any_cells(line);
    cells.next().is_some_and(is_chinese) && cells.next().is_some_and(is_tag)
}

/// Adds the readings as columns, if every gram seems to hold more than a gram.
fn with_columns(sample: &Sample, mut found: Candidate, fits: &[Fit]) -> Candidate {
    let shape = &found.shapes[0];
    let all = |test: &dyn Fn(&[u8]) -> bool| {
        fits.len() > 1 && fits.iter().all(|fit| test(fit.gram.trim_ascii()))
    };
    let lines = fits.iter().map(|fit| sample.lines[fit.line]);
    let firsts = lines.clone().filter_map(|line| words(line).next());
    let firsts = firsts.filter_map(|word| word.split(|byte| b".)".contains(byte)).next());
    let firsts: Vec<_> = firsts.collect();
    let is_numbered = counts_up(&firsts) && all(&|gram| gram.contains(&b' '));
    let has_number_at = |end: fn(&[u8]) -> Option<&[u8]>| {
        all(&|gram| end(gram).is_some_and(is_number) && !words(gram).all(is_number))
    };
    // Ranks differ from row to row, as counts seldom do.
    let has_ranks = match is_padded_uniq(lines) {
        true => is_numbered && fits.len() > 2,
        false => firsts.iter().collect::<HashSet<_>>().len() == fits.len(),
    };
    let hides_columns = match shape {
        Shape::Uniq => has_ranks && has_number_at(|gram| words(gram).next()),
        _ => is_numbered || has_number_at(|gram| words(gram).next_back()),
    };
    let ends_all =
        |mark: &&str| *shape == Shape::Space && all(&|gram| gram.ends_with(mark.as_bytes()));
    let advice = "if that parts two columns, put a tab in its place";
    found.doubt = (MARKS.into_iter().find(ends_all))
        .map(|mark| format!("every gram ends with {mark:?}; {advice}"));
    let mut table = columns::find(sample, b' ', true).unwrap_or_default();
    let names_tags = words(sample.header_text()).any(|name| header::is(header::TAGS, name));
    let needs_header =
        hides_columns || found.shapes.len() > 1 || names_tags && *shape == Shape::Space;
    if needs_header && sample.header.is_some() && table.is_sure() && table.rows >= fits.len() {
        return table;
    }
    table.shapes.retain(|_| hides_columns);
    found.shapes.splice(..0, table.shapes);
    found
}

/// Adds HanLP's `word tag count tag count`, if the words are Chinese or some row has two tags.
pub fn with_hanlp(sample: &Sample, mut best: Candidate) -> Candidate {
    let fits = sample.fits(&Shape::Hanlp);
    let has_two_tags = |fit: &Fit| words(sample.lines[fit.line]).count() > 3;
    let is_chinese = most(&fits, |fit| is_tagged_chinese(sample.lines[fit.line]));
    let is_other =
        fits.len() == best.rows && best.shapes == [Shape::Space] && fits.iter().any(has_two_tags);
    if sample.header.is_none() && (is_other || is_chinese && 2 * fits.len() > best.rows) {
        best.shapes.insert(0, Shape::Hanlp);
    }
    best
}
