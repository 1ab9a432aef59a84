//! A table as the server describes it. Sharded or not, it is a list of parts that grams route to.

mod info;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use ngram_store::chunk::Chunk;
use ngram_store::{Error, Schema, Tokens, ValueKind, limits, shard};
use redis::FromRedisValue;

pub use info::{Fields, Layout, Tally};

use crate::output::Text;
use crate::server::{Failure, Request, Server, Walk, command, failure, parse};

/// Short enough not to hold the server up.
const GRAMS_PER_LOOKUP: usize = 500;

pub struct Table {
    pub key: Vec<u8>,
    pub schema: Schema,
    pub layout: Layout,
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
            Layout::Sharded { keys } => keys,
            _ => std::slice::from_ref(&self.key),
        }
    }

    pub fn shards(&self) -> Option<u16> {
        match &self.layout {
            Layout::Sharded { keys } => Some(keys.len() as u16),
            _ => None,
        }
    }

    /// Refuses a table that the language commands do not work on.
    pub fn tokens(&self) -> Result<Tokens> {
        let is_packed = !matches!(self.layout, Layout::Hashes { .. });
        let has_counts = is_packed && self.schema.values == ValueKind::Int;
        Ok((self.schema.tokens.filter(|_| has_counts)).ok_or(Error::NeedsTokens)?)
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
        if let Some(count) = self.shards() {
            for (&part, fields) in parts.iter().zip(&replies) {
                let index = part as u16;
                ensure!(
                    info::layout(fields)? == Layout::Shard { index, count },
                    "{self} has lost its shard {}; restore that key, or load the table again with \
                     --replace",
                    Text(&self.parts()[part])
                );
            }
        }
        Ok(replies)
    }

    pub fn inspect_all(&self, server: &mut Server) -> Result<Vec<Fields>> {
        self.inspect(server, 0..self.parts().len())
    }

    /// `None` for the hashes layout, which keeps no tallies.
    pub fn tally(&self, server: &mut Server) -> Result<Option<Tally>> {
        if matches!(self.layout, Layout::Hashes { .. }) {
            return Ok(None);
        }
        let mut tally = Tally::default();
        (self.inspect_all(server)?.iter()).try_for_each(|fields| tally.add(fields))?;
        Ok(Some(tally))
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
        let mut values: Vec<_> = grams.iter().map(|_| None).collect();
        for (&(_, position), reply) in routed.iter().zip(replies.into_iter().flatten()) {
            values[position] = parse(reply)?;
        }
        Ok(values)
    }

    /// Hands over every chunk, and whether it is the first of its part. Under the hashes layout a
    /// gram can come twice, and the walk can start over.
    pub fn dump(
        &self,
        server: &mut Server,
        mut each: impl FnMut(&Chunk, bool) -> Result<()>,
    ) -> Result<()> {
        for key in self.parts() {
            let mut walk = match self.layout {
                Layout::Hashes { .. } => Walk::unordered(),
                _ => Walk::ordered(),
            };
            let dump = |at: &[u8]| Request::repeatable(command("NGRAM.SCANDUMP", key).arg(at));
            while let Some(bytes) = walk.next_page::<Vec<u8>>(server, dump)? {
                let chunk = Chunk::parse(&bytes)?;
                let is_same = self.schema.check_accepts(&chunk.schema()).is_ok();
                ensure!(is_same, "{self} was replaced while it was being read");
                each(&chunk, walk.has_just_started())?;
            }
            let exists: bool = server.call(Request::repeatable(&command("EXISTS", key)))?;
            ensure!(exists, "{} went away while it was being read", Text(key));
        }
        Ok(())
    }
}

/// A table displays as its name.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Text(&self.key).fmt(f)
    }
}

fn info_request(key: &[u8]) -> Request {
    Request::repeatable(&command("NGRAM.INFO", key))
}
