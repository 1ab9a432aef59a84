//! Grams compare twelve bytes at a time, as integers.
//!
//! ```text
//! column: twelve bytes, padded with zeros | how many of them the gram has
//! ```
//!
//! A gram's last column is the one with fewer than twelve, if need be with none. Comparing columns
//! in turn gives byte order, NUL bytes included.

/// The bytes of a gram in one column.
pub const WIDTH: usize = 12;
/// Buffers keep this many bytes after a gram, so that reads and copies can have a fixed size.
pub const SLACK: usize = 48;
/// What is appended is mostly the end of a gram, and so shorter.
const APPENDED: usize = 32;

const MASKS: [u128; WIDTH + 1] = {
    let mut masks = [0; WIDTH + 1];
    let mut len = 1;
    while len <= WIDTH {
        masks[len] = u128::MAX << (128 - 8 * len);
        len += 1;
    }
    masks
};

/// A gram at the start of a buffer that has [`SLACK`] after it.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    pub buffer: &'a [u8],
    pub len: usize,
}

impl<'a> Padded<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.buffer[..self.len]
    }

    /// The column that starts `depth` bytes in, in the low 104 bits.
    #[inline]
    pub fn column(self, depth: usize) -> u128 {
        let len = (self.len - depth).min(WIDTH);
        (self.word(depth) & MASKS[len]) >> 24 | len as u128
    }

    /// The column at `depth` of the gram that is this one's first `shared` bytes and then `rest`.
    /// Reading it from a buffer that has just been written to would stall the processor.
    #[inline]
    pub fn next_column(self, depth: usize, shared: usize, rest: Padded) -> u128 {
        let kept = shared - depth;
        let word = self.word(depth) & MASKS[kept] | rest.word(0) >> (8 * kept);
        let len = (kept + rest.len).min(WIDTH);
        (word & MASKS[len]) >> 24 | len as u128
    }

    /// How many bytes two grams share, given that they share `known`.
    #[inline]
    pub fn shared(self, other: Padded, known: usize) -> usize {
        let limit = self.len.min(other.len);
        let mut at = known;
        loop {
            let difference = self.word(at) ^ other.word(at);
            at += difference.leading_zeros() as usize / 8;
            if difference != 0 || at >= limit {
                return at.min(limit);
            }
        }
    }

    #[inline]
    fn word(self, at: usize) -> u128 {
        let bytes = self.buffer[at..at + 16].try_into();
        u128::from_be_bytes(bytes.expect("the range has sixteen bytes"))
    }
}

/// Whether a gram ends in this column.
#[inline]
pub fn is_last(column: u128) -> bool {
    usize::from(column as u8) < WIDTH
}

/// Copies `len` bytes and perhaps some slack. A copy of fixed size needs no call and no branches.
/// It is made for long grams too, or the compiler would join the two cases into one call.
#[inline(always)]
pub fn copy(from: &[u8], to: &mut [u8], len: usize) {
    to[..SLACK].copy_from_slice(&from[..SLACK]);
    if len > SLACK {
        to[SLACK..len].copy_from_slice(&from[SLACK..len]);
    }
}

/// As [`copy`], onto the end of a vector.
#[inline(always)]
pub fn append(from: &[u8], to: &mut Vec<u8>, len: usize) {
    let end = to.len() + len;
    to.extend_from_slice(&from[..APPENDED]);
    if len > APPENDED {
        to.extend_from_slice(&from[APPENDED..len]);
    }
    to.truncate(end);
}
