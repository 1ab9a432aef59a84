//! The tool's jobs on a whole table: discover, merge, scale and prune.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use redis::cmd;

use crate::corpus::Corpus;
use crate::measure::{timed, watched};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::{Setup, run as run_program};
use crate::store::{Store, TABLE};

const TODAY: &str = "today";
const RESULT: &str = "result";
const PIPED: &str = "piped";

pub fn run(setup: &Setup, corpus: &Corpus) -> Result<String> {
    let scratch = setup.scratch()?;
    let text = scratch.path().join("text");
    fs::write(&text, corpus.text(setup)?)?;
    let tokens = ["--tokens", corpus.language.tokens.name()];
    let (store, counting) = Store::from_tool(
        setup,
        "count",
        &text,
        &[&["--order", "5"], &tokens[..]].concat(),
    )?;
    let server = &store.server;
    let tallies = |key| -> Result<[u64; 2]> {
        Ok([store.info_of(key, "entries")?, store.info_of(key, "total")?])
    };
    let [entries, total] = tallies(TABLE)?;
    let check = |expected: [u64; 2]| -> Result<()> {
        for key in [RESULT, PIPED] {
            let found = tallies(key)?;
            ensure!(
                found == expected,
                "{key}: entries and total are {found:?}, expected {expected:?}"
            );
        }
        Ok(())
    };
    let job = |verb, key, arguments: &[&str]| {
        watched(server.connect()?, || {
            timed(|| run_program(setup.tool_on(server, verb, key).args(arguments)))
        })
    };
    // What the job took before it had a command: the table goes through awk, and back in.
    let pipe = |from, program, flag| -> Result<f64> {
        let mut awk = Command::new("awk");
        awk.args(["-F", "\t", program]);
        let mut load = setup.tool_on(server, "load", PIPED);
        load.args(["-", "--format", "tab", flag]).args(tokens);
        Ok(timed(|| run_pipeline(vec![setup.tool_on(server, "export", from), awk, load]))?.1)
    };

    let mut table =
        Table::of_targets(&["job", "worst pause", "peer", "time", "the peer's", "ratio"]);
    let mut row = |label: &str, pause, peer: &str, ours, theirs, target| {
        table.excess(
            &[&label, &figure(pause, " ms"), &peer],
            figure(ours, " s"),
            Some(theirs),
            target,
        );
    };

    let ((found, seconds), pause) = job("discover", TABLE, &[])?;
    let label = format!(
        "`ngram discover`, finding {}",
        grouped(check_discovered(&store, &found)?)
    );
    row(
        &label,
        pause,
        "`ngram count`",
        seconds,
        counting,
        Some(AtMost(4.0)),
    );

    for copy in [TODAY, PIPED] {
        server.query::<()>(cmd("COPY").arg((TABLE, copy)))?;
    }
    let ((_, seconds), pause) = job("merge", RESULT, &[TABLE, TODAY])?;
    row(
        "`ngram merge` of two copies",
        pause,
        "`export` into `load --add`",
        seconds,
        pipe(TODAY, "1", "--add")?,
        None,
    );
    check([entries, 2 * total])?;

    let peer = "`export` through awk into `load --replace`";
    let ((_, seconds), pause) = job("scale", RESULT, &["0.5"])?;
    row(
        "`ngram scale` by 0.5",
        pause,
        peer,
        seconds,
        pipe(PIPED, r#"{ print $1 "\t" $2 / 2 }"#, "--replace")?,
        None,
    );
    check([entries, total])?;

    let ((_, seconds), pause) = job("prune", RESULT, &["--min", "2"])?;
    row(
        "`ngram prune --min 2`",
        pause,
        peer,
        seconds,
        pipe(PIPED, "$2 >= 2", "--replace")?,
        None,
    );
    check(tallies(PIPED)?)?;

    let method = format!(
        "Wall time of one run, on the {} entries that `ngram count --order 5` makes of {}'s text. A \
         job and its pipe must leave the same entries and total. A pause is the longest wait of a \
         second client that sends PING, while the tool and the server compete for the cores.",
        grouped(entries),
        corpus.language.name
    );
    Ok(page("Jobs on a whole table", &method, &[&table]))
}

/// Checks that each word comes with its count in the table, and returns how many there are.
fn check_discovered(store: &Store, output: &str) -> Result<usize> {
    let (mut read, mut counts) = (cmd("NGRAM.MGET"), Vec::new());
    read.arg(TABLE);
    for line in output.lines() {
        let mut fields = line.split('\t');
        read.arg(fields.next());
        counts.push(fields.next().context("no count")?.parse::<i64>()?);
    }
    ensure!(!counts.is_empty(), "discover found nothing");
    ensure!(
        store.server.query::<Vec<i64>>(&read)? == counts,
        "discover's counts differ from the table's"
    );
    Ok(counts.len())
}

/// Runs the programs with each one's output as the next one's input.
fn run_pipeline(mut commands: Vec<Command>) -> Result<()> {
    let mut last = commands.pop().context("an empty pipeline")?;
    let (mut input, mut children) = (Stdio::null(), Vec::new());
    for mut command in commands {
        let mut child = command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        input = child.stdout.take().expect("it is piped").into();
        children.push(child);
    }
    run_program(last.stdin(input))?;
    for mut child in children {
        ensure!(child.wait()?.success(), "a program of the pipe failed");
    }
    Ok(())
}
