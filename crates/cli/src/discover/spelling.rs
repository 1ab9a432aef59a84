//! The tokens of a gram: reversed, checked for what no word has, or read from a word list.

use ngram_store::Tokens;
use unicode_properties::GeneralCategoryGroup::{Letter, Mark, Number};
use unicode_properties::UnicodeGeneralCategory;

/// Writes the gram with its tokens in reverse order. Returns false for a gram of `CHARS` that is
/// not UTF-8, since its reverse would not split into the same tokens.
#[inline]
pub fn reverse(tokens: Tokens, gram: &[u8], reversed: &mut Vec<u8>) -> bool {
    reversed.clear();
    reversed.resize(gram.len(), b' ');
    let (mut rest, mut end) = (gram, gram.len());
    while !rest.is_empty() {
        let token = tokens.first(rest);
        reversed[end - token.len()..end].copy_from_slice(token);
        let step = rest.len().min(token.len() + tokens.joiner().len());
        (rest, end) = (&rest[step..], end - step);
    }
    tokens.check_text(gram).is_ok()
}

/// Whether some token begins or ends with anything but a letter, a number or a combining mark.
/// So `don't` is free of punctuation, and `York,` is not.
pub fn has_punctuation(tokens: Tokens, gram: &[u8]) -> bool {
    let is_written =
        |character: char| matches!(character.general_category_group(), Letter | Mark | Number);
    let is_clean = |word: &str| word.starts_with(is_written) && word.ends_with(is_written);
    !str::from_utf8(gram).is_ok_and(|text| match tokens {
        Tokens::Chars => text.chars().all(is_written),
        Tokens::Words => text.split(' ').all(is_clean),
    })
}

/// Whether some token has a digit or another numeral, and no letter. So `1998`, `3.5` and `９` are
/// numbers, while `3D` is not, and nor is `九`, which Unicode counts among the letters.
pub fn has_number(tokens: Tokens, gram: &[u8]) -> bool {
    let has = |token: &str, group| token.chars().any(|c| c.general_category_group() == group);
    let text = String::from_utf8_lossy(gram);
    match tokens {
        Tokens::Chars => has(&text, Number),
        Tokens::Words => (text.split(' ')).any(|word| has(word, Number) && !has(word, Letter)),
    }
}

/// Whether the gram begins with the marker of a sentence's start, or ends with that of its end.
#[inline]
pub fn has_marker(tokens: Tokens, gram: &[u8]) -> bool {
    let (after, before) = (
        gram.strip_prefix(tokens.start_marker()),
        gram.strip_suffix(tokens.end_marker()),
    );
    after.is_some_and(|rest| rest.is_empty() || rest.starts_with(tokens.joiner()))
        || before.is_some_and(|rest| rest.is_empty() || rest.ends_with(tokens.joiner()))
}

/// The gram that a line of a word list starts with.
pub fn listed_gram(tokens: Tokens, line: &[u8]) -> Vec<u8> {
    let mut columns = line.trim_ascii_start().split(|&byte| byte == b'\t');
    let column = columns.next().unwrap_or_default();
    let mut runs = (column.split(|&byte| Tokens::is_whitespace(byte))).filter(|r| !r.is_empty());
    match tokens {
        Tokens::Chars => runs.next().unwrap_or_default().to_vec(),
        Tokens::Words => runs.collect::<Vec<_>>().join(&b' '),
    }
}
