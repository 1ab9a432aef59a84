//! Sorted entries into a table: built aside and swapped in, or added in place.

mod audit;
mod chunks;
mod create;
mod grouping;
mod options;
mod plan;
mod send;
mod staging;
mod summary;
mod swap;

use anyhow::{Result, anyhow, bail, ensure};
use ngram_cli::sort::Sorted;
use ngram_store::ids::Bits;

pub use chunks::ChunkSource;
use chunks::{Content, Destination, Pace};
pub use options::{LayoutArgs, TargetArgs};
pub use plan::Plan;
use send::Receipt;
use staging::Staging;
pub use summary::Summary;

use crate::output::note;
use crate::progress::Progress;
use crate::server::{Server, failure};
use crate::signals;
use crate::table::Placement;

/// Carries out a plan. Any error says what state it leaves the table in.
pub fn write(server: &mut Server, mut plan: Plan, mut sorted: Sorted) -> Result<Summary> {
    let in_place = plan.existing.as_ref().filter(|_| plan.args.add);
    let is_hashes = match in_place {
        Some(table) => table.is_hashes(),
        None => plan.layout.layout.as_deref() == Some("hashes"),
    };
    if is_hashes {
        let entries = Progress::entries("sizing", None).watch(|w| sorted.count_entries(w))?;
        let bits = match (in_place.map(|table| &table.layout), plan.layout.bits) {
            (Some(Placement::Hashes { bits, .. }), _) => *bits,
            (_, Some(bits)) => Bits::new(bits.into())?,
            _ => Bits::for_capacity(plan.layout.capacity.map_or(entries, |n| n as u64)),
        };
        if in_place.is_none() && !plan.layout.is_sized() {
            plan.layout.bits = Some(bits.get());
        }
        sorted = grouping::by_bucket(sorted, entries, bits, plan.schema.values, &plan.args.sort)?;
    }
    let pace = match (is_hashes, plan.args.add) {
        (true, _) => Pace::Buckets,
        (false, true) => Pace::Merge,
        (false, false) => Pace::Append,
    };
    deliver(server, plan, pace, Content::Entries(&mut sorted))
}

/// As [`write`], for a plan whose table is a model.
pub fn write_model(
    server: &mut Server,
    plan: Plan,
    mut source: impl ChunkSource,
) -> Result<Summary> {
    let pace = match plan.args.add || source.repeats_grams() {
        true => Pace::Learn,
        false => Pace::Append,
    };
    deliver(server, plan, pace, Content::Model(&mut source))
}

fn deliver(server: &mut Server, mut plan: Plan, pace: Pace, content: Content) -> Result<Summary> {
    signals::defer()?;
    let receipt = match plan.args.add {
        true => add(server, &mut plan, pace, content)?,
        false => build(server, &plan, pace, content)?,
    };
    let mut summary = Summary::new(&plan, &receipt);
    let name = plan.name();
    (plan.baseline).confirm(server, format!("the load into {name} is complete"))?;
    match summary.inspect(server) {
        // The entries are in, so a lost connection must not make a script send them again.
        Err(error) if failure(&error).is_some() => {
            note(format_args!("ngram: done, but then: {error:#}"));
        }
        Err(error) => bail!("{name} was loaded, but has since been evicted or removed: {error:#}"),
        Ok(()) => {}
    }
    Ok(summary)
}

/// Builds a table aside, and swaps it in.
fn build(server: &mut Server, plan: &Plan, pace: Pace, content: Content) -> Result<Receipt> {
    let destinations = plan.destinations()?;
    let created = Staging::create(server, &destinations, |index, key| {
        let mut create = plan.create_command(key);
        create.arg(plan.shards.map(|count| ("SHARD", index, count)));
        create
    });
    let mut staging = created.map_err(|e| anyhow!("{e:#}; {}", audit::untouched(server, plan)))?;
    let to = Destination {
        keys: &staging.keys,
        schema: plan.schema,
        pace,
        add: content.repeats_grams(),
        names_shards: false,
    };
    let (receipt, sent) = send::send(server, &to, content);
    let checked = sent.and_then(|()| {
        ensure!(
            receipt.stored > 0 || plan.existing.is_none(),
            "the input has no entries, and --replace would leave nothing"
        );
        match pace {
            Pace::Buckets => {
                audit::check_buckets(server, plan, &staging.keys[0], receipt.stored)?;
            }
            _ => staging.check_complete(server, &receipt.new)?,
        }
        Ok(signals::check()?)
    });
    if let Err(mut error) = checked {
        if receipt.in_doubt == 0 && staging.sweep_if_lapsed() {
            error = anyhow!("the new table is gone: {}", swap::LAPSED);
        }
        drop(staging);
        let state = match plan.layout.prefix {
            Some(_) => receipt.so_far("the borrowed buckets"),
            None => audit::untouched(server, plan),
        };
        bail!("{error:#}; {state}");
    }
    swap::swap_in(server, plan, &mut staging, &destinations)?;
    Ok(receipt)
}

fn add(server: &mut Server, plan: &mut Plan, pace: Pace, content: Content) -> Result<Receipt> {
    let table = match plan.existing.take() {
        Some(table) => Ok(table),
        None => create::join(server, plan).and_then(|table| {
            // Another load may have sized the buckets for its own input, and any size will do.
            (plan.layout.bits, plan.layout.capacity) = (None, None);
            plan.check_matches(&table).map(|()| table)
        }),
    };
    let table = (table.and_then(|table| table.inspect_all(server).map(|_| table)))
        .map_err(|error| anyhow!("{error:#}; nothing was added to {}", plan.name()))?;
    let to = Destination {
        keys: table.parts(),
        schema: table.schema,
        pace,
        add: true,
        names_shards: table.can_name_shards(server),
    };
    let (receipt, sent) = send::send(server, &to, content);
    let checked = sent.and_then(|()| match table.is_hashes() {
        true => audit::check_buckets(server, plan, &table.key, receipt.stored),
        false => Ok(()),
    });
    if let Err(error) = checked {
        let state = audit::partly_added(server, plan, &table, &receipt);
        bail!("{error:#}; {state}");
    }
    Ok(receipt)
}
