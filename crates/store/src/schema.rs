//! The settings that say what a table's entries mean, whatever its layout.

use std::borrow::Cow;

use crate::ids::Digits;
use crate::{Error, Result, Tokens, ValueKind};

/// `VALUES`, `TOKENS` and `IDS`. Every chunk carries them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schema {
    pub values: ValueKind,
    pub tokens: Option<Tokens>,
    pub ids: Option<Digits>,
}

impl Schema {
    /// What is stored for a gram: the gram, or under `IDS` its unpadded decimal id.
    #[inline]
    pub fn stored<'a>(&self, gram: &'a [u8]) -> Cow<'a, [u8]> {
        match self.ids {
            None => Cow::Borrowed(gram),
            Some(digits) => Cow::Owned(itoa::Buffer::new().format(digits.id(gram)).into()),
        }
    }

    /// Refuses a chunk whose entries would mean something else in this table.
    pub fn check_accepts(&self, chunk: &Schema) -> Result<()> {
        if self.values != chunk.values {
            return Err(Error::WrongValueKind {
                expected: self.values,
                found: chunk.values,
            });
        }
        if self.ids != chunk.ids {
            return Err(Error::WrongIds {
                expected: self.ids.map_or(0, Digits::get),
                found: chunk.ids.map_or(0, Digits::get),
            });
        }
        Ok(())
    }

    /// The three bytes that stand for this schema in a chunk.
    pub fn to_bytes(self) -> [u8; 3] {
        let values = match self.values {
            ValueKind::Int => 0,
            ValueKind::Float => 1,
            ValueKind::Bytes => 2,
        };
        let tokens = match self.tokens {
            None => 0,
            Some(Tokens::Chars) => 1,
            Some(Tokens::Words) => 2,
        };
        [values, tokens, self.ids.map_or(0, Digits::get)]
    }

    /// The reverse of [`Self::to_bytes`]; `None` for a byte that names no setting.
    pub fn from_bytes([values, tokens, ids]: [u8; 3]) -> Option<Self> {
        let kinds = [ValueKind::Int, ValueKind::Float, ValueKind::Bytes];
        let splits = [None, Some(Tokens::Chars), Some(Tokens::Words)];
        Some(Self {
            values: *kinds.get(usize::from(values))?,
            tokens: *splits.get(usize::from(tokens))?,
            ids: match ids {
                0 => None,
                digits => Some(Digits::new(digits.into()).ok()?),
            },
        })
    }
}
