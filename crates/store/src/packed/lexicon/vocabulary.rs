//! The tokens of a table, each with a number.
//!
//! Low ids take the fewest bytes in a row. Ids are given in the order in which tokens are first
//! seen, which favours the frequent ones, and a compaction sets right what that gets wrong. An id
//! leads to a cell of 16 bytes, and nearly every token is all in there:
//!
//! ```text
//! short cell   the token, padded with zeros: 15 bytes                     | length: u8
//! long cell    its first 8 bytes | page of text: u32 | offset: u16 | unused | length: u8
//! ```
//!
//! Cells and text lie in pages, so adding a token never moves the others, and copies only a page
//! where a snapshot shares the vocabulary.

use std::hash::{BuildHasher, RandomState};

use super::characters::Characters;
use super::index::Index;
use crate::bytes::{array_at, first_bytes, sixteen_at, word_at};
use crate::packed::allocation::{class_above, heap_bytes};
use crate::packed::block::Block;
use crate::packed::vector::prefetch_one;

pub type TokenId = u32;

/// Stands for a token that is not in the vocabulary.
pub const UNKNOWN: TokenId = TokenId::MAX;
/// An id takes three bytes at most. The last is left free for the index to mark empty slots.
pub const MAX_TOKENS: usize = (1 << 24) - 1;
/// A longer string is unlikely to be a word, or to come again.
pub const MAX_TOKEN_BYTES: usize = 127;

const CELL_BYTES: usize = 16;
pub(super) const SHORT_BYTES: usize = CELL_BYTES - 1;
/// With its reference count, a page takes 4 KiB.
const PAGE_BYTES: usize = 4096 - 8;
/// Cells start this far into their page, so that none lies across two cache lines.
const FIRST_CELL: usize = PAGE_BYTES % CELL_BYTES;
const CELLS_PER_PAGE: usize = PAGE_BYTES / CELL_BYTES;
/// A token's share of the index, which is about two thirds full.
const INDEX_BYTES: usize = 6;

pub(super) type Cell = [u8; CELL_BYTES];

#[derive(Clone)]
pub struct Vocabulary {
    pub(super) index: Index,
    pub(super) characters: Characters,
    spellings: Spellings,
    /// Keeps a client from choosing tokens that all land in one place of the index.
    pub(super) seeds: [u64; 2],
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
        characters: Characters::EMPTY,
        spellings: Spellings {
            cells: Vec::new(),
            len: 0,
            text: Vec::new(),
            text_used: PAGE_BYTES,
        },
        seeds: [0; 2],
        copied_bytes: 0,
    };

    pub fn new() -> Self {
        Self {
            seeds: [0, 1].map(|which| RandomState::new().hash_one(which)),
            ..Self::EMPTY
        }
    }

    /// About how many bytes a new token adds.
    pub fn cost_of(token: &[u8]) -> usize {
        CELL_BYTES + INDEX_BYTES + usize::from(token.len() > SHORT_BYTES) * token.len()
    }

    pub fn len(&self) -> usize {
        self.spellings.len
    }

    pub fn heap_bytes(&self) -> usize {
        let pages = self.spellings.cells.len() + self.spellings.text.len();
        match pages {
            0 => 0,
            _ => {
                self.directory_bytes()
                    + pages * class_above(PAGE_BYTES)
                    + self.index.slot_bytes()
                    + self.characters.heap_bytes()
            }
        }
    }

    /// What a clone takes: the lists of the pages, but not the pages.
    pub fn directory_bytes(&self) -> usize {
        let lists = heap_bytes(&self.spellings.cells) + heap_bytes(&self.spellings.text);
        class_above(size_of::<Self>()) + lists + self.index.directory_bytes()
    }

    /// The token's id, or [`UNKNOWN`]. For many tokens, [`super::Lookups`] is quicker.
    pub fn id(&self, token: &[u8]) -> TokenId {
        let found = if let Some(id) = self.characters.id(token) {
            Some(id)
        } else if token.len() > SHORT_BYTES {
            (self.index).find(hash_long(self.seeds, token), |id| self.token(id) == token)
        } else {
            let cell = short_cell(sixteen_at(token, 0), token.len());
            (self.index).find(hash_short(self.seeds, cell), |id| self.has_cell(id, cell))
        };
        found.unwrap_or(UNKNOWN)
    }

    #[inline(always)]
    fn has_cell(&self, id: TokenId, cell: [u64; 2]) -> bool {
        let [low, high] = halves(self.spellings.cell(id));
        (low ^ cell[0]) | (high ^ cell[1]) == 0
    }

    #[inline(always)]
    pub fn token(&self, id: TokenId) -> &[u8] {
        self.spellings.token(id)
    }

    /// The id of a character of three bytes, or [`UNKNOWN`], if that can be told at a glance.
    #[inline(always)]
    pub fn id_of_character(&self, character: &[u8; 3]) -> Option<TokenId> {
        self.characters.id(character)
    }

    /// `None` if the number is no id.
    #[inline(always)]
    pub(super) fn cell(&self, id: TokenId) -> Option<&Cell> {
        ((id as usize) < self.len()).then(|| self.spellings.cell(id))
    }

    /// Asks for a token's cell, ahead of reading it. The id need not be that of a token.
    #[inline(always)]
    pub fn prefetch(&self, id: TokenId) {
        self.cell(id).inspect(|&cell| prefetch_one(cell));
    }

    /// Whether the token of this id comes before `other` in byte order.
    #[inline(always)]
    pub fn sorts_before(&self, id: TokenId, other: &[u8]) -> bool {
        let starts = [halves(self.spellings.cell(id))[0], word_at(other, 0)];
        let [start, other_start] = starts.map(u64::swap_bytes);
        if start == other_start {
            self.token(id) < other
        } else {
            start < other_start
        }
    }

    /// Whether the token of the first id comes before that of the second in byte order.
    #[inline(always)]
    pub fn are_in_order(&self, first: TokenId, second: TokenId) -> bool {
        let start_of = |id| halves(self.spellings.cell(id))[0].swap_bytes();
        start_of(first) < start_of(second) || self.token(first) < self.token(second)
    }

    /// Appends a token to `gram`.
    #[inline(always)]
    pub fn spell(&self, id: TokenId, gram: &mut Vec<u8>) {
        let cell = self.spellings.cell(id);
        let len = usize::from(cell[SHORT_BYTES]);
        if len > SHORT_BYTES {
            return gram.extend_from_slice(self.token(id));
        }
        // Copying the whole cell and cutting back is quicker than copying `len` bytes.
        let end = gram.len() + len;
        gram.extend_from_slice(cell);
        gram.truncate(end);
    }

    /// Frees some pages of a vocabulary that nobody will read again. False if there were none.
    pub(super) fn release_some(&mut self) -> bool {
        const PAGES: usize = 512;
        self.spellings.len = 0;
        let Spellings { cells, text, .. } = &mut self.spellings;
        let had_pages = !cells.is_empty() || !text.is_empty();
        for pages in [cells, text] {
            pages.truncate(pages.len().saturating_sub(PAGES));
        }
        // It has one segment for every four pages of cells, so it is gone before they are.
        self.index.release(PAGES / 2);
        had_pages
    }

    /// Adds a token that is not there, unless it is too long or the vocabulary is full.
    pub fn add(&mut self, token: &[u8]) -> Option<TokenId> {
        debug_assert_eq!(self.id(token), UNKNOWN);
        if token.len() > MAX_TOKEN_BYTES || self.len() == MAX_TOKENS {
            return None;
        }
        let id = self.len() as TokenId;
        let mut copied = self.spellings.push(token) + self.characters.insert(token, id);
        copied += self.index.insert(id, |id| {
            let cell = self.spellings.cell(id);
            match usize::from(cell[SHORT_BYTES]) {
                ..=SHORT_BYTES => hash_short(self.seeds, halves(cell)),
                _ => hash_long(self.seeds, self.spellings.token(id)),
            }
        });
        self.copied_bytes += copied as u64;
        Some(id)
    }
}

impl Spellings {
    #[inline(always)]
    fn cell(&self, id: TokenId) -> &Cell {
        let (page, index) = (id / CELLS_PER_PAGE as u32, id % CELLS_PER_PAGE as u32);
        &self.cells[page as usize][FIRST_CELL..PAGE_BYTES]
            .as_chunks()
            .0[index as usize]
    }

    #[inline(always)]
    fn token(&self, id: TokenId) -> &[u8] {
        let cell = self.cell(id);
        let len = usize::from(cell[SHORT_BYTES]);
        if len <= SHORT_BYTES {
            return &cell[..len];
        }
        let place = halves(cell)[1];
        &self.text[place as u32 as usize][usize::from((place >> 32) as u16)..][..len]
    }

    /// Returns how many bytes had to be copied because a snapshot shared them.
    fn push(&mut self, token: &[u8]) -> usize {
        let mut copied = 0;
        let cell = if token.len() <= SHORT_BYTES {
            short_cell(sixteen_at(token, 0), token.len())
        } else {
            if self.text_used + token.len() > PAGE_BYTES {
                self.text.push(Block::zeroed(PAGE_BYTES));
                self.text_used = 0;
            }
            let place = (self.text.len() - 1) as u64 | (self.text_used as u64) << 32;
            copied += write_last(&mut self.text, self.text_used, token);
            self.text_used += token.len();
            [word_at(token, 0), place | (token.len() as u64) << 56]
        };
        let index = self.len % CELLS_PER_PAGE;
        if index == 0 {
            self.cells.push(Block::zeroed(PAGE_BYTES));
        }
        self.len += 1;
        let cell = cell.map(u64::to_le_bytes);
        copied
            + write_last(
                &mut self.cells,
                FIRST_CELL + index * CELL_BYTES,
                cell.as_flattened(),
            )
    }
}

/// Writes into the last page, and returns how many bytes were copied to unshare it.
fn write_last(pages: &mut [Block], offset: usize, bytes: &[u8]) -> usize {
    let page = pages.last_mut().expect("a page is added before its use");
    let copied = page.unshare();
    page.bytes_mut()[offset..offset + bytes.len()].copy_from_slice(bytes);
    copied
}

#[inline(always)]
pub(super) fn halves(cell: &Cell) -> [u64; 2] {
    [0, 8].map(|at| u64::from_le_bytes(array_at(cell, at)))
}

/// The halves of the cell of a token that is the first `len` bytes of `start`.
#[inline(always)]
pub(super) fn short_cell(start: u128, len: usize) -> [u64; 2] {
    let token = start & first_bytes(len);
    [token as u64, (token >> 64) as u64 | (len as u64) << 56]
}

#[inline(always)]
pub(super) fn hash_short(seeds: [u64; 2], [low, high]: [u64; 2]) -> u64 {
    // One product leaves the low bits of short tokens too much alike, so it is mixed once more.
    mix(mix(low ^ seeds[0], high ^ seeds[1]), 0x9e37_79b9_7f4a_7c15)
}

pub(super) fn hash_long(seeds: [u64; 2], token: &[u8]) -> u64 {
    let words = (0..token.len()).step_by(8).map(|at| word_at(token, at));
    words.fold(token.len() as u64, |hash, word| {
        hash_short(seeds, [word, hash])
    })
}

/// Both halves of a product, so that every bit of the factors bears on every bit of the outcome.
#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}
