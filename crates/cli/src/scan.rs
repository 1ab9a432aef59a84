//! Finds bytes of a kind in short stretches of text, 32 at a time and with no branches.
//!
//! A gram is too short for `memchr`, whose call costs more than its search.

use wide::u8x16;

/// How many bytes one mask covers.
pub const WINDOW: usize = 32;

/// Bit `n` is set if `test` passes byte `n`.
#[inline(always)]
fn mask(window: &[u8; WINDOW], test: impl Fn(u8x16) -> u8x16) -> u32 {
    let (halves, _) = window.as_chunks::<16>();
    let bits = |half: usize| test(u8x16::new(halves[half])).move_mask() as u32;
    bits(0) | bits(1) << 16
}

#[inline(always)]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).cmp_eq(bytes)
}

/// Where the first separator, tab, line end or lower control byte is. It may miss one in the last
/// [`WINDOW`] bytes.
#[inline(always)]
pub fn field_end(text: &[u8], separator: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        let ends = mask(text[at..].first_chunk()?, |bytes| {
            at_most(bytes, b'\r') | bytes.cmp_eq(u8x16::splat(separator))
        });
        if ends != 0 {
            return Some(at + ends.trailing_zeros() as usize);
        }
        at += WINDOW;
    }
}

/// The spaces and control bytes.
#[inline(always)]
pub fn spaces(window: &[u8; WINDOW]) -> u32 {
    mask(window, |bytes| at_most(bytes, b' '))
}

/// The bytes that start a UTF-8 character.
#[inline(always)]
pub fn char_starts(window: &[u8; WINDOW]) -> u32 {
    let continues = |bytes: u8x16| (bytes & u8x16::splat(0xc0)).cmp_eq(u8x16::splat(0x80));
    !mask(window, continues)
}
