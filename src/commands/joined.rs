//! `MGET`, `MSET` and `MINCRBY` with all the grams in one argument, and all the numbers in one JSON
//! array. The protocol costs the server and the client more for each argument than a lookup does.

use ngram_store::limits::MAX_JOINED_GRAMS;
use ngram_store::{Value, ValueKind};
use serde_json::value::RawValue;

use super::args::{Args, once};
use super::entries::{numeric_values, write_texts};
use super::lookups::SHORT_MGET;
use super::syntax::{KEY, LOOKUP_PER_GRAM, SHARD, THIRD_RELEASE, bytes};
use crate::error::{Error, Result};
use crate::host::{Access, Argument, Call, Command, Reply};
use crate::stats;
use crate::table::{Reader, View, Writer, read};
use crate::workers::{self, Allowance, Attempt};

const SEPARATOR: Argument = bytes(c"separator");
const GRAMS: Argument = bytes(c"grams");

pub const JGET: Command = Command {
    name: c"ngram.jget",
    summary: c"Returns the values of many joined grams, as one JSON array.",
    complexity: LOOKUP_PER_GRAM,
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, SEPARATOR, GRAMS],
    run: jget,
};

fn jget(call: &Call) -> Result<()> {
    let inputs = [call.args[1].bytes(), call.args[2].bytes()];
    read(call, |table| match table {
        _ if table.scope().schema.values == ValueKind::Bytes => refuse_bytes(),
        Reader::Packed(view) => workers::answer(call, *view, &inputs, jget_packed),
        Reader::Hashes(scope, hashes) => {
            scope.with_stored(&split_all(inputs[0], inputs[1])?, |grams| {
                hashes.get_many(grams, |values| {
                    let mut numbers = Numbers::for_grams(grams);
                    values.iter().for_each(|&value| numbers.push(value));
                    numbers.reply(call.reply);
                })
            })
        }
    })
}

fn jget_packed(
    view: View,
    inputs: &[&[u8]],
    allowance: Allowance,
    reply: &Reply,
) -> Result<Attempt> {
    let grams = match allowance {
        Allowance::Short => split(inputs[0], inputs[1], SHORT_MGET)?,
        Allowance::Unlimited => Some(split_all(inputs[0], inputs[1])?),
    };
    let Some(grams) = grams else {
        return Ok(Attempt::TooLong);
    };
    view.scope.with_stored(&grams, |grams| {
        let mut numbers = Numbers::for_grams(grams);
        view.outlook().get_many(grams, view.now, |entry| {
            numbers.push(entry.map(|entry| entry.value));
        });
        numbers.reply(reply);
        Ok(Attempt::Replied)
    })
}

pub const JSET: Command = Command {
    name: c"ngram.jset",
    summary: c"Sets many joined grams to the numbers of a JSON array.",
    complexity: LOOKUP_PER_GRAM,
    since: THIRD_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[KEY, SEPARATOR, GRAMS, bytes(c"values"), SHARD.optional()],
    run: jset,
};

fn jset(call: &Call) -> Result<()> {
    write_joined(call, |table, pairs| {
        numeric_values(table).or_else(|_| refuse_bytes())?;
        table.set_many(pairs)
    })
}

pub const JINCRBY: Command = Command {
    name: c"ngram.jincrby",
    summary: c"Adds the numbers of a JSON array to many joined grams.",
    complexity: LOOKUP_PER_GRAM,
    since: THIRD_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[KEY, SEPARATOR, GRAMS, bytes(c"deltas"), SHARD.optional()],
    run: jincrby,
};

fn jincrby(call: &Call) -> Result<()> {
    write_joined(call, |table, pairs| {
        numeric_values(table)?;
        table.increment_many(pairs)
    })
}

#[inline]
fn write_joined(
    call: &Call,
    apply: impl FnOnce(&mut Writer, &[(&[u8], Value)]) -> Result<usize>,
) -> Result<()> {
    let (mut args, mut shard) = (Args::after(call, 4), None);
    while let Some(name) = args.option(&["SHARD"])? {
        once(&mut shard, args.shard()?, name)?;
    }
    let (grams, json) = (
        split_all(call.args[1].bytes(), call.args[2].bytes())?,
        call.args[3].bytes(),
    );
    // Counted first, so that a long array for a few grams is refused before it takes any memory.
    let items = memchr::memchr_iter(b',', json).count() + 1;
    // The numbers stay text, for the table to read as it does any other argument.
    let numbers: Vec<&RawValue> = match items == grams.len() {
        true => serde_json::from_slice(json).map_err(|cause| {
            Error::new(format_args!("the numbers must be a JSON array: {cause}"))
        })?,
        false => Vec::new(),
    };
    if numbers.len() != grams.len() {
        return Err(Error::new(format_args!(
            "expected a JSON array with one number for each of the {} grams; if that count is too \
             high, choose a separator that no gram contains",
            grams.len()
        )));
    }
    let texts = numbers.iter().map(|number| number.get().as_bytes());
    write_texts(call, shard, grams.into_iter().zip(texts), apply)
}

/// The grams, unless there are more than `most`.
fn split<'a>(separator: &[u8], joined: &'a [u8], most: usize) -> Result<Option<Vec<&'a [u8]>>> {
    if separator.is_empty() {
        return Err(Error::new("the separator must have at least one byte"));
    }
    let (mut grams, mut start) = (Vec::with_capacity(most.min(joined.len() / 8)), 0);
    for end in memchr::memmem::find_iter(joined, separator).take(most) {
        grams.push(&joined[start..end]);
        start = end + separator.len();
    }
    grams.push(&joined[start..]);
    Ok((grams.len() <= most).then_some(grams))
}

fn split_all<'a>(separator: &[u8], joined: &'a [u8]) -> Result<Vec<&'a [u8]>> {
    split(separator, joined, MAX_JOINED_GRAMS)?
        .ok_or_else(|| Error::new(format_args!("at most {MAX_JOINED_GRAMS} grams")))
}

fn refuse_bytes<T>() -> Result<T> {
    Err(Error::new(
        "JSON cannot hold the values of a BYTES table; use NGRAM.MGET and NGRAM.MSET",
    ))
}

/// A JSON array that is being written.
struct Numbers {
    json: Vec<u8>,
    grams: usize,
    hits: usize,
}

impl Numbers {
    fn for_grams(grams: &[&[u8]]) -> Self {
        Self {
            json: Vec::with_capacity(5 * grams.len() + 1),
            grams: grams.len(),
            hits: 0,
        }
    }

    #[inline]
    fn push(&mut self, value: Option<Value>) {
        self.json
            .push(if self.json.is_empty() { b'[' } else { b',' });
        self.hits += usize::from(value.is_some());
        let written = match value {
            Some(Value::Int(number)) => serde_json::to_writer(&mut self.json, &number),
            Some(Value::Float(number)) => serde_json::to_writer(&mut self.json, &number),
            _ => serde_json::to_writer(&mut self.json, &()),
        };
        written.expect("a Vec takes any number");
    }

    fn reply(mut self, reply: &Reply) {
        self.json.push(b']');
        reply.bytes(&self.json);
        stats::note_lookups(self.grams, self.hits);
    }
}
