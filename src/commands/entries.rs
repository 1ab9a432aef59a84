//! Commands that read and write entries.

use ngram_store::{Entry, Value, ValueKind};

use super::args::{Args, once};
use super::expiry::deadline_from;
use crate::error::{Error, Result, quoted};
use crate::host::Call;
use crate::table::{Writer, read, write};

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
}

impl SetOptions {
    #[inline]
    fn parse(mut args: Args) -> Result<Self> {
        const TTL: &str = "EX, PX, EXAT, PXAT or KEEPTTL";
        let mut options = Self::default();
        while let Some(name) = args.option(&["NX", "XX", "EX", "PX", "EXAT", "PXAT", "KEEPTTL"])? {
            match name {
                "NX" | "XX" => once(&mut options.must_exist, name == "XX", "NX or XX")?,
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

pub fn set(call: &Call) -> Result<()> {
    let (gram, text) = (call.args[1].bytes(), call.args[2].bytes());
    let SetOptions {
        must_exist,
        lifetime,
    } = SetOptions::parse(Args::after(call, 3))?;
    let was_set = write(call, |table| {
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
        true => call.ctx.reply_ok(),
        false => call.ctx.reply_null(),
    }
    Ok(())
}

pub fn get(call: &Call) -> Result<()> {
    read(call, |table| {
        let gram = table.scope.admit(call.args[1].bytes())?;
        table.get(&gram, |value| call.ctx.reply_value(value))
    })
}

pub fn mget(call: &Call) -> Result<()> {
    read(call, |table| {
        let mut ids = Vec::new();
        let mut grams = Args::after(call, 1).rest();
        table.scope.admit_all(grams.iter_mut(), &mut ids)?;
        table.get_many(
            &grams,
            || call.ctx.reply_array(grams.len()),
            |value| call.ctx.reply_value(value),
        )
    })
}

pub fn del(call: &Call) -> Result<()> {
    let removed = write(call, |table| {
        let mut ids = Vec::new();
        let mut grams = Args::after(call, 1).rest();
        table.scope.admit_all(grams.iter_mut(), &mut ids)?;
        table.remove_many(&grams)
    })?;
    call.ctx.reply_count(removed);
    Ok(())
}

pub fn delstored(call: &Call) -> Result<()> {
    let grams = Args::after(call, 1).rest();
    let removed = write(call, |table| {
        grams
            .iter()
            .try_for_each(|gram| table.scope.admit_stored(gram))?;
        table.remove_many(&grams)
    })?;
    call.ctx.reply_count(removed);
    Ok(())
}

pub fn mset(call: &Call) -> Result<()> {
    write_pairs(call, |table, pairs| table.set_many(pairs))
}

pub fn mincrby(call: &Call) -> Result<()> {
    write_pairs(call, |table, pairs| {
        numeric_values(table)?;
        table.increment_many(pairs)
    })
}

pub fn incrby(call: &Call) -> Result<()> {
    let (mut args, mut floor) = (Args::after(call, 3), None);
    while let Some(name) = args.option(&["MIN"])? {
        once(&mut floor, args.bytes(name)?, name)?;
    }
    let value = write(call, |table| {
        let (gram, values) = (
            table.scope.admit(call.args[1].bytes())?,
            numeric_values(table)?,
        );
        let parse = |name, text| {
            values
                .parse(text)
                .map_err(|cause| Error::new(format_args!("{name}: {cause}")))
        };
        let delta = parse("delta", call.args[2].bytes())?;
        table.increment(
            &gram,
            delta,
            floor.map(|floor| parse("MIN", floor)).transpose()?,
        )
    })?;
    call.ctx.reply_value(value);
    Ok(())
}

fn numeric_values(table: &Writer) -> Result<ValueKind> {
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
    let (args, []) = call.args[1..].as_chunks() else {
        return Err(call.wrong_arity());
    };
    let new = write(call, |table| {
        let values = table.scope.schema.values;
        let mut ids = Vec::new();
        let mut pairs = Vec::with_capacity(args.len());
        for [gram, text] in args {
            let refuse =
                |cause| Error::new(format_args!("{cause}; at gram {}", quoted(gram.bytes())));
            pairs.push((gram.bytes(), values.parse(text.bytes()).map_err(refuse)?));
        }
        table
            .scope
            .admit_all(pairs.iter_mut().map(|pair| &mut pair.0), &mut ids)?;
        apply(table, &pairs)
    })?;
    call.ctx.reply_count(new);
    Ok(())
}
