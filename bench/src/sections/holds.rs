//! How long the largest reads, and COPY, keep the main thread from other clients.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use ngram_store::limits::{MAX_ORDER, MAX_TEXT_TOKENS, MAX_VALUE_BYTES};
use redis::{Value, cmd};

use super::questions::{REPEATS, TARGET_MICROSECONDS, percentiles};
use crate::corpus::{parse_counts, ranked};
use crate::measure::{LONG_ROUNDS, medians, timed, watched};
use crate::ranking::{EXAMPLES, Examples, Question, SHOWN, like, next_of, unigram_lines};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, optional, page};
use crate::requests::{Reply, Requests};
use crate::sentences::Sentences;
use crate::setup::Setup;
use crate::store::{Scheme, Store, TABLE};
use crate::subject::Subject;

const TARGET_MS: f64 = 5.0;
/// The most that TOP and SCAN can be asked for.
const MOST_ENTRIES: usize = 100_000;
const UNIGRAMS: usize = 5_000_000;
const LARGE_VALUES: usize = 25_000;

/// The table of results, and the stores that its next rows are measured on.
struct Holds<'a> {
    table: &'a mut Table,
    name: &'a str,
    ours: &'a Store,
    baseline: Option<&'a Store>,
}

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "table",
        "command",
        "takes",
        "main thread's CPU",
        "holds the server",
        "on the baseline",
    ]);
    let mut autocomplete = Table::of_targets(&[
        "table",
        "question",
        "median",
        "99th percentile",
        "the baseline, once",
    ]);
    for (subject, examples) in subjects.iter().zip(&EXAMPLES) {
        on_corpus(setup, subject, examples, &mut table)?;
    }
    on_unigrams(setup, &mut table, &mut autocomplete)?;
    on_large_values(setup, &mut table)?;
    let method = format!(
        "A hold is the longest wait of a second client that sends PING during one command, so it \
         includes waits for a free core. Ours is the median of {LONG_ROUNDS} runs, or one if it \
         takes over a second, and the baseline's is one. The main thread's CPU is for the whole command, writing the reply included, \
         which the server does in many short turns. The unigrams are made-up words, whose counts follow Zipf's law."
    );
    Ok(page(
        "Holding the server",
        &method,
        &[&table, &autocomplete],
    ))
}

fn on_corpus(
    setup: &Setup,
    subject: &Subject,
    examples: &Examples,
    table: &mut Table,
) -> Result<()> {
    let (corpus, language) = (&subject.corpus, subject.corpus.language);
    let mut holds = Holds {
        table,
        name: language.name,
        ours: subject.with_tokens()?,
        baseline: subject.baseline()?,
    };
    holds.measure("none, for 0.1 s", |_| {
        sleep(Duration::from_millis(100));
        Ok(())
    })?;

    let contexts = [examples.commonest_token.to_owned(), String::new()];
    for (context, question) in contexts.iter().zip(next_of(corpus, &contexts, 0)?) {
        holds.replay(&format!("`NEXT {context:?} TOP 0`"), &question.encode())?;
    }
    holds.measure(&format!("`SCAN COUNT {MOST_ENTRIES}`"), scan)?;
    holds.measure("`SCANDUMP`", |store| {
        let (cursor, _): (Vec<u8>, Vec<u8>) =
            store.server.query(cmd("NGRAM.SCANDUMP").arg((TABLE, 0)))?;
        // Its snapshot would put off the table's compaction in later sections. The baseline has none.
        let _ = store
            .server
            .query::<Value>(cmd("NGRAM.SCANDUMP").arg((TABLE, cursor, "RELEASE")));
        Ok(())
    })?;

    let asked = &corpus.shuffled()[..setup.capped(MOST_ENTRIES / 10)];
    let mut read = Requests::default();
    read.command(&["NGRAM.MGET", TABLE], asked.len())
        .expect(Reply::Array(asked.len()));
    for entry in asked {
        read.bytes(entry.gram).expect(Reply::Integer(entry.count));
    }
    holds.replay(&format!("`MGET` of {} grams", grouped(asked.len())), &read)?;

    let text = corpus.text(setup)?;
    let jumble =
        Sentences::of(&text, language).draw_jumble(MAX_TEXT_TOKENS, &mut Rng::with_seed(1));
    let mut score = cmd("NGRAM.SCORE");
    score.arg((
        TABLE,
        "ORDER",
        MAX_ORDER,
        "VERBOSE",
        "TEXTS",
        jumble.join(language.joiner()),
    ));
    holds.measure(
        &format!(
            "`SCORE ORDER {MAX_ORDER} VERBOSE` of {} tokens",
            grouped(jumble.len())
        ),
        |store| {
            let scored: Vec<Vec<Value>> = store.server.query(&score)?;
            ensure!(
                scored.iter().map(Vec::len).eq([jumble.len()]),
                "VERBOSE did not list every token"
            );
            Ok(())
        },
    )?;

    holds.measure("`COPY`", |store| {
        let copied: bool = store.server.query(cmd("COPY").arg((TABLE, "copy")))?;
        ensure!(copied, "COPY copied nothing");
        store.server.query(cmd("UNLINK").arg("copy"))
    })?;

    let most = MOST_ENTRIES.to_string();
    let top = Question::new("TOP", &[&most], corpus.top(MOST_ENTRIES, |_| true));
    holds.replay(&format!("`TOP {most}`"), &top.encode())?;
    let pattern = examples.patterns[0];
    holds.replay(
        &format!("`TOP {SHOWN} LIKE {pattern:?}`"),
        &like(corpus, pattern).encode(),
    )
}

fn on_unigrams(setup: &Setup, table: &mut Table, autocomplete: &mut Table) -> Result<()> {
    let lines = unigram_lines(setup.capped(UNIGRAMS));
    let entries = ranked(
        parse_counts(&lines, b'\t').collect::<Result<_>>()?,
        usize::MAX,
    );
    let (ours, baseline) = setup.both_builds_at_once(|setup| {
        Ok(Store::loaded(setup, &entries, &["--tokens", "words"])?.0)
    })?;
    let name = format!("{} unigrams", grouped(entries.len()));

    let first = Question::new("NEXT", &[""], entries[..SHOWN].to_vec());
    let [median, slow] = percentiles(&ours, [&first; REPEATS])?.map(|of| figure(of, " µs"));
    let theirs = baseline
        .as_ref()
        .map(|store| first.ask(&store.server))
        .transpose()?;
    autocomplete.judge(
        &[
            &name,
            &"`NEXT \"\"`",
            &median,
            &slow,
            &optional(theirs, " µs"),
        ],
        slow,
        AtMost(TARGET_MICROSECONDS),
    );

    let all = Question::new("NEXT", &["", "TOP", "0"], entries).encode();
    Holds {
        table,
        name: &name,
        ours: &ours,
        baseline: baseline.as_ref(),
    }
    .replay("`NEXT \"\" TOP 0`", &all)
}

fn on_large_values(setup: &Setup, table: &mut Table) -> Result<()> {
    let mut writes = Requests::default();
    writes
        .command(&["NGRAM.CREATE", TABLE, "VALUES", "BYTES"], 0)
        .expect(Reply::Ok);
    let (mut rng, mut value) = (Rng::with_seed(1), [0; MAX_VALUE_BYTES]);
    let len = setup.capped(LARGE_VALUES);
    for number in 0..len {
        rng.fill(&mut value);
        writes
            .command(&["NGRAM.SET", TABLE, &number.to_string()], 1)
            .bytes(&value)
            .expect(Reply::Ok);
    }
    let (ours, baseline) = setup.both_builds(|setup| {
        let store = Store::empty(setup, Scheme::Table)?;
        store.server.replay(&writes)?;
        Ok(store)
    })?;
    let name = format!("{} values of 4 KB", grouped(len));
    Holds {
        table,
        name: &name,
        ours: &ours,
        baseline: baseline.as_ref(),
    }
    .measure(&format!("`SCAN COUNT {MOST_ENTRIES}`"), scan)
}

fn scan(store: &Store) -> Result<()> {
    let (_, page): (Value, Vec<Value>) =
        store
            .server
            .query(cmd("NGRAM.SCAN").arg((TABLE, 0, "COUNT", MOST_ENTRIES)))?;
    ensure!(!page.is_empty(), "SCAN gave an empty page");
    Ok(())
}

impl Holds<'_> {
    fn replay(&mut self, label: &str, requests: &Requests) -> Result<()> {
        self.measure(label, |store| store.server.replay(requests).map(drop))
    }

    fn measure(&mut self, label: &str, work: impl Fn(&Store) -> Result<()>) -> Result<()> {
        let once = |store: &Store| -> Result<[f64; 2]> {
            let (((), seconds), hold) = watched(store.server.connect()?, || timed(|| work(store)))?;
            Ok([seconds * 1e3, hold])
        };
        let server = &self.ours.server;
        let (cpu, seconds) = timed(|| server.main_thread_cpu_during(|| work(self.ours)))?;
        let rounds = if seconds < 1.0 { LONG_ROUNDS } else { 1 };
        let [takes, hold] = medians(rounds, || once(self.ours))?.map(|of| figure(of, " ms"));
        let cpu = figure(cpu * 1e3, " ms");
        let baseline = self.baseline.map(once).transpose()?;
        let baseline = optional(baseline.map(|[_, hold]| hold), " ms");
        self.table.judge(
            &[&self.name, &label, &takes, &cpu, &hold, &baseline],
            hold,
            AtMost(TARGET_MS),
        );
        Ok(())
    }
}
