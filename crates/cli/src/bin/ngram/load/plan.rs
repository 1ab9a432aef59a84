//! All that can be settled, and refused, before the input is read.

use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use ngram_store::ids::Bits;
use ngram_store::{Clash, Schema, ValueKind, shard};

use super::options::{LayoutArgs, Setting, TargetArgs};
use super::scratch;
use super::settings::{Layout, describe};
use crate::output::Text;
use crate::server::Server;
use crate::table::{Job, Placement, Table};

pub struct Plan<'a> {
    pub args: &'a TargetArgs,
    pub existing: Option<Table>,
    /// That of the entries to be written.
    pub schema: Schema,
    pub layout: Layout,
    pub job: Job,
    pub mode: Mode,
    /// How many entries a hashes table is about to get, if that is known.
    pub size: Option<u64>,
    /// Whether the input vouches for being whole. Otherwise no entries suggest a failure upstream.
    pub may_be_empty: bool,
}

pub enum Mode {
    /// The entries make a table that takes the key.
    Replace,
    /// So too, but they came from the existing table, which must still have these stamps.
    Rebuild(Vec<Vec<u8>>),
    /// They are added, with these options of `NGRAM.APPLY`.
    Apply(Vec<String>),
}

impl<'a> Plan<'a> {
    /// Refuses what it can without a look at the input, which may block on a pipe.
    /// [`Self::settle`] must follow.
    pub fn open(server: &mut Server, args: &'a TargetArgs) -> Result<Self> {
        let (existing, name) = (Table::find(server, args.key())?, Text(args.key()));
        match &existing {
            Some(_) if !args.replace && !args.add => bail!(
                "the table {name} already exists; use --replace to swap it for a new one{}",
                if args.can_add {
                    ", or --add to add to it"
                } else {
                    ""
                }
            ),
            Some(table) if matches!(table.layout, Placement::Shard { .. }) => {
                bail!("{name} is one shard of a table; give that table's own name")
            }
            Some(table) if args.add => {
                table.schema.check_not_frozen()?;
                table.check_has_shards(server)?;
            }
            _ => {}
        }
        scratch::rehearse(server, args.key(), Some(&Layout::Packed), args.add)?;
        Ok(Self {
            args,
            existing,
            schema: Schema::default(),
            layout: Layout::Packed,
            job: Job::new(server, args.key(), args.job.job.as_ref())?,
            mode: match args.add {
                true => Mode::Apply(Vec::new()),
                false => Mode::Replace,
            },
            size: None,
            may_be_empty: false,
        })
    }

    pub fn name(&self) -> Text<'a> {
        Text(self.args.key())
    }

    /// The table that `--add` adds to, if it is there already.
    pub fn added_to(&self) -> Option<&Table> {
        self.existing.as_ref().filter(|_| self.args.add)
    }

    /// The flags' settings over those of the existing table, or else over `fallback`.
    pub fn schema_or(&self, fallback: Schema) -> Schema {
        let base = self.existing.as_ref().map_or(fallback, |old| old.schema);
        self.args.schema_over(match self.added_to() {
            Some(_) => base,
            None => self.args.inherit(base),
        })
    }

    pub fn old_layout(&self) -> Option<Layout> {
        self.existing.as_ref().map(Layout::of)
    }

    /// Fixes the table's settings. Its layout is that of `flags` over `base`.
    pub fn settle(
        &mut self,
        server: &mut Server,
        schema: Schema,
        flags: &LayoutArgs,
        base: Option<Layout>,
    ) -> Result<()> {
        let (args, key) = (self.args, self.args.key());
        ensure!(
            !args.add || schema.values != ValueKind::Bytes,
            "--add sums numbers, and this table holds bytes; load all the files with --replace"
        );
        if args.add {
            schema.check_not_frozen()?;
        }
        self.schema = schema;
        self.layout = match self.added_to() {
            Some(table) => {
                self.check_matches(table, flags)?;
                Layout::of(table)
            }
            None => match flags.over(schema.model.map_or(base, |_| Some(Layout::Packed)), args)? {
                Some(layout) if !layout.is_hashes() => layout,
                Some(layout) => {
                    scratch::rehearse(server, key, Some(&layout), false).and(Ok(layout))?
                }
                None => match scratch::rehearse(server, key, None, false)?.is_hashes() {
                    true => Layout::Hashes {
                        bits: None,
                        prefix: None,
                    },
                    false => Layout::Packed,
                },
            },
        };
        ensure!(
            schema.model.is_none() || self.layout == Layout::Packed,
            "a model is one packed key, since its statistics span all its grams; leave out --shards \
             and the flags of the hashes layout"
        );
        schema.check()?;
        let borrows =
            self.layout.is_borrowed() || self.old_layout().is_some_and(|l| l.is_borrowed());
        ensure!(
            !(args.replace && borrows),
            "--replace cannot swap borrowed buckets, which are written in place; use --add, or \
             `ngram drop --purge` and then load"
        );
        match (self.added_to(), &self.layout) {
            (Some(table), _) => {
                let parts = table.parts().to_vec();
                self.job.baseline.watch(server, &parts)?;
            }
            // Whatever their generation, its shards will be in the slots of these.
            (_, Layout::Sharded(count)) => self
                .job
                .baseline
                .watch(server, &shard::keys(key, *count)?)?,
            _ => {}
        }
        self.job.baseline.warn_of_eviction(server);
        Ok(())
    }

    /// Sizes the buckets of a new hashes table. No other table needs `entries` to be called.
    pub fn fit(&mut self, entries: impl FnOnce() -> Result<u64>) -> Result<()> {
        if self.added_to().is_none()
            && let Layout::Hashes { bits, .. } = &mut self.layout
        {
            bits.get_or_insert(Bits::for_capacity(*self.size.insert(entries()?)));
        }
        Ok(())
    }

    /// Refuses to fill a model with entries, which lack its statistics.
    pub fn check_is_no_model(&self, schema: Schema) -> Result<()> {
        let remedy = match self.args.add {
            true => "`ngram count MODEL FILE --add` adds text to it",
            false => "--without model makes it a table of plain counts",
        };
        ensure!(
            schema.model.is_none(),
            "{} is a model, which is made only from text, an ARPA file or whole models; {remedy}",
            self.name()
        );
        Ok(())
    }

    /// Refuses a table to be copied, if its entries would mean something else in this one.
    pub fn check_source(&self, name: impl Display, source: Schema) -> Result<()> {
        let (table, args) = (self.name(), self.args);
        for clash in self.schema.clashes_with(source) {
            match clash {
                Clash::Frozen => bail!(
                    "{name} is a frozen model, which has no counts; it can only be copied, alone and \
                     with its own settings"
                ),
                Clash::CountsIntoModel => self.check_is_no_model(self.schema)?,
                Clash::OtherModel => bail!(
                    "{table} is a model, and {name} is one with other settings; --without model gives \
                     their plain counts, under --replace or another name"
                ),
                Clash::Ids => bail!(
                    "{name} and {table} differ in --ids, and a copy cannot change --ids; use another \
                     name, or export the grams and load them with the new setting"
                ),
                Clash::Tokens if args.tokens.is_none() => bail!(
                    "some of these tables have tokens of chars and some of words; choose with --tokens"
                ),
                Clash::Floats if args.values.is_none() => {
                    bail!("{name} holds floats and {table} whole counts; --values int rounds them")
                }
                Clash::Preparation if !args.drops(Setting::Preparation) => bail!(
                    "the text of {name} was prepared otherwise than that of {table}, as `ngram info` \
                     shows; --without preparation takes its counts as they are"
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// Refuses flags that ask for something other than the table is.
    fn check_matches(&self, table: &Table, flags: &LayoutArgs) -> Result<()> {
        let (asked, found) = (self.schema, table.schema);
        let flag = match () {
            () if asked.values != found.values => "--values",
            () if asked.tokens != found.tokens => "--tokens",
            () if asked.ids != found.ids => "--ids",
            () => match flags.clash(&Layout::of(table), self.args)? {
                Some(flag) => flag,
                None => return Ok(()),
            },
        };
        bail!(
            "{flag} differs from that of {table} ({}), and --add keeps a table's settings; leave \
             the flag out, or load under another name",
            describe(table)
        )
    }
}
