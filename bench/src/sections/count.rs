//! `ngram count` against the Python Counter that built the corpora.

use std::fs;

use anyhow::Result;

use crate::corpus::{first_lines, parse_counts, read};
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::Store;
use crate::subject::Subject;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "corpus",
        "text",
        "entries",
        "peer",
        "`ngram count`",
        "the peer",
        "speed-up",
    ]);
    for Subject { corpus, .. } in subjects {
        let language = corpus.language;
        let tokens = language.tokens.name();
        let scratch = setup.scratch()?;
        let [text_path, counts_path] = ["text", "counts"].map(|name| scratch.path().join(name));
        let count = |setup: &Setup| {
            Store::from_tool(
                setup,
                "count",
                &text_path,
                &["--order", "5", "--tokens", tokens],
            )
        };
        let text = corpus.text(setup)?;

        fs::write(&text_path, &text)?;
        let ((ours, seconds), baseline) = setup.both_builds(count)?;
        // On a quick look the text and the count file are cut at different places.
        if setup.entries.is_none() {
            ours.check_sample(&corpus.entries)?;
        }
        let (entries, baseline) = (grouped(ours.len()?), baseline.map(|(_, seconds)| seconds));
        table.gain(
            &[&language.name, &"all", &entries, &"the baseline"],
            figure(seconds, " s"),
            baseline,
            None,
        );

        fs::write(&text_path, first_lines(&text, text.len() / setup.parts))?;
        let measured = setup.peer("counter_peer.py", &[&text_path, &tokens, &counts_path])?;
        let counts = read(&counts_path)?;
        let entries = parse_counts(&counts, language.separator).collect::<Result<Vec<_>>>()?;
        let (ours, seconds) = count(setup)?;
        ours.check_equals(&entries)?;
        let (part, entries) = (
            format!("the first 1/{}", setup.parts),
            grouped(entries.len()),
        );
        table.gain(
            &[&language.name, &part, &entries, &"Python's Counter"],
            figure(seconds, " s"),
            Some(measured.number("seconds")?),
            None,
        );
    }
    let method = "Wall time of one run, from running text to every 1..5-gram's count: in the server for \
        `ngram count`, and in a file for the Counter of `bench/make-corpora`, whose counts ours must \
        equal. A Counter slows as it grows, so a part of the text is in its favour.";
    Ok(page("Counting text", method, &[&table]))
}
