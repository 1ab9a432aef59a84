//! Tokens that are looked up together. A lookup reads the index and then a cell, and for a rare
//! token both miss the cache. Here each step is taken for all the tokens before the next, so that
//! the misses overlap.

use std::ops::Range;

use super::vocabulary::{
    SHORT_BYTES, TokenId, UNKNOWN, Vocabulary, hash_long, hash_short, short_cell,
};

pub struct Lookups<'a> {
    ids: Vec<TokenId>,
    /// The tokens whose ids are still to be found: with their cells, or, if too long, their bytes.
    short: Vec<Sought<'a, [u64; 2]>>,
    long: Vec<Sought<'a, &'a [u8]>>,
}

struct Sought<'a, T> {
    vocabulary: &'a Vocabulary,
    hash: u64,
    /// Its place among the ids.
    number: usize,
    token: T,
}

impl<'a> Lookups<'a> {
    #[inline(always)]
    pub fn with_capacity(tokens: usize) -> Self {
        Self {
            ids: Vec::with_capacity(tokens),
            short: Vec::with_capacity(tokens),
            long: Vec::new(),
        }
    }

    /// Adds a gram's token at `span`.
    #[inline(always)]
    pub fn push(&mut self, vocabulary: &'a Vocabulary, gram: &'a [u8], span: Range<usize>) {
        let (start, token, number) = (span.start, &gram[span], self.ids.len());
        if let Some(id) = vocabulary.characters.id(token) {
            return self.ids.push(id);
        }
        self.ids.push(UNKNOWN);
        if token.len() > SHORT_BYTES {
            let hash = hash_long(vocabulary.seeds, token);
            vocabulary.index.prefetch(hash);
            return self.long.push(Sought {
                vocabulary,
                hash,
                number,
                token,
            });
        }
        let token = short_cell(gram, start, token.len());
        let hash = hash_short(vocabulary.seeds, token);
        vocabulary.index.prefetch(hash);
        self.short.push(Sought {
            vocabulary,
            hash,
            number,
            token,
        });
    }

    /// The id of each token, in order, or [`UNKNOWN`].
    pub fn finish(self) -> Vec<TokenId> {
        let mut ids = self.ids;
        self.short.iter().for_each(|sought| sought.guess(&mut ids));
        self.long.iter().for_each(|sought| sought.guess(&mut ids));
        for Sought {
            vocabulary,
            number,
            token,
            ..
        } in self.short
        {
            if ids[number] != UNKNOWN && !vocabulary.has_cell(ids[number], token) {
                ids[number] = vocabulary.find_short(token);
            }
        }
        for Sought {
            vocabulary,
            number,
            token,
            ..
        } in self.long
        {
            if ids[number] != UNKNOWN && vocabulary.token(ids[number]) != token {
                ids[number] = vocabulary.find_long(token);
            }
        }
        ids
    }
}

impl<T> Sought<'_, T> {
    /// Takes the first id whose slot agrees with the hash, which is nearly always the right one,
    /// and asks for its cell.
    #[inline(always)]
    fn guess(&self, ids: &mut [TokenId]) {
        if let Some(id) = self.vocabulary.index.find(self.hash, |_| true) {
            self.vocabulary.prefetch(id);
            ids[self.number] = id;
        }
    }
}
