//! Commands that look grams up.

use ngram_store::{Value, ValueKind};

use super::args::Args;
use super::syntax::{FIRST_RELEASE, GRAM, KEY, LOOKUP_PER_GRAM, ONE_LOOKUP};
use crate::error::Result;
use crate::host::{Access, Call, Command, Reply};
use crate::stats;
use crate::table::{Reader, View, read};
use crate::workers::{self, Allowance, Attempt};

/// How many numbers one `MGET` looks up on the main thread, which is about a millisecond's work.
pub(super) const SHORT_MGET: usize = 2048;
/// The same for `BYTES` values, each of which can add 4 KB to the reply.
const SHORT_MGET_OF_BYTES: usize = 256;

pub const GET: Command = Command {
    name: c"ngram.get",
    summary: c"Returns the value of a gram.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, GRAM],
    run: get,
};

fn get(call: &Call) -> Result<()> {
    read(call, |table| {
        let gram = table.scope().admit(call.args[1].bytes())?;
        let reply = |value: Option<Value>| {
            stats::note_lookups(1, value.is_some().into());
            call.reply.value(value);
        };
        match table {
            Reader::Packed(view) => {
                reply(view.outlook().get(&gram, view.now).map(|entry| entry.value))
            }
            Reader::Hashes(_, hashes) => hashes.get_many(&[&gram], |values| reply(values[0]))?,
        }
        Ok(())
    })
}

pub const MGET: Command = Command {
    name: c"ngram.mget",
    summary: c"Returns the values of many grams.",
    complexity: LOOKUP_PER_GRAM,
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, GRAM.repeated()],
    run: mget,
};

fn mget(call: &Call) -> Result<()> {
    let grams = Args::after(call, 1).rest();
    read(call, |table| match table {
        Reader::Packed(view) => workers::answer(call, *view, &grams, mget_packed),
        Reader::Hashes(scope, hashes) => scope.with_stored(&grams, |grams| {
            hashes.get_many(grams, |values| {
                call.reply.array(values.len());
                values.iter().for_each(|&value| call.reply.value(value));
                stats::note_lookups(values.len(), values.iter().flatten().count());
            })
        }),
    })
}

fn mget_packed(
    view: View,
    grams: &[&[u8]],
    allowance: Allowance,
    reply: &Reply,
) -> Result<Attempt> {
    let short = match view.scope.schema.values {
        ValueKind::Bytes => SHORT_MGET_OF_BYTES,
        _ => SHORT_MGET,
    };
    if allowance == Allowance::Short && grams.len() > short {
        return Ok(Attempt::TooLong);
    }
    view.scope.with_stored(grams, |grams| {
        let mut hits = 0;
        reply.array(grams.len());
        view.outlook().get_many(grams, view.now, |entry| {
            hits += usize::from(entry.is_some());
            reply.value(entry.map(|entry| entry.value));
        });
        stats::note_lookups(grams.len(), hits);
        Ok(Attempt::Replied)
    })
}
