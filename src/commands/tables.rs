//! Commands on a table as a whole.

use ngram_store::{Tokens, ValueKind, shard};

use super::args::{Args, once};
use super::syntax::{FIRST_RELEASE, KEY, SHARD, flag};
use crate::background::reclaim;
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Reply, or_abort};
use crate::table::{Kind, Packed, Reader, TYPE, Table, read};

/// One value in the reply of `NGRAM.INFO`.
enum Info {
    Nothing,
    Number(u64),
    Text(Vec<u8>),
    List(Vec<Info>),
}

type Fields = Vec<(&'static str, Info)>;

pub const INFO: Command = Command {
    name: c"ngram.info",
    summary: c"Returns a table's settings and tallies.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, SHARD.optional()],
    run: info,
};

fn info(call: &Call) -> Result<()> {
    let (mut args, mut shard, name) = (Args::after(call, 1), None, call.key().bytes());
    while let Some(option) = args.option(&["SHARD"])? {
        once(&mut shard, args.shard()?, option)?;
    }
    let mut key = call.ctx.open(call.key());
    let table = key.lend(&TYPE)?;
    if let Some(shard) = shard {
        shard.check_is(table.and_then(|table| table.shard()), name)?;
        call.reply.ok();
        return Ok(());
    }
    let fields = match table {
        Some(table) => describe(&table, name)?,
        None => describe(&Table::packed(Default::default(), None), name)?,
    };
    call.reply.map(fields.len());
    for (name, value) in fields {
        call.reply.bytes(name);
        value.reply(call.reply);
    }
    Ok(())
}

pub const LEN: Command = Command {
    name: c"ngram.len",
    summary: c"Returns the number of entries in a packed table.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY],
    run: len,
};

fn len(call: &Call) -> Result<()> {
    let len = read(call, |table| match table {
        Reader::Packed(view) => Ok(view.entries.len()),
        Reader::Hashes(..) => Err(Error::new(
            "a HASHES table keeps no count of its entries, since other clients may write its \
             buckets; `ngram info` counts them by scanning",
        )),
    })?;
    call.reply.count(len);
    Ok(())
}

pub const DROP: Command = Command {
    name: c"ngram.drop",
    summary: c"Removes a table without stalling other clients.",
    complexity: c"O(1) for a packed table, which is freed in the background; O(B) in slices for B hash buckets",
    since: FIRST_RELEASE,
    access: Access::RemoveKey,
    fast: false,
    arguments: &[KEY, flag(c"PURGE").optional()],
    run: drop,
};

fn drop(call: &Call) -> Result<()> {
    let (mut args, mut purge) = (Args::after(call, 1), false);
    while args.option(&["PURGE"])?.is_some() {
        purge = true;
    }
    let claim =
        (call.ctx.open_quietly(call.key()).lend(&TYPE)?).map(|table| table.claim().cloned());
    match claim {
        None => call.reply.integer(0),
        Some(Some(claim)) if claim.buckets.owned || purge => reclaim::drop_table(call, claim)?,
        Some(_) => {
            or_abort(|| call.ctx.call_replicated(c"UNLINK", [call.key().bytes()]))?;
            call.reply.integer(1);
        }
    }
    Ok(())
}

fn describe(table: &Table, name: &[u8]) -> Result<Fields> {
    let schema = table.schema();
    let (layout, buckets, details) = match &table.kind {
        Kind::Packed(packed) => ("packed", None, describe_packed(packed)),
        Kind::Hashes(claim) => (
            "hashes",
            Some(&claim.buckets),
            vec![("owns-buckets", Info::number(claim.buckets.owned))],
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
    fields.extend(
        schema
            .model
            .map(|order| ("model", Info::Number(order.get() as u64))),
    );
    if schema.is_prepared() {
        let steps = schema.preparation.steps();
        let order = schema.preparation.order();
        fields.extend([
            (
                "preparation",
                Info::List(steps.map(|step| Info::text(step.name())).collect()),
            ),
            (
                "order",
                order.map_or(Info::Nothing, |n| Info::Number(n as u64)),
            ),
        ]);
    }
    Ok(fields)
}

fn describe_packed(packed: &Packed) -> Fields {
    let (schema, stats) = (packed.entries().schema(), packed.entries().stats());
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
    } else if schema.tokens.is_some() && schema.values == ValueKind::Int {
        let orders = packed.entries().orders().into_iter().map(|tally| {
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
            ("shards", Info::number(shard.count.get())),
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

    fn reply(&self, reply: &Reply) {
        match self {
            Self::Nothing => reply.null(),
            Self::Number(number) => reply.count(*number),
            Self::Text(text) => reply.bytes(text),
            Self::List(items) => {
                reply.array(items.len());
                items.iter().for_each(|item| item.reply(reply));
            }
        }
    }
}
