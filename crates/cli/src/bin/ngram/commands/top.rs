//! `ngram top`.

use std::ffi::{OsStr, OsString};

use anyhow::Result;
use clap::value_parser;
use ngram_store::Pattern;
use ngram_store::Tokens;
use ngram_store::limits::{MAX_ORDER, MAX_TOP};
use serde_json::json;

use crate::output::{Output, Text, value_json, value_text};
use crate::server::{Server, command};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Top {
    /// The table's key
    table: OsString,
    /// How many entries to give
    #[arg(long, value_name = "K", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_TOP as i64))]
    count: u32,
    /// Only grams that start with this
    #[arg(long, value_name = "P", conflicts_with = "like")]
    prefix: Option<OsString>,
    /// Only grams that match this, where * is any one token, as in '* of the'
    #[arg(long, value_name = "PATTERN")]
    like: Option<OsString>,
    /// Only grams of N tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=MAX_ORDER as i64))]
    order: Option<u8>,
}

impl Top {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        table.check_has_numbers("top")?;
        if self.order.is_some() {
            table.tokens()?;
        }
        let prefix = self.prefix.as_deref().map(OsStr::as_encoded_bytes);
        let like = self.like.as_deref().map(OsStr::as_encoded_bytes);
        let pattern = like.map(|like| anyhow::Ok(Pattern::parse(table.tokens()?, like)?));
        let pattern = pattern.transpose()?;
        let first_token = match &pattern {
            Some(pattern) => pattern.first_token(),
            None => table.schema.tokens.zip(prefix).and_then(whole_first_token),
        };
        let ranking = table.rank(server, first_token, self.count as usize, |key| {
            let mut top = command("NGRAM.TOP", key);
            (top.arg(self.count))
                .arg(prefix.map(|prefix| ("PREFIX", prefix)))
                .arg(like.map(|like| ("LIKE", like)))
                .arg(self.order.map(|order| ("ORDER", order)));
            top
        })?;
        output.start_list();
        for (gram, value) in ranking {
            output.row(
                format_args!("{}\t{}", Text(&gram), value_text(value)),
                || json!({ "gram": Text(&gram).json(), "value": value_json(value) }),
            )?;
        }
        Ok(())
    }
}

/// The first token of a prefix, unless another byte could make that token longer.
fn whole_first_token((tokens, prefix): (Tokens, &[u8])) -> Option<&[u8]> {
    prefix.get(..tokens.first(&[prefix, b"x"].concat()).len())
}
