//! A lexicon's codebooks, and when to add one.
//!
//! Books are only ever added, and each bucket names its own, so learning a better one never means
//! rewriting the table. New tails are sampled now and then; a book trained on the sample is kept
//! if it clearly beats every book there is on tails that it has not seen.

use triomphe::Arc;

use super::codebook::{Codebook, Coder};
use crate::packed::allocation::{class_above, heap_bytes};

/// A bucket has four bits to name its book, and 0 is none.
const MAX_BOOKS: usize = 15;
/// A table of fewer entries would not win back the size of a book.
const FIRST_PAUSE: u32 = 1 << 14;
/// Training takes a few milliseconds, which this many new entries hide.
const LONGEST_PAUSE: u32 = 1 << 20;
/// Four fifths of this is as much as the trainer reads.
const SAMPLE_BYTES: usize = 20_000;
/// A book takes about as much as this many entries save by it.
const ENTRIES_PER_BOOK: u64 = 1 << 15;
const LONGEST_SAMPLED_TAIL: usize = 64;
const HELD_OUT_EVERY: usize = 5;
const LEAST_SAVING_PERCENT: usize = 7;

/// How much of the sample a book is trained on: one tail in this many.
#[derive(Clone, Copy)]
pub enum Training {
    Thorough = 1,
    /// For a step of a compaction, which must be short.
    Quick = 4,
}

#[derive(Clone)]
pub struct Shelf {
    books: Vec<Arc<Codebook>>,
    /// Tails, each behind a byte that holds its length.
    sample: Vec<u8>,
    sampled_bytes: usize,
    /// How many new entries go by before the next is sampled.
    countdown: u32,
    pause: u32,
    heap_bytes: usize,
}

impl Default for Shelf {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Shelf {
    pub const EMPTY: Self = Self {
        books: Vec::new(),
        sample: Vec::new(),
        sampled_bytes: 0,
        countdown: FIRST_PAUSE,
        pause: FIRST_PAUSE,
        heap_bytes: 0,
    };

    /// How many books there are; also the number of the newest.
    pub fn len(&self) -> u8 {
        self.books.len() as u8
    }

    #[inline(always)]
    pub fn coder(&self, book: u8) -> Coder<'_> {
        let index = usize::from(book).wrapping_sub(1);
        Coder(self.books.get(index).map(|book| &**book))
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    /// The book that codes these tails in the fewest bytes, and how many that is.
    pub fn best_for<'t>(&self, tails: impl Iterator<Item = &'t [u8]> + Clone) -> (u8, usize) {
        (0..=self.len())
            .map(|book| (book, coded_len(self.coder(book), tails.clone())))
            .min_by_key(|&(_, len)| len)
            .unwrap_or_default()
    }

    /// Notes the tail of an entry that is being added.
    #[inline]
    pub fn observe(&mut self, tail: &[u8]) {
        match self.countdown.checked_sub(1) {
            Some(left) => self.countdown = left,
            None => self.take_sample(tail),
        }
    }

    #[cold]
    fn take_sample(&mut self, tail: &[u8]) {
        let tail = sampled_part(tail);
        if !tail.is_empty() && !self.is_due() {
            self.sample.push(tail.len() as u8);
            self.sample.extend_from_slice(tail);
            self.sampled_bytes += tail.len();
        }
        // Neighbours in a sorted load resemble each other more than they do the table.
        self.countdown = self.pause / FIRST_PAUSE - 1;
        self.count_bytes();
    }

    fn is_due(&self) -> bool {
        self.sampled_bytes >= SAMPLE_BYTES
    }

    /// The shelf of a new lexicon: the newest books, as many as a table of this size can afford.
    pub fn handed_on(&self, entries: u64) -> Self {
        let dropped = (self.books.len()).saturating_sub((entries / ENTRIES_PER_BOOK) as usize);
        let mut shelf = Self {
            books: self.books[dropped..].to_vec(),
            ..Self::EMPTY
        };
        shelf.count_bytes();
        shelf
    }

    /// Trains a book if the sample is complete, and says whether it was.
    pub fn train_if_due(&mut self, training: Training) -> bool {
        if !self.is_due() {
            return false;
        }
        self.consider_new_book(training);
        self.pause = LONGEST_PAUSE.min(self.pause * 4);
        let is_full = self.books.len() == MAX_BOOKS;
        self.countdown = if is_full { u32::MAX } else { self.pause };
        self.count_bytes();
        true
    }

    fn count_bytes(&mut self) {
        let books = self.books.len() * class_above(size_of::<Codebook>());
        self.heap_bytes = books + heap_bytes(&self.books) + heap_bytes(&self.sample);
    }

    fn consider_new_book(&mut self, pace: Training) {
        let sample = std::mem::take(&mut self.sample);
        self.sampled_bytes = 0;
        let (mut training, mut held_out) = (Vec::new(), Vec::new());
        let mut rest = &sample[..];
        while let Some((&len, after)) = rest.split_first() {
            let is_held_out = (training.len() + held_out.len()) % HELD_OUT_EVERY == 0;
            let tail;
            (tail, rest) = after.split_at(len.into());
            if is_held_out {
                &mut held_out
            } else {
                &mut training
            }
            .push(tail);
        }
        let training = training.into_iter().step_by(pace as usize).collect();
        let book = Codebook::train(&training);
        let (_, to_beat) = self.best_for(held_out.iter().copied());
        let len = coded_len(Coder(Some(&book)), held_out.into_iter());
        if len * 100 <= to_beat * (100 - LEAST_SAVING_PERCENT) && self.books.len() < MAX_BOOKS {
            self.books.push(Arc::from(book));
        }
    }
}

fn sampled_part(tail: &[u8]) -> &[u8] {
    &tail[..tail.len().min(LONGEST_SAMPLED_TAIL)]
}

fn coded_len<'t>(coder: Coder, tails: impl Iterator<Item = &'t [u8]>) -> usize {
    let mut codes = Vec::with_capacity(1024);
    tails.for_each(|tail| coder.encode(sampled_part(tail), 0, &mut codes));
    codes.len()
}
