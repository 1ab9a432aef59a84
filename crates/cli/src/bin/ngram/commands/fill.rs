//! `ngram load` and `ngram count`, which differ only in how files become entries.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use ngram_cli::count::{self, ArpaArgs, CountArgs};
use ngram_cli::export::ArchiveReader;
use ngram_cli::input::{Inputs, ReadArgs, Report};
use ngram_cli::model::{self, ArpaReader};
use ngram_cli::sort::Sorted;
use ngram_store::Schema;
use ngram_store::chunk::Chunk;

use crate::load::{self, Layout, LayoutArgs, Plan, Sink, Summary, TargetArgs};
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    pub target: TargetArgs,
    /// Count files, one ARPA model or one .ngram file, perhaps gzip or zstd; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    layout: LayoutArgs,
    #[command(flatten)]
    arpa: ArpaArgs,
}

impl Load {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let mut inputs = Inputs::open(&self.files)?;
        let mut plan = Plan::open(server, &self.target)?;
        if !self.read.describe_rows() && inputs.is_arpa()? {
            return self.load_model(server, output, plan, inputs, started);
        }
        ensure!(
            !self.arpa.are_given(),
            "--lowercase and --break-at-punctuation are for an ARPA file; counts are loaded as they are"
        );
        if let Some(archive) = inputs.archive()? {
            let summary = self.restore(server, plan, archive, inputs.total_bytes())?;
            return finish(output, Report::default(), started, || Ok(summary));
        }
        let declared = inputs.declared_schema()?.unwrap_or_default();
        let schema = plan.schema_or(declared);
        plan.check_is_no_model(schema)?;
        plan.settle(server, schema, &self.layout, plan.old_layout())?;
        let (sorted, report) = Progress::bytes("reading", inputs.total_bytes())
            .watch(|watch| inputs.sort(schema, &self.read, &self.target.sort, watch))?;
        finish(output, report, started, || write(server, plan, sorted))
    }

    fn load_model(
        &self,
        server: &mut Server,
        output: &mut Output,
        mut plan: Plan,
        inputs: Inputs,
        started: Instant,
    ) -> Result<()> {
        ensure!(
            !self.target.add,
            "an ARPA file holds probabilities, which cannot be added up; load it under a name of its \
             own, and MIX the two"
        );
        let (sort, base) = (&self.target.sort, plan.schema_or(Schema::default()));
        let (mut chunks, report) =
            Progress::bytes("reading", inputs.total_bytes()).watch(|watch| {
                let reader = ArpaReader::open(inputs, &self.read.decode, sort, watch)?;
                let schema = self
                    .arpa
                    .schema_over(base, reader.order(), self.read.ignore_spaces);
                let schema = self.target.schema_over(schema);
                plan.settle(server, schema, &self.layout, None)?;
                anyhow::Ok(reader.read(schema, sort, watch)?)
            })?;
        finish(output, report, started, || {
            let summary = load::write(server, plan, |sink: &mut Sink| sink.model(&mut chunks))?;
            chunks.note().into_iter().for_each(note);
            Ok(summary)
        })
    }

    /// A `.ngram` file names every setting, so nothing is left to take from a table it replaces.
    fn restore(
        &self,
        server: &mut Server,
        mut plan: Plan,
        archive: ArchiveReader,
        bytes: Option<u64>,
    ) -> Result<Summary> {
        let (header, args) = (archive.header(), &self.target);
        let schema = match plan.added_to() {
            Some(_) => plan.schema_or(header.schema),
            None => args.schema_over(args.inherit(header.schema)),
        };
        plan.settle(server, schema, &self.layout, Some(header.layout.into()))?;
        ensure!(
            schema.values == header.schema.values,
            "the file has --values {}, which a load cannot change; load it under another name, and \
             `ngram merge` that",
            header.schema.values.name()
        );
        plan.check_source("the file", header.schema)?;
        ensure!(
            !matches!(plan.layout, Layout::Hashes { bits: None, .. }) || plan.added_to().is_some(),
            "the file does not tell its size before its end; give --capacity or --bits"
        );
        plan.may_be_empty = true;
        let passes_on = schema == header.schema && plan.layout == Layout::Packed;
        load::write(server, plan, |sink: &mut Sink| {
            Progress::bytes("loading", bytes).watch(|watch| {
                archive.for_each_chunk(watch, |bytes| {
                    let chunk = Chunk::parse(&bytes)?;
                    if !passes_on {
                        return chunk.entries().try_for_each(|entry| sink.entry(entry));
                    }
                    let entries = chunk.len();
                    sink.chunk(bytes, entries, false)
                })
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Count {
    #[command(flatten)]
    pub target: TargetArgs,
    /// Text files, a sentence or document a line; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Count {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let inputs = Inputs::open(&self.files)?;
        let mut plan = Plan::open(server, &self.target)?;
        let (args, sort) = (&self.count, &self.target.sort);
        let base = plan.schema_or(Schema::default());
        let schema = match plan.added_to() {
            Some(table) => args.check_adds_to(table.schema).and(Ok(base))?,
            None => args.schema_over(base)?,
        };
        // Counts are made to be asked `next` and `score`, whatever the server's default layout.
        let layout = plan.old_layout().unwrap_or(Layout::Packed);
        plan.settle(server, schema, &self.layout, Some(layout))?;
        let progress = Progress::bytes("counting", inputs.total_bytes());
        if schema.model.is_some() {
            let (mut chunks, report) =
                progress.watch(|watch| model::count(inputs, schema, &args.text, sort, watch))?;
            return finish(output, report, started, || {
                load::write(server, plan, |sink: &mut Sink| sink.model(&mut chunks))
            });
        }
        let (sorted, report) =
            progress.watch(|watch| count::count(inputs, schema, args, sort, watch))?;
        finish(output, report, started, || write(server, plan, sorted))
    }
}

fn write(server: &mut Server, mut plan: Plan, mut sorted: Sorted) -> Result<Summary> {
    plan.fit(|| Ok(Progress::entries("sizing", None).watch(|w| sorted.count_entries(w))?))?;
    load::write(server, plan, |sink: &mut Sink| sink.sorted(sorted))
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
