//! A table in RDB, AOF and `DEBUG DIGEST`. docs/persistence-format.md gives the bytes.
//!
//! ```text
//! RDB: kind | schema | packed:  shard index | shard count (0 if none) | parts | empty string
//!                      hashes:  bits | owns its buckets | prefix
//!                      sharded: shard count
//! ```
//!
//! Entries stream through a part or a chunk at a time, expired ones included: only a primary removes
//! those.

use std::ops::ControlFlow;

use ngram_store::ids::Bits;
use ngram_store::{NO_CLOCK, PackedTable, Restorer, Schema, shard};

use super::{Kind, Packed, Shard, Table, check_can_spread};
use crate::error::{Error, Result};
use crate::hashes::{Buckets, Origin};
use crate::host::{Digest, Io, Str};

/// The version of the RDB encoding.
pub const VERSION: i32 = 1;

const PACKED: u8 = 0;
const HASHES: u8 = 1;
const SHARDED: u8 = 2;

pub fn save(io: &Io, table: &Table) {
    io.save_number(match table.kind {
        Kind::Packed(_) => PACKED,
        Kind::Hashes(_) => HASHES,
        Kind::Sharded { .. } => SHARDED,
    });
    io.save_bytes(&table.schema().to_bytes());
    match &table.kind {
        Kind::Packed(packed) => {
            io.save_number(packed.shard.map_or(0, |shard| shard.index));
            io.save_number(packed.shard.map_or(0, |shard| shard.count.get()));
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
        Kind::Sharded { shards, .. } => io.save_number(*shards),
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
        Ok(SHARDED) => Ok(Table::new(Kind::Sharded {
            schema,
            shards: shard::check_count(io.load_number()?)?,
        })),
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
    Ok(Table::new(Kind::Packed(Packed::new(
        entries, shard, location,
    ))))
}

fn load_hashes(io: &Io, schema: Schema) -> Result<Table> {
    let (bits, owned) = (Bits::new(io.load_number()?)?, io.load_number()? != 0);
    let buckets = io.load_bytes(|prefix| Buckets::with_prefix(schema, bits, prefix, owned))?;
    Ok(io.with_context(|ctx| Table::hashes(ctx, buckets, Origin::Loaded)))
}

/// Writes the commands that make the table again. A `HASHES` table's buckets are keys of their own.
pub fn rewrite(io: &Io, key: &Str, table: &Table) {
    io.emit(c"NGRAM.CREATE", key, table.create_options());
    if let Kind::Packed(packed) = &table.kind {
        for_each_chunk(io, packed.entries(), |chunk| {
            io.emit(c"NGRAM.LOADCHUNK", key, [chunk])
        });
    }
}

/// Digests the settings and each entry, and so nothing of how buckets happened to split.
pub fn digest(digest: &Digest, table: &Table) {
    digest.add(&table.create_options().join(&b' '));
    let Kind::Packed(packed) = &table.kind else {
        return;
    };
    let mut record = Vec::new();
    if table.schema().model.is_some() {
        return packed.entries().for_each_record(|gram, statistics| {
            record.clear();
            record.extend((gram.len() as u32).to_le_bytes());
            record.extend(gram);
            record.extend(statistics);
            digest.add(&record);
        });
    }
    packed
        .entries()
        .scan(&[], &[], usize::MAX, NO_CLOCK, |entry| {
            record.clear();
            record.extend(entry.deadline.unwrap_or(u64::MAX).to_le_bytes());
            record.extend((entry.gram.len() as u32).to_le_bytes());
            record.extend(entry.gram);
            entry.value.write_text(&mut record);
            digest.add(&record);
            ControlFlow::Continue(())
        });
}

fn for_each_chunk(io: &Io, table: &PackedTable, mut each: impl FnMut(&[u8])) {
    let mut next = (!table.is_empty()).then(Vec::new);
    while let Some(from) = next.filter(|_| !io.has_failed()) {
        let chunk;
        (chunk, next) = table.dump(&from, NO_CLOCK);
        each(&chunk);
    }
}
