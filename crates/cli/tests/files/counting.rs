//! Running text gives the grams that `NGRAM.COUNT` would count, a line at a time.

use std::collections::BTreeMap;

use clap::Parser;
use fastrand::Rng;
use ngram_cli::count::{CountArgs, count};
use ngram_cli::input::Report;
use ngram_cli::{Result, Watch};
use ngram_store::ids::Digits;
use ngram_store::language::{TextGrams, Texts};
use ngram_store::{Schema, Tokens};

use crate::{SORT, Table, drain, show, with_files};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    count: CountArgs,
}

fn schema(tokens: Tokens) -> Schema {
    Schema {
        tokens: Some(tokens),
        ..Schema::default()
    }
}

fn count_files(files: &[&[u8]], schema: Schema, flags: &str) -> Result<(Table, Report)> {
    let flags = Flags::parse_from(["count"].into_iter().chain(flags.split(' ')));
    with_files(files, |inputs| {
        drain(count(inputs, schema, &flags.count, &SORT, Watch::none())?)
    })
}

fn random_text(seed: u64, pieces: &[&str], len: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    (0..len)
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

fn table(grams: impl Iterator<Item = Vec<u8>>, floor: u32) -> Table {
    let mut counts = BTreeMap::<_, u32>::new();
    grams.for_each(|gram| *counts.entry(gram).or_default() += 1);
    counts.retain(|_, count| *count >= floor);
    counts
        .into_iter()
        .map(|(gram, count)| (gram, count.to_string().into()))
        .collect()
}

#[test]
fn counts_agree_with_the_module() {
    let pieces = [
        "a", "b", "é", "河", "🦦", "\u{3000}", "\0", "\x1f", " ", " ", "\t", "\x0b", "\x0c", "\n",
        "\r\n",
    ];
    let text = random_text(3, &pieces, 6000);
    let lines: Vec<&[u8]> = text.lines().map(str::as_bytes).collect();
    for tokens in [Tokens::Chars, Tokens::Words] {
        for (order, floor, ids) in [(1, 1, 0), (3, 1, 0), (16, 1, 0), (5, 3, 0), (3, 2, 3)] {
            let ids = Digits::new(ids).ok();
            let schema = Schema {
                ids,
                ..schema(tokens)
            };
            let texts = Texts::parse(tokens, &lines).unwrap();
            let grams = TextGrams::new(&texts, order).unwrap();
            let expected = table(grams.iter().map(|gram| schema.stored(gram).into()), floor);
            let flags = format!("--order {order} --min-count {floor}");
            let (counted, _) = count_files(&[text.as_bytes()], schema, &flags).unwrap();
            assert!(counted == expected, "{tokens:?} {flags}");
        }
    }
}

#[test]
fn a_line_longer_than_a_block_loses_no_gram() {
    let gap = " ".repeat(600_000);
    let words = random_text(4, &["河灯 ", "otter\t", "a  ", "b"], 150_000) + &gap + "end";
    let chars = random_text(5, &["河", "🦦", "a"], 250_000) + &gap + "é";
    for order in [1, 4] {
        let flags = format!("--order {order}");
        let by_word = vec![words.split_ascii_whitespace().collect::<Vec<_>>()];
        let by_char = chars
            .split_ascii_whitespace()
            .map(|word| word.split_inclusive(|_| true).collect());
        for (tokens, text, spans) in [
            (Tokens::Words, &words, by_word),
            (Tokens::Chars, &chars, by_char.collect()),
        ] {
            let windows = spans
                .iter()
                .flat_map(|span| (1..=order).flat_map(|len| span.windows(len)));
            let joiner = str::from_utf8(tokens.joiner()).unwrap();
            let expected = table(windows.map(|gram| gram.join(joiner).into()), 1);
            let (counted, report) =
                count_files(&[text.as_bytes()], schema(tokens), &flags).unwrap();
            assert!(
                counted == expected && report.rows == 1,
                "{tokens:?} {flags}"
            );
        }
    }
}

#[test]
fn the_floor_applies_to_all_the_files_together() {
    let files: [&[u8]; 2] = ["\u{feff}a b".as_bytes(), b"a b c\r\n"];
    let counted = count_files(&files, schema(Tokens::Words), "--order 2 --min-count 2");
    assert_eq!(show(counted), "a=2|a b=2|b=2");
}

#[test]
fn a_no_break_space_is_kept_and_reported() {
    let counted = count_files(
        &["a\nb\u{a0}c".as_bytes()],
        schema(Tokens::Words),
        "--order 2",
    );
    let report = counted.as_ref().unwrap().1.to_string();
    assert!(
        report.contains("no-break spaces, first on line 2"),
        "{report}"
    );
    assert_eq!(show(counted), "a=1|b\u{a0}c=1");
}

#[test]
fn bad_lines_are_named_or_skipped() {
    let (wide, endless) = ("w".repeat(600), "河".repeat(400_000));
    let cases = [
        (format!("{wide} {wide}").into_bytes(), "limit of 1024 bytes"),
        (endless.into_bytes(), "--tokens chars"),
        (b"x \xb1\xb1".to_vec(), "--encoding"),
    ];
    for (line, cause) in cases {
        let file = [b"a b\n", &line[..], b"\nb\n"].concat();
        let shown = show(count_files(&[&file], schema(Tokens::Words), "--order 2"));
        assert!(shown.contains("line 2") && shown.contains(cause), "{shown}");
        let counted = count_files(
            &[&file],
            schema(Tokens::Words),
            "--order 2 --skip-bad-lines",
        );
        assert_eq!(counted.as_ref().unwrap().1.skipped, 1);
        assert_eq!(show(counted), "a=1|a b=1|b=2");
    }
}
