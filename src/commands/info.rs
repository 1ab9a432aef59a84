//! Commands that describe a table.

use ngram_store::{Pressure, Tokens, ValueKind};

use super::args::{Args, once};
use super::fields::{Field, Fields};
use super::syntax::{FIRST_RELEASE, KEY, SHARD, THIRD_RELEASE, bytes, one_of};
use crate::cursor;
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Str};
use crate::table::{Kind, Role, TYPE, Table, View, cursors, refuse_incomplete, refuse_replaced};

/// The signature of a missing key.
const NO_SIGNATURE: &str = "none";

pub const INFO: Command = Command {
    name: c"ngram.info",
    summary: c"Returns a table's settings and tallies.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[
        KEY,
        one_of(c"check", &[SHARD, bytes(c"signature").after(c"IS")]).optional(),
    ],
    run: info,
};

fn info(call: &Call) -> Result<()> {
    let (mut args, mut shard, mut signature) = (Args::after(call, 1), None, None);
    while let Some(name) = args.option(&["SHARD", "IS"])? {
        match name {
            "SHARD" => once(&mut shard, args.shard()?, name)?,
            _ => once(&mut signature, args.bytes(name)?, name)?,
        }
    }
    let mut key = call.ctx.open(call.key());
    let table = key.lend(&TYPE)?;
    let table = table.as_deref();
    if let Some(shard) = shard {
        shard.check_is(table.and_then(Table::shard), call.key().bytes())?;
    }
    let found = || table.map_or(NO_SIGNATURE.into(), Table::signature);
    match (signature, table) {
        (Some(expected), _) if expected != found().as_bytes() => return refuse_replaced(),
        _ if signature.is_some() || shard.is_some() => call.reply.ok(),
        (_, Some(table)) => Field::Map(describe(table, found())).reply(call.reply),
        (_, None) => {
            Field::Map(describe(&Table::packed(Default::default()), found())).reply(call.reply)
        }
    }
    Ok(())
}

pub const SNAPSHOT: Command = Command {
    name: c"ngram.snapshot",
    summary: c"Takes snapshots of several tables at one instant, and describes them.",
    complexity: c"O(1) for each key",
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[KEY.repeated()],
    run: snapshot,
};

fn snapshot(call: &Call) -> Result<()> {
    if call.args.len() > cursors::MAX_CURSORS {
        return Err(Error::new(format_args!(
            "at most {} keys",
            cursors::MAX_CURSORS
        )));
    }
    // Every refusal comes first, so that none leaves a snapshot behind.
    for name in call.args {
        let mut key = call.ctx.open(name);
        if (key.lend(&TYPE)?)
            .is_some_and(|table| table.view().is_some_and(|view| view.is_incomplete))
        {
            return refuse_incomplete();
        }
    }
    let tables = call.args.iter().map(|name| take_snapshot(call, name));
    Field::List(tables.collect::<Result<_>>()?).reply(call.reply);
    Ok(())
}

fn take_snapshot(call: &Call, name: &Str) -> Result<Field> {
    let mut key = call.ctx.open(name);
    let Some(mut table) = key.lend(&TYPE)? else {
        return Ok(Field::Nothing);
    };
    let mut fields = describe(&table, table.signature());
    if let Some(view) = table.view() {
        let start = cursor::in_snapshot(cursors::open(call.ctx, name.bytes(), view), b"");
        fields.push(("cursor", Field::text(start)));
    }
    if !matches!(table.kind, Kind::Sharded(_)) {
        fields.push(("stamp", Field::text(table.stamp())));
    }
    Ok(Field::Map(fields))
}

pub(super) fn describe(table: &Table, signature: String) -> Fields {
    let schema = table.schema();
    let (layout, buckets, details) = match &table.kind {
        Kind::Packed(_) => (
            "packed",
            None,
            table.view().map_or(Vec::new(), describe_packed),
        ),
        Kind::Hashes(claim) => (
            "hashes",
            Some(&claim.buckets),
            vec![("owns-buckets", Field::number(claim.buckets.owned))],
        ),
        Kind::Sharded(descriptor) => {
            let (shards, naming) = (descriptor.shards, descriptor.naming());
            let details = vec![
                ("shards", Field::number(shards)),
                ("shard-keys", Field::texts(naming.keys(shards))),
                ("origin", Field::text(naming.origin())),
            ];
            ("sharded", None, details)
        }
    };
    let mut fields = vec![
        ("layout", Field::text(layout)),
        ("values", Field::text(schema.values.name())),
        (
            "tokens",
            schema
                .tokens
                .map(Tokens::name)
                .map_or(Field::Nothing, Field::text),
        ),
        (
            "ids",
            schema
                .ids
                .map_or(Field::Nothing, |digits| Field::number(digits.get())),
        ),
        (
            "bits",
            buckets.map_or(Field::Nothing, |buckets| Field::number(buckets.bits.get())),
        ),
        (
            "prefix",
            buckets.map_or(Field::Nothing, |buckets| Field::text(&*buckets.prefix)),
        ),
    ];
    fields.extend(details);
    fields.extend(
        schema
            .model
            .map(|order| ("model", Field::Number(order.get() as u64))),
    );
    fields.extend(
        schema
            .model
            .map(|_| ("frozen", Field::number(schema.is_frozen))),
    );
    if schema.is_prepared() {
        let steps = schema.preparation.steps();
        let order = schema.preparation.order();
        fields.extend([
            (
                "preparation",
                Field::List(steps.map(|step| Field::text(step.name())).collect()),
            ),
            (
                "order",
                order.map_or(Field::Nothing, |n| Field::Number(n as u64)),
            ),
        ]);
    }
    fields.extend([
        ("settings", Field::texts(schema.options())),
        ("signature", Field::text(signature)),
        ("staged", Field::number(table.role() == Role::Staged)),
        (
            "last-job",
            table.last_job().map_or(Field::Nothing, Field::text),
        ),
        ("job", Field::status(table.present_job().as_ref())),
    ]);
    fields
}

fn describe_packed(view: View) -> Fields {
    let (schema, stats) = (view.scope.schema, view.entries.stats());
    let mut fields = vec![
        ("entries", Field::Number(stats.entries)),
        ("bytes", Field::Number(stats.bytes)),
        ("buckets", Field::Number(stats.buckets)),
        ("expiring", Field::Number(stats.expiring)),
    ];
    if schema.values == ValueKind::Int {
        fields.push(("total", Field::text(stats.total.to_string())));
    }
    if let Some(digits) = schema.ids {
        fields.push((
            "collisions",
            Field::Number(digits.expected_collisions(stats.entries)),
        ));
    } else if schema.tokens.is_some() && schema.values == ValueKind::Int {
        let orders = view.entries.orders().into_iter().map(|tally| {
            let total = Field::text(tally.total.to_string());
            Field::List(vec![
                Field::Number(tally.order as u64),
                Field::Number(tally.entries),
                total,
            ])
        });
        fields.push(("orders", Field::List(orders.collect())));
    }
    fields.extend(
        schema
            .model
            .map(|_| ("incomplete", Field::number(view.is_incomplete))),
    );
    if let Some(shard) = view.scope.shard {
        fields.extend([
            ("shard", Field::number(shard.index)),
            ("shards", Field::number(shard.count.get())),
        ]);
    }
    let compaction = match view.entries.needs_compaction(Pressure::Quiet) {
        true if view.entries.is_compacting() => Field::text("running"),
        true => Field::text("due"),
        false => Field::Nothing,
    };
    fields.push(("compaction", compaction));
    fields
}
