//! Frozen models: loading ARPA files and filtering against KenLM, and pruning against `lmplz` and IRSTLM.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use redis::cmd;

use crate::held_out::{HELD_OUT, Texts};
use crate::kenlm::{Built, Kenlm, PROBING, TRIE};
use crate::measure::{LONG_ROUNDS, medians, timed};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, figure, grouped, page};
use crate::setup::{Setup, run as run_program};
use crate::store::{Store, TABLE};
use crate::subject::Subject;

const THRESHOLDS: [&str; 3] = ["0", "0", "1"];
const IRSTLM_THRESHOLDS: [&str; 2] = ["1e-6", "1e-7"];
const MAX_PERPLEXITY: &str = "300";
/// The held-out lines are filtered this many times over, so that starting up is a small part.
const COPIES: usize = 10;
const LIVE: &str = "live";

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut scores = [(); 2]
        .map(|()| Table::of_targets(&["corpus", "order", "tokens", "unknown", "worst error"]));
    let mut costs = Table::of_targets(&["corpus", "figure", "peer", "ours", "the peer", "ratio"]);
    for subject in subjects {
        let text = subject.corpus.text(setup)?;
        let texts = Texts::of(setup, subject.corpus.language, &text)?;
        load(&texts, 3, &mut costs)?;
        let (store, kenlm) = load(&texts, 5, &mut costs)?;
        let binaries = [kenlm.binary(PROBING)?, kenlm.binary(TRIE)?];
        let rates = texts.score(&store, 5, &binaries.each_ref(), &mut scores[0])?;
        let rate = figure(rates.number("one_connection")?, "");
        let labels = [
            texts.language.name,
            "sentences a second, on one connection",
            "trie",
        ];
        costs.excess(
            &[&labels[0], &labels[1], &labels[2]],
            rate,
            Some(rates.number("trie")?),
            Some(AtLeast(1.0)),
        );
        filter(&texts, &store, &binaries, &mut costs)?;

        let source = texts.write(&texts.training)?;
        let flags = [
            "--tokens",
            texts.language.tokens.name(),
            "--order",
            "5",
            "--model",
        ];
        run_program(
            setup
                .tool_on(&store.server, "count", LIVE)
                .arg(source)
                .args(flags),
        )?;
        prune_by_counts(&texts, &store, &mut scores[1])?;
        prune_by_entropy(&texts, &store, &mut costs)?;
    }
    let method = format!(
        "The models learn all but one line in {HELD_OUT}, as in the section on the language model. The \
         first table sets the scores of `lmplz`'s ARPA file, once loaded, beside KenLM's, and the second \
         those of `freeze --prune {}` beside `lmplz --prune`'s; the error is in millionths of a log10. \
         Loading is wall time, against `build_binary trie`, and memory is the growth of `used_memory`, \
         against the size of its file. The filters keep the held-out lines, {COPIES} times over, whose \
         perplexity is at most {MAX_PERPLEXITY}, and must write the same bytes. `prune-lm` prunes our \
         ARPA export at the thresholds {}, and `freeze --entries` keeps as many grams. For times the \
         ratio is how many times faster we are.",
        THRESHOLDS.join(","),
        IRSTLM_THRESHOLDS.join(" and "),
    );
    Ok(page(
        "Frozen models",
        &method,
        &[&scores[0], &scores[1], &costs],
    ))
}

fn load<'a>(texts: &Texts<'a>, order: usize, costs: &mut Table) -> Result<(Store, Kenlm<'a>)> {
    let (name, kenlm) = (texts.language.name, texts.estimate(&texts.training, order)?);
    let (trie, flags) = (
        kenlm.binary(TRIE)?,
        ["--tokens", texts.language.tokens.name()],
    );
    let (store, seconds) = Store::from_tool(texts.setup, "load", &kenlm.arpa.path, &flags)?;
    let (loading, memory) = (
        format!("loading order {order}"),
        format!("memory at order {order}"),
    );
    costs.gain(
        &[&name, &loading, &"trie"],
        figure(seconds, " s"),
        Some(trie.seconds),
        Some(AtLeast(1.0)),
    );
    let megabytes = figure(store.server.growth_per(1)?.used / 1e6, " MB");
    costs.excess(
        &[&name, &memory, &"trie"],
        megabytes,
        Some(trie.bytes / 1e6),
        Some(AtMost(1.0)),
    );
    Ok((store, kenlm))
}

fn filter(texts: &Texts, store: &Store, binaries: &[Built; 2], costs: &mut Table) -> Result<()> {
    let (setup, documents) = (texts.setup, texts.held_out.repeat(COPIES));
    let (path, output) = (texts.write(&documents)?, texts.scratch.path().join("kept"));
    let [ours, probing, trie] = medians(LONG_ROUNDS, || {
        let mut tool = setup.tool(&store.server, "filter");
        tool.arg(&path)
            .args(["--plain", "--max-perplexity", MAX_PERPLEXITY]);
        let (kept, seconds) = timed(|| run_program(&mut tool))?;
        let peer = |binary: &Built| {
            let tokens = texts.language.tokens.name();
            let measured = setup.peer(
                "filter_peer.py",
                &[&binary.path, &tokens, &MAX_PERPLEXITY, &path, &output],
            )?;
            ensure!(
                fs::read_to_string(&output)? == kept,
                "the filters kept different lines"
            );
            measured.number("seconds")
        };
        Ok([seconds, peer(&binaries[0])?, peer(&binaries[1])?]
            .map(|seconds| documents.len() as f64 / seconds))
    })?;
    for (peer, theirs) in [("probing", probing), ("trie", trie)] {
        let name = texts.language.name;
        costs.excess(
            &[&name, &"documents filtered a second", &peer],
            figure(ours, ""),
            Some(theirs),
            Some(AtLeast(1.0)),
        );
    }
    Ok(())
}

/// Puts a frozen copy of the live model in the store's own key, and returns the seconds that took.
fn freeze(texts: &Texts, store: &Store, flags: [&str; 2]) -> Result<f64> {
    let mut tool = texts.setup.tool(&store.server, "freeze");
    Ok(timed(|| run_program(tool.args([LIVE, "--replace"]).args(flags)))?.1)
}

fn prune_by_counts(texts: &Texts, store: &Store, scores: &mut Table) -> Result<()> {
    let text = texts.spaced(&texts.training);
    let kenlm = Kenlm::pruned(texts.setup, texts.language.name, &text, 5, &THRESHOLDS)?;
    freeze(texts, store, ["--prune", &THRESHOLDS.join(",")])?;
    texts
        .score(store, 5, &[&kenlm.binary(PROBING)?], scores)
        .map(drop)
}

fn prune_by_entropy(texts: &Texts, store: &Store, costs: &mut Table) -> Result<()> {
    let (setup, name) = (texts.setup, texts.language.name);
    let [whole, pruned] = ["whole.arpa", "pruned.arpa"].map(|file| texts.scratch.path().join(file));
    run_program(setup.tool_on(&store.server, "export", LIVE).arg(&whole))?;
    for threshold in IRSTLM_THRESHOLDS {
        let mut irstlm = Command::new("irstlm");
        irstlm
            .args(["prune-lm", &format!("--threshold={threshold}")])
            .args([&whole, &pruned]);
        let (_, their_seconds) = timed(|| run_program(&mut irstlm)).context("IRSTLM")?;
        run_program(
            setup
                .tool(&store.server, "load")
                .arg(&pruned)
                .arg("--replace"),
        )?;
        let (entries, theirs) = (store.len()?, perplexity(texts, store)?);
        let seconds = freeze(texts, store, ["--entries", &entries.to_string()])?;
        store.check_len(entries)?;
        let what = format!("perplexity with {} grams", grouped(entries as f64));
        costs.excess(
            &[&name, &what, &"prune-lm"],
            figure(perplexity(texts, store)?, ""),
            Some(theirs),
            Some(AtMost(1.0)),
        );
        costs.gain(
            &[&name, &"pruning to that", &"prune-lm"],
            figure(seconds, " s"),
            Some(their_seconds),
            None,
        );
    }
    Ok(())
}

/// That of all the held-out lines together.
fn perplexity(texts: &Texts, store: &Store) -> Result<f64> {
    let mut log10 = 0.0;
    for lines in texts.held_out.chunks(100) {
        let scores: Vec<f64> = store
            .server
            .query(cmd("NGRAM.SCORE").arg((TABLE, "TEXTS", lines)))?;
        log10 += scores.iter().sum::<f64>();
    }
    let tokens: usize = texts
        .held_out
        .iter()
        .map(|line| texts.language.split(line).len() + 1)
        .sum();
    Ok(10f64.powf(-log10 / tokens as f64))
}
