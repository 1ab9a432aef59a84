//! Opening a table to write it. Every change ends in [`commit`], which replicates, signals and
//! notifies; a write that fails or changes nothing does none of those.

use std::ffi::CStr;

use ngram_store::{Merge, Schema};

use super::journal::{Journal, Replay};
use super::notes::Note;
use super::writer::{Target, Writer};
use super::{Kind, Role, Scope, Shard, TYPE, Table, cursors, notes, refuse_sharded};
use crate::error::{Error, Result};
use crate::hashes::{Claim, Hashes};
use crate::host::{self, Call, Context, Str, or_abort};
use crate::stats;

/// What a write expects of its key.
#[derive(Clone, Copy)]
pub enum Expect {
    /// A missing key gets a table with this schema, if the write stores something in it.
    TableOrNew(Schema),
    Table,
    Shard(Shard),
}

impl Default for Expect {
    fn default() -> Self {
        Self::TableOrNew(Schema::default())
    }
}

impl Expect {
    /// The shard that a command names, or with `None` the default.
    #[inline]
    pub fn shard_or_any(shard: Option<Shard>) -> Self {
        shard.map_or_else(Self::default, Self::Shard)
    }
}

/// Opens the call's key, and commits what `body` does to its table. A model is refused.
#[inline]
pub fn write<T>(
    call: &Call,
    expect: Expect,
    body: impl FnOnce(&mut Writer) -> Result<T>,
) -> Result<T> {
    write_even_to_model(call, expect, |table| {
        table.scope.schema.check_editable()?;
        body(table)
    })
}

/// The same, for a write that keeps a model's statistics right.
#[inline]
pub fn write_even_to_model<T>(
    call: &Call,
    expect: Expect,
    body: impl FnOnce(&mut Writer) -> Result<T>,
) -> Result<T> {
    or_abort(|| {
        let (ctx, name, mut journal) = (call.ctx, call.key(), Journal::default());
        let result = open_and_write(call, expect, &mut journal, body);
        publish_expiry(ctx, name, &journal.expired);
        commit(
            ctx,
            name,
            call.command.name,
            &journal.replay,
            &journal.removed,
        );
        cursors::after_write(ctx);
        result
    })
}

#[inline]
fn open_and_write<T>(
    call: &Call,
    expect: Expect,
    journal: &mut Journal,
    body: impl FnOnce(&mut Writer) -> Result<T>,
) -> Result<T> {
    let (ctx, name) = (call.ctx, call.key());
    let mut key = ctx.open_to_write(name);
    let (mut lent, mut new_table) = (key.lend(&TYPE)?, None);
    if let Expect::Shard(shard) = expect {
        shard.check_is(lent.as_ref().and_then(|table| table.shard()), name.bytes())?;
    }
    let table = match (&mut lent, expect) {
        (Some(table), _) => &mut **table,
        (None, Expect::TableOrNew(schema)) => {
            new_table.insert(Table::with_default_layout(ctx, name.bytes(), schema))
        }
        (None, _) => return Err(Error::new("no such table, and XX forbids creating it")),
    };
    let scope = Scope {
        schema: table.schema(),
        shard: table.shard(),
    };
    let result = match &mut table.kind {
        Kind::Packed(packed) => {
            if let Some(Err(held)) = table.extras.as_ref().map(|extras| extras.check_not_held())
                && !ctx.is_replaying()
            {
                return Err(held);
            }
            let location = || (ctx.db(), name.bytes().to_vec());
            let result = packed.edit(location, |entries| {
                let target = Target::Packed(entries);
                body(&mut Writer {
                    scope,
                    ctx,
                    target,
                    extras: &mut table.extras,
                    journal,
                })
            });
            if journal.has_change() {
                table.note_change();
            }
            drop(lent);
            drop(key);
            result
        }
        Kind::Hashes(claim) => {
            // Buckets are other keys, which cannot be reached while this one's table is lent.
            let (claim, has_extras) = (Claim::clone(claim), table.extras.is_some());
            drop(lent);
            drop(key);
            let result = body(&mut Writer {
                scope,
                ctx,
                target: Target::Hashes(Hashes::open_to_write(call, &claim)?),
                extras: &mut None,
                journal,
            });
            if has_extras
                && journal.has_change()
                && let Ok(Some(mut table)) = ctx.open_quietly(name).lend(&TYPE)
            {
                table.note_change();
            }
            result
        }
        Kind::Sharded(descriptor) => return refuse_sharded(descriptor.shards),
    };
    match (new_table, &journal.replay) {
        (_, Replay::Nothing) => {}
        (Some(table), _) => install(ctx, name, table),
        (None, Replay::Creation) => journal.replay = Replay::Nothing,
        (None, _) => {}
    }
    result
}

/// Puts a new table in the call's key. It is staged if it is given some seconds to live.
pub fn create(call: &Call, mut table: Table, staged_for: Option<u64>) -> Result<()> {
    let (ctx, name) = (call.ctx, call.key());
    if ctx.open_to_write(name).lend(&TYPE)?.is_some() {
        return Err(Error::new(
            "the table already exists; NGRAM.DROP it first, or choose another key",
        ));
    }
    if staged_for.is_some() {
        table.extras_mut().role = Role::Staged;
    }
    or_abort(|| {
        install(ctx, name, table);
        set_time_to_live(ctx, name, staged_for);
        commit(ctx, name, call.command.name, &Replay::Creation, &[]);
    });
    Ok(())
}

fn install(ctx: &Context, name: &Str, table: Table) {
    ctx.replicate(c"NGRAM.CREATE", name, table.create_options());
    for note in notes::of(&table, name.bytes()) {
        ctx.replicate(c"NGRAM.JOB", name, notes::arguments(&note));
    }
    ctx.open_to_write(name).store(&TYPE, table);
}

/// Gives a key a TTL, or with `None` takes it away, here and on replicas.
pub(super) fn set_time_to_live(ctx: &Context, name: &Str, seconds: Option<u64>) {
    let mut key = ctx.open_quietly(name);
    match seconds.map(|seconds| seconds * 1000) {
        None if !key.has_time_to_live() => return,
        None => ctx.replicate(c"PERSIST", name, [b""; 0]),
        Some(time) => ctx.replicate(c"PEXPIREAT", name, [(host::now() + time).to_string()]),
    }
    key.set_time_to_live(seconds.map(|seconds| seconds * 1000));
    ctx.signal_modified(name);
}

/// Removes a key that a command has used up. Replicas do the same as they repeat that command.
pub(super) fn remove_key(ctx: &Context, name: &Str) {
    ctx.open_quietly(name).unlink();
    ctx.signal_modified(name);
    ctx.notify(c"ngram.drop", name);
}

/// Commits a change that replicas make by running the call as it came.
pub(super) fn commit_verbatim(call: &Call) {
    or_abort(|| {
        commit(
            call.ctx,
            call.key(),
            call.command.name,
            &Replay::Verbatim,
            &[],
        )
    });
}

/// Commits the removal of entries whose deadline has passed.
#[inline]
pub fn publish_expiry(ctx: &Context, name: &Str, expired: &[Vec<u8>]) {
    if !expired.is_empty() {
        stats::EXPIRED_ENTRIES.add(expired.len() as u64);
        commit(ctx, name, c"ngram.expired", &Replay::Nothing, expired);
    }
}

/// Commits a change that replicas make by following a note.
pub(super) fn commit_note(ctx: &Context, name: &Str, event: &CStr, note: &Note) {
    let words = notes::arguments(note).map(Vec::from).collect();
    commit(ctx, name, event, &Replay::As(c"NGRAM.JOB", words), &[]);
}

#[inline]
fn commit(ctx: &Context, name: &Str, event: &CStr, replay: &Replay, removed: &[Vec<u8>]) {
    match replay {
        Replay::Nothing if removed.is_empty() => return,
        Replay::Nothing | Replay::Creation => {}
        Replay::Verbatim => ctx.replicate_verbatim(),
        Replay::VerbatimWithNote(note) => {
            ctx.replicate_verbatim();
            ctx.replicate(c"NGRAM.JOB", name, notes::arguments(note));
        }
        Replay::As(command, args) => ctx.replicate(command, name, args),
        Replay::Chunks(chunks, merge) => {
            let add = (*merge == Merge::Add).then_some(&b"ADD"[..]);
            for chunk in chunks {
                ctx.replicate(
                    c"NGRAM.LOADCHUNK",
                    name,
                    [&chunk[..]].into_iter().chain(add),
                );
            }
        }
    }
    if !removed.is_empty() {
        ctx.replicate(c"NGRAM.DELSTORED", name, removed);
    }
    ctx.signal_modified(name);
    ctx.notify(event, name);
}
