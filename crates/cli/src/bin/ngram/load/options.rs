//! The flags that name a table to fill and give its settings.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use ngram_cli::sort::SortArgs;
use ngram_store::ids::Digits;
use ngram_store::limits::MAX_SHARDS;
use ngram_store::{ModelOrder, Schema, Tokens, ValueKind};
use redis::Cmd;

use crate::server::command;

/// What `load`, `count`, `import` and `merge` share.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// The table's key
    pub table: OsString,
    /// Swap out an existing table, once the new one is complete
    #[arg(long)]
    pub replace: bool,
    /// Add to the counts of the table, in place, creating it if need be
    #[arg(long, conflicts_with = "replace")]
    pub add: bool,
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
    /// Set by the commands that make a model.
    #[arg(skip)]
    pub model: Option<ModelOrder>,
    #[command(flatten)]
    pub sort: SortArgs,
}

impl TargetArgs {
    pub fn key(&self) -> &[u8] {
        self.table.as_encoded_bytes()
    }

    /// The flags' settings, and `base` for those not given.
    pub fn schema_over(&self, base: Schema) -> Schema {
        Schema {
            values: self.values.unwrap_or(base.values),
            tokens: self.tokens.or(base.tokens),
            ids: self.ids.or(base.ids),
            model: self.model.or(base.model),
            preparation: base.preparation,
        }
    }
}

#[derive(Clone, Default, clap::Args)]
pub struct LayoutArgs {
    /// [default: the server's ngram.default-layout]
    #[arg(long, help_heading = "Table", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["packed", "hashes"]).map(|n| n.to_lowercase()))]
    pub layout: Option<String>,
    /// Hashes layout: the recipe's bits setting [default: sized from the input]
    #[arg(long, help_heading = "Table", conflicts_with_all = ["capacity", "shards"])]
    #[arg(value_parser = value_parser!(u8).range(1..=64))]
    pub bits: Option<u8>,
    /// Hashes layout: size the buckets for this many entries
    #[arg(long, help_heading = "Table", value_name = "ENTRIES")]
    #[arg(conflicts_with = "shards", value_parser = value_parser!(i64).range(1..))]
    pub capacity: Option<i64>,
    /// Hashes layout: borrow the buckets under this prefix; "" is the recipe's own
    #[arg(long, help_heading = "Table", conflicts_with = "shards")]
    pub prefix: Option<OsString>,
}

impl LayoutArgs {
    pub fn packed() -> Self {
        Self {
            layout: Some("packed".to_owned()),
            ..Self::default()
        }
    }

    pub fn is_sized(&self) -> bool {
        self.bits.is_some() || self.capacity.is_some()
    }

    pub fn asks_for_hashes(&self) -> bool {
        self.layout.as_deref() == Some("hashes") || self.is_sized() || self.prefix.is_some()
    }

    pub fn prefix(&self) -> Option<&[u8]> {
        (self.prefix.as_deref()).map(|prefix| prefix.as_encoded_bytes())
    }

    pub fn create_command(&self, key: &[u8], schema: Schema) -> Cmd {
        // An option that is `None` adds no argument.
        let mut create = command("NGRAM.CREATE", key);
        (create.arg(schema.options()))
            .arg(self.layout.as_ref().map(|layout| ("LAYOUT", layout)))
            .arg(self.bits.map(|bits| ("BITS", bits)))
            .arg(self.capacity.map(|capacity| ("CAPACITY", capacity)))
            .arg(self.prefix().map(|prefix| ("PREFIX", prefix)));
        create
    }
}

fn named<T: Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
    from_name: fn(&[u8]) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(move |name| from_name(name.as_bytes()).ok_or(name))
}
