//! Finding a gram among token rows, by its ids.
//!
//! The row of a gram's next token is the first of that depth and id after the row of the token
//! before, unless a shallower row comes first. So a search moves through the rows once, from first
//! to last, and compares 64 at a time.

use super::head::{self, CLASS, DEPTH, Highs, NO_VALUE, ONE, RECORD_OF_ONE, SMALL, VALUE, WIDE};
use super::split::limbs;
use super::{MAX_DEPTH, View, first_lanes, lanes, tokens_of};
use crate::Tokens;
use crate::bytes::{array_at, end_of_word};
use crate::packed::lexicon::{TokenId, UNKNOWN};
use crate::packed::record::Record;
use crate::packed::vector::{LANES, Scans, with_scans};

/// How far a search came.
#[derive(Clone, Copy)]
pub struct Spot {
    /// How many of the gram's tokens have rows.
    pub(super) matched: usize,
    /// The row after that of the last of them, or 0.
    pub(super) next_row: usize,
    /// Whether that is all of them. The row may still be no entry.
    pub(super) is_whole: bool,
    /// How many rows before the last one matched have a small value.
    pub(super) smalls_before: usize,
}

#[inline(always)]
pub fn search(scans: impl Scans, bucket: &[u8], gram: &[u8], ids: &[TokenId]) -> Spot {
    follow(scans, (bucket, gram, ids), |_, _| {})
}

/// Finds the row of one token after another, and tells `reached` its depth and number.
#[inline(always)]
pub(super) fn follow(
    scans: impl Scans,
    (bucket, gram, ids): (&[u8], &[u8], &[TokenId]),
    mut reached: impl FnMut(usize, usize),
) -> Spot {
    let view = View::of(bucket);
    let spot = view.follow_from(scans, ids, (0, 0), &mut reached);
    // The header does not show the one literal that has no bytes: an empty start of a gram.
    let may_be_literal = view.extent.literal_bytes > 0 || gram.first() <= Some(&b' ');
    if spot.is_whole || !may_be_literal || !view.may_have_literal_child(scans, &spot) {
        return spot;
    }
    view.follow_literals(scans, (bucket, gram, ids), spot, reached)
}

/// The record that a search found, if it found one.
#[inline(always)]
pub fn record<'a>(scans: impl Scans, bucket: &'a [u8], spot: &Spot) -> Option<Record<'a>> {
    let row = spot.next_row.checked_sub(1).filter(|_| spot.is_whole)?;
    let view = View::of(bucket);
    match view.heads[row] & VALUE {
        NO_VALUE => None,
        WIDE => view.record_at(scans, row),
        kind => Some(head::short_record(
            kind,
            &view.smalls()[spot.smalls_before * view.small_len as usize..],
            view.small_len,
        )),
    }
}

/// See [`crate::packed::bucket::Bucket::get_prefixes`].
#[inline(always)]
pub fn get_prefixes<'a>(
    scans: impl Scans,
    bucket: &'a [u8],
    (gram, ids): (&[u8], &[TokenId]),
    least: usize,
    records: &mut [Option<Record<'a>>],
) {
    let (view, mut rows) = (View::of(bucket), [0; MAX_DEPTH]);
    let spot = follow(scans, (bucket, gram, ids), |depth, row| rows[depth] = row);
    for depth in least..spot.matched {
        records[depth] = view.record_at(scans, rows[depth]);
    }
}

/// See [`crate::packed::bucket::Bucket::for_each_prefix`]. False, with nothing handed over, if an entry
/// might end inside one of the text's limbs: a word, a tail, or a character that is not well formed.
#[inline(always)]
pub fn for_each_prefix_of_characters<'a>(
    scans: impl Scans,
    bucket: &'a [u8],
    (text, ids): (&[u8], &[TokenId]),
    wanted: impl Fn(usize) -> bool,
    mut each: impl FnMut(usize, Record<'a>),
) -> bool {
    if tokens_of(bucket) != Tokens::Chars {
        return false;
    }
    let (view, mut rows) = (View::of(bucket), [0; MAX_DEPTH]);
    let spot = follow(scans, (bucket, text, ids), |depth, row| rows[depth] = row);
    let mut ends = [0; MAX_DEPTH];
    for limb in limbs(Tokens::Chars, text).take(spot.matched + 1) {
        if limb.is_tail || !is_character(&text[limb.token()]) {
            return false;
        }
        ends[usize::from(limb.depth)] = limb.end;
    }
    for (&end, &row) in ends.iter().zip(&rows[..spot.matched]) {
        if wanted(end)
            && let Some(record) = view.record_at(scans, row)
        {
            each(end, record);
        }
    }
    true
}

/// The first case is that of Chinese and Japanese, which is too common for a call.
#[inline(always)]
fn is_character(token: &[u8]) -> bool {
    matches!(token, [0xe1..=0xec, 0x80..=0xbf, 0x80..=0xbf]) || str::from_utf8(token).is_ok()
}

/// False only if no gram has this token, whose id that is, at this depth.
pub fn may_have(bucket: &[u8], depth: usize, token: &[u8], id: TokenId) -> bool {
    let view = View::of(bucket);
    let literals = &view.literals()[..view.extent.literal_bytes];
    // A word with a control byte starts in one row, and ends in a tail.
    let is_split =
        |token| tokens_of(bucket) == Tokens::Words && end_of_word(token, 0) < token.len();
    token.is_empty()
        || !literals.is_empty()
            && (is_split(token) || memchr::memmem::find(literals, token).is_some())
        || depth < MAX_DEPTH
            && id != UNKNOWN
            && with_scans!(|scans| view.has_candidate(scans, depth, id))
}

impl<'a> View<'a> {
    /// As [`follow`], by ids alone, after the first `matched` tokens, whose last row is just before
    /// `next_row`.
    #[inline(always)]
    pub(super) fn follow_from(
        &self,
        scans: impl Scans,
        ids: &[TokenId],
        (matched, next_row): (usize, usize),
        reached: &mut impl FnMut(usize, usize),
    ) -> Spot {
        let mut spot = Spot {
            matched,
            next_row,
            is_whole: false,
            smalls_before: 0,
        };
        if self.extent.rows == 0 {
            return spot;
        }
        // The 64 rows in view start at `first`, their highs at `first_high`, and their smalls at
        // `first_small`.
        let mut first = next_row.saturating_sub(1) / LANES * LANES;
        let (mut first_high, mut first_small) = (0, self.smalls_before(scans, first));
        for earlier in (0..first).step_by(LANES) {
            first_high += Highs::of(scans, self.heads_from(earlier)).bytes_in(!0);
        }
        let mut highs = Highs::of(scans, self.heads_from(first));
        let mut ahead = first_lanes(self.extent.rows - first) & !first_lanes(next_row - first);
        for (depth, &id) in ids.iter().enumerate().skip(matched) {
            if id == UNKNOWN {
                return spot;
            }
            'find: loop {
                let ends = head::shallower_than(scans, self.heads_from(first), depth) & ahead;
                let before_end = ends.wrapping_sub(1) & !ends;
                let mut candidates = self.candidates(scans, first, depth, id) & ahead & before_end;
                while candidates != 0 {
                    let lane = candidates.trailing_zeros() as usize;
                    let high = first_high + highs.bytes_in((1 << lane) - 1);
                    if head::has_highs_of(id, array_at(self.highs(), high)) {
                        ahead &= !1 << lane;
                        (spot.matched, spot.next_row) = (depth + 1, first + lane + 1);
                        reached(depth, first + lane);
                        break 'find;
                    }
                    candidates &= candidates - 1;
                }
                first_small +=
                    head::with_small_value(scans, self.heads_from(first)).count_ones() as usize;
                first += LANES;
                if ends != 0 || first >= self.extent.rows {
                    return spot;
                }
                first_high += highs.bytes_in(!0);
                highs = Highs::of(scans, self.heads_from(first));
                ahead = first_lanes(self.extent.rows - first);
            }
        }
        spot.is_whole = true;
        let before = first_lanes(spot.next_row.saturating_sub(first + 1));
        let smalls = head::with_small_value(scans, self.heads_from(first)) & before;
        spot.smalls_before = first_small + smalls.count_ones() as usize;
        spot
    }

    #[inline(always)]
    fn has_candidate(&self, scans: impl Scans, depth: usize, id: TokenId) -> bool {
        let mut candidates = 0;
        for first in (0..self.extent.rows).step_by(LANES) {
            let rows = first_lanes(self.extent.rows - first);
            candidates |= self.candidates(scans, first, depth, id) & rows;
        }
        candidates != 0
    }

    /// Those of the 64 rows from `first` that have this depth, and all of this id but its highs.
    #[inline(always)]
    fn candidates(&self, scans: impl Scans, first: usize, depth: usize, id: TokenId) -> u64 {
        let head = head::depth_bits(depth) | head::class_of(id);
        scans.equal(self.heads_from(first), DEPTH | CLASS, head)
            & scans.equal(lanes(self.lows(), first), 0xff, id as u8)
    }

    #[inline(always)]
    pub(super) fn record_at(&self, scans: impl Scans, row: usize) -> Option<Record<'a>> {
        match self.heads[row] & VALUE {
            NO_VALUE => None,
            ONE => Some(RECORD_OF_ONE),
            SMALL => {
                let smalls =
                    &self.smalls()[self.smalls_before(scans, row) * self.small_len as usize..];
                Some(head::short_record(SMALL, smalls, self.small_len))
            }
            _ => {
                let (rows, bytes) = self.wides_before(scans, row);
                let len = self.wide_lens()[rows];
                Some(head::wide_record(len, &self.wides()[bytes..]))
            }
        }
    }

    #[inline(always)]
    pub(super) fn smalls_before(&self, scans: impl Scans, row: usize) -> usize {
        let mut smalls = 0;
        for first in (0..row).step_by(LANES) {
            let rows = head::with_small_value(scans, self.heads_from(first));
            smalls += (rows & first_lanes(row - first)).count_ones() as usize;
        }
        smalls
    }
}
