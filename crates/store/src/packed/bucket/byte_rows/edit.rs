//! Changing one entry of a bucket in place.

use std::cell::RefCell;
use std::ops::Range;

use super::row::{Rows, round_shared, split_step};
use super::{Columns, HEADER_BYTES, Spot, View, bytes_for, header};
use crate::packed::block::Block;
use crate::packed::lexicon::{Coder, Lexicon, Shelf};
use crate::packed::record::Record;

/// Buffers that every write needs, kept so that it allocates none.
#[derive(Default)]
struct Scratch {
    rows: Rows,
    /// The gram of the row that was last written again.
    gram: Vec<u8>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// Stores `record` for the gram that was sought, whether or not it was found.
pub fn put(bucket: &mut Block, lexicon: &mut Lexicon, spot: &Spot, gram: &[u8], record: Record) {
    let &Spot { index, offset, .. } = spot;
    let view = View::of(bucket);
    let (coder, old_bytes) = (view.coder(&lexicon.shelf), bucket.heap_bytes());
    SCRATCH.with_borrow_mut(|scratch| {
        let view = View::of(bucket);
        scratch.rows.clear();
        let replaced = if spot.found {
            let row = view.row(index, offset);
            scratch.rows.push_coded(view.step(index), row.tail, record);
            Some(row.payload_len)
        } else {
            let shared = (index > 0).then_some(spot.shared_before);
            scratch.rows.push(coder, gram, shared, record);
            let next_shares_more = round_shared(spot.shared_after) > spot.shared_before;
            (next_shares_more || (index == 0 && view.rows > 0)).then(|| {
                scratch.restate(view, coder, gram, (index, offset), Some(spot.shared_after))
            })
        };
        let rows = index..index + usize::from(replaced.is_some());
        let payloads = offset..offset + replaced.unwrap_or(0);
        splice(bucket, rows, payloads, scratch.rows.columns());
    });
    if !spot.found {
        let tail = gram.get(spot.shared_before + 1..);
        lexicon.shelf.observe(tail.unwrap_or_default());
        lexicon.stake_on(bucket.heap_bytes().saturating_sub(old_bytes));
    }
}

/// Removes the gram that was sought and found.
pub fn remove(bucket: &mut Block, shelf: &mut Shelf, spot: &Spot, gram: &[u8]) {
    let &Spot { index, offset, .. } = spot;
    SCRATCH.with_borrow_mut(|scratch| {
        let view = View::of(bucket);
        let (mut end_index, mut end) = (index + 1, offset + view.row(index, offset).payload_len);
        let shared_by = |index| (index > 0).then(|| split_step(view.step(index)).0);
        scratch.rows.clear();
        if end_index < view.rows && shared_by(end_index) > shared_by(index) {
            let shared = shared_by(index);
            end += scratch.restate(view, view.coder(shelf), gram, (end_index, end), shared);
            end_index += 1;
            // Tails grow as their neighbours go, and may come to need another book.
            shelf.observe(&scratch.gram[shared.map_or(0, |shared| shared + 1)..]);
        }
        splice(
            bucket,
            index..end_index,
            offset..end,
            scratch.rows.columns(),
        );
    });
}

impl Scratch {
    /// Writes a row again for a new row before it, with which it shares `shared` bytes. `neighbour`
    /// supplies the bytes that the row left out. Returns the length of its old payload.
    fn restate(
        &mut self,
        view: View,
        coder: Coder,
        neighbour: &[u8],
        (index, offset): (usize, usize),
        shared: Option<usize>,
    ) -> usize {
        let row = view.row(index, offset);
        self.gram.clear();
        self.gram.extend_from_slice(neighbour);
        view.restore_gram(coder, index, &row, &mut self.gram);
        self.rows.push(coder, &self.gram, shared, row.record());
        row.payload_len
    }
}

/// Replaces `rows`, whose payloads are `payloads`, with `new`.
#[inline]
fn splice(bucket: &mut Block, rows: Range<usize>, payloads: Range<usize>, new: Columns) {
    let old = View::of(bucket);
    let new_rows = old.rows - rows.len() + new.metas.len();
    let new_payload = old.payload_bytes - payloads.len() + new.payloads.len();
    let header = header(bucket[0], new_rows, old.books, new_payload);
    let within = |column: usize, part: Range<usize>| column + part.start..column + part.end;
    let replacements = [
        (
            within(HEADER_BYTES, 2 * rows.start..2 * rows.end),
            new.steps,
        ),
        (within(HEADER_BYTES + 2 * old.rows, rows), new.metas),
        (within(HEADER_BYTES + 3 * old.rows, payloads), new.payloads),
    ];
    let used = bytes_for(old.rows, old.payload_bytes);
    bucket.splice(used, bytes_for(new_rows, new_payload), replacements);
    bucket.bytes_mut()[..HEADER_BYTES].copy_from_slice(&header);
}
