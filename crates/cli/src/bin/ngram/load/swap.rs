//! Putting a finished table in place, and removing the one that was there.

use std::time::Duration;

use anyhow::{Result, bail};

use super::options::Setting;
use super::plan::{Mode, Plan};
use crate::output::note;
use crate::server::{Request, Server, code, command};
use crate::table::{Job, Table, drop_keys, sweep};

/// How long the old shards refuse writes, so that none is lost between their check and the swap.
const HOLD: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("the key was created during the load; use --replace or --add")]
pub struct Taken;

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} was written during the merge, and the table that was built from it lacks that write; \
     pause its writers, and run the command again"
)]
pub struct Written(String);

/// Gives the plan's key to `staged`, whose parts were `sent` so many entries.
pub fn swap_in(server: &mut Server, plan: &Plan, staged: &Table, sent: &[u64]) -> Result<()> {
    let (key, job) = (plan.args.key(), &plan.job);
    let mut replace = command("NGRAM.REPLACE", key);
    replace.arg((&staged.key, "JOB", job.id()));
    replace.arg((!plan.args.replace).then_some("NX"));
    if staged.shards().is_some() {
        let keep = |(shard, entries): (&Vec<u8>, _)| {
            Request::repeatable(command("NGRAM.JOB", shard).arg(("KEEP", entries)))
        };
        server.call_each::<()>(staged.parts().iter().zip(sent).map(keep))?;
        job.baseline.await_replicas(server)?;
    } else if !staged.is_hashes() {
        replace.arg(("ENTRIES", sent[0]));
    }
    let mut held = Vec::new();
    if let (Mode::Rebuild(stamps), Some(old)) = (&plan.mode, &plan.existing) {
        match old.shards() {
            Some(_) => held.extend(old.parts().iter().zip(stamps)),
            None => drop(replace.arg(stamps.first().map(|stamp| ("UNCHANGED", stamp)))),
        }
    }
    let holds = |time: Duration| {
        held.iter().map(move |(shard, stamp)| {
            (command("NGRAM.JOB", shard).arg(("HOLD", stamp, time.as_millis() as u64))).clone()
        })
    };
    // A request is given up after twice its timeout, and so the swap comes before a hold ends.
    let mut quick = (!held.is_empty()).then(|| server.twin(HOLD / 5));
    let server = quick.as_mut().unwrap_or(server);
    let swap = |server: &mut Server| {
        if let (Mode::Rebuild(_), Some(old)) = (&plan.mode, &plan.existing) {
            server.call_each::<()>(holds(HOLD).map(|hold| Request::repeatable(&hold)))?;
            old.check_is(Table::find(server, key)?.as_ref())?;
        }
        job.decide(server, |server| {
            server.call::<()>(Request::repeatable(&replace))
        })
    };
    let error = loop {
        match swap(server) {
            Ok(()) => return Ok(()),
            Err(error) if code(&error) != Some("JOBRUNNING") => break error,
            Err(_) => {
                server.try_each(holds(Duration::ZERO));
                clear_job(server, key)?;
            }
        }
    };
    if code(&error).is_some() {
        server.try_each(holds(Duration::ZERO));
    }
    match code(&error) {
        Some("EXISTS") => bail!(Taken),
        Some("CHANGED") => bail!(Written(plan.name().to_string())),
        _ => Err(error),
    }
}

/// Finishes the job of a sharded table that is about to be replaced. If the table has lost a key
/// that the job needs, nothing but a replacement can mend it, so the job is given up.
fn clear_job(server: &mut Server, key: &[u8]) -> Result<()> {
    match Job::finish_current(server, key) {
        Err(error) if matches!(code(&error), Some("MISSINGSHARD" | "NOSTAGED")) => {
            let stuck = Table::find(server, key)?.and_then(|table| table.job);
            let finish = stuck.map(|job| {
                Request::repeatable(command("NGRAM.JOB", key).arg(("FINISH", job.id, 0, 0)))
            });
            server.call_each::<()>(finish).map(drop)
        }
        outcome => outcome,
    }
}

/// Removes what a swap has left under the key of `staged`: the old table's descriptor or buckets.
pub fn discard_old(server: &mut Server, plan: &Plan, staged: &Table) {
    let mut origins = vec![plan.args.key().to_vec()];
    let mut discard = || {
        if let Some(old) = Table::find(server, &staged.key)? {
            if old.shards().is_some() {
                drop_keys(server, old.parts())?;
                origins.push(old.origin().to_vec());
            }
            drop_keys(server, [&old.key])?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = discard() {
        note(format_args!(
            "ngram: what is left of the old table lapses, or goes with the next --replace or \
             `ngram drop`: {error:#}"
        ));
    }
    origins.dedup();
    for origin in origins {
        // Leftovers do no harm, and a user who never shards may not be allowed to look for them.
        let _ = sweep(server, &origin);
    }
}

/// A table keeps its key's TTL through a replacement, unless the flags say otherwise.
pub fn settle_ttl(server: &mut Server, plan: &Plan) -> Result<()> {
    let drops = plan.args.replace && plan.args.drops(Setting::Ttl);
    let persist = drops.then(|| Request::repeatable(&command("PERSIST", plan.args.key())));
    server.call_each::<()>(persist).map(drop)
}
