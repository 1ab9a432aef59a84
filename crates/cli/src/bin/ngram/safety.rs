//! Two ways in which a server can lose a write that it has acknowledged: it evicts the key, or a
//! replica that never got the write takes over.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use redis::cmd;

use crate::output::note;
use crate::server::{Eviction, NodeId, Server};
use crate::signals;

/// One `WAIT`. Between two of them the tool can be interrupted.
const WAIT_MILLISECONDS: u64 = 50;
const ALL_REPLICAS: usize = 1 << 16;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The primary has the write, and its replicas may not. This has an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}; {done}, but a failover would undo that; to be sure, {remedy}")]
pub struct Unconfirmed {
    pub cause: anyhow::Error,
    done: String,
    remedy: String,
}

/// The nodes that hold some keys, as they were before a write to those keys.
#[derive(Default)]
pub struct Baseline {
    keys: BTreeSet<Vec<u8>>,
    nodes: BTreeMap<NodeId, Before>,
}

struct Before {
    eviction: Option<Eviction>,
    replicas: usize,
    /// Whether this user may run `ROLE`, without which a replica that lags cannot be counted.
    sees_replicas: bool,
}

/// Whether any of the nodes has evicted keys since the baseline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evictions {
    None,
    /// This many, under a policy that takes any key, and so the buckets of a hashes table.
    OfAnyKey(u64),
    Unknown,
}

impl Baseline {
    /// Takes in the nodes of more keys, which are about to be written.
    pub fn watch(&mut self, server: &mut Server, keys: &[Vec<u8>]) -> Result<()> {
        self.keys.extend(keys.iter().cloned());
        for node in self.owners(server) {
            let Entry::Vacant(unknown) = self.nodes.entry(node) else {
                continue;
            };
            let role = server.role(node)?;
            unknown.insert(Before {
                eviction: server.eviction(node)?,
                sees_replicas: role.is_some(),
                replicas: match role {
                    Some(role) => role.replica_offsets.len(),
                    // A WAIT for more replicas than there are replies how many have answered in time.
                    None => wait(server, node, ALL_REPLICAS)?,
                },
            });
        }
        Ok(())
    }

    fn owners(&self, server: &Server) -> BTreeSet<NodeId> {
        self.keys.iter().map(|key| server.owner(key)).collect()
    }

    pub fn warn_of_eviction(&self, server: &Server) {
        let evicting = self
            .nodes
            .iter()
            .find_map(|(&node, before)| Some((node, before.eviction.as_ref()?.policy.as_ref()?)));
        if let Some((node, policy)) = evicting {
            note(format_args!(
                "ngram: warning: {} has maxmemory-policy {policy}, so when memory runs short it \
                 may evict tables, or parts of them, without notice; use noeviction",
                server.address(node)
            ));
        }
    }

    pub fn evictions(&self, server: &mut Server) -> Evictions {
        let mut evicted = 0;
        for (&node, before) in &self.nodes {
            let (Some(before), Ok(Some(now))) = (&before.eviction, server.eviction(node)) else {
                return Evictions::Unknown;
            };
            if ([&before.policy, &now.policy].into_iter().flatten())
                .any(|p| p.starts_with("allkeys"))
            {
                evicted += now.evicted_keys.abs_diff(before.evicted_keys);
            }
        }
        match evicted {
            0 => Evictions::None,
            _ => Evictions::OfAnyKey(evicted),
        }
    }

    /// Waits until the replicas have all that has been written so far.
    pub fn await_replicas(&self, server: &mut Server) -> Result<()> {
        let deadline = Instant::now() + server.timeout();
        self.owners(server).into_iter().try_for_each(|node| {
            let attached = self.nodes.get(&node).map_or(0, |before| before.replicas);
            await_replicas(server, node, attached, deadline)
        })
    }

    /// As [`Self::await_replicas`], once a command's write is whole. `done` says what that was,
    /// and `remedy` how to repeat it safely.
    pub fn confirm(&self, server: &mut Server, done: String, remedy: String) -> Result<()> {
        if self.nodes.values().any(|before| !before.sees_replicas) {
            note("ngram: may not have waited for every replica, as this user may not run ROLE");
        }
        self.await_replicas(server).map_err(|cause| {
            anyhow::Error::new(Unconfirmed {
                cause,
                done,
                remedy,
            })
        })
    }
}

/// A replica that Sentinel promotes leaves its primary, which goes on taking writes for some
/// seconds. So the replicas that were `attached` at the start must confirm, not only those left.
fn await_replicas(
    server: &mut Server,
    node: NodeId,
    attached: usize,
    deadline: Instant,
) -> Result<()> {
    let written = server.role(node)?;
    let expected = attached.max(written.as_ref().map_or(0, |s| s.replica_offsets.len()));
    if expected == 0 && written.as_ref().is_none_or(|role| role.is_primary) {
        return Ok(());
    }
    loop {
        // WAIT makes the replicas report at once. But it knows only of writes on this connection,
        // which may be a new one, so the offsets in ROLE decide wherever they can be had.
        let mut confirmed = wait(server, node, expected)?;
        let now = server.role(node)?;
        let address = server.address(node);
        if let (Some(written), Some(now)) = (&written, now) {
            if !now.is_primary {
                bail!("{address} is no longer a primary");
            }
            let offsets = now.replica_offsets.iter();
            confirmed = offsets.filter(|&&offset| offset >= written.offset).count();
        }
        if confirmed >= expected {
            return Ok(());
        }
        if Instant::now() >= deadline || signals::check().is_err() {
            bail!("only {confirmed} of the {expected} replicas of {address} confirmed the write");
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// How many replicas have this connection's writes, or 0 if the node refuses to say.
fn wait(server: &mut Server, node: NodeId, replicas: usize) -> Result<usize> {
    let confirmed = server.ask(node, cmd("WAIT").arg((replicas, WAIT_MILLISECONDS)))?;
    Ok(confirmed.unwrap_or(0))
}
