//! Cuts sentences into windows, the keys that a model is built from.
//!
//! ```text
//! window: the longest gram that starts at a token, with a joiner after each token | tab | the token before
//!
//! <s> to be </s>, at order 3:   "<s> to be \t"   "to be </s> \t<s>"   "be </s> \tto"   "</s> \tbe"
//! ```
//!
//! Once windows are sorted, all those that begin with one gram are neighbours. They tell its count,
//! its continuations and the tokens that were seen before it, which is all that a model keeps.

use ngram_store::Value;
use ngram_store::limits::MAX_GRAM_BYTES;
use ngram_store::model::Model;

use crate::error::quote;
use crate::sort::{Batch, MAX_KEY_BYTES};
use crate::{Error, Result};

/// What ends a window's gram. It is whitespace, so no token holds it.
pub const SEPARATOR: u8 = b'\t';

/// One sentence at a time, in buffers that the next one reuses.
#[derive(Default)]
pub struct Sentence {
    /// The tokens, markers included, each followed by a joiner.
    joined: Vec<u8>,
    /// Where each token starts, and then where one more would.
    starts: Vec<u32>,
    window: Vec<u8>,
}

impl Sentence {
    /// Takes a text, and refuses all that `NGRAM.COUNT` would but its length.
    pub fn split(&mut self, model: Model, text: &[u8]) -> Result<()> {
        let Self { joined, starts, .. } = self;
        joined.clear();
        starts.clear();
        starts.push(0);
        let mut push = |token: &[u8]| {
            joined.extend_from_slice(token);
            joined.extend(model.tokens.joiner().first());
            starts.push(joined.len() as u32);
        };
        push(model.tokens.start_marker());
        for token in model.tokens.split(text) {
            model.check_learnable(token)?;
            push(token);
        }
        push(model.tokens.end_marker());
        self.check_lengths(model)
    }

    /// Whether the markers are all that there is.
    pub fn is_empty(&self) -> bool {
        self.len() == 2
    }

    pub fn push_windows(&mut self, model: Model, batch: &mut Batch) -> Result<()> {
        let mut window = std::mem::take(&mut self.window);
        let mut push = |gram: &[u8], before: &[u8], count| {
            window.clear();
            window.extend_from_slice(gram);
            window.push(SEPARATOR);
            window.extend_from_slice(before);
            batch.push(&window, Value::Int(count))
        };
        let mut before: &[u8] = &[];
        for first in 0..self.len() {
            let gram = self.tokens(first, model.order);
            if gram.len() + 1 + before.len() <= MAX_KEY_BYTES {
                push(gram, before, 1)?;
            } else {
                // That is too long for a key. But the longest gram needs no token before it, and
                // the shorter ones fit with theirs, so two windows can share the work.
                push(gram, &[], 1)?;
                push(self.tokens(first, model.order - 1), before, 0)?;
            }
            let token = self.tokens(first, 1);
            before = &token[..token.len() - model.tokens.joiner().len()];
        }
        self.window = window;
        Ok(())
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Up to `most` tokens from `first` on, each with its joiner.
    #[inline]
    fn tokens(&self, first: usize, most: usize) -> &[u8] {
        let end = self.starts[self.len().min(first + most)];
        &self.joined[self.starts[first] as usize..end as usize]
    }

    fn check_lengths(&self, model: Model) -> Result<()> {
        let limit = MAX_GRAM_BYTES + model.tokens.joiner().len();
        if self.joined.len() <= limit {
            return Ok(());
        }
        let mut grams = (0..self.len()).map(|first| self.tokens(first, model.order));
        match grams.find(|gram| gram.len() > limit) {
            None => Ok(()),
            Some(gram) => Err(Error::Sentence(format!(
                "the gram {} is longer than the limit of {MAX_GRAM_BYTES} bytes; for text without \
                 spaces pass --tokens chars, or leave such lines out with --skip-bad-lines",
                quote(gram)
            ))),
        }
    }
}
