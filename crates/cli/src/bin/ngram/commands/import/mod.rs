//! `ngram import`. It only reads its source, a page at a time.

mod harvest;
mod recipe;

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::builder::TypedValueParser;
use indicatif::{HumanBytes, HumanCount};
use ngram_cli::sort::{Distinct, DistinctEntries, SortArgs};
use ngram_store::ids::Bits;
use ngram_store::{Entry, Schema, ValueKind};

use self::harvest::Harvest;
use crate::load::{self, Layout, LayoutArgs, Plan, Sink, TargetArgs};
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("source").required(true)))]
pub struct Import {
    #[command(flatten)]
    pub target: TargetArgs,
    /// Read the fields of this hash
    #[arg(long, value_name = "KEY", group = "source")]
    hash: Option<OsString>,
    /// Read the md5 buckets that were written with this bits setting
    #[arg(long, value_name = "BITS", group = "source")]
    #[arg(value_parser = clap::value_parser!(i64).try_map(Bits::new))]
    buckets: Option<Bits>,
    /// What the buckets' keys start with
    #[arg(long, conflicts_with = "hash")]
    prefix: Option<OsString>,
    /// For a table with --ids: whether the fields are grams, or already ids
    #[arg(long, value_enum)]
    fields: Option<FieldKind>,
    /// [default: packed, or that of the table that is replaced]
    #[arg(long, help_heading = "Table", value_parser = ["packed", "hashes"])]
    layout: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FieldKind {
    Grams,
    Ids,
}

impl Import {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let mut plan = Plan::open(server, &self.target)?;
        let schema = plan.schema_or(Schema::default());
        plan.check_is_no_model(schema)?;
        let layout = plan.old_layout().unwrap_or(Layout::Packed);
        plan.settle(
            server,
            schema,
            &LayoutArgs::named(self.layout.clone()),
            Some(layout),
        )?;
        ensure!(
            self.fields != Some(FieldKind::Ids) || plan.schema.ids.is_some(),
            "--fields ids needs --ids, with the number of digits"
        );
        let mut harvest = Harvest::new(server, plan.schema, &self.target.sort);
        if let Some(key) = &self.hash {
            harvest.read_hash(server, key.as_encoded_bytes())?;
        } else if let Some(bits) = self.buckets {
            let prefix = self.prefix.as_deref().unwrap_or_default();
            harvest.read_buckets(server, bits, prefix.as_encoded_bytes())?;
        }
        let are_ids = self.fields_are_ids(plan.schema.ids.is_some(), harvest.are_all_ids)?;
        let (before, strangers) = (harvest.memory, harvest.strangers);
        if strangers > 0 {
            note(format_args!(
                "ngram: left out {} fields of hashes whose keys only look like buckets",
                HumanCount(strangers)
            ));
        }
        let (size, mut fields) = (harvest.fields, harvest.entries.finish()?);
        plan.fit(|| Ok(size))?;
        let summary = load::write(server, plan, |sink: &mut Sink| {
            if schema.ids.is_some() && !are_ids {
                return write_ids(schema, fields, &self.target.sort, sink);
            }
            let progress = Progress::entries("writing", Some(size));
            while let Some(entry) = fields.next_entry()? {
                sink.entry(entry)?;
                progress.advance(1);
            }
            Ok(())
        })?;
        let elapsed = started.elapsed();
        let (mut text, mut json) = (summary.text(elapsed), summary.json(elapsed));
        if let (Some(before), Some(after)) = (before, &summary.stats) {
            let (before, after) = (HumanBytes(before), HumanBytes(after.bytes));
            text +=
                &format!("\nBefore: {before} in the source, which is untouched. After: {after}");
        }
        json["source-bytes"] = before.into();
        json["skipped"] = strangers.into();
        Ok(output.record(text, json)?)
    }

    fn fields_are_ids(&self, table_has_ids: bool, look_like_ids: bool) -> Result<bool> {
        match (self.fields, table_has_ids && look_like_ids) {
            (Some(FieldKind::Grams), _) | (None, false) => Ok(false),
            (Some(FieldKind::Ids), true) => Ok(true),
            (Some(FieldKind::Ids), false) => {
                bail!("not every field is an id of that many digits; check --ids and --fields")
            }
            // That is how the recipe writes them, and how a hashes table with IDS reads them.
            (None, true) if self.buckets.is_some() => Ok(true),
            (None, true) => bail!(
                "every field is a number; give --fields ids if they are ids already, or --fields \
                 grams to make ids of them"
            ),
        }
    }
}

/// Gives the sink the ids of some grams. The values of grams that share an id add up, and last as
/// long as the longest-lived of them.
fn write_ids(
    schema: Schema,
    mut grams: DistinctEntries,
    sort: &SortArgs,
    sink: &mut Sink,
) -> Result<()> {
    // A number behind each id keeps those grams apart in the sort, and next to one another.
    let (mut numbered, mut number) = (Distinct::new(schema.values, sort), 0u64);
    while let Some(entry) = grams.next_entry()? {
        signals::check()?;
        number += 1;
        let gram = &[&schema.stored(entry.gram), &[0][..], &number.to_be_bytes()].concat();
        numbered.push(Entry { gram, ..entry })?;
    }
    let (mut numbered, mut id, mut text) = (numbered.finish()?, Vec::new(), Vec::new());
    let mut deadline = None;
    loop {
        let next = numbered.next_entry()?;
        let next_id = next.map(|entry| &entry.gram[..entry.gram.len() - 1 - size_of::<u64>()]);
        let so_far = (!id.is_empty())
            .then(|| schema.values.parse(&text))
            .transpose()?;
        if let Some(value) = so_far.filter(|_| next_id != Some(&id)) {
            sink.entry(Entry {
                gram: &id,
                value,
                deadline,
            })?;
        }
        let (Some(entry), Some(next_id)) = (next, next_id) else {
            return Ok(());
        };
        let value = match so_far.filter(|_| next_id == id && schema.values != ValueKind::Bytes) {
            Some(sum) => {
                deadline = deadline.zip(entry.deadline).map(|(a, b)| a.max(b));
                sum.plus(entry.value)?
            }
            None => {
                deadline = entry.deadline;
                entry.value
            }
        };
        next_id.clone_into(&mut id);
        text.clear();
        value.write_text(&mut text);
    }
}
