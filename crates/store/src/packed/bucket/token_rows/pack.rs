//! Packing a run of entries into a bucket of token rows.
//!
//! The entries are first laid out as rows, then all their tokens are looked up together, and only
//! then are the rows written.

use super::rows::{Rows, record_cost};
use super::split::{is_fit, spans_from};
use super::{Format, MAX_BYTES, MAX_DEPTH, MAX_ROWS};
use crate::Tokens;
use crate::packed::block::Block;
use crate::packed::bucket::run::Item;
use crate::packed::lexicon::{Generation, Lexicon, Lookups, TokenId, UNKNOWN};
use crate::packed::record::Record;

/// A bucket that an unfit entry would cut shorter than this is better off as byte rows.
const FEWEST_ENTRIES: usize = 96;

/// 1 in each of eight lanes of 16 bits.
const ONES: u128 = u128::MAX / 0xffff;
const _: () = assert!(MAX_DEPTH == 8 && crate::limits::MAX_GRAM_BYTES < 0x7fff);

/// A row whose token has no id yet.
struct Planned<'a> {
    depth: usize,
    token: &'a [u8],
    record: Option<Record<'a>>,
}

/// A bucket of the first of these entries, and how many those are. Unless it takes them all and
/// they are the last, it is cut where it just fills a size class. `None` if an entry that token
/// rows cannot hold comes too soon.
pub fn pack<'a>(
    lexicon: &mut Lexicon,
    generation: Generation,
    tokens: Tokens,
    items: impl ExactSizeIterator<Item = Item<'a>>,
    is_last: bool,
) -> Option<(Block, usize)> {
    let offered = items.len();
    let (planned, ids) = match tokens {
        // Each is compiled for its own kind of token.
        Tokens::Chars => plan(lexicon, Tokens::Chars, items)?,
        Tokens::Words => plan(lexicon, Tokens::Words, items)?,
    };
    let (mut rows, mut taken) = (Rows::default(), 0);
    for (row, id) in planned.iter().zip(ids).take(MAX_ROWS) {
        let Some(id) = Some(id)
            .filter(|&id| id != UNKNOWN)
            .or_else(|| lexicon.intern(row.token))
        else {
            // The vocabulary is full.
            taken *= usize::from(taken >= FEWEST_ENTRIES);
            break;
        };
        rows.push(row.depth, id, row.record);
        taken += usize::from(row.record.is_some());
        if rows.extent.wide_bytes > MAX_BYTES {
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
    let mut lookups = Lookups::with_capacity(MAX_ROWS + MAX_DEPTH);
    // Where each token of the gram before ends, in 16 bits each. Those that it lacks end nowhere.
    const NOWHERE: u128 = 0x7fff * ONES;
    let mut ends = NOWHERE;
    'entries: for (
        entries,
        Item {
            gram,
            shared,
            record,
        },
    ) in items.enumerate()
    {
        // Tokens that lie within the shared bytes are the same in both grams. Only a word that
        // ends just where the grams part may go on in this one.
        let goes_on = tokens == Tokens::Words && gram.get(shared) != Some(&b' ');
        let same_before = (shared + usize::from(!goes_on)) as u128;
        // Ends ascend, and each that is not before that place keeps the top bit set on it here.
        let differing = ((ends | ONES << 15) - same_before * ONES) & ONES << 15;
        let mut depth = differing.trailing_zeros() as usize / 16;
        let start = match depth {
            0 => 0,
            _ => usize::from((ends >> (16 * (depth - 1))) as u16) + tokens.joiner().len(),
        };
        let (mut spans, rows_before) = (spans_from(tokens, gram, start), planned.len());
        loop {
            let span = spans
                .next()
                .filter(|span| depth < MAX_DEPTH && is_fit(tokens, gram, span.clone()));
            let Some(span) = span.filter(|_| record_cost(record).is_some()) else {
                planned.truncate(rows_before);
                if entries < FEWEST_ENTRIES {
                    return None;
                }
                break 'entries;
            };
            let is_last = span.end == gram.len();
            ends = ends & !(u128::MAX << (16 * depth))
                | (NOWHERE << 16 | span.end as u128) << (16 * depth);
            planned.push(Planned {
                depth,
                token: &gram[span.clone()],
                record: is_last.then_some(record),
            });
            lookups.push(lexicon.vocabulary(), gram, span);
            depth += 1;
            if is_last {
                break;
            }
        }
        if planned.len() >= MAX_ROWS {
            break;
        }
    }
    Some((planned, lookups.finish()))
}
