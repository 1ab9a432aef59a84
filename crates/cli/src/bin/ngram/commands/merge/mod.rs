//! `ngram merge`: the weighted sum of some tables, loaded like any other input.

mod models;
mod sums;

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Result, ensure};
use ngram_cli::discover::finite;
use ngram_cli::sort::SortArgs;
use ngram_store::{Schema, ValueKind};

use self::models::ModelDumps;
use self::sums::WeightedSum;
use crate::load::{self, LayoutArgs, Plan, TargetArgs};
use crate::output::{Output, note};
use crate::server::Server;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Merge {
    #[command(flatten)]
    target: TargetArgs,
    /// The tables to add up; with --replace, TABLE may be one of them
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<OsString>,
    /// What to multiply each source's values by [default: 1 for each]
    #[arg(long, value_name = "W,...", value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, value_parser = finite)]
    weights: Vec<f64>,
    /// Leave out sums below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: Option<String>,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Merge {
    pub fn run(mut self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let count = self.sources.len();
        let is_plain_sum = self.weights.is_empty() && self.min.is_none();
        if self.weights.is_empty() {
            self.weights = vec![1.0; count];
        }
        ensure!(
            self.weights.len() == count,
            "--weights needs one number for each source: {count} in all, not {}",
            self.weights.len()
        );
        ensure!(count <= 1 << 16, "merge takes at most 65,536 sources");
        ensure!(
            !(self.target.add && self.sources.contains(&self.target.table)),
            "--add would count a table that is its own source twice; use --replace"
        );
        let open = |name: &OsString| Table::open(server, name.as_encoded_bytes());
        let sources: Vec<Table> = self.sources.iter().map(open).collect::<Result<_>>()?;
        self.inherit_settings(server, &sources)?;
        let schema = sources[0].schema;
        if is_plain_sum && sources.iter().all(|source| source.schema == schema) {
            self.target.model = schema.model;
        }
        if self.target.model.is_none() && sources.iter().any(|s| s.schema.model.is_some()) {
            note(
                "ngram: the result is a table of plain counts; it is a model only if all the \
                 sources are models of one order, and there is no --weights or --min",
            );
        }
        let plan = Plan::new(server, &self.target, self.layout, || Ok(None))?;
        ensure!(
            plan.schema.ids == schema.ids,
            "merge cannot change --ids; export the sources, and load them with the new setting"
        );
        let summary = if plan.schema.model.is_some() {
            ensure!(
                plan.schema == schema,
                "merge cannot change a model's --tokens"
            );
            let dumps = ModelDumps::new(server, sources)?;
            load::write_model(server, plan, dumps)?
        } else {
            let sum = WeightedSum::new(plan.schema, &sources, self.weights, self.min.as_deref())?;
            // The second sort fills while the first empties.
            let memory = self.target.sort.memory / 2;
            let terms = sums::read_terms(server, &sources, &SortArgs { memory })?;
            load::write(server, plan, sum.of_each_gram(terms, &SortArgs { memory })?)?
        };
        let elapsed = started.elapsed();
        Ok(output.record(summary.text(elapsed), summary.json(elapsed))?)
    }

    /// Fills in the flags that were not given, from the sources.
    fn inherit_settings(&mut self, server: &mut Server, sources: &[Table]) -> Result<()> {
        let (target, first) = (&mut self.target, &sources[0]);
        let may_differ_in_tokens = target.tokens.is_some();
        for source in sources {
            let Schema { values, tokens, .. } = source.schema;
            ensure!(
                values != ValueKind::Bytes,
                "{source} holds bytes, which cannot be added up"
            );
            ensure!(
                source.schema.ids == first.schema.ids,
                "{source} and {first} differ in --ids, so their entries cannot be matched"
            );
            target.tokens = target.tokens.or(tokens);
            ensure!(
                may_differ_in_tokens || tokens.is_none() || tokens == target.tokens,
                "some sources have tokens of chars and some of words; choose with --tokens"
            );
            if values == ValueKind::Float {
                target.values.get_or_insert(values);
            }
        }
        target.ids = target.ids.or(first.schema.ids);
        let existing = Table::find(server, target.key())?;
        let keeps_layout = existing.is_some_and(|table| target.add || table.shards().is_some());
        if !keeps_layout && !self.layout.asks_for_hashes() {
            self.layout = LayoutArgs::packed();
            target.shards = target.shards.or(first.shards());
        }
        Ok(())
    }
}
