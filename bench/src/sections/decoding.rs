//! Converting pinyin, mixing in a user's model, forgetting sentences, and cutting text into words.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use redis::cmd;

use crate::corpus::Corpus;
use crate::kenlm::{Kenlm, PROBING};
use crate::measure::timed;
use crate::report::Target::{AtLeast, AtMost, Under};
use crate::report::{Table, figure, grouped, page};
use crate::setup::{Measured, Setup, run as run_program};
use crate::store::{Store, TABLE};

/// zh's text starts with this many lines of news. The rest are reviews.
const NEWS_LINES: usize = 19_484;
/// One line in this many is held out.
const HELD_OUT: usize = 20;
/// The user has written one in this many of the other reviews.
const USER_SHARE: usize = 20;
const USER: &str = "user";
const MODEL: [&str; 6] = ["--tokens", "chars", "--order", "5", "--model", "--plain"];

pub fn run(setup: &Setup, chinese: &Corpus) -> Result<String> {
    let mut table = Table::of_targets(&["job", "figure", "against", "ours", "the peer", "ratio"]);
    let candidates = pinyin(setup, chinese, &mut table)?;
    segmenting(setup, &mut table)?;
    let method = format!(
        "The shared 5-gram model learns the clauses of zh's news, and the user's those of one review \
         in {USER_SHARE}. One line in {HELD_OUT} of each is held out. `pypinyin` reads the first 10 \
         characters of 500 held-out clauses, and each syllable's candidates are its 20 commonest \
         characters, or all that it has ({candidates:.1} on average). The beam is 8, and the user's \
         weight 0.3. The peer is the same search in Python over `kenlm`'s probing tables. Cutting is \
         of the last 1,000 paragraphs of the news, without jieba's HMM, and the counted words are \
         those of the other paragraphs. For costs the ratio is how many times lower ours is."
    );
    Ok(page("Decoding and segmenting", &method, &[&table]))
}

/// Returns how many candidates a syllable has on average.
fn pinyin(setup: &Setup, chinese: &Corpus, table: &mut Table) -> Result<f64> {
    let (scratch, text) = (setup.scratch()?, fs::read_to_string(&chinese.text_path)?);
    let lines: Vec<&str> = text.lines().collect();
    let (news, reviews) = lines.split_at(NEWS_LINES);
    let shared = clauses(news, |line| line % HELD_OUT != 0);
    let own = clauses(reviews, |line| line % USER_SHARE == 1);
    let write = |name: &str, clauses: &[&str]| -> Result<PathBuf> {
        let path = scratch.path().join(name);
        Ok(fs::write(&path, clauses.join("\n") + "\n").map(|()| path)?)
    };
    let (shared_path, own_path) = (write("shared", &shared)?, write("own", &own)?);
    let held_out = |name, lines| write(name, &clauses(lines, |line| line % HELD_OUT == 0));
    let (news_path, reviews_path) = (held_out("news", news)?, held_out("reviews", reviews)?);

    let (store, rebuild) = Store::from_tool(setup, "count", &shared_path, &MODEL)?;
    run_program(
        setup
            .tool_on(&store.server, "count", USER)
            .arg(&own_path)
            .args(MODEL),
    )?;
    let binary = |name, clauses: &[&str]| {
        let spaced = |clause: &&str| chinese.language.split(clause).join(" ") + "\n";
        Kenlm::estimate(
            setup,
            name,
            &String::from_iter(clauses.iter().map(spaced)),
            5,
        )?
        .binary(PROBING)
    };
    let (shared_binary, own_binary) = (binary("news", &shared)?.path, binary(USER, &own)?.path);
    let measured = setup.peer(
        "decode_peer.py",
        &[
            &setup.packages,
            &store.server.url(),
            &TABLE,
            &USER,
            &shared_binary,
            &own_binary,
            &shared_path,
            &news_path,
            &reviews_path,
        ],
    )?;
    report_pinyin(&measured, table)?;
    forgetting(&store, &own, rebuild, table)?;
    measured.number("candidates")
}

fn report_pinyin(measured: &Measured, table: &mut Table) -> Result<()> {
    for (job, way) in [
        ("pinyin of news", "news"),
        ("pinyin of reviews", "reviews"),
        ("the same, mixed", "mixed reviews"),
    ] {
        let of = |who: &str, what: &str| measured.number(&format!("{who} {way} {what}"));
        let cpu = figure(of("ours", "cpu")?, " µs");
        if way.starts_with("mixed") {
            let unmixed = measured.number("ours reviews cpu")?;
            table.excess(
                &[&job, &"server CPU", &"unmixed"],
                cpu,
                Some(unmixed),
                Some(AtMost(2.0)),
            );
        } else {
            table.judge(
                &[&job, &"server CPU", &"", &cpu, &"", &""],
                cpu,
                Under(1000.0),
            );
        }
        let wall = figure(of("ours", "wall")?, " µs");
        table.gain(
            &[&"", &"wall time from Python", &"kenlm"],
            wall,
            Some(of("kenlm", "wall")?),
            Some(AtLeast(1.0)),
        );
        let right = figure(of("ours", "right")?, "%");
        table.excess(
            &[&"", &"characters right", &"kenlm"],
            right,
            Some(of("kenlm", "right")?),
            Some(AtLeast(1.0)),
        );
    }
    Ok(())
}

/// Teaches the shared model some of the user's clauses, and takes them out again in one command.
fn forgetting(store: &Store, own: &[&str], rebuild: f64, table: &mut Table) -> Result<()> {
    const CLAUSES: usize = 1000;
    let state = || -> Result<(u64, Vec<f64>)> {
        let scores =
            store
                .server
                .query(cmd("NGRAM.SCORE").arg((TABLE, "TEXTS", &own[..2 * CLAUSES])))?;
        Ok((store.len()?, scores))
    };
    let change = |command| {
        store
            .server
            .query::<u64>(cmd(command).arg((TABLE, 5, &own[..CLAUSES])))
    };
    let before = state()?;
    change("NGRAM.COUNT")?;
    let (_, seconds) = timed(|| change("NGRAM.UNCOUNT"))?;
    ensure!(state()? == before, "UNCOUNT did not undo COUNT");
    let job = format!("forgetting {} clauses", grouped(CLAUSES));
    table.gain(
        &[&job, &"wall time", &"a rebuild"],
        figure(seconds * 1e3, " ms"),
        Some(rebuild * 1e3),
        None,
    );
    Ok(())
}

/// The runs of Chinese characters in the lines whose numbers are chosen.
fn clauses<'a>(lines: &[&'a str], is_chosen: impl Fn(usize) -> bool) -> Vec<&'a str> {
    let chosen = (lines.iter().zip(0..)).filter(|&(_, number)| is_chosen(number));
    let runs =
        chosen.flat_map(|(line, _)| line.split(|char| !matches!(char, '\u{4e00}'..='\u{9fff}')));
    runs.filter(|run| !run.is_empty()).collect()
}

fn segmenting(setup: &Setup, table: &mut Table) -> Result<()> {
    let dictionary = setup.corpora.join("published/jieba-dict.txt");
    let (store, _) = Store::from_tool(setup, "load", &dictionary, &[])?;
    let measured = setup.peer(
        "segment_peer.py",
        &[&setup.packages, &store.server.url(), &TABLE],
    )?;
    for (way, cost, peer, target) in [
        ("ours", "CPU, a character", "jieba", Some(AtLeast(10.0))),
        ("ours", "CPU, a character", "rjieba", None),
        ("ours from Python", "wall time from Python", "jieba", None),
    ] {
        let ours = figure(measured.number(way)?, " ns");
        table.gain(
            &[&"cutting", &cost, &peer],
            ours,
            Some(measured.number(peer)?),
            target,
        );
    }
    let jieba = figure(100.0 * measured.number("jieba F1")?, "%");
    for (job, way, least) in [
        ("with jieba's dictionary", "ours F1", 83.0),
        ("with counted words", "counted F1", 92.0),
    ] {
        let ours = figure(100.0 * measured.number(way)?, "%");
        table.judge(
            &[&job, &"F1", &"jieba", &ours, &jieba, &""],
            ours,
            AtLeast(least),
        );
    }
    Ok(())
}
