//! Commands on an entry's TTL.

use ngram_store::limits::check_deadline;

use super::args::Args;
use super::syntax::{FIRST_RELEASE, GRAM, KEY, ONE_LOOKUP, integer, time};
use crate::error::{Error, Result};
use crate::host::{self, Access, Call, Command};
use crate::table::{Expect, Reader, read, write};

const NO_TTL: i64 = -1;
const NO_ENTRY: i64 = -2;

pub const EXPIRE: Command = Command {
    name: c"ngram.expire",
    summary: c"Gives an entry a time to live, in seconds.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Update,
    fast: true,
    arguments: &[KEY, GRAM, integer(c"seconds")],
    run: expire,
};

fn expire(call: &Call) -> Result<()> {
    let seconds = Args::after(call, 2).integer("seconds")?;
    set_deadline(call, Some(deadline_from("EX", seconds, 0)?))
}

pub const PEXPIREAT: Command = Command {
    name: c"ngram.pexpireat",
    summary: c"Gives an entry a deadline, in Unix milliseconds.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Update,
    fast: true,
    arguments: &[KEY, GRAM, time(c"unix-ms")],
    run: pexpireat,
};

fn pexpireat(call: &Call) -> Result<()> {
    let time = Args::after(call, 2).integer("unix-ms")?;
    set_deadline(call, Some(deadline_from("PXAT", time, 0)?))
}

pub const PERSIST: Command = Command {
    name: c"ngram.persist",
    summary: c"Takes away an entry's time to live.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Update,
    fast: true,
    arguments: &[KEY, GRAM],
    run: persist,
};

fn persist(call: &Call) -> Result<()> {
    set_deadline(call, None)
}

pub const TTL: Command = Command {
    name: c"ngram.ttl",
    summary: c"Returns an entry's time to live, in seconds.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, GRAM],
    run: ttl,
};

fn ttl(call: &Call) -> Result<()> {
    time_left(call, 1000)
}

pub const PTTL: Command = Command {
    name: c"ngram.pttl",
    summary: c"Returns an entry's time to live, in milliseconds.",
    complexity: ONE_LOOKUP,
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY, GRAM],
    run: pttl,
};

fn pttl(call: &Call) -> Result<()> {
    time_left(call, 1)
}

/// The deadline that `time` stands for after `EX`, `PX`, `EXAT` or `PXAT`.
pub fn deadline_from(option: &str, time: i64, least: i64) -> Result<u64> {
    if time < least {
        return Err(Error::new(format_args!(
            "invalid expire time: it must be at least {least}, not {time}"
        )));
    }
    let unit = if option.starts_with('P') { 1 } else { 1000 };
    let origin = if option.ends_with("AT") {
        0
    } else {
        host::now()
    };
    let deadline = (time as u64).saturating_mul(unit).saturating_add(origin);
    check_deadline(deadline)?;
    Ok(deadline)
}

fn set_deadline(call: &Call, deadline: Option<u64>) -> Result<()> {
    let gram = call.args[1].bytes();
    let changed = write(call, Expect::default(), |table| {
        let changed = table.set_deadline(&table.scope.admit(gram)?, deadline)?;
        if let Some(deadline) = deadline {
            table.replay_as(c"NGRAM.PEXPIREAT", &[gram, deadline.to_string().as_bytes()]);
        }
        Ok(changed)
    })?;
    call.reply.integer(changed.into());
    Ok(())
}

/// Rounds up, as `HTTL` does, so that an entry that is present never shows 0.
fn time_left(call: &Call, unit: u64) -> Result<()> {
    let now = host::now();
    let deadline = read(call, |table| {
        let gram = table.scope().admit(call.args[1].bytes())?;
        match table {
            Reader::Packed(view) => Ok(view
                .outlook()
                .get(&gram, view.now)
                .map(|entry| entry.deadline)),
            Reader::Hashes(_, hashes) => hashes.deadline(&gram),
        }
    })?;
    match deadline {
        Some(Some(deadline)) => call
            .reply
            .count(deadline.saturating_sub(now).div_ceil(unit)),
        Some(None) => call.reply.integer(NO_TTL),
        None => call.reply.integer(NO_ENTRY),
    }
    Ok(())
}
