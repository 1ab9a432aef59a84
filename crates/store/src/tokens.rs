//! How text becomes tokens, and how tokens make a gram.

use crate::bytes::count_spaces;
use crate::{Error, Result};

/// A table's `TOKENS` setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tokens {
    /// A token is one UTF-8 character, and a gram is their concatenation.
    Chars,
    /// Text splits on ASCII whitespace, and a gram joins words with one space.
    Words,
}

impl Tokens {
    /// The lower-case name, as `NGRAM.INFO` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chars => "chars",
            Self::Words => "words",
        }
    }

    /// The setting of that name, in either case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        [Self::Chars, Self::Words]
            .into_iter()
            .find(|tokens| name.eq_ignore_ascii_case(tokens.name().as_bytes()))
    }

    /// Space, tab, line feed, vertical tab, form feed or carriage return.
    #[inline]
    pub fn is_whitespace(byte: u8) -> bool {
        matches!(byte, b' ' | b'\t'..=b'\r')
    }

    /// What stands between two tokens of a gram.
    pub fn joiner(self) -> &'static [u8] {
        match self {
            Self::Chars => b"",
            Self::Words => b" ",
        }
    }

    /// Refuses a text that cannot be split into these tokens.
    pub fn check_text(self, text: &[u8]) -> Result<()> {
        match self {
            Self::Chars if str::from_utf8(text).is_err() => Err(Error::NotUtf8),
            _ => Ok(()),
        }
    }

    /// The token that a model puts before each sentence.
    pub fn start_marker(self) -> &'static [u8] {
        match self {
            Self::Chars => b"\x02",
            Self::Words => b"<s>",
        }
    }

    /// The token that a model puts after each sentence.
    pub fn end_marker(self) -> &'static [u8] {
        match self {
            Self::Chars => b"\x03",
            Self::Words => b"</s>",
        }
    }

    /// The token under which a frozen model keeps the probability of all those that it lacks. That
    /// of characters is no UTF-8, so no text has it.
    pub fn unknown(self) -> &'static [u8] {
        match self {
            Self::Chars => b"\xff",
            Self::Words => crate::model::UNKNOWN_WORD,
        }
    }

    /// Refuses a token of a text that a model would take for one of its own markers.
    #[inline]
    pub fn check_not_marker(self, token: &[u8]) -> Result<()> {
        match (self, token) {
            (Self::Chars, b"\x02" | b"\x03") => Err(Error::Model(
                "the text holds U+0002 or U+0003, which a model puts around each sentence itself; \
                 remove them",
            )),
            (Self::Words, b"<s>" | b"</s>") => Err(Error::Model(
                "the text holds <s> or </s>, which a model puts around each sentence itself; \
                 remove them",
            )),
            _ => Ok(()),
        }
    }

    /// The tokens of a text, less its ASCII whitespace.
    #[inline]
    pub fn split(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
        std::iter::from_fn(move || {
            let start = text.iter().position(|&byte| !Self::is_whitespace(byte))?;
            text = &text[start..];
            let len = match self {
                Self::Chars => Some(char_len(text[0])),
                Self::Words => text.iter().position(|&byte| Self::is_whitespace(byte)),
            };
            text.split_off(..len.map_or(text.len(), |len| len.min(text.len())))
        })
    }

    /// Whether a gram is one or more tokens of a text, joined as a table joins them. Its first
    /// `known` bytes are those of a gram that is.
    #[inline]
    pub(crate) fn is_joined(self, gram: &[u8], known: usize) -> bool {
        let mut token_is_due = known == 0 || gram[known - 1] == b' ';
        for &byte in &gram[known..] {
            let joins = self == Self::Words && byte == b' ' && !token_is_due;
            if Self::is_whitespace(byte) && !joins {
                return false;
            }
            token_is_due = joins;
        }
        !token_is_due
    }

    /// The first token of a stored gram: its first character, or all before its first space.
    #[inline]
    pub fn first(self, gram: &[u8]) -> &[u8] {
        let len = match self {
            Self::Chars => gram.first().map_or(0, |&lead| char_len(lead)),
            Self::Words => gram.iter().take_while(|&&byte| byte != b' ').count(),
        };
        &gram[..len.min(gram.len())]
    }

    /// How many tokens a stored gram has.
    #[inline]
    pub fn order(self, gram: &[u8]) -> usize {
        match self {
            _ if gram.is_empty() => 0,
            Self::Chars => {
                let (mut order, mut at) = (0, 0);
                while let Some(&lead) = gram.get(at) {
                    (order, at) = (order + 1, at + char_len(lead));
                }
                order
            }
            Self::Words => 1 + count_spaces(gram),
        }
    }
}

/// The length that a lead byte announces. Going by it alone keeps tokens prefix-free in any bytes.
#[inline]
pub(crate) fn char_len(lead: u8) -> usize {
    match lead {
        0xc0..=0xdf => 2,
        0xe0..=0xef => 3,
        0xf0..=0xf7 => 4,
        _ => 1,
    }
}
