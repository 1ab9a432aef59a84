//! Tables that have been written in wasteful ways, against a fresh load of the same entries.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use ngram_store::Tokens;
use redis::cmd;

use super::commands::absent;
use super::expiry::{now_ms, set_deadlines};
use crate::corpus::{Corpus, Entry, OTHER_LANGUAGES, sample};
use crate::measure::{nanoseconds_per, quantile, timed, wait_until};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page, ratio};
use crate::server::PATIENCE;
use crate::setup::{Setup, run as run_program};
use crate::store::{Grams, Scheme, Store, TABLE, fill_together};
use crate::subject::Subject;

const NEW_TOKENS: usize = 300_000;
const LONG_GRAMS: usize = 60_000;
/// Writes are timed in parts of this many.
const PART: usize = 10_000;
const SHRINKING_ENTRIES: usize = 1_000_000;
const CHURNING_ENTRIES: usize = 100_000;
const VOCABULARIES: usize = 20;
/// An idle table must have settled after this long for each entry, and may always take a second.
const SECONDS_AN_ENTRY: f64 = 1e-6;

pub fn run(setup: &Setup, english: &Subject) -> Result<String> {
    let mut added = Table::of_targets(&["added to en", "figure", "measured"]);
    let mut settled = Table::of_targets(&["history", "figure", "measured"]);
    strangers(setup, english, &mut added, &mut settled)?;
    shrinking(setup, &english.corpus, &mut settled)?;
    churning(setup, &english.corpus, &mut settled)?;
    for language in &OTHER_LANGUAGES[..2] {
        let (corpus, pair) = (Corpus::open(setup, language)?, Pair::start(setup)?);
        fill_together(&[(&pair.primary, corpus.shuffled())])?;
        let history = format!("{}, by MSET in random order", language.name);
        pair.judge(setup, &history, &corpus.entries, &mut settled)?;
    }
    let method = format!(
        "Sizes are `bytes` in `NGRAM.INFO`. What a new gram takes is measured straight after the \
         writes, and their cost is server CPU in parts of {}, against the median part of new grams \
         whose tokens are all known. Each table has a replica. After its history nothing is sent \
         but INFO, and the size is the larger of the two tables'. A slice is timed by the clock, so \
         it includes any wait for a core.",
        grouped(PART)
    );
    Ok(page("Wear and compaction", &method, &[&added, &settled]))
}

struct Pair {
    primary: Store,
    replica: Store,
}

impl Pair {
    fn start(setup: &Setup) -> Result<Self> {
        let [primary, replica] = [(); 2].map(|()| Store::empty(setup, Scheme::Table));
        let (primary, replica) = (primary?, replica?);
        let at_once = ("SET", "repl-diskless-sync-delay", 0);
        primary.server.query::<()>(cmd("CONFIG").arg(at_once))?;
        let address = ("127.0.0.1", primary.server.port());
        replica.server.query::<()>(cmd("REPLICAOF").arg(address))?;
        wait_until("the replica's start", PATIENCE, || {
            Ok(replica.server.info::<String>("master_link_status")? == "up")
        })?;
        Ok(Self { primary, replica })
    }

    fn settle(&self) -> Result<()> {
        let offset = |store: &Store| store.server.info::<u64>("master_repl_offset");
        wait_until("replication", PATIENCE, || {
            Ok(offset(&self.replica)? == offset(&self.primary)?)
        })?;
        self.primary.server.wait_for_compaction()?;
        self.replica.server.wait_for_compaction()
    }

    /// Leaves both tables alone until they have settled. They must hold these entries.
    fn judge(
        &self,
        setup: &Setup,
        history: &str,
        entries: &[Entry],
        table: &mut Table,
    ) -> Result<()> {
        let at_once = bytes_of(&self.primary)?;
        let ((), seconds) = timed(|| self.settle())?;
        let bytes = bytes_of(&self.primary)?.max(bytes_of(&self.replica)?);
        self.primary.check_sample(entries)?;
        self.replica.check_sample(entries)?;
        let fresh = bytes_of(&Store::loaded(setup, entries, &[])?.0)?;
        let slice: f64 = (self.primary.server).info("ngram_longest_compaction_slice_usec")?;

        table.show(&[
            &history,
            &"against a fresh load, at once",
            &ratio(at_once, fresh),
        ]);
        let patience = (entries.len() as f64 * SECONDS_AN_ENTRY).max(1.0);
        for (label, measured, bound) in [
            ("and once settled", ratio(bytes, fresh), 1.15),
            ("time to settle", figure(seconds, " s"), patience),
            ("longest slice so far", figure(slice / 1e3, " ms"), 2.0),
        ] {
            table.judge(&[&"", &label, &measured], measured, AtMost(bound));
        }
        Ok(())
    }
}

fn bytes_of(store: &Store) -> Result<f64> {
    store.table_info("bytes")
}

/// Adds grams that the vocabulary does not suit, deletes them again, and prunes the rest.
fn strangers(
    setup: &Setup,
    english: &Subject,
    added: &mut Table,
    settled: &mut Table,
) -> Result<()> {
    let (corpus, pair, mut rng) = (&english.corpus, Pair::start(setup)?, Rng::with_seed(1));
    let store = &pair.primary;
    run_program(setup.tool(&store.server, "load").arg(&corpus.counts_path))?;
    pair.settle()?;
    let mut ordinary = absent(english, &mut rng)?;
    ordinary.sort_unstable();
    ordinary.dedup();
    rng.shuffle(&mut ordinary);
    let ordinary: Vec<_> = ordinary.into_iter().map(|gram| (gram, 1)).collect();
    let usual = quantile(&mut write_in_parts(store, &ordinary)?, 0.5);
    store.delete(&entries_of(&ordinary))?;

    let with_new_token = |(number, entry): (usize, &Entry)| {
        let token = format!(" z{:08x}", (number as u32).wrapping_mul(0x9e37_79b9));
        ([entry.gram, token.as_bytes()].concat(), 1)
    };
    let stems = sample(corpus.shuffled(), NEW_TOKENS, &mut rng).iter();
    let with_new_tokens: Vec<_> = stems.enumerate().map(with_new_token).collect();
    let mut parts = corpus.shuffled().iter().map(|entry| entry.gram);
    let long = std::iter::from_fn(|| {
        let mut gram = parts.next()?.to_vec();
        while Tokens::Words.order(&gram) < 9 {
            gram = [&gram, parts.next()?].join(&b' ');
        }
        Some((gram, 1))
    });
    for (kind, grams, most_bytes, most_cost) in [
        ("that end in a new token", with_new_tokens, 50.0, Some(3.0)),
        (
            "of 9 or more tokens",
            long.take(LONG_GRAMS).collect(),
            150.0,
            None,
        ),
    ] {
        pair.settle()?;
        let (label, before) = (
            format!("{} grams {kind}", grouped(grams.len())),
            bytes_of(store)?,
        );
        let dearest = ratio(quantile(&mut write_in_parts(store, &grams)?, 1.0), usual);
        let each = figure((bytes_of(store)? - before) / grams.len() as f64, " B");
        added.judge(
            &[&label, &"memory for each", &each],
            each,
            AtMost(most_bytes),
        );
        let cells: [&dyn std::fmt::Display; 3] =
            [&"", &"the dearest part, against usual", &dearest];
        added.judge_if(&cells, dearest, most_cost.map(AtMost));
        store.delete(&entries_of(&grams))?;
        pair.judge(
            setup,
            &format!("en, and {label} that are deleted again"),
            &corpus.entries,
            settled,
        )?;
    }

    let mut cursor = String::from("0");
    loop {
        let _removed: u64;
        (cursor, _removed) =
            (store.server).query(cmd("NGRAM.PRUNE").arg((TABLE, cursor, "MIN", 2)))?;
        if cursor == "0" {
            break;
        }
    }
    let kept: Vec<_> = (corpus.entries.iter().copied())
        .filter(|entry| entry.count >= 2)
        .collect();
    pair.judge(setup, "en, after `PRUNE MIN 2`", &kept, settled)
}

/// Writes new entries, and returns each part's nanoseconds an entry.
fn write_in_parts(store: &Store, spelled: &[Spelled]) -> Result<Vec<f64>> {
    let write = |part: &[Entry]| {
        let seconds = store
            .server
            .replay(&store.scheme.writes(part, Grams::New))?;
        Ok(nanoseconds_per(part.len(), seconds))
    };
    entries_of(spelled).chunks(PART).map(write).collect()
}

fn shrinking(setup: &Setup, english: &Corpus, settled: &mut Table) -> Result<()> {
    let entries = &english.entries[..english.entries.len().min(SHRINKING_ENTRIES)];
    let pair = Pair::start(setup)?;
    let large = entries.iter().map(|&entry| Entry {
        count: entry.count << 40,
        ..entry
    });
    fill_together(&[(&pair.primary, &large.collect::<Vec<_>>()[..])])?;
    pair.settle()?;
    (pair.primary.server).replay(&Scheme::Table.writes(entries, Grams::Stored))?;
    let history = format!(
        "{} of en's entries, whose counts shrink by 40 bits",
        grouped(entries.len())
    );
    pair.judge(setup, &history, entries, settled)
}

/// Writes the entries in one alphabet after another, and lets each but the last expire.
fn churning(setup: &Setup, english: &Corpus, settled: &mut Table) -> Result<()> {
    let entries = &english.entries[..english.entries.len().min(CHURNING_ENTRIES)];
    let (pair, mut rng, mut stored) = (Pair::start(setup)?, Rng::with_seed(1), Vec::new());
    for _ in 0..VOCABULARIES {
        let new = respelled(entries, &stored, &mut rng);
        fill_together(&[(&pair.primary, &entries_of(&new)[..])])?;
        let soon = now_ms()? + 300;
        set_deadlines(&pair.primary, &entries_of(&stored), || soon)?;
        wait_until("expiry", PATIENCE, || {
            Ok(pair.primary.len()? == new.len() as u64)
        })?;
        stored = new;
    }
    ensure!(!stored.is_empty(), "no entry is left");
    let history = format!(
        "{} of en's entries in {VOCABULARIES} alphabets, each of which expires",
        grouped(entries.len())
    );
    pair.judge(setup, &history, &entries_of(&stored), settled)
}

type Spelled = (Vec<u8>, i64);

/// The entries with their letters replaced, less the few that then equal one of `stored`.
fn respelled(english: &[Entry], stored: &[Spelled], rng: &mut Rng) -> Vec<Spelled> {
    let mut alphabet: Vec<u8> = (0..=u8::MAX).filter(u8::is_ascii_alphanumeric).collect();
    rng.shuffle(&mut alphabet);
    let respell = |&byte: &u8| match byte {
        b'a'..=b'z' => alphabet[usize::from(byte - b'a')],
        _ => byte,
    };
    let taken: HashSet<&Vec<u8>> = stored.iter().map(|(gram, _)| gram).collect();
    let entries = english
        .iter()
        .map(|entry| (entry.gram.iter().map(respell).collect(), entry.count));
    entries.filter(|(gram, _)| !taken.contains(gram)).collect()
}

fn entries_of(spelled: &[Spelled]) -> Vec<Entry<'_>> {
    spelled
        .iter()
        .map(|(gram, count)| Entry {
            gram,
            count: *count,
        })
        .collect()
}
