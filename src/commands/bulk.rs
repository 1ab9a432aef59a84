//! Commands that change every entry of a table, one slice a call.

use ngram_store::limits::check_order;

use super::args::{Args, once, value_named};
use super::syntax::{CURSOR, FIRST_RELEASE, KEY, ORDER, SECOND_RELEASE, bytes, double};
use crate::cursor;
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command};
use crate::table::{Expect, Slice, TYPE, Writer, write};

pub const PRUNE: Command = Command {
    name: c"ngram.prune",
    summary: c"Removes low values, a slice a call.",
    complexity: c"O(log N) a call, with a slice of bounded size",
    since: FIRST_RELEASE,
    access: Access::RemoveEntries,
    fast: false,
    arguments: &[KEY, CURSOR, bytes(c"floor").after(c"MIN"), ORDER],
    run: prune,
};

fn prune(call: &Call) -> Result<()> {
    let (mut args, mut floor, mut order) = (Args::after(call, 2), None, None);
    while let Some(name) = args.option(&["MIN", "ORDER"])? {
        match name {
            "MIN" => once(&mut floor, args.bytes(name)?, name)?,
            _ => once(&mut order, check_order(args.integer(name)?)?, name)?,
        }
    }
    let floor = floor
        .ok_or_else(|| Error::new("syntax error: MIN and the least value to keep are required"))?;
    write_slice(call, |table, from| {
        let floor = value_named("MIN", table.scope.schema.values, floor)?;
        table.prune(from, floor, order)
    })
}

pub const SCALE: Command = Command {
    name: c"ngram.scale",
    summary: c"Multiplies every value, a slice a call.",
    complexity: c"O(log N) a call, with a slice of bounded size",
    since: SECOND_RELEASE,
    access: Access::Update,
    fast: false,
    arguments: &[
        KEY,
        CURSOR,
        double(c"factor"),
        bytes(c"floor").option(c"MIN"),
    ],
    run: scale,
};

fn scale(call: &Call) -> Result<()> {
    let (mut args, mut floor) = (Args::after(call, 2), None);
    let factor = args.double("factor")?;
    while let Some(name) = args.option(&["MIN"])? {
        once(&mut floor, args.bytes(name)?, name)?;
    }
    write_slice(call, |table, from| {
        let floor = floor.map(|floor| value_named("MIN", table.scope.schema.values, floor));
        table.scale(from, factor, floor.transpose()?)
    })
}

/// Changes the slice at the call's cursor, and replies the next cursor and how many entries went.
fn write_slice(
    call: &Call,
    change: impl FnOnce(&mut Writer, &[u8]) -> Result<Slice>,
) -> Result<()> {
    let from = cursor::to_gram(call.args[1].bytes())?;
    // A missing key has no settings to read the options by, and nothing to change.
    let is_missing = call.ctx.open_quietly(call.key()).lend(&TYPE)?.is_none();
    let slice = match is_missing {
        true => Slice::default(),
        false => write(call, Expect::default(), |table| change(table, &from))?,
    };
    call.reply.array(2);
    call.reply.bytes(cursor::from_gram(slice.next));
    call.reply.count(slice.removed);
    Ok(())
}
