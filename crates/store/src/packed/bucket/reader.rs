//! Reading a bucket's entries in order.

use super::row::{EXACT_SHARED, step};
use super::{Bucket, Spot, View};
use crate::packed::codebook::Coder;
use crate::packed::record::Record;
use crate::packed::shelf::Shelf;
use crate::packed::vector::{Job, Scans, dispatch};

/// A position in a bucket. The caller keeps the current gram, so that its buffer outlives buckets.
pub struct Reader<'a> {
    view: View<'a>,
    coder: Coder<'a>,
    index: usize,
    pub(super) offset: usize,
}

impl Bucket {
    /// Reads from the first row.
    pub fn reader<'a>(&'a self, shelf: &'a Shelf) -> Reader<'a> {
        self.reader_at(shelf, &Spot::default())
    }

    /// Reads from a search's result. The first `next` must be given the gram that was sought.
    pub fn reader_at<'a>(&'a self, shelf: &'a Shelf, spot: &Spot) -> Reader<'a> {
        Reader {
            view: self.view(),
            coder: self.coder(shelf),
            index: spot.index,
            offset: spot.offset,
        }
    }
}

impl<'a> Reader<'a> {
    /// Turns `gram` from the last row's into the next row's, and returns that row's record.
    #[inline]
    pub fn next(&mut self, gram: &mut Vec<u8>) -> Option<Record<'a>> {
        if self.index == self.view.rows {
            return None;
        }
        let row = self.view.row(self.index, self.offset);
        self.view.restore_gram(self.coder, self.index, &row, gram);
        self.index += 1;
        self.offset += row.payload_len;
        Some(row.record())
    }

    /// Skips the rows that start with the same `len` bytes as the last one read. False if the
    /// bucket cannot tell where they end.
    pub fn skip_sharing(&mut self, len: usize) -> bool {
        (1..=EXACT_SHARED).contains(&len) && dispatch(Skip(self, step(len - 1, 0)))
    }
}

struct Skip<'r, 'a>(&'r mut Reader<'a>, u16);

impl Job for Skip<'_, '_> {
    type Output = bool;

    #[inline(always)]
    fn run(self, scans: impl Scans) -> bool {
        let Self(reader, limit) = self;
        let view = reader.view;
        let index = scans.find_step(view.columns.steps, reader.index..view.rows, limit);
        if index < view.rows {
            reader.offset = view.skip(scans, reader.index..index, reader.offset);
            reader.index = index;
        }
        index < view.rows
    }
}
