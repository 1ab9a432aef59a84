//! Turns one line of a corpus into the sentences that are counted.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ngram_store::Tokens;
use serde_json::value::RawValue;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::error::quote;
use crate::input::DecodeArgs;
use crate::{Error, Result};

/// How running text is read and cleaned.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct TextArgs {
    /// The files are JSON Lines, with the text in this field; a.b is field b within field a
    #[arg(long, value_name = "NAME")]
    pub field: Option<String>,
    /// Count lines as they stand, even if they look like JSON
    #[arg(long, conflicts_with = "field")]
    pub plain: bool,
    /// Put the text in lower case
    #[arg(long)]
    pub lowercase: bool,
    /// End a sentence at each punctuation mark, and leave the mark out
    #[arg(long)]
    pub break_at_punctuation: bool,
    /// With --tokens chars, pass over the spaces between characters
    #[arg(long)]
    pub ignore_spaces: bool,
    #[command(flatten)]
    pub decode: DecodeArgs,
}

impl TextArgs {
    pub(super) fn changes_text(&self) -> bool {
        self.field.is_some() || self.lowercase || self.break_at_punctuation || self.ignore_spaces
    }

    /// The line's text, or its field's, with the case and the spaces that were asked for.
    pub(super) fn clean<'a>(&self, line: &'a str) -> Result<Cow<'a, str>> {
        let mut text = match &self.field {
            Some(name) if !line.trim_ascii().is_empty() => {
                Cow::Owned(field(line, name).map_err(Error::Sentence)?)
            }
            _ => Cow::Borrowed(line),
        };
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
        if self.field.is_none() && !self.break_at_punctuation {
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

/// An object's fields, unparsed, so that the ones that nobody wants cost no memory.
pub(super) type Object<'a> = BTreeMap<String, &'a RawValue>;

/// The string that a line of JSON has in the field `path`.
fn field(line: &str, path: &str) -> std::result::Result<String, String> {
    let object: Object = serde_json::from_str(line).map_err(|error| {
        let (line, column) = (quote(line.as_bytes()), error.column());
        format!("{line} is not a JSON object (see column {column}); --field needs one on each line")
    })?;
    let name = || quote(path.as_bytes());
    let value = find(&object, path)
        .ok_or_else(|| format!("there is no field {}, only {}", name(), list(object.keys())))?;
    serde_json::from_str(value.get()).map_err(|_| {
        let value = quote(value.get().as_bytes());
        format!(
            "the field {} holds {value}, which is not valid text",
            name()
        )
    })
}

/// A name may hold dots of its own, so it is tried whole before it is taken for a path.
fn find<'a>(object: &Object<'a>, path: &str) -> Option<&'a RawValue> {
    object.get(path).copied().or_else(|| {
        let (outer, inner) = path.split_once('.')?;
        find(&serde_json::from_str(object.get(outer)?.get()).ok()?, inner)
    })
}

/// The first few of some fields' names.
pub(super) fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.take(12).map(|name| quote(name.as_bytes())).collect();
    format!("[{}]", names.join(", "))
}
