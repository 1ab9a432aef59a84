//! Commands on an entry's TTL.

use ngram_store::limits::check_deadline;

use super::args::Args;
use crate::error::{Error, Result};
use crate::host::{self, Call};
use crate::table::{read, write};

const NO_TTL: i64 = -1;
const NO_ENTRY: i64 = -2;

pub fn expire(call: &Call) -> Result<()> {
    let seconds = Args::after(call, 2).integer("seconds")?;
    set_deadline(call, Some(deadline_from("EX", seconds, 0)?))
}

pub fn pexpireat(call: &Call) -> Result<()> {
    let time = Args::after(call, 2).integer("unix-ms")?;
    set_deadline(call, Some(deadline_from("PXAT", time, 0)?))
}

pub fn persist(call: &Call) -> Result<()> {
    set_deadline(call, None)
}

pub fn ttl(call: &Call) -> Result<()> {
    time_left(call, 1000)
}

pub fn pttl(call: &Call) -> Result<()> {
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
    let changed = write(call, |table| {
        let changed = table.set_deadline(&table.scope.admit(gram)?, deadline)?;
        if let Some(deadline) = deadline {
            table.replay_as(c"NGRAM.PEXPIREAT", &[gram, deadline.to_string().as_bytes()]);
        }
        Ok(changed)
    })?;
    call.ctx.reply_integer(changed.into());
    Ok(())
}

/// Rounds up, as `HTTL` does, so that an entry that is present never shows 0.
fn time_left(call: &Call, unit: u64) -> Result<()> {
    let now = host::now();
    match read(call, |table| {
        table.deadline(&table.scope.admit(call.args[1].bytes())?)
    })? {
        Some(Some(deadline)) => call
            .ctx
            .reply_count(deadline.saturating_sub(now).div_ceil(unit)),
        Some(None) => call.ctx.reply_integer(NO_TTL),
        None => call.ctx.reply_integer(NO_ENTRY),
    }
    Ok(())
}
