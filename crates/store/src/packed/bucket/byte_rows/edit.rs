//! Changing one entry of a bucket in place.

use std::cell::RefCell;
use std::ops::Range;

use super::row::{Rows, round_shared, split_step};
use super::{Columns, HEADER_BYTES, Spot, View, bytes_for, header, record, search};
use crate::packed::block::Block;
use crate::packed::lexicon::{Coder, Shelf};
use crate::packed::record::{NEVER, Record, count_of, count_record};
use crate::packed::vector::with_scans;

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
pub fn put(bucket: &mut Block, shelf: &mut Shelf, spot: &Spot, gram: &[u8], record: Record) {
    if !spot.found {
        return insert(bucket, shelf, spot, gram, std::iter::empty(), record);
    }
    let &Spot { index, offset, .. } = spot;
    SCRATCH.with_borrow_mut(|scratch| {
        let view = View::of(bucket);
        let row = view.row(index, offset);
        scratch.rows.clear();
        scratch.rows.push_coded(view.step(index), row.tail, record);
        let payloads = offset..offset + row.payload_len;
        splice(bucket, index..index + 1, payloads, scratch.rows.columns());
    });
}

/// Adds the gram that was sought and not found, and after it some `longer` ones, all with `record`.
/// Each starts with the one before it, and no row may start with `gram` unless there are none.
#[inline(always)]
fn insert<'g>(
    bucket: &mut Block,
    shelf: &mut Shelf,
    spot: &Spot,
    gram: &'g [u8],
    longer: impl Iterator<Item = &'g [u8]>,
    record: Record,
) {
    let &Spot { index, offset, .. } = spot;
    SCRATCH.with_borrow_mut(|scratch| {
        let view = View::of(bucket);
        scratch.rows.clear();
        let (mut last, shared) = (gram, (index > 0).then_some(spot.shared_before));
        scratch.rows.push(view.coder(shelf), gram, shared, record);
        shelf.observe(gram.get(spot.shared_before + 1..).unwrap_or_default());
        for next in longer {
            (scratch.rows).push(view.coder(shelf), next, Some(last.len()), record);
            shelf.observe(&next[last.len() + 1..]);
            last = next;
        }
        let next_shares_more = round_shared(spot.shared_after) > spot.shared_before;
        let replaced = (next_shares_more || (index == 0 && view.rows > 0)).then(|| {
            scratch.restate(
                view,
                view.coder(shelf),
                gram,
                (index, offset),
                Some(spot.shared_after),
            )
        });
        let rows = index..index + usize::from(replaced.is_some());
        let payloads = offset..offset + replaced.unwrap_or(0);
        splice(bucket, rows, payloads, scratch.rows.columns());
    });
}

/// See [`crate::packed::bucket::Bucket::count_bytes`].
#[inline(always)]
pub fn count_prefixes<'g>(
    bucket: &mut Block,
    shelf: &mut Shelf,
    mut orders: Range<usize>,
    gram_of: impl Fn(usize) -> &'g [u8],
    mut counted: impl FnMut(usize, Option<i64>),
) {
    while let Some(order) = orders.next() {
        let gram = gram_of(order);
        let spot = with_scans!(|scans| search(scans, bucket, shelf, gram));
        let old = record(bucket, &spot).map(|old| (count_of(old.value), old.deadline));
        counted(order, old.map(|old| old.0));
        let (count, deadline) = old.unwrap_or((0, NEVER));
        let (bytes, len) = count_record(count + 1);
        let new = Record {
            value: &bytes[..len],
            deadline,
        };
        // Once a gram is new and no row starts with it, all the longer ones are new and follow it.
        if old.is_none() && spot.shared_after < gram.len() {
            insert(
                bucket,
                shelf,
                &spot,
                gram,
                orders.clone().map(&gram_of),
                new,
            );
            return orders.for_each(|order| counted(order, None));
        }
        put(bucket, shelf, &spot, gram, new);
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
