//! What `HASHES` tables that own buckets need once the server has loaded its data.
//!
//! Their rosters are made again. And some may have lapsed while the server was down: starting from
//! an RDB file, the server reads such a table and frees it at once, with no event.

use std::cell::{LazyCell, RefCell};

use super::lapses::owned_claim;
use super::reclaim;
use crate::hashes::{Claim, roster};
use crate::host::{Context, Loading};
use crate::table::Table;

/// A table's database, where the server tells it, and its claim.
type Owner = (Option<i32>, Claim);

thread_local! {
    /// The owners read so far, while an RDB file loads. A sync or an AOF keeps its expired keys.
    static OWNERS: RefCell<Option<Vec<Owner>>> = const { RefCell::new(None) };
}

pub fn follow(ctx: &Context, stage: Loading) {
    match stage {
        Loading::RdbFileStarted => OWNERS.set(Some(Vec::new())),
        Loading::OtherStarted | Loading::Failed => OWNERS.set(None),
        Loading::Ended => {
            roster::rebuild_all(ctx);
            reclaim_lapsed(ctx, OWNERS.take().unwrap_or_default());
        }
    }
}

pub fn note_table(db: Option<i32>, table: &Table) {
    OWNERS.with_borrow_mut(|owners| {
        if let Some(owners) = owners {
            owners.extend(owned_claim(table).map(|claim| (db, claim)));
        }
    });
}

fn reclaim_lapsed(ctx: &Context, owners: Vec<Owner>) {
    let databases = LazyCell::new(|| ctx.databases_in_use().unwrap_or_default());
    for (known_db, claim) in owners.iter().filter(|(_, claim)| !claim.is_live()) {
        for &db in databases.iter() {
            if known_db.is_none_or(|known| known == db) {
                reclaim::after_lapse(ctx, db, claim.clone());
            }
        }
    }
}
