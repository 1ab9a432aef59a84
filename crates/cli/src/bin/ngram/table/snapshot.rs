//! One state of a table, which stays readable whatever is written, renamed or removed meanwhile.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use redis::cmd;

use super::info::field;
use super::{Fields, Replaced, Table, TableStats};
use crate::server::{Request, Server, command, parse};

const JOB_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The server lets go of whatever has not been read when this is dropped.
pub struct Snapshot {
    pub table: Table,
    /// `None` for the hashes layout, which keeps no tallies.
    pub stats: Option<TableStats>,
    /// For each part, what the server needs to tell whether it has been written since.
    pub stamps: Vec<Vec<u8>>,
    /// One for each packed part.
    pub(super) cursors: Vec<Cursor>,
    janitor: Server,
}

pub(super) struct Cursor {
    pub key: Vec<u8>,
    pub start: Vec<u8>,
    /// `None` after the last page.
    pub next: Option<Vec<u8>>,
}

impl Snapshot {
    pub fn take(server: &mut Server, key: &[u8]) -> Result<Self> {
        Table::read(server, key, Self::of)
    }

    /// As [`Self::take`], for a reader that needs `stats` to be those of the entries.
    pub fn take_tallied(server: &mut Server, key: &[u8]) -> Result<Self> {
        loop {
            let snapshot = Self::take(server, key)?;
            if snapshot.stats.iter().all(|stats| stats.jobs.is_empty()) {
                return Ok(snapshot);
            }
            drop(snapshot);
            thread::sleep(JOB_POLL_INTERVAL);
        }
    }

    fn of(server: &mut Server, table: Table) -> Result<Self> {
        // One command is one instant, but in a cluster it cannot name keys of several slots.
        let keys = table.parts();
        let at_once = if server.is_cluster() { 1 } else { keys.len() };
        let take = |keys| Request::repeatable(cmd("NGRAM.SNAPSHOT").arg(keys));
        let replies: Vec<Vec<redis::Value>> = server.call_each(keys.chunks(at_once).map(take))?;
        let mut snapshot = Self {
            table: table.clone(),
            stats: None,
            stamps: Vec::new(),
            cursors: Vec::new(),
            janitor: server.janitor(),
        };
        let mut parts: Vec<Fields> = Vec::new();
        for (key, reply) in keys.iter().zip(replies.into_iter().flatten()) {
            let Some(fields) = parse::<Option<Fields>>(reply)? else {
                continue;
            };
            if let Some(start) = field::<Option<Vec<u8>>>(&fields, "cursor")? {
                let (key, next) = (key.clone(), Some(start.clone()));
                snapshot.cursors.push(Cursor { key, start, next });
            }
            (snapshot.stamps).extend(field::<Option<Vec<u8>>>(&fields, "stamp")?);
            parts.push(fields);
        }
        if parts.len() < keys.len() {
            // Another look says whether the missing key was lost, or went with its table.
            table.inspect_all(server)?;
            bail!(Replaced(table.to_string()));
        }
        table.check_parts(server, parts.iter().enumerate())?;
        if !table.is_hashes() {
            snapshot.stats = Some(TableStats::of(&parts)?);
        }
        Ok(snapshot)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let unread = self.cursors.iter().filter(|cursor| cursor.next.is_some());
        self.janitor.try_each(unread.map(|cursor| {
            let mut release = command("NGRAM.SCANDUMP", &cursor.key);
            release.arg(&cursor.start).arg("RELEASE");
            release
        }));
    }
}
