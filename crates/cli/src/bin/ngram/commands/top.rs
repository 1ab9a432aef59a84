//! `ngram top`.

use std::ffi::{OsStr, OsString};

use anyhow::Result;
use clap::value_parser;
use ngram_store::language::TextRules;
use ngram_store::limits::{MAX_ORDER, MAX_TOP};
use ngram_store::{Pattern, Ranking};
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
        let key = self.table.as_encoded_bytes();
        let ranking = Table::read(server, key, |server, table| self.rank(server, &table))?;
        output.start_list();
        for (gram, value) in ranking {
            output.row(
                format_args!("{}\t{}", Text(&gram), value_text(value)),
                || json!({ "gram": Text(&gram).json(), "value": value_json(value) }),
            )?;
        }
        Ok(())
    }

    fn rank(&self, server: &mut Server, table: &Table) -> Result<Ranking> {
        table.check_has_numbers("top")?;
        if self.order.is_some() || self.like.is_some() {
            table.tokens()?;
        }
        let prefix = self.prefix.as_deref().map(OsStr::as_encoded_bytes);
        let like = self.like.as_deref().map(OsStr::as_encoded_bytes);
        let first_token = match (TextRules::of(table.schema), like, prefix) {
            (Ok(rules), Some(like), _) => Pattern::parse(rules, like)?.first_token().map(Vec::from),
            (Ok(rules), _, Some(prefix)) => whole_first_token(rules, prefix),
            _ => None,
        };
        table.rank(server, first_token.as_deref(), self.count as usize, |key| {
            let mut top = command("NGRAM.TOP", key);
            (top.arg(self.count))
                .arg(prefix.map(|prefix| ("PREFIX", prefix)))
                .arg(like.map(|like| ("LIKE", like)))
                .arg(self.order.map(|order| ("ORDER", order)));
            top
        })
    }
}

/// The first token of a prefix, unless another byte could make that token longer.
fn whole_first_token(rules: TextRules, prefix: &[u8]) -> Option<Vec<u8>> {
    let prefix = rules.respell_prefix(prefix);
    let len = rules.tokens.first(&[&prefix[..], b"x"].concat()).len();
    prefix.get(..len).map(Vec::from)
}
