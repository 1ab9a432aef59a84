//! The server time of NEXT and TOP on the whole corpus.

use anyhow::Result;
use fastrand::Rng;

use crate::measure::{LONG_ROUNDS, in_turns, quantile};
use crate::ranking::{EXAMPLES, Examples, Question, SHOWN, completions_of, like, next_of};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, optional, page};
use crate::sentences::Sentences;
use crate::setup::Setup;
use crate::store::Store;
use crate::subject::Subject;

pub const TARGET_MICROSECONDS: f64 = 300.0;
const LIKE_TARGET_MICROSECONDS: f64 = 100_000.0;
const CONTEXTS: usize = 3000;
/// How often one question is asked for its 99th percentile.
pub const REPEATS: usize = 300;
const LIKE_REPEATS: usize = 11;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "corpus",
        "question",
        "median",
        "99th percentile",
        "the baseline's median",
        "its 99th percentile",
    ]);
    for (subject, examples) in subjects.iter().zip(&EXAMPLES) {
        let text = subject.corpus.text(setup)?;
        let sentences = Sentences::of(&text, subject.corpus.language);
        let mut rng = Rng::with_seed(1);
        let contexts: Vec<String> = (0..CONTEXTS)
            .map(|_| sentences.draw_context(&mut rng))
            .collect();
        time_next(subject, examples, &contexts, &mut table)?;
        time_top(subject, examples, &contexts, &mut table)?;
    }
    let method = format!(
        "Time by the server's clock, between a TIME before the command and one after it, so with any \
         wait for a worker thread. Each question asks for the top {SHOWN}, and is checked against a \
         pass over the file. The {} contexts are one to four tokens from random places in the text, \
         and the prefixes are those cut at a random character. A single question is asked {REPEATS} \
         times, with LIKE {LIKE_REPEATS} times, and NEXT on the baseline {LONG_ROUNDS} times.",
        grouped(CONTEXTS)
    );
    Ok(page("Next words and top grams", &method, &[&table]))
}

fn time_next(
    subject: &Subject,
    examples: &Examples,
    contexts: &[String],
    table: &mut Table,
) -> Result<()> {
    let singles = [examples.commonest_token.to_owned(), String::new()];
    let questions = next_of(&subject.corpus, &[contexts, &singles].concat(), SHOWN)?;
    let (from_text, single_questions) = questions.split_at(contexts.len());
    let (ours, baseline) = (subject.with_tokens()?, subject.baseline()?);
    let name = subject.corpus.language.name;

    let theirs = baseline
        .map(|store| percentiles(store, from_text))
        .transpose()?;
    let theirs = [0, 1].map(|index| theirs.map(|of| of[index]));
    add_row(
        table,
        [name, "NEXT of contexts from the text"],
        percentiles(ours, from_text)?,
        theirs,
        TARGET_MICROSECONDS,
    );
    for (context, question) in singles.iter().zip(single_questions) {
        let theirs = in_turns(
            LONG_ROUNDS,
            baseline.as_slice(),
            || Ok(()),
            |store, ()| question.ask(&store.server),
        )?;
        let label = format!("`NEXT {context:?}`");
        add_row(
            table,
            [name, &label],
            percentiles(ours, [question; REPEATS])?,
            [theirs.first().copied(), None],
            TARGET_MICROSECONDS,
        );
    }
    Ok(())
}

fn time_top(
    subject: &Subject,
    examples: &Examples,
    contexts: &[String],
    table: &mut Table,
) -> Result<()> {
    let (corpus, store) = (&subject.corpus, subject.with_tokens()?);
    let mut row = |label: &str, questions: Vec<&Question>, target| -> Result<()> {
        add_row(
            table,
            [corpus.language.name, label],
            percentiles(store, questions)?,
            [None; 2],
            target,
        );
        Ok(())
    };
    let shown = SHOWN.to_string();
    let commonest = Question::new("TOP", &[&shown], corpus.top(SHOWN, |_| true));
    row("`TOP`", vec![&commonest; REPEATS], TARGET_MICROSECONDS)?;

    let mut sorted = corpus.entries.clone();
    sorted.sort_unstable_by_key(|entry| entry.gram);
    let example = completions_of(&sorted, &[examples.prefix.to_owned()]);
    row(
        &format!("`TOP PREFIX {}`", examples.prefix),
        vec![&example[0]; REPEATS],
        TARGET_MICROSECONDS,
    )?;
    let mut rng = Rng::with_seed(1);
    let cut = |context: &String| {
        context
            .chars()
            .take(rng.usize(1..=context.chars().count()))
            .collect()
    };
    let prefixes: Vec<String> = contexts.iter().map(cut).collect();
    row(
        "TOP of prefixes from the text",
        completions_of(&sorted, &prefixes).iter().collect(),
        TARGET_MICROSECONDS,
    )?;

    let trigrams = corpus.top(SHOWN, |gram| corpus.language.tokens.order(gram) == 3);
    let trigrams = Question::new("TOP", &[&shown, "ORDER", "3"], trigrams);
    row(
        "`TOP ORDER 3`",
        vec![&trigrams; LIKE_REPEATS],
        LIKE_TARGET_MICROSECONDS,
    )?;
    for pattern in examples.patterns {
        row(
            &format!("`TOP LIKE {pattern:?}`"),
            vec![&like(corpus, pattern); LIKE_REPEATS],
            LIKE_TARGET_MICROSECONDS,
        )?;
    }
    Ok(())
}

/// The median and the 99th percentile of the questions' microseconds.
pub fn percentiles<'a>(
    store: &Store,
    questions: impl IntoIterator<Item = &'a Question<'a>>,
) -> Result<[f64; 2]> {
    let times = questions
        .into_iter()
        .map(|question| question.ask(&store.server));
    let mut times = times.collect::<Result<Vec<_>>>()?;
    Ok([0.5, 0.99].map(|share| quantile(&mut times, share)))
}

fn add_row(
    table: &mut Table,
    [corpus, label]: [&str; 2],
    ours: [f64; 2],
    baseline: [Option<f64>; 2],
    target: f64,
) {
    let [median, slow] = ours.map(|of| figure(of, " µs"));
    let [their_median, their_slow] = baseline.map(|of| optional(of, " µs"));
    table.judge(
        &[&corpus, &label, &median, &slow, &their_median, &their_slow],
        slow,
        AtMost(target),
    );
}
