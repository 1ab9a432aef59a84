//! Reading a table of either layout. A read hides expired entries and removes nothing, so it is
//! safe on a replica and during a pause.

use ngram_store::{NO_CLOCK, PackedTable, Schema};

use super::{Kind, Scope, TYPE, TableId, View, refuse_hashes, refuse_incomplete, refuse_sharded};
use crate::error::Result;
use crate::hashes::Hashes;
use crate::host::{Call, Str};

/// A table that is open for reading. Both layouts take grams as [`Scope::admit`] gives them.
pub enum Reader<'a> {
    Packed(View<'a>),
    Hashes(Scope, Hashes<'a>),
}

/// Opens the call's key. A missing one reads as an empty table.
#[inline]
pub fn read<T>(call: &Call, body: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
    read_key(call, call.key(), body)
}

/// Opens the call's key, for a command that needs all of a packed table in one place.
pub fn read_whole<T>(call: &Call, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
    read(call, |table| {
        let view = table.packed()?;
        view.scope.check_is_whole()?;
        body(view)
    })
}

/// Opens any key that the call has declared.
#[inline]
pub fn read_key<T>(call: &Call, name: &Str, body: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
    let mut key = call.ctx.open(name);
    let lent = key.lend(&TYPE)?;
    let empty;
    if let Some(view) = lent.as_ref().and_then(|table| table.view()) {
        return body(&Reader::Packed(view));
    }
    let reader = match lent.as_ref().map(|table| &table.kind) {
        Some(Kind::Hashes(claim)) => {
            // Buckets are other keys, which cannot be reached while this one's table is lent.
            let buckets = claim.buckets.clone();
            drop(lent);
            drop(key);
            Reader::Hashes(Scope::whole(buckets.schema), Hashes::open(call, buckets)?)
        }
        Some(Kind::Sharded(descriptor)) => return refuse_sharded(descriptor.shards),
        _ => {
            empty = PackedTable::new(Schema::default());
            let (id, scope) = Default::default();
            Reader::Packed(View {
                id,
                scope,
                entries: &empty,
                job: None,
                is_incomplete: false,
                now: NO_CLOCK,
            })
        }
    };
    body(&reader)
}

impl Reader<'_> {
    #[inline]
    pub fn scope(&self) -> Scope {
        match self {
            Self::Packed(view) => view.scope,
            Self::Hashes(scope, _) => *scope,
        }
    }

    /// Whether the key is missing.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Packed(view) if view.id == TableId::default())
    }

    /// Refuses a table that is not packed, and a model that is not whole.
    pub fn packed(&self) -> Result<View<'_>> {
        match self {
            Self::Packed(view) if view.is_incomplete => refuse_incomplete(),
            Self::Packed(view) => Ok(*view),
            Self::Hashes(..) => refuse_hashes(),
        }
    }
}
