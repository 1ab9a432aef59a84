//! Reading a table of either layout. A read hides expired entries and removes nothing, so it is
//! safe on a replica and during a pause.

use ngram_store::{NO_CLOCK, PackedTable, Schema, Value};

use super::{Kind, Scope, refuse_hashes, refuse_sharded};
use crate::error::{Error, Result};
use crate::hashes::{Hashes, Walk};
use crate::host::{self, Call};
use crate::table::cursor;

/// A table that is open for reading. Its methods take grams as [`Scope::admit`] gives them.
pub struct Reader<'a> {
    pub scope: Scope,
    source: Source<'a>,
}

enum Source<'a> {
    Packed { table: &'a PackedTable, now: u64 },
    Hashes(Hashes<'a>),
}

/// Opens the call's key. A missing one reads as an empty table.
#[inline]
pub fn read<T>(call: &Call, body: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
    let mut key = call.ctx.open(call.key());
    let empty;
    let (scope, source) = match key.table()?.map(|table| &table.kind) {
        Some(Kind::Packed(packed)) => {
            let table = &packed.entries;
            let now = table.earliest_deadline().map_or(NO_CLOCK, |_| host::now());
            (packed.scope(), Source::Packed { table, now })
        }
        Some(Kind::Hashes(buckets)) => (
            buckets.scope(),
            Source::Hashes(Hashes::open(call, buckets)?),
        ),
        Some(Kind::Sharded { shards, .. }) => return refuse_sharded(*shards),
        None => {
            empty = PackedTable::new(Schema::default());
            (
                Scope::default(),
                Source::Packed {
                    table: &empty,
                    now: NO_CLOCK,
                },
            )
        }
    };
    body(&Reader { scope, source })
}

impl Reader<'_> {
    /// The packed table, and the time by which to hide its entries.
    pub fn packed(&self) -> Result<(&PackedTable, u64)> {
        match self.source {
            Source::Packed { table, now } => Ok((table, now)),
            Source::Hashes(_) => refuse_hashes(),
        }
    }

    pub fn len(&self) -> Result<u64> {
        match self.source {
            Source::Packed { table, .. } => Ok(table.len()),
            Source::Hashes(_) => Err(Error::new(
                "a HASHES table keeps no count of its entries, since other clients may write its \
                 buckets; `ngram info` counts them by scanning",
            )),
        }
    }

    #[inline]
    pub fn get(&self, gram: &[u8], reply: impl FnOnce(Option<Value>)) -> Result<()> {
        match &self.source {
            Source::Packed { table, now } => reply(table.get(gram, *now).map(|entry| entry.value)),
            Source::Hashes(hashes) => hashes.get_many(&[gram], |values| reply(values[0]))?,
        }
        Ok(())
    }

    /// Calls `start` once nothing can fail any more, and then `each` for every gram in order.
    #[inline]
    pub fn get_many(
        &self,
        grams: &[&[u8]],
        start: impl FnOnce(),
        mut each: impl FnMut(Option<Value>),
    ) -> Result<()> {
        match &self.source {
            Source::Packed { table, now } => {
                start();
                table.get_many(grams, *now, |entry| each(entry.map(|entry| entry.value)));
                Ok(())
            }
            Source::Hashes(hashes) => hashes.get_many(grams, |values| {
                start();
                values.iter().copied().for_each(each);
            }),
        }
    }

    /// An entry's deadline, if there is such an entry.
    pub fn deadline(&self, gram: &[u8]) -> Result<Option<Option<u64>>> {
        match &self.source {
            Source::Packed { table, now } => Ok(table.get(gram, *now).map(|entry| entry.deadline)),
            Source::Hashes(hashes) => hashes.deadline(gram),
        }
    }

    /// Visits about `count` entries that start with `prefix`, and returns the next cursor.
    pub fn scan(
        &self,
        cursor: &[u8],
        prefix: &[u8],
        count: usize,
        mut each: impl FnMut(&[u8], Value),
    ) -> Result<String> {
        match &self.source {
            Source::Packed { table, now } => {
                let from = cursor::to_gram(cursor)?;
                let next = table.scan(&from, prefix, count, *now, |entry| {
                    each(entry.gram, entry.value);
                    std::ops::ControlFlow::Continue(())
                });
                Ok(cursor::from_gram(next))
            }
            Source::Hashes(hashes) => {
                let mut walk = Walk::from_cursor(cursor).ok_or_else(cursor::invalid)?;
                hashes.scan(&mut walk, prefix, count, each)?;
                Ok(walk.to_cursor())
            }
        }
    }

    /// The next cursor, and one chunk.
    pub fn dump(&self, cursor: &[u8]) -> Result<(String, Vec<u8>)> {
        match &self.source {
            Source::Packed { table, now } => {
                let (chunk, next) = table.dump(&cursor::to_gram(cursor)?, *now);
                Ok((cursor::from_gram(next), chunk))
            }
            Source::Hashes(hashes) => {
                let mut walk = Walk::from_cursor(cursor).ok_or_else(cursor::invalid)?;
                let chunk = hashes.dump(&mut walk)?;
                Ok((walk.to_cursor(), chunk))
            }
        }
    }
}
