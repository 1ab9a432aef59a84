//! Making buckets of byte rows: from a run of entries, or by cutting one in two.

use std::ops::Range;

use super::row::{Rows, split_step};
use super::{Format, MAX_BYTES, View, assemble, bytes_for};
use crate::packed::block::Block;
use crate::packed::bucket::Run;
use crate::packed::lexicon::{Coder, ESCAPE, Generation, Shelf};
use crate::packed::record::{DEADLINE_BYTES, NEVER, Record};

/// How many tails are tried with each codebook, at most.
const TRIAL_TAILS: usize = 192;
/// A cut may move this fraction of the rows from the middle, to get a shorter separator.
const CUT_LEEWAY: usize = 16;

/// About what a byte row takes without its record, in sixteenths of a byte. A codebook typically
/// brings a tail down to nine sixteenths.
#[inline(always)]
pub fn gram_cost(tail: &[u8]) -> usize {
    16 * 3 + 9 * tail.len()
}

/// The same with its record.
#[inline(always)]
pub fn cost(tail: &[u8], record: Record) -> usize {
    let value = match record.value {
        [..=7] => 0,
        value => value.len(),
    };
    let deadline = usize::from(record.deadline != NEVER) * (3 + DEADLINE_BYTES);
    gram_cost(tail) + 16 * (value + deadline)
}

/// Packs one run into buckets.
#[derive(Default)]
pub struct Packer {
    rows: Rows,
    /// `ends[n]` is the payload bytes of the first `n` rows.
    ends: Vec<usize>,
    /// The header's `books`, once a book has been chosen for the run.
    books: Option<u8>,
}

impl Packer {
    /// A bucket of the first entries of `share`, and how many those are. Unless that is the end
    /// of the run, it is cut where it just fills a size class.
    pub fn pack(
        &mut self,
        shelf: &Shelf,
        generation: Generation,
        run: &Run,
        share: Range<usize>,
    ) -> (Block, usize) {
        let books = self.books.filter(|books| books >> 4 == shelf.len());
        let books = books.unwrap_or_else(|| shelf.len() << 4 | best_book(shelf, run, share.start));
        self.books = Some(books);
        self.write_rows(shelf.coder(books & 0x0f), run, share.clone());

        let size = |rows: usize| bytes_for(rows, self.ends[rows]);
        let mut taken = self.ends.len() - 1;
        if share.start + taken < run.len() || size(taken) > MAX_BYTES {
            let snug = Block::snug_len(size(taken).min(MAX_BYTES));
            taken = (1..=taken).rfind(|&rows| size(rows) <= snug).unwrap_or(1);
        }
        let columns = self.rows.columns().slice(0..taken, 0..self.ends[taken]);
        let first_byte = Format::Bytes.first_byte(generation);
        (assemble(first_byte, books, &[columns]), taken)
    }

    /// Writes entries as a bucket's rows until one passes the size limit.
    fn write_rows(&mut self, coder: Coder, run: &Run, entries: Range<usize>) {
        self.rows.clear();
        self.ends.clear();
        self.ends.push(0);
        for (index, item) in run.items(entries).enumerate() {
            let shared = (index > 0).then_some(item.shared);
            self.rows.push(coder, item.gram, shared, item.record);
            let end = self.rows.columns().payloads.len();
            self.ends.push(end);
            if bytes_for(index + 1, end) > MAX_BYTES {
                break;
            }
        }
    }
}

fn best_book(shelf: &Shelf, run: &Run, from: usize) -> u8 {
    let stride = ((run.len() - from) / TRIAL_TAILS).max(4);
    let tried = run.items(from..run.len()).skip(1).step_by(stride);
    shelf.best_for(tried.map(|item| item.tail())).0
}

/// The two halves of a bucket whose entries are `run`, each with its gram next to the cut. `None`
/// if the bucket had better be packed anew: a book has been added since its own was chosen, or
/// its own no longer suits the tails.
pub fn cut_in_two(bucket: &[u8], shelf: &Shelf, run: &Run) -> Option<[(Vec<u8>, Block); 2]> {
    let view = View::of(bucket);
    let payloads = &view.columns.payloads[..view.payload_bytes];
    let escapes = payloads.iter().filter(|&&code| code == ESCAPE).count();
    let has_book = view.books & 0x0f != 0;
    if view.books >> 4 != shelf.len() || (has_book && escapes * 8 > payloads.len()) {
        return None;
    }
    let (middle, leeway) = (view.rows / 2, view.rows / CUT_LEEWAY);
    let cut = (middle - leeway..=middle + leeway)
        .min_by_key(|&index| (split_step(view.step(index)).0, index.abs_diff(middle)))?;
    let offset = view.walk(0..cut, 0);
    let row = view.row(cut, offset);
    let (last_gram, first_gram) = (run.item(cut - 1).gram, run.item(cut).gram);
    let mut first = Rows::default();
    first.push(Coder::PLAIN, first_gram, None, row.record());
    let lower = view.columns.slice(0..cut, 0..offset);
    let upper = (view.columns).slice(cut + 1..view.rows, offset + row.payload_len..payloads.len());
    let half = |gram: &[u8], parts| (gram.to_vec(), assemble(bucket[0], view.books, parts));
    Some([
        half(last_gram, &[lower][..]),
        half(first_gram, &[first.columns(), upper]),
    ])
}
