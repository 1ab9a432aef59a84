//! Putting finished tables in place.

use anyhow::{Result, bail};
use redis::{Cmd, Value};

use super::audit;
use super::plan::Plan;
use super::staging::{Staging, beside, expire, try_each};
use crate::output::{Text, note};
use crate::server::{Failure, Request, Server, command, failure};

pub const LAPSED: &str = "its staging key lapsed or was deleted, as happens if the loader is \
    suspended for a minute or the server evicts keys";

/// Swaps in each staging table, and then the descriptor of a sharded table that lacks one. The
/// error says what that leaves.
pub fn swap_in(
    server: &mut Server,
    plan: &Plan,
    staging: &mut Staging,
    destinations: &[Vec<u8>],
) -> Result<()> {
    let is_visible = (plan.existing.as_ref()).is_some_and(|table| table.shards().is_some());
    let mut swap = Swap {
        server,
        replace: plan.args.replace,
        displaced: Vec::new(),
    };
    let mut swapped = 0;
    let mut outcome = (staging.keys.iter().zip(destinations)).try_for_each(|(staged, key)| {
        swap.rename(staged, key)?;
        swapped += 1;
        Ok(())
    });
    staging.keys.drain(..swapped);
    if let Some(count) = plan.shards.filter(|_| outcome.is_ok() && !is_visible) {
        let mut create = plan.create_command(plan.args.key());
        outcome = swap.describe(plan.args.key(), create.arg("SHARDS").arg(count));
    }
    swap.free_displaced();
    let Err(error) = outcome else {
        return Ok(());
    };
    let name = plan.name();
    let in_doubt = failure(&error).is_some_and(Failure::may_have_run);
    let was_last_step = plan.shards.is_none() || swapped == destinations.len();
    if is_visible && (swapped > 0 || in_doubt) {
        let count = destinations.len();
        let rest = match in_doubt {
            true => "the next is wholly old or wholly new, and any after it are old",
            false => "and the rest are old",
        };
        bail!(
            "{error:#}; the first {swapped} of the {count} shards of {name} are new, {rest}; run the same command again"
        );
    }
    if in_doubt && was_last_step {
        bail!("{error:#} during the swap; {name} is either wholly new or as it was");
    }
    // No descriptor leads to these shards, so nobody has seen them.
    let orphans = destinations[..swapped + usize::from(in_doubt)].iter();
    try_each(server, orphans.map(|key| command("NGRAM.DROP", key)));
    if swapped == 0 && !in_doubt {
        staging.sweep_if_lapsed();
    }
    bail!("{error:#}; {}", audit::untouched(server, plan))
}

struct Swap<'s> {
    server: &'s mut Server,
    replace: bool,
    /// Where the old tables have gone.
    displaced: Vec<Vec<u8>>,
}

impl Swap<'_> {
    fn rename(&mut self, staged: &[u8], key: &[u8]) -> Result<()> {
        // RENAME would carry the TTL over. Should the key be taken, the TTL goes back on.
        let steps = [
            command("PERSIST", staged),
            command("RENAMENX", staged).arg(key).clone(),
            expire(staged),
        ];
        match &self.run(key, &steps)?[1] {
            Value::Int(1) => Ok(()),
            Value::Int(_) => bail!(
                "the key {} was created during the load; use --replace or --add",
                Text(key)
            ),
            _ => bail!("the new table is gone: {LAPSED}"),
        }
    }

    fn describe(&mut self, key: &[u8], create: &Cmd) -> Result<()> {
        check_step(&self.run(key, std::slice::from_ref(create))?[0])
    }

    /// Runs steps that fill `key`, as one transaction, and gives their replies.
    ///
    /// A transaction goes on after a failed step, so the old table is never deleted in it. It is
    /// moved out of the way, and moved back by a RENAMENX that can only succeed if nothing took its
    /// place. That needs neither WATCH, which renewing the TTL would trip, nor scripts.
    fn run(&mut self, key: &[u8], steps: &[Cmd]) -> Result<Vec<Value>> {
        let aside = beside(key, "replaced");
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if self.replace {
            before.push(command("RENAME", key).arg(&aside).clone());
            after.push(command("RENAMENX", &aside).arg(key).clone());
            after.push(expire(&aside));
        }
        let transaction = Request::transaction(key, &[&before, steps, &after].concat());
        let replies: Value = self.server.call(transaction)?;
        let mut replies = replies.into_sequence().unwrap_or_default();
        if self.replace && replies.last() == Some(&Value::Int(1)) {
            self.displaced.push(aside);
        }
        Ok(replies.split_off(before.len()))
    }

    /// `NGRAM.DROP` stalls nobody, and takes the buckets of a hashes table with it.
    fn free_displaced(self) {
        let drops = (self.displaced.iter())
            .map(|key| Request::repeatable(&command("NGRAM.DROP", key)).without_timeout());
        if let Err(error) = self.server.call_each::<()>(drops) {
            note(format_args!(
                "ngram: the server will finish freeing the old table by itself: {error:#}"
            ));
        }
    }
}

/// Refuses a transaction's step that failed as it ran.
pub fn check_step(reply: &Value) -> Result<()> {
    if let Value::ServerError(error) = reply {
        let message = error.details().unwrap_or(error.code());
        bail!("the server refused: {}", Text(message.as_bytes()));
    }
    Ok(())
}
