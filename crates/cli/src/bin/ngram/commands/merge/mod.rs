//! `ngram merge`: the weighted sum of some tables, each as it was at one instant.

mod sums;

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use ngram_cli::discover::finite;
use ngram_store::{Schema, ValueKind, chunk};

use self::sums::{WeightedSum, is_whole};
use super::{floor, threshold};
use crate::load::{
    self, ADDED_CHUNK_ENTRIES, Layout, LayoutArgs, Mode, Plan, Sink, Summary, TargetArgs,
};
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::table::{Snapshot, Table, Union};

#[derive(clap::Args)]
pub struct Merge {
    #[command(flatten)]
    pub target: TargetArgs,
    /// The tables to add up; with --replace, TABLE may be one of them
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<OsString>,
    /// What to multiply each source's values by [default: 1 for each]
    #[arg(long, value_name = "W,...", value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, value_parser = finite)]
    weights: Vec<f64>,
    /// Remove the entries that end up below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: Option<String>,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Merge {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let count = self.sources.len();
        ensure!(
            self.weights.is_empty() || self.weights.len() == count,
            "--weights needs one number for each source: {count} in all, not {}",
            self.weights.len()
        );
        let keys = Vec::from_iter(self.sources.iter().map(|name| name.as_encoded_bytes()));
        ensure!(
            !(self.target.add && keys.contains(&self.target.key())),
            "--add would count a table that is its own source twice; use --replace"
        );
        let mut plan = Plan::open(server, &self.target)?;
        let sources = keys.iter().map(|key| Snapshot::take(server, key));
        let sources: Vec<Snapshot> = sources.collect::<Result<_>>()?;
        self.settle(
            server,
            &mut plan,
            &Vec::from_iter(sources.iter().map(|s| &s.table)),
        )?;
        let weights = self.weights.iter().copied().chain(std::iter::repeat(1.0));
        let summary = self.write(server, plan, sources.into_iter().zip(weights).collect())?;
        let elapsed = started.elapsed();
        Ok(output.record(summary.text(elapsed), summary.json(elapsed))?)
    }

    /// The table keeps its settings, and a new one takes those of the sources.
    fn settle(&self, server: &mut Server, plan: &mut Plan, sources: &[&Table]) -> Result<()> {
        let is_plain_sum = self.weights.is_empty() && self.min.is_none();
        let schemas = Vec::from_iter(sources.iter().map(|source| source.schema));
        let schema = plan.schema_or(Schema::of_sum(&schemas, is_plain_sum));
        let frozen = sources.iter().find(|source| source.schema.is_frozen);
        if let Some(frozen) = frozen.filter(|_| !is_plain_sum || sources.len() > 1) {
            bail!(
                "{frozen} is a frozen model, which has no counts to add up; MIX it with another model"
            );
        }
        if !is_plain_sum {
            plan.check_is_no_model(schema)?;
        }
        let layout = sources[0].shards().map_or(Layout::Packed, Layout::Sharded);
        let layout = plan.old_layout().unwrap_or(layout);
        for source in sources {
            ensure!(
                source.schema.values != ValueKind::Bytes,
                "{source} holds bytes, which cannot be added up; copy it with `ngram export` to a \
                 .ngram file and `ngram load`"
            );
        }
        ensure!(
            schema.values != ValueKind::Bytes,
            "sums need --values int or float"
        );
        plan.settle(server, schema, &self.layout, Some(layout))?;
        for source in sources {
            plan.check_source(source, source.schema)?;
        }
        if schema.model.is_none() && sources.iter().any(|s| s.schema.model.is_some()) {
            note("ngram: the result is a table of plain counts, not a model");
        }
        Ok(())
    }

    fn write(
        &self,
        server: &mut Server,
        mut plan: Plan,
        mut terms: Vec<(Snapshot, f64)>,
    ) -> Result<Summary> {
        let (values, min) = (plan.schema.values, self.min.as_deref());
        // The server scales and floors only the entries of a packed table that is no model.
        let is_editable = !plan.layout.is_hashes() && plan.schema.model.is_none();
        let is_own = |(source, _): &(Snapshot, f64)| source.table.key == self.target.key();
        let own = terms
            .iter()
            .find(|term| is_own(term))
            .map(|(source, _)| source);
        if let Some(Snapshot { table, stamps, .. }) = own {
            table.check_is(plan.existing.as_ref())?;
            let factor: f64 = (terms.iter().filter(|t| is_own(t)).map(|term| term.1)).sum();
            let stays = table.schema == plan.schema && Layout::of(table) == plan.layout;
            let is_same = stays && factor == 1.0 && min.is_none();
            if stays && is_editable {
                let options = [
                    "SCALE".to_owned(),
                    format!("{factor:?}"),
                    "LATEST".to_owned(),
                ];
                plan.mode = Mode::Apply(options.into());
            } else if is_same && !plan.schema.is_frozen {
                plan.mode = Mode::Apply(Vec::new());
            } else {
                plan.mode = Mode::Rebuild(stamps.clone());
            }
        }
        let mut sum_min = min.map(|min| threshold(values, min)).transpose()?;
        if let Mode::Apply(options) = &mut plan.mode {
            ensure!(
                min.is_none() || is_editable,
                "--add --min needs a packed table; convert it with `ngram merge TABLE TABLE \
                 --replace --layout packed`"
            );
            options.extend(floor(values, min)?);
            terms.retain(|term| !is_own(term));
            sum_min = None;
        }
        let are_counts =
            (terms.iter()).all(|(s, w)| s.table.schema.values == ValueKind::Int && is_whole(*w));
        if self.target.replace && matches!(plan.mode, Mode::Apply(_)) && !are_counts {
            // The table's own term is yet to come, so the others must reach it unrounded.
            plan.schema.values = ValueKind::Float;
        }
        let (sources, weights): (Vec<_>, Vec<_>) = terms.into_iter().unzip();
        let sum = WeightedSum {
            values: plan.schema.values,
            is_exact: are_counts && plan.schema.values == ValueKind::Int,
            weights,
            min: sum_min,
        };
        // Models do not add up entry by entry, but the server adds their chunks exactly.
        let is_model = plan.schema.model.is_some();
        let adds_chunks = is_model && sources.len() > 1;
        let page = if adds_chunks {
            ADDED_CHUNK_ENTRIES
        } else {
            chunk::MAX_ENTRIES
        };
        let union = Union::new(server, sources, &self.target.sort, page)?;
        plan.fit(|| Ok(union.size))?;
        load::write(server, plan, |sink: &mut Sink| {
            if !is_model {
                return sum.write(union, sink);
            }
            let progress = Progress::entries("merging", Some(union.size));
            union.for_each_chunk(|chunk, bytes| {
                progress.advance(chunk.len() as u64);
                sink.chunk(bytes.to_vec(), chunk.len(), adds_chunks)
            })
        })
    }
}
