//! Which grams a table takes, and the form in which it stores them.

use std::borrow::Cow;

use ngram_store::chunk::Chunk;
use ngram_store::limits::check_gram;
use ngram_store::{Schema, Tokens, ValueKind, shard};

use crate::error::{Error, Result, quoted};

/// A packed table's place among the shards of a larger one.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

impl Shard {
    pub fn new(index: i64, count: i64) -> Result<Self> {
        let count = shard::check_count(count)?;
        match u16::try_from(index) {
            Ok(index) if index < count => Ok(Self { index, count }),
            _ => Err(Error::new(format_args!(
                "SHARD index must be from 0 to {}, not {index}",
                count - 1
            ))),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Scope {
    pub schema: Schema,
    pub shard: Option<Shard>,
}

impl Scope {
    /// Checks a client's gram, and gives what is stored for it.
    #[inline]
    pub fn admit<'a>(&self, gram: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        check_gram(gram)?;
        let stored = self.schema.stored(gram);
        self.check_route(&stored).map(|()| stored)
    }

    /// The same for many grams, in place. `ids` keeps their ids if the table stores those.
    #[inline]
    pub fn admit_all<'a, 'b: 'a>(
        &self,
        grams: impl Iterator<Item = &'a mut &'b [u8]>,
        ids: &'b mut Vec<Cow<'b, [u8]>>,
    ) -> Result<()> {
        if self.schema.ids.is_none() {
            return grams
                .into_iter()
                .try_for_each(|gram| self.admit_stored(gram));
        }
        let grams: Vec<_> = grams.collect();
        *ids = grams
            .iter()
            .map(|gram| self.admit(gram))
            .collect::<Result<_>>()?;
        for (gram, id) in grams.into_iter().zip(ids) {
            *gram = id;
        }
        Ok(())
    }

    /// Checks a gram that is already in its stored form.
    #[inline]
    pub fn admit_stored(&self, stored: &[u8]) -> Result<()> {
        check_gram(stored)?;
        self.check_route(stored)
    }

    pub fn admit_chunk(&self, chunk: &Chunk) -> Result<()> {
        self.schema.check_accepts(&chunk.schema())?;
        if self.shard.is_none() {
            return Ok(());
        }
        chunk
            .entries()
            .try_for_each(|entry| self.check_route(entry.gram))
    }

    /// Refuses a gram of another shard, so that a client's mistake never reads as "absent".
    #[inline]
    pub fn check_route(&self, stored: &[u8]) -> Result<()> {
        let Some(Shard { index, count }) = self.shard else {
            return Ok(());
        };
        let owner = shard::route(&self.schema, stored, count);
        if owner != index {
            let message = format_args!(
                "{} belongs to shard {owner} of {count}, and this is shard {index}",
                quoted(stored)
            );
            return Err(Error::with_code("WRONGSHARD", message));
        }
        Ok(())
    }

    /// The tokens of a table that can answer language commands.
    pub fn tokens(&self) -> Result<Tokens> {
        let tokens = self
            .schema
            .tokens
            .filter(|_| self.schema.values == ValueKind::Int);
        Ok(tokens.ok_or(ngram_store::Error::NeedsTokens)?)
    }

    /// The same for a command that reads or writes grams with many different first tokens.
    pub fn tokens_of_whole_table(&self) -> Result<Tokens> {
        if self.shard.is_some() {
            let message = "a text's grams lie in several shards; \
                           the ngram tool and the Python client count and score across them";
            return Err(Error::with_code("WRONGSHARD", message));
        }
        self.tokens()
    }
}
