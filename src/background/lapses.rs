//! Noticing that the key of a table that owns buckets has lapsed by its TTL.
//!
//! From Redis 7.2 one event shows the key as it expires. Older servers only say that a table has left
//! its key, and then, in a keyspace event, why.

use std::cell::RefCell;

use super::reclaim;
use crate::hashes::Claim;
use crate::host::{self, Context, Key, Str};
use crate::table::{TYPE, Table};

thread_local! {
    /// On an older server, the key and claim of an owner that has just left its key.
    static UNLINKED: RefCell<Option<(Vec<u8>, Claim)>> = const { RefCell::new(None) };
}

/// A table's claim, if it owns its buckets.
pub(super) fn owned_claim(table: &Table) -> Option<Claim> {
    table.claim().filter(|claim| claim.buckets.owned).cloned()
}

pub fn key_expiring(ctx: &Context, db: i32, key: &mut Key) {
    if let Some(claim) = key
        .lend(&TYPE)
        .ok()
        .flatten()
        .and_then(|table| owned_claim(&table))
    {
        reclaim::after_lapse(ctx, db, claim);
    }
}

pub fn note_unlinked(key: &Str, table: &Table) {
    if !host::tells_of_expiring_keys() {
        UNLINKED.set(owned_claim(table).map(|claim| (key.bytes().to_vec(), claim)));
    }
}

pub fn key_removed(ctx: &Context, key: &Str, has_expired: bool) {
    if let Some((name, claim)) = UNLINKED.take()
        && has_expired
        && name == key.bytes()
    {
        reclaim::after_lapse(ctx, ctx.db(), claim);
    }
}
