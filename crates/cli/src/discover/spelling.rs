//! The tokens of a gram: reversed, checked for punctuation, or read from a word list.

use ngram_store::Tokens;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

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
    let is_written = |character: char| {
        use GeneralCategoryGroup::{Letter, Mark, Number};
        matches!(character.general_category_group(), Letter | Mark | Number)
    };
    let is_clean = |word: &str| word.starts_with(is_written) && word.ends_with(is_written);
    !str::from_utf8(gram).is_ok_and(|text| match tokens {
        Tokens::Chars => text.chars().all(is_written),
        Tokens::Words => text.split(' ').all(is_clean),
    })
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
