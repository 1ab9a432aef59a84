//! Reading byte strings a word at a time.

use std::ops::Deref;

/// A word with 1 in each byte.
const ONES: u64 = u64::from_le_bytes([1; 8]);

/// How many leading bytes two strings share.
#[inline]
pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut shared = 0;
    for (x, y) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let difference = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if difference != 0 {
            return shared + difference.trailing_zeros() as usize / 8;
        }
        shared += 8;
    }
    let rest = a[shared..].iter().zip(&b[shared..]);
    shared + rest.take_while(|(x, y)| x == y).count()
}

/// How many of the bytes are spaces.
#[inline]
pub fn count_spaces(bytes: &[u8]) -> usize {
    let in_word = |at| ((spaces_in(word_at(bytes, at)) >> 7).wrapping_mul(ONES) >> 56) as usize;
    (0..bytes.len()).step_by(8).map(in_word).sum()
}

/// Where the first space or control byte from `at` on is, or the length if there is none.
#[inline(always)]
pub fn end_of_word(bytes: &[u8], mut at: usize) -> usize {
    loop {
        // Only a byte up to the space borrows in the subtraction and lacks its own top bit. Past the
        // end there are zeros, so one branch tells whether to go on.
        let word = word_at(bytes, at);
        let ends = word.wrapping_sub(0x21 * ONES) & !word & (0x80 * ONES);
        at += ends.trailing_zeros() as usize / 8;
        if ends != 0 {
            return at;
        }
    }
}

#[inline(always)]
fn spaces_in(word: u64) -> u64 {
    zeros_in(word ^ (u64::from(b' ') * ONES))
}

/// The top bit of each of a word's bytes that is zero.
#[inline(always)]
fn zeros_in(word: u64) -> u64 {
    const LOW_BITS: u64 = 0x7f * ONES;
    // Adding to the low seven bits sets the top one of each byte in which any of them is set.
    !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS)
}

/// The eight bytes from `at` (at most the length) as a little-endian word, zeros past the end.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let len = bytes.len();
    let (start, word) = if len >= 8 {
        let start = at.min(len - 8);
        (start, u64::from_le_bytes(array_at(bytes, start)))
    } else if len >= 4 {
        // Two loads that overlap, in place of a loop whose length the processor cannot predict.
        let [low, high] = [0, len - 4].map(|at| u64::from(u32::from_le_bytes(array_at(bytes, at))));
        (0, low | high << (8 * (len - 4)))
    } else if len > 0 {
        let [a, b, c] = [0, len / 2, len - 1].map(|at| u64::from(bytes[at]) << (8 * at));
        (0, a | b | c)
    } else {
        (0, 0)
    };
    word.checked_shr(8 * (at - start) as u32).unwrap_or(0)
}

/// The same for sixteen bytes.
#[inline(always)]
pub fn sixteen_at(bytes: &[u8], at: usize) -> u128 {
    let [low, high] = [at, bytes.len().min(at + 8)].map(|at| u128::from(word_at(bytes, at)));
    low | high << 64
}

/// The mask that keeps the first `count` of sixteen bytes.
#[inline(always)]
pub fn first_bytes(count: usize) -> u128 {
    static KEEP: [[u8; 16]; 2] = [[0xff; 16], [0; 16]];
    u128::from_le_bytes(array_at(KEEP.as_flattened(), 16 - count))
}

/// A gram, with a copy of its start that has zeros after it. A lookup reads a gram many times, and
/// in the copy it can read past the end, with no branch on the gram's length.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    gram: &'a [u8],
    copy: [u8; Padded::COPIED + 16],
}

impl<'a> Padded<'a> {
    /// Few grams are longer.
    pub const COPIED: usize = 64;

    #[inline(always)]
    pub fn new(gram: &'a [u8]) -> Self {
        let mut padded = Self {
            gram: &[],
            copy: [0; _],
        };
        padded.set(gram);
        padded
    }

    /// As [`Self::new`], in place.
    #[inline(always)]
    pub fn set(&mut self, gram: &'a [u8]) {
        let start = &gram[..gram.len().min(Self::COPIED)];
        self.gram = gram;
        self.copy[..Self::COPIED].fill(0);
        self.copy[..start.len()].copy_from_slice(start);
    }

    /// The first bytes, and zeros if the gram has fewer.
    #[inline(always)]
    pub fn start(&self) -> &[u8; Padded::COPIED] {
        self.copy.first_chunk().expect("the copy is longer")
    }

    /// See [`sixteen_at`].
    #[inline(always)]
    pub fn sixteen_at(&self, at: usize) -> u128 {
        match self.gram.len().min(at + 16) {
            ..=Self::COPIED => u128::from_le_bytes(array_at(&self.copy, at)),
            _ => sixteen_at(self.gram, at),
        }
    }
}

impl Deref for Padded<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.gram
    }
}

/// The `N` bytes from `at`, which must be there.
#[inline(always)]
pub fn array_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

/// The least string after all that start with `prefix`, if there is one.
pub fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_at_a_time_agree_with_bytes_at_a_time() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |len| -> Vec<u8> {
            let bytes = [0, 0, b' ', b'!', 0x1f, 0xa0, 0xff];
            (0..rng.usize(..len))
                .map(|_| bytes[rng.usize(..bytes.len())])
                .collect()
        };
        for _ in 0..20_000 {
            let prefix = text(30);
            let [a, b] = [text(12), text(12)].map(|rest| [&prefix[..], &rest].concat());
            let shared = a.iter().zip(&b).take_while(|(x, y)| x == y).count();
            assert_eq!(common_prefix(&a, &b), shared, "{a:?} {b:?}");
            let spaces = a.iter().filter(|&&byte| byte == b' ').count();
            assert_eq!(count_spaces(&a), spaces, "{a:?}");
            let at = prefix.len() / 2;
            let end = (at..a.len()).find(|&at| a[at] <= b' ').unwrap_or(a.len());
            assert_eq!(end_of_word(&a, at), end, "{a:?}");
        }
    }
}
