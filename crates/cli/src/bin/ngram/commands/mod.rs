//! The subcommands.

mod drop;
mod export;
mod fill;
mod get;
mod import;
mod info;
mod next;
mod score;

use anyhow::Result;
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
    /// Show a table's settings and size
    Info(info::Info),
    /// Look up grams
    Get(get::Get),
    /// List the most frequent tokens that follow a context
    Next(next::Next),
    /// Give the log10 Stupid Backoff score of texts
    Score(score::Score),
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
            Self::Info(command) => command.run(server, output),
            Self::Get(command) => command.run(server, output),
            Self::Next(command) => command.run(server, output),
            Self::Score(command) => command.run(server, output),
            Self::Drop(command) => command.run(server, output),
        }
    }
}

/// A value that was sorted as text, as its table holds it.
fn from_text(kind: ValueKind, value: Value) -> ngram_store::Result<Value> {
    match value {
        Value::Bytes(text) => kind.parse(text),
        number => Ok(number),
    }
}
