//! Turns one line of a corpus into the sentences that are counted.

use std::borrow::Cow;

use ngram_store::Tokens;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::DocumentArgs;
use crate::Result;

/// How running text is read and cleaned.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct TextArgs {
    #[command(flatten)]
    pub documents: DocumentArgs,
    /// Put the text in lower case
    #[arg(long)]
    pub lowercase: bool,
    /// End a sentence at each punctuation mark, and leave the mark out
    #[arg(long)]
    pub break_at_punctuation: bool,
    /// With --tokens chars, pass over the spaces between characters
    #[arg(long)]
    pub ignore_spaces: bool,
}

impl TextArgs {
    pub(super) fn changes_text(&self) -> bool {
        self.documents.field.is_some()
            || self.lowercase
            || self.break_at_punctuation
            || self.ignore_spaces
    }

    /// The line's text, with the case and the spaces that were asked for.
    pub(super) fn clean<'a>(&self, line: &'a str) -> Result<Cow<'a, str>> {
        let mut text = Cow::Borrowed(line);
        if self.lowercase {
            text = text.to_lowercase().into();
        }
        if self.ignore_spaces {
            (text.to_mut()).retain(|char| !char.is_whitespace() || is_line_end(char));
        }
        Ok(text)
    }

    /// Gives `take` each sentence of a cleaned text.
    pub(super) fn split(
        &self,
        text: &str,
        tokens: Tokens,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if !self.break_at_punctuation {
            return take(text.as_bytes());
        }
        let mut take_filled = |sentence: &str| match sentence.trim_ascii() {
            "" => Ok(()),
            sentence => take(sentence.as_bytes()),
        };
        let mut start = 0;
        for (at, char) in text.char_indices() {
            let end = at + char.len_utf8();
            let breaks = self.break_at_punctuation
                && is_punctuation(char)
                && !(tokens == Tokens::Words && joins_a_word(&text[..at], char, &text[end..]));
            if breaks || is_line_end(char) {
                take_filled(&text[start..at])?;
                start = end;
            }
        }
        take_filled(&text[start..])
    }
}

fn is_line_end(char: char) -> bool {
    matches!(char, '\n' | '\r')
}

/// Whether Unicode counts a character as punctuation. Symbols such as `+` and `$` are not.
pub fn is_punctuation(char: char) -> bool {
    // Most of any text is answered without a search of Unicode's table.
    !matches!(char, ' ' | '0'..='9' | 'a'..='z' | 'A'..='Z' | '\u{4e00}'..='\u{9fff}')
        && char.general_category_group() == GeneralCategoryGroup::Punctuation
}

/// Whether a mark is part of a word, as in `don't`, `well-known`, `snake_case` and `3.14`.
fn joins_a_word(before: &str, mark: char, after: &str) -> bool {
    let neighbours = [before.chars().next_back(), after.chars().next()];
    let is_between = |test: fn(char) -> bool| neighbours.iter().all(|char| char.is_some_and(test));
    match mark {
        '\'' | '’' | '-' | '_' => is_between(char::is_alphanumeric),
        '.' | ',' | ':' => is_between(char::is_numeric),
        _ => false,
    }
}
