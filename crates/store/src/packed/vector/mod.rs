//! All vector code: the scans over a bucket's columns, and the prefetch hint.
//!
//! The scans have versions for AVX2, AVX-512 and NEON, and a portable twin that a test compares each
//! with. On x86-64 the processor is asked at run time which it can run.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod portable;

use std::ops::Range;
use std::sync::LazyLock;

pub use portable::{LONG_FORM, Portable, short_payload_len};

const CACHE_LINE: usize = 64;

/// How many bytes of a column are compared at once.
pub const LANES: usize = 64;
pub type Lanes = [u8; LANES];
/// One bit for each of [`LANES`] rows, the first row in the lowest bit.
pub type RowMask = u64;

/// The scans. The first two serve token rows, and the last two byte rows.
pub trait Scans: Copy {
    /// The bytes whose `bits` are `wanted`.
    fn equal(self, bytes: &Lanes, bits: u8, wanted: u8) -> RowMask;
    /// The bytes whose `bits` are `least` or more.
    fn at_least(self, bytes: &Lanes, bits: u8, least: u8) -> RowMask;
    /// The first of `rows` whose step is at most `limit`, or the end of `rows`. The column comes
    /// with all the bucket's bytes after it, so that a vector load may run past its end.
    fn find_step(self, steps: &[u8], rows: Range<usize>, limit: u16) -> usize;
    /// The payload bytes of `rows` together, or `None` if one is in the long form. This column,
    /// too, comes with the bytes after it.
    fn short_span(self, metas: &[u8], rows: Range<usize>) -> Option<usize>;
}

/// Runs some code with the best scans that this processor has: `with_scans!(|scans| ...)`.
///
/// The code is compiled once for each implementation, with all of that one's instructions. That
/// covers the functions that it calls only if they are `#[inline(always)]`.
macro_rules! with_scans {
    (|$scans:ident| $body:expr) => {{
        use $crate::packed::vector::Best;
        match Best::detect() {
            #[cfg(target_arch = "x86_64")]
            Best::Avx512(scans) => scans.run(
                #[inline(always)]
                |$scans| $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Best::Avx2(scans) => scans.run(
                #[inline(always)]
                |$scans| $body,
            ),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Best::Neon(scans) => scans.run(
                #[inline(always)]
                |$scans| $body,
            ),
            Best::Portable(scans) => scans.run(
                #[inline(always)]
                |$scans| $body,
            ),
        }
    }};
}
pub(crate) use with_scans;

/// The scans to use on this processor.
#[derive(Clone, Copy)]
pub enum Best {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Neon(neon::Neon),
    Portable(Portable),
}

impl Best {
    #[inline(always)]
    pub fn detect() -> Self {
        static BEST: LazyLock<Best> = LazyLock::new(|| {
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = avx2::Avx2::detect() {
                return avx512::Avx512::detect(avx2).map_or(Best::Avx2(avx2), Best::Avx512);
            }
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            if let Some(neon) = neon::Neon::detect() {
                return Best::Neon(neon);
            }
            Best::Portable(Portable)
        });
        #[cfg(test)]
        if FORCE_PORTABLE.get() {
            return Self::Portable(Portable);
        }
        *BEST
    }
}

#[cfg(test)]
thread_local! {
    /// Lets the same tests cover the portable twin on any processor.
    pub static FORCE_PORTABLE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Asks for `LINES` cache lines from an address on, without waiting for any. Asking for one too many
/// costs less than working out how many are needed.
#[inline(always)]
pub fn prefetch<const LINES: usize, T>(start: *const T) {
    for line in 0..LINES {
        prefetch_one(start.wrapping_byte_add(line * CACHE_LINE));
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes no register or memory, and never faults, whatever the address.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags)
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Read from byte `32 - n` on, this keeps the first `n` bytes of a vector and clears the others.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static KEEP: [[u8; 32]; 2] = [[0xff; 32], [0; 32]];

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(scans: impl Scans) {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let highest = [7, 0xef, 0xff][rng.usize(..3)];
            let column: Vec<u8> = (0..300).map(|_| rng.u8(..=highest)).collect();
            let bytes: &Lanes = column.first_chunk().unwrap();
            let bits = rng.u8(..);
            let byte = bytes[rng.usize(..LANES)] & bits;
            let by_definition = |test: fn(&u8, &u8) -> bool| {
                let lanes = (0..LANES).filter(|&lane| test(&(bytes[lane] & bits), &byte));
                lanes.map(|lane| 1 << lane).sum::<RowMask>()
            };
            assert_eq!(scans.equal(bytes, bits, byte), by_definition(u8::eq));
            assert_eq!(Portable.equal(bytes, bits, byte), by_definition(u8::eq));
            assert_eq!(scans.at_least(bytes, bits, byte), by_definition(u8::ge));
            assert_eq!(Portable.at_least(bytes, bits, byte), by_definition(u8::ge));

            let end = rng.usize(..=150);
            let (rows, limit) = (rng.usize(..=end)..end, rng.u16(..2000));
            assert_eq!(
                scans.find_step(&column, rows.clone(), limit),
                Portable.find_step(&column, rows.clone(), limit)
            );
            assert_eq!(
                scans.short_span(&column[..160], rows.clone()),
                Portable.short_span(&column, rows)
            );
        }
    }

    #[test]
    fn this_processors_scans_agree_with_the_portable_ones() {
        with_scans!(|scans| compare(scans));
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = avx2::Avx2::detect() {
            avx2.run(compare);
        }
    }
}
