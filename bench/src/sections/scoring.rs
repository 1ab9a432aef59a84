//! SCORE against the baseline and against Python, and how much of it the main thread does.

use std::fs;
use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;
use redis::cmd;

use crate::measure::{SHORT_ROUNDS, in_turns, nanoseconds_per, timed};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, optional, page};
use crate::sentences::Sentences;
use crate::server::Server;
use crate::setup::Setup;
use crate::store::TABLE;
use crate::subject::Subject;

pub const SENTENCES_A_CALL: usize = 100;
/// Sentences in one short measurement.
pub const ROUND_SENTENCES: usize = 1000;
const PYTHON_SENTENCES: usize = 3000;
const CLIENTS: usize = 4;
const CLIENT_SENTENCES: usize = 3000;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut cost = Table::of_targets(&["corpus", "SCORE, a token", "the baseline", "gain"]);
    let mut python = Table::of_targets(&[
        "corpus",
        "tokens a sentence",
        "sentences a call",
        "SCORE, a sentence",
        "Python and HMGET",
        "speed-up",
    ]);
    let mut shares = Table::new(&[
        "corpus",
        "sentences a call",
        "the main thread's share",
        "the baseline's",
        "sentences a second",
        "the baseline's",
    ]);
    for subject in subjects {
        let text = subject.corpus.text(setup)?;
        let sentences = Sentences::of(&text, subject.corpus.language);
        against_baseline(subject, &sentences, &mut cost)?;
        against_python(setup, subject, &sentences, &mut python)?;
        main_thread_share(subject, &sentences, &mut shares)?;
    }
    let method = format!(
        "Sentences are drawn from the text; in every other one a fifth of the tokens are swapped, so \
         that scores back off. Every peer's scores must agree with ours to 1e-9. The first table is \
         the CPU time of all the server's threads, at {SENTENCES_A_CALL} sentences a call: the median \
         of {SHORT_ROUNDS} rounds of {}. The second is wall time from Python, whose own scorer fetches \
         a sentence's grams from one big hash with one HMGET. In the third, {CLIENTS} clients score at \
         once, and the share is of the server's CPU time.",
        grouped(ROUND_SENTENCES)
    );
    Ok(page("Scoring", &method, &[&cost, &python, &shares]))
}

fn against_baseline(subject: &Subject, sentences: &Sentences, table: &mut Table) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let stores = subject.both_builds()?;
    let costs = in_turns(
        SHORT_ROUNDS,
        &stores,
        || Ok(sentences.draw(ROUND_SENTENCES, &mut rng)),
        |store, (texts, tokens)| {
            let seconds = store
                .server
                .cpu_during(|| score(&store.server, texts, SENTENCES_A_CALL).map(drop))?;
            Ok(nanoseconds_per(*tokens, seconds))
        },
    )?;
    if let [ours, baseline] = stores[..] {
        let (texts, _) = sentences.draw(ROUND_SENTENCES, &mut rng);
        let [ours, theirs] =
            [ours, baseline].map(|store| score(&store.server, &texts, SENTENCES_A_CALL));
        for ((text, ours), theirs) in texts.iter().zip(ours?).zip(theirs?) {
            ensure!(
                (ours - theirs).abs() <= 1e-9 * theirs.abs().max(1.0),
                "{text:?} scores {ours}, and {theirs} on the baseline"
            );
        }
    }
    table.gain(
        &[&subject.corpus.language.name],
        figure(costs[0], " ns"),
        costs.get(1).copied(),
        Some(AtLeast(1.0)),
    );
    Ok(())
}

fn against_python(
    setup: &Setup,
    subject: &Subject,
    sentences: &Sentences,
    table: &mut Table,
) -> Result<()> {
    let (corpus, language) = (&subject.corpus, subject.corpus.language);
    let (texts, token_count) = sentences.draw(PYTHON_SENTENCES, &mut Rng::with_seed(2));
    let scratch = setup.scratch()?;
    let path = scratch.path().join("sentences");
    fs::write(&path, texts.join("\n"))?;

    let unigrams = (corpus.entries.iter()).filter(|entry| language.tokens.order(entry.gram) == 1);
    let total = unigrams.map(|entry| entry.count).sum::<i64>().to_string();
    let (hash, packed) = (
        subject.hash()?.server.url(),
        subject.with_tokens()?.server.url(),
    );
    let tokens = language.tokens.name();
    let measured = setup.peer(
        "score_peer.py",
        &[&hash, &packed, &TABLE, &path, &tokens, &total],
    )?;

    let length = figure(token_count as f64 / PYTHON_SENTENCES as f64, "");
    let microseconds = |way| measured.number(way).map(|rate| 1e6 / rate);
    for (way, a_call, target) in [
        ("single", 1.0, None),
        (
            "batched",
            measured.number("sentences_a_call")?,
            Some(AtLeast(10.0)),
        ),
    ] {
        let ours = figure(microseconds(way)?, " µs");
        table.gain(
            &[&language.name, &length, &a_call],
            ours,
            Some(microseconds("hash")?),
            target,
        );
    }
    Ok(())
}

fn main_thread_share(subject: &Subject, sentences: &Sentences, table: &mut Table) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    for a_call in [1, SENTENCES_A_CALL, 10 * SENTENCES_A_CALL] {
        let (texts, _) = sentences.draw(CLIENTS * CLIENT_SENTENCES, &mut rng);
        let (mut shares, mut rates) = (Vec::new(), Vec::new());
        for store in subject.both_builds()? {
            let server = &store.server;
            let mut main_thread = 0.0;
            let (all_threads, seconds) = timed(|| {
                server.cpu_during(|| {
                    main_thread =
                        server.main_thread_cpu_during(|| score_at_once(server, &texts, a_call))?;
                    Ok(())
                })
            })?;
            shares.push(100.0 * main_thread / all_threads);
            rates.push(texts.len() as f64 / seconds);
        }
        let cells = [(shares, "%"), (rates, "")]
            .map(|(values, unit)| [0, 1].map(|build| optional(values.get(build).copied(), unit)));
        let labels = [subject.corpus.language.name.to_owned(), grouped(a_call)];
        table.row(labels.iter().chain(cells.as_flattened()));
    }
    Ok(())
}

fn score_at_once(server: &Server, texts: &[String], a_call: usize) -> Result<()> {
    thread::scope(|scope| {
        let clients: Vec<_> = (texts.chunks(CLIENT_SENTENCES))
            .map(|texts| scope.spawn(move || score(server, texts, a_call)))
            .collect();
        clients
            .into_iter()
            .try_for_each(|client| client.join().expect("no client panics").map(drop))
    })
}

/// The scores of the texts, from a client of its own that waits for each reply.
fn score(server: &Server, texts: &[String], a_call: usize) -> Result<Vec<f64>> {
    let (mut client, mut scores) = (server.connect()?, Vec::new());
    for call in texts.chunks(a_call) {
        scores.extend(
            cmd("NGRAM.SCORE")
                .arg((TABLE, "ORDER", 5, "UNSEEN", -12, "TEXTS"))
                .arg(call)
                .query::<Vec<f64>>(&mut client)?,
        );
    }
    ensure!(
        scores.len() == texts.len(),
        "{} scores for {} texts",
        scores.len(),
        texts.len()
    );
    Ok(scores)
}
