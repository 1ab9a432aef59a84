//! A bucket's first byte, which says how to read the rest.
//!
//! ```text
//! unused: 4 | compacted: 1 | generation of its lexicon: 1 | format: 2
//! ```

use crate::Tokens;
use crate::packed::lexicon::Generation;

/// Set on a bucket that a compaction has made, until its size changes.
pub const COMPACTED: u8 = 1 << 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Bytes,
    /// Grams are split into these tokens. That is the bucket's own choice, and has nothing to do
    /// with the table's `TOKENS`.
    Tokens(Tokens),
}

impl Format {
    #[inline(always)]
    pub fn of(bucket: &[u8]) -> Self {
        match bucket[0] & 3 {
            0 => Self::Tokens(Tokens::Chars),
            1 => Self::Tokens(Tokens::Words),
            _ => Self::Bytes,
        }
    }

    pub fn first_byte(self, generation: Generation) -> u8 {
        let format = match self {
            Self::Tokens(Tokens::Chars) => 0,
            Self::Tokens(Tokens::Words) => 1,
            Self::Bytes => 2,
        };
        (generation as u8) << 2 | format
    }
}

#[inline(always)]
pub fn generation_of(bucket: &[u8]) -> Generation {
    usize::from(bucket[0] >> 2 & 1)
}

/// The format and the generation together. Where they are equal, a gram has the same ids.
#[inline(always)]
pub fn coding_of(bucket: &[u8]) -> u8 {
    bucket[0] & !COMPACTED
}
