//! The scans for x86-64 processors with AVX-512, where one instruction compares 64 rows.

use std::arch::x86_64::*;
use std::ops::Range;

use super::avx2::Avx2;
use super::{Lanes, RowMask, Scans};

/// Proof that the processor has AVX-512 for bytes: only [`Avx512::detect`] makes one.
#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx512 {
    /// VBMI2 is not used. Asking for it leaves out the first processors with AVX-512, which slow
    /// their clock when they run it.
    #[inline(always)]
    pub fn detect(avx2: Avx2) -> Option<Self> {
        let present =
            is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi2");
        present.then_some(Self(avx2))
    }

    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx512bw,avx2,bmi1,bmi2,popcnt,lzcnt")]
        fn compiled_for_avx512<T>(scans: Avx512, work: impl FnOnce(Avx512) -> T) -> T {
            work(scans)
        }
        // SAFETY: `self` proves that the features are there.
        unsafe { compiled_for_avx512(self, work) }
    }

    /// Keeps the `bits` of each byte.
    #[inline(always)]
    fn load(self, bytes: &Lanes, bits: u8) -> __m512i {
        // SAFETY: `self` proves AVX-512, and the unaligned load covers just `bytes`.
        unsafe {
            _mm512_and_si512(
                _mm512_loadu_si512(bytes.as_ptr().cast()),
                _mm512_set1_epi8(bits as i8),
            )
        }
    }
}

impl Scans for Avx512 {
    #[inline(always)]
    fn equal(self, bytes: &Lanes, bits: u8, wanted: u8) -> RowMask {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmpeq_epi8_mask(self.load(bytes, bits), _mm512_set1_epi8(wanted as i8)) }
    }

    #[inline(always)]
    fn at_least(self, bytes: &Lanes, bits: u8, least: u8) -> RowMask {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmpge_epu8_mask(self.load(bytes, bits), _mm512_set1_epi8(least as i8)) }
    }

    #[inline(always)]
    fn find_step(self, steps: &[u8], rows: Range<usize>, limit: u16) -> usize {
        self.0.find_step(steps, rows, limit)
    }

    #[inline(always)]
    fn short_span(self, metas: &[u8], rows: Range<usize>) -> Option<usize> {
        self.0.short_span(metas, rows)
    }
}
