//! Token rows: up to 256 nodes of a trie of tokens, each parent before its children.
//!
//! In a table of n-grams, nearly every gram is an earlier one and one more token. So a row needs
//! only its depth in the trie, that token's id, and a value.
//!
//! ```text
//! gram            depth   token   value
//! (of)            0       of      none: "of" is in an earlier bucket
//! of the          1       the     7
//! of the sea      2       sea     1
//! of them         1       them    1
//! ```
//!
//! Siblings are in byte order of their tokens, which puts the grams in byte order too. The parts of
//! the rows stand in seven columns, so that a search compares 64 rows at once:
//!
//! ```text
//! format: u8 | six lengths and a flag: u64 | heads | lows | highs | smalls | wide lengths | wides | literals
//! ```
//!
//! Every row has a head and a low, of one byte each. [`head`] says what those hold, and which of
//! the other columns a row has a part in. A row that has no id is one of the [`literals`], so any
//! gram fits.

mod count;
mod edit;
mod head;
mod ids;
mod literals;
mod pack;
mod read;
mod rows;
mod search;
mod split;

pub use count::count_prefixes;
pub use edit::{put, remove};
pub use head::{ID_SIZES, SmallLen};
pub use ids::TokenIds;
pub use pack::pack;
pub use read::{
    TokenRow, all_rows, columns_if_all_have_ids, cut_in_two, for_each_id, for_each_record, read,
};
pub use rows::{LITERAL_ROW_COST, ROW_COST, Rows, join, record_cost};
pub use search::{Spot, for_each_prefix_of_characters, get_prefixes, may_have, record, search};
pub use split::{Limb, limbs};

#[cfg(test)]
pub use read::audit;

use super::{Format, MAX_BYTES, Size};
use crate::Tokens;
use crate::bytes::array_at;
use crate::limits::MAX_GRAM_BYTES;
use crate::packed::lexicon::TokenId;
use crate::packed::vector::{LANES, Lanes, RowMask, Scans, prefetch};
use head::{MAX_WIDE_BYTES, WIDE_LEN};

pub const MAX_ROWS: usize = 256;
/// The most rows on the way to a gram. The last of a longer gram holds all its rest.
pub const MAX_DEPTH: usize = 8;
pub const HEADER_BYTES: usize = 9;
const COLUMNS: usize = 7;
/// Where the length of each column but the first lies in the header's word, and its bits.
const FIELDS: [(u32, u32); COLUMNS - 1] = [(0, 9), (9, 10), (19, 10), (29, 9), (38, 12), (50, 12)];
/// The bit of that word which is set for [`SmallLen::Three`].
const THREE_BYTES_BIT: u32 = 62;

// Those are wide enough, even for a bucket that is about to split.
const _: () = assert!(MAX_ROWS + MAX_DEPTH < 1 << 9 && 3 * (MAX_ROWS + MAX_DEPTH) < 1 << 10);
const _: () = assert!(MAX_BYTES + MAX_WIDE_BYTES < 1 << 12 && MAX_BYTES + MAX_GRAM_BYTES < 1 << 12);

/// How much of each column some rows take. Of the rows before one, that is where its parts are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Extent {
    rows: usize,
    highs: usize,
    small_bytes: usize,
    wide_rows: usize,
    wide_bytes: usize,
    literal_bytes: usize,
}

impl Extent {
    /// That of a whole bucket.
    #[inline(always)]
    fn of(bucket: &[u8]) -> Self {
        let word = u64::from_le_bytes(array_at(bucket, 1));
        let field =
            |index: usize| (word >> FIELDS[index].0) as usize & ((1 << FIELDS[index].1) - 1);
        Self {
            rows: field(0),
            highs: field(1),
            small_bytes: field(2),
            wide_rows: field(3),
            wide_bytes: field(4),
            literal_bytes: field(5),
        }
    }

    #[inline(always)]
    fn header(&self, first_byte: u8, small_len: SmallLen) -> [u8; HEADER_BYTES] {
        debug_assert!(self.rows <= MAX_ROWS + MAX_DEPTH && self.highs <= 2 * self.rows);
        debug_assert!(self.small_bytes / small_len as usize + self.wide_rows <= self.rows);
        let mut header = [first_byte; HEADER_BYTES];
        let lens = self.columns().into_iter().skip(1).zip(FIELDS);
        let flag = u64::from(small_len == SmallLen::Three) << THREE_BYTES_BIT;
        let word = lens.fold(flag, |word, (len, (shift, _))| word | (len as u64) << shift);
        header[1..].copy_from_slice(&word.to_le_bytes());
        header
    }

    /// The bytes in each column.
    #[inline(always)]
    fn columns(&self) -> [usize; COLUMNS] {
        [
            self.rows,
            self.rows,
            self.highs,
            self.small_bytes,
            self.wide_rows,
            self.wide_bytes,
            self.literal_bytes,
        ]
    }

    #[inline(always)]
    fn from_columns(
        [
            rows,
            _,
            highs,
            small_bytes,
            wide_rows,
            wide_bytes,
            literal_bytes,
        ]: [usize; COLUMNS],
    ) -> Self {
        Self {
            rows,
            highs,
            small_bytes,
            wide_rows,
            wide_bytes,
            literal_bytes,
        }
    }

    #[inline(always)]
    fn used_bytes(&self) -> usize {
        HEADER_BYTES + self.columns().iter().sum::<usize>()
    }

    /// How long the block must be. Lows are loaded 64 at a time and highs two at a time, so there
    /// must be bytes to load past the last of each.
    #[inline(always)]
    fn least_len(&self) -> usize {
        let for_lows = HEADER_BYTES + self.rows + self.rows.next_multiple_of(LANES);
        let for_highs = HEADER_BYTES + 2 * self.rows + self.highs + 2;
        self.used_bytes().max(for_lows).max(for_highs)
    }
}

#[inline(always)]
pub fn size(bucket: &[u8]) -> Size {
    let extent = Extent::of(bucket);
    Size {
        rows: extent.rows,
        max_rows: MAX_ROWS,
        bytes: extent.used_bytes(),
        literal_bytes: extent.literal_bytes,
    }
}

#[inline(always)]
pub fn prefetch_wide_lens(bucket: &[u8]) {
    prefetch::<3, _>(View::of(bucket).wide_lens().as_ptr());
}

#[inline(always)]
fn tokens_of(bucket: &[u8]) -> Tokens {
    match Format::of(bucket) {
        Format::Tokens(tokens) => tokens,
        Format::Bytes => unreachable!("byte rows are never read as token rows"),
    }
}

/// A bucket's columns, each of which runs on to the end of the allocation.
#[derive(Clone, Copy)]
struct View<'a> {
    extent: Extent,
    small_len: SmallLen,
    heads: &'a [u8],
}

impl<'a> View<'a> {
    #[inline(always)]
    fn of(bucket: &'a [u8]) -> Self {
        Self {
            extent: Extent::of(bucket),
            small_len: match u64::from_le_bytes(array_at(bucket, 1)) >> THREE_BYTES_BIT & 1 {
                0 => SmallLen::One,
                _ => SmallLen::Three,
            },
            heads: &bucket[HEADER_BYTES..],
        }
    }

    #[inline(always)]
    fn lows(&self) -> &'a [u8] {
        &self.heads[self.extent.rows..]
    }

    #[inline(always)]
    fn highs(&self) -> &'a [u8] {
        &self.heads[2 * self.extent.rows..]
    }

    #[inline(always)]
    fn smalls(&self) -> &'a [u8] {
        &self.highs()[self.extent.highs..]
    }

    #[inline(always)]
    fn wide_lens(&self) -> &'a [u8] {
        &self.smalls()[self.extent.small_bytes..]
    }

    #[inline(always)]
    fn wides(&self) -> &'a [u8] {
        &self.wide_lens()[self.extent.wide_rows..]
    }

    #[inline(always)]
    fn literals(&self) -> &'a [u8] {
        &self.wides()[self.extent.wide_bytes..]
    }

    /// The id of a row whose highs start at `high`.
    #[inline(always)]
    fn id_at(&self, row: usize, high: usize) -> TokenId {
        head::id_of(
            self.heads[row],
            self.lows()[row],
            array_at(self.highs(), high),
        )
    }

    /// The heads of the 64 rows from `first`, which is a multiple of 64 and a row.
    #[inline(always)]
    fn heads_from(&self, first: usize) -> &'a Lanes {
        lanes(self.heads, first)
    }

    /// The extent of the rows before `row`.
    #[inline(always)]
    fn extent_before(&self, scans: impl Scans, row: usize) -> Extent {
        let (wide_rows, wide_bytes) = self.wides_before(scans, row);
        let mut extent = Extent {
            rows: row,
            wide_rows,
            wide_bytes,
            ..Extent::default()
        };
        for first in (0..row).step_by(LANES) {
            let (heads, before) = (self.heads_from(first), first_lanes(row - first));
            extent.highs += head::Highs::of(scans, heads).bytes_in(before);
            let smalls = head::with_small_value(scans, heads) & before;
            extent.small_bytes += smalls.count_ones() as usize * self.small_len as usize;
        }
        if self.extent.literal_bytes > 0 {
            extent.literal_bytes = self.literal_rows(scans).bytes_before(row);
        }
        extent
    }

    /// How many rows before `row` have a wide value, and how many bytes those take.
    #[inline(always)]
    fn wides_before(&self, scans: impl Scans, row: usize) -> (usize, usize) {
        let mut rows = 0;
        for first in (0..row).step_by(LANES) {
            let wide = head::with_wide_value(scans, self.heads_from(first));
            rows += (wide & first_lanes(row - first)).count_ones() as usize;
        }
        let (lens, mut bytes) = (self.wide_lens(), 0);
        for first in (0..rows).step_by(LANES) {
            // Adding 64 lengths, with zeros for those that are not wanted, compiles to a few vector
            // instructions. A bucket may end too soon for that.
            let count = (rows - first).min(LANES) as u8;
            let len = |(&len, lane): (&u8, u8)| {
                u32::from(len & WIDE_LEN & u8::from(lane < count).wrapping_neg())
            };
            bytes += match lens[first..].first_chunk::<LANES>() {
                Some(lanes) => lanes.iter().zip(0..LANES as u8).map(len).sum::<u32>(),
                None => lens[first..rows].iter().zip(0..count).map(len).sum(),
            } as usize;
        }
        (rows, bytes)
    }
}

#[inline(always)]
fn lanes(column: &[u8], first: usize) -> &Lanes {
    let lanes = column[first..].first_chunk();
    lanes.expect("a block is long enough for its last rows to be loaded as a vector")
}

/// The mask of the first `count` rows, or of all 64.
#[inline(always)]
fn first_lanes(count: usize) -> RowMask {
    if count >= LANES { !0 } else { (1 << count) - 1 }
}
