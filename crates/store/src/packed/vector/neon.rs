//! The scans for ARM processors, 16 bytes at a time.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::ops::Range;

use super::{KEEP, LONG_FORM, Lanes, Portable, RowMask, Scans};

/// Proof that the processor has NEON: only [`Neon::detect`] makes one.
#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    /// On Linux and macOS the compiler knows the answer, and no test is left to run.
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }

    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        work(self)
    }

    /// Keeps the `bits` of each byte, and gathers the outcomes of `test` for the four quarters.
    #[inline(always)]
    fn test_each(
        self,
        bytes: &Lanes,
        bits: u8,
        test: impl Fn(uint8x16_t) -> uint8x16_t,
    ) -> RowMask {
        // SAFETY: `self` proves NEON, and the load covers just `bytes`.
        unsafe {
            // This load deals the bytes out in turn, so lane `n` of the four vectors holds bytes
            // `4n` to `4n + 3`. Shifting the outcomes into one another leaves four bits a lane,
            // which the last step packs two to a byte.
            let uint8x16x4_t(a, b, c, d) = vld4q_u8(bytes.as_ptr());
            let [a, b, c, d] = [a, b, c, d].map(|bytes| test(vandq_u8(bytes, vdupq_n_u8(bits))));
            let nibbles = vsriq_n_u8::<2>(vsriq_n_u8::<1>(d, c), vsriq_n_u8::<1>(b, a));
            let doubled = vreinterpretq_u16_u8(vsriq_n_u8::<4>(nibbles, nibbles));
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(doubled)))
        }
    }
}

impl Scans for Neon {
    #[inline(always)]
    fn equal(self, bytes: &Lanes, bits: u8, wanted: u8) -> RowMask {
        // SAFETY: `self` proves NEON.
        let test = |quarter| unsafe { vceqq_u8(quarter, vdupq_n_u8(wanted)) };
        self.test_each(bytes, bits, test)
    }

    #[inline(always)]
    fn at_least(self, bytes: &Lanes, bits: u8, least: u8) -> RowMask {
        // SAFETY: `self` proves NEON.
        let test = |quarter| unsafe { vcgeq_u8(quarter, vdupq_n_u8(least)) };
        self.test_each(bytes, bits, test)
    }

    #[inline(always)]
    fn find_step(self, steps: &[u8], mut rows: Range<usize>, limit: u16) -> usize {
        while !rows.is_empty() {
            let Some(block) = steps[2 * rows.start..].first_chunk::<32>() else {
                return Portable.find_step(steps, rows, limit);
            };
            // SAFETY: `self` proves NEON, and the load covers just `block`.
            let nibble_per_hit = unsafe {
                let (uint8x16x2_t(low, high), limits) =
                    (vld1q_u8_x2(block.as_ptr()), vdupq_n_u16(limit));
                let [low, high] = [low, high]
                    .map(|half| vmovn_u16(vcleq_u16(vreinterpretq_u16_u8(half), limits)));
                let hits = vreinterpretq_u16_u8(vcombine_u8(low, high));
                vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(hits)))
            };
            if nibble_per_hit != 0 {
                let first = nibble_per_hit.trailing_zeros() as usize / 4;
                return rows.end.min(rows.start + first);
            }
            rows.start += 16;
        }
        rows.end
    }

    #[inline(always)]
    fn short_span(self, metas: &[u8], mut rows: Range<usize>) -> Option<usize> {
        let mut span = 0;
        while !rows.is_empty() {
            let Some(block) = metas[rows.start..].first_chunk::<16>() else {
                return Some(span + Portable.short_span(metas, rows)?);
            };
            let taken = rows.len().min(16);
            let keep = &KEEP.as_flattened()[32 - taken..][..16];
            // SAFETY: `self` proves NEON, and `block` and `keep` hold 16 bytes each.
            let (highest, sum) = unsafe {
                let metas = vandq_u8(vld1q_u8(block.as_ptr()), vld1q_u8(keep.as_ptr()));
                let values = vqsubq_u8(vandq_u8(metas, vdupq_n_u8(0x0f)), vdupq_n_u8(7));
                (vmaxvq_u8(metas), vaddlvq_u8(vsraq_n_u8::<4>(values, metas)))
            };
            if highest >= LONG_FORM {
                return None;
            }
            span += usize::from(sum);
            rows.start += taken;
        }
        Some(span)
    }
}
