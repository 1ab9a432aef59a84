//! `ngram load` and `ngram count`, which differ only in how files become entries.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use ngram_cli::count::{self, CountArgs};
use ngram_cli::input::{Inputs, ReadArgs, Report};
use ngram_cli::model;

use crate::load::{self, LayoutArgs, Plan, Summary, TargetArgs};
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    target: TargetArgs,
    /// Count files, perhaps gzip or zstd; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Load {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let mut inputs = Inputs::open(&self.files)?;
        let declared = || Ok(inputs.declared_schema()?);
        let plan = Plan::new(server, &self.target, self.layout, declared)?;
        let (sorted, report) = Progress::bytes("reading", inputs.total_bytes())
            .watch(|watch| inputs.sort(plan.schema, &self.read, &self.target.sort, watch))?;
        finish(output, report, started, || {
            load::write(server, plan, sorted)
        })
    }
}

#[derive(clap::Args)]
pub struct Count {
    #[command(flatten)]
    target: TargetArgs,
    /// Text files, a sentence or document a line; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Count {
    pub fn run(mut self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let inputs = Inputs::open(&self.files)?;
        // Counts are made to be asked `next` and `score`, whatever the server's default layout.
        if !self.target.add && !self.layout.is_sized() && self.layout.prefix.is_none() {
            self.layout.layout.get_or_insert("packed".to_owned());
        }
        let existing = crate::table::Table::find(server, self.target.key())?;
        let existing = existing.filter(|_| self.target.add || self.target.replace);
        let base = existing.as_ref().map(|table| table.schema);
        let wanted = match base.filter(|_| self.target.add) {
            Some(table) => self.count.check_adds_to(table).map(|()| table)?,
            None => (self.count).schema_over(self.target.schema_over(base.unwrap_or_default()))?,
        };
        (self.target.model, self.target.tokens) = (wanted.model, wanted.tokens);
        let plan = Plan::new(server, &self.target, self.layout, || Ok(Some(wanted)))?;
        let schema = plan.schema;
        let progress = Progress::bytes("counting", inputs.total_bytes());
        let (args, sort) = (&self.count, &self.target.sort);
        if schema.model.is_some() {
            let (chunks, report) =
                progress.watch(|watch| model::count(inputs, schema, &args.text, sort, watch))?;
            return finish(output, report, started, || {
                load::write_model(server, plan, chunks)
            });
        }
        let (sorted, report) =
            progress.watch(|watch| count::count(inputs, schema, args, sort, watch))?;
        finish(output, report, started, || {
            load::write(server, plan, sorted)
        })
    }
}

/// Reports what was read, has it written, and reports that.
fn finish(
    output: &mut Output,
    report: Report,
    started: Instant,
    write: impl FnOnce() -> Result<Summary>,
) -> Result<()> {
    report.to_string().lines().for_each(note);
    let summary = write()?;
    let elapsed = started.elapsed();
    let mut json = summary.json(elapsed);
    json["rows"] = report.rows.into();
    json["skipped"] = report.skipped.into();
    json["heading-lines"] = report.heading_lines.into();
    json["trimmed"] = report.trimmed.into();
    json["defaulted"] = report.defaulted.into();
    json["notes"] = report.notes().collect();
    Ok(output.record(summary.text(elapsed), json)?)
}
