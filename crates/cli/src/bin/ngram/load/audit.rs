//! Looking at what is really on the server before saying what a load has left there. A server that
//! evicts keys takes tables, shards and buckets without telling anyone.

use anyhow::{Result, ensure};
use indicatif::HumanCount;

use super::plan::Plan;
use crate::output::{Entries, note};
use crate::safety::Evictions;
use crate::server::{Server, failure, is_refusal};
use crate::table::Table;

const GONE: &str = "the server evicted it, or another client removed it";

/// The last clause of the error of a load that did not touch its table.
pub fn untouched(server: &Server, plan: &Plan) -> String {
    let name = plan.name();
    if plan.layout.is_borrowed() && !plan.args.add {
        return "the borrowed buckets may hold some of the entries; run the command again".into();
    }
    let Some(before) = &plan.existing else {
        return format!("{name} is unchanged");
    };
    match damage(&mut server.janitor(), plan, before) {
        Ok(None) => format!("{name} is unchanged"),
        Ok(Some(damage)) => format!("this load did not write to {name}, but {damage}"),
        Err(_) => format!("this load did not write to {name}"),
    }
}

/// What a table has lost since the load began, if anything.
fn damage(server: &mut Server, plan: &Plan, table: &Table) -> Result<Option<String>> {
    let Some(table) = Table::find(server, &table.key)? else {
        return Ok(Some(format!("{table} is gone: {GONE}")));
    };
    if table.is_hashes()
        && let Evictions::OfAnyKey(keys) = plan.job.baseline.evictions(server)
    {
        return Ok(Some(evicted_meanwhile(keys, &table.to_string())));
    }
    match table.check_has_shards(server) {
        Err(lost_shard) if failure(&lost_shard).is_none() => Ok(Some(lost_shard.to_string())),
        inspected => inspected.map(|()| None),
    }
}

fn evicted_meanwhile(keys: u64, name: &str) -> String {
    let keys = HumanCount(keys);
    format!("the server evicted {keys} keys meanwhile, which may include buckets of {name}")
}

/// Refuses a hashes table that holds fewer entries than it was sent. Counting them takes a scan,
/// which is spared where the server says that it has evicted nothing.
pub fn check_buckets(server: &mut Server, plan: &Plan, table: &Table, sent: u64) -> Result<()> {
    let evictions = plan.job.baseline.evictions(server);
    if evictions == Evictions::None {
        return Ok(());
    }
    let held = match table.count_by_scanning(server) {
        Err(error) if is_refusal(&error) && evictions == Evictions::Unknown => {
            note(format_args!(
                "ngram: cannot check that no bucket was evicted: {error:#}"
            ));
            return Ok(());
        }
        counted => counted?.entries,
    };
    ensure!(
        held >= sent,
        "the buckets hold only {} of the {} sent to them, since the server evicts keys; give it \
         more memory, and maxmemory-policy noeviction",
        HumanCount(held),
        Entries(sent)
    );
    // Entries that were there before can make up the number, so then it proves nothing.
    if let Evictions::OfAnyKey(keys) = evictions
        && (plan.args.add || table.layout.borrows_buckets())
    {
        let warning = evicted_meanwhile(keys, &plan.name().to_string());
        note(format_args!("ngram: warning: {warning}"));
    }
    Ok(())
}
