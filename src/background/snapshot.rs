//! Tables that own buckets and lapsed while the server was down. Starting from an RDB file, the
//! server reads such a table and frees it at once, with no event.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use super::reclaim;
use crate::hashes::Buckets;
use crate::host::Context;

/// A table's database, where the server tells it, and its buckets.
type Owner = (Option<i32>, Buckets);

thread_local! {
    /// The owners read so far, while an RDB file loads. A sync or an AOF keeps its expired keys.
    static OWNERS: RefCell<Option<Vec<Owner>>> = const { RefCell::new(None) };
}

pub fn started() {
    OWNERS.set(Some(Vec::new()));
}

pub fn note_owner(db: Option<i32>, buckets: &Buckets) {
    OWNERS.with_borrow_mut(|owners| {
        if let Some(owners) = owners {
            owners.push((db, buckets.clone()));
        }
    });
}

pub fn abandoned() {
    OWNERS.take();
}

pub fn loaded(ctx: &Context) {
    // A table that is still there shares its prefix with the note of it.
    let is_there = |(_, buckets): &Owner| Arc::strong_count(&buckets.prefix) > 1;
    let (there, lapsed): (Vec<_>, Vec<_>) = OWNERS.take().into_iter().flatten().partition(is_there);
    let in_use: HashSet<_> = there.iter().map(|(_, buckets)| &buckets.prefix).collect();
    for (known_db, buckets) in lapsed
        .iter()
        .filter(|(_, buckets)| !in_use.contains(&buckets.prefix))
    {
        for db in (0..).take_while(|&db| ctx.select(db)) {
            if known_db.is_none_or(|known| known == db) && ctx.db_size() > 0 {
                reclaim::after_lapse(ctx, db, buckets.clone());
            }
        }
    }
}
