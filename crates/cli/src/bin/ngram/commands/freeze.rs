//! `ngram freeze`: a frozen model of one state of a live one.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Result, ensure};
use ngram_cli::model::{Freezer, PruneArgs};
use ngram_cli::sort::SortArgs;

use crate::load::{self, LayoutArgs, Mode, Plan, Sink, TargetArgs};
use crate::output::Output;
use crate::progress::Progress;
use crate::server::Server;
use crate::table::{JobArgs, Snapshot};

#[derive(clap::Args)]
pub struct Freeze {
    #[command(flatten)]
    pub job: JobArgs,
    /// The key of a live model
    model: OsString,
    #[command(flatten)]
    prune: PruneArgs,
    /// Swap out an existing table once the frozen model is complete
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    sort: SortArgs,
}

impl Freeze {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let target = TargetArgs::plain(self.job, self.replace, self.sort);
        let mut plan = Plan::open(server, &target)?;
        let source = Snapshot::take(server, self.model.as_encoded_bytes())?;
        let (table, entries) = (
            &source.table,
            source.stats.as_ref().map_or(0, |stats| stats.entries),
        );
        ensure!(
            table.schema.model.is_some() && !table.schema.is_frozen,
            "freezing needs the counts of a live model, and {table} is none; build one with \
             `ngram count --model`"
        );
        if table.key == target.key() {
            // What the model learns meanwhile would be lost with it.
            table.check_is(plan.existing.as_ref())?;
            plan.mode = Mode::Rebuild(source.stamps.clone());
        }
        let mut freezer = Freezer::new(table.schema, &self.prune, &target.sort)?;
        plan.settle(
            server,
            table.schema.with_frozen(true),
            &LayoutArgs::default(),
            None,
        )?;
        let reading = Progress::entries("reading", Some(entries));
        source.for_each_chunk(server, &target.sort, |chunk, _| {
            reading.advance(chunk.len() as u64);
            Ok(freezer.add(chunk)?)
        })?;
        drop(reading);
        let weighing = Progress::entries("weighing", Some(entries * freezer.passes()));
        let mut chunks = weighing.watch(|watch| freezer.finish(watch))?;
        let summary = load::write(server, plan, |sink: &mut Sink| sink.model(&mut chunks))?;
        let elapsed = started.elapsed();
        Ok(output.record(summary.text(elapsed), summary.json(elapsed))?)
    }
}
