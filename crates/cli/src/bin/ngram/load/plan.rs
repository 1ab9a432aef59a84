//! All that can be settled, and refused, before the input is read.

use anyhow::{Result, bail, ensure};
use ngram_store::chunk::ChunkWriter;
use ngram_store::ids::Bits;
use ngram_store::{Schema, Tokens, ValueKind, shard};
use redis::{Cmd, Value};

use super::options::{LayoutArgs, TargetArgs};
use super::{create, staging};
use crate::output::{Text, note};
use crate::safety::Baseline;
use crate::server::{Request, Server, command, parse};
use crate::table::{Placement, Table};

pub struct Plan<'a> {
    pub args: &'a TargetArgs,
    pub existing: Option<Table>,
    pub schema: Schema,
    /// With the layout itself filled in.
    pub layout: LayoutArgs,
    pub shards: Option<u16>,
    /// The nodes that will take the load.
    pub baseline: Baseline,
}

impl<'a> Plan<'a> {
    /// `declared` gives the settings that the input asks for. It may block on a pipe, so it comes
    /// after the refusals that do not need it.
    pub fn new(
        server: &mut Server,
        args: &'a TargetArgs,
        layout: LayoutArgs,
        declared: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<Self> {
        let mut plan = Self {
            args,
            existing: Table::find(server, args.key())?,
            schema: args.schema_over(Schema::default()),
            layout,
            shards: args.shards,
            baseline: Baseline::default(),
        };
        plan.check_mode()?;
        plan.check_model_flags()?;
        // Adding cannot change settings, and nor can a swap that goes shard by shard.
        let kept = (plan.existing.as_ref()).filter(|table| args.add || table.shards().is_some());
        let has_settings = kept.is_some();
        if let Some(table) = kept {
            plan.schema = args.schema_over(table.schema);
            plan.shards = args.shards.or(table.shards());
            plan.check_matches(table)?;
        }
        ensure!(
            plan.schema.model.is_none() || plan.schema.tokens.is_some(),
            "a model needs --tokens chars or --tokens words"
        );
        plan.schema.check()?;
        match &plan.existing {
            Some(table) if args.add => rehearse_adding(server, table)?,
            _ => plan.settle_layout(server)?,
        }
        let mut keys = plan.destinations()?;
        keys.push(args.key().to_vec());
        plan.baseline = Baseline::take(server, &keys)?;
        plan.baseline.warn_of_eviction(server);
        if !has_settings {
            plan.schema = args.schema_over(declared()?.unwrap_or_default());
        }
        ensure!(
            !args.add || plan.schema.values != ValueKind::Bytes,
            "--add sums numbers, and this table holds bytes; load all the files with --replace"
        );
        plan.warn_of_lost_settings();
        Ok(plan)
    }

    /// The keys that will hold the entries.
    pub fn destinations(&self) -> Result<Vec<Vec<u8>>> {
        Ok(match self.shards {
            Some(count) => shard::keys(self.args.key(), count)?,
            None => vec![self.args.key().to_vec()],
        })
    }

    pub fn create_command(&self, key: &[u8]) -> Cmd {
        self.layout.create_command(key, self.schema)
    }

    /// `--replace` makes a table from the flags alone, which is easy to forget in a pipe from
    /// `export`.
    fn warn_of_lost_settings(&self) {
        let Some(old) = &self.existing else { return };
        if old.schema.model.is_some() && self.schema.model.is_none() {
            note(format_args!(
                "ngram: warning: {old} is a model and its replacement will only have counts; \
                 `ngram count --model` makes a model"
            ));
        }
        if let (Some(tokens), None) = (old.schema.tokens, self.schema.tokens) {
            note(format_args!(
                "ngram: warning: {old} has tokens and its replacement will have none, so `next` \
                 and `score` will refuse it; give --tokens {} to keep them",
                tokens.name()
            ));
        }
    }

    pub fn name(&self) -> Text<'a> {
        Text(self.args.key())
    }

    fn check_mode(&self) -> Result<()> {
        let (name, args) = (self.name(), self.args);
        let existing = self.existing.as_ref().map(|table| &table.layout);
        match existing {
            Some(_) if !args.replace && !args.add => bail!(
                "the table {name} already exists; use --replace to swap it for a new one, or --add \
                 to add to it"
            ),
            Some(Placement::Shard { .. }) => {
                bail!("{name} is one shard of a table; give that table's own name")
            }
            _ => {}
        }
        let borrows =
            self.layout.prefix.is_some() || existing.is_some_and(Placement::borrows_buckets);
        ensure!(
            !(args.replace && borrows),
            "--replace cannot swap borrowed buckets, which are written in place; use --add, or \
             `ngram drop --purge` and then load"
        );
        Ok(())
    }

    fn check_model_flags(&mut self) -> Result<()> {
        if self.args.model.is_some() {
            ensure!(
                self.shards.is_none() && !self.layout.asks_for_hashes(),
                "a model is one packed key, since its statistics span all its grams; it cannot have \
                 --shards or the hashes layout"
            );
            self.layout = LayoutArgs::packed();
        }
        Ok(())
    }

    /// Refuses flags that ask for something other than the table is.
    pub fn check_matches(&self, table: &Table) -> Result<()> {
        if let (Some(order), None) = (table.schema.model, self.args.model) {
            bail!(
                "{table} is a model, which learns only from text or from another model; use `ngram \
                 count MODEL FILE --add --model --order {}`",
                order.get()
            );
        }
        ensure!(
            self.args.model.is_none() || table.schema.model.is_some(),
            "{table} is no model, and cannot become one in place or shard by shard; build the \
             model under another name"
        );
        let (bits, prefix) = match &table.layout {
            Placement::Hashes { bits, prefix, .. } => (Some(*bits), Some(&prefix[..])),
            _ => (None, None),
        };
        let (flags, asked, found) = (&self.layout, self.schema, table.schema);
        let layout = if bits.is_some() { "hashes" } else { "packed" };
        let capacity = flags.capacity.map(|n| Bits::for_capacity(n as u64));
        let clashes = [
            ("--values", asked.values != found.values),
            ("--tokens", asked.tokens != found.tokens),
            ("--ids", asked.ids != found.ids),
            ("--order", asked.model != found.model),
            ("--shards", self.shards != table.shards()),
            ("--layout", differs(flags.layout.as_deref(), Some(layout))),
            ("--bits", differs(flags.bits, bits.map(Bits::get))),
            ("--capacity", differs(capacity, bits)),
            ("--prefix", differs(flags.prefix(), prefix)),
        ];
        let Some((flag, _)) = clashes.iter().find(|(_, clashes)| *clashes) else {
            return Ok(());
        };
        let why = match self.args.add {
            true => "--add keeps a table's settings",
            false => "a sharded table is replaced shard by shard, with the same settings",
        };
        bail!(
            "{flag} differs from that of {table} ({}), and {why}; leave the flag out, or load \
             under another name",
            describe(table)
        )
    }

    /// Has the server judge the settings, and learns its default layout.
    fn settle_layout(&mut self, server: &mut Server) -> Result<()> {
        let flags = &mut self.layout;
        if let Some(count) = self.shards {
            let is_hashes = flags.layout.as_deref() == Some("hashes");
            ensure!(!is_hashes, "--shards needs --layout packed");
            *flags = LayoutArgs::packed();
            let keys = shard::keys(self.args.key(), count)?;
            check_shard_keys(server, &keys, self.args.replace || self.args.add)?;
            if self.args.add {
                create::refuse_leftovers(server, self.args.key(), count)?;
            }
        } else if flags.is_sized() || flags.prefix.is_some() {
            flags.layout.get_or_insert("hashes".to_owned());
        }
        let create = |key: &[u8]| flags.create_command(key, self.schema);
        let rehearsed = staging::rehearse(server, self.args.key(), create, self.schema)?;
        flags.layout = Some(rehearsed.layout.name().to_owned());
        Ok(())
    }
}

fn differs<T: PartialEq>(flag: Option<T>, setting: Option<T>) -> bool {
    flag.is_some() && flag != setting
}

/// A table's settings, as the flags that make one like it.
pub fn describe(table: &Table) -> String {
    let layout = match &table.layout {
        Placement::Sharded { keys } => format!("--shards {}", keys.len()),
        Placement::Hashes { bits, .. } => format!("--layout hashes --bits {}", bits.get()),
        _ => "--layout packed".to_owned(),
    };
    let tokens = table.schema.tokens.map(Tokens::name);
    let flags = [
        Some(layout),
        Some(format!("--values {}", table.schema.values.name())),
        tokens.map(|tokens| format!("--tokens {tokens}")),
        (table.schema.ids).map(|ids| format!("--ids {}", ids.get())),
        (table.schema.model).map(|order| format!("--model --order {}", order.get())),
    ];
    flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Refuses a shard's key that holds anything but a table, or that exists when it may not.
fn check_shard_keys(server: &mut Server, keys: &[Vec<u8>], may_exist: bool) -> Result<()> {
    let types = (keys.iter()).map(|key| Request::repeatable(&command("TYPE", key)));
    for (key, kind) in keys.iter().zip(server.call_each::<Value>(types)?) {
        let (key, count) = (Text(key), keys.len());
        match parse::<String>(kind)?.as_str() {
            "none" => {}
            "ngram-tab" => ensure!(
                may_exist,
                "the shard {key} is left from an earlier table or an interrupted load; use \
                 --replace, or `ngram drop --shards {count}` first"
            ),
            kind => bail!("a shard's key, {key}, already holds a {kind}; choose another name"),
        }
    }
    Ok(())
}

/// Sends an empty chunk, to learn whether this user may add.
fn rehearse_adding(server: &mut Server, table: &Table) -> Result<()> {
    table.inspect_all(server)?;
    let mut add = command("NGRAM.LOADCHUNK", &table.parts()[0]);
    add.arg(ChunkWriter::new(table.schema).finish());
    server.call(Request::repeatable(add.arg("XX")))
}
