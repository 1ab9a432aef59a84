//! `NGRAM.CREATE`, and which of its options go together.

use ngram_store::ids::{Bits, Digits};
use ngram_store::{Schema, Tokens, ValueKind, shard};

use super::args::{Args, once};
use crate::error::{Error, Result};
use crate::hashes::Buckets;
use crate::host::Call;
use crate::settings::{Layout, default_layout};
use crate::table::{self, Kind, Shard, Table};

/// The last, which hands a table an owned prefix, is only for a primary or the AOF to send.
const OPTIONS: [&str; 10] = [
    "VALUES", "TOKENS", "IDS", "LAYOUT", "BITS", "CAPACITY", "PREFIX", "SHARDS", "SHARD", "OWNED",
];

#[derive(Default)]
struct Options<'a> {
    values: Option<ValueKind>,
    tokens: Option<Tokens>,
    ids: Option<Digits>,
    layout: Option<Layout>,
    bits: Option<Bits>,
    prefix: Option<&'a [u8]>,
    owned: bool,
    sharding: Option<Sharding>,
}

enum Sharding {
    Whole(u16),
    Part(Shard),
}

pub fn create(call: &Call) -> Result<()> {
    table::create(call, Options::parse(call)?.into_table(call)?)?;
    call.ctx.reply_ok();
    Ok(())
}

impl<'a> Options<'a> {
    fn parse(call: &Call<'a>) -> Result<Self> {
        let known = &OPTIONS[..OPTIONS.len() - usize::from(!call.ctx.is_replaying())];
        let (mut args, mut options) = (Args::after(call, 1), Self::default());
        while let Some(name) = args.option(known)? {
            options.read(name, &mut args)?;
        }
        Ok(options)
    }

    fn read(&mut self, name: &str, args: &mut Args<'a>) -> Result<()> {
        const SIZE: &str = "BITS or CAPACITY";
        const SHARDING: &str = "SHARDS or SHARD";
        match name {
            "VALUES" => once(
                &mut self.values,
                args.choice(name, "INT, FLOAT or BYTES", ValueKind::from_name)?,
                name,
            ),
            "TOKENS" => once(
                &mut self.tokens,
                args.choice(name, "CHARS or WORDS", Tokens::from_name)?,
                name,
            ),
            "IDS" => once(&mut self.ids, Digits::new(args.integer(name)?)?, name),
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
            "SHARDS" => once(
                &mut self.sharding,
                Sharding::Whole(shard::check_count(args.integer(name)?)?),
                SHARDING,
            ),
            "SHARD" => {
                let shard = Shard::new(args.integer("SHARD index")?, args.integer("SHARD count")?)?;
                once(&mut self.sharding, Sharding::Part(shard), SHARDING)
            }
            _ => {
                self.owned = true;
                Ok(())
            }
        }
    }

    fn into_table(self, call: &Call) -> Result<Table> {
        let schema = Schema {
            values: self.values.unwrap_or_default(),
            tokens: self.tokens,
            ids: self.ids,
            model: None,
        };
        let name = call.key().bytes();
        let implied = if self.sharding.is_some() {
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
                Ok(Table::new(Kind::Hashes(buckets)))
            }
            (Layout::Packed, _) if self.bits.is_some() || self.prefix.is_some() => Err(Error::new(
                "BITS, CAPACITY and PREFIX belong to LAYOUT HASHES; a PACKED table needs no sizing",
            )),
            (Layout::Packed, None) => Ok(Table::packed(schema, None)),
            (Layout::Packed, Some(Sharding::Part(shard))) => Ok(Table::packed(schema, Some(shard))),
            (Layout::Packed, Some(Sharding::Whole(shards))) => {
                // Refuses a name from which no shard keys follow.
                shard::keys(name, 1)?;
                Ok(Table::new(Kind::Sharded { schema, shards }))
            }
        }
    }
}
