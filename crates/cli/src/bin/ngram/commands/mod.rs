//! The subcommands.

mod compact;
mod discover;
mod drop;
mod export;
mod fill;
mod filter;
mod freeze;
mod get;
mod import;
mod info;
mod lines;
mod merge;
mod next;
mod score;
mod scorer;
mod segment;
mod sweep;
mod top;
mod weights;

use anyhow::{Result, anyhow};
use ngram_store::{Value, ValueKind};
use serde_json::json;

use crate::output::{Output, Text, value_text};
use crate::server::Server;
use crate::table::{self, Job, JobArgs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fill a table from files of grams and counts, an ARPA model or a .ngram file
    Load(fill::Load),
    /// Fill a table with the n-grams of running text
    Count(fill::Count),
    /// Write a table as text, CSV, an ARPA model, or a .ngram file that keeps everything
    Export(export::Export),
    /// Copy a hash, or the md5 recipe's buckets, into a packed table
    Import(import::Import),
    /// Fill a table with the weighted sum of others
    Merge(merge::Merge),
    /// Make a frozen model of a live one, whole or pruned
    Freeze(freeze::Freeze),
    /// Multiply every value of a table, in place
    Scale(sweep::Scale),
    /// Remove a table's low values, in place
    Prune(sweep::Prune),
    /// Have the server pack a table anew now, however little it wastes
    Compact(compact::Compact),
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
    /// Write the documents whose perplexity is within bounds
    Filter(filter::Filter),
    /// Find the weights with which some models, mixed, suit a text best
    Weights(weights::Weights),
    /// Cut texts into the words of a table
    Segment(segment::Segment),
    /// Find the words and phrases among a table's grams, most frequent first
    Discover(discover::Discover),
    /// Remove a table, with its shards or buckets
    Drop(drop::Drop),
}

impl Command {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        if let Some(args) = self.job()
            && was_applied(args, server, output)?
        {
            return Ok(());
        }
        match self {
            Self::Load(command) => command.run(server, output),
            Self::Count(command) => command.run(server, output),
            Self::Export(command) => command.run(server, output),
            Self::Import(command) => command.run(server, output),
            Self::Merge(command) => command.run(server, output),
            Self::Freeze(command) => command.run(server, output),
            Self::Scale(command) => command.run(server, output),
            Self::Prune(command) => command.run(server, output),
            Self::Compact(command) => command.run(server, output),
            Self::Info(command) => command.run(server, output),
            Self::Get(command) => command.run(server, output),
            Self::Top(command) => command.run(server, output),
            Self::Next(command) => command.run(server, output),
            Self::Score(command) => command.run(server, output),
            Self::Filter(command) => command.run(server, output),
            Self::Weights(command) => command.run(server, output),
            Self::Segment(command) => command.run(server, output),
            Self::Discover(command) => command.run(server, output),
            Self::Drop(command) => command.run(server, output),
        }
    }

    fn job(&self) -> Option<&JobArgs> {
        match self {
            Self::Load(command) => Some(&command.target.job),
            Self::Count(command) => Some(&command.target.job),
            Self::Import(command) => Some(&command.target.job),
            Self::Merge(command) => Some(&command.target.job),
            Self::Freeze(command) => Some(&command.job),
            Self::Scale(command) => Some(&command.job),
            Self::Prune(command) => Some(&command.job),
            _ => None,
        }
    }
}

/// Whether the table has had this `--job` already, so that no input need be read.
fn was_applied(args: &JobArgs, server: &mut Server, output: &mut Output) -> Result<bool> {
    let Some(id) = &args.job else {
        return Ok(false);
    };
    let was_applied = Job::new(server, args.key(), Some(id))?.recall(server)?;
    if was_applied {
        // The earlier run may have stopped before it could remove the shards that it replaced.
        let _ = table::sweep(server, args.key());
        let (name, id) = (Text(args.key()), Text(id.as_bytes()));
        let text = format!("{name} has had the job {id} already; it was not applied again.");
        let json = json!({ "table": name.json(), "job": id.json(), "repeated": true });
        output.record(text, json)?;
    }
    Ok(was_applied)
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

/// `--min` as an option of `NGRAM.APPLY`.
fn floor(kind: ValueKind, min: Option<&str>) -> Result<Vec<String>> {
    let min = min.map(|min| threshold(kind, min)).transpose()?;
    Ok(min.map_or(Vec::new(), |min| vec!["MIN".to_owned(), value_text(min)]))
}
