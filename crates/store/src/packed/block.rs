//! A block: the bytes of one bucket, or of one page of a vocabulary, in one allocation.
//!
//! Cloning a block shares it, which is what makes a snapshot of a table cheap. A writer calls
//! [`Block::unshare`] first, so that no snapshot ever sees the change.

use std::iter::repeat_n;
use std::ops::{Deref, Range};

use triomphe::Arc;

use super::allocation::{class_above, class_below};

/// The reference count that stands before the bytes.
const COUNT_BYTES: usize = size_of::<usize>();
/// A block shrinks only once it would have this much to spare, so that one entry coming and going
/// does not move it each time.
const SHRINK_MARGIN: usize = 8;

/// The allocation is always a whole size class, so growing within it is free.
#[derive(Clone)]
pub struct Block(pub(super) Arc<[u8]>);

/// A stretch of a block, and the bytes that are to take its place.
pub type Replacement<'a> = (Range<usize>, &'a [u8]);

impl Deref for Block {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Block {
    /// At least `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        Self(repeat_n(0, capacity_for(len)).collect())
    }

    /// The parts one after the other, and then zeros up to at least `least_len` bytes.
    pub fn joined<'a>(least_len: usize, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut block = Self::zeroed(least_len);
        let mut rest = block.bytes_mut();
        for part in parts {
            let filled;
            (filled, rest) = rest.split_at_mut(part.len());
            filled.copy_from_slice(part);
        }
        block
    }

    /// The largest length up to `len` that leaves nothing of its size class unused.
    pub fn snug_len(len: usize) -> usize {
        class_below(len + COUNT_BYTES).saturating_sub(COUNT_BYTES)
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.len() + COUNT_BYTES
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        !self.0.is_unique()
    }

    /// Copies the bytes if a snapshot shares them. Returns how many bytes that took.
    #[inline(always)]
    pub fn unshare(&mut self) -> usize {
        if !self.is_shared() {
            return 0;
        }
        self.0 = Arc::from(&*self.0);
        self.heap_bytes()
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        Arc::get_mut(&mut self.0).expect("a block is unshared before it is written")
    }

    /// Makes the replacements, which are in ascending order, among the first `used` bytes. The
    /// block then holds at least `least_len` bytes, which must be enough for the outcome.
    #[inline(always)]
    pub fn splice<const N: usize>(
        &mut self,
        used: usize,
        least_len: usize,
        replacements: [Replacement; N],
    ) {
        // For each replacement that changes anything: where its new bytes go, and the stretch
        // that stays between it and the next one.
        let mut moves: [(usize, &[u8], Range<usize>); N] = [const { (0, &[], 0..0) }; N];
        let (mut count, mut shift) = (0, 0usize);
        for (old, new) in replacements {
            if old.is_empty() && new.is_empty() {
                continue;
            }
            if count > 0 {
                moves[count - 1].2.end = old.start;
            }
            moves[count] = (old.start.wrapping_add(shift), new, old.end..used);
            shift = shift.wrapping_add(new.len()).wrapping_sub(old.len());
            count += 1;
        }
        let moves = &moves[..count];
        debug_assert!(used.wrapping_add(shift) <= least_len);

        if least_len > self.len() || capacity_for(least_len + SHRINK_MARGIN) < self.len() {
            let head = &self[..moves.first().map_or(used, |first| first.0)];
            let rest = (moves.iter()).flat_map(|(_, new, kept)| [*new, &self[kept.clone()]]);
            *self = Self::joined(least_len, [head].into_iter().chain(rest));
            return;
        }
        // In this order no stretch lands on one that has yet to move.
        let bytes = self.bytes_mut();
        for (at, new, kept) in moves {
            if at + new.len() < kept.start {
                bytes.copy_within(kept.clone(), at + new.len());
            }
        }
        for (at, new, kept) in moves.iter().rev() {
            if at + new.len() > kept.start {
                bytes.copy_within(kept.clone(), at + new.len());
            }
        }
        for (at, new, _) in moves {
            match new {
                [byte] => bytes[*at] = *byte,
                _ => bytes[*at..][..new.len()].copy_from_slice(new),
            }
        }
    }
}

#[inline(always)]
fn capacity_for(len: usize) -> usize {
    class_above(len + COUNT_BYTES) - COUNT_BYTES
}
