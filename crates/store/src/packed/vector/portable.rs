//! The scans in plain Rust. They define what the vector versions must give.

use std::ops::Range;

use super::{Lanes, RowMask, Scans};
use crate::bytes::array_at;

/// The least meta byte of a byte row in the long form.
pub const LONG_FORM: u8 = 0xf0;

/// The payload bytes of a byte row that is not in the long form: its tail and its value.
#[inline(always)]
pub fn short_payload_len(meta: u8) -> usize {
    usize::from((meta >> 4) + (meta & 0x0f).saturating_sub(7))
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Portable {
    /// This is seldom used, so it is kept out of its callers' way.
    #[inline(never)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        work(self)
    }
}

#[inline(always)]
fn test_each(bytes: &Lanes, test: impl Fn(u8) -> bool) -> RowMask {
    /// Multiplying by this gathers the lowest bit of each of a word's bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let outcomes = bytes.map(|byte| u8::from(test(byte)));
    let words = outcomes.as_chunks::<8>().0.iter().rev();
    words.fold(0, |mask, word| {
        mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56
    })
}

impl Scans for Portable {
    #[inline]
    fn equal(self, bytes: &Lanes, bits: u8, wanted: u8) -> RowMask {
        test_each(bytes, |byte| byte & bits == wanted)
    }

    #[inline]
    fn at_least(self, bytes: &Lanes, bits: u8, least: u8) -> RowMask {
        test_each(bytes, |byte| byte & bits >= least)
    }

    #[inline]
    fn find_step(self, steps: &[u8], mut rows: Range<usize>, limit: u16) -> usize {
        let end = rows.end;
        rows.find(|row| u16::from_le_bytes(array_at(steps, 2 * row)) <= limit)
            .unwrap_or(end)
    }

    #[inline]
    fn short_span(self, metas: &[u8], rows: Range<usize>) -> Option<usize> {
        let metas = metas[rows].iter();
        let (span, highest) = metas.fold((0, 0), |(span, highest), &meta| {
            (span + short_payload_len(meta), meta.max(highest))
        });
        (highest < LONG_FORM).then_some(span)
    }
}
