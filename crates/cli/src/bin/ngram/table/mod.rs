//! A table as the server describes it. Sharded or not, it is a list of parts that grams route to.

mod hashes;
mod info;
mod job;
mod movability;
mod pages;
mod ranking;
mod removal;
mod snapshot;
mod union;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use ngram_store::{Schema, Tokens, ValueKind, limits, shard};
use redis::FromRedisValue;

pub use hashes::bucket_pattern;
pub use info::{Fields, JobStatus, Placement, TableStats};
pub use job::{Cancelled, Change, Job, JobArgs, Open};
pub use movability::warn_if_immovable;
pub use removal::{drop_keys, orphans, sweep};
pub use snapshot::Snapshot;
pub use union::Union;

use self::info::field;
use crate::output::Text;
use crate::server::{Request, Server, code, command, parse};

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
    /// It changes when the table is replaced by one with other settings or other keys.
    signature: Vec<u8>,
    pub job: Option<JobStatus>,
    /// The id of the latest job that has been committed, whether or not it has ended.
    latest_job: Option<Vec<u8>>,
}

impl Table {
    pub fn find(server: &mut Server, key: &[u8]) -> Result<Option<Self>> {
        match server.call(info_request(key)) {
            Err(error) if code(&error) == Some("WRONGTYPE") => bail!(
                "the key {} holds something other than an ngram table (WRONGTYPE); choose another \
                 name",
                Text(key)
            ),
            fields => Self::from_info(key, &fields?),
        }
    }

    /// A table that exists, and whose shards all show the same jobs.
    pub fn open(server: &mut Server, key: &[u8]) -> Result<Self> {
        let table = Self::find(server, key)?.with_context(|| {
            let name = Text(key);
            format!("there is no table {name}; check its name and the database in the URL")
        })?;
        job::settle(server, &table)?;
        Ok(table)
    }

    /// Opens a table for `read`, and does so again if that fails with [`Replaced`].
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

    /// `None` for a missing key, which reads as an empty table.
    fn from_info(key: &[u8], fields: &Fields) -> Result<Option<Self>> {
        let signature = field::<Option<Vec<u8>>>(fields, "signature")?
            .context("the server's ngram module is older than this tool; upgrade the module")?;
        let job = JobStatus::of(fields)?;
        let committed = job.as_ref().filter(|job| job.state == "committed");
        let table = Self {
            key: key.to_vec(),
            schema: info::schema(fields)?,
            layout: info::layout(fields)?,
            signature,
            latest_job: committed
                .map(|job| job.id.clone())
                .or(field(fields, "last-job")?),
            job,
        };
        Ok(Some(table).filter(|table| table.signature != b"none"))
    }

    /// The name that the keys of its shards start with, or would.
    pub fn origin(&self) -> &[u8] {
        match &self.layout {
            Placement::Sharded { origin, .. } => origin,
            _ => &self.key,
        }
    }

    /// The keys that take entry commands: the shards, or the table's own.
    pub fn parts(&self) -> &[Vec<u8>] {
        match &self.layout {
            Placement::Sharded { keys, .. } => keys,
            _ => std::slice::from_ref(&self.key),
        }
    }

    pub fn shards(&self) -> Option<u16> {
        match &self.layout {
            Placement::Sharded { keys, .. } => Some(keys.len() as u16),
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
        self.schema.check_not_frozen()?;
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

    /// `NGRAM.INFO` of some parts.
    fn inspect(
        &self,
        server: &mut Server,
        parts: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Fields>> {
        let parts: BTreeSet<usize> = parts.into_iter().collect();
        let keys = parts.iter().map(|&part| &self.parts()[part]);
        let replies: Vec<Fields> = server.call_each(keys.map(|key| info_request(key)))?;
        self.check_parts(server, parts.into_iter().zip(&replies))?;
        Ok(replies)
    }

    /// Refuses what some parts have just said of themselves, if the table has been replaced since
    /// it was opened, or if a job may have reached only some of them. So it does for a shard that
    /// is gone, which would otherwise read as empty.
    fn check_parts<'f>(
        &self,
        server: &mut Server,
        parts: impl IntoIterator<Item = (usize, &'f Fields)>,
    ) -> Result<()> {
        let Some(count) = self.shards() else {
            let check = |(_, fields)| self.check_is(Self::from_info(&self.key, fields)?.as_ref());
            return parts.into_iter().try_for_each(check);
        };
        let now = Self::find(server, &self.key)?;
        self.check_is(now.as_ref())?;
        for (part, fields) in parts {
            let index = part as u16;
            ensure!(
                info::layout(fields)? == Placement::Shard { index, count },
                "{self} has lost its shard {}; restore that key, or load the table again with \
                 --replace",
                Text(&self.parts()[part])
            );
        }
        let has_same_jobs = now.is_some_and(|now| now.latest_job == self.latest_job);
        ensure!(has_same_jobs, Replaced(self.to_string()));
        Ok(())
    }

    /// Refuses a table that has lost a shard. What other clients do to it meanwhile is no fault.
    pub fn check_has_shards(&self, server: &mut Server) -> Result<()> {
        match self.inspect_all(server) {
            Err(error) if !error.is::<Replaced>() => Err(error),
            _ => Ok(()),
        }
    }

    /// Refuses a later look at the key that shows another table.
    pub fn check_is(&self, now: Option<&Self>) -> Result<()> {
        let now = now.with_context(|| format!("{self} went away while it was being read"))?;
        ensure!(now.signature == self.signature, Replaced(self.to_string()));
        Ok(())
    }

    /// Refuses the answers that some parts have just given, if those are no longer the table's.
    /// The check comes after the read, since a key could go between an earlier check and the read.
    pub fn check_present(
        &self,
        server: &mut Server,
        parts: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        self.inspect(server, parts).map(drop)
    }

    fn inspect_all(&self, server: &mut Server) -> Result<Vec<Fields>> {
        self.inspect(server, 0..self.parts().len())
    }

    /// `None` for the hashes layout, which keeps no tallies.
    pub fn stats(&self, server: &mut Server) -> Result<Option<TableStats>> {
        let stats = (!self.is_hashes()).then(|| TableStats::of(&self.inspect_all(server)?));
        stats.transpose()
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
        let replies = server.call_each::<Vec<redis::Value>>(batches.map(|batch| {
            let mut lookup = command("NGRAM.MGET", &self.parts()[batch[0].0]);
            for &(_, position) in batch {
                lookup.arg(grams[position]);
            }
            Request::repeatable(&lookup)
        }));
        // A table that has been replaced may also be why a request was refused.
        self.check_present(server, routed.iter().map(|&(part, _)| part))?;
        let mut values: Vec<_> = grams.iter().map(|_| None).collect();
        for (&(_, position), reply) in routed.iter().zip(replies?.into_iter().flatten()) {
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

fn info_request(key: &[u8]) -> Request {
    Request::repeatable(&command("NGRAM.INFO", key))
}
