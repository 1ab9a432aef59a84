//! Packing a run of entries into a bucket of token rows.
//!
//! The entries are first laid out as rows, then all their tokens are looked up together, and only
//! then are the rows written.

use super::rows::{Rows, record_cost};
use super::split::{Limb, limbs_after};
use super::{Format, MAX_BYTES, MAX_DEPTH, MAX_ROWS, SmallLen};
use crate::Tokens;
use crate::packed::block::Block;
use crate::packed::bucket::run::Item;
use crate::packed::lexicon::{Generation, Lexicon, TokenId, UNKNOWN};
use crate::packed::record::Record;

/// A bucket that a long value would cut shorter than this is better off as byte rows.
const FEWEST_ENTRIES: usize = 96;

/// A row whose token has no id yet.
struct Planned<'a> {
    gram: &'a [u8],
    limb: Limb,
    record: Option<Record<'a>>,
}

/// A bucket of the first of these entries, and how many those are. Unless it takes them all and
/// they are the last, it is cut where it just fills a size class. `None` if a value that token rows
/// cannot hold comes too soon.
///
/// `id_for` is asked about each token that has no id.
pub fn pack<'a>(
    lexicon: &mut Lexicon,
    (generation, small_len): (Generation, SmallLen),
    tokens: Tokens,
    items: impl ExactSizeIterator<Item = Item<'a>>,
    is_last: bool,
    id_for: fn(&mut Lexicon, &[u8]) -> Option<TokenId>,
) -> Option<(Block, usize)> {
    let offered = items.len();
    let (planned, ids) = match tokens {
        // Each is compiled for its own kind of token.
        Tokens::Chars => plan(lexicon, Tokens::Chars, items)?,
        Tokens::Words => plan(lexicon, Tokens::Words, items)?,
    };
    let (mut rows, mut taken) = (Rows::new(small_len), 0);
    for (row, id) in planned.iter().zip(ids).take(MAX_ROWS) {
        let id = match id {
            _ if row.limb.is_tail => None,
            UNKNOWN => id_for(lexicon, &row.gram[row.limb.token()]),
            id => Some(id),
        };
        match id {
            Some(id) => rows.push(row.limb.depth.into(), id, row.record),
            None => rows.push_literal(
                row.limb.depth.into(),
                row.limb.literal(row.gram),
                row.record,
            ),
        }
        taken += usize::from(row.record.is_some());
        if rows.extent.wide_bytes + rows.extent.literal_bytes > MAX_BYTES {
            break;
        }
    }
    rows.pop_rows_without_value();
    let len = rows.extent.least_len();
    if taken < offered || !is_last || len > MAX_BYTES {
        let snug = Block::snug_len(len.min(MAX_BYTES));
        while taken > 1 && rows.extent.least_len() > snug {
            rows.pop_entry();
            taken -= 1;
        }
    }
    let first_byte = Format::Tokens(tokens).first_byte(generation);
    (taken > 0).then(|| (rows.to_block(first_byte), taken))
}

/// The rows of as many entries as might fit, and the ids that their tokens have so far.
#[inline(always)]
fn plan<'a>(
    lexicon: &Lexicon,
    tokens: Tokens,
    items: impl Iterator<Item = Item<'a>>,
) -> Option<(Vec<Planned<'a>>, Vec<TokenId>)> {
    let mut planned = Vec::with_capacity(MAX_ROWS + MAX_DEPTH);
    let mut parents = Parents::NONE;
    for (entries, item) in items.enumerate() {
        let Item { gram, record, .. } = item;
        if record_cost(record).is_none() && entries < FEWEST_ENTRIES {
            return None;
        } else if record_cost(record).is_none() || planned.len() >= MAX_ROWS {
            break;
        }
        let (shared_rows, end) = parents.shared_with(tokens, item);
        for limb in limbs_after(tokens, gram, shared_rows, end) {
            parents.set(limb);
            planned.push(Planned {
                gram,
                limb,
                record: (limb.end == gram.len()).then_some(record),
            });
        }
    }
    let spans = planned.iter().map(|row| (row.gram, row.limb.token()));
    let ids = lexicon.vocabulary().ids_of(spans);
    Some((planned, ids))
}

/// The rows of the last gram that can have children: where each of them ends in that gram.
///
/// The ends are eight lanes of 16 bits in one integer, so that one subtraction compares them all.
/// After `of the sea` the lanes hold 2, 6, 10, and [`Self::NO_ROW`] in the rest.
struct Parents(u128);

impl Parents {
    const EACH_LANE: u128 = u128::MAX / 0xffff;
    const TOP_BITS: u128 = Self::EACH_LANE << 15;
    const NO_ROW: usize = 0x7fff;
    const NONE: Self = Self(Self::NO_ROW as u128 * Self::EACH_LANE);

    /// How many of the rows the next gram has too, and where those end.
    #[inline(always)]
    fn shared_with(&self, tokens: Tokens, next: Item) -> (usize, usize) {
        const { assert!(MAX_DEPTH == 8 && crate::limits::MAX_GRAM_BYTES < Self::NO_ROW) };
        // `of the` and `of them` share six bytes, but not the word that ends there.
        let goes_on = tokens == Tokens::Words && next.gram.get(next.shared) > Some(&b' ');
        let limit = (next.shared + usize::from(!goes_on)) as u128;
        // With its top bit set first, a lane keeps that bit unless its end is below the limit.
        let unshared = ((self.0 | Self::TOP_BITS) - limit * Self::EACH_LANE) & Self::TOP_BITS;
        match unshared.trailing_zeros() as usize / 16 {
            0 => (0, 0),
            rows => (rows, usize::from((self.0 >> (16 * (rows - 1))) as u16)),
        }
    }

    /// Makes `limb` the last row.
    #[inline(always)]
    fn set(&mut self, limb: Limb) {
        let depth = usize::from(limb.depth);
        let is_leaf = limb.is_tail || depth + 1 == MAX_DEPTH;
        let end = if is_leaf { Self::NO_ROW } else { limb.end };
        let above = self.0 & !(u128::MAX << (16 * depth));
        self.0 = above | (Self::NONE.0 << 16 | end as u128) << (16 * depth);
    }
}
