//! A table in RDB, AOF and `DEBUG DIGEST`. docs/persistence-format.md gives the bytes.
//!
//! ```text
//! RDB: kind | schema | packed:  shard index | shard count (0 if none) | parts | empty string
//!                      hashes:  bits | owns its buckets | prefix
//!                      sharded: shard count
//!
//! with notes: 4 | the above | for each note: how many words | the words | then 0
//! ```
//!
//! Entries stream through a part or a chunk at a time, expired ones included: only a primary removes
//! those.

use std::ops::ControlFlow;

use ngram_store::ids::Bits;
use ngram_store::shard::{self, Naming};
use ngram_store::{NO_CLOCK, Restorer, Schema};

use super::{Descriptor, Kind, Packed, Shard, Table, check_can_spread, notes};
use crate::error::{Error, Result};
use crate::hashes::{Buckets, Origin};
use crate::host::{Digest, Io, Str};

/// The version of the RDB encoding.
pub const VERSION: i32 = 1;

const PACKED: u8 = 0;
const HASHES: u8 = 1;
const SHARDED: u8 = 2;
/// Comes before the kind of a table that has notes.
const WITH_NOTES: u8 = 4;
/// No note has more words.
const MAX_WORDS: i64 = 32;

pub fn save(io: &Io, table: &Table) {
    let mut notes = notes::of(table, &io.key_name()).peekable();
    if notes.peek().is_none() {
        return save_plain(io, table);
    }
    io.save_number(WITH_NOTES);
    save_plain(io, table);
    for note in notes.take_while(|_| !io.has_failed()) {
        io.save_number(note.len() as u64);
        note.iter().for_each(|word| io.save_bytes(word));
    }
    io.save_number(0u8);
}

fn save_plain(io: &Io, table: &Table) {
    io.save_number(match table.kind {
        Kind::Packed(_) => PACKED,
        Kind::Hashes(_) => HASHES,
        Kind::Sharded(_) => SHARDED,
    });
    io.save_bytes(&table.schema().to_bytes());
    match &table.kind {
        Kind::Packed(packed) => {
            io.save_number(table.shard().map_or(0, |shard| shard.index));
            io.save_number(table.shard().map_or(0, |shard| shard.count.get()));
            packed.entries().save(|part| {
                io.save_bytes(part);
                match io.has_failed() {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            });
            io.save_bytes(&[]);
        }
        Kind::Hashes(claim) => {
            let buckets = &claim.buckets;
            io.save_number(buckets.bits.get());
            io.save_number(buckets.owned);
            io.save_bytes(&buckets.prefix);
        }
        Kind::Sharded(descriptor) => io.save_number(descriptor.shards),
    }
}

/// Reads a table from bytes that may be anything, since `RESTORE` takes them from a client.
pub fn load(io: &Io, version: i32) -> Result<Table> {
    if version != VERSION {
        return Err(Error::new(format_args!(
            "it has encoding version {version}; upgrade ngram to read it"
        )));
    }
    let kind = io.load_number()?;
    if kind != i64::from(WITH_NOTES) {
        return load_plain(io, kind);
    }
    let mut table = load_plain(io, io.load_number()?)?;
    let location = (io.db().unwrap_or(0), io.key_name());
    while let len @ 1.. = io.load_number()? {
        let note = (0..len.min(MAX_WORDS)).map(|_| io.load_bytes(|word| Ok(word.to_vec())));
        let note = note.collect::<Result<Vec<_>>>()?;
        notes::read(
            &mut table,
            &Vec::from_iter(note.iter().map(Vec::as_slice)),
            &location,
        )?;
    }
    // Such a job would write buckets that nobody has checked against an ACL.
    if table.claim().is_some()
        && table.running().is_some()
        && !io.with_context(|ctx| ctx.is_replaying() || ctx.is_replica())
    {
        return Err(Error::new(
            "it is a HASHES table with a job; DUMP it once the job is done",
        ));
    }
    Ok(table)
}

fn load_plain(io: &Io, kind: i64) -> Result<Table> {
    let schema = io.load_bytes(|bytes| {
        Schema::from_bytes(bytes).ok_or_else(|| {
            Error::new("its VALUES, TOKENS or IDS are unknown, or do not go with its MODEL")
        })
    })?;
    if kind != i64::from(PACKED) {
        check_can_spread(schema)?;
    }
    match kind.try_into() {
        Ok(PACKED) => load_packed(io, schema),
        Ok(HASHES) => load_hashes(io, schema),
        Ok(SHARDED) => {
            let shards = shard::check_count(io.load_number()?)?;
            // Its shards are named after its key, unless a note says otherwise. A key with a brace
            // can have come by RENAME, and then names none.
            let naming = Naming::new(&io.key_name(), b"").unwrap_or_default();
            Ok(Table::new(Kind::Sharded(Descriptor::new(
                schema, shards, naming,
            ))))
        }
        _ => Err(Error::new("its layout is unknown")),
    }
}

fn load_packed(io: &Io, schema: Schema) -> Result<Table> {
    let shard = match (io.load_number()?, io.load_number()?) {
        (0, 0) => None,
        (index, count) => {
            check_can_spread(schema)?;
            Some(Shard::new(index, count)?)
        }
    };
    let mut restorer = Restorer::new(schema, shard.map(|shard| (shard.index, shard.count.get())));
    let entries = loop {
        let next = io.load_bytes(|part| match part {
            [] => Ok(ControlFlow::Break(restorer.finish())),
            _ => Ok(ControlFlow::Continue(restorer.with_part(part)?)),
        });
        match next? {
            ControlFlow::Continue(more) => restorer = more,
            ControlFlow::Break(entries) => break entries,
        }
    };
    let location = || (io.db().unwrap_or(0), io.key_name());
    let table = Table::new(Kind::Packed(Packed::new(entries, location)));
    Ok(match shard {
        Some(_) => table.with_shard(shard, &io.key_name()),
        None => table,
    })
}

fn load_hashes(io: &Io, schema: Schema) -> Result<Table> {
    let (bits, owned) = (Bits::new(io.load_number()?)?, io.load_number()? != 0);
    let buckets = io.load_bytes(|prefix| Buckets::with_prefix(schema, bits, prefix, owned))?;
    io.with_context(Buckets::check_loadable)?;
    Ok(io.with_context(|ctx| Table::hashes(ctx, buckets, Origin::Loaded)))
}

/// Writes the commands that make the table again. A `HASHES` table's buckets are keys of their own.
pub fn rewrite(io: &Io, key: &Str, table: &Table) {
    io.emit(c"NGRAM.CREATE", key, table.create_options());
    if let Kind::Packed(packed) = &table.kind {
        for chunk in notes::chunks(packed.entries(), b"").take_while(|_| !io.has_failed()) {
            io.emit(c"NGRAM.LOADCHUNK", key, [chunk]);
        }
    }
    for note in notes::of(table, key.bytes()).take_while(|_| !io.has_failed()) {
        io.emit(c"NGRAM.JOB", key, notes::arguments(&note));
    }
}

/// Digests the settings and each entry, and so nothing of how buckets happened to split, or of how
/// far a job has been written down.
pub fn digest(digest: &Digest, table: &Table) {
    digest.add(&table.create_options().join(&b' '));
    let Some(view) = table.view() else {
        return;
    };
    let mut record = Vec::new();
    if table.schema().model.is_some() {
        return view.entries.for_each_record(|gram, statistics| {
            record.clear();
            record.extend((gram.len() as u32).to_le_bytes());
            record.extend(gram);
            record.extend(statistics);
            digest.add(&record);
        });
    }
    let mut next = Some(Vec::new());
    while let Some(from) = next {
        next = view
            .outlook()
            .scan(&from, &[], usize::MAX, NO_CLOCK, |entry| {
                record.clear();
                record.extend(entry.deadline.unwrap_or(u64::MAX).to_le_bytes());
                record.extend((entry.gram.len() as u32).to_le_bytes());
                record.extend(entry.gram);
                entry.value.write_text(&mut record);
                digest.add(&record);
                ControlFlow::Continue(())
            });
    }
}
