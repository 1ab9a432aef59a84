//! Commands that reply a table's highest entries.

use ngram_store::language::TextRules;
use ngram_store::limits::{MAX_TOP, check_gram, check_order};
use ngram_store::{NextQuery, Ranking, Select, TopQuery};

use super::args::{Args, once};
use super::syntax::{FIRST_RELEASE, KEY, ORDER, SECOND_RELEASE, bytes, flag, integer, one_of};
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Reply};
use crate::table::{View, read};
use crate::workers::{self, Attempt};

const MAX_TOP_COUNT: i64 = MAX_TOP as i64;
const DEFAULT_NEXT_TOP: u64 = 10;

pub const TOP: Command = Command {
    name: c"ngram.top",
    summary: c"Returns the entries with the highest values.",
    complexity: c"O(count * log N); with LIKE or ORDER, up to the entries that must be passed over",
    since: SECOND_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        integer(c"count"),
        one_of(
            c"selection",
            &[
                bytes(c"prefix").after(c"PREFIX"),
                bytes(c"pattern").after(c"LIKE"),
            ],
        )
        .optional(),
        ORDER,
    ],
    run: top,
};

fn top(call: &Call) -> Result<()> {
    let (mut args, mut selection, mut order) = (Args::after(call, 1), None, None);
    let count = match args.integer("count")? {
        count @ 1..=MAX_TOP_COUNT => count as usize,
        count => {
            return Err(Error::new(format_args!(
                "count must be from 1 to {MAX_TOP_COUNT}, not {count}"
            )));
        }
    };
    while let Some(name) = args.option(&["PREFIX", "LIKE", "ORDER"])? {
        match name {
            "ORDER" => once(&mut order, check_order(args.integer(name)?)?, name)?,
            _ => once(&mut selection, (name, args.bytes(name)?), "PREFIX or LIKE")?,
        }
    }
    let (option, text) = selection.unwrap_or_default();
    check_gram(text)?;
    read_ranking(call, |view| {
        workers::answer(
            call,
            view,
            &[text],
            move |view, inputs, allowance, reply| {
                let select = match option {
                    "PREFIX" => Select::Prefix(inputs[0]),
                    "LIKE" => Select::Like(inputs[0]),
                    _ => Select::All,
                };
                let query = TopQuery {
                    count,
                    select,
                    order,
                };
                Ok(reply_ranking(
                    view.entries.top(&query, view.now, allowance.effort())?,
                    reply,
                ))
            },
        )
    })
}

pub const NEXT: Command = Command {
    name: c"ngram.next",
    summary: c"Returns the most frequent tokens that follow a context.",
    complexity: c"O(k * log N)",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        bytes(c"context"),
        integer(c"k").option(c"TOP"),
        bytes(c"prefix").option(c"PARTIAL"),
        flag(c"BACKOFF").optional(),
        flag(c"MARKERS").optional(),
    ],
    run: next,
};

fn next(call: &Call) -> Result<()> {
    let (mut args, mut top, mut partial) = (Args::after(call, 2), None, None);
    let (mut backoff, mut markers) = (false, false);
    while let Some(name) = args.option(&["TOP", "PARTIAL", "BACKOFF", "MARKERS"])? {
        match name {
            "TOP" => once(&mut top, args.at_least(name, 0)?, name)?,
            "PARTIAL" => once(&mut partial, args.bytes(name)?, name)?,
            "BACKOFF" => backoff = true,
            _ => markers = true,
        }
    }
    let top = top.unwrap_or(DEFAULT_NEXT_TOP) as usize;
    let inputs = [call.args[1].bytes(), partial.unwrap_or_default()];
    inputs.into_iter().try_for_each(check_gram)?;
    read_ranking(call, |view| {
        let is_routed = check_context_route(view, inputs[0])?;
        workers::answer(
            call,
            view,
            &inputs,
            move |view, inputs, allowance, reply| {
                let query = NextQuery {
                    context: inputs[0],
                    partial: inputs[1],
                    top,
                    backoff: backoff && !is_routed,
                    markers,
                };
                let ranking = view.entries.next(&query, view.now, allowance.effort())?;
                if backoff && is_routed && ranking.as_ref().is_some_and(Vec::is_empty) {
                    let message = "the context has no continuation, and a shorter one's lie in other \
                               shards; the ngram tool and the Python client back off across them";
                    return Err(Error::with_code("WRONGSHARD", message));
                }
                Ok(reply_ranking(ranking, reply))
            },
        )
    })
}

/// Refuses a context that belongs to another shard. True if it belongs to this one, and false if
/// the table is no shard or the context is empty, so that every shard has a part of the answer.
fn check_context_route(view: View, context: &[u8]) -> Result<bool> {
    let schema = view.scope.schema;
    let (Some(_), Some(_), None) = (view.scope.shard, schema.tokens, schema.ids) else {
        return Ok(false);
    };
    match &TextRules::of(schema)?.context(context)?[..] {
        [] => Ok(false),
        gram => view.scope.check_route(gram).map(|()| true),
    }
}

/// Opens a packed table. A missing key has no settings to refuse a question by, and nothing to rank.
fn read_ranking(call: &Call, body: impl FnOnce(View) -> Result<()>) -> Result<()> {
    read(call, |table| {
        if table.is_missing() {
            call.reply.array(0);
            return Ok(());
        }
        body(table.packed()?)
    })
}

fn reply_ranking(ranking: Option<Ranking>, reply: &Reply) -> Attempt {
    let Some(ranking) = ranking else {
        return Attempt::TooLong;
    };
    reply.array(ranking.len());
    for (gram, value) in ranking {
        reply.array(2);
        reply.bytes(gram);
        reply.value(Some(value));
    }
    Attempt::Replied
}
