//! One state of a table, which stays readable whatever is written, renamed or removed meanwhile.

use anyhow::Result;

use super::{Table, TableStats};
use crate::server::Server;

pub struct Snapshot {
    pub table: Table,
    /// `None` for the hashes layout, which keeps no tallies.
    pub stats: Option<TableStats>,
    /// One for each packed part.
    pub(super) cursors: Vec<Cursor>,
}

pub(super) struct Cursor {
    pub key: Vec<u8>,
    pub start: Vec<u8>,
    /// `None` after the last page.
    pub next: Option<Vec<u8>>,
}

impl Snapshot {
    pub fn take(server: &mut Server, key: &[u8]) -> Result<Self> {
        let table = Table::open(server, key)?;
        let stats = table.stats(server)?;
        let packed = table.parts().iter().filter(|_| !table.is_hashes());
        let cursors = packed.map(|key| Cursor {
            key: key.clone(),
            start: b"0".to_vec(),
            next: Some(b"0".to_vec()),
        });
        let cursors = cursors.collect();
        Ok(Self {
            table,
            stats,
            cursors,
        })
    }

    /// As [`Self::take`], for a reader that needs `stats` to be those of the entries.
    pub fn take_tallied(server: &mut Server, key: &[u8]) -> Result<Self> {
        Self::take(server, key)
    }
}
