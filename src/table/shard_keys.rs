//! Which shards this server has, and which its descriptors hold. By comparing the two over all of a
//! cluster, a client finds the shards whose descriptor is gone without a search of the keyspace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ngram_store::shard::Naming;

use super::Shard;

#[derive(Clone)]
pub enum Listed {
    /// A shard, and the key that it was made or loaded in.
    Shard(Shard, Vec<u8>),
    /// A descriptor's shards, and the suffix of the tables that are staged for them.
    Held(Naming, u16, Option<Vec<u8>>),
}

/// A place in the list, which lasts until this is dropped.
pub struct Listing(u64);

/// Tables are freed on other threads too. The lock is never held across a call to the server.
fn list() -> MutexGuard<'static, BTreeMap<u64, Listed>> {
    static LIST: Mutex<BTreeMap<u64, Listed>> = Mutex::new(BTreeMap::new());
    LIST.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Listing {
    pub fn new(listed: Listed) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Relaxed);
        list().insert(number, listed);
        Self(number)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        list().remove(&self.0);
    }
}

/// The keys in which shards that are named after `origin` may be, in any database.
pub fn possible_keys(origin: &[u8]) -> BTreeSet<Vec<u8>> {
    let (mut keys, plain) = (BTreeSet::new(), Naming::new(origin, b"").ok());
    for listed in list().values() {
        if let Listed::Shard(shard, key) = listed {
            keys.extend(key.starts_with(origin).then(|| key.clone()));
            // A shard with no generation may have been filled elsewhere, and renamed into its key.
            keys.extend((plain.as_ref()).map(|plain| plain.key(shard.index, shard.count.get())));
        }
    }
    keys
}

/// The keys that descriptors in any database hold, of those that may be named after `origin`. The
/// first shard of `a:0` can look like one of `a`, so longer origins count too.
pub fn held_keys(origin: &[u8]) -> BTreeSet<Vec<u8>> {
    let mut keys = BTreeSet::new();
    for listed in list().values() {
        if let Listed::Held(naming, shards, suffix) = listed
            && let Some([] | [b':', ..]) = naming.origin().strip_prefix(origin)
        {
            for key in naming.keys(*shards) {
                keys.extend(suffix.as_ref().map(|suffix| [&key[..], suffix].concat()));
                keys.insert(key);
            }
        }
    }
    keys
}
