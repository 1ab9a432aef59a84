//! `NGRAM.CREATE`, and which of its options go together.

use ngram_store::ids::Bits;
use ngram_store::shard::{self, Naming};

use super::args::{Args, once};
use super::settings::Settings;
use super::syntax::{FIRST_RELEASE, KEY, ORDER, SHARD, bytes, flag, integer, one_of};
use crate::error::{Error, Result};
use crate::hashes::{Buckets, Origin};
use crate::host::{Access, Call, Command};
use crate::settings::{Layout, default_layout};
use crate::table::{self, Descriptor, Kind, Shard, Table};

/// The last, which hands a table an owned prefix, is only for a primary or the AOF to send.
const OPTIONS: [&str; 10] = [
    "LAYOUT",
    "BITS",
    "CAPACITY",
    "PREFIX",
    "SHARDS",
    "SHARD",
    "ORIGIN",
    "GENERATION",
    "STAGED",
    "OWNED",
];

#[derive(Default)]
struct Options<'a> {
    settings: Settings,
    layout: Option<Layout>,
    bits: Option<Bits>,
    prefix: Option<&'a [u8]>,
    owned: bool,
    sharding: Option<Sharding>,
    origin: Option<&'a [u8]>,
    generation: Option<&'a [u8]>,
    staged_for: Option<u64>,
}

enum Sharding {
    Whole(u16),
    Part(Shard),
}

pub const CREATE: Command = Command {
    name: c"ngram.create",
    summary: c"Creates an empty table.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[
        KEY,
        one_of(c"values", &[flag(c"INT"), flag(c"FLOAT"), flag(c"BYTES")]).option(c"VALUES"),
        one_of(c"tokens", &[flag(c"CHARS"), flag(c"WORDS")]).option(c"TOKENS"),
        integer(c"digits").option(c"IDS"),
        integer(c"order").option(c"MODEL"),
        flag(c"FROZEN").optional(),
        flag(c"LOWERCASE").optional(),
        flag(c"BREAKPUNCTUATION").optional(),
        flag(c"IGNORESPACES").optional(),
        flag(c"MARKERS").optional(),
        ORDER,
        one_of(c"layout", &[flag(c"PACKED"), flag(c"HASHES")]).option(c"LAYOUT"),
        one_of(
            c"size",
            &[
                integer(c"bits").after(c"BITS"),
                integer(c"entries").after(c"CAPACITY"),
            ],
        )
        .optional(),
        bytes(c"prefix").option(c"PREFIX"),
        one_of(c"sharding", &[integer(c"shards").after(c"SHARDS"), SHARD]).optional(),
        bytes(c"name").option(c"ORIGIN"),
        bytes(c"generation").option(c"GENERATION"),
        integer(c"seconds").option(c"STAGED"),
    ],
    run: create,
};

fn create(call: &Call) -> Result<()> {
    let options = Options::parse(call)?;
    let staged_for = options.staged_for;
    table::create(call, options.into_table(call)?, staged_for)?;
    call.reply.ok();
    Ok(())
}

impl<'a> Options<'a> {
    fn parse(call: &Call<'a>) -> Result<Self> {
        let own = &OPTIONS[..OPTIONS.len() - usize::from(!call.ctx.is_replaying())];
        let known = [&Settings::OPTIONS, own].concat();
        let (mut args, mut options) = (Args::after(call, 1), Self::default());
        while let Some(name) = args.option(&known)? {
            options.read(name, &mut args)?;
        }
        Ok(options)
    }

    fn read(&mut self, name: &str, args: &mut Args<'a>) -> Result<()> {
        const SIZE: &str = "BITS or CAPACITY";
        const SHARDING: &str = "SHARDS or SHARD";
        match name {
            "LAYOUT" => once(
                &mut self.layout,
                args.choice(name, "PACKED or HASHES", Layout::from_name)?,
                name,
            ),
            "BITS" => once(&mut self.bits, Bits::new(args.integer(name)?)?, SIZE),
            "CAPACITY" => once(
                &mut self.bits,
                Bits::for_capacity(args.at_least(name, 1)?),
                SIZE,
            ),
            "PREFIX" => once(&mut self.prefix, args.bytes(name)?, name),
            "ORIGIN" => once(&mut self.origin, args.bytes(name)?, name),
            "GENERATION" => once(&mut self.generation, args.bytes(name)?, name),
            "STAGED" => once(&mut self.staged_for, args.seconds(name)?, name),
            "SHARDS" => once(
                &mut self.sharding,
                Sharding::Whole(shard::check_count(args.integer(name)?)?),
                SHARDING,
            ),
            "SHARD" => once(&mut self.sharding, Sharding::Part(args.shard()?), SHARDING),
            "OWNED" => {
                self.owned = true;
                Ok(())
            }
            _ => self.settings.read(name, args),
        }
    }

    fn into_table(self, call: &Call) -> Result<Table> {
        let schema = self.settings.schema()?;
        let is_of_hashes =
            self.layout == Some(Layout::Hashes) || self.bits.is_some() || self.prefix.is_some();
        if is_of_hashes || self.sharding.is_some() {
            table::check_can_spread(schema)?;
        }
        if self.origin.or(self.generation).is_some()
            && !matches!(self.sharding, Some(Sharding::Whole(_)))
        {
            return Err(Error::new(
                "ORIGIN and GENERATION name shards, so they need SHARDS",
            ));
        }
        let name = call.key().bytes();
        let implied = if self.sharding.is_some() || schema.model.is_some() {
            Layout::Packed
        } else {
            default_layout(call.ctx)
        };
        match (self.layout.unwrap_or(implied), self.sharding) {
            (Layout::Hashes, Some(_)) => Err(Error::new(
                "shards are always packed; leave out LAYOUT HASHES",
            )),
            (Layout::Hashes, None) => {
                let bits = self.bits.unwrap_or_else(Buckets::default_bits);
                let buckets = match self.prefix {
                    Some(prefix) => Buckets::with_prefix(schema, bits, prefix, self.owned)?,
                    None => Buckets::owned(schema, bits, name),
                };
                buckets.check_usable(call.ctx)?;
                Ok(Table::hashes(call.ctx, buckets, Origin::Created))
            }
            (Layout::Packed, _) if self.bits.is_some() || self.prefix.is_some() => Err(Error::new(
                "BITS, CAPACITY and PREFIX belong to LAYOUT HASHES; a PACKED table needs no sizing",
            )),
            (Layout::Packed, None) => Ok(Table::packed(schema)),
            (Layout::Packed, Some(Sharding::Part(shard))) => {
                Ok(Table::packed(schema).with_shard(Some(shard), name))
            }
            (Layout::Packed, Some(Sharding::Whole(shards))) => {
                // A primary sends the origin in a note, and its key may be any that RENAME gave.
                let naming = Naming::new(
                    self.origin.unwrap_or(name),
                    self.generation.unwrap_or_default(),
                );
                let naming = match call.ctx.is_replaying() {
                    true => naming.unwrap_or_default(),
                    false => naming?,
                };
                Ok(Table::new(Kind::Sharded(Descriptor::new(
                    schema, shards, naming,
                ))))
            }
        }
    }
}
