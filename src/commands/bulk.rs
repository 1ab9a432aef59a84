//! Commands that change every entry of a table, one slice a call.

use ngram_store::limits::check_order;

use super::args::{Args, once, value_named};
use super::syntax::{CURSOR, FIRST_RELEASE, KEY, ORDER, SECOND_RELEASE, bytes, double};
use crate::background::requests;
use crate::cursor;
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Reply};
use crate::table::jobs::{self, Request};
use crate::table::{Expect, Slice, State, Status, TYPE, write};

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
    let from = cursor::to_gram(call.args[1].bytes())?;
    // A missing key has no settings to read the options by, and nothing to change.
    let slice = if is_missing(call)? {
        Slice::default()
    } else if jobs::status(call.ctx, call.key(), None)?
        .is_some_and(|job| job.state == State::Running)
    {
        // Which values are low depends on the job, so this call works on that.
        super::jobs::advance(call, None)?;
        Slice {
            removed: 0,
            next: Some(from),
        }
    } else {
        write(call, Expect::default(), |table| {
            let floor = value_named("MIN", table.scope.schema.values, floor)?;
            table.prune(&from, floor, order)
        })?
    };
    reply_slice(
        call.reply,
        cursor::from_gram(slice.next),
        slice.removed as u64,
    );
    Ok(())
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
    if call.args[1].bytes() != cursor::ENDS.as_bytes() {
        return go_on_scaling(call);
    }
    if is_missing(call)? {
        reply_slice(call.reply, cursor::ENDS, 0);
        return Ok(());
    }
    let mut request = Request::new(call);
    (request.recipe.formula.scale, request.recipe.floor) = (factor, floor.map(Vec::from));
    requests::serve(call, request, |status, reply| {
        reply_scaled(status, 0, reply)
    })
}

/// The first call starts a job. Each later cursor is `j<entries reported as removed>.<the job's id>`,
/// and only moves that job on, so it can be sent again and never reaches another table.
fn go_on_scaling(call: &Call) -> Result<()> {
    let text = str::from_utf8(call.args[1].bytes()).ok();
    let parts = text.and_then(|text| text.strip_prefix('j')?.split_once('.'));
    let (reported, id) = (parts.and_then(|(count, id)| Some((count.parse().ok()?, id))))
        .ok_or_else(cursor::invalid)?;
    let status = super::jobs::advance(call, Some(id.as_bytes()))?.ok_or_else(|| {
        Error::with_code(
            "STALECURSOR",
            "the table that was being scaled is no longer in this key",
        )
    })?;
    reply_scaled(&status, reported, call.reply);
    Ok(())
}

fn reply_scaled(status: &Status, reported: u64, reply: &Reply) {
    let removed = status.progress.removed;
    let cursor = match status.state {
        State::Done => cursor::ENDS.into(),
        _ => format!("j{removed}.{}", status.id.escape_ascii()),
    };
    reply_slice(reply, cursor, removed.saturating_sub(reported));
}

fn is_missing(call: &Call) -> Result<bool> {
    Ok(call.ctx.open_quietly(call.key()).lend(&TYPE)?.is_none())
}

fn reply_slice(reply: &Reply, cursor: impl AsRef<[u8]>, removed: u64) {
    reply.array(2);
    reply.bytes(cursor);
    reply.count(removed);
}
