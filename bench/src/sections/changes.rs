//! Changes to a whole table: the tool's against the baseline's, and the server's slices alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use redis::{Value, cmd};

use crate::corpus::Corpus;
use crate::measure::{LONG_ROUNDS, medians, quantile, timed, watched};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, optional, page};
use crate::setup::{Setup, run as run_program};
use crate::store::{Store, TABLE};
use crate::subject::Subject;

const TARGET_MS: f64 = 5.0;
/// Each job changes this key, which starts as a copy of the table of the text's first half.
const RESULT: &str = "result";
const SECOND: &str = "second";
const STAGED: &str = "staged";
const FIRST_MODEL: &str = "first-model";
const SECOND_MODEL: &str = "second-model";

/// A build's server, with the counts and the models of both halves of a text.
struct Halves {
    setup: Setup,
    store: Store,
    /// The second half, and its counts.
    text: PathBuf,
    counts: PathBuf,
}

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut by_tool = Table::of_targets(&[
        "table",
        "job",
        "longest hold",
        "the baseline's",
        "time",
        "the baseline's",
        "ratio",
    ]);
    let mut by_server = Table::of_targets(&["table", "`NGRAM.APPLY`", "time", "longest hold"]);
    for subject in subjects {
        let (corpus, scratch) = (&subject.corpus, setup.scratch()?);
        let builds = [setup.clone()].into_iter().chain(setup.baseline());
        let builds = builds.map(|build| Halves::new(build, corpus, scratch.path()));
        let builds = builds.collect::<Result<Vec<_>>>()?;
        through_the_tool(corpus, &builds, &mut by_tool)?;
        in_the_background(corpus, &builds[0], &mut by_server)?;
    }
    let method = format!(
        "Each job joins the 1..5-grams of the two halves of a text, and is the median of \
         {LONG_ROUNDS} runs, taken in turns with the baseline. The builds must leave the same \
         entries and total. A hold is the longest wait of a second client that sends PING. In the \
         first table that includes waits for a core, for which the tool competes. In the second \
         only the server works, on its own timer, which leaves half of the time to clients."
    );
    Ok(page(
        "Changing a whole table",
        &method,
        &[&by_tool, &by_server],
    ))
}

impl Halves {
    fn new(setup: Setup, corpus: &Corpus, folder: &Path) -> Result<Self> {
        let whole = corpus.text(&setup)?;
        let lines: Vec<&str> = whole.lines().collect();
        let [first, text, counts] = ["first", "second", "counts.tsv"].map(|name| folder.join(name));
        let (head, tail) = lines.split_at(lines.len() / 2);
        fs::write(&first, head.join("\n"))?;
        fs::write(&text, tail.join("\n"))?;
        let flags = ["--order", "5", "--tokens", corpus.language.tokens.name()];
        let (store, _) = Store::from_tool(&setup, "count", &first, &flags)?;
        for (key, file, model) in [
            (SECOND, &text, None),
            (FIRST_MODEL, &first, Some("--model")),
            (SECOND_MODEL, &text, Some("--model")),
        ] {
            let mut count = setup.tool_on(&store.server, "count", key);
            run_program(count.arg(file).args(flags).args(model))?;
        }
        if !counts.exists() {
            run_program(setup.tool_on(&store.server, "export", SECOND).arg(&counts))?;
        }
        Ok(Self {
            setup,
            store,
            text,
            counts,
        })
    }

    /// Puts a copy that shares no memory with `from` in the key `to`, or with `None` nothing.
    fn reset(&self, to: &str, from: Option<&str>) -> Result<()> {
        let server = &self.store.server;
        server.query::<()>(cmd("DEL").arg(to))?;
        if let Some(from) = from {
            let payload: Vec<u8> = server.query(cmd("DUMP").arg(from))?;
            server.query::<()>(cmd("RESTORE").arg((to, 0)).arg(&payload[..]))?;
        }
        Ok(())
    }

    /// The seconds that `work` takes, and the longest hold meanwhile.
    fn watch(&self, work: impl FnOnce() -> Result<()>) -> Result<[f64; 2]> {
        let (((), seconds), hold) = watched(self.store.server.connect()?, || timed(work))?;
        Ok([seconds, hold])
    }

    fn tallies(&self) -> Result<[u64; 2]> {
        let of = |field| self.store.info_of(RESULT, field);
        Ok([of("entries")?, of("total")?])
    }
}

fn through_the_tool(corpus: &Corpus, builds: &[Halves], table: &mut Table) -> Result<()> {
    let (text, counts) = (
        builds[0].text.to_string_lossy(),
        builds[0].counts.to_string_lossy(),
    );
    let tokens = corpus.language.tokens.name();
    let count = [&*text, "--order", "5", "--tokens", tokens, "--add"];
    let count_model = [&count[..], &["--model"]].concat();
    let jobs: [(&str, Option<&str>, &str, &[&str]); 6] = [
        ("`merge` into a new table", None, "merge", &[TABLE, SECOND]),
        (
            "`merge t t x --replace`",
            Some(TABLE),
            "merge",
            &[RESULT, SECOND, "--replace"],
        ),
        ("`merge --add`", Some(TABLE), "merge", &[SECOND, "--add"]),
        ("`load --add`", Some(TABLE), "load", &[&counts, "--add"]),
        ("`count --add`", Some(TABLE), "count", &count),
        (
            "`count --model --add`",
            Some(FIRST_MODEL),
            "count",
            &count_model,
        ),
    ];
    for (label, start, verb, arguments) in jobs {
        let mut runs = vec![[Vec::new(), Vec::new()]; builds.len()];
        for _ in 0..LONG_ROUNDS {
            for (build, [times, holds]) in builds.iter().zip(&mut runs) {
                build.reset(RESULT, start)?;
                let mut tool = build.setup.tool_on(&build.store.server, verb, RESULT);
                let [time, hold] = build.watch(|| run_program(tool.args(arguments)).map(drop))?;
                times.push(time);
                holds.push(hold);
                ensure!(
                    build.tallies()? == builds[0].tallies()?,
                    "{label}: the builds disagree"
                );
            }
        }
        let mut middles = (runs.into_iter()).map(|run| run.map(|mut of| quantile(&mut of, 0.5)));
        let ([time, hold], baseline) = (middles.next().expect("this build ran"), middles.next());
        let their_hold = optional(baseline.map(|[_, hold]| hold), " ms");
        table.excess(
            &[
                &corpus.language.name,
                &label,
                &figure(hold, " ms"),
                &their_hold,
            ],
            figure(time, " s"),
            baseline.map(|[time, _]| time),
            Some(AtMost(1.0)),
        );
    }
    Ok(())
}

fn in_the_background(corpus: &Corpus, ours: &Halves, table: &mut Table) -> Result<()> {
    for (label, start, staged, options) in [
        ("`ADD`", TABLE, Some(SECOND), "ADD staged"),
        ("`SCALE 0.5 MIN 1`", TABLE, None, "SCALE 0.5 MIN 1"),
        (
            "`SCALE 0.5 ADD MIN 1`",
            TABLE,
            Some(SECOND),
            "SCALE 0.5 ADD staged MIN 1",
        ),
        (
            "`ADD` of a model",
            FIRST_MODEL,
            Some(SECOND_MODEL),
            "ADD staged",
        ),
    ] {
        let [time, hold] = medians(LONG_ROUNDS, || {
            ours.reset(RESULT, Some(start))?;
            ours.reset(STAGED, staged)?;
            let (before, mut apply) = (ours.tallies()?, cmd("NGRAM.APPLY"));
            apply
                .arg(RESULT)
                .arg(Vec::from_iter(options.split(' ')))
                .arg("WAIT");
            let figures = ours.watch(|| ours.store.server.query::<Value>(&apply).map(drop))?;
            ensure!(ours.tallies()? != before, "{label} changed nothing");
            Ok(figures)
        })?;
        table.judge(
            &[
                &corpus.language.name,
                &label,
                &figure(time, " s"),
                &figure(hold, " ms"),
            ],
            figure(hold, " ms"),
            AtMost(TARGET_MS),
        );
    }
    Ok(())
}
