//! `ngram next`.

use std::ffi::OsString;

use anyhow::Result;
use ngram_store::{Error, language};
use serde_json::json;

use crate::output::{Output, Text};
use crate::server::{Request, Server, command, parse};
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
}

impl Next {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        let context = language::context_gram(table.tokens()?, self.context.as_encoded_bytes())?;
        if table.schema.ids.is_some() {
            return Err(Error::NeedsExactGrams("NEXT").into());
        }
        // A context's continuations share its first token, and so its shard.
        let parts: Vec<usize> = match context[..] {
            [] => (0..table.parts().len()).collect(),
            _ => vec![table.part_of(&context)],
        };
        let partial = (self.partial.as_deref()).map(|start| ("PARTIAL", start.as_encoded_bytes()));
        let requests = parts.iter().map(|&part| {
            let mut next = command("NGRAM.NEXT", &table.parts()[part]);
            Request::repeatable(next.arg((&context, "TOP", self.top, partial)))
        });
        let replies = server.call_each::<Vec<redis::Value>>(requests);
        table.check_present(server, parts)?;
        let counted = |(token, count)| (token, ngram_store::Value::Int(count));
        let mut continuations = (replies?.into_iter().flatten().map(parse))
            .map(|pair| pair.map(counted))
            .collect::<Result<_>>()?;
        language::rank(&mut continuations, self.top as usize);
        output.start_list();
        for (token, count) in &continuations {
            let ngram_store::Value::Int(count) = count else {
                continue;
            };
            output.row(
                format_args!("{}\t{count}", Text(token)),
                || json!({ "token": Text(token).json(), "count": count }),
            )?;
        }
        Ok(())
    }
}
