//! Making buckets: from a sorted run of entries, or by splitting one.

use super::row::{Rows, split_step};
use super::{Bucket, MAX_BYTES, MAX_ROWS, bytes_for};
use crate::bytes::common_prefix;
use crate::packed::allocation::class_below;
use crate::packed::codebook::{Coder, ESCAPE};
use crate::packed::record::{NEVER, Record};
use crate::packed::shelf::Shelf;

/// How many tails are tried with each codebook, at most.
const TRIAL_TAILS: usize = 192;
/// A split may move this fraction of the rows from the middle, to get a shorter separator.
const SPLIT_LEEWAY: usize = 16;

/// A new bucket, with a shortest string that parts it from the bucket made before it.
pub struct Piece {
    pub separator: Vec<u8>,
    pub bucket: Bucket,
}

/// Entries in ascending order, uncoded, on their way into buckets.
#[derive(Default)]
pub struct Run {
    bytes: Vec<u8>,
    items: Vec<Item>,
}

/// Where in the run's bytes a gram is. Its value follows it.
struct Item {
    start: usize,
    gram_len: u16,
    value_len: u16,
    shared: u16,
    deadline: u64,
}

impl Run {
    pub fn with_capacity(entries: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(entries * 32),
            items: Vec::with_capacity(entries),
        }
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&[u8], Record<'_>)> {
        (self.items.iter()).map(|item| (self.gram(item), self.record(item)))
    }

    /// Appends an entry that sorts after all the others, and returns its tail.
    #[inline]
    pub fn push<'g>(&mut self, gram: &'g [u8], record: Record) -> &'g [u8] {
        let previous = self.items.last().map(|item| self.gram(item));
        let shared = common_prefix(previous.unwrap_or_default(), gram);
        self.items.push(Item {
            start: self.bytes.len(),
            gram_len: gram.len() as u16,
            value_len: record.value.len() as u16,
            shared: shared as u16,
            deadline: record.deadline,
        });
        self.bytes.extend_from_slice(gram);
        match *record.value {
            [byte] => self.bytes.push(byte),
            _ => self.bytes.extend_from_slice(record.value),
        }
        gram.get(shared + 1..).unwrap_or_default()
    }

    /// Appends all of a bucket.
    pub fn push_bucket(&mut self, shelf: &Shelf, bucket: &Bucket) {
        let (mut reader, mut gram) = (bucket.reader(shelf), Vec::new());
        while let Some(record) = reader.next(&mut gram) {
            self.push(&gram, record);
        }
    }

    /// Packs the run into buckets, at least `least` (1 or 2) of them. Each but the last is cut
    /// where it just fills a size class.
    pub fn pack(&self, shelf: &Shelf, least: usize) -> Vec<Piece> {
        let book = self.best_book(shelf);
        let (coder, books) = (shelf.coder(book), shelf.len() << 4 | book);
        let (mut pieces, mut rows, mut ends) = (Vec::new(), Rows::default(), Vec::new());
        let mut rest = &self.items[..];
        while !rest.is_empty() || pieces.is_empty() {
            let buckets = rest.len().div_ceil(MAX_ROWS).max(1);
            let share = rest
                .len()
                .div_ceil(buckets.max(least.saturating_sub(pieces.len())));
            self.write_rows(coder, &rest[..share], &mut rows, &mut ends);
            let size = |rows: usize| bytes_for(rows, ends[rows]);
            let mut taken = ends.len() - 1;
            if taken < rest.len() || size(taken) > MAX_BYTES {
                let class = class_below(size(taken).min(MAX_BYTES));
                taken = (1..=taken).rfind(|&rows| size(rows) <= class).unwrap_or(1);
            }
            let items;
            (items, rest) = rest.split_at(taken);
            let earliest = items.iter().map(|item| item.deadline).min();
            let columns = rows.columns().slice(0..taken, 0..ends[taken]);
            let separator = (items.first().filter(|_| !pieces.is_empty()))
                .map(|item| self.gram(item)[..=usize::from(item.shared)].to_vec());
            pieces.push(Piece {
                separator: separator.unwrap_or_default(),
                bucket: Bucket::assemble(books, earliest.unwrap_or(NEVER), &[columns]),
            });
        }
        pieces
    }

    /// Writes `items` as a bucket's rows until one passes the size limit. `ends[n]` becomes the
    /// payload bytes of the first `n`.
    fn write_rows(&self, coder: Coder, items: &[Item], rows: &mut Rows, ends: &mut Vec<usize>) {
        rows.clear();
        ends.clear();
        ends.push(0);
        for (index, item) in items.iter().enumerate() {
            let shared = (index > 0).then_some(usize::from(item.shared));
            rows.push(coder, self.gram(item), shared, self.record(item));
            let end = rows.columns().payloads.len();
            ends.push(end);
            if bytes_for(index + 1, end) > MAX_BYTES {
                break;
            }
        }
    }

    fn best_book(&self, shelf: &Shelf) -> u8 {
        let stride = (self.items.len() / TRIAL_TAILS).max(4);
        let tried = self.items.iter().skip(1).step_by(stride);
        let tails = tried.map(|item| &self.gram(item)[usize::from(item.shared) + 1..]);
        shelf.best_for(tails).0
    }

    #[inline(always)]
    fn gram(&self, item: &Item) -> &[u8] {
        &self.bytes[item.start..][..usize::from(item.gram_len)]
    }

    #[inline(always)]
    fn record(&self, item: &Item) -> Record<'_> {
        let start = item.start + usize::from(item.gram_len);
        Record {
            value: &self.bytes[start..][..usize::from(item.value_len)],
            deadline: item.deadline,
        }
    }
}

impl Bucket {
    /// Splits an overfull bucket into two or more.
    pub fn split(&self, shelf: &Shelf) -> Vec<Piece> {
        if self.keeps_its_book(shelf) {
            let halves = self.cut_in_two(shelf);
            if !halves.iter().any(|half| half.bucket.is_overfull()) {
                return halves.into();
            }
        }
        let mut run = Run::default();
        run.push_bucket(shelf, self);
        run.pack(shelf, 2)
    }

    /// Whether no book has been added since this one was chosen, and it still suits the tails.
    fn keeps_its_book(&self, shelf: &Shelf) -> bool {
        let payloads = &self.view().columns.payloads[..self.payload_bytes()];
        let escapes = payloads.iter().filter(|&&code| code == ESCAPE).count();
        self.books() >> 4 == shelf.len() && escapes * 8 <= payloads.len()
    }

    /// Copies the rows as they are coded: only the second half's first gram is written anew.
    fn cut_in_two(&self, shelf: &Shelf) -> [Piece; 2] {
        let (view, middle) = (self.view(), self.len() / 2);
        let leeway = self.len() / SPLIT_LEEWAY;
        let cut = (middle - leeway..=middle + leeway)
            .min_by_key(|&index| (split_step(view.step(index)).0, index.abs_diff(middle)))
            .unwrap_or(middle);
        let (mut reader, mut gram) = (self.reader(shelf), Vec::with_capacity(64));
        for _ in 0..cut {
            reader.next(&mut gram);
        }
        let (before, offset) = (gram.clone(), reader.offset);
        let mut first = Rows::default();
        if let Some(record) = reader.next(&mut gram) {
            first.push(Coder::PLAIN, &gram, None, record);
        }
        gram.truncate(common_prefix(&before, &gram) + 1);
        let lower = view.columns.slice(0..cut, 0..offset);
        let upper = (view.columns).slice(cut + 1..view.rows, reader.offset..self.payload_bytes());
        let piece = |separator, parts| Piece {
            separator,
            bucket: Self::assemble(self.books(), self.earliest(), parts),
        };
        [
            piece(Vec::new(), &[lower][..]),
            piece(gram, &[first.columns(), upper]),
        ]
    }
}
