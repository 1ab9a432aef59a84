//! Each command on a packed table against its match on one big hash.

use anyhow::Result;
use fastrand::Rng;
use redis::cmd;

use crate::corpus::{Entry, sample};
use crate::measure::{ROUND_ENTRIES, SHORT_ROUNDS, in_turns, nanoseconds_per};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, page};
use crate::store::{BATCH, Grams, Store, TABLE};
use crate::subject::Subject;

#[derive(Clone, Copy)]
pub enum Operation {
    ReadMany,
    ReadSkewed,
    ReadAbsent,
    WriteMany,
    IncrementMany,
    ReadOne,
    WriteOne,
}

pub const HEADER: [&str; 7] = [
    "corpus",
    "commands",
    "filled by",
    "against",
    "PACKED",
    "the peer",
    "throughput",
];

pub fn run(subjects: &[Subject]) -> Result<String> {
    use Operation::*;
    let mut table = Table::of_targets(&HEADER);
    for subject in subjects {
        let loaded = [("the loader", subject.loaded()?)];
        let all = [
            loaded[0],
            ("MSET in file order", subject.written()?),
            ("MSET, shuffled, with TOKENS", subject.shuffled()?),
        ];
        for operation in [ReadMany, WriteMany, IncrementMany] {
            compare(subject, operation, &all, &mut table)?;
        }
        for operation in [ReadSkewed, ReadAbsent, ReadOne, WriteOne] {
            compare(subject, operation, &loaded, &mut table)?;
        }
    }
    let method = format!(
        "Server CPU an entry, with {BATCH} entries in each MGET, MSET and MINCRBY. The grams are \
         stored ones, uniformly random, and every write raises its count by one. Skewed grams are \
         drawn as often as the text has them. An absent gram is a stored one with another's last \
         token. The stores take turns, and the median of {SHORT_ROUNDS} rounds of {} is shown. The \
         baseline's table is from its loader, with TOKENS.",
        grouped(ROUND_ENTRIES)
    );
    Ok(page("Commands", &method, &[&table]))
}

/// Adds a row for each of `ours`, beside the hash and the baseline.
pub fn compare(
    subject: &Subject,
    operation: Operation,
    ours: &[(&str, &Store)],
    table: &mut Table,
) -> Result<()> {
    let mut stores: Vec<&Store> = ours.iter().map(|&(_, store)| store).collect();
    stores.push(subject.hash()?);
    stores.extend(subject.baseline()?);

    // An earlier operation's writes may have left a table compacting, which is no part of this one's cost.
    (stores.iter()).try_for_each(|store| store.server.wait_for_compaction())?;

    let mut rng = Rng::with_seed(1);
    let (absent_grams, drawn): (Vec<Vec<u8>>, Vec<Entry>);
    let pool = match operation {
        Operation::ReadSkewed => {
            drawn = skewed(&subject.corpus.entries, &mut rng);
            &drawn
        }
        Operation::ReadAbsent => {
            absent_grams = absent(subject, &mut rng)?;
            drawn = absent_grams
                .iter()
                .map(|gram| Entry { gram, count: 0 })
                .collect();
            &drawn
        }
        _ => subject.corpus.shuffled(),
    };
    let costs = in_turns(
        SHORT_ROUNDS,
        &stores,
        || Ok(sample(pool, ROUND_ENTRIES, &mut rng)),
        |store, entries| operation.cost(store, entries),
    )?;

    let (label, target) = operation.label_and_target();
    let name = subject.corpus.language.name;
    for ((filled_by, _), &cost) in ours.iter().zip(&costs) {
        table.gain(
            &[&name, &label, filled_by, &"one big hash"],
            figure(cost, " ns"),
            Some(costs[ours.len()]),
            target.map(AtLeast),
        );
    }
    if let Some(&baseline) = costs.get(ours.len() + 1) {
        let target = match (operation, name) {
            (Operation::ReadMany, "zh") => Some(1.2),
            (Operation::ReadMany, "en") => Some(1.5),
            (Operation::ReadOne, _) => Some(1.0),
            _ => None,
        };
        table.gain(
            &[&name, &label, &ours[0].0, &"the baseline"],
            figure(costs[0], " ns"),
            Some(baseline),
            target.map(AtLeast),
        );
    }
    Ok(())
}

/// Entries drawn in proportion to their counts, enough for every round.
fn skewed<'a>(entries: &[Entry<'a>], rng: &mut Rng) -> Vec<Entry<'a>> {
    let mut total = 0;
    let mut running_total = |entry: &Entry| {
        total += entry.count;
        total
    };
    let totals: Vec<i64> = entries.iter().map(&mut running_total).collect();
    let mut draw = || {
        let occurrence = rng.i64(0..total);
        entries[totals.partition_point(|&sum| sum <= occurrence)]
    };
    (0..SHORT_ROUNDS * ROUND_ENTRIES).map(|_| draw()).collect()
}

/// Grams that miss only at their last token, as most absent n-grams do.
pub fn absent(subject: &Subject, rng: &mut Rng) -> Result<Vec<Vec<u8>>> {
    let language = subject.corpus.language;
    let mut grams = Vec::new();
    for pair in sample(subject.corpus.shuffled(), SHORT_ROUNDS * ROUND_ENTRIES, rng).windows(2) {
        let (context, _) = language.split_last(str::from_utf8(pair[0].gram)?);
        let (_, token) = language.split_last(str::from_utf8(pair[1].gram)?);
        if !context.is_empty() {
            grams.push([context, token].join(language.joiner()).into_bytes());
        }
    }
    let counts: Vec<Option<i64>> = subject
        .hash()?
        .server
        .query(cmd("HMGET").arg(TABLE).arg(&grams))?;
    Ok(grams
        .into_iter()
        .zip(counts)
        .filter_map(|(gram, count)| count.is_none().then_some(gram))
        .collect())
}

impl Operation {
    fn label_and_target(self) -> (&'static str, Option<f64>) {
        match self {
            Self::ReadMany => ("MGET / HMGET", Some(1.3)),
            Self::ReadSkewed => ("MGET / HMGET, skewed", Some(1.3)),
            Self::ReadAbsent => ("MGET / HMGET, absent", Some(1.0)),
            Self::WriteMany => ("MSET / HSET", Some(1.2)),
            Self::IncrementMany => ("MINCRBY / pipelined HINCRBY", Some(1.5)),
            Self::ReadOne => ("pipelined GET / HGET", None),
            Self::WriteOne => ("pipelined SET / HSET", Some(0.85)),
        }
    }

    /// Nanoseconds an entry. The store is left with the counts that it had.
    fn cost(self, store: &Store, entries: &[Entry]) -> Result<f64> {
        let Store { scheme, server } = store;
        let raised: Vec<Entry> = (entries.iter())
            .map(|entry| Entry {
                count: entry.count + 1,
                ..*entry
            })
            .collect();
        let seconds = server.replay(&match self {
            Self::ReadMany | Self::ReadSkewed => scheme.reads(entries),
            Self::ReadAbsent => scheme.absent_reads(entries),
            Self::ReadOne => scheme.single_reads(entries),
            Self::WriteMany => scheme.writes(&raised, Grams::Stored),
            Self::WriteOne => scheme.single_writes(&raised, Grams::Stored),
            Self::IncrementMany => scheme.increments(&raised),
        })?;
        if matches!(self, Self::WriteMany | Self::WriteOne | Self::IncrementMany) {
            store.read(&raised[..raised.len() / 10])?;
            server.replay(&scheme.writes(entries, Grams::Stored))?;
        }
        Ok(nanoseconds_per(entries.len(), seconds))
    }
}
