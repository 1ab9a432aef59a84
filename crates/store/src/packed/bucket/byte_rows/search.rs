//! Finding a gram in a bucket without restoring any gram.
//!
//! With `m` bytes of the gram matched by a row that sorts before it, every row that shares more
//! than `m` bytes sorts before it too, and so does one that shares `m` and goes on with a lower
//! byte. One scan of the steps skips them all, and a search takes three or four such scans.

use std::cmp::Ordering;

use super::View;
use super::row::{round_shared, step};
use crate::packed::lexicon::{Coder, Shelf};
use crate::packed::record::Record;
use crate::packed::vector::Scans;

/// Where a gram is in a bucket, or where it would go.
#[derive(Clone, Copy, Default)]
pub struct Spot {
    pub(super) index: usize,
    /// Where the payload of row `index` starts.
    pub(super) offset: usize,
    /// How many bytes the gram shares with the row before.
    pub(super) shared_before: usize,
    /// How many it shares with row `index`, if that is more than the row before does; else 0.
    pub(super) shared_after: usize,
    pub(super) found: bool,
}

/// The record that a search found, if it found one.
#[inline(always)]
pub fn record<'a>(bucket: &'a [u8], spot: &Spot) -> Option<Record<'a>> {
    (spot.found).then(|| View::of(bucket).row(spot.index, spot.offset).record())
}

#[inline(always)]
pub fn search(scans: impl Scans, bucket: &[u8], shelf: &Shelf, gram: &[u8]) -> Spot {
    search_past_prefixes(scans, bucket, shelf, gram, |_| false, |_, _| {})
}

/// The same. Every entry that the gram starts with lies on the way, and `passed` gets its length and
/// its record, if that length is `is_wanted`.
#[inline(always)]
pub fn search_past_prefixes<'a>(
    scans: impl Scans,
    bucket: &'a [u8],
    shelf: &Shelf,
    gram: &[u8],
    is_wanted: impl Fn(usize) -> bool,
    mut passed: impl FnMut(usize, Record<'a>),
) -> Spot {
    let view = View::of(bucket);
    let coder = view.coder(shelf);
    let mut spot = Spot::default();
    if view.rows == 0 {
        return spot;
    }
    let mut row = view.row(0, 0);
    let (mut order, mut matched, mut is_prefix) = Coder::PLAIN.compare(row.tail, gram, 0);
    loop {
        if is_prefix && is_wanted(matched) {
            passed(matched, row.record());
        }
        if order != Ordering::Less {
            break;
        }
        spot.shared_before = round_shared(matched);
        let wanted = step(spot.shared_before, gram[spot.shared_before]);
        let from = spot.index + 1;
        spot.index = scans.find_step(view.columns.steps, from..view.rows, wanted);
        spot.offset = view.skip(scans, from..spot.index, spot.offset + row.payload_len);
        if spot.index == view.rows || view.step(spot.index) != wanted {
            return spot;
        }
        row = view.row(spot.index, spot.offset);
        (order, matched, is_prefix) = coder.compare(row.tail, gram, spot.shared_before + 1);
    }
    spot.shared_after = matched;
    spot.found = order == Ordering::Equal;
    spot
}
