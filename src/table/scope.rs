//! Which grams a table takes, and the form in which it stores them.

use std::borrow::Cow;
use std::num::NonZeroU16;

use ngram_store::chunk::Chunk;
use ngram_store::limits::check_gram;
use ngram_store::{Schema, shard};

use crate::error::{Error, Result, quoted};

/// A packed table's place among the shards of a larger one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    pub index: u16,
    pub count: NonZeroU16,
}

impl Shard {
    pub fn new(index: i64, count: i64) -> Result<Self> {
        let count = shard::check_count(count)?;
        match (u16::try_from(index), NonZeroU16::new(count)) {
            (Ok(index), Some(count)) if index < count.get() => Ok(Self { index, count }),
            _ => Err(Error::new(format_args!(
                "SHARD index must be from 0 to {}, not {index}",
                count - 1
            ))),
        }
    }

    /// Refuses a key that is not this very shard. `found` is the shard that it holds, if any.
    #[inline]
    pub fn check_is(self, found: Option<Self>, key: &[u8]) -> Result<()> {
        if found == Some(self) {
            return Ok(());
        }
        let (key, Self { index, count }) = (quoted(key), self);
        let message =
            format!("{key} is not shard {index} of {count}; restore it, or load the table again");
        Err(Error::with_code("MISSINGSHARD", message))
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Scope {
    pub schema: Schema,
    pub shard: Option<Shard>,
}

impl Scope {
    /// The scope of a table that is no shard.
    pub fn whole(schema: Schema) -> Self {
        Self {
            schema,
            shard: None,
        }
    }

    /// Checks a client's gram, and gives what is stored for it.
    #[inline]
    pub fn admit<'a>(&self, gram: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        check_gram(gram)?;
        let stored = self.schema.stored(gram);
        self.check_route(&stored).map(|()| stored)
    }

    /// The same for many grams, which it lends to `body`.
    #[inline]
    pub fn with_stored<T>(
        &self,
        grams: &[&[u8]],
        body: impl FnOnce(&[&[u8]]) -> Result<T>,
    ) -> Result<T> {
        if self.schema.ids.is_none() {
            grams.iter().try_for_each(|gram| self.admit_stored(gram))?;
            return body(grams);
        }
        let ids: Vec<_> = grams
            .iter()
            .map(|gram| self.admit(gram))
            .collect::<Result<_>>()?;
        body(&ids.iter().map(|id| &**id).collect::<Vec<_>>())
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
        let owner = shard::route(&self.schema, stored, count.get());
        if owner != index {
            let message = format!(
                "{} belongs to shard {owner} of {count}, and this is shard {index}",
                quoted(stored)
            );
            return Err(Error::with_code("WRONGSHARD", message));
        }
        Ok(())
    }

    /// Refuses a shard, for a command that needs the grams of many different first tokens.
    pub fn check_is_whole(&self) -> Result<()> {
        if self.shard.is_some() {
            let message = "a text's grams lie in several shards; \
                           the ngram tool and the Python client count and score across them";
            return Err(Error::with_code("WRONGSHARD", message));
        }
        Ok(())
    }
}
