//! Each command on a packed table against its match on one big hash.

use anyhow::Result;
use fastrand::Rng;

use crate::corpus::{Entry, sample};
use crate::measure::{ROUND_ENTRIES, SHORT_ROUNDS, medians, nanoseconds_per};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, page, ratio};
use crate::store::{BATCH, Grams, Store};
use crate::subject::Subject;

#[derive(Clone, Copy)]
enum Operation {
    ReadMany,
    WriteMany,
    IncrementMany,
    ReadOne,
    WriteOne,
}

const OPERATIONS: [(Operation, &str, f64); 5] = [
    (Operation::ReadMany, "MGET / HMGET", 1.5),
    (Operation::WriteMany, "MSET / HSET", 1.5),
    (Operation::IncrementMany, "MINCRBY / pipelined HINCRBY", 1.5),
    (Operation::ReadOne, "pipelined GET / HGET", 0.8),
    (Operation::WriteOne, "pipelined SET / HSET", 0.8),
];

pub fn run(subjects: &[Subject]) -> Result<String> {
    let mut table =
        Table::of_targets(&["corpus", "commands", "PACKED", "one big hash", "throughput"]);
    let mut rng = Rng::with_seed(1);
    for subject in subjects {
        let name = subject.corpus.language.name;
        let (packed, hash) = (subject.loaded()?, subject.hash()?);
        for (operation, label, target) in OPERATIONS {
            let [ours, theirs] = medians(SHORT_ROUNDS, || {
                let entries = sample(subject.corpus.shuffled(), ROUND_ENTRIES, &mut rng);
                Ok([
                    operation.cost(packed, entries)?,
                    operation.cost(hash, entries)?,
                ])
            })?;
            let gain = ratio(theirs, ours);
            let (ours, theirs) = (figure(ours, " ns"), figure(theirs, " ns"));
            table.judge(
                &[&name, &label, &ours, &theirs, &gain],
                gain,
                AtLeast(target),
            );
        }
    }
    let method = format!(
        "Server CPU an entry, on the table that the loader made, with {BATCH} entries in each \
         MGET, MSET and MINCRBY. The grams are stored ones, uniformly random, and every write \
         raises its count by one. The two take turns, and the median of {SHORT_ROUNDS} is shown."
    );
    Ok(page("Commands", &method, &[&table]))
}

impl Operation {
    /// Nanoseconds an entry. The store is left with the counts that it had.
    fn cost(self, store: &Store, entries: &[Entry]) -> Result<f64> {
        let Store { layout, server } = store;
        let raised: Vec<Entry> = (entries.iter())
            .map(|entry| Entry {
                count: entry.count + 1,
                ..*entry
            })
            .collect();
        let seconds = server.replay(&match self {
            Self::ReadMany => layout.reads(entries),
            Self::ReadOne => layout.single_reads(entries),
            Self::WriteMany => layout.writes(&raised, Grams::Stored),
            Self::WriteOne => layout.single_writes(&raised, Grams::Stored),
            Self::IncrementMany => layout.increments(&raised),
        })?;
        if !matches!(self, Self::ReadMany | Self::ReadOne) {
            store.read(&raised)?;
            server.replay(&layout.writes(entries, Grams::Stored))?;
        }
        Ok(nanoseconds_per(entries.len(), seconds))
    }
}
