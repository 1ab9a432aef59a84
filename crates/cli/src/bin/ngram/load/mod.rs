//! Sorted entries into a table: built aside and swapped in, or added in place.

mod chunks;
mod grouping;
mod options;
mod plan;
mod send;
mod staging;
mod summary;
mod swap;

use anyhow::{Result, anyhow, ensure};
use ngram_cli::sort::Sorted;
use ngram_store::ids::Bits;
use ngram_store::shard;

use chunks::{Destination, Pace};
pub use options::{LayoutArgs, TargetArgs};
pub use plan::Plan;
use send::Receipt;
use staging::Staging;
pub use summary::Summary;

use crate::output::{Entries, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;
use crate::table::{Layout, Table};

/// Carries out a plan. Any error says what state it leaves the table in.
pub fn write(server: &mut Server, mut plan: Plan, mut sorted: Sorted) -> Result<Summary> {
    let in_place = plan.existing.as_ref().filter(|_| plan.args.add);
    let is_hashes = match in_place {
        Some(table) => matches!(table.layout, Layout::Hashes { .. }),
        None => plan.layout.layout.as_deref() == Some("hashes"),
    };
    if is_hashes {
        let entries = Progress::entries("sizing", None).watch(|w| sorted.count_entries(w))?;
        let bits = match (in_place.map(|table| &table.layout), plan.layout.bits) {
            (Some(Layout::Hashes { bits, .. }), _) => *bits,
            (_, Some(bits)) => Bits::new(bits.into())?,
            _ => Bits::for_capacity(plan.layout.capacity.map_or(entries, |n| n as u64)),
        };
        if in_place.is_none() && !plan.layout.is_sized() {
            plan.layout.bits = Some(bits.get());
        }
        sorted = grouping::by_bucket(sorted, entries, bits, plan.schema.values, &plan.args.sort)?;
    }
    signals::defer()?;
    let pace = match (is_hashes, plan.args.add) {
        (true, _) => Pace::Buckets,
        (false, true) => Pace::Merge,
        (false, false) => Pace::Append,
    };
    let receipt = match plan.args.add {
        true => add(server, &mut plan, pace, &mut sorted)?,
        false => build(server, &plan, Some((pace, &mut sorted)))?,
    };
    let mut summary = Summary::new(&plan, &receipt);
    // The entries are in, so nothing may now make a script think that it should send them again.
    if let Err(error) = summary.inspect(server) {
        note(format_args!("ngram: done, but then: {error:#}"));
    }
    Ok(summary)
}

/// Builds a table aside, from these entries or none, and swaps it in.
fn build(
    server: &mut Server,
    plan: &Plan,
    entries: Option<(Pace, &mut Sorted)>,
) -> Result<Receipt> {
    let name = plan.name();
    let unchanged = |error: anyhow::Error| anyhow!("{error:#}; {name} is unchanged");
    let destinations = match plan.shards {
        Some(count) => shard::keys(plan.args.key(), count)?,
        None => vec![plan.args.key().to_vec()],
    };
    let mut staging = Staging::create(server, &destinations, |index, key| {
        let mut create = plan.layout.create_command(key, plan.schema);
        create.arg(plan.shards.map(|count| ("SHARD", index, count)));
        create
    })
    .map_err(unchanged)?;
    let mut receipt = Receipt::default();
    if let Some((pace, sorted)) = entries {
        let to = Destination {
            keys: &staging.keys,
            schema: plan.schema,
            pace,
            add: false,
        };
        let sent;
        (receipt, sent) = send::send(server, &to, sorted);
        let checked = sent.and_then(|()| {
            ensure!(
                receipt.entries() > 0 || plan.existing.is_none(),
                "the input has no entries, and --replace would leave nothing"
            );
            if pace != Pace::Buckets {
                staging.check_complete(server, &receipt.stored)?;
            }
            Ok(signals::check()?)
        });
        if let Err(mut error) = checked {
            if receipt.in_doubt == 0 && staging.has_lapsed() {
                error = anyhow!("the new table is gone: {}", swap::LAPSED);
            }
            return Err(match plan.layout.prefix {
                Some(_) => anyhow!("{error:#}; {}", partly(&receipt, "the borrowed buckets")),
                None => unchanged(error),
            });
        }
    }
    swap::swap_in(server, plan, &mut staging, &destinations)?;
    Ok(receipt)
}

fn add(server: &mut Server, plan: &mut Plan, pace: Pace, sorted: &mut Sorted) -> Result<Receipt> {
    let table = match plan.existing.take() {
        Some(table) => table,
        None => {
            // Several loaders may be adding to the same new table, and any one's will do.
            match build(server, plan, None) {
                Err(error) if !error.is::<swap::Taken>() => return Err(error),
                _ => {}
            }
            let table = Table::open(server, plan.args.key())?;
            (plan.layout.bits, plan.layout.capacity) = (None, None);
            plan.check_matches(&table)?;
            table
        }
    };
    let to = Destination {
        keys: table.parts(),
        schema: table.schema,
        pace,
        add: true,
    };
    let (receipt, sent) = send::send(server, &to, sorted);
    sent.map_err(|error| anyhow!("{error:#}; {}", partly(&receipt, &table.to_string())))?;
    Ok(receipt)
}

/// How far a write in place got.
fn partly(receipt: &Receipt, destination: &str) -> String {
    let stored = Entries(receipt.entries());
    match receipt.in_doubt {
        0 => format!("{stored} went into {destination}, and the rest did not"),
        unanswered => format!(
            "{stored} went into {destination}, another {} may have, and the rest did not",
            indicatif::HumanCount(unanswered)
        ),
    }
}
