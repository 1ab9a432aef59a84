//! The tokens of a table, numbered in the order in which they were first seen.
//!
//! Frequent tokens tend to be seen early, so they get the low ids, which take the fewest bytes in a
//! row. An id leads to an eight-byte cell, and a token of up to seven bytes is all in there:
//!
//! ```text
//! short cell   the token, padded with zeros: 7 bytes           | length: 1 byte
//! long cell    page of text: u32 | offset in it: u16 | unused  | length: 1 byte
//! ```
//!
//! Cells and text lie in pages, so adding a token never moves the others, and copies only a page
//! where a snapshot shares the vocabulary.

use std::hash::{BuildHasher, RandomState};

use super::index::Index;
use crate::bytes::{array_at, word_at};
use crate::packed::allocation::{class_above, heap_bytes};
use crate::packed::block::Block;

pub type TokenId = u32;

/// Stands for a token that is not in the vocabulary.
pub const UNKNOWN: TokenId = TokenId::MAX;
/// An id takes three bytes at most. The last is left free for the index to mark empty slots.
pub const MAX_TOKENS: usize = (1 << 24) - 1;
/// A longer string is unlikely to be a word, or to come again.
pub const MAX_TOKEN_BYTES: usize = 127;

const CELL_BYTES: usize = 8;
const SHORT_BYTES: usize = CELL_BYTES - 1;
/// With its reference count, a page takes 4 KiB.
const PAGE_BYTES: usize = 4096 - 8;
const CELLS_PER_PAGE: usize = PAGE_BYTES / CELL_BYTES;
/// A token's share of the index, which is about two thirds full.
const INDEX_BYTES: usize = 6;

#[derive(Clone)]
pub struct Vocabulary {
    index: Index,
    spellings: Spellings,
    /// Keeps a client from choosing tokens that all land in one place of the index.
    seed: u64,
    /// How many bytes have been copied because a snapshot shared them.
    pub copied_bytes: u64,
}

/// The way from an id to its token.
#[derive(Clone)]
struct Spellings {
    cells: Vec<Block>,
    len: usize,
    text: Vec<Block>,
    /// How many bytes of the last page of text are in use.
    text_used: usize,
}

impl Vocabulary {
    pub const EMPTY: Self = Self {
        index: Index::EMPTY,
        spellings: Spellings {
            cells: Vec::new(),
            len: 0,
            text: Vec::new(),
            text_used: PAGE_BYTES,
        },
        seed: 0,
        copied_bytes: 0,
    };

    pub fn new() -> Self {
        Self {
            seed: RandomState::new().hash_one(0),
            ..Self::EMPTY
        }
    }

    /// About how many bytes a new token adds.
    pub fn cost_of(token: &[u8]) -> usize {
        let text = if token.len() > SHORT_BYTES {
            token.len()
        } else {
            0
        };
        CELL_BYTES + INDEX_BYTES + text
    }

    pub fn len(&self) -> usize {
        self.spellings.len
    }

    pub fn heap_bytes(&self) -> usize {
        let pages = self.spellings.cells.len() + self.spellings.text.len();
        match pages {
            0 => 0,
            _ => self.directory_bytes() + pages * class_above(PAGE_BYTES) + self.index.slot_bytes(),
        }
    }

    /// What a clone takes: the lists of the pages, but not the pages.
    pub fn directory_bytes(&self) -> usize {
        let lists = heap_bytes(&self.spellings.cells) + heap_bytes(&self.spellings.text);
        class_above(size_of::<Self>()) + lists + self.index.directory_bytes()
    }

    /// The token's id, or [`UNKNOWN`].
    #[inline(always)]
    pub fn id(&self, token: &[u8]) -> TokenId {
        self.id_within(token, 0, token.len())
    }

    /// The id of the `len` bytes from `at`. Given the whole gram, one load reads a short token.
    #[inline(always)]
    pub fn id_within(&self, gram: &[u8], at: usize, len: usize) -> TokenId {
        let found = if len <= SHORT_BYTES {
            let cell = short_cell(word_at(gram, at), len);
            let is_it = |id| u64::from_le_bytes(*self.spellings.cell(id)) == cell;
            self.index.find(mix(self.seed ^ cell), is_it)
        } else {
            self.find_long(&gram[at..at + len])
        };
        found.unwrap_or(UNKNOWN)
    }

    fn find_long(&self, token: &[u8]) -> Option<TokenId> {
        (self.index).find(hash(self.seed, token), |id| self.token(id) == token)
    }

    #[inline(always)]
    pub fn token(&self, id: TokenId) -> &[u8] {
        self.spellings.token(id)
    }

    /// Whether the token of this id comes before `other` in byte order.
    #[inline(always)]
    pub fn sorts_before(&self, id: TokenId, other: &[u8]) -> bool {
        let token = self.token(id);
        let [start, other_start] = [token, other].map(|bytes| word_at(bytes, 0).swap_bytes());
        if start == other_start {
            token < other
        } else {
            start < other_start
        }
    }

    /// Appends a token to `gram`.
    #[inline(always)]
    pub fn spell(&self, id: TokenId, gram: &mut Vec<u8>) {
        let cell = self.spellings.cell(id);
        let len = usize::from(cell[SHORT_BYTES]);
        if len > SHORT_BYTES {
            return gram.extend_from_slice(self.token(id));
        }
        // Copying a fixed eight bytes and cutting back is quicker than copying `len`.
        let end = gram.len() + len;
        gram.extend_from_slice(cell);
        gram.truncate(end);
    }

    /// Adds a token that is not there, unless it is too long or the vocabulary is full.
    pub fn add(&mut self, token: &[u8]) -> Option<TokenId> {
        debug_assert_eq!(self.id(token), UNKNOWN);
        if token.len() > MAX_TOKEN_BYTES || self.len() == MAX_TOKENS {
            return None;
        }
        let id = self.len() as TokenId;
        let mut copied = self.spellings.push(token);
        copied += (self.index).insert(id, |id| hash(self.seed, self.spellings.token(id)));
        self.copied_bytes += copied as u64;
        Some(id)
    }
}

impl Spellings {
    #[inline(always)]
    fn cell(&self, id: TokenId) -> &[u8; CELL_BYTES] {
        let (page, index) = (id / CELLS_PER_PAGE as u32, id % CELLS_PER_PAGE as u32);
        &self.cells[page as usize].as_chunks().0[index as usize]
    }

    #[inline(always)]
    fn token(&self, id: TokenId) -> &[u8] {
        let cell = self.cell(id);
        let len = usize::from(cell[SHORT_BYTES]);
        if len <= SHORT_BYTES {
            return &cell[..len];
        }
        let page = u32::from_le_bytes(array_at(cell, 0)) as usize;
        let offset = usize::from(u16::from_le_bytes(array_at(cell, 4)));
        &self.text[page][offset..offset + len]
    }

    /// Returns how many bytes had to be copied because a snapshot shared them.
    fn push(&mut self, token: &[u8]) -> usize {
        let (mut cell, mut copied) = (word_at(token, 0), 0);
        if token.len() > SHORT_BYTES {
            if self.text_used + token.len() > PAGE_BYTES {
                self.text.push(Block::zeroed(PAGE_BYTES));
                self.text_used = 0;
            }
            cell = (self.text.len() - 1) as u64 | (self.text_used as u64) << 32;
            copied += write_last(&mut self.text, self.text_used, token);
            self.text_used += token.len();
        }
        cell |= (token.len() as u64) << (8 * SHORT_BYTES);
        let offset = self.len % CELLS_PER_PAGE * CELL_BYTES;
        if offset == 0 {
            self.cells.push(Block::zeroed(PAGE_BYTES));
        }
        self.len += 1;
        copied + write_last(&mut self.cells, offset, &cell.to_le_bytes())
    }
}

/// Writes into the last page, and returns how many bytes were copied to unshare it.
fn write_last(pages: &mut [Block], offset: usize, bytes: &[u8]) -> usize {
    let page = pages.last_mut().expect("a page is added before its use");
    let copied = page.unshare();
    page.bytes_mut()[offset..offset + bytes.len()].copy_from_slice(bytes);
    copied
}

/// The cell of the token that is the first `len` bytes of `word`.
#[inline(always)]
fn short_cell(word: u64, len: usize) -> u64 {
    word & ((1 << (8 * len)) - 1) | (len as u64) << (8 * SHORT_BYTES)
}

#[inline(always)]
fn hash(seed: u64, token: &[u8]) -> u64 {
    if token.len() <= SHORT_BYTES {
        return mix(seed ^ short_cell(word_at(token, 0), token.len()));
    }
    // The last word overlaps the one before, so that every word is a whole one.
    let last = word_at(token, token.len() - 8);
    let words = token[..token.len() - 1].as_chunks::<8>().0.iter();
    let start = mix(seed ^ token.len() as u64);
    mix(last ^ words.fold(start, |hash, word| mix(hash ^ u64::from_le_bytes(*word))))
}

/// Spreads every bit of a word over all the others.
#[inline(always)]
fn mix(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}
