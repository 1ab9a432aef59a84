//! Generated tables of up to a billion entries: load, lookups, save, reload and drop.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use redis::cmd;

use super::load::{RECIPE_LINES, recipe_rate};
use super::size::BASELINE_ALLOWANCE;
use crate::corpus::{Entry, parse_counts};
use crate::measure::{
    ROUND_ENTRIES, SHORT_ROUNDS, medians, nanoseconds_per, timed, wait_until, watched,
};
use crate::readonly::fst_bytes;
use crate::report::Target::{AtMost, Under};
use crate::report::{Report, Table, figure, grouped, page, ratio};
use crate::requests::{Reply, Requests};
use crate::server::PATIENCE;
use crate::setup::Setup;
use crate::store::{BATCH, Scheme, Store, TABLE};
use crate::synthetic::{Generator, SEED};

/// The size at which the peers are measured: one big hash of a billion would not fit in memory.
const PEER_ENTRIES: u64 = 10_000_000;
/// What the recipe is known for loading, in 36 minutes.
const RECIPE_ENTRIES: u64 = 90_000_000;
const CHECKED_ENTRIES: usize = 1_000_000;
const BILLION: u64 = 1_000_000_000;
const PAUSE_TARGET_MS: f64 = 20.0;

/// A table of generated entries.
struct Loaded {
    store: Store,
    generator: Generator,
    entries: u64,
    total: u64,
    seconds: f64,
    pause: f64,
}

pub fn run(setup: &Setup, report: &Report) -> Result<String> {
    let steps: BTreeSet<u64> = setup
        .scale
        .iter()
        .map(|&of| setup.capped(of as usize) as u64)
        .collect();
    let largest = *steps.last().context("no size to load")?;
    let peers = Peers::measure(setup, largest.min(PEER_ENTRIES))?;
    report.publish("scale-entries", &peers.description)?;

    let mut sizes = Table::new(&[
        "entries",
        "load",
        "entries a second",
        "bytes an entry",
        "RSS an entry",
        "MGET",
        "HMGET on the smallest",
        "worst pause",
        "that of an idle server",
    ]);
    let mut targets = Table::of_targets(&["entries", "figure", "measured"]);
    for entries in steps {
        eprintln!("Loading {} entries", grouped(entries));
        let idle = peers.hash.server.connect()?;
        let (loaded, idle_pause) = watched(idle, || Loaded::new(setup, entries))?;
        loaded.check()?;
        let mut rng = Rng::with_seed(1);
        let [ours, theirs] = medians(SHORT_ROUNDS, || {
            Ok([
                read_sample(&loaded.store, &loaded.generator, entries, &mut rng)?,
                read_sample(&peers.hash, &peers.generator, peers.entries, &mut rng)?,
            ])
        })?;
        let memory = loaded.store.server.growth_per(entries as usize)?;
        let (size, rate) = (grouped(entries), entries as f64 / loaded.seconds);
        let (time, pause) = (figure(loaded.seconds, " s"), figure(loaded.pause, " ms"));
        let figures = [
            time,
            figure(rate, ""),
            figure(memory.used, ""),
            figure(memory.resident, ""),
            figure(ours, " ns"),
            figure(theirs, " ns"),
            pause,
            figure(idle_pause, " ms"),
        ];
        sizes.row(
            [size.clone()]
                .into_iter()
                .chain(figures.map(|of| of.to_string())),
        );
        // A later failure must not cost the figures of a long load.
        report.publish("scale-loads", &sizes.to_string())?;

        if entries == RECIPE_ENTRIES {
            targets.judge(&[&size, &"load time", &time], time, Under(60.0));
        }
        if entries == RECIPE_ENTRIES || entries == largest {
            let gain = ratio(rate, peers.recipe_rate);
            let label = "load speed against the recipe's script";
            targets.show(&[&size, &label, &gain]);
        }
        if entries == largest {
            for (label, bytes) in [("`used_memory`", memory.used), ("RSS", memory.resident)] {
                let gigabytes = figure(bytes * entries as f64 / 1e9, " GB");
                let target = (entries == BILLION && label != "RSS").then_some(AtMost(4.0));
                targets.judge_if(&[&size, &label, &gigabytes], gigabytes, target);
            }
            let label = "worst pause while it grew";
            targets.judge(&[&size, &label, &pause], pause, AtMost(PAUSE_TARGET_MS));
            loaded.save_reload_and_drop(setup, &mut targets)?;
        }
    }
    let method = format!(
        "Each table is generated straight into `ngram load -`, with the generator, the loader and \
         the server on one machine; a load is wall time from start to exit. The table's entries and \
         total must equal the generator's. Lookups are server CPU an entry, {BATCH} a command, \
         uniformly random, with every count checked: the median of {SHORT_ROUNDS} rounds of {}, in \
         turns with one big hash of {} entries. A pause is the longest wait of a second client that \
         sends PING. It includes waits for a free core and stalls of the whole machine, which the \
         same client of an idle server shows over the same time. A GB is 10^9 bytes.",
        grouped(ROUND_ENTRIES),
        grouped(peers.entries)
    );
    Ok(page("Scale", &method, &[&sizes, &targets]))
}

impl Loaded {
    fn new(setup: &Setup, entries: u64) -> Result<Self> {
        let generator = Generator::new(entries, SEED);
        let store = Store::empty(setup, Scheme::Table)?;
        let load = || {
            let mut command = setup.tool(&store.server, "load");
            command.arg("-").stdin(Stdio::piped()).stdout(io::stderr());
            let mut loader = command.spawn().context("cannot run the loader")?;
            let streamed = generator.stream(loader.stdin.take().expect("it is piped"));
            let status = loader.wait()?;
            ensure!(status.success(), "the loader failed ({status})");
            Ok(streamed?)
        };
        let ((total, seconds), pause) = watched(store.server.connect()?, || timed(load))?;
        Ok(Self {
            store,
            generator,
            entries,
            total,
            seconds,
            pause,
        })
    }

    /// Checks the tallies, a sample of the entries, and that grams beside those are absent.
    fn check(&self) -> Result<()> {
        self.store.check_len(self.entries)?;
        let (found, expected) = (self.store.table_info::<u64>("total")?, self.total);
        ensure!(
            found == expected,
            "the total is {found}, expected {expected}"
        );

        let mut rng = Rng::with_seed(2);
        let numbers = (0..CHECKED_ENTRIES).map(|_| rng.u64(..self.entries));
        let lines = self.generator.lines(numbers);
        let sample = entries_of(&lines)?;
        self.store.read(&sample)?;
        let mut absent = Requests::default();
        for entry in &sample[..ROUND_ENTRIES] {
            // No generated word has a digit.
            Scheme::Table.address(&mut absent, "GET", &[entry.gram, b"0"].concat(), 0);
            absent.expect(Reply::Nil);
        }
        self.store.server.replay(&absent).map(drop)
    }

    fn save_reload_and_drop(mut self, setup: &Setup, table: &mut Table) -> Result<()> {
        let size = grouped(self.entries);
        let server = &self.store.server;
        let (((), save_seconds), save_pause) =
            watched(server.connect()?, || timed(|| server.save()))?;
        let rdb_bytes = fs::metadata(server.rdb_path())?.len() as f64;
        let reload_seconds;
        (self.store, reload_seconds) = self.store.reloaded(setup)?;
        self.check()?;

        let server = &self.store.server;
        let reloaded = server.growth_per(1)?.used;
        let drop_table = || {
            let dropped: bool = server.query(cmd("NGRAM.DROP").arg(TABLE))?;
            ensure!(dropped, "NGRAM.DROP found no table");
            wait_until("freeing the table", PATIENCE, || {
                Ok(server.info::<u64>("lazyfree_pending_objects")? == 0)
            })
        };
        let (((), drop_seconds), drop_pause) = watched(server.connect()?, || timed(drop_table))?;
        let left = server.growth_per(1)?.used;

        for (label, measured) in [
            ("BGSAVE", figure(save_seconds, " s")),
            (
                "worst pause of BGSAVE, which forks",
                figure(save_pause, " ms"),
            ),
            ("RDB file", figure(rdb_bytes / 1e9, " GB")),
            (
                "`used_memory` after the reload",
                figure(reloaded / 1e9, " GB"),
            ),
            ("reload, then checked again", figure(reload_seconds, " s")),
            ("DROP, until all is freed", figure(drop_seconds, " s")),
            ("`used_memory` after DROP", figure(left / 1e6, " MB")),
        ] {
            table.show(&[&size, &label, &measured]);
        }
        let (label, pause) = (
            "worst pause while it was dropped",
            figure(drop_pause, " ms"),
        );
        table.judge(&[&size, &label, &pause], pause, AtMost(PAUSE_TARGET_MS));
        Ok(())
    }
}

/// The other stores' figures on generated entries, and what those entries look like.
struct Peers {
    hash: Store,
    generator: Generator,
    entries: u64,
    recipe_rate: f64,
    description: String,
}

impl Peers {
    fn measure(setup: &Setup, len: u64) -> Result<Self> {
        let generator = Generator::new(len, SEED);
        let (_, seconds) = timed(|| Ok(generator.stream(io::sink())?))?;
        let mut lines = Vec::new();
        generator.stream(&mut lines)?;
        let entries = entries_of(&lines)?;
        let recipe_rate = recipe_rate(setup, &entries, b'\t', len)?;
        let hash = Store::filled(setup, Scheme::BigHash, &entries)?;

        let mean =
            |of: fn(&Entry) -> usize| entries.iter().map(of).sum::<usize>() as f64 / len as f64;
        let mut table = Table::new(&["figure", "measured"]);
        for (label, measured) in [
            (
                "mean length of a gram",
                figure(mean(|of| of.gram.len()), " B"),
            ),
            (
                "counts that are 1",
                figure(100.0 * mean(|of| (of.count == 1).into()), "%"),
            ),
            (
                "an entry in a read-only `fst`",
                figure(fst_bytes(&entries)?, " B"),
            ),
            (
                "an entry in one big hash",
                figure(hash.server.growth_per(entries.len())?.used, " B"),
            ),
            (
                "the recipe's script, entries a second",
                figure(recipe_rate, ""),
            ),
            (
                "generating a line",
                figure(nanoseconds_per(entries.len(), seconds), " ns"),
            ),
        ] {
            table.row([label.to_owned(), measured.to_string()]);
        }
        let (ours, baseline) = setup
            .both_builds_at_once(|setup| Store::loaded(setup, &entries, &[])?.0.bytes_an_entry())?;
        let mut sizes = Table::of_targets(&["bytes an entry", "the baseline", "ratio"]);
        sizes.excess(
            &[],
            figure(ours, ""),
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
        let method = format!(
            "The generator makes word 1..5-gram counts from a seed, unsorted and without repeats. \
             Made-up words follow Zipf's law, contexts have continuations by Heaps' law, and every \
             gram's prefix is an entry. These figures are for {} entries; the recipe's script loads \
             the first {}.",
            grouped(len),
            grouped(entries.len().min(RECIPE_LINES))
        );
        Ok(Self {
            hash,
            generator,
            entries: len,
            recipe_rate,
            description: page("Generated entries", &method, &[&table, &sizes]),
        })
    }
}

/// Reads random entries out of the generator's `entries`, and returns the nanoseconds for each.
fn read_sample(store: &Store, generator: &Generator, entries: u64, rng: &mut Rng) -> Result<f64> {
    let lines = generator.lines((0..ROUND_ENTRIES).map(|_| rng.u64(..entries)));
    store.read(&entries_of(&lines)?)
}

fn entries_of(lines: &[u8]) -> Result<Vec<Entry<'_>>> {
    parse_counts(lines, b'\t').collect()
}
