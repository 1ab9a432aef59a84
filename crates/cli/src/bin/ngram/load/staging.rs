//! Tables that are built aside, under keys that lapse unless the loader lives to renew them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ngram_store::Schema;

use super::scratch;
use super::settings::Layout;
use crate::output::Text;
use crate::server::{Request, Server, command};
use crate::table::Table;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
pub const LAPSED: &str = "its staging key lapsed or was deleted, as happens if the loader is \
    suspended for a minute or the server evicts keys";

/// Its keys are removed when this is dropped.
pub struct Staging {
    /// The keys that take the entries.
    pub parts: Vec<Vec<u8>>,
    /// The table that they make up, unless they are additions to another's shards.
    pub table: Option<Table>,
    keys: Vec<Vec<u8>>,
    janitor: Server,
    /// The renewing thread takes keys to renew from this, and runs until it hangs up.
    renewed: mpsc::Sender<Vec<Vec<u8>>>,
}

impl Staging {
    /// A whole table that can take the place of `key`, or be added to it if that is one key.
    pub fn table(server: &mut Server, key: &[u8], schema: Schema, layout: &Layout) -> Result<Self> {
        let (mut staging, staged) = (Self::new(server), scratch::beside(key));
        let mut create = scratch::create(&staged, schema, Some(layout));
        if let Layout::Sharded(_) = layout {
            let generation = format!("{:08x}", fastrand::u32(..));
            create.arg(("ORIGIN", key, "GENERATION", generation));
        }
        staging.own(vec![staged.clone()]);
        scratch::make(server, &[create])?;
        let table = Table::find(server, &staged)?.context(LAPSED)?;
        match layout {
            Layout::Sharded(_) => staging.make_shards(server, table.parts().to_vec(), schema)?,
            _ => staging.parts = vec![staged],
        }
        staging.table = Some(table);
        Ok(staging)
    }

    /// What is to be added to each shard of a table.
    pub fn beside_shards(server: &mut Server, table: &Table, schema: Schema) -> Result<Self> {
        let (mut staging, suffix) = (Self::new(server), scratch::suffix());
        let keys = (table.parts().iter()).map(|shard| [shard, suffix.as_bytes()].concat());
        staging.make_shards(server, keys.collect(), schema)?;
        Ok(staging)
    }

    fn new(server: &Server) -> Self {
        let (renewed, more_keys) = mpsc::channel::<Vec<Vec<u8>>>();
        let (mut renewer, mut keys) = (server.janitor(), Vec::new());
        thread::spawn(move || {
            loop {
                match more_keys.recv_timeout(RENEWAL_INTERVAL) {
                    Ok(more) => keys.extend(more),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(_) => renewer.try_each(keys.iter().map(|key| scratch::renew(key))),
                }
            }
        });
        Self {
            parts: Vec::new(),
            table: None,
            keys: Vec::new(),
            janitor: server.janitor(),
            renewed,
        }
    }

    fn own(&mut self, keys: Vec<Vec<u8>>) {
        self.keys.extend_from_slice(&keys);
        (self.renewed.send(keys)).expect("the thread runs until this hangs up");
    }

    fn make_shards(
        &mut self,
        server: &mut Server,
        keys: Vec<Vec<u8>>,
        schema: Schema,
    ) -> Result<()> {
        let creations = Vec::from_iter(keys.iter().enumerate().map(|(index, key)| {
            let mut create = scratch::create(key, schema, None);
            create.arg(("SHARD", index, keys.len()));
            create
        }));
        self.own(keys.clone());
        self.parts = keys;
        scratch::make(server, &creations)
    }

    /// Leaves the keys alone from now on, since they may be part of the table or of its job.
    pub fn disown(&mut self) {
        self.keys.clear();
    }

    /// Refuses packed parts with fewer entries than they were sent. A replica that takes over may
    /// lack chunks that its primary had acknowledged.
    pub fn check_complete(&self, server: &mut Server, sent: &[u64]) -> Result<()> {
        let lengths = (self.parts.iter()).map(|k| Request::repeatable(&command("NGRAM.LEN", k)));
        let held: Vec<u64> = server.call_each(lengths)?;
        for ((key, held), sent) in self.parts.iter().zip(held).zip(sent) {
            ensure!(
                held == *sent,
                "the staging key {} holds {held} of the {sent} entries sent to it, as can happen \
                 in a failover",
                Text(key)
            );
        }
        Ok(())
    }

    /// Whether a key is known to be gone.
    pub fn has_lapsed(&mut self) -> bool {
        let mut found = (self.keys.iter()).map(|key| Table::find(&mut self.janitor, key));
        matches!(
            found.find(|table| !matches!(table, Ok(Some(_)))),
            Some(Ok(None))
        )
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let drops = self.keys.iter().map(|key| command("NGRAM.DROP", key));
        self.janitor.try_each(drops);
    }
}
