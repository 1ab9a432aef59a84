//! Tables that are built aside, under keys that lapse unless the loader lives to renew them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use ngram_store::chunk::ChunkWriter;
use ngram_store::{Schema, shard};
use redis::{Cmd, Value, cmd};

use crate::output::{Text, note};
use crate::server::{Pipeline, Request, Server, Walk, command, parse};
use crate::table::{Placement, Table, bucket_pattern};

const TTL_SECONDS: u64 = 60;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
/// Renewing and tidying up do not wait long for a server in trouble. A renewal is soon tried again,
/// and a key that is not tidied away lapses by its TTL.
const CHORE_TIMEOUT: Duration = Duration::from_secs(2);

/// Whatever has not been swapped in is removed when this is dropped.
pub struct Staging {
    pub keys: Vec<Vec<u8>>,
    /// The staging table, if it has the hashes layout.
    hashes: Option<Table>,
    janitor: Server,
    /// The renewing thread runs until this hangs up.
    _alive: mpsc::Sender<()>,
}

impl Staging {
    /// One staging table for each destination, made by `create` from its index and key.
    pub fn create(
        server: &mut Server,
        destinations: &[Vec<u8>],
        create: impl Fn(usize, &[u8]) -> Cmd,
    ) -> Result<Self> {
        let keys: Vec<_> = (destinations.iter().map(|key| beside(key, "loading"))).collect();
        let (alive, hang_up) = mpsc::channel();
        let (mut renewer, renewed) = (server.twin(CHORE_TIMEOUT), keys.clone());
        thread::spawn(move || {
            while hang_up.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                try_each(&mut renewer, renewed.iter().map(|key| expire(key)));
            }
        });
        let mut staging = Self {
            keys,
            hashes: None,
            janitor: server.twin(CHORE_TIMEOUT),
            _alive: alive,
        };
        let creations = (staging.keys.iter().enumerate())
            .map(|(index, key)| Request::transaction(key, &[create(index, key), expire(key)]));
        for replies in server.call_each::<Value>(creations)? {
            without_errors(replies)?;
        }
        if let [key] = &staging.keys[..] {
            staging.hashes = Table::find(server, key)?.filter(Table::is_hashes);
        }
        Ok(staging)
    }

    /// Refuses a table with fewer entries than it was sent. A replica that takes over may lack
    /// chunks that its primary had acknowledged.
    pub fn check_complete(&self, server: &mut Server, sent: &[u64]) -> Result<()> {
        let lengths = (self.keys.iter()).map(|k| Request::repeatable(&command("NGRAM.LEN", k)));
        let held: Vec<u64> = server.call_each(lengths)?;
        for ((key, held), sent) in self.keys.iter().zip(held).zip(sent) {
            ensure!(
                held == *sent,
                "the staging key {} holds {held} of the {sent} entries sent to it, as can happen \
                 in a failover",
                Text(key)
            );
        }
        Ok(())
    }

    /// Whether a key is known to be gone. If so, it removes any buckets that the key has left
    /// behind, so it must not be called once a swap may have renamed the key.
    pub fn sweep_if_lapsed(&mut self) -> bool {
        let checks = (self.keys.iter()).map(|key| Request::repeatable(&command("EXISTS", key)));
        let found = self.janitor.call_each::<bool>(checks);
        let has_lapsed = found.is_ok_and(|found| found.contains(&false));
        if let Some(table) = self.hashes.as_ref().filter(|_| has_lapsed) {
            sweep_buckets(&mut self.janitor, table);
        }
        has_lapsed
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let drops = self.keys.iter().map(|key| command("NGRAM.DROP", key));
        try_each(&mut self.janitor, drops);
    }
}

/// Removes the buckets of a staging table whose key is gone, since nothing else leads to them.
fn sweep_buckets(server: &mut Server, staging: &Table) {
    let Placement::Hashes {
        bits,
        prefix,
        owns_buckets: true,
    } = &staging.layout
    else {
        return;
    };
    let filters = ("MATCH", bucket_pattern(prefix, *bits), "COUNT", 500);
    let scan = |at: &[u8]| Request::repeatable(cmd("SCAN").arg(at).arg(&filters));
    let mut sweep = || {
        let mut walk = Walk::unordered();
        while let Some(keys) = walk.next_page::<Vec<Vec<u8>>>(server, scan)? {
            let unlinks = (keys.iter()).map(|key| Request::repeatable(&command("UNLINK", key)));
            server.call_each::<()>(unlinks)?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = sweep() {
        note(format_args!(
            "ngram: hashes whose keys start with {} may be left over, and can be deleted: {error:#}",
            Text(prefix)
        ));
    }
}

/// Runs a whole load's commands on an empty table that never outlives the transaction. That shows
/// up bad settings and missing permissions before any input is read.
pub fn rehearse(
    server: &mut Server,
    destination: &[u8],
    create: impl Fn(&[u8]) -> Cmd,
    schema: Schema,
) -> Result<Table> {
    let key = &beside(destination, "loading")[..];
    let empty = ChunkWriter::new(schema).finish();
    let steps = [
        create(key),
        expire(key),
        command("NGRAM.INFO", key),
        command("NGRAM.LOADCHUNK", key).arg(empty).arg("XX").clone(),
        command("RENAME", key).arg(key).clone(),
        command("RENAMENX", key).arg(key).clone(),
        command("UNLINK", key),
        command("PERSIST", key),
        command("NGRAM.LEN", key),
        command("NGRAM.DROP", key),
    ];
    let mut replies = without_errors(server.call(Request::transaction(key, &steps))?)?;
    Table::from_info(key, &parse(replies.swap_remove(2))?)
}

/// A fresh key in the slot of `key`. It starts with `key`, for the sake of ACL patterns, unless a
/// stray brace there would spoil the hash tag.
pub fn beside(key: &[u8], purpose: &str) -> Vec<u8> {
    let slot = shard::slot(key);
    // Short, because a hashes table names every bucket after the key that it was created under.
    let unique = format!(":{purpose}:{:08x}", fastrand::u32(..));
    let tag = format!("{{{}}}", shard::tag(slot));
    let (unique, tag) = (unique.as_bytes(), tag.as_bytes());
    ([[key, unique, b""].concat(), [key, unique, tag].concat()].into_iter())
        .find(|name| name.contains(&b'}') && shard::slot(name) == slot)
        .unwrap_or_else(|| [tag, key, unique].concat())
}

pub fn expire(key: &[u8]) -> Cmd {
    command("EXPIRE", key).arg(TTL_SECONDS).clone()
}

/// The replies of a transaction, or the first error among them.
fn without_errors(replies: Value) -> Result<Vec<Value>> {
    let replies = replies.into_sequence().unwrap_or_default();
    replies.iter().try_for_each(super::swap::check_step)?;
    Ok(replies)
}

/// Sends every command, whatever becomes of the others.
pub fn try_each(server: &mut Server, commands: impl Iterator<Item = Cmd>) {
    let mut pipeline = Pipeline::new(server);
    commands.for_each(|command| pipeline.send(Request::repeatable(&command), ()));
    while pipeline.receive().is_some() {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staging_keys_share_the_slot_of_any_name() {
        for name in ["zh", "", "{user}:zh", "a{b", "a{}b", "a}b", "}{", "{}{x}"] {
            let key = beside(name.as_bytes(), "loading");
            assert_eq!(shard::slot(&key), shard::slot(name.as_bytes()), "{name}");
            assert_ne!(key, beside(name.as_bytes(), "loading"));
        }
        assert!(beside(b"zh", "loading").starts_with(b"zh:loading:"));
    }
}
