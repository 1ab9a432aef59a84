//! Writing a table of either layout, and noting how a replica is to repeat it.
//!
//! Only a primary reads the clock. Before it writes a packed table it removes the expired entries
//! among the command's grams and replicates that, so the command itself can be replayed as it came.
//! A `HASHES` write depends on the server's own expiry of fields, so its outcome is replicated.

use std::ffi::CStr;

mod bulk;

use ngram_store::chunk::ChunkWriter;
use ngram_store::{Entry, Merge, NO_CLOCK, PackedTable, Schema, Value};

use super::Scope;
use super::extras::{Extras, Role};
use super::journal::{Journal, Replay};
use crate::error::Result;
use crate::hashes::Hashes;
use crate::host::{self, Context};

pub use bulk::{Direction, Slice};

/// A table that is open for writing. Its methods take grams as [`Scope::admit`] gives them.
pub struct Writer<'a> {
    pub scope: Scope,
    pub(super) ctx: &'a Context,
    pub(super) target: Target<'a>,
    pub(super) extras: &'a mut Option<Box<Extras>>,
    pub(super) journal: &'a mut Journal,
}

pub(super) enum Target<'a> {
    Packed(&'a mut PackedTable),
    Hashes(Hashes<'a>),
}

impl Writer<'_> {
    /// The time by which entries expire. None does in a staged table, or while a primary's commands
    /// are replayed.
    fn clock(&self) -> u64 {
        if self.is_staged() || self.ctx.is_replaying() {
            NO_CLOCK
        } else {
            host::now()
        }
    }

    /// The time, if any entry of a packed table is due by it.
    #[inline]
    fn clock_if_due(&self) -> Option<u64> {
        let Target::Packed(table) = &self.target else {
            return None;
        };
        let earliest = table.earliest_deadline()?;
        (earliest <= host::now()).then(|| self.clock())
    }

    fn is_staged(&self) -> bool {
        (self.extras.as_ref()).is_some_and(|extras| extras.role == Role::Staged)
    }

    /// Whether a job, or a request for one, must hear of the grams that are written.
    #[inline]
    fn is_watched(&self) -> bool {
        (self.extras.as_ref()).is_some_and(|extras| extras.needs_grams())
    }

    /// Has a running job's results for these grams written down, so that this write comes after it.
    #[inline]
    fn settle<'g>(&mut self, grams: impl IntoIterator<Item = &'g [u8]>) {
        if self.is_watched()
            && let (Some(extras), Target::Packed(table)) = (&mut self.extras, &mut self.target)
        {
            extras.before_write(table, &Vec::from_iter(grams));
        }
    }

    /// Brings some entries up to date before they are written: settles them, and removes those that
    /// have expired.
    #[inline]
    fn catch_up<'g>(&mut self, grams: impl IntoIterator<Item = &'g [u8]> + Clone) {
        self.settle(grams.clone());
        if let (Some(now), Target::Packed(table)) = (self.clock_if_due(), &mut self.target) {
            let mut expired = table.expired_among(grams, now);
            expired.sort_unstable();
            expired.dedup();
            table.remove_many(&expired);
            self.journal
                .expired
                .extend(expired.into_iter().map(Vec::from));
        }
    }

    /// Has replicas run `command key args...` in place of a command that names a relative time.
    pub fn replay_as(&mut self, command: &'static CStr, args: &[&[u8]]) {
        if let Replay::Verbatim = self.journal.replay {
            self.journal.replay =
                Replay::As(command, args.iter().map(|arg| arg.to_vec()).collect());
        }
    }

    /// An entry's deadline, if there is such an entry.
    pub fn deadline(&mut self, gram: &[u8]) -> Result<Option<Option<u64>>> {
        self.catch_up([gram]);
        match &self.target {
            Target::Packed(table) => Ok(table.get(gram, NO_CLOCK).map(|entry| entry.deadline)),
            Target::Hashes(hashes) => hashes.deadline(gram),
        }
    }

    /// Stores an entry with its deadline. One that has already expired removes what was there.
    #[inline]
    pub fn set(&mut self, entry: Entry) -> Result<()> {
        if self.has_passed(entry.deadline)? {
            return self.remove_as_outcome(&[entry.gram]).map(drop);
        }
        self.settle([entry.gram]);
        // An expired entry is replaced like any other, so it need not be removed first.
        self.journal.replay = match &mut self.target {
            Target::Packed(table) => table.set(entry).map(|_| Replay::Verbatim)?,
            Target::Hashes(hashes) => {
                hashes.store(&[entry])?;
                outcome(self.scope.schema, [entry])?
            }
        };
        Ok(())
    }

    /// Returns how many entries were new.
    #[inline]
    pub fn set_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        self.catch_up(pairs.iter().map(|pair| pair.0));
        let new = match &mut self.target {
            Target::Packed(table) => table.set_many(pairs)?,
            Target::Hashes(hashes) => hashes.store(&lasting(pairs))?,
        };
        self.journal.replay = Replay::Verbatim;
        Ok(new)
    }

    /// Returns the new value, or `None` if that would be below `floor`. An entry with no deadline
    /// gets `deadline`.
    #[inline]
    pub fn increment(
        &mut self,
        gram: &[u8],
        delta: Value,
        floor: Option<Value>,
        deadline: Option<u64>,
    ) -> Result<Option<Value<'static>>> {
        self.catch_up([gram]);
        let schema = self.scope.schema;
        let (value, replay) = match &mut self.target {
            Target::Packed(table) => {
                let value = table.increment(gram, delta, floor, deadline)?;
                // The command named a relative time, so replicas get the entry as it now is.
                let replay = match deadline {
                    Some(_) => outcome(schema, table.get(gram, NO_CLOCK))?,
                    None => Replay::Verbatim,
                };
                (value, replay)
            }
            Target::Hashes(hashes) => {
                deadline.map_or(Ok(()), |_| hashes.require_field_ttls())?;
                let sum = hashes.increment(gram, delta, floor, deadline)?;
                let entry = sum.map(|(value, deadline)| Entry {
                    gram,
                    value,
                    deadline,
                });
                (sum.map(|sum| sum.0), outcome(schema, entry)?)
            }
        };
        if value.is_some() {
            self.journal.replay = replay;
        }
        Ok(value)
    }

    /// Returns how many entries were new.
    #[inline]
    pub fn increment_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        self.catch_up(pairs.iter().map(|pair| pair.0));
        let (new, replay) = match &mut self.target {
            Target::Packed(table) => (table.increment_many(pairs)?, Replay::Verbatim),
            Target::Hashes(hashes) => add_to_hashes(hashes, self.scope.schema, &lasting(pairs))?,
        };
        self.journal.replay = replay;
        Ok(new)
    }

    /// Gives an entry a deadline, or with `None` takes it away; false if that changes nothing.
    pub fn set_deadline(&mut self, gram: &[u8], deadline: Option<u64>) -> Result<bool> {
        if self.has_passed(deadline)? {
            return Ok(self.remove_as_outcome(&[gram])? > 0);
        }
        if self
            .deadline(gram)?
            .is_none_or(|old| old.is_none() && deadline.is_none())
        {
            return Ok(false);
        }
        match &mut self.target {
            Target::Packed(table) => {
                table.set_deadline(gram, deadline)?;
                self.journal.replay = Replay::Verbatim;
            }
            Target::Hashes(hashes) => {
                let Some(field) = hashes.field(gram)? else {
                    return Ok(false);
                };
                let value = field.value(self.scope.schema.values, gram)?;
                self.set(Entry {
                    gram,
                    value,
                    deadline,
                })?;
            }
        }
        Ok(true)
    }

    /// Returns how many entries were removed.
    pub fn remove_many(&mut self, grams: &[&[u8]]) -> Result<usize> {
        let removed = self.remove(grams)?;
        if removed > 0 {
            self.journal.replay = Replay::Verbatim;
        }
        Ok(removed)
    }

    /// Whether a new deadline is already over. Refuses one that the table cannot keep.
    #[inline]
    fn has_passed(&self, deadline: Option<u64>) -> Result<bool> {
        let Some(deadline) = deadline else {
            return Ok(false);
        };
        if let Target::Hashes(hashes) = &self.target {
            hashes.require_field_ttls()?;
        }
        Ok(deadline <= self.clock())
    }

    fn remove(&mut self, grams: &[&[u8]]) -> Result<usize> {
        self.catch_up(grams.iter().copied());
        match &mut self.target {
            Target::Packed(table) => Ok(table.remove_many(grams)),
            Target::Hashes(hashes) => hashes.remove(grams),
        }
    }

    fn remove_as_outcome(&mut self, grams: &[&[u8]]) -> Result<usize> {
        let removed = self.remove(grams)?;
        if removed > 0 {
            self.journal
                .removed
                .extend(grams.iter().map(|gram| gram.to_vec()));
        }
        Ok(removed)
    }
}

/// Entries with no deadline.
fn lasting<'a>(pairs: &[(&'a [u8], Value<'a>)]) -> Vec<Entry<'a>> {
    (pairs.iter().map(|&(gram, value)| Entry {
        gram,
        value,
        deadline: None,
    }))
    .collect()
}

fn add_to_hashes(hashes: &Hashes, schema: Schema, deltas: &[Entry]) -> Result<(usize, Replay)> {
    let (new, sums) = hashes.add(deltas)?;
    Ok((new, outcome(schema, sums)?))
}

/// Has replicas store these entries, which are in ascending order, as they now are.
fn outcome<'a>(schema: Schema, entries: impl IntoIterator<Item = Entry<'a>>) -> Result<Replay> {
    Ok(Replay::Chunks(
        into_chunks(schema, entries)?,
        Merge::Overwrite,
    ))
}

/// Entries in ascending order, as one chunk or more.
pub(super) fn into_chunks<'a>(
    schema: Schema,
    entries: impl IntoIterator<Item = Entry<'a>>,
) -> Result<Vec<Vec<u8>>> {
    let (mut writer, mut chunks) = (ChunkWriter::new(schema), Vec::new());
    for entry in entries {
        if writer.is_full() {
            chunks.push(writer.finish());
        }
        writer.push(entry)?;
    }
    chunks.push(writer.finish());
    Ok(chunks)
}
