//! `ngram drop`.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::output::{Output, Text, note};
use crate::safety::Baseline;
use crate::server::{Request, Server, command};
use crate::table::{Placement, Table, drop_keys, orphans};

#[derive(clap::Args)]
pub struct Drop {
    /// The table's key
    table: OsString,
    /// Also remove the entries of borrowed buckets
    #[arg(long)]
    purge: bool,
}

impl Drop {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let key = self.table.as_encoded_bytes();
        let (name, table) = (Text(key), Table::find(server, key)?);
        let mut baseline = Baseline::default();
        baseline.watch(server, &[key.to_vec()])?;
        let mut dropped = 0;
        if let Some(table) = &table {
            if let Placement::Shard { .. } = table.layout {
                bail!("{name} is one shard of a table; give that table's own name");
            }
            baseline.watch(server, table.parts())?;
            let shards = table.shards().map_or(&[][..], |_| table.parts());
            // With the descriptor the whole table goes at once, and a repeat finds the shards by
            // their name. A renamed table's have another name, so they cannot wait.
            if table.origin() != key {
                dropped += drop_keys(server, shards)?;
            }
            let mut drop = command("NGRAM.DROP", key);
            drop.arg(self.purge.then_some("PURGE"));
            server.call::<()>(Request::repeatable(&drop).without_timeout())?;
        }
        let origin = table.as_ref().map_or(key, Table::origin);
        let mut shards = Vec::new();
        for origin in BTreeSet::from([key, origin]) {
            match (orphans(server, origin), &table) {
                (Ok(orphans), _) => shards.extend(orphans),
                (Err(error), None) => {
                    return Err(error.context(format!(
                        "there is no table {name}, and its shards cannot be looked for"
                    )));
                }
                (Err(error), Some(table)) if table.shards().is_some() => {
                    note(format_args!(
                        "ngram: did not look for older shards: {error:#}"
                    ));
                    shards.extend_from_slice(table.parts());
                }
                (Err(_), Some(_)) => {}
            }
        }
        baseline.watch(server, &shards)?;
        dropped += drop_keys(server, &shards)?;
        ensure!(
            table.is_some() || dropped > 0,
            "there is no table {name}; check its name and the database in the URL"
        );
        let remedy = "repeat the command".to_owned();
        baseline.confirm(server, format!("dropped {name}"), remedy)?;
        let keeps_buckets =
            !self.purge && table.as_ref().is_some_and(|t| t.layout.borrows_buckets());
        let text = match (dropped, table) {
            (0, _) if keeps_buckets => format!("Dropped {name}. Its borrowed buckets stay."),
            (0, _) => format!("Dropped {name}."),
            (_, Some(_)) => format!("Dropped {name}. Shards removed: {dropped}."),
            (_, None) => format!("There is no table {name}. Shards removed: {dropped}."),
        };
        Ok(output.record(text, json!({ "table": name.json(), "shards": dropped }))?)
    }
}
