//! `ngram import`. It only reads its source, a page at a time.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::TypedValueParser;
use indicatif::{HumanBytes, HumanCount};
use ngram_cli::sort::{SortArgs, Sorted, Sorter};
use ngram_store::ids::Bits;
use ngram_store::{Schema, Value, ValueKind, limits};
use redis::cmd;

use crate::load::{self, LayoutArgs, Plan, TargetArgs};
use crate::output::{Output, Text, note};
use crate::progress::Progress;
use crate::server::{Request, Server, Walk, command};
use crate::signals;
use crate::table::bucket_pattern;

/// The COUNT of a scan: well under a millisecond of the server's time.
const PAGE: usize = 500;
/// How many buckets are asked for at once, since each comes whole.
const BUCKETS_AT_ONCE: usize = 16;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("source").required(true)))]
pub struct Import {
    #[command(flatten)]
    target: TargetArgs,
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
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FieldKind {
    Grams,
    Ids,
}

impl Import {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let started = Instant::now();
        let plan = Plan::new(server, &self.target, LayoutArgs::packed(), || Ok(None))?;
        ensure!(
            self.fields != Some(FieldKind::Ids) || plan.schema.ids.is_some(),
            "--fields ids needs --ids, with the number of digits"
        );
        let mut harvest = Harvest::new(plan.schema, &self.target.sort);
        if let Some(key) = &self.hash {
            harvest.read_hash(server, key.as_encoded_bytes())?;
        } else if let Some(bits) = self.buckets {
            let prefix = self.prefix.as_deref().unwrap_or_default();
            harvest.read_buckets(server, bits, prefix.as_encoded_bytes())?;
        }
        let are_ids = self.fields_are_ids(plan.schema.ids.is_some(), harvest.are_all_ids)?;
        let (before, strangers) = (harvest.memory, harvest.strangers);
        let sorted = harvest.into_entries(are_ids, &self.target.sort)?;
        if strangers > 0 {
            note(format_args!(
                "ngram: left out {} fields of hashes that are not their buckets; if they are \
                 yours, check the number given to --buckets",
                HumanCount(strangers)
            ));
        }
        let summary = load::write(server, plan, sorted)?;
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

/// The fields read so far.
struct Harvest {
    schema: Schema,
    /// Holds values as text, so that a field that a scan returns twice is not added up.
    sorter: Sorter,
    fields: u64,
    are_all_ids: bool,
    /// Fields of hashes that only look like buckets.
    strangers: u64,
    /// The source's size, unless the server will not say.
    memory: Option<u64>,
}

impl Harvest {
    fn new(schema: Schema, sort: &SortArgs) -> Self {
        Self {
            schema,
            sorter: Sorter::new(ValueKind::Bytes, sort),
            fields: 0,
            are_all_ids: true,
            strangers: 0,
            memory: Some(0),
        }
    }

    fn read_hash(&mut self, server: &mut Server, key: &[u8]) -> Result<()> {
        let kind: String = server.call(Request::repeatable(&command("TYPE", key)))?;
        let name = Text(key);
        ensure!(kind != "none", "there is no hash {name}; check --hash");
        ensure!(
            kind == "hash",
            "{name} is a {kind}, and --hash needs a hash"
        );
        let length = Request::repeatable(&command("HLEN", key));
        let progress = Progress::entries("reading", Some(server.call(length)?));
        let mut walk = Walk::unordered();
        while let Some(page) = walk.next_page::<Pairs>(server, |cursor| hscan(key, cursor))? {
            (page.iter()).try_for_each(|(field, value)| self.push(key, field, value))?;
            progress.advance(page.len() as u64);
        }
        let exists: bool = server.call(Request::repeatable(&command("EXISTS", key)))?;
        ensure!(exists, "{name} went away while it was being read");
        self.weigh(server, &[key]);
        Ok(())
    }

    fn read_buckets(&mut self, server: &mut Server, bits: Bits, prefix: &[u8]) -> Result<()> {
        let progress = Progress::entries("reading", None);
        let pattern = bucket_pattern(prefix, bits);
        let filters = ("MATCH", &pattern, "COUNT", PAGE, "TYPE", "hash");
        let owners = server.slot_owners()?;
        for node in BTreeSet::from_iter(owners.iter().copied()) {
            let scan =
                |at: &[u8]| Request::repeatable(cmd("SCAN").arg(at).arg(filters)).on_node(node);
            let mut walk = Walk::unordered();
            while let Some(keys) = walk.next_page::<Vec<Vec<u8>>>(server, scan)? {
                let before = self.fields;
                for keys in keys.chunks(BUCKETS_AT_ONCE) {
                    let is_bucket = |key: &[u8], field: &[u8]| {
                        key.strip_prefix(prefix) == Some(bits.bucket(field).as_ref())
                    };
                    self.read_some_buckets(server, keys, is_bucket)?;
                }
                progress.advance(self.fields - before);
            }
        }
        ensure!(
            server.slot_owners()? == owners,
            "slots moved between nodes during the scan, so it may have missed buckets; run it again \
             once the cluster has settled"
        );
        ensure!(
            self.fields > 0,
            "found no buckets of {} bits; check --buckets, --prefix and the database in the URL",
            bits.get()
        );
        Ok(())
    }

    fn read_some_buckets(
        &mut self,
        server: &mut Server,
        keys: &[Vec<u8>],
        is_bucket: impl Fn(&[u8], &[u8]) -> bool,
    ) -> Result<()> {
        let firsts = keys.iter().map(|key| hscan(key, b"0"));
        let firsts: Vec<(Vec<u8>, Pairs)> = server.call_each(firsts)?;
        let mut buckets = Vec::new();
        for (key, (cursor, first)) in keys.iter().zip(firsts) {
            let before = self.fields;
            let mut take = |page: Pairs| {
                page.iter().try_for_each(|(field, value)| {
                    if is_bucket(key, field) {
                        return self.push(key, field, value);
                    }
                    self.strangers += 1;
                    Ok(())
                })
            };
            if cursor == b"0" {
                take(first)?;
            } else {
                let mut walk = Walk::unordered();
                while let Some(page) = walk.next_page(server, |cursor| hscan(key, cursor))? {
                    take(page)?;
                }
            }
            if self.fields > before {
                buckets.push(&key[..]);
            }
        }
        self.weigh(server, &buckets);
        Ok(())
    }

    fn push(&mut self, key: &[u8], field: &[u8], value: &[u8]) -> Result<()> {
        (limits::check_gram(field).and_then(|()| self.schema.values.parse(value)))
            .map_err(|error| match error {
                ngram_store::Error::NotAnInteger | ngram_store::Error::NotAFloat => {
                    let (value, kind) = (excerpt(value), self.schema.values.name());
                    anyhow::anyhow!("{value} is no {kind}; choose --values int, float or bytes")
                }
                error => error.into(),
            })
            .with_context(|| format!("field {} of {}", excerpt(field), Text(key)))?;
        self.fields += 1;
        self.are_all_ids &= self.schema.ids.is_some_and(|ids| ids.is_id(field));
        Ok(self.sorter.push(field, Value::Bytes(value))?)
    }

    /// The size is only for the summary, so a server that withholds it stops nothing.
    fn weigh(&mut self, server: &mut Server, keys: &[&[u8]]) {
        let usage = |key: &&[u8]| {
            let arguments = ("USAGE", *key, "SAMPLES", PAGE);
            Request::repeatable(cmd("MEMORY").arg(arguments)).in_slot_of(key)
        };
        self.memory = self.memory.and_then(|so_far| {
            let sizes: Vec<Option<u64>> = server.call_each(keys.iter().map(usage)).ok()?;
            Some(so_far + sizes.into_iter().flatten().sum::<u64>())
        });
    }

    /// Sorts again as the table will store them, where grams that share an id do add up.
    fn into_entries(self, are_ids: bool, sort: &SortArgs) -> Result<Sorted> {
        let (schema, mut distinct) = (self.schema, self.sorter.finish()?);
        let mut sorter = Sorter::new(schema.values, sort);
        while let Some(entry) = distinct.next_entry()? {
            signals::check()?;
            let value = super::from_text(schema.values, entry.value)?;
            match are_ids {
                true => sorter.push(entry.gram, value)?,
                false => sorter.push(&schema.stored(entry.gram), value)?,
            }
        }
        Ok(sorter.finish()?)
    }
}

fn hscan(key: &[u8], cursor: &[u8]) -> Request {
    Request::repeatable(command("HSCAN", key).arg((cursor, "COUNT", PAGE)))
}

/// The start of some bytes, quoted.
fn excerpt(bytes: &[u8]) -> String {
    let more = if bytes.len() > 60 { "..." } else { "" };
    format!("\"{}\"{more}", Text(&bytes[..bytes.len().min(60)]))
}
