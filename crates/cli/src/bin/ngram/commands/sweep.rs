//! `ngram scale` and `ngram prune`, which change a table in place, in one job.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use ngram_cli::discover::finite;
use ngram_store::Error;
use ngram_store::limits::MAX_ORDER;
use serde_json::json;

use super::floor;
use crate::output::{Entries, Output, Text, note};
use crate::server::Server;
use crate::table::{Change, Job, JobArgs, Open, Table};

#[derive(clap::Args)]
pub struct Scale {
    #[command(flatten)]
    pub job: JobArgs,
    /// What to multiply every value by; counts round toward zero
    #[arg(allow_negative_numbers = true, value_parser = finite)]
    factor: f64,
    /// Remove the entries that end up below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: Option<String>,
}

impl Scale {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = open(server, &self.job, "scale")?;
        let mut options = vec!["SCALE".to_owned(), format!("{:?}", self.factor)];
        options.extend(floor(table.schema.values, self.min.as_deref())?);
        sweep(server, output, &table, &self.job, options, "Scaled")
    }
}

#[derive(clap::Args)]
pub struct Prune {
    #[command(flatten)]
    pub job: JobArgs,
    /// Remove the entries below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: String,
    /// Only grams of N tokens
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_ORDER as i64))]
    order: Option<u8>,
}

impl Prune {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = open(server, &self.job, "prune")?;
        let mut options = floor(table.schema.values, Some(&self.min))?;
        if let Some(order) = self.order {
            table.tokens()?;
            ensure!(
                table.schema.ids.is_none(),
                Error::NeedsExactGrams("--order")
            );
            options.extend(["ORDER".to_owned(), order.to_string()]);
        }
        sweep(server, output, &table, &self.job, options, "Pruned")
    }
}

fn open(server: &mut Server, args: &JobArgs, action: &str) -> Result<Table> {
    let table = Table::read(server, args.key(), |_, table| Ok(table))?;
    table.check_has_shards(server)?;
    table.check_has_numbers(action)?;
    table.schema.check_not_frozen()?;
    ensure!(
        table.schema.model.is_none(),
        "{table} is a model, whose statistics hold only while its counts are exact; to {action} its \
         plain counts, copy them with `ngram merge COPY MODEL --without model`"
    );
    Ok(table)
}

fn sweep(
    server: &mut Server,
    output: &mut Output,
    table: &Table,
    args: &JobArgs,
    options: Vec<String>,
    did: &str,
) -> Result<()> {
    let (started, staged) = (Instant::now(), Vec::new());
    let mut job = Job::new(server, &table.key, args.job.as_ref())?;
    let applied = job.apply(server, Some(table), &Change { options, staged });
    let status = applied.map_err(|error| match Open::is_in(&error) {
        true => error,
        false => anyhow!("{error:#}; this run has not changed {table}"),
    })?;
    let removed = status.map(|status| status.removed);
    // The job has been applied, so nothing that goes wrong now may make a script repeat it.
    let stats = Table::read(server, &table.key, |server, table| table.stats(server))
        .inspect_err(|error| note(format_args!("ngram: done, but then: {error:#}")));
    let left = removed.and(stats.ok().flatten()).map(|stats| stats.entries);
    let seconds = started.elapsed().as_secs_f64();
    let figures = removed.zip(left).map_or(String::new(), |(removed, left)| {
        format!(": removed {}, and left {}", Entries(removed), Entries(left))
    });
    let json = json!({
        "table": Text(&table.key).json(),
        "removed": removed,
        "entries": left,
        "seconds": seconds,
    });
    Ok(output.record(format!("{did} {table} in {seconds:.2} s{figures}."), json)?)
}
