//! Opening a table to write it. Every change ends in [`commit`], which replicates, signals and
//! notifies; a write that fails or changes nothing does none of those.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use ngram_store::Schema;

use super::writer::{Target, Writer};
use super::{Kind, Table, refuse_sharded};
use crate::error::{Error, Result};
use crate::hashes::Hashes;
use crate::host::{Call, Context, Key, Str};
use crate::stats;

/// What a command did, in the order in which a replica repeats it.
#[derive(Default)]
pub(super) struct Journal {
    /// Entries that had expired before the command came.
    pub expired: Vec<Vec<u8>>,
    pub replay: Replay,
    /// Entries that the command removed, where replaying it would not.
    pub removed: Vec<Vec<u8>>,
}

#[derive(Default)]
pub(super) enum Replay {
    #[default]
    Nothing,
    /// Nothing but the table itself, if the key was missing.
    Creation,
    Verbatim,
    /// Another command on the same key.
    As(&'static CStr, Vec<Vec<u8>>),
    /// The entries as they now are.
    Outcome(Vec<Vec<u8>>),
}

/// Opens the call's key. A missing one gets a default table, if `body` stores something in it.
#[inline]
pub fn write<T>(call: &Call, body: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
    write_with_schema(call, Some(Schema::default()), body)
}

/// The same, with the schema for a new table, or `None` to refuse a missing key.
#[inline]
pub fn write_with_schema<T>(
    call: &Call,
    schema: Option<Schema>,
    body: impl FnOnce(&mut Writer) -> Result<T>,
) -> Result<T> {
    let (ctx, name) = (call.ctx, call.key());
    let mut key = ctx.open_to_write(name);
    let mut new_table = None;
    let table = match (key.table()?, schema) {
        (Some(table), _) => table,
        (None, Some(schema)) => {
            new_table.insert(Table::with_default_layout(ctx, name.bytes(), schema))
        }
        (None, None) => return Err(Error::new("no such table, and XX forbids creating it")),
    };
    let (scope, target) = match &mut table.kind {
        Kind::Packed(packed) => (packed.scope(), Target::Packed(&mut packed.entries)),
        Kind::Hashes(buckets) => (
            buckets.scope(),
            Target::Hashes(Hashes::open_to_write(call, buckets)?),
        ),
        Kind::Sharded { shards, .. } => return refuse_sharded(*shards),
    };
    let mut journal = Journal::default();
    let result = body(&mut Writer {
        scope,
        ctx,
        target,
        journal: &mut journal,
    });
    if let Some(packed) = table.packed_mut() {
        packed.schedule_expiry(|| (ctx.db(), name.bytes().to_vec()));
    }
    match (new_table, &journal.replay) {
        (_, Replay::Nothing) => {}
        (Some(table), _) => install(ctx, name, &mut key, table),
        (None, Replay::Creation) => journal.replay = Replay::Nothing,
        (None, _) => {}
    }
    drop(key);
    publish_expiry(ctx, name, &journal.expired);
    commit(
        ctx,
        name,
        call.command.name,
        &journal.replay,
        &journal.removed,
    );
    result
}

/// Puts a new table in the call's key.
pub fn create(call: &Call, table: Table) -> Result<()> {
    let (ctx, name) = (call.ctx, call.key());
    let mut key = ctx.open_to_write(name);
    if key.table()?.is_some() {
        return Err(Error::new(
            "the table already exists; NGRAM.DROP it first, or choose another key",
        ));
    }
    install(ctx, name, &mut key, table);
    drop(key);
    commit(ctx, name, call.command.name, &Replay::Creation, &[]);
    Ok(())
}

fn install(ctx: &Context, name: &Str, key: &mut Key, table: Table) {
    if table.owned_buckets().is_some() {
        ctx.watch_lapses();
    }
    ctx.replicate(c"NGRAM.CREATE", name, table.create_options());
    key.set_table(table);
}

/// Commits the removal of entries whose deadline has passed.
#[inline]
pub fn publish_expiry(ctx: &Context, name: &Str, expired: &[Vec<u8>]) {
    if !expired.is_empty() {
        stats::EXPIRED_ENTRIES.fetch_add(expired.len() as u64, Relaxed);
        commit(ctx, name, c"ngram.expired", &Replay::Nothing, expired);
    }
}

#[inline]
fn commit(ctx: &Context, name: &Str, event: &CStr, replay: &Replay, removed: &[Vec<u8>]) {
    match replay {
        Replay::Nothing if removed.is_empty() => return,
        Replay::Nothing | Replay::Creation => {}
        Replay::Verbatim => ctx.replicate_verbatim(),
        Replay::As(command, args) => ctx.replicate(command, name, args),
        Replay::Outcome(chunks) => {
            (chunks.iter()).for_each(|chunk| ctx.replicate(c"NGRAM.LOADCHUNK", name, [chunk]))
        }
    }
    if !removed.is_empty() {
        ctx.replicate(c"NGRAM.DELSTORED", name, removed);
    }
    ctx.signal_modified(name);
    ctx.notify(event, name);
}
