//! Whether a cluster can move a table's keys between its nodes.

use std::collections::HashMap;

use indicatif::HumanBytes;
use redis::cmd;

use super::Table;
use crate::output::{Text, note};
use crate::server::{Request, Server};

/// The server's default `cluster-node-timeout`, for a user who may not read the real one.
const DEFAULT_NODE_TIMEOUT_MS: u64 = 15_000;
/// How much of a table `MIGRATE` moves in a millisecond, at least. Keys that are no n-grams of text
/// are the slowest.
const MIGRATED_BYTES_PER_MS: u64 = 12 << 10;
/// A dump can be twice the size of its table, and the server refuses one past 512 MB.
const MOST_BYTES: u64 = 256 << 20;

/// Warns of a key that `MIGRATE` would take over half the node timeout to move. Both nodes are
/// silent meanwhile, and past the timeout the cluster fails them over.
pub fn warn_if_immovable(server: &mut Server, table: &Table, largest: (usize, u64)) {
    if !server.is_cluster() {
        return;
    }
    let (key, bytes) = (&table.parts()[largest.0], largest.1);
    let setting = cmd("CONFIG").arg(("GET", "cluster-node-timeout")).clone();
    let setting =
        server.call::<HashMap<String, u64>>(Request::repeatable(&setting).in_slot_of(key));
    let timeout = setting.ok().and_then(|found| found.into_values().next());
    let timeout = timeout.unwrap_or(DEFAULT_NODE_TIMEOUT_MS);
    let limit = MOST_BYTES.min((timeout / 2).saturating_mul(MIGRATED_BYTES_PER_MS));
    if bytes > limit {
        note(format_args!(
            "ngram: warning: the key {} takes {}, and a reshard that moves more than about {} in \
             one key can fail, or stall its node past cluster-node-timeout ({timeout} ms) and cause \
             a failover; load with more --shards, or see docs/cluster.md",
            Text(key),
            HumanBytes(bytes),
            HumanBytes(limit)
        ));
    }
}
