//! The flags that name a table to fill and give its settings.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use ngram_cli::sort::SortArgs;
use ngram_store::ids::{Bits, Digits};
use ngram_store::limits::MAX_SHARDS;
use ngram_store::{Preparation, Schema, Tokens, ValueKind};

use super::settings::Layout;
use crate::table::JobArgs;

/// What `load`, `count`, `import` and `merge` share.
#[derive(clap::Args)]
pub struct TargetArgs {
    #[command(flatten)]
    pub job: JobArgs,
    /// Swap out an existing table once the new one is complete, and keep its settings
    #[arg(long)]
    pub replace: bool,
    /// Add to the counts of the table, all or none, creating it if need be
    #[arg(long, conflicts_with = "replace")]
    pub add: bool,
    /// Whether the command has that flag.
    #[arg(skip = true)]
    pub can_add: bool,
    /// What the values are [default: int]
    #[arg(long, help_heading = "Table", ignore_case = true)]
    #[arg(value_parser = named(&["int", "float", "bytes"], ValueKind::from_name))]
    pub values: Option<ValueKind>,
    /// What grams are made of; `next` and `score` need it
    #[arg(long, help_heading = "Table", ignore_case = true)]
    #[arg(value_parser = named(&["chars", "words"], Tokens::from_name))]
    pub tokens: Option<Tokens>,
    /// Store each gram's SHA-1 id of this many digits, in place of the gram
    #[arg(long, help_heading = "Table", value_name = "DIGITS")]
    #[arg(value_parser = value_parser!(i64).try_map(Digits::new))]
    pub ids: Option<Digits>,
    /// Spread the table over N keys, and so over a cluster
    #[arg(long, help_heading = "Table", value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_SHARDS)))]
    pub shards: Option<u16>,
    /// Do not take these over from the table that is replaced, or from the sources
    #[arg(
        long,
        help_heading = "Table",
        value_name = "SETTING,...",
        value_delimiter = ','
    )]
    pub without: Vec<Setting>,
    #[command(flatten)]
    pub sort: SortArgs,
}

/// What a table can be without, and so no other flag can override.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Setting {
    Tokens,
    Ids,
    Model,
    Preparation,
    Shards,
    Bits,
    Ttl,
}

impl TargetArgs {
    /// For a command that settles the table's settings itself, and never adds.
    pub fn plain(job: JobArgs, replace: bool, sort: SortArgs) -> Self {
        Self {
            job,
            replace,
            add: false,
            can_add: false,
            values: None,
            tokens: None,
            ids: None,
            shards: None,
            without: Vec::new(),
            sort,
        }
    }

    pub fn key(&self) -> &[u8] {
        self.job.key()
    }

    pub fn drops(&self, setting: Setting) -> bool {
        self.without.contains(&setting)
    }

    /// What `--without` leaves of settings that would be taken over.
    pub fn inherit(&self, mut schema: Schema) -> Schema {
        let drops_tokens = self.drops(Setting::Tokens);
        if drops_tokens || self.drops(Setting::Model) {
            schema = schema.as_counts();
        }
        if drops_tokens || self.drops(Setting::Preparation) {
            schema.preparation = Preparation::default();
        }
        schema.tokens.take_if(|_| drops_tokens);
        schema.ids.take_if(|_| self.drops(Setting::Ids));
        schema
    }

    /// The flags' settings, and `base` for those not given.
    pub fn schema_over(&self, base: Schema) -> Schema {
        Schema {
            values: self.values.unwrap_or(base.values),
            tokens: self.tokens.or(base.tokens),
            ids: self.ids.or(base.ids),
            ..base
        }
    }
}

#[derive(Default, clap::Args)]
pub struct LayoutArgs {
    /// [default: the server's ngram.default-layout]
    #[arg(long, help_heading = "Table", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["packed", "hashes"]).map(|n| n.to_lowercase()))]
    layout: Option<String>,
    /// Hashes layout: the recipe's bits setting [default: sized from the input]
    #[arg(long, help_heading = "Table", conflicts_with_all = ["capacity", "shards"])]
    #[arg(value_parser = value_parser!(i64).try_map(Bits::new))]
    bits: Option<Bits>,
    /// Hashes layout: size the buckets for this many entries
    #[arg(long, help_heading = "Table", value_name = "ENTRIES")]
    #[arg(conflicts_with = "shards", value_parser = value_parser!(i64).range(1..))]
    capacity: Option<i64>,
    /// Hashes layout: borrow the buckets under this prefix; "" is the recipe's own
    #[arg(long, help_heading = "Table", conflicts_with = "shards")]
    prefix: Option<OsString>,
}

impl LayoutArgs {
    pub fn named(layout: Option<String>) -> Self {
        Self {
            layout,
            ..Self::default()
        }
    }

    /// The flags' layout, and `base` for what they leave open. `None` is the server's default.
    pub fn over(&self, base: Option<Layout>, args: &TargetArgs) -> Result<Option<Layout>> {
        let bits = (self.bits).or(self.capacity.map(|n| Bits::for_capacity(n as u64)));
        let prefix = (self.prefix.clone()).map(OsString::into_encoded_bytes);
        let (name, is_sized) = (self.layout.as_deref(), bits.is_some() || prefix.is_some());
        ensure!(
            name != Some("packed") || !is_sized,
            "--bits, --capacity and --prefix belong to --layout hashes"
        );
        ensure!(
            name != Some("hashes") || args.shards.is_none(),
            "--shards needs --layout packed"
        );
        Ok(Some(match (args.shards, base) {
            (Some(count), _) => Layout::Sharded(count),
            (
                _,
                Some(Layout::Hashes {
                    bits: old,
                    prefix: borrowed,
                }),
            ) if name != Some("packed") => {
                let bits = bits.or(old.filter(|_| !args.drops(Setting::Bits)));
                let prefix = prefix.or(borrowed);
                Layout::Hashes { bits, prefix }
            }
            _ if is_sized || name == Some("hashes") => Layout::Hashes { bits, prefix },
            (_, Some(sharded @ Layout::Sharded(_))) if !args.drops(Setting::Shards) => sharded,
            (_, None) if name.is_none() => return Ok(None),
            _ => Layout::Packed,
        }))
    }

    /// The flag that would change a table's layout, if one would.
    pub fn clash(&self, layout: &Layout, args: &TargetArgs) -> Result<Option<&'static str>> {
        let flag = match self {
            _ if args.shards.is_some() => "--shards",
            Self { bits: Some(_), .. } => "--bits",
            Self {
                capacity: Some(_), ..
            } => "--capacity",
            Self {
                prefix: Some(_), ..
            } => "--prefix",
            Self {
                layout: Some(_), ..
            } => "--layout",
            _ => "--without",
        };
        let asked = self.over(Some(layout.clone()), args)?;
        Ok((asked.as_ref() != Some(layout)).then_some(flag))
    }
}

fn named<T: Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
    from_name: fn(&[u8]) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(move |name| from_name(name.as_bytes()).ok_or(name))
}
