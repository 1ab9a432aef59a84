//! Where punctuation ends a sentence.

use std::ops::Range;

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use crate::Tokens;

/// Gives `take` the place of each line end, and of each punctuation mark that is no part of a word.
/// Under `CHARS` there are no words, so every mark is a break.
pub(super) fn each_break<E>(
    tokens: Tokens,
    text: &[u8],
    mut take: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Result<(), E> {
    let is_space = |char| u8::try_from(char).is_ok_and(Tokens::is_whitespace);
    let mut start = 0;
    for chunk in text.utf8_chunks() {
        for run in chunk.valid().split_inclusive(is_space) {
            let mut words = None;
            for (at, mark) in run.char_indices() {
                let breaks = is_line_end(mark)
                    || is_punctuation(mark)
                        && !(tokens == Tokens::Words
                            && (words.get_or_insert_with(|| Words::of(run))).hold(at, mark));
                if breaks {
                    take(start + at..start + at + mark.len_utf8())?;
                }
            }
            start += run.len();
        }
        start += chunk.invalid().len();
    }
    Ok(())
}

pub(super) fn is_line_end(char: char) -> bool {
    matches!(char, '\n' | '\r')
}

/// Whether Unicode counts a character as punctuation. Symbols such as `+` and `$` are not.
pub fn is_punctuation(char: char) -> bool {
    // Most of any text is answered without a search of Unicode's table.
    !matches!(char, ' ' | '0'..='9' | 'a'..='z' | 'A'..='Z' | '\u{4e00}'..='\u{9fff}')
        && char.general_category_group() == GeneralCategoryGroup::Punctuation
}

/// The words of a run of text between spaces, found as its marks are asked about from left to right.
struct Words<'a> {
    run: &'a str,
    segments: unicode_segmentation::UWordBoundIndices<'a>,
    /// Where the last segment that was read ends.
    read: usize,
    /// The word in that segment, which is empty if it has no letter or digit.
    word: Range<usize>,
}

impl<'a> Words<'a> {
    fn of(run: &'a str) -> Self {
        Self {
            run,
            segments: run.split_word_bound_indices(),
            read: 0,
            word: 0..0,
        }
    }

    /// Whether the mark at this place is part of a word.
    fn hold(&mut self, at: usize, mark: char) -> bool {
        let (before, after) = (&self.run[..at], &self.run[at + mark.len_utf8()..]);
        joins_neighbours(before, mark, after)
            || is_slash_of_end_marker(before, mark, after)
            || self.is_in_unicode_word(at)
    }

    /// Goes by Unicode's word rules (UAX #29), which keep `goril·la`, `צה״ל` and `example.com` whole.
    /// They would also keep the underscores of `_emphasis_`, which are left out here.
    fn is_in_unicode_word(&mut self, at: usize) -> bool {
        let is_connector =
            |char: char| char.general_category() == GeneralCategory::ConnectorPunctuation;
        while self.read <= at
            && let Some((start, segment)) = self.segments.next()
        {
            self.read = start + segment.len();
            let first = segment.find(char::is_alphanumeric).unwrap_or(segment.len());
            self.word = start + first..start + segment.trim_end_matches(is_connector).len();
        }
        self.word.contains(&at)
    }
}

/// What Unicode's rules split and readers take for one word: `well-known`, `1990's` and `12:30`.
fn joins_neighbours(before: &str, mark: char, after: &str) -> bool {
    let ends_word = |char: char| {
        char.is_alphanumeric() || char.general_category_group() == GeneralCategoryGroup::Mark
    };
    match mark {
        '\'' | '’' | '_' | '-' | '\u{2010}' | '\u{2011}' => {
            before.ends_with(ends_word) && after.starts_with(char::is_alphanumeric)
        }
        '.' | ',' | ':' => {
            before.ends_with(char::is_numeric) && after.starts_with(char::is_numeric)
        }
        _ => false,
    }
}

/// Broken at its slash, `</s>` would be counted as the words `<` and `s>`.
fn is_slash_of_end_marker(before: &str, mark: char, after: &str) -> bool {
    let rest = after.strip_prefix("s>");
    (before, mark) == ("<", '/') && rest.is_some_and(|rest| rest.bytes().all(Tokens::is_whitespace))
}
