//! What a table has learnt about its own text, and needs in order to read its buckets: a
//! vocabulary for token rows, and codebooks for byte rows.
//!
//! A lexicon only grows, so nothing that it has coded ever has to be written again. To shed what is
//! no longer used, a compaction starts a second lexicon, moves the buckets over a few at a time, and
//! then drops the first. Each bucket names its own by a [`Generation`].

mod characters;
mod codebook;
mod index;
mod lookups;
mod shelf;
mod sightings;
mod vocabulary;

pub use codebook::{Coder, ESCAPE};
pub use lookups::{Lookups, MOST_LOOKUPS};
pub use shelf::{Shelf, Training};
pub use vocabulary::{MAX_TOKENS, TokenId, UNKNOWN, Vocabulary};

use triomphe::Arc;

use self::sightings::Sightings;

/// A table of fewer entries would not win back the first pages of a vocabulary.
const LEAST_ENTRIES_FOR_IDS: u64 = 8192;

/// Which of a table's two lexicons: 0 or 1.
pub type Generation = usize;

#[derive(Clone, Default)]
pub struct Lexicon {
    pub shelf: Shelf,
    vocabulary: Option<Arc<Vocabulary>>,
    /// What that takes. Every write asks, so it is worked out only when it changes.
    vocabulary_bytes: usize,
    /// `None` while the table is too small for a vocabulary.
    sightings: Option<Sightings>,
    /// How many entries the table had when it last said.
    entries: u64,
}

impl Lexicon {
    pub const EMPTY: Self = Self {
        shelf: Shelf::EMPTY,
        vocabulary: None,
        vocabulary_bytes: 0,
        sightings: None,
        entries: 0,
    };

    /// A lexicon with no tokens, to take over from this one in a table of this many entries.
    pub fn successor(&self, entries: u64) -> Self {
        let mut lexicon = Self {
            shelf: self.shelf.handed_on(entries),
            ..Self::EMPTY
        };
        lexicon.grow_with(entries);
        lexicon
    }

    /// Lets the lexicon know how many entries the table has.
    pub fn grow_with(&mut self, entries: u64) {
        self.entries = entries;
        let bytes = Sightings::bytes_for(entries);
        if entries >= LEAST_ENTRIES_FOR_IDS && self.sightings_bytes() < bytes {
            self.sightings = Some(Sightings::new(bytes));
        }
    }

    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// Whether the table is large enough for token rows.
    pub fn may_have_ids(&self) -> bool {
        self.sightings.is_some() || self.vocabulary.is_some()
    }

    #[inline(always)]
    fn sightings_bytes(&self) -> usize {
        self.sightings.as_ref().map_or(0, Sightings::heap_bytes)
    }

    /// Whether nothing has been learnt, so that every bucket can be read without it.
    pub fn is_empty(&self) -> bool {
        self.vocabulary.is_none() && self.shelf.len() == 0
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        self.shelf.heap_bytes() + self.vocabulary_bytes + self.sightings_bytes()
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
            UNKNOWN => self.add(token),
            id => Some(id),
        }
    }

    /// The token's id, which it is given now if it has none and has come before.
    #[inline]
    pub fn sight(&mut self, token: &[u8]) -> Option<TokenId> {
        match self.vocabulary().id(token) {
            UNKNOWN => self
                .sightings
                .as_mut()?
                .has_repeated(token)
                .then(|| self.add(token))?,
            id => Some(id),
        }
    }

    fn add(&mut self, token: &[u8]) -> Option<TokenId> {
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

    /// Frees a part of a lexicon that no bucket needs. False once the rest is quick to drop.
    pub fn release_some(&mut self) -> bool {
        let unshared = self.vocabulary.as_mut().and_then(Arc::get_mut);
        unshared.is_some_and(Vocabulary::release_some)
    }
}

/// A table's lexicons. The one that is not current is empty, except during a compaction.
#[derive(Clone, Default)]
pub struct Lexicons {
    pub by_generation: [Lexicon; 2],
    /// The one that new buckets are written with.
    pub current: Generation,
    /// Such a table's buckets are packed to suit its records.
    pub are_of_frozen_model: bool,
}

impl Lexicons {
    pub const EMPTY: Self = Self {
        by_generation: [Lexicon::EMPTY; 2],
        current: 0,
        are_of_frozen_model: false,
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
