//! The commands that need no argument for each gram, against one big hash.

use anyhow::Result;
use fastrand::Rng;
use redis::cmd;

use crate::corpus::{Language, sample, write_counts};
use crate::measure::{SHORT_ROUNDS, medians, nanoseconds_per};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, page};
use crate::requests::{Reply, Requests};
use crate::sentences::Sentences;
use crate::setup::Setup;
use crate::store::{BATCH, TABLE};
use crate::subject::Subject;

const PYTHON_ENTRIES: usize = 700_000;
const ORDER: usize = 5;
const ROUND_SENTENCES: usize = 500;
const SENTENCES_A_CALL: usize = 4;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table =
        Table::of_targets(&["corpus", "job", "ours, a gram", "one big hash", "speed-up"]);
    for subject in subjects {
        from_python(setup, subject, &mut table)?;
        grams_of_texts(setup, subject, &mut table)?;
    }
    let method = format!(
        "Python is timed by the clock, with hiredis on both sides, and the hash gets 1,000 grams a \
         command. GRAMS is server CPU for the 1..{ORDER}-grams of sentences like SCORE's, \
         {SENTENCES_A_CALL} a call, and HMGET gets the same grams {BATCH} a command: the median of \
         {SHORT_ROUNDS} rounds of {} sentences.",
        grouped(ROUND_SENTENCES)
    );
    Ok(page("Many grams in one argument", &method, &[&table]))
}

fn from_python(setup: &Setup, subject: &Subject, table: &mut Table) -> Result<()> {
    let (scratch, corpus) = (setup.scratch()?, &subject.corpus);
    let path = scratch.path().join("entries");
    let entries = sample(corpus.shuffled(), PYTHON_ENTRIES, &mut Rng::with_seed(1));
    write_counts(&path, entries, b'\t')?;
    let [hash, packed] = [subject.hash()?, subject.with_tokens()?].map(|store| store.server.url());
    let measured = setup.peer(
        "batch_peer.py",
        &[&setup.packages, &hash, &packed, &TABLE, &path],
    )?;
    for (method, command, target) in [
        ("get_many", "HMGET", 4.0),
        ("set_many", "HSET", 3.0),
        ("update", "HSET", 3.0),
    ] {
        table.gain(
            &[
                &corpus.language.name,
                &format!("Python's `{method}` / {command}"),
            ],
            figure(measured.number(method)?, " ns"),
            Some(measured.number(command)?),
            Some(AtLeast(target)),
        );
    }
    Ok(())
}

fn grams_of_texts(setup: &Setup, subject: &Subject, table: &mut Table) -> Result<()> {
    let (language, text) = (subject.corpus.language, subject.corpus.text(setup)?);
    let (sentences, mut rng) = (Sentences::of(&text, language), Rng::with_seed(1));
    let (hash, packed) = (&subject.hash()?.server, &subject.with_tokens()?.server);
    let [ours, theirs] = medians(SHORT_ROUNDS, || {
        let (texts, _) = sentences.draw(ROUND_SENTENCES, &mut rng);
        let spans: Vec<_> = texts.iter().map(|text| spans_of(language, text)).collect();
        let grams: Vec<&String> = spans.iter().flatten().flatten().collect();
        // The hash is timed as it first meets the grams, and its replies then check ours.
        let mut counts: Vec<Option<i64>> = Vec::new();
        let mut pipeline = redis::pipe();
        for batch in grams.chunks(BATCH) {
            pipeline.add_command(cmd("HMGET").arg(TABLE).arg(batch).clone());
        }
        let mut connection = hash.connect()?;
        let theirs = hash.cpu_during(|| {
            counts = pipeline.query::<Vec<Vec<_>>>(&mut connection)?.concat();
            Ok(())
        })?;

        let (mut requests, mut counts) = (Requests::default(), counts.into_iter());
        for (texts, spans) in (texts.chunks(SENTENCES_A_CALL)).zip(spans.chunks(SENTENCES_A_CALL)) {
            requests.command(&["NGRAM.GRAMS", TABLE, &ORDER.to_string()], texts.len());
            requests.expect(Reply::Array(texts.len()));
            for (text, tokens) in texts.iter().zip(spans) {
                requests
                    .bytes(text.as_bytes())
                    .expect(Reply::Array(tokens.len()));
                for token in tokens {
                    requests.expect(Reply::Array(token.len()));
                    for count in counts.by_ref().take(token.len()) {
                        requests.expect(count.map_or(Reply::Nil, Reply::Integer));
                    }
                }
            }
        }
        Ok(
            [packed.replay(&requests)?, theirs]
                .map(|seconds| nanoseconds_per(grams.len(), seconds)),
        )
    })?;
    table.gain(
        &[&language.name, &"GRAMS / HMGET"],
        figure(ours, " ns"),
        Some(theirs),
        Some(AtLeast(3.0)),
    );
    Ok(())
}

/// For each token, the grams that start there.
fn spans_of(language: &Language, text: &str) -> Vec<Vec<String>> {
    let tokens = language.split(text);
    let from = |first: usize| {
        let ends = first + 1..=tokens.len().min(first + ORDER);
        ends.map(|end| tokens[first..end].join(language.joiner()))
            .collect()
    };
    (0..tokens.len()).map(from).collect()
}
