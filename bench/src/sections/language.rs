//! SCORE against the same scoring in Python, and the latency of NEXT.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;

use anyhow::{Result, ensure};
use fastrand::Rng;
use redis::cmd;

use crate::corpus::Corpus;
use crate::measure::{SHORT_ROUNDS, medians, quantile, timed};
use crate::report::Target::{AtLeast, Under};
use crate::report::{Table, figure, grouped, page, ratio};
use crate::setup::Setup;
use crate::store::{Store, TABLE};
use crate::subject::Subject;

const SENTENCES: usize = 4500;
const CONTEXTS: usize = 5000;
/// NEXT's default.
const TOP: usize = 10;

type Continuations = Vec<(String, i64)>;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut scores = Table::of_targets(&[
        "corpus",
        "tokens a sentence",
        "sentences a call",
        "SCORE, sentences a second",
        "Python and HMGET",
        "speed-up",
    ]);
    let mut next = Table::of_targets(&["corpus", "context", "NEXT", "PING"]);
    for subject in subjects {
        let corpus = &subject.corpus;
        let text = corpus.text(setup)?;
        let sentences = sentences(corpus, &text);
        score(setup, subject, &sentences, &mut scores)?;
        time_next(corpus, subject.with_tokens()?, &sentences, &mut next)?;
    }
    let method = format!(
        "Both scorers are called from Python, taking turns, and their scores must agree to 1e-9. \
         The peer fetches a sentence's grams from one big hash with one HMGET. Sentences are drawn \
         from the text; in every other one a fifth of the tokens are swapped, so that scores back \
         off. NEXT is a round trip from Rust on loopback, for the top {TOP}, checked against a pass \
         over the file. Its {} contexts are one to four tokens from random places in the text.",
        grouped(CONTEXTS)
    );
    Ok(page("Scoring and next words", &method, &[&scores, &next]))
}

/// The tokens of each sentence. zh's lines are paragraphs, and en has no punctuation left.
fn sentences<'t>(corpus: &Corpus, text: &'t str) -> Vec<Vec<&'t str>> {
    let sentences = text
        .lines()
        .flat_map(|line| line.split_inclusive(['。', '！', '？']));
    sentences.map(|line| corpus.language.split(line)).collect()
}

fn score(setup: &Setup, subject: &Subject, all: &[Vec<&str>], table: &mut Table) -> Result<()> {
    let (corpus, language) = (&subject.corpus, subject.corpus.language);
    let mut rng = Rng::with_seed(1);
    let (mut lines, mut token_count) = (String::new(), 0);
    for _ in 0..SENTENCES {
        let mut tokens = all[rng.usize(..all.len())].clone();
        let len = tokens.len();
        let swaps = if rng.bool() { len.div_ceil(10) } else { 0 };
        for _ in 0..swaps {
            tokens.swap(rng.usize(..len), rng.usize(..len));
        }
        token_count += len;
        lines += &(tokens.join(language.joiner()) + "\n");
    }
    let scratch = setup.scratch()?;
    let path = scratch.path().join("sentences");
    fs::write(&path, lines)?;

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

    let length = figure(token_count as f64 / SENTENCES as f64, "");
    let theirs = measured.number("hash")?;
    for (way, a_call) in [
        ("single", 1.0),
        ("batched", measured.number("sentences_a_call")?),
    ] {
        let ours = measured.number(way)?;
        let gain = ratio(ours, theirs);
        let (ours, theirs) = (figure(ours, ""), figure(theirs, ""));
        table.judge(
            &[&language.name, &length, &a_call, &ours, &theirs, &gain],
            gain,
            AtLeast(10.0),
        );
    }
    Ok(())
}

fn time_next(corpus: &Corpus, store: &Store, all: &[Vec<&str>], table: &mut Table) -> Result<()> {
    let language = corpus.language;
    let mut rng = Rng::with_seed(1);
    let tokens_before: Vec<usize> = (all.iter())
        .scan(0, |sum, tokens| {
            Some(std::mem::replace(sum, *sum + tokens.len()))
        })
        .collect();
    let token_count: usize = all.iter().map(Vec::len).sum();
    let mut draw = || {
        let place = rng.usize(..token_count);
        let sentence = tokens_before.partition_point(|&before| before <= place) - 1;
        let rest = &all[sentence][place - tokens_before[sentence]..];
        rest[..rng.usize(1..=4).min(rest.len())].join(language.joiner())
    };
    let contexts: Vec<String> = (0..CONTEXTS).map(|_| draw()).collect();
    let commonest = language.commonest_token;
    let asked = contexts.iter().map(String::as_str).chain([commonest]);
    let expected = brute_force(corpus, asked)?;

    let mut client = store.server.connect()?;
    let mut microseconds = |context: &str| -> Result<[f64; 2]> {
        let mut next = cmd("NGRAM.NEXT");
        next.arg(TABLE).arg(context);
        let (reply, seconds) = timed(|| Ok(next.query::<Vec<redis::Value>>(&mut client)?))?;
        let found = reply.into_iter().map(redis::from_redis_value);
        let (found, expected) = (
            found.collect::<Result<Continuations, _>>()?,
            &expected[context],
        );
        ensure!(
            found == *expected,
            "NEXT {context:?} gave {found:?}, expected {expected:?}"
        );
        let ((), ping) = timed(|| Ok(cmd("PING").exec(&mut client)?))?;
        Ok([seconds * 1e6, ping * 1e6])
    };
    let (mut nexts, mut pings) = (Vec::new(), Vec::new());
    for context in &contexts {
        let [next, ping] = microseconds(context)?;
        nexts.push(next);
        pings.push(ping);
    }
    for (label, share, target) in [
        ("from the text, median", 0.5, Some(Under(100.0))),
        ("from the text, 99th percentile", 0.99, None),
    ] {
        let [next, ping] = [&mut nexts, &mut pings].map(|of| figure(quantile(of, share), " µs"));
        table.judge_if(&[&language.name, &label, &next, &ping], next, target);
    }
    let [next, ping] = medians(SHORT_ROUNDS, || microseconds(commonest))?;
    let (next, ping) = (figure(next / 1e3, " ms"), figure(ping, " µs"));
    let label = format!("`{commonest}`");
    table.judge(&[&language.name, &label, &next, &ping], next, Under(10.0));
    Ok(())
}

/// What NEXT must answer for each context.
fn brute_force<'c>(
    corpus: &Corpus,
    contexts: impl Iterator<Item = &'c str>,
) -> Result<HashMap<&'c str, Continuations>> {
    let mut answers: HashMap<_, Continuations> = contexts.map(|of| (of, Vec::new())).collect();
    for entry in &corpus.entries {
        let (context, token) = corpus.language.split_last(str::from_utf8(entry.gram)?);
        if let Some(continuations) = answers.get_mut(context) {
            continuations.push((token.to_owned(), entry.count));
        }
    }
    for continuations in answers.values_mut() {
        continuations.sort_by_cached_key(|(token, count)| (Reverse(*count), token.clone()));
        continuations.truncate(TOP);
    }
    Ok(answers)
}
