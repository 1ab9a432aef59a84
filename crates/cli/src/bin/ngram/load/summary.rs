//! What a finished load reports.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value as Json, json};

use super::plan::{Plan, describe};
use super::send::Receipt;
use crate::output::{Entries, Text};
use crate::server::Server;
use crate::table::{Table, TableStats, warn_if_immovable};

pub struct Summary {
    key: Vec<u8>,
    was_added: bool,
    entries: u64,
    new: u64,
    settings: Option<String>,
    /// Of the whole table, as it now is.
    pub stats: Option<TableStats>,
}

impl Summary {
    pub(super) fn new(plan: &Plan, receipt: &Receipt) -> Self {
        let new = receipt.new.iter().sum();
        Self {
            key: plan.args.key().to_vec(),
            was_added: plan.args.add,
            // A model that is the sum of several is sent a gram once for each.
            entries: match plan.schema.model {
                Some(_) if !plan.args.add => new,
                _ => receipt.stored,
            },
            new,
            settings: None,
            stats: None,
        }
    }

    pub(super) fn inspect(&mut self, server: &mut Server) -> Result<()> {
        let table = Table::open(server, &self.key)?;
        self.settings = Some(describe(&table));
        self.stats = table.stats(server)?;
        if let Some(stats) = &self.stats {
            warn_if_immovable(server, &table, stats.largest_part);
        }
        Ok(())
    }

    pub fn text(&self, elapsed: Duration) -> String {
        let (name, entries) = (Text(&self.key), Entries(self.entries));
        let mut text = match self.was_added {
            true => format!("Added {entries} ({} new) to {name}", HumanCount(self.new)),
            false => format!("Loaded {entries} into {name}"),
        };
        let seconds = elapsed.as_secs_f64();
        let rate = HumanCount((self.entries as f64 / seconds) as u64);
        let _ = write!(text, " in {seconds:.2} s, {rate} a second.");
        if let Some(settings) = &self.settings {
            let _ = write!(text, "\nSettings: {settings}");
        }
        if let Some(stats) = self.stats.as_ref().filter(|stats| stats.entries > 0) {
            let (bytes, all) = (HumanBytes(stats.bytes), Entries(stats.entries));
            let each = stats.bytes as f64 / stats.entries as f64;
            let _ = write!(text, "\nMemory: {bytes} for {all}, {each:.1} bytes each");
        }
        text
    }

    pub fn json(&self, elapsed: Duration) -> Json {
        json!({
            "table": Text(&self.key).json(),
            "entries": self.entries,
            "new": self.new,
            "bytes": self.stats.as_ref().map(|stats| stats.bytes),
            "seconds": elapsed.as_secs_f64(),
        })
    }
}
