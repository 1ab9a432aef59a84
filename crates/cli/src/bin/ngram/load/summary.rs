//! What a finished load reports.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value as Json, json};

use super::audit;
use super::plan::{Mode, Plan};
use super::settings::describe;
use crate::output::{Entries, Text};
use crate::server::Server;
use crate::table::{Table, TableStats, warn_if_immovable};

pub struct Summary {
    key: Vec<u8>,
    was_added: bool,
    entries: u64,
    /// `None` if the end of the job was not seen.
    new: Option<u64>,
    settings: Option<String>,
    /// Of the whole table, as it now is.
    pub stats: Option<TableStats>,
}

impl Summary {
    pub(super) fn new(plan: &Plan, entries: u64, new: Option<u64>) -> Self {
        Self {
            key: plan.args.key().to_vec(),
            was_added: plan.args.add,
            entries,
            new,
            settings: None,
            stats: None,
        }
    }

    pub(super) fn inspect(&mut self, server: &mut Server, plan: &Plan) -> Result<()> {
        let table = Table::find(server, &self.key)?.context("it was evicted or removed")?;
        let stats = table.stats(server)?;
        let was_applied = matches!(plan.mode, Mode::Apply(_));
        if table.is_hashes() && was_applied && self.new.is_some() {
            audit::check_buckets(server, plan, &table, self.entries)?;
        }
        if let Some(stats) = &stats {
            warn_if_immovable(server, &table, stats.largest_part);
            if was_applied && !self.was_added {
                self.entries = stats.entries;
            }
        }
        (self.settings, self.stats) = (Some(describe(&table)), stats);
        Ok(())
    }

    pub fn text(&self, elapsed: Duration) -> String {
        let (name, entries) = (Text(&self.key), Entries(self.entries));
        let mut text = match (self.was_added, self.new) {
            (true, Some(new)) => format!("Added {entries} ({} new) to {name}", HumanCount(new)),
            (true, None) => format!("Added {entries} to {name}"),
            _ => format!("Loaded {entries} into {name}"),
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
