//! Commands that write entries.

use ngram_store::{Entry, Value, ValueKind};

use super::args::{Args, once, value_named};
use super::expiry::deadline_from;
use super::syntax::{
    FIRST_RELEASE, GRAM, KEY, LOOKUP_PER_GRAM, ONE_LOOKUP, SHARD, block, bytes, flag, integer,
    one_of, time,
};
use crate::error::{Error, Result, quoted};
use crate::host::{Access, Call, Command};
use crate::table::{Expect, Shard, Writer, write};

/// What `NGRAM.SET` does to an entry's TTL, other than clear it.
#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    Keep,
    Until(u64),
}

#[derive(Default)]
struct SetOptions {
    must_exist: Option<bool>,
    lifetime: Option<Lifetime>,
    shard: Option<Shard>,
}

impl SetOptions {
    #[inline]
    fn parse(mut args: Args) -> Result<Self> {
        const TTL: &str = "EX, PX, EXAT, PXAT or KEEPTTL";
        let mut options = Self::default();
        while let Some(name) =
            args.option(&["NX", "XX", "EX", "PX", "EXAT", "PXAT", "KEEPTTL", "SHARD"])?
        {
            match name {
                "NX" | "XX" => once(&mut options.must_exist, name == "XX", "NX or XX")?,
                "SHARD" => once(&mut options.shard, args.shard()?, name)?,
                "KEEPTTL" => once(&mut options.lifetime, Lifetime::Keep, TTL)?,
                _ => {
                    let deadline = deadline_from(name, args.integer(name)?, 1)?;
                    once(&mut options.lifetime, Lifetime::Until(deadline), TTL)?;
                }
            }
        }
        Ok(options)
    }
}

pub const SET: Command = Command {
    name: c"ngram.set",
    summary: c"Sets the value of a gram.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[
        KEY,
        GRAM,
        bytes(c"value"),
        one_of(c"condition", &[flag(c"NX"), flag(c"XX")]).optional(),
        one_of(
            c"expiration",
            &[
                integer(c"seconds").after(c"EX"),
                integer(c"ms").after(c"PX"),
                time(c"unix-seconds").after(c"EXAT"),
                time(c"unix-ms").after(c"PXAT"),
                flag(c"KEEPTTL"),
            ],
        )
        .optional(),
        SHARD.optional(),
    ],
    run: set,
};

fn set(call: &Call) -> Result<()> {
    let (gram, text) = (call.args[1].bytes(), call.args[2].bytes());
    let SetOptions {
        must_exist,
        lifetime,
        shard,
    } = SetOptions::parse(Args::after(call, 3))?;
    let was_set = write(call, Expect::shard_or_any(shard), |table| {
        let (stored, value) = (
            table.scope.admit(gram)?,
            table.scope.schema.values.parse(text)?,
        );
        let must_look = must_exist.is_some() || lifetime == Some(Lifetime::Keep);
        let old = if must_look {
            table.deadline(&stored)?
        } else {
            None
        };
        if must_exist.is_some_and(|must_exist| must_exist != old.is_some()) {
            return Ok(false);
        }
        let deadline = lifetime.and_then(|lifetime| match lifetime {
            Lifetime::Keep => old.flatten(),
            Lifetime::Until(deadline) => Some(deadline),
        });
        table.set(Entry {
            gram: &stored,
            value,
            deadline,
        })?;
        if let Some(Lifetime::Until(deadline)) = lifetime {
            table.replay_as(
                c"NGRAM.SET",
                &[gram, text, b"PXAT", deadline.to_string().as_bytes()],
            );
        }
        Ok(true)
    })?;
    match was_set {
        true => call.reply.ok(),
        false => call.reply.null(),
    }
    Ok(())
}

pub const DEL: Command = Command {
    name: c"ngram.del",
    summary: c"Removes grams.",
    complexity: LOOKUP_PER_GRAM,
    since: FIRST_RELEASE,
    access: Access::RemoveEntries,
    fast: true,
    arguments: &[KEY, GRAM.repeated()],
    run: del,
};

fn del(call: &Call) -> Result<()> {
    let grams = Args::after(call, 1).rest();
    let removed = write(call, Expect::default(), |table| {
        let scope = table.scope;
        scope.with_stored(&grams, |grams| table.remove_many(grams))
    })?;
    call.reply.count(removed);
    Ok(())
}

pub const DELSTORED: Command = Command {
    name: c"ngram.delstored",
    summary: c"Removes entries by the names that NGRAM.SCAN gives them.",
    complexity: LOOKUP_PER_GRAM,
    since: FIRST_RELEASE,
    access: Access::RemoveEntries,
    fast: true,
    arguments: &[KEY, bytes(c"stored").repeated()],
    run: delstored,
};

fn delstored(call: &Call) -> Result<()> {
    let grams = Args::after(call, 1).rest();
    let removed = write(call, Expect::default(), |table| {
        grams
            .iter()
            .try_for_each(|gram| table.scope.admit_stored(gram))?;
        table.remove_many(&grams)
    })?;
    call.reply.count(removed);
    Ok(())
}

pub const MSET: Command = Command {
    name: c"ngram.mset",
    summary: c"Sets the values of many grams.",
    complexity: LOOKUP_PER_GRAM,
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[
        KEY,
        block(c"entries", &[GRAM, bytes(c"value")]).repeated(),
        SHARD.optional(),
    ],
    run: mset,
};

fn mset(call: &Call) -> Result<()> {
    write_pairs(call, |table, pairs| table.set_many(pairs))
}

pub const MINCRBY: Command = Command {
    name: c"ngram.mincrby",
    summary: c"Adds to the values of many grams.",
    complexity: LOOKUP_PER_GRAM,
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: true,
    arguments: &[
        KEY,
        block(c"increments", &[GRAM, bytes(c"delta")]).repeated(),
        SHARD.optional(),
    ],
    run: mincrby,
};

fn mincrby(call: &Call) -> Result<()> {
    write_pairs(call, |table, pairs| {
        numeric_values(table)?;
        table.increment_many(pairs)
    })
}

pub const INCRBY: Command = Command {
    name: c"ngram.incrby",
    summary: c"Adds to the value of a gram.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::ReadAndStore,
    fast: true,
    arguments: &[
        KEY,
        GRAM,
        bytes(c"delta"),
        bytes(c"floor").option(c"MIN"),
        one_of(
            c"expiration",
            &[
                integer(c"seconds").after(c"EX"),
                integer(c"ms").after(c"PX"),
            ],
        )
        .optional(),
        SHARD.optional(),
    ],
    run: incrby,
};

fn incrby(call: &Call) -> Result<()> {
    let (mut args, mut floor, mut deadline, mut shard) = (Args::after(call, 3), None, None, None);
    while let Some(name) = args.option(&["MIN", "EX", "PX", "SHARD"])? {
        match name {
            "MIN" => once(&mut floor, args.bytes(name)?, name)?,
            "SHARD" => once(&mut shard, args.shard()?, name)?,
            _ => once(
                &mut deadline,
                deadline_from(name, args.integer(name)?, 1)?,
                "EX or PX",
            )?,
        }
    }
    let value = write(call, Expect::shard_or_any(shard), |table| {
        let (gram, values) = (
            table.scope.admit(call.args[1].bytes())?,
            numeric_values(table)?,
        );
        let delta = value_named("delta", values, call.args[2].bytes())?;
        let floor = floor.map(|floor| value_named("MIN", values, floor));
        table.increment(&gram, delta, floor.transpose()?, deadline)
    })?;
    call.reply.value(value);
    Ok(())
}

pub(super) fn numeric_values(table: &Writer) -> Result<ValueKind> {
    match table.scope.schema.values {
        ValueKind::Bytes => Err(ngram_store::Error::NotNumeric.into()),
        values => Ok(values),
    }
}

/// Runs a command whose arguments are grams and values, and which replies how many were new.
#[inline]
fn write_pairs(
    call: &Call,
    apply: impl FnOnce(&mut Writer, &[(&[u8], Value)]) -> Result<usize>,
) -> Result<()> {
    // `SHARD index count` is three words, so it cannot be taken for pairs.
    let (words, shard) = match &call.args[1..] {
        all @ [words @ .., keyword, _, _]
            if all.len() % 2 == 1
                && !words.is_empty()
                && keyword.bytes().eq_ignore_ascii_case(b"SHARD") =>
        {
            (words, Some(Args(&all[words.len() + 1..]).shard()?))
        }
        all => (all, None),
    };
    let (args, []) = words.as_chunks() else {
        return Err(call.wrong_arity());
    };
    let texts = args.iter().map(|[gram, text]| (gram.bytes(), text.bytes()));
    write_texts(call, shard, texts, apply)
}

/// Reads the value of each gram, has `apply` write them, and replies how many were new.
#[inline]
pub(super) fn write_texts<'a>(
    call: &Call,
    shard: Option<Shard>,
    texts: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])>,
    apply: impl FnOnce(&mut Writer, &[(&[u8], Value)]) -> Result<usize>,
) -> Result<()> {
    let new = write(call, Expect::shard_or_any(shard), |table| {
        let values = table.scope.schema.values;
        let mut pairs = Vec::with_capacity(texts.len());
        for (gram, text) in texts {
            let refuse = |cause| Error::new(format_args!("{cause}; at gram {}", quoted(gram)));
            pairs.push((gram, values.parse(text).map_err(refuse)?));
        }
        if table.scope.schema.ids.is_none() {
            pairs
                .iter()
                .try_for_each(|pair| table.scope.admit_stored(pair.0))?;
            return apply(table, &pairs);
        }
        let ids: Vec<_> = pairs
            .iter()
            .map(|pair| table.scope.admit(pair.0))
            .collect::<Result<_>>()?;
        let pairs: Vec<_> = ids
            .iter()
            .zip(pairs)
            .map(|(id, pair)| (&**id, pair.1))
            .collect();
        apply(table, &pairs)
    })?;
    call.reply.count(new);
    Ok(())
}
