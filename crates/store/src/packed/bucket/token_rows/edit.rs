//! Changing one entry of a bucket of token rows in place.

use std::array;
use std::ops::Range;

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
    gram: &[u8],
    record: Record,
) -> Result<(), Refusal> {
    record_cost(record).ok_or(Refusal::Unfit)?;
    if !spot.is_whole {
        return insert(bucket, lexicon, spot, gram, record);
    }
    let row = spot.next_row - 1;
    if View::of(bucket).heads[row] & VALUE == NO_VALUE {
        // The entry takes no row of its own, and the row was charged for when it was added.
        lexicon.earn(TYPICAL_BYTE_ROW);
    }
    dispatch(SetValue(bucket, row, Some(record)));
    Ok(())
}

/// Removes the gram that was sought and found.
pub fn remove(bucket: &mut Block, spot: &Spot) {
    let view = View::of(bucket);
    let heads = &view.heads[..view.extent.rows];
    let (mut first, end) = (spot.next_row - 1, spot.next_row);
    let next_depth = heads.get(end).map_or(0, |&head| head::depth_of(head));
    if next_depth > head::depth_of(heads[first]) {
        return dispatch(SetValue(bucket, first, None));
    }
    // A row just before that is no entry is the parent. It goes too, unless it has another child.
    while first > 0
        && heads[first - 1] & VALUE == NO_VALUE
        && head::depth_of(heads[first - 1]) >= next_depth
    {
        first -= 1;
    }
    dispatch(Splice(bucket, first..end, &GramRows::default()));
}

/// Adds a row for each of the gram's tokens that has none.
fn insert(
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    spot: &Spot,
    gram: &[u8],
    record: Record,
) -> Result<(), Refusal> {
    let tokens = tokens_of(bucket);
    let (mut rows, mut first_token) = (GramRows::default(), None);
    let mut new_bytes = 0;
    for (depth, span) in spans(tokens, gram).enumerate().skip(spot.matched) {
        if depth == MAX_DEPTH || !is_fit(tokens, gram, span.clone()) {
            return Err(Refusal::Unfit);
        }
        let token = &gram[span.clone()];
        let id = match lexicon.vocabulary().id_within(gram, span.clone()) {
            UNKNOWN if lexicon.has_credit() => lexicon.intern(token).ok_or(Refusal::Unfit)?,
            UNKNOWN => return Err(Refusal::NoCredit),
            id => id,
        };
        rows.push(depth, id, (span.end == gram.len()).then_some(record));
        first_token.get_or_insert(token);
        new_bytes += token.len();
    }
    let token = first_token.ok_or(Refusal::Unfit)?;
    let as_bytes = byte_rows::cost(
        &gram[gram.len() + 1 - new_bytes.max(1)..],
        head::RECORD_OF_ONE,
    );
    lexicon.earn((as_bytes as isize - (ROW_COST * rows.extent.rows) as isize + 8) / 16);
    let vocabulary = lexicon.vocabulary();
    let row = dispatch(PlaceAmongSiblings(
        View::of(bucket),
        spot,
        vocabulary,
        token,
    ));
    dispatch(Splice(bucket, row..row, &rows));
    Ok(())
}

/// Finds the row before which a new child of the spot's last row belongs. This is the only time
/// that tokens are compared for their order.
struct PlaceAmongSiblings<'a>(View<'a>, &'a Spot, &'a Vocabulary, &'a [u8]);

impl Job for PlaceAmongSiblings<'_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, scans: impl Scans) -> usize {
        let Self(view, spot, vocabulary, token) = self;
        let (depth, rows) = (spot.matched, view.extent.rows);
        let (mut siblings, mut count, mut end) = ([0u8; MAX_ROWS], 0, rows);
        // For each 64 rows: where their highs start, and which of them have any.
        let (mut highs, mut first_high) = ([(0, Highs::default()); MAX_ROWS / LANES], 0);
        for first in (0..rows).step_by(LANES) {
            let heads = view.heads_from(first);
            highs[first / LANES] = (first_high, Highs::of(scans, heads));
            first_high += highs[first / LANES].1.bytes_in(!0);
            let ahead =
                first_lanes(rows - first) & !first_lanes(spot.next_row.saturating_sub(first));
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
            vocabulary.prefetch(id_of(low.midpoint(middle)));
            vocabulary.prefetch(id_of(middle.midpoint(high).max(middle + 1).min(high - 1)));
            let is_before = vocabulary.sorts_before(id_of(middle), token);
            (low, high) =
                std::hint::select_unpredictable(is_before, (middle + 1, high), (low, middle));
        }
        siblings[..count].get(low).map_or(end, |&row| row.into())
    }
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
struct SetValue<'a>(&'a mut Block, usize, Option<Record<'a>>);

impl Job for SetValue<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, scans: impl Scans) {
        let Self(bucket, row, record) = self;
        let view = View::of(bucket);
        let head = view.heads[row];
        match (head & VALUE, head::value_bits(record), record) {
            (NO_VALUE | ONE, new @ (NO_VALUE | ONE), _) => {
                bucket.bytes_mut()[HEADER_BYTES + row] = head & !VALUE | new;
            }
            (SMALL, SMALL, Some(record)) => {
                let smalls = bucket.len() - view.smalls().len();
                let at = smalls + view.smalls_before(scans, row);
                bucket.bytes_mut()[at] = record.value[0];
            }
            _ => {
                let (before, mut new) = (view.extent_before(scans, row), GramRows::default());
                new.push(head::depth_of(head), view.id_at(row, before.highs), record);
                splice(bucket, before, 1, &new);
            }
        }
    }
}

/// Puts new rows in place of some old ones.
struct Splice<'a>(&'a mut Block, Range<usize>, &'a GramRows);

impl Job for Splice<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, scans: impl Scans) {
        let Self(bucket, old, new) = self;
        let before = View::of(bucket).extent_before(scans, old.start);
        splice(bucket, before, old.len(), new);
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
