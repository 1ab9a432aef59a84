//! The scans for x86-64 processors with AVX2, 32 bytes at a time.

use std::arch::x86_64::*;
use std::ops::Range;

use super::{KEEP, LANES, Lanes, Portable, RowMask, Scans};

/// Proof that the processor has AVX2 and the bit instructions of its time: only [`Avx2::detect`] makes one.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("lzcnt");
        present.then_some(Self(()))
    }

    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
        fn compiled_for_avx2<T>(scans: Avx2, work: impl FnOnce(Avx2) -> T) -> T {
            work(scans)
        }
        // SAFETY: `self` proves that the features are there.
        unsafe { compiled_for_avx2(self, work) }
    }
}

impl Avx2 {
    /// Keeps the `bits` of each byte, and gathers the outcomes of `test` for the two halves.
    #[inline(always)]
    fn test_each(self, bytes: &Lanes, bits: u8, test: impl Fn(__m256i) -> __m256i) -> RowMask {
        // SAFETY: `self` proves AVX2, and the two unaligned loads cover just `bytes`.
        unsafe {
            let bits = _mm256_set1_epi8(bits as i8);
            let low = _mm256_and_si256(_mm256_loadu_si256(bytes.as_ptr().cast()), bits);
            let high = _mm256_loadu_si256(bytes.as_ptr().add(LANES / 2).cast());
            let high = _mm256_and_si256(high, bits);
            u64::from(_mm256_movemask_epi8(test(low)) as u32)
                | u64::from(_mm256_movemask_epi8(test(high)) as u32) << 32
        }
    }
}

impl Scans for Avx2 {
    #[inline(always)]
    fn equal(self, bytes: &Lanes, bits: u8, wanted: u8) -> RowMask {
        self.test_each(
            bytes,
            bits,
            // SAFETY: `self` proves AVX2.
            #[inline(always)]
            |half| unsafe { _mm256_cmpeq_epi8(half, _mm256_set1_epi8(wanted as i8)) },
        )
    }

    #[inline(always)]
    fn at_least(self, bytes: &Lanes, bits: u8, least: u8) -> RowMask {
        self.test_each(
            bytes,
            bits,
            // SAFETY: `self` proves AVX2.
            #[inline(always)]
            |half| unsafe {
                _mm256_cmpeq_epi8(_mm256_max_epu8(half, _mm256_set1_epi8(least as i8)), half)
            },
        )
    }

    #[inline(always)]
    fn find_step(self, steps: &[u8], mut rows: Range<usize>, limit: u16) -> usize {
        while !rows.is_empty() {
            let Some(block) = steps[2 * rows.start..].first_chunk::<64>() else {
                return Portable.find_step(steps, rows, limit);
            };
            // SAFETY: `self` proves AVX2, and the two unaligned loads cover just `block`.
            let hits = unsafe {
                let limits = _mm256_set1_epi16(limit as i16);
                let low = _mm256_loadu_si256(block.as_ptr().cast());
                let high = _mm256_loadu_si256(block.as_ptr().add(32).cast());
                let low = _mm256_cmpeq_epi16(_mm256_min_epu16(low, limits), low);
                let high = _mm256_cmpeq_epi16(_mm256_min_epu16(high, limits), high);
                let packed = _mm256_packs_epi16(low, high);
                _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed))
            };
            if hits != 0 {
                return rows.end.min(rows.start + hits.trailing_zeros() as usize);
            }
            rows.start += 32;
        }
        rows.end
    }

    #[inline(always)]
    fn short_span(self, metas: &[u8], mut rows: Range<usize>) -> Option<usize> {
        let mut span = 0;
        loop {
            let Some(block) = metas[rows.start..].first_chunk::<32>() else {
                return Some(span + Portable.short_span(metas, rows)?);
            };
            let taken = rows.len().min(32);
            let keep = &KEEP.as_flattened()[32 - taken..][..32];
            // SAFETY: `self` proves AVX2, and `block` and `keep` hold 32 bytes each.
            let (long_rows, sum) = unsafe {
                let metas = _mm256_and_si256(
                    _mm256_loadu_si256(block.as_ptr().cast()),
                    _mm256_loadu_si256(keep.as_ptr().cast()),
                );
                let nibble = _mm256_set1_epi8(0x0f);
                let tails = _mm256_and_si256(_mm256_srli_epi16::<4>(metas), nibble);
                let tags = _mm256_and_si256(metas, nibble);
                let lens = _mm256_add_epi8(tails, _mm256_subs_epu8(tags, _mm256_set1_epi8(7)));
                let sums = _mm256_sad_epu8(lens, _mm256_setzero_si256());
                let sums = _mm_add_epi64(
                    _mm256_castsi256_si128(sums),
                    _mm256_extracti128_si256::<1>(sums),
                );
                (
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(tails, nibble)),
                    _mm_cvtsi128_si64(_mm_add_epi64(sums, _mm_unpackhi_epi64(sums, sums))),
                )
            };
            if long_rows != 0 {
                return None;
            }
            span += sum as usize;
            rows.start += taken;
            if rows.is_empty() {
                return Some(span);
            }
        }
    }
}
