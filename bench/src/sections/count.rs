//! `ngram count` against the Python Counter that built the corpora.

use std::fs;

use anyhow::Result;

use crate::corpus::{first_lines, parse_counts, read};
use crate::measure::{LONG_ROUNDS, medians};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, page, ratio};
use crate::setup::Setup;
use crate::store::Store;
use crate::subject::Subject;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "corpus",
        "entries, all equal to Python's",
        "`ngram count`",
        "Python's Counter",
        "speed-up",
    ]);
    // A quick look has a shorter text than the corpus's counts, so Python must count all of it.
    let parts = setup.entries.map_or(setup.parts, |_| 1);
    for Subject { corpus, .. } in subjects {
        let language = corpus.language;
        let tokens = language.tokens.name();
        let scratch = setup.scratch()?;
        let [text_path, part_path, counts_path] =
            ["text", "part", "counts"].map(|name| scratch.path().join(name));
        let text = corpus.text(setup)?;
        let part = first_lines(&text, text.len() / parts);
        fs::write(&text_path, &text)?;
        fs::write(&part_path, part)?;

        let measured = setup.peer("counter_peer.py", &[&part_path, &tokens, &counts_path])?;
        let theirs = measured.number("seconds")? * text.len() as f64 / part.len() as f64;
        let mut counted = None;
        let [ours] = medians(LONG_ROUNDS, || {
            let flags = ["--order", "5", "--tokens", tokens];
            let (store, seconds) = Store::from_tool(setup, "count", &text_path, &flags)?;
            counted = Some(store);
            Ok([seconds])
        })?;
        let counted = counted.expect("there is at least one round");
        if parts == 1 {
            let counts = read(&counts_path)?;
            let entries = parse_counts(&counts, language.separator).collect::<Result<Vec<_>>>()?;
            counted.check_equals(&entries)?;
        } else {
            counted.check_equals(&corpus.entries)?;
        }

        let (entries, gain) = (grouped(counted.len()?), ratio(theirs, ours));
        let (ours, theirs) = (figure(ours, " s"), figure(theirs, " s"));
        table.judge(
            &[&language.name, &entries, &ours, &theirs, &gain],
            gain,
            AtLeast(10.0),
        );
    }
    let mut method = format!(
        "Wall time from running text to every 1..5-gram's count: in the server for `ngram count` \
         (the median of {LONG_ROUNDS}), in a file for the Counter of `bench/make-corpora` (once)."
    );
    if parts > 1 {
        method += &format!(
            " Python counts the first 1/{parts} of the text and its time is scaled up, which \
             favours it, since a Counter slows as it grows."
        );
    }
    Ok(page("Counting text", &method, &[&table]))
}
