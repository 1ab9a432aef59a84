//! `ngram count` against the Python Counter that built the corpora.

use std::fs;

use anyhow::Result;

use crate::corpus::{parse_counts, read};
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
    for Subject { corpus, .. } in subjects {
        let language = corpus.language;
        let tokens = language.tokens.name();
        let scratch = setup.scratch()?;
        let [text_path, counts_path] = ["text", "counts"].map(|name| scratch.path().join(name));
        fs::write(&text_path, corpus.text(setup)?)?;

        // A Counter slows as it grows, so its time on a part of the text does not scale up.
        let measured = setup.peer("counter_peer.py", &[&text_path, &tokens, &counts_path])?;
        let theirs = measured.number("seconds")?;
        let mut counted = None;
        let [ours] = medians(LONG_ROUNDS, || {
            let flags = ["--order", "5", "--tokens", tokens];
            let (store, seconds) = Store::from_tool(setup, "count", &text_path, &flags)?;
            counted = Some(store);
            Ok([seconds])
        })?;
        let counted = counted.expect("there is at least one round");
        let counts = read(&counts_path)?;
        let entries = parse_counts(&counts, language.separator).collect::<Result<Vec<_>>>()?;
        counted.check_equals(&entries)?;

        let (entries, gain) = (grouped(counted.len()?), ratio(theirs, ours));
        let (ours, theirs) = (figure(ours, " s"), figure(theirs, " s"));
        table.judge(
            &[&language.name, &entries, &ours, &theirs, &gain],
            gain,
            AtLeast(10.0),
        );
    }
    let method = format!(
        "Wall time from running text to every 1..5-gram's count: in the server for `ngram count` \
         (the median of {LONG_ROUNDS}), in a file for the Counter of `bench/make-corpora` (once)."
    );
    Ok(page("Counting text", &method, &[&table]))
}
