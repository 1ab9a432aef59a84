//! `ngram get`.

use std::ffi::OsString;

use anyhow::Result;
use ngram_store::limits;
use serde_json::json;

use crate::output::{Output, Text, value_json, value_text};
use crate::server::{Server, parse};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Get {
    /// The table's key
    table: OsString,
    /// Quote a gram of several words; put -- before one that starts with a dash
    #[arg(required = true, value_name = "GRAM")]
    grams: Vec<OsString>,
}

impl Get {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let grams: Vec<&[u8]> = self.grams.iter().map(|g| g.as_encoded_bytes()).collect();
        grams.iter().try_for_each(|gram| limits::check_gram(gram))?;
        let look_up =
            |server: &mut Server, table: Table| Ok((table.look_up(server, &grams)?, table));
        let (replies, table) = Table::read(server, self.table.as_encoded_bytes(), look_up)?;
        for (gram, reply) in grams.iter().zip(replies) {
            let text: Vec<u8>;
            let value = match reply {
                None => None,
                Some(redis::Value::Int(number)) => Some(ngram_store::Value::Int(number)),
                Some(reply) => {
                    text = parse(reply)?;
                    Some(table.schema.values.parse(&text)?)
                }
            };
            let shown = value.map_or("(nil)".to_owned(), value_text);
            output.row(
                format_args!("{}\t{shown}", Text(gram)),
                || json!({ "gram": Text(gram).json(), "value": value.map(value_json) }),
            )?;
        }
        Ok(())
    }
}
