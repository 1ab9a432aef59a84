//! Who belongs to whom in a stream of grams in byte order.
//!
//! A gram's context is a prefix of it, so it has gone by, and all that came since starts with it too.
//! A stack of the current gram's prefixes therefore holds its context. With the bytes of every gram
//! reversed, the same stack holds its suffix.

use ngram_store::common_prefix;
use ngram_store::model::Model;

use crate::error::quote;
use crate::{Error, Result};

/// Something kept for each key that is a prefix of the current one, in a stream of ascending keys.
pub struct Prefixes<T> {
    key: Vec<u8>,
    /// Each prefix's length, shortest first.
    kept: Vec<(usize, T)>,
}

impl<T> Default for Prefixes<T> {
    fn default() -> Self {
        Self {
            key: Vec::new(),
            kept: Vec::new(),
        }
    }
}

impl<T> Prefixes<T> {
    /// Makes `key` the current one.
    #[inline]
    pub fn move_to(&mut self, key: &[u8]) {
        let shared = self.shared_with(key);
        while self.pop_longer_than(shared).is_some() {}
        key.clone_into(&mut self.key);
    }

    /// How many bytes a key shares with the current one.
    #[inline]
    pub fn shared_with(&self, key: &[u8]) -> usize {
        common_prefix(&self.key, key)
    }

    /// Takes out the longest prefix, with its length, if that is more than `len`.
    #[inline]
    pub fn pop_longer_than(&mut self, len: usize) -> Option<(usize, T)> {
        self.kept.pop_if(|(kept_len, _)| *kept_len > len)
    }

    /// The current key.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// What was kept for the current key's first `len` bytes.
    #[inline]
    pub fn get(&mut self, len: usize) -> Option<&mut T> {
        let found = self.kept.iter_mut().rfind(|(kept_len, _)| *kept_len == len);
        found.map(|(_, kept)| kept)
    }

    /// Keeps something for the current key.
    #[inline]
    pub fn keep(&mut self, value: T) {
        self.kept.push((self.key.len(), value));
    }
}

/// Gathers each context's continuations, which are its *children*. Those of the empty context are the
/// unigrams. So it holds at most the vocabulary for each prefix of the current gram.
pub struct Families<T> {
    model: Model,
    open: Prefixes<(T, Children<T>)>,
    unigrams: Children<T>,
    /// Emptied lists, kept for their memory.
    spare: Vec<Children<T>>,
}

pub struct Children<T> {
    pub values: Vec<T>,
    /// What each has after its context, end to end.
    tails: Vec<u8>,
    ends: Vec<usize>,
    gram: Vec<u8>,
}

impl<T> Default for Children<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            tails: Vec::new(),
            ends: Vec::new(),
            gram: Vec::new(),
        }
    }
}

impl<T> Children<T> {
    /// Hands over each one's gram and value.
    #[inline]
    pub fn try_for_each(
        &mut self,
        context: &[u8],
        mut each: impl FnMut(&[u8], &T) -> Result<()>,
    ) -> Result<()> {
        let mut start = 0;
        for (value, &end) in self.values.iter().zip(&self.ends) {
            context.clone_into(&mut self.gram);
            self.gram
                .extend_from_slice(&self.tails[std::mem::replace(&mut start, end)..end]);
            each(&self.gram, value)?;
        }
        Ok(())
    }
}

impl<T> Families<T> {
    pub fn new(model: Model) -> Self {
        Self {
            model,
            open: Prefixes::default(),
            unigrams: Children::default(),
            spare: Vec::new(),
        }
    }

    /// Takes the next gram. `close` gets each earlier gram that can have no more children, with its
    /// value and those children. The value that it leaves is the one that its own context sees.
    #[inline]
    pub fn push(
        &mut self,
        gram: &[u8],
        value: T,
        close: impl FnMut(&[u8], &mut T, &mut Children<T>) -> Result<()>,
    ) -> Result<()> {
        self.close_longer_than(self.open.shared_with(gram), close)?;
        self.open.move_to(gram);
        self.open
            .keep((value, self.spare.pop().unwrap_or_default()));
        Ok(())
    }

    /// Closes the last grams, and returns the unigrams.
    pub fn finish(
        mut self,
        close: impl FnMut(&[u8], &mut T, &mut Children<T>) -> Result<()>,
    ) -> Result<Children<T>> {
        self.close_longer_than(0, close).map(|()| self.unigrams)
    }

    #[inline]
    fn close_longer_than(
        &mut self,
        shared: usize,
        mut close: impl FnMut(&[u8], &mut T, &mut Children<T>) -> Result<()>,
    ) -> Result<()> {
        while let Some((len, (mut value, mut children))) = self.open.pop_longer_than(shared) {
            let Prefixes { key, kept } = &mut self.open;
            let gram = &key[..len];
            close(gram, &mut value, &mut children)?;
            let context = self.model.context(gram).len();
            let siblings = match kept.iter_mut().rfind(|(len, _)| *len == context) {
                Some((_, (_, siblings))) => siblings,
                None if context == 0 => &mut self.unigrams,
                None => return Err(lacks_part(gram)),
            };
            siblings.values.push(value);
            siblings.tails.extend_from_slice(&gram[context..]);
            siblings.ends.push(siblings.tails.len());
            children.values.clear();
            children.tails.clear();
            children.ends.clear();
            self.spare.push(children);
        }
        Ok(())
    }
}

/// Only chunks that no corpus gives lead to this.
pub fn lacks_part(gram: &[u8]) -> Error {
    Error::Model(format!(
        "the model has {}, and lacks a shorter gram within it; build the model again",
        quote(gram)
    ))
}

/// Sets `key` to a gram's bytes, last first.
#[inline]
pub fn reverse_into<'k>(gram: &[u8], key: &'k mut Vec<u8>) -> &'k [u8] {
    key.clear();
    key.extend(gram.iter().rev());
    key
}
