//! A packed table's memory, however it was filled.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use crate::corpus::Entry;
use crate::measure::together;
use crate::readonly::{fst_bytes, marisa_bytes};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, optional, page, ratio};
use crate::setup::Setup;
use crate::store::{Scheme, Store};
use crate::subject::Subject;

/// Bytes an entry from the loader, for zh and for en.
const LOADER_TARGETS: [f64; 2] = [2.935, 3.275];
/// How much larger than that a table may be when MSET has filled it.
const MSET_ALLOWANCE: f64 = 1.15;
/// How much larger than the baseline's a table of any other data may be. Sizes repeat to
/// within this.
pub const BASELINE_ALLOWANCE: f64 = 1.01;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut loaded = Table::of_targets(&[
        "corpus",
        "from `ngram load`",
        "bytes an entry",
        "RSS",
        "the baseline",
        "`marisa-trie`",
        "`fst`",
    ]);
    let mut written = Table::of_targets(&[
        "corpus",
        "from MSET",
        "bytes an entry",
        "RSS",
        "against the loader's",
    ]);
    let mut thinned = Table::of_targets(&[
        "corpus",
        "before",
        "after deleting 80%",
        "the baseline",
        "ratio",
    ]);
    for (subject, target) in subjects.iter().zip(LOADER_TARGETS) {
        let (corpus, language) = (&subject.corpus, subject.corpus.language);
        let (name, len) = (language.name, corpus.entries.len());
        let (marisa, (_, fst)) = together(
            || marisa_bytes(setup, &corpus.counts_path, language.separator),
            || Ok((subject.shuffled()?, fst_bytes(&corpus.entries)?)),
        )?;
        together(|| subject.with_tokens(), || subject.baseline())?;
        let memory = |store: &Store| {
            store.check_sample(&corpus.entries)?;
            store.server.growth_per(len)
        };

        let plain = memory(subject.loaded()?)?;
        let baseline = subject.baseline()?.map(Store::bytes_an_entry).transpose()?;
        let (baseline, marisa, fst) = (optional(baseline, ""), figure(marisa, ""), figure(fst, ""));
        for (label, memory) in [
            ("without TOKENS", plain),
            ("with TOKENS", memory(subject.with_tokens()?)?),
        ] {
            let (used, rss) = (figure(memory.used, ""), figure(memory.resident, ""));
            loaded.judge(
                &[&name, &label, &used, &rss, &baseline, &marisa, &fst],
                used,
                AtMost(target),
            );
        }
        for (label, store) in [
            ("in file order, without TOKENS", subject.written()?),
            ("shuffled, with TOKENS", subject.shuffled()?),
        ] {
            let memory = memory(store)?;
            let (used, rss) = (figure(memory.used, ""), figure(memory.resident, ""));
            let excess = ratio(memory.used, plain.used);
            written.judge(
                &[&name, &label, &used, &rss, &excess],
                excess,
                AtMost(MSET_ALLOWANCE),
            );
        }

        let ([before, after], baseline) =
            setup.both_builds_at_once(|setup| thin(setup, corpus.first_part(setup.parts)))?;
        let baseline = baseline.map(|[_, after]| after);
        thinned.excess(
            &[&name, &figure(before, "")],
            figure(after, ""),
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
    }
    let method = format!(
        "Growth of `used_memory` in a fresh server, divided by the entries in the table, and that of \
         RSS after `MEMORY PURGE`. The baseline's table has TOKENS. `marisa-trie` and `fst` are \
         read-only and outside any server; the first holds only the grams, and is charged one byte \
         for each count. The deletions are of random entries, from a loaded table of the first 1/{} \
         of the corpus.",
        setup.parts
    );
    Ok(page(
        "Size of a packed table",
        &method,
        &[
            &loaded,
            &written,
            &thinned,
            &long_grams(setup, &subjects[1])?,
        ],
    ))
}

/// A table of only long grams, as a check for overlap needs. They share little with their neighbours.
fn long_grams(setup: &Setup, english: &Subject) -> Result<Table> {
    let mut table = Table::of_targets(&[
        "en's grams of only",
        "entries",
        "bytes an entry",
        "the baseline",
        "ratio",
    ]);
    let text = english.corpus.text(setup)?;
    for order in [5, 8, 13] {
        let mut counts = BTreeMap::<String, i64>::new();
        for line in text.lines() {
            for gram in english.corpus.language.split(line).windows(order) {
                *counts.entry(gram.join(" ")).or_default() += 1;
            }
        }
        let entries = counts.iter().map(|(gram, &count)| Entry {
            gram: gram.as_bytes(),
            count,
        });
        let entries: Vec<_> = entries.collect();
        let (ours, baseline) = setup
            .both_builds_at_once(|setup| Store::loaded(setup, &entries, &[])?.0.bytes_an_entry())?;
        table.excess(
            &[&format!("{order} words"), &grouped(entries.len())],
            figure(ours, ""),
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
    }
    Ok(table)
}

/// Bytes an entry before and after deleting a random 80%.
fn thin(setup: &Setup, entries: &[Entry]) -> Result<[f64; 2]> {
    let (store, _) = Store::loaded(setup, entries, &[])?;
    let before = store.bytes_an_entry()?;
    let mut shuffled = entries.to_vec();
    Rng::with_seed(1).shuffle(&mut shuffled);
    let (kept, deleted) = shuffled.split_at(entries.len() / 5);
    store.delete(deleted)?;
    store.check_equals(kept)?;
    store
        .server
        .replay(&Scheme::Table.absent_reads(&deleted[..deleted.len() / 100]))?;
    Ok([before, store.bytes_an_entry()?])
}
