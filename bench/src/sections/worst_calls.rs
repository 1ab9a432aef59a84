//! The CPU time of one COUNT or SCORE, given all that the limits allow.

use anyhow::{Result, ensure};
use fastrand::Rng;
use ngram_store::Tokens;
use ngram_store::limits::{MAX_GRAM_BYTES, MAX_ORDER, MAX_TEXT_TOKENS};
use redis::{Cmd, cmd};

use crate::measure::nanoseconds_per;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::sentences::Sentences;
use crate::server::Server;
use crate::setup::Setup;
use crate::store::{Store, TABLE};
use crate::subject::Subject;

/// The longest words of which `MAX_ORDER` still make a legal gram.
const LONG_WORD_BYTES: usize = (MAX_GRAM_BYTES + 1) / MAX_ORDER - 1;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let len = setup.capped(MAX_TEXT_TOKENS);
    let mut table = Table::new(&[
        "text",
        "order",
        "grams counted",
        "SCORE, unknown text",
        "COUNT",
        "SCORE, known text",
        "the same, VERBOSE",
        "one token more, refused in",
    ]);
    let mut growth =
        Table::of_targets(&["text", "COUNT, a gram, at order 16", "at order 5", "ratio"]);
    let mut rng = Rng::with_seed(1);
    for subject in subjects {
        let language = subject.corpus.language;
        let text = subject.corpus.text(setup)?;
        let sentences = Sentences::of(&text, language);
        let (label, mut costs) = (format!("{}, shuffled", language.name), Vec::new());
        for order in [5, MAX_ORDER] {
            let tokens = sentences.draw_jumble(len, &mut rng);
            let server = &subject.with_tokens()?.server;
            let (row, cost) = measure(server, &label, &tokens, language.joiner(), order)?;
            table.row(row);
            costs.push(cost);
        }
        growth.excess(
            &[&label],
            figure(costs[1], " ns"),
            Some(costs[0]),
            Some(AtMost(2.0)),
        );
    }

    let store = Store::with_tokens(setup, Tokens::Words)?;
    store.server.query::<()>(&count(1, "seed"))?;
    let words: Vec<String> = (0..len)
        .map(|_| (0..LONG_WORD_BYTES).map(|_| rng.alphanumeric()).collect())
        .collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let label = format!("random {LONG_WORD_BYTES}-byte words");
    table.row(measure(&store.server, &label, &words, " ", MAX_ORDER)?.0);

    let method = format!(
        "Server CPU for one call with one text of {} tokens. The text is scored, counted, and \
         scored again. The shuffled texts go to the corpus's full table, where nearly all their \
         longer grams are new; the random words, whose {MAX_ORDER}-grams are as long as a gram may \
         be, go to an empty one.",
        grouped(len)
    );
    Ok(page("The slowest calls", &method, &[&table, &growth]))
}

/// The table's row, and COUNT's nanoseconds a gram.
fn measure(
    server: &Server,
    label: &str,
    tokens: &[&str],
    joiner: &str,
    order: usize,
) -> Result<(Vec<String>, f64)> {
    let (text, len) = (tokens.join(joiner), tokens.len());
    let score = |options: &[&str]| {
        let mut score = cmd("NGRAM.SCORE");
        score.arg((TABLE, "ORDER", order)).arg(options);
        score.arg(("TEXTS", &text));
        score
    };
    let grams: usize = (0..order).map(|shorter| len - shorter).sum();

    let (mut unknown, mut known) = (0.0, 0.0);
    let score_unknown = server.cpu_during(|| {
        (unknown,) = server.query(&score(&[]))?;
        Ok(())
    })?;
    let counting = server.cpu_during(|| {
        let counted: usize = server.query(&count(order, &text))?;
        ensure!(
            counted == grams,
            "{counted} grams counted, expected {grams}"
        );
        Ok(())
    })?;
    let score_known = server.cpu_during(|| {
        (known,) = server.query(&score(&[]))?;
        Ok(())
    })?;
    ensure!(
        known > unknown,
        "counting the text took its score from {unknown} to {known}"
    );
    let verbose = server.cpu_during(|| {
        let scored: Vec<Vec<redis::Value>> = server.query(&score(&["VERBOSE"]))?;
        ensure!(
            scored.concat().len() == len,
            "VERBOSE did not list every token"
        );
        Ok(())
    })?;
    let too_many: Vec<&str> = tokens
        .iter()
        .copied()
        .cycle()
        .take(MAX_TEXT_TOKENS + 1)
        .collect();
    let too_long = count(order, &too_many.join(joiner));
    let refusal = server.cpu_during(|| {
        let error = server.query::<usize>(&too_long).err();
        let message = error.map(|error| error.to_string().replace(',', ""));
        let states_limit = |text: &String| text.contains(&MAX_TEXT_TOKENS.to_string());
        ensure!(
            message.as_ref().is_some_and(states_limit),
            "past the limit, COUNT gave {message:?}"
        );
        Ok(())
    })?;

    let times = [score_unknown, counting, score_known, verbose, refusal];
    let times = times.map(|seconds| figure(seconds * 1e3, " ms").to_string());
    let labels = [label.to_owned(), order.to_string(), grouped(grams)];
    Ok((
        [&labels, &times[..]].concat(),
        nanoseconds_per(grams, counting),
    ))
}

fn count(order: usize, text: &str) -> Cmd {
    let mut count = cmd("NGRAM.COUNT");
    count.arg((TABLE, order, text));
    count
}
