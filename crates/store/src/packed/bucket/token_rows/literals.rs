//! Literal rows, which hold bytes in place of an id: a token that has no id, or a gram's tail.
//!
//! Their bytes stand in the last column, each with the joiner before it, and their rows give only
//! the length. Most buckets have none, which the header shows, and a search then never comes here.

use super::head::{self, Highs};
use super::split::limbs;
use super::{Spot, View, first_lanes, tokens_of};
use crate::packed::lexicon::TokenId;
use crate::packed::vector::{LANES, RowMask, Scans};

/// A bucket's literal rows in order, each with its number and its bytes.
pub(super) struct Literals<'a, S> {
    scans: S,
    view: View<'a>,
    bytes: &'a [u8],
    /// The 64 rows in view start here, and their highs at `first_high`.
    first: usize,
    first_high: usize,
    highs: Highs,
    /// Those of them that may be literal, and have not been looked at.
    ahead: RowMask,
}

impl<'a, S: Scans> Iterator for Literals<'a, S> {
    type Item = (usize, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while !self.bytes.is_empty() || self.ahead != 0 {
            if self.ahead == 0 {
                self.first += LANES;
                self.first_high += self.highs.bytes_in(!0);
                self.look();
                continue;
            }
            let lane = self.ahead.trailing_zeros() as usize;
            self.ahead &= self.ahead - 1;
            let high = self.first_high + self.highs.bytes_in(first_lanes(lane));
            if let Some(len) = head::literal_len(self.view.id_at(self.first + lane, high)) {
                return Some((self.first + lane, self.bytes.split_off(..len)?));
            }
        }
        None
    }
}

impl<'a, S: Scans> Literals<'a, S> {
    /// As [`Iterator::find`], which would not be compiled into its caller, with that one's scans.
    #[inline(always)]
    pub(super) fn first_that(
        &mut self,
        mut test: impl FnMut(usize, &[u8]) -> bool,
    ) -> Option<(usize, &'a [u8])> {
        loop {
            let (row, bytes) = self.next()?;
            if test(row, bytes) {
                return Some((row, bytes));
            }
        }
    }

    /// How many bytes those before a row have.
    #[inline(always)]
    pub(super) fn bytes_before(mut self, row: usize) -> usize {
        let all = self.bytes.len();
        let next = self.first_that(|at, _| at >= row);
        all - next.map_or(0, |(_, bytes)| bytes.len() + self.bytes.len())
    }

    #[inline(always)]
    fn look(&mut self) {
        self.highs = Highs::of(self.scans, self.view.heads_from(self.first));
        self.ahead = self.highs.with_two() & first_lanes(self.view.extent.rows - self.first);
    }
}

impl<'a> View<'a> {
    /// The bucket must have a row.
    #[inline(always)]
    pub(super) fn literal_rows<S: Scans>(&self, scans: S) -> Literals<'a, S> {
        let mut literals = Literals {
            scans,
            view: *self,
            bytes: &self.literals()[..self.extent.literal_bytes],
            first: 0,
            first_high: 0,
            highs: Highs::default(),
            ahead: 0,
        };
        literals.look();
        literals
    }

    /// False only if the last row that a search matched has no literal row among its children.
    #[inline(always)]
    pub(super) fn may_have_literal_child(&self, scans: impl Scans, spot: &Spot) -> bool {
        let rows = self.extent.rows;
        for first in (spot.next_row / LANES * LANES..rows).step_by(LANES) {
            let heads = self.heads_from(first);
            let passed = first_lanes(spot.next_row.saturating_sub(first));
            let ahead = first_lanes(rows - first) & !passed;
            let ends = head::shallower_than(scans, heads, spot.matched) & ahead;
            let before_end = ends.wrapping_sub(1) & !ends;
            if head::perhaps_literal(scans, heads, spot.matched) & ahead & before_end != 0 {
                return true;
            } else if ends != 0 {
                break;
            }
        }
        false
    }

    /// Takes a search further that has found no row by the next id. The token may have come before
    /// it had its id, so even one that has an id can be in a literal row.
    #[inline(always)]
    pub(super) fn follow_literals(
        &self,
        scans: impl Scans,
        (bucket, gram, ids): (&[u8], &[u8], &[TokenId]),
        mut spot: Spot,
        mut reached: impl FnMut(usize, usize),
    ) -> Spot {
        let mut literals = self.literal_rows(scans);
        for limb in limbs(tokens_of(bucket), gram) {
            let depth = usize::from(limb.depth);
            if depth < spot.matched {
                continue;
            }
            let found = literals.first_that(|row, bytes| {
                row >= spot.next_row
                    && head::depth_of(self.heads[row]) == depth
                    && bytes == limb.literal(gram)
            });
            let is_sibling = |&(row, _): &(usize, _)| {
                (self.heads[spot.next_row..row].iter()).all(|&head| head::depth_of(head) >= depth)
            };
            let Some((row, _)) = found.filter(is_sibling) else {
                break;
            };
            reached(depth, row);
            spot = self.follow_from(scans, ids, (depth + 1, row + 1), &mut reached);
        }
        spot
    }
}
