//! TOP by prefix against a sorted set for every prefix.
//!
//! That is the quickest exact way that the server itself offers. RediSearch's FT.SUGGET is no exact
//! peer, since it folds case and lowers the scores of longer completions.

use anyhow::{Result, ensure};
use fastrand::Rng;
use redis::cmd;

use super::questions::TARGET_MICROSECONDS;
use crate::corpus::Entry;
use crate::measure::{nanoseconds_per, quantile};
use crate::ranking::{SHOWN, completions_of};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page, ratio};
use crate::requests::{Reply, Requests};
use crate::server::Server;
use crate::setup::Setup;
use crate::store::{Scheme, Store, fill_together};
use crate::subject::Subject;

const ENTRIES: usize = 50_000;
const PREFIXES: usize = 3000;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&["corpus", "figure", "ngram", "sorted sets", "gain"]);
    for Subject { corpus, .. } in subjects {
        let mut entries = corpus.top(ENTRIES, |_| true);
        let (store, sets) = (Store::empty(setup, Scheme::Table)?, Server::plain(setup)?);
        let [our_write] = fill_together(&[(&store, &entries[..])])?;
        let their_write = nanoseconds_per(entries.len(), sets.replay(&additions(&entries)?)?);
        let bytes = [
            store.bytes_an_entry()?,
            sets.growth_per(entries.len())?.used,
        ];

        let mut rng = Rng::with_seed(1);
        let mut draw = || -> Result<String> {
            let all = prefixes_of(&entries[rng.usize(..entries.len())])?;
            Ok(all[rng.usize(..all.len())].to_owned())
        };
        let prefixes = (0..PREFIXES).map(|_| draw()).collect::<Result<Vec<_>>>()?;
        entries.sort_unstable_by_key(|entry| entry.gram);
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for (prefix, question) in prefixes.iter().zip(completions_of(&entries, &prefixes)) {
            ours.push(question.ask(&store.server)?);
            theirs.push(ask_sets(&sets, prefix, &question.answer)?);
        }
        let mut at = |share| [quantile(&mut ours, share), quantile(&mut theirs, share)];
        for (label, [ours, theirs], unit, target) in [
            ("a completion, median", at(0.5), " µs", None),
            (
                "a completion, 99th percentile",
                at(0.99),
                " µs",
                Some(AtMost(TARGET_MICROSECONDS)),
            ),
            ("memory, an entry", bytes, " B", None),
            ("writing an entry", [our_write, their_write], " ns", None),
        ] {
            let gain = ratio(theirs, ours);
            let (ours, theirs) = (figure(ours, unit), figure(theirs, unit));
            table.judge_if(
                &[&corpus.language.name, &label, &ours, &theirs, &gain],
                ours,
                target,
            );
        }
    }
    let method = format!(
        "A corpus's {} commonest grams, in a table and in a sorted set for each of their prefixes. A \
         completion is the top {SHOWN} of one of {} random prefixes, by TOP or by ZRANGE, timed by the \
         server's clock. Both must give the right answer. A write is server CPU.",
        grouped(setup.capped(ENTRIES)),
        grouped(PREFIXES)
    );
    Ok(page("Completing a prefix", &method, &[&table]))
}

fn prefixes_of<'a>(entry: &Entry<'a>) -> Result<Vec<&'a str>> {
    let gram = str::from_utf8(entry.gram)?;
    Ok(gram
        .char_indices()
        .map(|(at, last)| &gram[..at + last.len_utf8()])
        .collect())
}

/// The scores are the counts negated, so that ZRANGE gives the highest first and ties in byte order.
fn additions(entries: &[Entry]) -> Result<Requests> {
    let mut requests = Requests::default();
    for entry in entries {
        for prefix in prefixes_of(entry)? {
            requests
                .command(&["ZADD", prefix], 2)
                .number(-entry.count)
                .bytes(entry.gram);
            requests.expect(Reply::Integer(1));
        }
    }
    Ok(requests)
}

fn ask_sets(sets: &Server, prefix: &str, answer: &[Entry]) -> Result<f64> {
    let (found, microseconds): (Vec<(String, i64)>, _) =
        sets.clocked(cmd("ZRANGE").arg((prefix, 0, SHOWN - 1, "WITHSCORES")))?;
    let pairs = found.iter().map(|(gram, score)| (gram.as_bytes(), -score));
    ensure!(
        pairs.eq(answer.iter().map(|entry| (entry.gram, entry.count))),
        "the set of {prefix:?} gave {found:?}"
    );
    Ok(microseconds)
}
