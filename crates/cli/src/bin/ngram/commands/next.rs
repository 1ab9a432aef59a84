//! `ngram next`.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use ngram_store::{Error, language};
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
}

impl Next {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        table.check_has_numbers("next")?;
        let tokens = table.tokens()?;
        ensure!(table.schema.ids.is_none(), Error::NeedsExactGrams("NEXT"));
        let context = language::context_gram(tokens, self.context.as_encoded_bytes())?;
        let partial = (self.partial.as_deref()).map(|start| ("PARTIAL", start.as_encoded_bytes()));
        // A shorter context lies in another shard, so the server's own BACKOFF would not reach it.
        let mut context = &context[..];
        let continuations = loop {
            let first_token = Some(tokens.first(context)).filter(|token| !token.is_empty());
            let found = table.rank(server, first_token, self.top as usize, |key| {
                let mut next = command("NGRAM.NEXT", key);
                next.arg((context, "TOP", self.top, partial));
                next
            })?;
            let Some(token) = first_token.filter(|_| self.backoff && found.is_empty()) else {
                break found;
            };
            context = (context.get(token.len() + tokens.joiner().len()..)).unwrap_or_default();
        };
        output.start_list();
        for (token, count) in continuations {
            output.row(
                format_args!("{}\t{}", Text(&token), value_text(count)),
                || json!({ "token": Text(&token).json(), "count": value_json(count) }),
            )?;
        }
        Ok(())
    }
}
