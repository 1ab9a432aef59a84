//! Changing one entry of a bucket of token rows in place.

use std::array;

use super::head::{self, DEPTH, Highs, NO_VALUE, ONE, SMALL, VALUE, WIDE, WIDE_LEN};
use super::read::TokenRow;
use super::rows::GramRows;
use super::split::{Limb, limbs};
use super::{
    COLUMNS, Extent, HEADER_BYTES, MAX_DEPTH, MAX_ROWS, Spot, View, first_lanes, tokens_of,
};
use crate::Tokens;
use crate::packed::block::Block;
use crate::packed::lexicon::{Lexicon, TokenId, UNKNOWN, Vocabulary};
use crate::packed::record::Record;
use crate::packed::vector::{LANES, Scans};

/// Stores `record` for the gram that was sought, whether or not it was found. It must have a
/// [`super::record_cost`].
#[inline(always)]
pub fn put(
    scans: impl Scans,
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    spot: &Spot,
    gram: (&[u8], &[TokenId]),
    record: Record,
) {
    match spot.is_whole {
        true => set_value(scans, bucket, spot.next_row - 1, Some(record)),
        false => insert(scans, bucket, lexicon, spot, gram, MAX_DEPTH, record),
    }
}

/// Removes the gram that was sought and found.
#[inline(always)]
pub fn remove(scans: impl Scans, bucket: &mut Block, spot: &Spot) {
    let row = spot.next_row - 1;
    let view = View::of(bucket);
    let heads = &view.heads[..view.extent.rows];
    let next_depth = heads.get(row + 1).map_or(0, |&head| head::depth_of(head));
    if next_depth > head::depth_of(heads[row]) {
        return set_value(scans, bucket, row, None);
    }
    // A row just before that is no entry is the parent. It goes too, unless it has another
    // child.
    let goes_too = |&&head: &&u8| head & VALUE == NO_VALUE && head::depth_of(head) >= next_depth;
    let ancestors = heads[..row].iter().rev().take_while(goes_too).count();
    let before = view.extent_before(scans, row - ancestors);
    let nothing = GramRows::new(view.small_len);
    splice(bucket, before, ancestors + 1, &nothing);
}

/// Adds a row for each of the gram's tokens that has none. The last gets `record`, and so does
/// each that is at least `least` deep, as in a text that is being counted.
#[inline(always)]
pub(super) fn insert(
    scans: impl Scans,
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    spot: &Spot,
    (gram, ids): (&[u8], &[TokenId]),
    least: usize,
    record: Record,
) {
    let (mut rows, mut first_limb) = (GramRows::new(View::of(bucket).small_len), None);
    for limb in limbs(tokens_of(bucket), gram) {
        let depth = usize::from(limb.depth);
        if depth < spot.matched {
            continue;
        }
        let record = (limb.end == gram.len() || depth >= least).then_some(record);
        let id = match ids[depth] {
            UNKNOWN if limb.is_tail => None,
            // Each token of a text starts or ends several grams, so it is sure to come again.
            UNKNOWN if least < MAX_DEPTH => lexicon.intern(&gram[limb.token()]),
            UNKNOWN => lexicon.sight(&gram[limb.token()]),
            id => Some(id),
        };
        match id {
            Some(id) => rows.push(depth, id, record),
            None => rows.push_literal(depth, limb.literal(gram), record),
        }
        first_limb.get_or_insert(limb);
    }
    let limb = first_limb.expect("the search did not match every limb");
    let view = View::of(bucket);
    let new = Sibling {
        gram,
        limb,
        is_joined: spot.matched > 0 && tokens_of(bucket) == Tokens::Words,
        vocabulary: lexicon.vocabulary(),
    };
    let row = place_among_siblings(scans, view, spot, &new);
    splice(bucket, view.extent_before(scans, row), 0, &rows);
}

/// A new row that is looking for its place.
struct Sibling<'a> {
    gram: &'a [u8],
    limb: Limb,
    /// Whether a row with an id stands for a space and its token.
    is_joined: bool,
    vocabulary: &'a Vocabulary,
}

impl Sibling<'_> {
    #[inline(always)]
    fn comes_after_id(&self, id: TokenId) -> bool {
        // A tail that starts with a control byte sorts before every space.
        let lacks_joiner = self.is_joined && self.limb.start == self.limb.from;
        !lacks_joiner
            && self
                .vocabulary
                .sorts_before(id, &self.gram[self.limb.token()])
    }
}

/// The row before which a new child of the spot's last row belongs. This is the only time that a
/// write compares tokens for their order.
#[inline(always)]
fn place_among_siblings(scans: impl Scans, view: View, spot: &Spot, new: &Sibling) -> usize {
    let (depth, rows) = (spot.matched, view.extent.rows);
    if view.heads[..rows]
        .get(spot.next_row)
        .is_none_or(|&head| head::depth_of(head) < depth)
    {
        return spot.next_row;
    }
    let (mut siblings, mut count, mut end) = ([0u8; MAX_ROWS], 0, rows);
    // For each 64 rows: where their highs start, and which of them have any.
    let (mut highs, mut first_high) = ([(0, Highs::default()); MAX_ROWS / LANES], 0);
    for first in (0..rows).step_by(LANES) {
        let heads = view.heads_from(first);
        highs[first / LANES] = (first_high, Highs::of(scans, heads));
        first_high += highs[first / LANES].1.bytes_in(!0);
        let ahead = first_lanes(rows - first) & !first_lanes(spot.next_row.saturating_sub(first));
        let ends = head::shallower_than(scans, heads, depth) & ahead;
        let before_end = ends.wrapping_sub(1) & !ends;
        let mut found = scans.equal(heads, DEPTH, head::depth_bits(depth)) & ahead & before_end;
        while found != 0 {
            siblings[count] = (first + found.trailing_zeros() as usize) as u8;
            (count, found) = (count + 1, found & (found - 1));
        }
        if ends != 0 {
            end = first + ends.trailing_zeros() as usize;
            break;
        }
    }
    // Only a closure that is an argument can have an attribute.
    let id_of = std::convert::identity(
        #[inline(always)]
        |sibling: usize| {
            let row = usize::from(siblings[sibling]);
            let (first_high, highs) = highs[row / LANES];
            view.id_at(row, first_high + highs.bytes_in(first_lanes(row % LANES)))
        },
    );
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        // Whichever way this step goes, the next one's token is then on its way.
        if high - low > 2 {
            new.vocabulary.prefetch(id_of(low.midpoint(middle)));
            new.vocabulary.prefetch(id_of((middle + 1).midpoint(high)));
        }
        let is_before = match head::literal_len(id_of(middle)) {
            None => new.comes_after_id(id_of(middle)),
            Some(_) => (view.literal_rows(scans))
                .first_that(|row, _| row == usize::from(siblings[middle]))
                .is_some_and(|(_, bytes)| bytes < new.limb.literal(new.gram)),
        };
        (low, high) = std::hint::select_unpredictable(is_before, (middle + 1, high), (low, middle));
    }
    siblings[..count].get(low).map_or(end, |&row| row.into())
}

/// Gives a row a record, or takes its record away.
#[inline(always)]
pub(super) fn set_value(scans: impl Scans, bucket: &mut Block, row: usize, record: Option<Record>) {
    let view = View::of(bucket);
    let head = view.heads[row];
    let start_of = |column: &[u8]| bucket.len() - column.len();
    match (
        head & VALUE,
        head::value_bits(record, view.small_len),
        record,
    ) {
        (NO_VALUE | ONE, new @ (NO_VALUE | ONE), _) => {
            bucket.bytes_mut()[HEADER_BYTES + row] = head & !VALUE | new;
        }
        (SMALL, SMALL, Some(Record { value: &[byte], .. })) => {
            let at = start_of(view.smalls()) + view.smalls_before(scans, row);
            bucket.bytes_mut()[at] = byte;
        }
        (old_kind, new_kind, _) => {
            let (before, mut new) = (
                view.extent_before(scans, row),
                GramRows::new(view.small_len),
            );
            let id = view.id_at(row, before.highs);
            new.push_row(TokenRow {
                depth: head::depth_of(head),
                id,
                literal: head::literal_len(id)
                    .map(|len| &view.literals()[before.literal_bytes..][..len]),
                record,
            });
            let [.., new_len, new_bytes, _] = new.columns();
            if (old_kind, new_kind) == (WIDE, WIDE)
                && view.wide_lens()[before.wide_rows] == new_len[0]
            {
                let at = start_of(view.wides()) + before.wide_bytes;
                return bucket.bytes_mut()[at..at + new_bytes.len()].copy_from_slice(new_bytes);
            }
            splice(bucket, before, 1, &new);
        }
    }
}

/// Puts `new` in place of the `replaced` rows that follow the extent `before`.
fn splice(bucket: &mut Block, before: Extent, replaced: usize, new: &GramRows) {
    let view = View::of(bucket);
    let mut through = before;
    for &head in &view.heads[before.rows..][..replaced] {
        let id = view.id_at(through.rows, through.highs);
        through.literal_bytes += head::literal_len(id).unwrap_or(0);
        through.rows += 1;
        through.highs += head::highs_len(head);
        through.small_bytes += usize::from(head & VALUE == SMALL) * view.small_len as usize;
        if head & VALUE == WIDE {
            through.wide_bytes += usize::from(view.wide_lens()[through.wide_rows] & WIDE_LEN);
            through.wide_rows += 1;
        }
    }
    let (old, new) = (view.extent, new.columns());
    let (lens, starts, ends) = (old.columns(), before.columns(), through.columns());
    let new_lens =
        array::from_fn(|column| lens[column] - (ends[column] - starts[column]) + new[column].len());
    let extent = Extent::from_columns(new_lens);
    let mut next_column = HEADER_BYTES;
    let replacements: [_; COLUMNS] = array::from_fn(|column| {
        let at = next_column;
        next_column += lens[column];
        (at + starts[column]..at + ends[column], new[column])
    });
    let header = extent.header(bucket[0], view.small_len);
    bucket.splice(old.used_bytes(), extent.least_len(), replacements);
    bucket.bytes_mut()[..HEADER_BYTES].copy_from_slice(&header);
}
