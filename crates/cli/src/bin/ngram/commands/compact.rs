//! `ngram compact`.

use std::ffi::OsString;

use anyhow::Result;
use serde_json::json;

use crate::output::{Output, Text};
use crate::server::{Request, Server, command};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Compact {
    /// The table's key
    table: OsString,
}

impl Compact {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let key = self.table.as_encoded_bytes();
        Table::read(server, key, |server, table| {
            let commands = (table.parts().iter()).map(|part| command("NGRAM.COMPACT", part));
            server.call_each::<()>(commands.map(|command| Request::repeatable(&command)))
        })?;
        let name = Text(key);
        let text = format!("The server is compacting {name} in the background.");
        Ok(output.record(text, json!({ "table": name.json() }))?)
    }
}
