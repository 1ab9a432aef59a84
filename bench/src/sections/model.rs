//! The Kneser-Ney model against KenLM: its scores, and what it costs to build, hold, ask and teach.

use anyhow::Result;
use redis::cmd;

use crate::headline::Headline;
use crate::held_out::{HELD_OUT, LAST_LINE, Texts};
use crate::kenlm::{PROBING, QUANTISED, TRIE};
use crate::measure::{LONG_ROUNDS, medians};
use crate::report::Target::{self, AtLeast, AtMost, Under};
use crate::report::{Table, figure, page};
use crate::setup::Setup;
use crate::store::{Store, TABLE};
use crate::subject::Subject;

/// The model of order 3 only has its scores checked, so it learns one line in this many.
const ORDER_3_SHARE: usize = 4;
const LESSONS: usize = 2000;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut scores = Table::of_targets(&["corpus", "order", "tokens", "unknown", "worst error"]);
    let mut costs = Table::of_targets(&["corpus", "cost", "peer", "ours", "the peer", "ratio"]);
    for subject in subjects {
        let text = subject.corpus.text(setup)?;
        let texts = Texts::of(setup, subject.corpus.language, &text)?;

        let some = texts.training.iter().copied().step_by(ORDER_3_SHARE);
        let some: Vec<&str> = some
            .filter(|&line| line != LAST_LINE)
            .chain([LAST_LINE])
            .collect();
        let peer = texts.estimate(&some, 3)?.binary(PROBING)?;
        let (ours, _) = texts.count(&some, 3, &["--model"])?;
        texts.score(&ours, 3, &[&peer], &mut scores)?;

        compare_5_grams(subject, &texts, &mut scores, &mut costs)?;
    }
    let method = format!(
        "One line in {HELD_OUT} is held out, and both models learn the rest (at order 3, one in \
         {ORDER_3_SHARE} of them), and a last line of one new token, without which `lmplz`'s \
         discounts can depend on the order of the lines. Every held-out token is scored by both, with and without each \
         marker; the error is in millionths of a log10. Costs are at order 5, and their targets \
         are for en. Building is wall time, for us the median of {LONG_ROUNDS} from the tool's \
         start to its exit. KenLM's files and times may come from a run within the last hour. \
         Memory is the growth of `used_memory`, and the size of KenLM's file; the quantised trie \
         has 8-bit values and compressed pointers. Scoring is from Python, in turns: for us by the \
         client's `score_many`, which keeps two connections and so both cores busy, and by plain \
         redis-py with 100 sentences a call. Learning is the mean, by the server's clock, of a COUNT of one \
         held-out sentence. For building and scoring the ratio is how many times faster we are."
    );
    Ok(page("The language model", &method, &[&scores, &costs]))
}

fn compare_5_grams(
    subject: &Subject,
    texts: &Texts,
    scores: &mut Table,
    costs: &mut Table,
) -> Result<()> {
    let name = texts.language.name;
    let target = |target: Target| (name == "en").then_some(target);
    let kenlm = texts.estimate(&texts.training, 5)?;
    let (probing, trie) = (kenlm.binary(PROBING)?, kenlm.binary(TRIE)?);

    let build = || texts.count(&texts.training, 5, &["--model"]);
    let (ours, first) = build()?;
    let mut first = Some(first);
    let [seconds] = medians(LONG_ROUNDS, || {
        Ok([first.take().map_or_else(|| build().map(|of| of.1), Ok)?])
    })?;
    for (peer, binary) in [("lmplz and probing", &probing), ("lmplz and trie", &trie)] {
        let (ours, theirs) = (figure(seconds, " s"), kenlm.arpa.seconds + binary.seconds);
        costs.gain(
            &[&name, &"building", &peer],
            ours,
            Some(theirs),
            target(AtLeast(5.0)),
        );
    }

    let used = |store: &Store| store.server.growth_per(1).map(|memory| memory.used);
    let (bytes, grams) = (used(&ours)?, ours.len()? as f64);
    subject.note(Headline::ModelBytes, bytes / grams);
    subject.note(Headline::KenlmTrieBytes, trie.bytes / grams);
    subject.note(Headline::KenlmProbingBytes, probing.bytes / grams);
    let plain = used(&texts.count(&texts.training, 5, &[])?.0)?;
    let mut sizes = vec![
        ("probing", probing.bytes, None),
        ("trie", trie.bytes, None),
        ("our plain counts", plain, target(AtMost(1.3))),
    ];
    if let Some(target) = target(Under(1.0)) {
        let quantised = kenlm.binary(QUANTISED)?.bytes;
        sizes.insert(2, ("quantised trie", quantised, Some(target)));
    }
    for (peer, theirs, target) in sizes {
        let (ours, theirs) = (figure(bytes / 1e6, " MB"), Some(theirs / 1e6));
        costs.excess(&[&name, &"memory", &peer], ours, theirs, target);
    }

    let rates = texts.score(&ours, 5, &[&probing, &trie], scores)?;
    let (by_client, alone) = ("sentences a second", "the same, on one connection");
    for (cost, way, peer, target) in [
        (by_client, "client", "probing", None),
        (by_client, "client", "trie", target(AtLeast(1.0))),
        (alone, "one_connection", "trie", Some(AtLeast(1.0))),
    ] {
        let (ours, theirs) = (figure(rates.number(way)?, ""), rates.number(peer)?);
        costs.excess(&[&name, &cost, &peer], ours, Some(theirs), target);
    }

    let lessons = &texts.held_out[..LESSONS.min(texts.held_out.len())];
    let learn = |text| (ours.server).clocked::<u64>(cmd("NGRAM.COUNT").arg((TABLE, 5, text)));
    let times = lessons.iter().map(|text| Ok(learn(text)?.1));
    let mean = figure(times.sum::<Result<f64>>()? / lessons.len() as f64, " µs");
    let target = target(Under(200.0));
    costs.judge_if(
        &[&name, &"learning a line", &"", &mean, &"a rebuild", &""],
        mean,
        target,
    );
    Ok(())
}
