//! Changing one entry of a bucket in place.

use std::ops::Range;

use super::row::{Rows, round_shared, split_step};
use super::{Bucket, Columns, HEADER_BYTES, Spot, bytes_for};
use crate::packed::allocation::{class_above, heap_bytes};
use crate::packed::record::Record;
use crate::packed::shelf::Shelf;

/// A bucket shrinks only once it would have this much to spare, so that one entry coming and going
/// does not move it each time.
const SHRINK_MARGIN: usize = 8;

/// Buffers that every write needs, kept so that it allocates none.
#[derive(Clone, Default)]
pub struct Scratch {
    rows: Rows,
    /// The gram of the row that was last written again, and where its tail starts.
    gram: Vec<u8>,
    tail_start: usize,
}

impl Scratch {
    /// The new tail of the row after a removed one; empty if it did not change.
    pub fn restated_tail(&self) -> &[u8] {
        self.gram.get(self.tail_start..).unwrap_or_default()
    }

    pub fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes() + heap_bytes(&self.gram)
    }
}

impl Bucket {
    /// Stores `record` for the gram that was sought, whether or not it was found.
    #[inline]
    pub fn put(
        &mut self,
        shelf: &Shelf,
        scratch: &mut Scratch,
        spot: &Spot,
        gram: &[u8],
        record: Record,
    ) {
        let (view, &Spot { index, offset, .. }) = (self.view(), spot);
        scratch.rows.clear();
        let replaced = if spot.found {
            let row = view.row(index, offset);
            scratch.rows.push_coded(view.step(index), row.tail, record);
            Some(row.payload_len)
        } else {
            let shared = (index > 0).then_some(spot.shared_before);
            scratch.rows.push(self.coder(shelf), gram, shared, record);
            let next_shares_more = round_shared(spot.shared_after) > spot.shared_before;
            (next_shares_more || (index == 0 && view.rows > 0)).then(|| {
                self.restate(
                    shelf,
                    scratch,
                    gram,
                    (index, offset),
                    Some(spot.shared_after),
                )
            })
        };
        let rows = index..index + usize::from(replaced.is_some());
        let payloads = offset..offset + replaced.unwrap_or(0);
        self.splice(rows, payloads, scratch.rows.columns());
        if record.deadline < self.earliest() {
            self.set_earliest(record.deadline);
        }
    }

    /// Removes the gram that was sought and found.
    pub fn remove(&mut self, shelf: &Shelf, scratch: &mut Scratch, spot: &Spot, gram: &[u8]) {
        let (view, &Spot { index, offset, .. }) = (self.view(), spot);
        let (mut end_index, mut end) = (index + 1, offset + view.row(index, offset).payload_len);
        let shared_by = |index| (index > 0).then(|| split_step(view.step(index)).0);
        scratch.rows.clear();
        scratch.gram.clear();
        if end_index < view.rows && shared_by(end_index) > shared_by(index) {
            end += self.restate(shelf, scratch, gram, (end_index, end), shared_by(index));
            end_index += 1;
        }
        self.splice(index..end_index, offset..end, scratch.rows.columns());
    }

    /// Writes a row again for a new row before it, with which it shares `shared` bytes. `neighbour`
    /// supplies the bytes that the row left out. Returns the length of its old payload.
    fn restate(
        &self,
        shelf: &Shelf,
        scratch: &mut Scratch,
        neighbour: &[u8],
        (index, offset): (usize, usize),
        shared: Option<usize>,
    ) -> usize {
        let (view, coder) = (self.view(), self.coder(shelf));
        let row = view.row(index, offset);
        scratch.gram.clear();
        scratch.gram.extend_from_slice(neighbour);
        view.restore_gram(coder, index, &row, &mut scratch.gram);
        scratch.tail_start = shared.map_or(0, |shared| shared + 1);
        scratch
            .rows
            .push(coder, &scratch.gram, shared, row.record());
        row.payload_len
    }

    /// Replaces `rows`, whose payloads are `payloads`, with `new`.
    #[inline]
    fn splice(&mut self, rows: Range<usize>, payloads: Range<usize>, new: Columns) {
        let (old_rows, old_payload) = (self.len(), self.payload_bytes());
        let new_rows = old_rows - rows.len() + new.metas.len();
        let new_payload = old_payload - payloads.len() + new.payloads.len();
        let (needed, capacity) = (bytes_for(new_rows, new_payload), self.0.len());
        if needed > capacity || class_above(needed + SHRINK_MARGIN) < capacity {
            let old = self.view().columns;
            let before = old.slice(0..rows.start, 0..payloads.start);
            let after = old.slice(rows.end..old_rows, payloads.end..old_payload);
            *self = Self::assemble(self.books(), self.earliest(), &[before, new, after]);
            return;
        }

        let body = &mut self.0[HEADER_BYTES..];
        let new_step = 2 * rows.start;
        let new_meta = 2 * new_rows + rows.start;
        let new_tail = 3 * new_rows + payloads.start;
        // What stays lies in three stretches: one after each column's replaced part.
        let stretches = [
            (
                2 * rows.end..2 * old_rows + rows.start,
                new_step + new.steps.len(),
            ),
            (
                2 * old_rows + rows.end..3 * old_rows + payloads.start,
                new_meta + new.metas.len(),
            ),
            (
                3 * old_rows + payloads.end..3 * old_rows + old_payload,
                new_tail + new.payloads.len(),
            ),
        ];
        // In this order no stretch lands on one that has yet to move.
        for (from, to) in stretches.iter().filter(|(from, to)| *to < from.start) {
            body.copy_within(from.clone(), *to);
        }
        for (from, to) in stretches.iter().rev().filter(|(from, to)| *to > from.start) {
            body.copy_within(from.clone(), *to);
        }
        for (at, column) in [
            (new_step, new.steps),
            (new_meta, new.metas),
            (new_tail, new.payloads),
        ] {
            body[at..at + column.len()].copy_from_slice(column);
        }
        self.0[..2].copy_from_slice(&(new_payload as u16).to_le_bytes());
        self.0[2] = new_rows as u8;
    }
}
