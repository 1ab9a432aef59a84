//! What a table has learnt about its own text, and needs in order to read its buckets: a
//! vocabulary for token rows, and codebooks for byte rows.
//!
//! A lexicon only grows, so nothing that it has coded ever has to be written again. To shed what is
//! no longer used, a table starts a second lexicon, moves its buckets over a few at a time, and
//! then drops the first. Each bucket names its own by a [`Generation`].

mod characters;
mod codebook;
mod index;
mod lookups;
mod shelf;
mod vocabulary;

pub use codebook::{Coder, ESCAPE};
pub use lookups::Lookups;
pub use shelf::Shelf;
pub use vocabulary::{MAX_TOKEN_BYTES, MAX_TOKENS, TokenId, UNKNOWN, Vocabulary};

use triomphe::Arc;

/// What a vocabulary takes when it has one token: a page of each kind.
const LEAST_VOCABULARY_BYTES: isize = 12 << 10;
/// Savings past this are not kept for later, so that a table which has done well on text does not
/// go on to spend it all on keys whose tokens never repeat.
const MOST_CREDIT: isize = 1 << 20;
const MOST_DEBT: isize = 32 << 10;
/// A new table may stake a quarter of its size on a vocabulary until it has this many bytes, and
/// one part in 128 from then on.
const YOUNG_BYTES: usize = 256 << 10;

/// From this size, any saving on each row is worth a vocabulary. Tests reach it early, so that their
/// small tables have token rows with every kind of value.
const LARGE_BYTES: usize = if cfg!(test) { 64 << 10 } else { 8 << 20 };

/// Which of a table's two lexicons: 0 or 1.
pub type Generation = usize;

#[derive(Clone, Default)]
pub struct Lexicon {
    pub shelf: Shelf,
    vocabulary: Option<Arc<Vocabulary>>,
    /// What that takes. Every write asks, so it is worked out only when it changes.
    vocabulary_bytes: usize,
    /// How many bytes may still be spent on new tokens in the hope that they come again. A token
    /// costs more than it saves the first time, so without this no vocabulary would ever start.
    credit: isize,
    /// The size of the byte rows that have earned credit so far.
    staked_on: usize,
}

impl Lexicon {
    pub const EMPTY: Self = Self {
        shelf: Shelf::EMPTY,
        vocabulary: None,
        vocabulary_bytes: 0,
        credit: 0,
        staked_on: 0,
    };

    /// A lexicon to take over from this one, in a table of `table_bytes`. It has only the tokens
    /// of these ids, in this order.
    pub fn successor(&self, table_bytes: usize, first_ids: &[TokenId]) -> Self {
        let mut successor = Self::default();
        // A vocabulary that has not paid for itself has no credit left to hand on.
        successor.earn(
            self.credit
                .clamp(0, self.vocabulary_bytes.min(table_bytes / 2) as isize),
        );
        if successor.has_or_affords_vocabulary() {
            for &id in first_ids {
                successor.adopt(self.vocabulary().token(id));
            }
        }
        successor
    }

    /// Whether nothing has been learnt, so that every bucket can be read without it.
    pub fn is_empty(&self) -> bool {
        self.vocabulary.is_none() && self.shelf.len() == 0
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.shelf.heap_bytes() + self.vocabulary_bytes
    }

    /// What a snapshot may go on holding if the table drops this lexicon.
    pub fn shared_bytes(&self) -> usize {
        let is_shared = (self.vocabulary.as_ref()).is_some_and(|shared| !shared.is_unique());
        usize::from(is_shared) * self.heap_bytes()
    }

    #[inline(always)]
    pub fn vocabulary(&self) -> &Vocabulary {
        static NO_TOKENS: Vocabulary = Vocabulary::EMPTY;
        self.vocabulary.as_deref().unwrap_or(&NO_TOKENS)
    }

    /// The token's id, which it is given now if it has none. `None` if the token is too long or
    /// the vocabulary is full.
    #[inline(always)]
    pub fn intern(&mut self, token: &[u8]) -> Option<TokenId> {
        match self.vocabulary().id(token) {
            UNKNOWN => {
                // Most of what a token saves is still to come, so only half of its cost is due now.
                self.credit -= Vocabulary::cost_of(token) as isize / 2;
                self.adopt(token)
            }
            id => Some(id),
        }
    }

    /// Adds a token that is not there and has shown its worth, so that it costs no credit.
    pub fn adopt(&mut self, token: &[u8]) -> Option<TokenId> {
        let shared = (self.vocabulary).get_or_insert_with(|| Arc::new(Vocabulary::new()));
        let copied = match shared.is_unique() {
            true => 0,
            false => shared.directory_bytes(),
        };
        let vocabulary = Arc::make_mut(shared);
        vocabulary.copied_bytes += copied as u64;
        let id = vocabulary.add(token);
        self.vocabulary_bytes = vocabulary.heap_bytes();
        id
    }

    /// Whether token rows can be written at all: there is a vocabulary, or credit to start one.
    pub fn has_or_affords_vocabulary(&self) -> bool {
        self.vocabulary.is_some() || self.credit >= LEAST_VOCABULARY_BYTES
    }

    /// Whether new tokens may be added before they have shown their worth.
    #[inline]
    pub fn has_credit(&self) -> bool {
        self.credit > 0
    }

    /// Whether new tokens have lately cost far more than they saved.
    pub fn is_deep_in_debt(&self) -> bool {
        self.credit < -MOST_DEBT
    }

    /// Whether token rows of this cost are clearly better than byte rows of that one. A small saving
    /// on each row pays for a vocabulary only in a large table.
    pub fn is_clear_gain(&self, token_rows: usize, byte_rows: usize) -> bool {
        4 * token_rows <= 3 * byte_rows || self.staked_on > LARGE_BYTES
    }

    /// Notes that token rows took this many bytes fewer than byte rows would have.
    #[inline]
    pub fn earn(&mut self, saved_bytes: isize) {
        self.credit = MOST_CREDIT.min(self.credit + saved_bytes);
    }

    /// Notes that the table has grown by this many bytes of byte rows.
    #[inline]
    pub fn stake_on(&mut self, bytes: usize) {
        let share = if self.staked_on < YOUNG_BYTES { 4 } else { 128 };
        let before = self.staked_on / share;
        self.staked_on += bytes;
        self.earn((self.staked_on / share - before) as isize);
    }
}

/// A table's lexicons. The one that is not current is empty, except during a renewal.
#[derive(Clone, Default)]
pub struct Lexicons {
    pub by_generation: [Lexicon; 2],
    /// The one that new buckets are written with.
    pub current: Generation,
}

impl Lexicons {
    pub const EMPTY: Self = Self {
        by_generation: [Lexicon::EMPTY; 2],
        current: 0,
    };

    #[inline(always)]
    pub fn current(&self) -> &Lexicon {
        &self.by_generation[self.current]
    }

    #[inline(always)]
    pub fn current_mut(&mut self) -> &mut Lexicon {
        &mut self.by_generation[self.current]
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.by_generation.iter().map(Lexicon::heap_bytes).sum()
    }

    /// How many bytes of the vocabularies have been copied because a snapshot shared them.
    pub fn copied_bytes(&self) -> u64 {
        let lexicons = self.by_generation.iter();
        lexicons.map(|each| each.vocabulary().copied_bytes).sum()
    }
}
