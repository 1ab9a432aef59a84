//! Changing one entry of a bucket of token rows in place.

use std::array;

use super::head::{self, DEPTH, Highs, NO_VALUE, ONE, SMALL, VALUE, WIDE, WIDE_LEN};
use super::rows::{GramRows, ROW_COST, record_cost};
use super::split::{is_fit, spans};
use super::{
    COLUMNS, Extent, HEADER_BYTES, MAX_DEPTH, MAX_ROWS, Spot, View, first_lanes, tokens_of,
};
use crate::bytes::array_at;
use crate::packed::block::Block;
use crate::packed::bucket::{Refusal, byte_rows};
use crate::packed::lexicon::{Lexicon, TokenId, UNKNOWN, Vocabulary};
use crate::packed::record::Record;
use crate::packed::vector::{Job, LANES, Scans, dispatch};

/// The bytes of a byte row with a short tail.
const TYPICAL_BYTE_ROW: isize = 4;

/// Stores `record` for the gram that was sought, whether or not it was found.
#[inline(always)]
pub fn put(
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    spot: &Spot,
    gram: (&[u8], &[TokenId]),
    record: Record,
) -> Result<(), Refusal> {
    struct Put<'a>(
        &'a mut Block,
        &'a mut Lexicon,
        &'a Spot,
        (&'a [u8], &'a [TokenId]),
        Record<'a>,
    );
    impl Job for Put<'_> {
        type Output = Result<(), Refusal>;

        #[inline(always)]
        fn run(self, scans: impl Scans) -> Self::Output {
            let Self(bucket, lexicon, spot, gram, record) = self;
            if !spot.is_whole {
                return insert(scans, bucket, lexicon, spot, gram, MAX_DEPTH, record);
            }
            set_value(scans, bucket, lexicon, spot.next_row - 1, Some(record));
            Ok(())
        }
    }
    let view = View::of(bucket);
    if spot.is_whole
        && [
            view.heads[spot.next_row - 1] & VALUE,
            head::value_bits(Some(record)),
        ] == [SMALL; 2]
    {
        let at = bucket.len() - view.smalls().len() + spot.smalls_before;
        bucket.bytes_mut()[at] = record.value[0];
        return Ok(());
    }
    record_cost(record).ok_or(Refusal::Unfit)?;
    dispatch(Put(bucket, lexicon, spot, gram, record))
}

/// Removes the gram that was sought and found.
pub fn remove(bucket: &mut Block, lexicon: &mut Lexicon, spot: &Spot) {
    struct Remove<'a>(&'a mut Block, &'a mut Lexicon, usize);
    impl Job for Remove<'_> {
        type Output = ();

        #[inline(always)]
        fn run(self, scans: impl Scans) {
            let Self(bucket, lexicon, row) = self;
            let view = View::of(bucket);
            let heads = &view.heads[..view.extent.rows];
            let next_depth = heads.get(row + 1).map_or(0, |&head| head::depth_of(head));
            if next_depth > head::depth_of(heads[row]) {
                return set_value(scans, bucket, lexicon, row, None);
            }
            // A row just before that is no entry is the parent. It goes too, unless it has another
            // child.
            let goes_too =
                |&&head: &&u8| head & VALUE == NO_VALUE && head::depth_of(head) >= next_depth;
            let ancestors = heads[..row].iter().rev().take_while(goes_too).count();
            let before = view.extent_before(scans, row - ancestors);
            splice(bucket, before, ancestors + 1, &GramRows::default());
        }
    }
    dispatch(Remove(bucket, lexicon, spot.next_row - 1));
}

/// Adds a row for each of the gram's tokens that has none. The last gets `record`, and so does
/// each that is at least `least` deep.
#[inline(always)]
pub(super) fn insert(
    scans: impl Scans,
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    spot: &Spot,
    (gram, ids): (&[u8], &[TokenId]),
    least: usize,
    record: Record,
) -> Result<(), Refusal> {
    let tokens = tokens_of(bucket);
    let (mut rows, mut first_token, mut saved) = (GramRows::default(), None, 0);
    for (depth, span) in spans(tokens, gram).enumerate().skip(spot.matched) {
        if depth == MAX_DEPTH || !is_fit(tokens, gram, span.clone()) {
            return Err(Refusal::Unfit);
        }
        let (token, is_entry) = (
            &gram[span.clone()],
            span.end == gram.len() || depth >= least,
        );
        let id = match ids[depth] {
            UNKNOWN if lexicon.has_credit() => lexicon.intern(token).ok_or(Refusal::Unfit)?,
            UNKNOWN => return Err(Refusal::NoCredit),
            id => id,
        };
        rows.push(depth, id, is_entry.then_some(record));
        first_token.get_or_insert(token);
        saved += byte_rows::cost(token, head::RECORD_OF_ONE) as isize - ROW_COST as isize;
        saved -= isize::from(!is_entry) * 16 * TYPICAL_BYTE_ROW;
    }
    let token = first_token.ok_or(Refusal::Unfit)?;
    lexicon.earn(saved / 16);
    let view = View::of(bucket);
    let row = place_among_siblings(scans, view, spot, lexicon.vocabulary(), token);
    splice(bucket, view.extent_before(scans, row), 0, &rows);
    Ok(())
}

/// The row before which a new child of the spot's last row belongs. This is the only time that a
/// write compares tokens for their order.
#[inline(always)]
fn place_among_siblings(
    scans: impl Scans,
    view: View,
    spot: &Spot,
    vocabulary: &Vocabulary,
    token: &[u8],
) -> usize {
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
    let id_of = |sibling: usize| {
        let row = usize::from(siblings[sibling]);
        let (first_high, highs) = highs[row / LANES];
        view.id_at(row, first_high + highs.bytes_in(first_lanes(row % LANES)))
    };
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        // Whichever way this step goes, the next one's token is then on its way.
        if high - low > 2 {
            vocabulary.prefetch(id_of(low.midpoint(middle)));
            vocabulary.prefetch(id_of((middle + 1).midpoint(high)));
        }
        let is_before = vocabulary.sorts_before(id_of(middle), token);
        (low, high) = std::hint::select_unpredictable(is_before, (middle + 1, high), (low, middle));
    }
    siblings[..count].get(low).map_or(end, |&row| row.into())
}

impl View<'_> {
    #[inline(always)]
    fn id_at(&self, row: usize, high: usize) -> TokenId {
        head::id_of(
            self.heads[row],
            self.lows()[row],
            array_at(self.highs(), high),
        )
    }
}

/// Gives a row a record, or takes its record away.
#[inline(always)]
pub(super) fn set_value(
    scans: impl Scans,
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    row: usize,
    record: Option<Record>,
) {
    let view = View::of(bucket);
    let head = view.heads[row];
    if head & VALUE == NO_VALUE {
        // The entry takes no row of its own, and this row was charged for when it was added.
        lexicon.earn(TYPICAL_BYTE_ROW);
    }
    let start_of = |column: &[u8]| bucket.len() - column.len();
    match (head & VALUE, head::value_bits(record), record) {
        (NO_VALUE | ONE, new @ (NO_VALUE | ONE), _) => {
            bucket.bytes_mut()[HEADER_BYTES + row] = head & !VALUE | new;
        }
        (SMALL, SMALL, Some(record)) => {
            let at = start_of(view.smalls()) + view.smalls_before(scans, row);
            bucket.bytes_mut()[at] = record.value[0];
        }
        (old_kind, new_kind, _) => {
            let (before, mut new) = (view.extent_before(scans, row), GramRows::default());
            new.push(head::depth_of(head), view.id_at(row, before.highs), record);
            let [.., new_len, new_bytes] = new.columns();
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
        through.rows += 1;
        through.highs += head::highs_len(head);
        through.smalls += usize::from(head & VALUE == SMALL);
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
    let header = extent.header(bucket[0]);
    bucket.splice(old.used_bytes(), extent.least_len(), replacements);
    bucket.bytes_mut()[..HEADER_BYTES].copy_from_slice(&header);
}
