//! Removing keys, and finding the shards that no descriptor holds any more.

use std::collections::BTreeSet;

use anyhow::Result;

use super::info::field;
use super::{Fields, Table};
use crate::server::{Request, Server, command};

/// Returns how many of the keys were there. `NGRAM.DROP` stalls nobody, and takes the buckets of a
/// hashes table with it.
pub fn drop_keys<'k>(
    server: &mut Server,
    keys: impl IntoIterator<Item = &'k Vec<u8>>,
) -> Result<usize> {
    let drop = |key: &Vec<u8>| Request::repeatable(&command("NGRAM.DROP", key)).without_timeout();
    let existed: Vec<bool> = server.call_each(keys.into_iter().map(drop))?;
    Ok(existed.into_iter().filter(|&existed| existed).count())
}

/// The shards that are named after `origin`, and that no descriptor holds under any name.
pub fn orphans(server: &mut Server, origin: &[u8]) -> Result<Vec<Vec<u8>>> {
    let primaries = BTreeSet::from_iter(server.slot_owners()?);
    let mut ask_all = |name| -> Result<BTreeSet<Vec<u8>>> {
        let ask = |&node| Request::repeatable(&command("NGRAM.SHARDKEYS", origin)).on_node(node);
        let mut keys = BTreeSet::new();
        for fields in server.call_each::<Fields>(primaries.iter().map(ask))? {
            keys.extend(field::<Vec<Vec<u8>>>(&fields, name)?);
        }
        Ok(keys)
    };
    // A descriptor is made before its shards, so `held` has to come after `stored`. It is asked
    // twice, since a descriptor that is moving between two nodes can be missed on both.
    let mut orphans = ask_all("stored")?;
    for _ in 0..2 {
        if !orphans.is_empty() {
            orphans = &orphans - &ask_all("held")?;
        }
    }
    if let Some(table) = Table::find(server, origin)? {
        table.parts().iter().for_each(|key| _ = orphans.remove(key));
    }
    Ok(orphans.into_iter().collect())
}

/// Removes the [`orphans`] of a name.
pub fn sweep(server: &mut Server, origin: &[u8]) -> Result<usize> {
    let orphans = orphans(server, origin)?;
    drop_keys(server, &orphans)
}
