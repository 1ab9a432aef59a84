//! A table as the server describes it. Sharded or not, it is a list of parts that grams route to.

mod dump;
mod info;
mod movability;
#[allow(dead_code)]
mod pages;
mod ranking;
#[allow(dead_code)]
mod snapshot;
#[allow(dead_code)]
mod union;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use ngram_store::ids::Bits;
use ngram_store::{Schema, Tokens, ValueKind, limits, shard};
use redis::FromRedisValue;

pub use info::{Fields, Placement, TableStats};
pub use movability::warn_if_immovable;
#[allow(unused_imports)]
pub use snapshot::Snapshot;

use crate::output::Text;
use crate::server::{Failure, Request, Server, command, failure, parse};

/// Short enough not to hold the server up.
const GRAMS_PER_LOOKUP: usize = 500;

/// How often a read starts again on a table that keeps being replaced.
const READ_ATTEMPTS: usize = 8;

/// Answers from before and after this cannot go together, so the read must start again.
#[derive(Debug, thiserror::Error)]
#[error("{0} was replaced or changed as a whole while it was being read; try again")]
pub struct Replaced(String);

#[derive(Clone)]
pub struct Table {
    pub key: Vec<u8>,
    pub schema: Schema,
    pub layout: Placement,
}

impl Table {
    pub fn find(server: &mut Server, key: &[u8]) -> Result<Option<Self>> {
        // A missing key reads as an empty table, so NGRAM.INFO alone cannot tell.
        let exists: bool = server.call(Request::repeatable(&command("EXISTS", key)))?;
        let fields = match server.call(info_request(key)) {
            Err(error) if failure(&error).and_then(Failure::code) == Some("WRONGTYPE") => bail!(
                "the key {} holds something other than an ngram table (WRONGTYPE); choose another \
                 name",
                Text(key)
            ),
            fields => fields?,
        };
        exists.then(|| Self::from_info(key, &fields)).transpose()
    }

    pub fn open(server: &mut Server, key: &[u8]) -> Result<Self> {
        Self::find(server, key)?.with_context(|| {
            let name = Text(key);
            format!("there is no table {name}; check its name and the database in the URL")
        })
    }

    /// Opens a table for `read`, and does so again if that fails with [`Replaced`].
    #[allow(dead_code)]
    pub fn read<T>(
        server: &mut Server,
        key: &[u8],
        mut read: impl FnMut(&mut Server, Self) -> Result<T>,
    ) -> Result<T> {
        let mut attempts = 1..READ_ATTEMPTS;
        loop {
            match Self::open(server, key).and_then(|table| read(server, table)) {
                Err(error) if error.is::<Replaced>() && attempts.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    pub fn from_info(key: &[u8], fields: &Fields) -> Result<Self> {
        Ok(Self {
            key: key.to_vec(),
            schema: info::schema(fields)?,
            layout: info::layout(fields)?,
        })
    }

    /// The keys that take entry commands: the shards, or the table's own.
    pub fn parts(&self) -> &[Vec<u8>] {
        match &self.layout {
            Placement::Sharded { keys } => keys,
            _ => std::slice::from_ref(&self.key),
        }
    }

    pub fn shards(&self) -> Option<u16> {
        match &self.layout {
            Placement::Sharded { keys } => Some(keys.len() as u16),
            _ => None,
        }
    }

    pub fn is_hashes(&self) -> bool {
        matches!(self.layout, Placement::Hashes { .. })
    }

    /// Refuses a table that is not packed, or that holds bytes.
    pub fn check_has_numbers(&self, action: &str) -> Result<()> {
        ensure!(
            self.schema.values != ValueKind::Bytes,
            "{action} needs a table of numbers, and {self} holds bytes"
        );
        ensure!(
            !self.is_hashes(),
            "{action} needs a packed table, and {self} has the hashes layout; make a packed copy \
             with `ngram merge COPY TABLE --tokens chars|words`"
        );
        Ok(())
    }

    pub fn tokens(&self) -> Result<Tokens> {
        self.schema.tokens.with_context(|| {
            format!(
                "{self} has no tokens; load it with --tokens chars or --tokens words, or set them \
                 with `ngram merge TABLE TABLE --replace --tokens chars|words`"
            )
        })
    }

    /// The tokens of a packed table of counts. Any other table is refused.
    pub fn tokens_of_counts(&self, action: &str) -> Result<Tokens> {
        self.check_has_numbers(action)?;
        ensure!(
            self.schema.values == ValueKind::Int,
            "{action} needs whole counts, and {self} has --values float"
        );
        self.tokens()
    }

    /// The part that holds a gram, given as a user would.
    pub fn part_of(&self, gram: &[u8]) -> usize {
        let route = |count| shard::route(&self.schema, &self.schema.stored(gram), count).into();
        self.shards().map_or(0, route)
    }

    /// `NGRAM.INFO` of some parts. It refuses a shard that has been deleted or evicted, which would
    /// otherwise read as empty.
    pub fn inspect(
        &self,
        server: &mut Server,
        parts: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Fields>> {
        let parts: BTreeSet<usize> = parts.into_iter().collect();
        let keys = parts.iter().map(|&part| &self.parts()[part]);
        let replies: Vec<Fields> = server.call_each(keys.map(|key| info_request(key)))?;
        for (&part, fields) in parts.iter().zip(&replies) {
            if let Some(count) = self.shards() {
                let index = part as u16;
                ensure!(
                    info::layout(fields)? == Placement::Shard { index, count },
                    "{self} has lost its shard {}; restore that key, or load the table again with \
                     --replace",
                    Text(&self.parts()[part])
                );
            }
        }
        Ok(replies)
    }

    /// Refuses the answers that some parts have just given, if one of those is gone. The check
    /// comes after the read, since a key could go between an earlier check and the read.
    pub fn check_present(
        &self,
        server: &mut Server,
        parts: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        if self.shards().is_some() {
            return self.inspect(server, parts).map(drop);
        }
        let exists: bool = server.call(Request::repeatable(&command("EXISTS", &self.key)))?;
        ensure!(exists, "{self} went away while it was being read");
        Ok(())
    }

    /// Whether the table is sharded, and its server takes the `SHARD` clause that guards a write
    /// against a plain table in a shard's place. The first release of the module does not.
    pub fn can_name_shards(&self, server: &mut Server) -> bool {
        self.shards().is_some_and(|count| {
            let mut probe = command("NGRAM.INFO", &self.parts()[0]);
            let reply = server.call::<()>(Request::repeatable(probe.arg(("SHARD", 0, count))));
            !reply.is_err_and(|error| failure(&error).and_then(Failure::code) == Some("ERR"))
        })
    }

    pub fn inspect_all(&self, server: &mut Server) -> Result<Vec<Fields>> {
        self.inspect(server, 0..self.parts().len())
    }

    /// `None` for the hashes layout, which keeps no tallies.
    pub fn stats(&self, server: &mut Server) -> Result<Option<TableStats>> {
        if self.is_hashes() {
            return Ok(None);
        }
        let mut stats = TableStats::default();
        for (part, fields) in self.inspect_all(server)?.iter().enumerate() {
            stats.add(part, fields)?;
        }
        Ok(Some(stats))
    }

    /// The values of grams, in their order, by pipelined batches to each part.
    pub fn look_up<Reply: FromRedisValue>(
        &self,
        server: &mut Server,
        grams: &[&[u8]],
    ) -> Result<Vec<Option<Reply>>> {
        let mut routed: Vec<(usize, usize)> = (grams.iter().enumerate())
            .filter(|(_, gram)| limits::check_gram(gram).is_ok())
            .map(|(position, gram)| (self.part_of(gram), position))
            .collect();
        routed.sort_unstable();
        let batches = (routed.chunk_by(|a, b| a.0 == b.0)).flat_map(|p| p.chunks(GRAMS_PER_LOOKUP));
        let replies: Vec<Vec<redis::Value>> = server.call_each(batches.map(|batch| {
            let mut lookup = command("NGRAM.MGET", &self.parts()[batch[0].0]);
            for &(_, position) in batch {
                lookup.arg(grams[position]);
            }
            Request::repeatable(&lookup)
        }))?;
        self.check_present(server, routed.iter().map(|&(part, _)| part))?;
        let mut values: Vec<_> = grams.iter().map(|_| None).collect();
        for (&(_, position), reply) in routed.iter().zip(replies.into_iter().flatten()) {
            values[position] = parse(reply)?;
        }
        Ok(values)
    }
}

/// A table displays as its name.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Text(&self.key).fmt(f)
    }
}

/// The `SCAN` pattern of the keys that can be buckets under a prefix.
pub fn bucket_pattern(prefix: &[u8], bits: Bits) -> Vec<u8> {
    let mut pattern: Vec<u8> = prefix.iter().flat_map(|&byte| [b'\\', byte]).collect();
    pattern.resize(pattern.len() + bits.id_len(), b'?');
    pattern
}

fn info_request(key: &[u8]) -> Request {
    Request::repeatable(&command("NGRAM.INFO", key))
}
