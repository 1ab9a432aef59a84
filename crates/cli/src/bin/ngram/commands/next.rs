//! `ngram next`.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use ngram_store::language::TextRules;
use ngram_store::{Error, Ranking};
use serde_json::json;

use crate::output::{Output, Text, value_json, value_text};
use crate::server::{Server, command};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Next {
    /// The table's key
    table: OsString,
    /// The tokens so far; "" asks for the most frequent tokens of all
    context: OsString,
    /// How many continuations to give; 0 gives all
    #[arg(long, value_name = "K", default_value_t = 10)]
    top: u32,
    /// Only tokens that start with this
    #[arg(long, value_name = "PREFIX")]
    partial: Option<OsString>,
    /// While nothing follows the context, drop its first token
    #[arg(long)]
    backoff: bool,
    /// Also offer the marker that ends a sentence, in a table that has markers
    #[arg(long)]
    markers: bool,
}

impl Next {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let key = self.table.as_encoded_bytes();
        let continuations = Table::read(server, key, |server, table| self.rank(server, &table))?;
        output.start_list();
        for (token, count) in continuations {
            output.row(
                format_args!("{}\t{}", Text(&token), value_text(count)),
                || json!({ "token": Text(&token).json(), "count": value_json(count) }),
            )?;
        }
        Ok(())
    }

    fn rank(&self, server: &mut Server, table: &Table) -> Result<Ranking> {
        table.check_has_numbers("next")?;
        let tokens = table.tokens()?;
        ensure!(table.schema.ids.is_none(), Error::NeedsExactGrams("NEXT"));
        let rules = TextRules::of(table.schema)?;
        let whole = rules.context(self.context.as_encoded_bytes())?;
        let partial = (self.partial.as_deref()).map(|start| ("PARTIAL", start.as_encoded_bytes()));
        // A shorter context lies in another shard, so the server's own BACKOFF would not reach it.
        for context in rules.shorter_contexts(&whole) {
            let first_token = Some(tokens.first(context)).filter(|token| !token.is_empty());
            let found = table.rank(server, first_token, self.top as usize, |key| {
                let mut next = command("NGRAM.NEXT", key);
                next.arg((context, "TOP", self.top, partial));
                next.arg(self.markers.then_some("MARKERS"));
                next
            })?;
            if !found.is_empty() || !self.backoff {
                return Ok(found);
            }
        }
        Ok(Ranking::new())
    }
}
