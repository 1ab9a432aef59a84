//! Noticing that a table has gone whose buckets must follow it: its key has lapsed by its TTL, or it
//! was only staged, so that nobody can want them.
//!
//! From Redis 7.2 one event shows the key as it goes. Older servers only say that a table has left
//! its key, and then, in a keyspace event, why.

use std::cell::RefCell;

use super::reclaim;
use crate::hashes::Claim;
use crate::host::{self, Context, Key, Str};
use crate::table::{Role, TYPE, Table};

thread_local! {
    /// On an older server, the owner that has just left a key, and that key.
    static UNLINKED: RefCell<Option<(Owner, Vec<u8>)>> = const { RefCell::new(None) };
}

struct Owner {
    claim: Claim,
    is_staged: bool,
}

impl Owner {
    fn of(table: &Table) -> Option<Self> {
        Some(Self {
            claim: owned_claim(table)?,
            is_staged: table.role() == Role::Staged,
        })
    }

    fn has_left(self, ctx: &Context, db: i32, has_expired: bool) {
        // A replica, like the AOF, gets the removal of each bucket from the primary.
        let is_abandoned = self.is_staged && !ctx.is_replica() && !ctx.is_replaying();
        if has_expired {
            reclaim::after_lapse(ctx, db, self.claim);
        } else if is_abandoned && !self.claim.is_being_dropped() {
            reclaim::unless_moved(ctx, db, self.claim);
        }
    }
}

/// A table's claim, if it owns its buckets.
pub(super) fn owned_claim(table: &Table) -> Option<Claim> {
    table.claim().filter(|claim| claim.buckets.owned).cloned()
}

pub fn key_leaving(ctx: &Context, db: i32, key: &mut Key, has_expired: bool) {
    if let Some(owner) = (key.lend(&TYPE).ok().flatten()).and_then(|table| Owner::of(&table)) {
        owner.has_left(ctx, db, has_expired);
    }
}

pub fn note_unlinked(key: &Str, table: &Table) {
    if !host::tells_of_leaving_keys() {
        UNLINKED.set(Owner::of(table).map(|owner| (owner, key.bytes().to_vec())));
    }
}

pub fn key_removed(ctx: &Context, key: &Str, has_expired: bool) {
    if let Some((owner, name)) = UNLINKED.take()
        && name == key.bytes()
    {
        owner.has_left(ctx, ctx.db(), has_expired);
    }
}
