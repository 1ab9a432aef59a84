//! The subcommands.

mod discover;
mod drop;
mod export;
mod fill;
mod get;
mod import;
mod info;
mod merge;
mod next;
mod score;
mod sweep;
mod top;

use anyhow::{Result, anyhow};
use ngram_store::{Value, ValueKind};

use crate::output::Output;
use crate::server::Server;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fill a table from files of grams and counts
    Load(fill::Load),
    /// Fill a table with the n-grams of running text
    Count(fill::Count),
    /// Write a table as gram<TAB>value lines that `load` reads back
    Export(export::Export),
    /// Copy a hash, or the md5 recipe's buckets, into a packed table
    Import(import::Import),
    /// Fill a table with the weighted sum of others
    Merge(merge::Merge),
    /// Multiply every value of a table, in place
    Scale(sweep::Scale),
    /// Remove a table's low values, in place
    Prune(sweep::Prune),
    /// Show a table's settings and size
    Info(info::Info),
    /// Look up grams
    Get(get::Get),
    /// List the highest entries: of all, by prefix or by pattern
    Top(top::Top),
    /// List the most frequent tokens that follow a context
    Next(next::Next),
    /// Give the log10 score of texts, or their perplexity
    Score(score::Score),
    /// Find the words and phrases among a table's grams, most frequent first
    Discover(discover::Discover),
    /// Remove a table, with its shards or buckets
    Drop(drop::Drop),
}

impl Command {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        match self {
            Self::Load(command) => command.run(server, output),
            Self::Count(command) => command.run(server, output),
            Self::Export(command) => command.run(server, output),
            Self::Import(command) => command.run(server, output),
            Self::Merge(command) => command.run(server, output),
            Self::Scale(command) => command.run(server, output),
            Self::Prune(command) => command.run(server, output),
            Self::Info(command) => command.run(server, output),
            Self::Get(command) => command.run(server, output),
            Self::Top(command) => command.run(server, output),
            Self::Next(command) => command.run(server, output),
            Self::Score(command) => command.run(server, output),
            Self::Discover(command) => command.run(server, output),
            Self::Drop(command) => command.run(server, output),
        }
    }
}

/// The number given to `--min`, as a value of the table's kind.
fn threshold(kind: ValueKind, text: &str) -> Result<Value<'static>> {
    match kind.parse(text.as_bytes()) {
        Ok(Value::Int(count)) => Ok(Value::Int(count)),
        Ok(Value::Float(number)) => Ok(Value::Float(number)),
        _ if kind == ValueKind::Int => Err(anyhow!("--min must be a whole number, as counts are")),
        _ => Err(anyhow!("--min must be a finite number, such as 0.5")),
    }
}

/// A value that was sorted as text, as its table holds it.
fn from_text(kind: ValueKind, value: Value) -> ngram_store::Result<Value> {
    match value {
        Value::Bytes(text) => kind.parse(text),
        number => Ok(number),
    }
}
