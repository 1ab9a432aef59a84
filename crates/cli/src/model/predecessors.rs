//! Tells, in one lookup, for which grams a token is a new one to have been seen before them.
//!
//! Sorted windows are numbered, and those of one gram have consecutive numbers. So a token is new
//! to a gram exactly if the last window that it stood before came earlier than the gram's first.

use foldhash::HashMap;

/// Tokens of grams that have ended do no harm, so they are dropped only past this many, where they
/// would start to crowd the processor's cache.
const KEPT_TOKENS: usize = 4096;

/// For each token, the number of the last window that it stood before.
#[derive(Default)]
pub struct Predecessors {
    /// Tokens of up to 15 bytes, padded with zeros and ended by their length.
    short: HashMap<[u8; 16], u64>,
    long: HashMap<Box<[u8]>, u64>,
}

impl Predecessors {
    /// Notes that `token` stands before this window, and returns the last that it did, or 0.
    #[inline]
    pub fn replace(&mut self, token: &[u8], window: u64) -> u64 {
        let mut padded = [0; 16];
        let last = if token.len() < padded.len() {
            padded[..token.len()].copy_from_slice(token);
            padded[15] = token.len() as u8;
            self.short.insert(padded, window)
        } else {
            self.long.insert(token.into(), window)
        };
        last.unwrap_or(0)
    }

    /// Says that every gram so far has ended.
    pub fn start_afresh(&mut self) {
        if self.short.len() + self.long.len() > KEPT_TOKENS {
            *self = Self::default();
            self.short.reserve(KEPT_TOKENS);
        }
    }
}
