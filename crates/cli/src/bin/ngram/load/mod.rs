//! Entries into a table. They are staged aside, and then swapped in or added in one step.

mod audit;
mod options;
mod plan;
mod scratch;
mod send;
mod settings;
mod sink;
mod staging;
mod summary;
mod swap;

use anyhow::{Context, Result, anyhow, ensure};

pub use self::options::{LayoutArgs, TargetArgs};
pub use self::plan::{Mode, Plan};
pub use self::settings::Layout;
use self::sink::Grouping;
pub use self::sink::{ADDED_CHUNK_ENTRIES, Sink};
use self::staging::{LAPSED, Staging};
pub use self::summary::Summary;
use crate::output::note;
use crate::server::{Server, failure};
use crate::signals;
use crate::table::{Cancelled, Change, Job, Open, Replaced, Table};

/// What gives a sink its entries. It runs on a thread of its own, while earlier ones are sent.
pub trait Content: FnOnce(&mut Sink) -> Result<()> + Send {}
impl<T: FnOnce(&mut Sink) -> Result<()> + Send> Content for T {}

/// Carries out a plan. Any error says what state it leaves the table in.
pub fn write(server: &mut Server, mut plan: Plan, content: impl Content) -> Result<Summary> {
    signals::defer()?;
    let written = match &plan.mode {
        Mode::Apply(options) => {
            let options = options.clone();
            add(server, &mut plan, options, content)
        }
        _ => replace(server, &mut plan, content).map(|entries| (entries, Some(entries))),
    };
    let (entries, new) = written.map_err(|error| match Open::is_in(&error) {
        true => error,
        false => anyhow!("{error:#}; {}", audit::untouched(server, &plan)),
    })?;
    let name = plan.name();
    swap::settle_ttl(server, &plan).with_context(|| format!("{name} is new, but has its TTL"))?;
    let mut summary = Summary::new(&plan, entries, new);
    match summary.inspect(server, &plan) {
        // The entries are in, so only their loss may make a script send them again.
        Err(error) if failure(&error).is_some() || error.is::<Replaced>() => {
            note(format_args!("ngram: done, but then: {error:#}"));
        }
        inspected => inspected.with_context(|| format!("{name} was loaded, but then"))?,
    }
    Ok(summary)
}

/// Builds a table aside, and swaps it in. Returns how many entries it has.
fn replace(server: &mut Server, plan: &mut Plan, content: impl Content) -> Result<u64> {
    let mut staging = Staging::table(server, plan.args.key(), plan.schema, &plan.layout)?;
    let staged = staging.table.clone().expect("a whole table was staged");
    let swapped = fill(server, plan, &staging, content).and_then(|sent| {
        let entries = sent.iter().sum();
        ensure!(
            entries > 0 || plan.existing.is_none() || plan.may_be_empty,
            "the input has no entries, and --replace would leave nothing"
        );
        swap::swap_in(server, plan, &staged, &sent).and(Ok(entries))
    });
    let entries = settle(&mut staging, swapped)?;
    staging.disown();
    plan.job.confirm(server)?;
    swap::discard_old(server, plan, &staged);
    Ok(entries)
}

/// Stages entries, and has the table take them on. Returns how many, and how many were new.
fn add(
    server: &mut Server,
    plan: &mut Plan,
    options: Vec<String>,
    content: impl Content,
) -> Result<(u64, Option<u64>)> {
    let table = table_to_add_to(server, plan)?;
    let mut staging = match table.as_ref().filter(|table| table.shards().is_some()) {
        Some(sharded) => Staging::beside_shards(server, sharded, plan.schema)?,
        None => Staging::table(server, plan.args.key(), plan.schema, &Layout::Packed)?,
    };
    let applied = fill(server, plan, &staging, content).and_then(|sent| {
        let entries = sent.iter().sum();
        let staged = staging.parts.iter().cloned().zip(sent).collect();
        let status = (plan.job).apply(server, table.as_ref(), &Change { options, staged })?;
        Ok((entries, status.map(|status| status.new)))
    });
    settle(&mut staging, applied)
}

/// Reading the input took time, so the table is looked up again. If there is none, a packed one
/// comes with the job, and any other is made here, empty. Other loads may be making it too.
fn table_to_add_to(server: &mut Server, plan: &Plan) -> Result<Option<Table>> {
    let key = plan.args.key();
    let mut table = Table::find(server, key)?;
    ensure!(
        table.is_some() || plan.args.add,
        "the table went away while its sources were being read"
    );
    if table.is_none() && plan.layout != Layout::Packed {
        let mut empty = Plan {
            existing: None,
            layout: plan.layout.clone(),
            job: Job::new(server, key, None::<&str>)?,
            mode: Mode::Replace,
            ..*plan
        };
        match replace(server, &mut empty, |_: &mut Sink| Ok(())) {
            Err(error) if error.is::<swap::Taken>() => {}
            // Whatever became of the empty table, nothing has been added.
            made => drop(made.map_err(|error| anyhow!("{}", Open::cause_of(&error)))?),
        }
        table = Table::find(server, key)?;
    }
    let expected = plan.existing.as_ref().map_or(plan.schema, |old| old.schema);
    ensure!(
        table.as_ref().is_none_or(|table| table.schema == expected),
        "another client has given {} other settings meanwhile; run the command again",
        plan.name()
    );
    Ok(table)
}

/// Sends the content, and checks that it is all there. Returns how many entries each part has.
fn fill(
    server: &mut Server,
    plan: &mut Plan,
    staging: &Staging,
    content: impl Content,
) -> Result<Vec<u64>> {
    plan.job.baseline.watch(server, &staging.parts)?;
    let hashes = staging.table.as_ref().filter(|table| table.is_hashes());
    let grouping = match (&plan.layout, hashes.and(plan.size)) {
        (
            Layout::Hashes {
                bits: Some(bits), ..
            },
            Some(size),
        ) => Some(Grouping::new(plan.schema, *bits, size, &plan.args.sort)),
        _ => None,
    };
    let (schema, parts) = (plan.schema, &staging.parts);
    let sent = send::send(server, parts, hashes.is_none(), |queue| {
        let mut sink = Sink::new(schema, parts.len(), hashes.is_some(), grouping, queue);
        content(&mut sink)?;
        sink.finish()
    })?;
    match hashes {
        Some(table) => audit::check_buckets(server, plan, table, sent[0])?,
        None => staging.check_complete(server, &sent)?,
    }
    signals::check()?;
    Ok(sent)
}

/// After a failure: leaves the staged keys if they may be in use, and else sees if one has lapsed.
fn settle<T>(staging: &mut Staging, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| match () {
        () if Open::is_in(&error) => {
            staging.disown();
            error
        }
        () if !error.is::<Cancelled>() && staging.has_lapsed() => {
            anyhow!("what was loaded is gone: {LAPSED}")
        }
        () => error,
    })
}
