//! The ids of the buckets that exist under each owned prefix, so that removing a table costs what it
//! holds and not what the database holds.
//!
//! A roster is kept from the server's events on hashes, so it also has the buckets that other
//! clients write. It is never saved: after loading, one pass over the keys makes it again. It may
//! list a bucket that has gone, or one of another database, which costs a lookup and no more.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ngram_store::{NO_CLOCK, PackedTable, Schema, Value};

use super::buckets::split_owned_name;
use crate::host::{Context, Str};

/// A roster may list this many buckets beyond twice the keys of the database.
const SLACK: u64 = 1024;

pub struct Roster {
    prefix: Arc<[u8]>,
    /// The ids, as the grams of a packed table, at a few bytes each. `None` if they are not known.
    ids: Mutex<Option<PackedTable>>,
}

static ROSTERS: Mutex<BTreeMap<Arc<[u8]>, Weak<Roster>>> = Mutex::new(BTreeMap::new());

/// Tables are freed on other threads too. No lock is held across a call to the server.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn no_ids() -> PackedTable {
    PackedTable::new(Schema::default())
}

impl Roster {
    /// The roster that all the tables with this prefix share. The first one's starts empty.
    pub(super) fn of(prefix: &Arc<[u8]>) -> Arc<Self> {
        Self::find(prefix).unwrap_or_else(|| {
            let roster = Arc::new(Self {
                prefix: prefix.clone(),
                ids: Mutex::new(Some(no_ids())),
            });
            lock(&ROSTERS).insert(prefix.clone(), Arc::downgrade(&roster));
            roster
        })
    }

    fn find(prefix: &[u8]) -> Option<Arc<Self>> {
        lock(&ROSTERS).get(prefix)?.upgrade()
    }

    /// Says that there may be buckets of which no event has told.
    pub(super) fn give_up(&self) {
        *lock(&self.ids) = None;
    }

    /// Adds up to `count` ids, from `from` on, to `page`. Gives the id to go on from, if there is
    /// one, or `None` if the ids are not known.
    pub(super) fn list(
        &self,
        from: &[u8],
        count: usize,
        page: &mut Vec<Vec<u8>>,
    ) -> Option<Option<Vec<u8>>> {
        let ids = lock(&self.ids);
        Some(ids.as_ref()?.scan(from, b"", count, NO_CLOCK, |id| {
            page.push(id.gram.to_vec());
            ControlFlow::Continue(())
        }))
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + (lock(&self.ids).as_ref()).map_or(0, |ids| ids.bytes() as usize)
    }

    fn add(&self, id: &[u8], keys_in_database: u64) {
        let mut known = lock(&self.ids);
        let Some(ids) = known.as_mut().filter(|ids| ids.get(id, NO_CLOCK).is_none()) else {
            return;
        };
        // Buckets that have emptied stay listed. Once they outnumber the keys, the list only wastes
        // memory, since scanning the keys is then the cheaper way to find the buckets.
        let is_stale = ids.len() > 2 * keys_in_database + SLACK;
        if is_stale || ids.set_many(&[(id, Value::Int(0))]).is_err() {
            *known = None;
        }
    }
}

impl Drop for Roster {
    fn drop(&mut self) {
        let mut rosters = lock(&ROSTERS);
        // A new table may have taken the prefix while another thread was freeing this one.
        if (rosters.get(&self.prefix)).is_some_and(|roster| roster.strong_count() == 0) {
            rosters.remove(&self.prefix);
        }
    }
}

/// Takes note of a hash that some command has changed, in case it is a new bucket.
pub fn note_hash(ctx: &Context, name: &Str) {
    note_name(ctx, name.bytes());
}

fn note_name(ctx: &Context, name: &[u8]) {
    if let Some((prefix, id)) = split_owned_name(name)
        && let Some(roster) = Roster::find(prefix)
    {
        roster.add(id, ctx.db_size());
    }
}

/// Makes every roster again from the names of the keys, which a file has just filled.
pub fn rebuild_all(ctx: &Context) {
    let rosters: Vec<_> = lock(&ROSTERS).values().filter_map(Weak::upgrade).collect();
    if rosters.is_empty() {
        return;
    }
    // A loaded table's roster has been given up, and stays so if the keys cannot be visited.
    let Ok(databases) = ctx.databases_in_use() else {
        return;
    };
    for roster in &rosters {
        *lock(&roster.ids) = Some(no_ids());
    }
    for _ in databases.into_iter().filter(|&db| ctx.select(db)) {
        ctx.for_each_key_name(|name| note_name(ctx, name));
    }
}
