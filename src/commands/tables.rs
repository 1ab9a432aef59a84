//! Commands on a table as a whole.

use ngram_store::{Tokens, ValueKind, shard};

use super::args::Args;
use crate::background::reclaim;
use crate::error::Result;
use crate::host::{Call, Context};
use crate::table::{Kind, Packed, Table, read};

/// One value in the reply of `NGRAM.INFO`.
enum Info {
    Nothing,
    Number(u64),
    Text(Vec<u8>),
    List(Vec<Info>),
}

type Fields = Vec<(&'static str, Info)>;

pub fn info(call: &Call) -> Result<()> {
    let name = call.key();
    let fields = match call.ctx.open(name).table()? {
        Some(table) => describe(table, name.bytes())?,
        None => describe(&Table::packed(Default::default(), None), name.bytes())?,
    };
    call.ctx.reply_map(fields.len());
    for (name, value) in fields {
        call.ctx.reply_bytes(name);
        value.reply(call.ctx);
    }
    Ok(())
}

pub fn len(call: &Call) -> Result<()> {
    call.ctx.reply_count(read(call, |table| table.len())?);
    Ok(())
}

pub fn drop(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let mut purge = false;
    while args.option(&["PURGE"])?.is_some() {
        purge = true;
    }
    let doomed_buckets = match call
        .ctx
        .open_quietly(call.key())
        .table()?
        .map(|table| &table.kind)
    {
        None => {
            call.ctx.reply_integer(0);
            return Ok(());
        }
        Some(Kind::Hashes(buckets)) if buckets.owned || purge => Some(buckets.clone()),
        Some(_) => None,
    };
    if let Some(buckets) = doomed_buckets {
        return reclaim::drop_table(call, buckets);
    }
    call.ctx.call_replicated(c"UNLINK", [call.key().bytes()])?;
    call.ctx.reply_integer(1);
    Ok(())
}

fn describe(table: &Table, name: &[u8]) -> Result<Fields> {
    let schema = table.schema();
    let (layout, buckets, details) = match &table.kind {
        Kind::Packed(packed) => ("packed", None, describe_packed(packed)),
        Kind::Hashes(buckets) => (
            "hashes",
            Some(buckets),
            vec![("owns-buckets", Info::number(buckets.owned))],
        ),
        Kind::Sharded { shards, .. } => {
            let keys = shard::keys(name, *shards)?
                .into_iter()
                .map(Info::Text)
                .collect();
            (
                "sharded",
                None,
                vec![
                    ("shards", Info::number(*shards)),
                    ("shard-keys", Info::List(keys)),
                ],
            )
        }
    };
    let mut fields = vec![
        ("layout", Info::text(layout)),
        ("values", Info::text(schema.values.name())),
        (
            "tokens",
            schema
                .tokens
                .map(Tokens::name)
                .map_or(Info::Nothing, Info::text),
        ),
        (
            "ids",
            schema
                .ids
                .map_or(Info::Nothing, |digits| Info::number(digits.get())),
        ),
        (
            "bits",
            buckets.map_or(Info::Nothing, |buckets| Info::number(buckets.bits.get())),
        ),
        (
            "prefix",
            buckets.map_or(Info::Nothing, |buckets| Info::text(&*buckets.prefix)),
        ),
    ];
    fields.extend(details);
    Ok(fields)
}

fn describe_packed(packed: &Packed) -> Fields {
    let (schema, stats) = (packed.entries.schema(), packed.entries.stats());
    let mut fields = vec![
        ("entries", Info::Number(stats.entries)),
        ("bytes", Info::Number(stats.bytes)),
        ("buckets", Info::Number(stats.buckets)),
        ("expiring", Info::Number(stats.expiring)),
    ];
    if schema.values == ValueKind::Int {
        fields.push(("total", Info::text(stats.total.to_string())));
    }
    if let Some(digits) = schema.ids {
        fields.push((
            "collisions",
            Info::Number(digits.expected_collisions(stats.entries)),
        ));
    } else if packed.scope().tokens().is_ok() {
        let orders = packed.entries.orders().into_iter().map(|tally| {
            let total = Info::text(tally.total.to_string());
            Info::List(vec![
                Info::Number(tally.order as u64),
                Info::Number(tally.entries),
                total,
            ])
        });
        fields.push(("orders", Info::List(orders.collect())));
    }
    if let Some(shard) = packed.shard {
        fields.extend([
            ("shard", Info::number(shard.index)),
            ("shards", Info::number(shard.count)),
        ]);
    }
    fields
}

impl Info {
    fn number(number: impl Into<u64>) -> Self {
        Self::Number(number.into())
    }

    fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(text.into())
    }

    fn reply(&self, ctx: &Context) {
        match self {
            Self::Nothing => ctx.reply_null(),
            Self::Number(number) => ctx.reply_count(*number),
            Self::Text(text) => ctx.reply_bytes(text),
            Self::List(items) => {
                ctx.reply_array(items.len());
                items.iter().for_each(|item| item.reply(ctx));
            }
        }
    }
}
