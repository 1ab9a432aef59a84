//! A bucket: up to 128 neighbours in sorted order, in one allocation, each stored as what differs
//! from the one before.
//!
//! ```text
//! payload length: u16 | rows: u8 | books: u8 | earliest deadline: u48 | steps | metas | payloads
//! ```
//!
//! Each row has a two-byte step, a one-byte meta and a payload. Steps and metas stand in columns of
//! their own, so that vector scans find a row and its payload without reading the rows before it.
//! [`row`] gives their bits. The low half of `books` names the codebook of the tails, and the high
//! half says how many books there were to choose from.

mod edit;
mod pack;
mod reader;
mod row;
mod search;

use std::ops::Range;

pub use edit::Scratch;
pub use pack::{Piece, Run};
pub use reader::Reader;
pub use row::{LONG_FORM, short_payload_len};
pub use search::Spot;

use super::allocation::class_above;
use super::codebook::Coder;
use super::record::NEVER;
use super::shelf::Shelf;
use super::vector::{Scans, prefetch, prefetch_one};
use crate::bytes::{array_at, word_at};
use row::Row;

const MAX_ROWS: usize = 128;
/// Bounds what a write must move. A single entry may pass it.
const MAX_BYTES: usize = 2560;
const HEADER_BYTES: usize = 10;
const EARLIEST: Range<usize> = 4..HEADER_BYTES;

/// The allocation is always a whole size class, so that growing within it is free.
#[derive(Clone)]
pub struct Bucket(pub(super) Box<[u8]>);

/// Some consecutive rows, borrowed from a bucket or from rows that are being written.
#[derive(Clone, Copy)]
struct Columns<'a> {
    steps: &'a [u8],
    metas: &'a [u8],
    payloads: &'a [u8],
}

/// A bucket's columns, each running on to the end of the allocation.
#[derive(Clone, Copy)]
struct View<'a> {
    rows: usize,
    columns: Columns<'a>,
}

impl Default for Bucket {
    fn default() -> Self {
        Self::assemble(0, NEVER, &[])
    }
}

impl Bucket {
    #[inline(always)]
    pub fn len(&self) -> usize {
        usize::from(self.0[2])
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.0.len()
    }

    /// No entry here has a deadline before this one.
    #[inline]
    pub fn earliest(&self) -> u64 {
        word_at(&self.0[EARLIEST], 0)
    }

    pub fn set_earliest(&mut self, deadline: u64) {
        self.0[EARLIEST].copy_from_slice(&deadline.to_le_bytes()[..EARLIEST.len()]);
    }

    /// Whether the bucket must be split.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.len() > MAX_ROWS || (self.used_bytes() > MAX_BYTES && self.len() > 1)
    }

    /// Whether the bucket should look for a neighbour to merge with.
    #[inline]
    pub fn is_underfull(&self) -> bool {
        self.len() < MAX_ROWS * 2 / 5 && self.used_bytes() < MAX_BYTES * 2 / 5
    }

    /// Whether the two would make a bucket with room to spare, so that merging is not soon undone.
    pub fn merges_with(&self, other: &Self) -> bool {
        self.len() == 0
            || (self.len() + other.len() <= MAX_ROWS * 9 / 10
                && self.used_bytes() + other.used_bytes() <= MAX_BYTES * 4 / 5)
    }

    /// Asks for the first cache line, and with it the page's address.
    #[inline(always)]
    pub fn prefetch_start(&self) {
        prefetch_one(self.0.as_ptr());
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.0[..self.0.len().min(1024)]);
    }

    #[inline(always)]
    fn payload_bytes(&self) -> usize {
        usize::from(u16::from_le_bytes(array_at(&self.0, 0)))
    }

    #[inline(always)]
    fn used_bytes(&self) -> usize {
        bytes_for(self.len(), self.payload_bytes())
    }

    #[inline(always)]
    fn books(&self) -> u8 {
        self.0[3]
    }

    #[inline(always)]
    fn coder<'a>(&self, shelf: &'a Shelf) -> Coder<'a> {
        shelf.coder(self.books() & 0x0f)
    }

    #[inline(always)]
    fn view(&self) -> View<'_> {
        let (rows, steps) = (self.len(), &self.0[HEADER_BYTES..]);
        let columns = Columns {
            steps,
            metas: &steps[2 * rows..],
            payloads: &steps[3 * rows..],
        };
        View { rows, columns }
    }

    /// A bucket of these parts' rows, one after the other.
    fn assemble(books: u8, earliest: u64, parts: &[Columns]) -> Self {
        let rows = parts.iter().map(|part| part.metas.len()).sum();
        let payload_bytes = parts.iter().map(|part| part.payloads.len()).sum();
        let capacity = class_above(bytes_for(rows, payload_bytes));
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend((payload_bytes as u16).to_le_bytes());
        bytes.extend([rows as u8, books]);
        bytes.extend(&earliest.to_le_bytes()[..EARLIEST.len()]);
        parts.iter().for_each(|part| bytes.extend(part.steps));
        parts.iter().for_each(|part| bytes.extend(part.metas));
        parts.iter().for_each(|part| bytes.extend(part.payloads));
        bytes.resize(capacity, 0);
        Self(bytes.into_boxed_slice())
    }
}

#[inline(always)]
fn bytes_for(rows: usize, payload_bytes: usize) -> usize {
    HEADER_BYTES + 3 * rows + payload_bytes
}

impl<'a> Columns<'a> {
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
    fn step(&self, index: usize) -> u16 {
        u16::from_le_bytes(array_at(self.columns.steps, 2 * index))
    }

    /// The row at `index`, whose payload starts at `offset`.
    #[inline(always)]
    fn row(&self, index: usize, offset: usize) -> Row<'a> {
        Row::read(self.columns.metas[index], &self.columns.payloads[offset..])
    }

    /// Where the payload after `rows` starts, given where theirs do.
    #[inline(always)]
    fn skip(&self, scans: impl Scans, rows: Range<usize>, offset: usize) -> usize {
        match scans.short_span(self.columns.metas, rows.clone()) {
            Some(span) => offset + span,
            None => self.walk(rows, offset),
        }
    }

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
