//! Byte rows: up to 128 entries, each stored as what differs from the one before.
//!
//! ```text
//! format: u8 | rows: u8 | books: u8 | payload length: u16 | steps | metas | payloads
//! ```
//!
//! Each row has a two-byte step, a one-byte meta and a payload. Steps and metas stand in columns of
//! their own, so that vector scans find a row and its payload without reading the rows before it.
//! [`row`] gives their bits. The low half of `books` names the codebook of the tails, and the high
//! half says how many books there were to choose from.

mod edit;
mod pack;
mod row;
mod search;

use std::ops::{ControlFlow, Range};

pub use edit::{count_prefixes, put, remove};
pub use pack::{Packer, cost, cut_in_two, gram_cost};
pub use search::{Spot, record, search, search_past_prefixes};

use super::{Format, MAX_BYTES, Size};
use crate::bytes::array_at;
use crate::limits::{MAX_GRAM_BYTES, MAX_ORDER, MAX_VALUE_BYTES};
use crate::packed::block::Block;
use crate::packed::lexicon::{Coder, Shelf};
use crate::packed::record::Record;
use crate::packed::vector::Scans;
use row::Row;

pub const MAX_ROWS: usize = 128;
const HEADER_BYTES: usize = 5;

// Just before it splits, a bucket may hold the grams of one token too many. Coding can double a tail.
const _: () = assert!(MAX_ROWS + MAX_ORDER < u8::MAX as usize);
const _: () = assert!(
    MAX_BYTES + 2 * MAX_VALUE_BYTES + (MAX_ORDER + 1) * (2 * MAX_GRAM_BYTES + 16) < 1 << 16
);

/// Some consecutive rows, borrowed from a bucket or from rows that are being written.
#[derive(Clone, Copy)]
struct Columns<'a> {
    steps: &'a [u8],
    metas: &'a [u8],
    payloads: &'a [u8],
}

/// A bucket's header and its columns, each of which runs on to the end of the allocation.
#[derive(Clone, Copy)]
struct View<'a> {
    rows: usize,
    books: u8,
    payload_bytes: usize,
    columns: Columns<'a>,
}

pub fn empty() -> Block {
    assemble(Format::Bytes.first_byte(0), 0, &[])
}

#[inline(always)]
pub fn size(bucket: &[u8]) -> Size {
    let [_, rows, _, payload_bytes @ ..] = array_at::<HEADER_BYTES>(bucket, 0);
    let payload_bytes = u16::from_le_bytes(payload_bytes);
    Size {
        rows: rows.into(),
        max_rows: MAX_ROWS,
        bytes: bytes_for(rows.into(), payload_bytes.into()),
        literal_bytes: 0,
    }
}

/// See [`super::Bucket::read`]. Each gram builds on the one before, so all are spelled out.
#[inline(always)]
pub fn read<'a, S, B>(
    bucket: &'a [u8],
    shelf: &Shelf,
    gram: &mut Vec<u8>,
    state: &mut S,
    wanted: impl Fn(&S, Record) -> bool,
    mut each: impl FnMut(&mut S, &[u8], Record<'a>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let view = View::of(bucket);
    let coder = view.coder(shelf);
    for (index, row) in view.all_rows().enumerate() {
        view.restore_gram(coder, index, &row, gram);
        if wanted(state, row.record()) {
            each(state, gram, row.record())?;
        }
    }
    ControlFlow::Continue(())
}

pub fn for_each_record(bucket: &[u8], mut each: impl FnMut(Record)) {
    (View::of(bucket).all_rows()).for_each(|row| each(row.record()));
}

/// A bucket of these parts' rows, one after the other.
fn assemble(first_byte: u8, books: u8, parts: &[Columns]) -> Block {
    let rows = parts.iter().map(|part| part.metas.len()).sum();
    let payload_bytes = parts.iter().map(|part| part.payloads.len()).sum();
    let header = header(first_byte, rows, books, payload_bytes);
    let columns = (parts.iter().map(|part| part.steps))
        .chain(parts.iter().map(|part| part.metas))
        .chain(parts.iter().map(|part| part.payloads));
    let all = [&header[..]].into_iter().chain(columns);
    Block::joined(bytes_for(rows, payload_bytes), all)
}

#[inline(always)]
fn header(first_byte: u8, rows: usize, books: u8, payload_bytes: usize) -> [u8; HEADER_BYTES] {
    debug_assert!(rows <= MAX_ROWS + MAX_ORDER && payload_bytes <= u16::MAX.into());
    let [low, high] = (payload_bytes as u16).to_le_bytes();
    [first_byte, rows as u8, books, low, high]
}

#[inline(always)]
fn bytes_for(rows: usize, payload_bytes: usize) -> usize {
    HEADER_BYTES + 3 * rows + payload_bytes
}

impl Columns<'_> {
    fn slice(self, rows: Range<usize>, payloads: Range<usize>) -> Self {
        Self {
            steps: &self.steps[2 * rows.start..2 * rows.end],
            metas: &self.metas[rows],
            payloads: &self.payloads[payloads],
        }
    }
}

impl<'a> View<'a> {
    #[inline(always)]
    fn of(bucket: &'a [u8]) -> Self {
        let [_, rows, books, payload_bytes @ ..] = array_at::<HEADER_BYTES>(bucket, 0);
        let (rows, steps) = (usize::from(rows), &bucket[HEADER_BYTES..]);
        let columns = Columns {
            steps,
            metas: &steps[2 * rows..],
            payloads: &steps[3 * rows..],
        };
        Self {
            rows,
            books,
            payload_bytes: u16::from_le_bytes(payload_bytes).into(),
            columns,
        }
    }

    #[inline(always)]
    fn coder<'s>(&self, shelf: &'s Shelf) -> Coder<'s> {
        shelf.coder(self.books & 0x0f)
    }

    #[inline(always)]
    fn step(&self, index: usize) -> u16 {
        u16::from_le_bytes(array_at(self.columns.steps, 2 * index))
    }

    /// The row at `index`, whose payload starts at `offset`.
    #[inline(always)]
    fn row(&self, index: usize, offset: usize) -> Row<'a> {
        Row::read(self.columns.metas[index], &self.columns.payloads[offset..])
    }

    #[inline(always)]
    fn all_rows(self) -> impl Iterator<Item = Row<'a>> {
        let mut offset = 0;
        (0..self.rows).map(move |index| {
            let row = self.row(index, offset);
            offset += row.payload_len;
            row
        })
    }

    /// Where the payload after `rows` starts, given where theirs do.
    #[inline(always)]
    fn skip(&self, scans: impl Scans, rows: Range<usize>, offset: usize) -> usize {
        match scans.short_span(self.columns.metas, rows.clone()) {
            Some(span) => offset + span,
            None => self.walk(rows, offset),
        }
    }

    /// [`Self::skip`], a row at a time.
    #[inline(never)]
    fn walk(&self, rows: Range<usize>, offset: usize) -> usize {
        self.columns.metas[rows]
            .iter()
            .fold(offset, |offset, &meta| {
                offset + row::payload_len(meta, &self.columns.payloads[offset..])
            })
    }

    /// Turns `gram`, which starts as the row before `index` does, into the gram of row `index`.
    #[inline(always)]
    fn restore_gram(&self, coder: Coder, index: usize, row: &Row, gram: &mut Vec<u8>) {
        if index == 0 {
            gram.clear();
            gram.extend_from_slice(row.tail);
        } else {
            let (shared, first) = row::split_step(self.step(index));
            gram.truncate(shared);
            gram.push(first);
            coder.decode(row.tail, gram);
        }
    }
}
