//! The bits of one token row.
//!
//! ```text
//! head   depth: 3 | value: 2 | id class: 3
//! low    the lowest byte of the token's id
//! ```
//!
//! | id class | the id | bytes in the column of highs |
//! |---|---|---|
//! | 0 to 4 | below 1,280: the class is its second byte | 0 |
//! | 5, 6 | below 131,072: the class less 5 is its third byte | 1 |
//! | 7 | any other | 2 |
//! | 7, with a number below 65,536 | none: the row is literal, and that is its length | 2 |
//!
//! | value | the row has |
//! |---|---|
//! | 0 | no entry: it only leads to longer grams |
//! | 1 | the record `[1]`, as most counts are, if small records have one byte |
//! | 2 | another record of the bucket's [`SmallLen`], in the column of smalls |
//! | 3 | a wide record: a length, whose top bit says that it ends with a deadline, and the bytes |

use super::MAX_DEPTH;
use crate::bytes::word_at;
use crate::packed::lexicon::{MAX_TOKENS, TokenId};
use crate::packed::record::{DEADLINE_BYTES, NEVER, Record};
use crate::packed::vector::{Lanes, RowMask, Scans};

const DEPTH_SHIFT: usize = 5;
pub const DEPTH: u8 = 0xe0;
pub const VALUE: u8 = 0x18;
pub const CLASS: u8 = 0x07;

pub const NO_VALUE: u8 = 0x00;
pub const ONE: u8 = 0x08;
pub const SMALL: u8 = 0x10;
pub const WIDE: u8 = 0x18;

const ONE_HIGH: u8 = 5;
const TWO_HIGHS: u8 = 7;
/// How many ids take no high, and how many take one at most.
pub const ID_SIZES: [usize; 2] = [
    (ONE_HIGH as usize) << 8,
    ((TWO_HIGHS - ONE_HIGH) as usize) << 16,
];
/// With a length added, this stands for the id of a literal row.
pub const LITERAL: TokenId = 1 << 24;

pub const WIDE_LEN: u8 = 0x7f;
pub const HAS_DEADLINE: u8 = 0x80;
pub const MAX_WIDE_BYTES: usize = WIDE_LEN as usize;

const _: () = assert!(MAX_DEPTH << DEPTH_SHIFT == 1 << 8 && MAX_TOKENS < 1 << 24);

pub const RECORD_OF_ONE: Record = Record {
    value: &[1],
    deadline: NEVER,
};

#[inline(always)]
pub fn depth_bits(depth: usize) -> u8 {
    debug_assert!(depth < MAX_DEPTH);
    (depth << DEPTH_SHIFT) as u8
}

#[inline(always)]
pub fn depth_of(head: u8) -> usize {
    usize::from(head) >> DEPTH_SHIFT
}

/// The length of a bucket's small records, which need no length of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SmallLen {
    /// That of most counts.
    One = 1,
    /// That of a frozen model's probability without a backoff.
    Three = 3,
}

/// Which kind of value a record is.
#[inline(always)]
pub fn value_bits(record: Option<Record>, small_len: SmallLen) -> u8 {
    match record {
        None => NO_VALUE,
        Some(Record {
            value,
            deadline: NEVER,
        }) if value.len() == small_len as usize => {
            if matches!(value, [1]) {
                ONE
            } else {
                SMALL
            }
        }
        Some(_) => WIDE,
    }
}

/// How many bytes a record takes if it is wide.
#[inline(always)]
pub fn wide_bytes(record: Record) -> usize {
    record.value.len() + DEADLINE_BYTES * usize::from(record.deadline != NEVER)
}

/// The record of a row whose value is [`ONE`] or [`SMALL`], given the smalls from the row's own on.
/// Which of the two comes next cannot be predicted, so there is no branch.
#[inline(always)]
pub fn short_record(kind: u8, smalls: &[u8], small_len: SmallLen) -> Record<'_> {
    let value = std::hint::select_unpredictable(kind == SMALL, smalls, RECORD_OF_ONE.value);
    Record {
        value: &value[..small_len as usize],
        deadline: NEVER,
    }
}

/// The wide record whose bytes start `wides`.
#[inline(always)]
pub fn wide_record(len: u8, wides: &[u8]) -> Record<'_> {
    let (mut value, mut deadline) = (&wides[..usize::from(len & WIDE_LEN)], NEVER);
    if len & HAS_DEADLINE != 0 {
        let bytes;
        (value, bytes) = value.split_at(value.len() - DEADLINE_BYTES);
        deadline = word_at(bytes, 0);
    }
    Record { value, deadline }
}

#[inline(always)]
pub fn class_of(id: TokenId) -> u8 {
    let with_highs = (u32::from(ONE_HIGH) + (id >> 16)).min(TWO_HIGHS.into());
    std::hint::select_unpredictable(id >> 8 < ONE_HIGH.into(), id >> 8, with_highs) as u8
}

/// How many highs a row has.
#[inline(always)]
pub fn highs_len(head: u8) -> usize {
    usize::from(head & CLASS >= ONE_HIGH) + usize::from(head & CLASS == TWO_HIGHS)
}

/// A row's id, given its head, its low, and the two bytes where its highs would start.
#[inline(always)]
pub fn id_of(head: u8, low: u8, highs: [u8; 2]) -> TokenId {
    const FROM_CLASS: [u32; 8] = [0, 1, 2, 3, 4, 0, 0x100, 0];
    const FROM_HIGHS: [u32; 8] = [0, 0, 0, 0, 0, 0xff, 0xff, 0xffff];
    let class = usize::from(head & CLASS);
    let above_low = FROM_CLASS[class] | FROM_HIGHS[class] & u32::from(u16::from_le_bytes(highs));
    let is_literal = (head & CLASS == TWO_HIGHS) & (highs[1] == 0);
    above_low << 8 | u32::from(low) | (u32::from(is_literal) * LITERAL)
}

/// Whether a row whose head and low fit an id has the rest of it in its highs.
#[inline(always)]
pub fn has_highs_of(id: TokenId, highs: [u8; 2]) -> bool {
    let used = (1u32 << (8 * highs_len(class_of(id)))) - 1;
    (u32::from(u16::from_le_bytes(highs)) ^ id >> 8) & used == 0
}

/// How many bytes a row holds in place of an id, if it does.
#[inline(always)]
pub fn literal_len(id: TokenId) -> Option<usize> {
    id.checked_sub(LITERAL).map(|len| len as usize)
}

#[inline(always)]
pub fn with_small_value(scans: impl Scans, heads: &Lanes) -> RowMask {
    scans.equal(heads, VALUE, SMALL)
}

#[inline(always)]
pub fn with_wide_value(scans: impl Scans, heads: &Lanes) -> RowMask {
    scans.equal(heads, VALUE, WIDE)
}

/// The rows nearer the root than `depth`. The first of them ends the subtree that a search is in.
#[inline(always)]
pub fn shallower_than(scans: impl Scans, heads: &Lanes, depth: usize) -> RowMask {
    !scans.at_least(heads, 0xff, depth_bits(depth))
}

/// The rows of this depth whose class is that of literal rows, and of the highest ids.
#[inline(always)]
pub fn perhaps_literal(scans: impl Scans, heads: &Lanes, depth: usize) -> RowMask {
    scans.equal(heads, DEPTH | CLASS, depth_bits(depth) | TWO_HIGHS)
}

/// Which of 64 rows have a first high, and which have a second.
#[derive(Clone, Copy, Default)]
pub struct Highs([RowMask; 2]);

impl Highs {
    #[inline(always)]
    pub fn of(scans: impl Scans, heads: &Lanes) -> Self {
        Self([
            scans.at_least(heads, CLASS, ONE_HIGH),
            scans.equal(heads, CLASS, TWO_HIGHS),
        ])
    }

    #[inline(always)]
    pub fn with_two(&self) -> RowMask {
        self.0[1]
    }

    /// How many highs these rows have together.
    #[inline(always)]
    pub fn bytes_in(&self, rows: RowMask) -> usize {
        ((self.0[0] & rows).count_ones() + (self.0[1] & rows).count_ones()) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_of_id_reads_back_whatever_follows_its_highs() {
        let edges = [
            0,
            1280,
            1 << 16,
            1 << 17,
            3 << 16,
            MAX_TOKENS as u32 - 300,
            LITERAL + 700,
        ];
        for id in edges
            .into_iter()
            .flat_map(|edge| edge.saturating_sub(300)..edge + 300)
        {
            let ([low, second, third, _], class) = (id.to_le_bytes(), class_of(id));
            let mut highs = [0xff; 2];
            let len = highs_len(class);
            highs[..len].copy_from_slice(&[second, third][..len]);
            assert_eq!(id_of(class, low, highs), id);
            assert!(has_highs_of(id, highs));
            assert_eq!(len, usize::from(id >= 1280) + usize::from(id >= 1 << 17));
        }
    }
}
