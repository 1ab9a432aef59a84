//! A table, as one key holds it.

mod commit;
mod journal;
mod packed;
pub mod persistence;
mod reader;
pub mod schedule;
mod scope;
pub mod snapshot;
mod writer;

use ngram_store::{PackedTable, Schema};

use crate::error::{Error, Result};
use crate::hashes::{Buckets, Claim, LiveClaim, Origin};
use crate::host::{Context, DataType, OwnedStr};
use crate::settings::{Layout, default_layout};
use crate::stats;

pub use commit::{Expect, create, publish_expiry, write, write_even_to_model};
pub use packed::{Packed, TableId, View};
pub use reader::{Reader, read};
pub use scope::{Scope, Shard};
pub use writer::{Slice, Writer};

pub static TYPE: DataType<Table> = DataType::new(c"ngram-tab");

/// The value of a key of our type.
pub struct Table {
    pub kind: Kind,
}

// People keep millions of tiny tables, so the module adds as little as it can to each.
const _: () = assert!(size_of::<Table>() <= size_of::<PackedTable>() + 16);

pub enum Kind {
    Packed(Packed),
    Hashes(Box<LiveClaim>),
    /// Stands for packed tables in other keys, and holds no entry itself.
    Sharded {
        schema: Schema,
        shards: u16,
    },
}

impl Table {
    pub fn new(kind: Kind) -> Self {
        stats::TABLES.add(1);
        Self { kind }
    }

    /// An empty packed table.
    pub fn packed(schema: Schema, shard: Option<Shard>) -> Self {
        Self::new(Kind::Packed(Packed::empty(schema, shard)))
    }

    pub fn hashes(ctx: &Context, buckets: Buckets, origin: Origin) -> Self {
        Self::new(Kind::Hashes(Box::new(LiveClaim::new(ctx, buckets, origin))))
    }

    /// The table that a write to a missing key makes.
    fn with_default_layout(ctx: &Context, name: &[u8], schema: Schema) -> Self {
        match default_layout(ctx) {
            Layout::Hashes if schema.model.is_none() => {
                let buckets = Buckets::owned(schema, Buckets::default_bits(), name);
                Self::hashes(ctx, buckets, Origin::Created)
            }
            _ => Self::packed(schema, None),
        }
    }

    pub fn schema(&self) -> Schema {
        match &self.kind {
            Kind::Packed(packed) => packed.entries().schema(),
            Kind::Hashes(claim) => claim.buckets.schema,
            Kind::Sharded { schema, .. } => *schema,
        }
    }

    pub fn shard(&self) -> Option<Shard> {
        match &self.kind {
            Kind::Packed(packed) => packed.shard,
            _ => None,
        }
    }

    pub fn packed_mut(&mut self) -> Option<&mut Packed> {
        match &mut self.kind {
            Kind::Packed(packed) => Some(packed),
            _ => None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        match &self.kind {
            Kind::Hashes(claim) => Some(claim),
            _ => None,
        }
    }

    /// The options of the `NGRAM.CREATE` that makes this table, empty, whatever the server's settings.
    pub fn create_options(&self) -> Vec<Vec<u8>> {
        let mut text = self.schema().options().join(" ");
        let mut prefix = None;
        text += &match &self.kind {
            Kind::Packed(Packed { shard: None, .. }) => " LAYOUT PACKED".into(),
            Kind::Packed(Packed {
                shard: Some(shard), ..
            }) => format!(" SHARD {} {}", shard.index, shard.count),
            Kind::Sharded { shards, .. } => format!(" SHARDS {shards}"),
            Kind::Hashes(claim) => {
                let buckets = &claim.buckets;
                prefix = Some(buckets.prefix.to_vec());
                let owned = if buckets.owned { " OWNED" } else { "" };
                format!(" LAYOUT HASHES BITS {}{owned} PREFIX", buckets.bits.get())
            }
        };
        text.to_ascii_uppercase()
            .split(' ')
            .map(Vec::from)
            .chain(prefix)
            .collect()
    }

    pub fn memory_usage(&self) -> usize {
        match &self.kind {
            Kind::Packed(packed) => {
                size_of::<Self>() - size_of::<PackedTable>() + packed.entries().bytes() as usize
            }
            Kind::Hashes(claim) => {
                let roster = claim.roster.as_ref().map_or(0, |roster| roster.bytes());
                size_of::<Self>() + size_of::<LiveClaim>() + claim.buckets.prefix.len() + roster
            }
            Kind::Sharded { .. } => size_of::<Self>(),
        }
    }

    /// About how many blocks of memory the table has.
    pub fn allocations(&self) -> usize {
        match &self.kind {
            Kind::Packed(packed) => 1 + packed.entries().stats().buckets as usize,
            _ => 1,
        }
    }

    /// A copy for the key `name`. A `HASHES` table has none: both would write the same buckets.
    pub fn copy_to(&self, name: &[u8]) -> Option<Self> {
        let kind = match self.kind {
            Kind::Packed(ref original) => {
                // The database is only a first guess, which active expiry corrects.
                let location = || (0, name.to_vec());
                Kind::Packed(Packed::new(
                    original.entries().clone(),
                    original.shard,
                    location,
                ))
            }
            Kind::Hashes(_) => return None,
            Kind::Sharded { schema, shards } => Kind::Sharded { schema, shards },
        };
        Some(Self::new(kind))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        stats::TABLES.replace(1, 0);
    }
}

/// Refuses a model, for a table whose entries are to lie in several keys.
pub fn check_can_spread(schema: Schema) -> Result<()> {
    if schema.model.is_some() {
        return Err(Error::new(
            "a model's statistics span all its grams, so it is one packed table; leave out SHARDS, \
             SHARD, LAYOUT HASHES and its options",
        ));
    }
    Ok(())
}

/// The answer to every entry command on a sharded table's own key.
fn refuse_sharded<T>(shards: u16) -> Result<T> {
    let message = format!(
        "this table's entries are in {shards} shards, whose keys NGRAM.INFO lists; \
         the ngram tool and the Python client find them by themselves"
    );
    Err(Error::with_code("SHARDED", message))
}

/// The answer to a command that a `HASHES` table cannot serve.
fn refuse_hashes<T>() -> Result<T> {
    Err(Error::new(
        "this needs entries in order, which a HASHES table does not keep; create the table with \
         LAYOUT PACKED, and for the language commands with TOKENS CHARS|WORDS",
    ))
}

/// One step of a search of the selected database for tables: the next cursor, which is 0 at the end,
/// and the keys found.
pub fn search(ctx: &Context, cursor: u64) -> Result<(u64, Vec<OwnedStr>)> {
    let cursor = cursor.to_string();
    let args = [
        cursor.as_bytes(),
        b"COUNT",
        b"200",
        b"TYPE",
        TYPE.name.to_bytes(),
    ];
    let reply = ctx.call(c"SCAN", args)?;
    let (next, names) = reply.page();
    Ok((next, names.into_iter().map(OwnedStr::new).collect()))
}
