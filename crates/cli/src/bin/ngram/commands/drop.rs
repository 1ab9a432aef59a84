//! `ngram drop`.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use ngram_store::shard;
use serde_json::json;

use crate::output::{Output, Text};
use crate::safety::Baseline;
use crate::server::{Request, Server, command};
use crate::table::{Placement, Table};

#[derive(clap::Args)]
pub struct Drop {
    /// The table's key
    table: OsString,
    /// Also remove the entries of borrowed buckets
    #[arg(long)]
    purge: bool,
    /// Remove the N shards of a table whose own key is gone
    #[arg(long, value_name = "N")]
    shards: Option<i64>,
}

impl Drop {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let (key, name) = (
            self.table.as_encoded_bytes(),
            Text(self.table.as_encoded_bytes()),
        );
        let table = match self.shards {
            Some(_) => Table::find(server, key)?,
            None => Some(Table::open(server, key)?),
        };
        let layout = table.map(|table| table.layout);
        let mut shards = match self.shards {
            Some(count) => shard::keys(key, shard::check_count(count)?)?,
            None => Vec::new(),
        };
        match &layout {
            Some(Placement::Shard { .. }) => {
                bail!("{name} is one shard of a table; give that table's own name")
            }
            Some(Placement::Sharded { keys }) if shards.is_empty() || shards == *keys => {
                shards.clone_from(keys);
            }
            Some(_) => ensure!(
                shards.is_empty(),
                "{name} exists, and does not have that many shards; leave --shards out"
            ),
            None => {}
        }
        let request = |key: &[u8]| {
            let purge = (self.purge && shards.is_empty()).then_some("PURGE");
            Request::repeatable(command("NGRAM.DROP", key).arg(purge)).without_timeout()
        };
        let baseline = Baseline::take(server, &[&shards[..], &[key.to_vec()]].concat())?;
        // The descriptor goes last, so that an interrupted drop can be repeated.
        let dropped: Vec<bool> = server.call_each(shards.iter().map(|key| request(key)))?;
        let dropped = dropped.iter().filter(|&&existed| existed).count();
        match layout {
            Some(_) => server.call(request(key))?,
            None => ensure!(dropped > 0, "there is no table {name}, nor any such shard"),
        }
        baseline.confirm(server, format!("dropped {name}"))?;
        let keeps_buckets = !self.purge && layout.as_ref().is_some_and(Placement::borrows_buckets);
        let text = match dropped {
            0 if keeps_buckets => format!("Dropped {name}. Its borrowed buckets stay."),
            0 => format!("Dropped {name}."),
            _ => format!(
                "Dropped {name}, with {dropped} of its {} shards.",
                shards.len()
            ),
        };
        Ok(output.record(text, json!({ "table": name.json(), "shards": dropped }))?)
    }
}
