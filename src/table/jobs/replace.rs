//! Putting a staged table in another's place, in one step.

use std::mem;

use super::staging::{check_unchanged, check_whole};
use super::{check_keys_differ, job_is_running, no_staged_table, with_table};
use crate::error::{Error, Result};
use crate::host::{Call, Str, or_abort};
use crate::table::commit::{commit_verbatim, remove_key};
use crate::table::extras::Role;
use crate::table::history::History;
use crate::table::{Kind, TYPE, Table};

/// The conditions on which a table is replaced.
#[derive(Default)]
pub struct Replacement<'a> {
    pub only_if_missing: bool,
    /// How many entries the staged table must have.
    pub entries: Option<u64>,
    /// The stamp that the old table must have.
    pub unchanged: Option<&'a [u8]>,
    pub id: Option<&'a [u8]>,
}

/// Replaces the call's table. False if it remembers the id, and so has been replaced already.
pub fn replace(call: &Call, staged: &Str, replacement: &Replacement) -> Result<bool> {
    let (ctx, name) = (call.ctx, call.key());
    check_keys_differ(name, staged)?;
    if let Some(id) = replacement.id
        && super::status(ctx, name, Some(id))?.is_some()
    {
        return Ok(false);
    }
    let is_replaying = ctx.is_replaying();
    if !is_replaying {
        let checked = with_table(ctx, name, |table| replacement.check_old(Some(table)))?;
        checked.map_or_else(|| replacement.check_old(None), Ok)?;
    }
    let entries = replacement.entries.filter(|_| !is_replaying);
    with_table(ctx, staged, |table| check_whole(table, staged, entries))?
        .ok_or_else(|| no_staged_table(staged))?;
    or_abort(|| swap(call, staged, replacement.id))?;
    commit_verbatim(call);
    Ok(true)
}

impl Replacement<'_> {
    fn check_old(&self, table: Option<&Table>) -> Result<()> {
        if self.only_if_missing && table.is_some() {
            return Err(Error::with_code("EXISTS", "the table already exists"));
        }
        // Its shards' staged tables would be left with nothing to name them.
        if let Some(Kind::Sharded(descriptor)) = table.map(|table| &table.kind)
            && let Some(record) = descriptor.record()
        {
            return Err(job_is_running(&record.id));
        }
        (self.unchanged).map_or(Ok(()), |stamp| check_unchanged(table, stamp))
    }
}

/// The tables change places inside their keys, so each key keeps its TTL.
fn swap(call: &Call, staged: &Str, id: Option<&[u8]>) -> Result<()> {
    let (ctx, name) = (call.ctx, call.key());
    let take = |table: &mut Table| Ok(mem::replace(table, Table::placeholder()));
    let mut new = with_table(ctx, staged, take)?.ok_or_else(|| no_staged_table(staged))?;
    let mut old = with_table(ctx, name, take)?;
    let mut history = old.as_mut().map_or_else(History::default, take_history);
    id.inspect(|id| history.record(id, new.view().map_or(0, |view| view.entries.len()), 0));
    let extras = new.extras_mut();
    (extras.role, extras.history, extras.watch) = (Role::Live, history, Default::default());
    new.note_location(&(ctx.db(), name.bytes().into()));
    new.note_move();
    new.drop_unused_extras();
    let Some(mut old) = old else {
        ctx.open_to_write(name).store(&TYPE, new);
        remove_key(ctx, staged);
        return Ok(());
    };
    with_table(ctx, name, |table| Ok(mem::replace(table, new)))?;
    // A packed table is all there is to free. The others name keys that a client must drop.
    let is_packed = old.view().is_some();
    old.retire();
    old.note_move();
    with_table(ctx, staged, |table| Ok(mem::replace(table, old)))?;
    match is_packed {
        true => remove_key(ctx, staged),
        false => ctx.signal_modified(staged),
    }
    Ok(())
}

/// A job that was running came before the replacement, and so must not be applied again either.
fn take_history(old: &mut Table) -> History {
    let mut history = mem::take(&mut old.extras_mut().history);
    if let Some(running) = old.running() {
        history.record(
            &running.id,
            running.job.progress.new,
            running.job.progress.removed,
        );
    }
    old.drop_job();
    history
}
