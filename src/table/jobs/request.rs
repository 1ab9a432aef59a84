//! A job that a client has asked for, until its table takes it on or refuses it.
//!
//! That can take longer than one command may hold the server: an earlier job must end first, and a
//! table with huge numbers is read through for overflow. So a request is *attempted* again and again,
//! for a slice each time, and looks at its keys afresh in each attempt.

use std::mem;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use ngram_store::job::{Job, Overflow, Progress};
use ngram_store::{PackedTable, Schema};

use super::slices::{HASHES_STEP, MADE_UP, SLICE, TINY_JOB, advance, hurry, remember};
use super::staging::check_whole;
use super::{check_keys_differ, job_is_running, no_staged_table, no_table, with_table};
use crate::error::{Error, Result, quoted};
use crate::hashes::{Claim, Hashes};
use crate::host::{self, Call, Command, Context, OwnedStr, or_abort};
use crate::table::commit::{commit_note, remove_key};
use crate::table::extras::{Written, refuse_incomplete};
use crate::table::history::{State, Status};
use crate::table::running::Running;
use crate::table::{
    Kind, Recipe, Shard, TYPE, Table, notes, refuse_hashes, refuse_sharded, set_time_to_live,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Whole,
    /// A shard only checks the job.
    Prepare,
    /// A shard takes on a job that it has checked, which it can no longer refuse.
    Committed,
    /// A primary took the job on at this time.
    Replayed(u64),
}

pub struct Request {
    pub recipe: Recipe,
    pub staged: Option<OwnedStr>,
    /// How many entries the staged table must have.
    pub entries: Option<u64>,
    pub id: Vec<u8>,
    pub stage: Stage,
    /// Whether the answer waits until the job is done.
    pub waits: bool,
    key: OwnedStr,
    command: &'static Command,
    /// The user whose ACL must allow a `HASHES` table's buckets.
    user: Option<Vec<u8>>,
    check: Option<Check>,
    /// Whether this very request started the job.
    is_taken_on: bool,
    /// Whether an earlier attempt found the job in the table.
    has_seen_job: bool,
}

/// How far the search for an overflow has come. It holds for one staged table, and one table.
struct Check {
    next: Vec<u8>,
    staged_stamp: Option<[u8; 16]>,
    /// What others have written behind the search. The table holds a weak reference to it.
    written: Written,
}

/// What an attempt needs of a table. It is a copy, since only one table can be lent at a time.
struct Seen {
    /// Empty for a `HASHES` table.
    entries: PackedTable,
    shard: Option<Shard>,
    claim: Option<Claim>,
    stamp: Option<[u8; 16]>,
}

impl Request {
    /// A request for the call's key, with an id of the server's own.
    pub fn new(call: &Call) -> Self {
        Self {
            recipe: Recipe::default(),
            staged: None,
            entries: None,
            id: [MADE_UP, &host::random_hex::<16>()].concat(),
            stage: Stage::Whole,
            waits: false,
            key: OwnedStr::new(call.key().bytes()),
            command: call.command,
            user: call.ctx.user_name(),
            check: None,
            is_taken_on: false,
            has_seen_job: false,
        }
    }

    /// The keys that must still be this server's when the request is attempted.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        let staged = self.staged.as_ref().filter(|_| !self.has_seen_job);
        [&self.key].into_iter().chain(staged).map(|key| key.bytes())
    }

    /// Whether nothing is left to do but to answer.
    pub fn only_waits(&self) -> bool {
        self.has_seen_job
    }

    /// Works for about one slice. Gives the answer, unless there is more to do first.
    pub fn attempt(&mut self, ctx: &Context) -> Result<Option<Status>> {
        let status = match super::status(ctx, &self.key, Some(&self.id))? {
            Some(status) if self.waits && status.state == State::Running => {
                advance(ctx, &self.key)?
            }
            Some(status) => Some(status),
            None if self.has_seen_job => None,
            None => match self.admit(ctx)? {
                None => return Ok(None),
                status => status,
            },
        };
        let message = "the job left this key with its table, which was renamed, moved or removed";
        let mut status = status.ok_or_else(|| Error::with_code("NOJOB", message))?;
        (self.has_seen_job, status.is_repeat) = (true, !self.is_taken_on);
        let is_unfinished = status.state == State::Running && status.error.is_none();
        Ok(Some(status).filter(|_| !(self.waits && is_unfinished)))
    }

    fn admit(&mut self, ctx: &Context) -> Result<Option<Status>> {
        (self.staged.as_ref()).map_or(Ok(()), |staged| check_keys_differ(&self.key, staged))?;
        for name in [&self.key].into_iter().chain(&self.staged) {
            match advance(ctx, name)? {
                Some(earlier) if earlier.error.is_some() => {
                    return Err(job_is_running(&earlier.id));
                }
                Some(earlier) if earlier.state == State::Running => return Ok(None),
                _ => {}
            }
        }
        let (table, staged) = self.look(ctx)?;
        let formula = self.recipe.formula(table.entries.schema())?;
        if table.claim.is_some() && formula.sweeps() {
            return refuse_hashes();
        }
        let at = match self.stage {
            Stage::Replayed(at) => at,
            _ => host::now(),
        };
        let job = Job::new(&table.entries, formula, staged.entries, at)?;
        if matches!(self.stage, Stage::Whole | Stage::Prepare) {
            check_room(ctx, &table, &job)?;
            job.check_models(&table.entries)?;
            if !self.check(ctx, &table, staged.stamp, &job)? {
                return Ok(None);
            }
        }
        self.is_taken_on = true;
        if self.stage == Stage::Prepare {
            (self.staged.as_ref()).inspect(|staged| set_time_to_live(ctx, staged, None));
            return Ok(Some(Status::new(&self.id, State::Prepared, job.progress)));
        }
        // Its copy of the entries would make the first slice copy whatever it writes.
        let (schema, shard) = (table.entries.schema(), table.shard);
        drop(table);
        or_abort(|| self.take_on(ctx, schema, shard, job))
    }

    /// The table, and the staged one. Either reads as empty where there need be none.
    fn look(&self, ctx: &Context) -> Result<(Seen, Seen)> {
        let table = with_table(ctx, &self.key, |table| {
            if !matches!(self.stage, Stage::Replayed(_)) {
                table.copying().map_or(Ok(()), |_| refuse_incomplete())?;
                table
                    .extras()
                    .map_or(Ok(()), |extras| extras.check_not_held())?;
            }
            Seen::of(table)
        })?;
        let is_shard = table.as_ref().is_some_and(|table| table.shard.is_some());
        if matches!(self.stage, Stage::Prepare | Stage::Committed) && !is_shard {
            let name = quoted(self.key.bytes());
            let message = format!("{name} is no shard; restore it, or load the table again");
            return Err(Error::with_code("MISSINGSHARD", message));
        }
        let Some(name) = &self.staged else {
            let table = table.ok_or_else(no_table)?;
            let nothing = table.emptied();
            return Ok((table, nothing));
        };
        let staged = with_table(ctx, name, |staged| {
            check_whole(staged, name, self.entries)?;
            staged
                .view()
                .ok_or(Error::new("the staged table must have LAYOUT PACKED"))?;
            let stamp = Some(staged.extras_mut().watch.stamp());
            Seen::of(staged).map(|seen| Seen { stamp, ..seen })
        })?;
        let staged = staged.ok_or_else(|| no_staged_table(name))?;
        let table = table.unwrap_or_else(|| staged.emptied());
        if table.shard != staged.shard {
            let message = "the staged table must have the same SHARD as the table, or like it none";
            return Err(Error::with_code("WRONGSHARD", message));
        }
        Ok((table, staged))
    }

    /// Looks for a result that the table could not store, for one slice. True once there can be none.
    fn check(
        &mut self,
        ctx: &Context,
        table: &Seen,
        staged_stamp: Option<[u8; 16]>,
        job: &Job,
    ) -> Result<bool> {
        let (started, mut next) = (Instant::now(), Vec::new());
        if let Some(check) = self
            .check
            .take()
            .filter(|check| check.staged_stamp == staged_stamp)
            && with_table(ctx, &self.key, |table| Ok(check.is_of(table)))? == Some(true)
        {
            let grams =
                mem::take(&mut *check.written.lock().unwrap_or_else(PoisonError::into_inner));
            job.check_grams(
                &table.entries,
                &grams.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            )?;
            next = check.next;
        }
        while started.elapsed() < SLICE {
            let more = match &table.claim {
                Some(claim) => self.check_buckets(ctx, claim, job, &next)?,
                None => job.check(&table.entries, &next)?,
            };
            match more {
                Some(gram) => next = gram,
                None => return Ok(true),
            }
        }
        let written = Written::default();
        with_table(ctx, &self.key, |table| {
            table.extras_mut().watch.written = Arc::downgrade(&written);
            Ok(())
        })?;
        self.check = Some(Check {
            next,
            staged_stamp,
            written,
        });
        Ok(false)
    }

    /// Works some results out without storing them, which also checks their buckets' types and ACLs.
    fn check_buckets(
        &self,
        ctx: &Context,
        claim: &Claim,
        job: &Job,
        from: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        claim.check_not_being_dropped()?;
        claim.buckets.check_usable(ctx)?;
        let caller = self.user.as_deref().map(|user| (user, self.command));
        let hashes = Hashes::new(ctx, claim.buckets.clone(), caller)?;
        if job.staged.earliest_deadline().is_some() {
            hashes.require_field_ttls()?;
        }
        Ok(job
            .results(from, HASHES_STEP, |grams| hashes.terms(grams))?
            .next)
    }

    fn take_on(
        &self,
        ctx: &Context,
        schema: Schema,
        shard: Option<Shard>,
        mut job: Job,
    ) -> Result<Option<Status>> {
        let (name, location) = (&self.key, (ctx.db(), self.key.bytes().to_vec()));
        if self.staged.is_none() && !job.formula.sweeps() && self.id.starts_with(MADE_UP) {
            return Ok(Some(Status::new(
                &self.id,
                State::Done,
                Progress::default(),
            )));
        }
        // Not as NGRAM.APPLY: while a slot migrates, Redis 8.8 asks the module for the keys of such a
        // command as it passes that on, and recurses until it crashes.
        let note = notes::taken(
            &self.id,
            &job,
            self.staged.as_ref().map(|staged| staged.bytes()),
        );
        if !ctx.open_quietly(name).exists() {
            let table = Table::packed(schema).with_shard(shard, name.bytes());
            ctx.open_to_write(name).store(&TYPE, table);
        }
        let status = with_table(ctx, name, |table| {
            table.extras_mut().watch = Default::default();
            let is_finished = table.packed_mut().is_some_and(|packed| {
                packed.edit(|| location.clone(), |entries| job.finish_at_once(entries))
            });
            if is_finished {
                remember(table, &self.id, job.progress);
                return Ok(Some(Status::new(&self.id, State::Done, job.progress)));
            }
            table.extras_mut().job = Some(Running::new(&self.id, job, location.clone()));
            Ok(table.present_job())
        })?;
        commit_note(ctx, name, self.command.name, &note);
        // Only now, since opening the key may expire it, which replicas must not hear of first.
        (self.staged.as_ref()).inspect(|staged| remove_key(ctx, staged));
        match (status.flatten(), self.stage) {
            (Some(status), Stage::Whole | Stage::Committed) if status.state == State::Running => {
                match status.progress.total <= TINY_JOB {
                    true => advance(ctx, name),
                    false => hurry(ctx, name),
                }
            }
            (status, _) => Ok(status),
        }
    }
}

impl Check {
    /// False if the key holds another table by now, or the table has taken another job on.
    fn is_of(&self, table: &Table) -> bool {
        let watched = table.extras().map(|extras| extras.watch.written.as_ptr());
        watched == Some(Arc::as_ptr(&self.written))
    }
}

impl Seen {
    fn of(table: &Table) -> Result<Self> {
        let entries = match &table.kind {
            Kind::Packed(packed) => packed.entries().clone(),
            Kind::Hashes(claim) => PackedTable::new(claim.buckets.schema),
            Kind::Sharded(descriptor) => return refuse_sharded(descriptor.shards),
        };
        Ok(Self {
            entries,
            shard: table.shard(),
            claim: table.claim().cloned(),
            stamp: None,
        })
    }

    /// An empty packed table with the same settings.
    fn emptied(&self) -> Self {
        Self {
            entries: PackedTable::new(self.entries.schema()),
            shard: self.shard,
            claim: None,
            stamp: None,
        }
    }
}

fn check_room(ctx: &Context, table: &Seen, job: &Job) -> Result<()> {
    /// About what a short field and its value take in a hash.
    const BYTES_PER_FIELD: u64 = 24;
    let needed = match table.claim {
        Some(_) => job.staged.len() * BYTES_PER_FIELD,
        None => job.room_needed(&table.entries),
    };
    // A server that evicts is always about full, and makes room as it needs it.
    let headroom = (needed > 0 && !host::memory::evicts(ctx)).then(|| host::memory::headroom(ctx));
    match headroom
        .flatten()
        .filter(|&headroom| headroom < needed as i64)
    {
        None => Ok(()),
        Some(headroom) => Err(Error::with_code(
            "OOM",
            format_args!(
                "the job needs about {needed} bytes, and {} are left below 'maxmemory'; nothing \
                 has changed",
                headroom.max(0)
            ),
        )),
    }
}

impl From<Overflow> for Error {
    fn from(Overflow(gram): Overflow) -> Self {
        Self::new(format_args!(
            "the result for {} would overflow the table's values",
            quoted(&gram)
        ))
    }
}
