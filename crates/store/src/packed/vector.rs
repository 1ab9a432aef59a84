//! All vector code: two scans over a bucket's columns, in AVX2 and in a portable twin, and the
//! prefetch hint. The processor is asked at run time which it can run.
#![allow(unsafe_code)]

use std::ops::Range;

use super::bucket::{LONG_FORM, short_payload_len};
use crate::bytes::array_at;

const CACHE_LINE: usize = 64;

/// The scans. Each column is given with all the bucket's bytes after it, so that a vector load
/// may run past its end.
pub trait Scans: Copy {
    /// The first of `rows` whose step is at most `limit`, or the end of `rows`.
    fn find_step(self, steps: &[u8], rows: Range<usize>, limit: u16) -> usize;
    /// The payload bytes of `rows` together; `None` if one is in the long form.
    fn short_span(self, metas: &[u8], rows: Range<usize>) -> Option<usize>;
}

/// Work that is compiled once for each implementation of the scans.
pub trait Job {
    type Output;
    /// Must be `#[inline(always)]`, or the scans are called rather than compiled in.
    fn run(self, scans: impl Scans) -> Self::Output;
}

/// Runs `job` with the best scans that this processor has.
#[inline(always)]
pub fn dispatch<J: Job>(job: J) -> J::Output {
    #[cfg(test)]
    if FORCE_PORTABLE.get() {
        return job.run(Portable);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.run(job);
    }
    run_portable(job)
}

#[cfg(test)]
thread_local! {
    /// Lets the same tests cover the portable twin on any processor.
    pub static FORCE_PORTABLE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

#[inline(never)]
fn run_portable<J: Job>(job: J) -> J::Output {
    job.run(Portable)
}

/// Asks for every cache line of `items` without waiting for any.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    let start = items.as_ptr().cast::<u8>();
    let skew = start.addr() % CACHE_LINE;
    for offset in (0..size_of_val(items) + skew).step_by(CACHE_LINE) {
        prefetch_one(start.wrapping_sub(skew).wrapping_add(offset));
    }
}

/// Asks for the cache line of an address, which need not be valid.
#[inline(always)]
pub fn prefetch_one<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The scans in plain Rust.
#[derive(Clone, Copy)]
pub struct Portable;

impl Scans for Portable {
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

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::ops::Range;

    use super::{Job, Portable, Scans};

    /// Proof that the processor has AVX2 and BMI: only [`Avx2::detect`] makes one.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        #[inline(always)]
        pub fn detect() -> Option<Self> {
            let present = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2");
            present.then_some(Self(()))
        }

        #[inline(always)]
        pub fn run<J: Job>(self, job: J) -> J::Output {
            #[target_feature(enable = "avx2,bmi1,bmi2")]
            fn compiled_for_avx2<J: Job>(scans: Avx2, job: J) -> J::Output {
                job.run(scans)
            }
            // SAFETY: `self` proves that the features are there.
            unsafe { compiled_for_avx2(self, job) }
        }
    }

    impl Scans for Avx2 {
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
            /// Loaded from `32 - n`, keeps the first `n` bytes of a vector.
            static KEEP: [[u8; 32]; 2] = [[0xff; 32], [0; 32]];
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
}
