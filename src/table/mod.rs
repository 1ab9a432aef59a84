//! A table, as one key holds it.

mod commit;
pub mod cursor;
pub mod persistence;
mod reader;
mod scope;
mod writer;

use std::sync::atomic::Ordering::Relaxed;

use ngram_store::{PackedTable, Schema};

use crate::background::expiry::Watch;
use crate::error::{Error, Result};
use crate::hashes::Buckets;
use crate::host::Context;
use crate::settings::{Layout, default_layout};
use crate::stats;

pub use commit::{create, publish_expiry, write, write_with_schema};
pub use reader::read;
pub use scope::{Scope, Shard};
pub use writer::Writer;

/// The value of a key of our type.
pub struct Table {
    pub kind: Kind,
}

#[allow(clippy::large_enum_variant, reason = "nearly every table is packed")]
pub enum Kind {
    Packed(Packed),
    Hashes(Buckets),
    /// Stands for packed tables in other keys, and holds no entry itself.
    Sharded {
        schema: Schema,
        shards: u16,
    },
}

/// A table whose entries are in its own key.
pub struct Packed {
    /// First, so that active expiry forgets a large table before it takes its time to be freed.
    pub watch: Watch,
    pub entries: PackedTable,
    pub shard: Option<Shard>,
}

impl Packed {
    pub fn new(entries: PackedTable, shard: Option<Shard>) -> Self {
        Self {
            watch: Watch::new(),
            entries,
            shard,
        }
    }

    #[inline]
    pub fn scope(&self) -> Scope {
        Scope {
            schema: self.entries.schema(),
            shard: self.shard,
        }
    }

    /// Tells active expiry of a new earliest deadline. `location` gives the database and key.
    #[inline]
    pub fn schedule_expiry(&mut self, location: impl FnOnce() -> (i32, Vec<u8>)) {
        self.watch
            .update(self.entries.earliest_deadline(), location);
    }
}

impl Table {
    pub fn new(kind: Kind) -> Self {
        stats::TABLES.fetch_add(1, Relaxed);
        Self { kind }
    }

    /// An empty packed table.
    pub fn packed(schema: Schema, shard: Option<Shard>) -> Self {
        Self::new(Kind::Packed(Packed::new(PackedTable::new(schema), shard)))
    }

    /// The table that a write to a missing key makes.
    fn with_default_layout(ctx: &Context, name: &[u8], schema: Schema) -> Self {
        match default_layout(ctx) {
            Layout::Packed => Self::packed(schema, None),
            Layout::Hashes => Self::new(Kind::Hashes(Buckets::owned(
                schema,
                Buckets::default_bits(),
                name,
            ))),
        }
    }

    pub fn schema(&self) -> Schema {
        match &self.kind {
            Kind::Packed(packed) => packed.entries.schema(),
            Kind::Hashes(buckets) => buckets.schema,
            Kind::Sharded { schema, .. } => *schema,
        }
    }

    pub fn packed_mut(&mut self) -> Option<&mut Packed> {
        match &mut self.kind {
            Kind::Packed(packed) => Some(packed),
            _ => None,
        }
    }

    pub fn owned_buckets(&self) -> Option<&Buckets> {
        match &self.kind {
            Kind::Hashes(buckets) if buckets.owned => Some(buckets),
            _ => None,
        }
    }

    /// The options of the `NGRAM.CREATE` that makes this table, empty, whatever the server's settings.
    pub fn create_options(&self) -> Vec<Vec<u8>> {
        let schema = self.schema();
        let mut text = format!("VALUES {}", schema.values);
        if let Some(tokens) = schema.tokens {
            text += &format!(" TOKENS {}", tokens.name());
        }
        if let Some(digits) = schema.ids {
            text += &format!(" IDS {}", digits.get());
        }
        let mut prefix = None;
        text += &match &self.kind {
            Kind::Packed(Packed { shard: None, .. }) => " LAYOUT PACKED".into(),
            Kind::Packed(Packed {
                shard: Some(shard), ..
            }) => format!(" SHARD {} {}", shard.index, shard.count),
            Kind::Sharded { shards, .. } => format!(" SHARDS {shards}"),
            Kind::Hashes(buckets) => {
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
            Kind::Packed(packed) => size_of::<Self>() + packed.entries.stats().bytes as usize,
            Kind::Hashes(buckets) => size_of::<Self>() + buckets.prefix.len(),
            Kind::Sharded { .. } => size_of::<Self>(),
        }
    }

    /// About how many blocks of memory the table has.
    pub fn allocations(&self) -> usize {
        match &self.kind {
            Kind::Packed(packed) => 1 + packed.entries.stats().buckets as usize,
            _ => 1,
        }
    }

    /// A copy for the key `name`. A `HASHES` table has none: both would write the same buckets.
    pub fn copy_to(&self, name: &[u8]) -> Option<Self> {
        let kind = match self.kind {
            Kind::Packed(ref original) => {
                let mut copy = Packed::new(original.entries.clone(), original.shard);
                copy.schedule_expiry(|| (0, name.to_vec()));
                Kind::Packed(copy)
            }
            Kind::Hashes(_) => return None,
            Kind::Sharded { schema, shards } => Kind::Sharded { schema, shards },
        };
        Some(Self::new(kind))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        stats::TABLES.fetch_sub(1, Relaxed);
    }
}

/// The answer to every entry command on a sharded table's own key.
fn refuse_sharded<T>(shards: u16) -> Result<T> {
    let message = format_args!(
        "this table's entries are in {shards} shards, whose keys NGRAM.INFO lists; \
         the ngram tool and the Python client find them by themselves"
    );
    Err(Error::with_code("SHARDED", message))
}

/// The answer to a command that a `HASHES` table cannot serve.
fn refuse_hashes<T>() -> Result<T> {
    Err(ngram_store::Error::NeedsTokens.into())
}
