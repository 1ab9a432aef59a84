//! Tells apart the shapes whose fields are parted by spaces, as a gram's own words are.

use std::collections::HashSet;

use ngram_store::parse_integer;

use super::sample::{Candidate, Fit, Sample, most, words};
use super::{columns, names};
use crate::input::number::{counts_up, is_number};
use crate::input::shape::{Shape, is_tag};

pub fn find(sample: &Sample) -> Option<Candidate> {
    let [space, tagged, uniq] =
        [Shape::Space, Shape::Tagged, Shape::Uniq].map(|shape| sample.fits(&shape, None));
    let (mut shape, mut fits) = (Shape::Space, space);
    if has_tags(sample, &tagged, fits.len()) {
        (shape, fits) = (Shape::Tagged, tagged);
    } else if !most(&fits, |fit| {
        is_number(&fit.value) || words(sample.lines[fit.line]).count() == 2
    }) {
        // Any sentence would pass for a gram and a `BYTES` value.
        fits.clear();
    }
    let mut shapes = vec![shape];
    if uniq.len() >= fits.len()
        && most(&uniq, |fit| {
            parse_integer(&fit.value).is_some_and(|count| count != 0)
        })
    {
        if uniq.len() > fits.len() || is_padded_uniq(sample, &Shape::Uniq, &uniq) {
            shapes.clear();
            fits = uniq;
        }
        shapes.push(Shape::Uniq);
    }
    if fits.is_empty() && sample.args.default_count.is_none() {
        return None;
    }
    let candidate = Candidate {
        shapes,
        score: fits.len(),
        ..Candidate::default()
    };
    Some(with_columns(sample, candidate, &fits))
}

/// Whether `word count tag` is the shape of half the rows, or of any where counts are optional.
fn has_tags(sample: &Sample, tagged: &[Fit], without_tags: usize) -> bool {
    let tags = tagged.iter().filter(|fit| {
        let last = words(sample.lines[fit.line])
            .next_back()
            .unwrap_or_default();
        !is_number(last) && (is_tag(last) || words(&fit.gram).count() == 1)
    });
    match (tags.count(), &sample.args.default_count) {
        (0, Some(_)) => sample.filled().any(|(_, line)| is_tagged_chinese(line)),
        (tags, default) => {
            tagged.len() > without_tags && (2 * tags >= tagged.len() || default.is_some())
        }
    }
}

fn is_tagged_chinese(line: &[u8]) -> bool {
    let mut fields = line.split(|byte| b" \t,".contains(byte));
    // These bytes start the characters from U+3000 to U+9FFF.
    let is_chinese = |word: &[u8]| word.iter().any(|byte| matches!(byte, 0xe3..=0xe9));
    fields.next().is_some_and(is_chinese) && fields.next().is_some_and(is_tag)
}

/// `uniq -c` sets its counts flush right, and no other shape starts with spaces and a number.
pub fn is_padded_uniq(sample: &Sample, shape: &Shape, fits: &[Fit]) -> bool {
    *shape == Shape::Uniq
        && crate::signature::is_padded_uniq(fits.iter().map(|fit| sample.lines[fit.line]))
}

/// Adds the reading as columns, if every gram seems to hold more than a gram.
fn with_columns(sample: &Sample, mut candidate: Candidate, fits: &[Fit]) -> Candidate {
    let shape = &candidate.shapes[0];
    let all = |test: &dyn Fn(&[u8]) -> bool| {
        fits.len() > 1 && fits.iter().all(|fit| test(fit.gram.trim_ascii()))
    };
    let has_words = all(&|gram| !words(gram).all(is_number));
    let row_numbers = fits
        .iter()
        .filter_map(|fit| words(sample.lines[fit.line]).next());
    let row_numbers = row_numbers.map(|word| {
        word.strip_suffix(b".")
            .or(word.strip_suffix(b")"))
            .unwrap_or(word)
    });
    let is_numbered = all(&|gram| gram.contains(&b' ')) && counts_up(row_numbers.clone());
    let hides_columns = match shape {
        // `1 950 otter`: ranks differ from row to row, as counts seldom do.
        Shape::Uniq if is_padded_uniq(sample, shape, fits) => {
            is_numbered && fits.len() > 2 && has_words && all(&|gram| words(gram).any(is_number))
        }
        Shape::Uniq => {
            has_words
                && all(&|gram| words(gram).next().is_some_and(is_number))
                && row_numbers.collect::<HashSet<_>>().len() == fits.len()
        }
        // `1. otter 950`, and `otter 950 12`.
        _ => {
            is_numbered || has_words && all(&|gram| words(gram).next_back().is_some_and(is_number))
        }
    };
    let marks = [":", "=", "|", "->", "=>", " -"];
    let mark = marks
        .iter()
        .find(|mark| *shape == Shape::Space && all(&|gram| gram.ends_with(mark.as_bytes())));
    candidate.doubt = mark.map(|mark| {
        format!("every gram ends with {mark:?}; if that parts two columns, put a tab in its place")
    });
    let Some(mut table) = columns::find(sample, b' ', true) else {
        return candidate;
    };
    let header = table.header.map_or(&[][..], |line| sample.lines[line]);
    let is_in_doubt = hides_columns || candidate.shapes.len() > 1;
    let names_tags = *shape == Shape::Space && words(header).any(names::is_tag);
    if names::is_header(header)
        && table.only_shape().is_some()
        && table.score > fits.len()
        && (is_in_doubt || names_tags)
    {
        return table;
    }
    if hides_columns {
        table.shapes.append(&mut candidate.shapes);
        candidate.shapes = table.shapes;
    }
    candidate
}

/// Adds HanLP's `word tag count tag count`, if the words are Chinese or some row has two tags.
pub fn with_hanlp(sample: &Sample, mut best: Candidate) -> Candidate {
    let fits = sample.fits(&Shape::Hanlp, None);
    let has_two_tags = |fit: &Fit| {
        sample.lines[fit.line]
            .trim_ascii()
            .split(|byte| b" \t,".contains(byte))
            .filter(|field| is_number(field))
            .count()
            > 1
    };
    let is_plausible = 2 * fits.len() > best.score
        && most(&fits, |fit| is_tagged_chinese(sample.lines[fit.line]))
        || fits.len() >= best.score
            && best.shapes == [Shape::Space]
            && fits
                .iter()
                .any(|fit| has_two_tags(fit) && !is_number(&fit.gram));
    let has_header = best
        .header
        .is_some_and(|line| names::is_header(sample.lines[line]));
    if is_plausible && !has_header {
        best.shapes.insert(0, Shape::Hanlp);
    }
    best
}
