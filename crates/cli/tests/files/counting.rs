//! Running text gives the grams that `NGRAM.COUNT` would count, a line at a time.

use std::collections::BTreeMap;

use clap::Parser;
use fastrand::Rng;
use ngram_cli::count::{CountArgs, count};
use ngram_cli::input::Report;
use ngram_cli::{Error, Result, Watch};
use ngram_store::ids::Digits;
use ngram_store::language::{TextGrams, TextRules};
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
    let schema = flags.count.schema_over(schema);
    let schema = schema.map_err(|refusal| Error::Sentence(refusal.to_string()))?;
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
            let grams = TextGrams::new(TextRules::of(schema).unwrap(), order, &lines).unwrap();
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

#[track_caller]
fn assert_counts(tokens: Tokens, cases: &[(&str, &str, &str)]) {
    for (text, flags, entries) in cases {
        let counted = count_files(&[text.as_bytes()], schema(tokens), flags);
        assert_eq!(show(counted), *entries, "{text:.200?} {flags}");
    }
}

fn report(tokens: Tokens, text: &str, flags: &str) -> String {
    match count_files(&[text.as_bytes()], schema(tokens), flags) {
        Ok((_, report)) => report.to_string(),
        Err(error) => format!("error: {error}"),
    }
}

#[test]
fn text_is_cleaned_as_asked() {
    let breaks = "--order 2 --break-at-punctuation";
    assert_counts(
        Tokens::Words,
        &[
            ("The ÉTÉ the", "--order 1 --lowercase", "the=2|été=1"),
            ("a b c\nd", "--order 3 --min-order 2", "a b=1|a b c=1|b c=1"),
            ("a,b c. «d»", breaks, "a=1|b=1|b c=1|c=1|d=1"),
            ("'don't' - 3.14; x-ray", breaks, "3.14=1|don't=1|x-ray=1"),
            (
                "a\n\n a b \n",
                "--order 2 --min-order 2 --markers",
                "<s> a=2|a </s>=1|a b=1|b </s>=1",
            ),
            (
                "a. b.",
                "--order 3 --min-order 3 --markers --break-at-punctuation",
                "<s> a </s>=1|<s> b </s>=1",
            ),
        ],
    );
    assert_counts(
        Tokens::Chars,
        &[
            ("水獭，游。", breaks, "水=1|水獭=1|游=1|獭=1"),
            (
                "水 獭\u{3000}游\n泳",
                "--order 3 --min-order 2 --ignore-spaces",
                "水獭=1|水獭游=1|獭游=1",
            ),
            (
                " 水 ",
                "--order 2 --min-order 2 --markers",
                "\x02水=1|水\x03=1",
            ),
        ],
    );
    assert!(report(Tokens::Words, "a", "--order 1 --min-order 2").contains("above --order"));
    assert!(report(Tokens::Words, "a", "--order 1 --ignore-spaces").contains("--tokens chars"));
}

#[test]
fn spaces_that_defeat_the_tokens_are_reported() {
    let advises = |text, flags| report(Tokens::Chars, text, flags).contains("--ignore-spaces");
    assert!(advises("水 獭 游 泳\n", "--order 3"));
    assert!(advises(
        "{\"t\": \"水獭 在 游泳\"}\n",
        "--order 3 --field t"
    ));
    assert!(!advises("水 獭 游 泳\n", "--order 3 --ignore-spaces"));
    assert!(!advises("水獭在游泳\nthe otter swims\n", "--order 3"));
    for flags in ["--order 2", "--order 2 --lowercase"] {
        let report = report(Tokens::Words, "a\n水獭\u{3000}游泳", flags);
        assert!(report.contains("(U+3000), first on line 2"), "{report}");
    }
}

#[test]
fn json_lines_are_counted_by_their_field() {
    let line = r#"{"id": 1, "text": "\u6c34\u736d"}"#;
    let book = format!("{{\"text\": \"{}\"}}\r\n", "水".repeat(400_000)).repeat(2);
    assert_counts(
        Tokens::Chars,
        &[
            (line, "--order 1 --field text", "水=1|獭=1"),
            (
                "\u{feff}{\"a\": {\"b\": \"x\\ny\"}}\r\n\r\n{\"a.b\": \"x\"}",
                "--order 2 --field a.b",
                "x=2|y=1",
            ),
            (&book, "--order 2 --field text", "水=800000|水水=799998"),
            (
                "{\"t\": 5}\n{\"t\": \"a\"}\nb",
                "--order 1 --field t --skip-bad-lines",
                "a=1",
            ),
            ("{\"a\":1}", "--order 1 --plain --min-count 2", "\"=2"),
        ],
    );
    for (text, flags, parts) in [
        (line, "--order 1", "--field|\"text\""),
        (&book, "--order 1", "--field"),
        ("[\n {\"text\": \"a\"}\n]", "--order 1", "array|--field"),
        ("[\n {\"t\": \"a\"}\n]", "--order 1 --field t", "array|jq"),
        (line, "--order 1 --field body", "line 1|\"body\"|\"text\""),
        (line, "--order 1 --field id", "line 1|not valid text"),
        (
            "{\"t\": \"a\"}\n{\"t\": \"a",
            "--order 1 --field t",
            "line 2|not a JSON object",
        ),
    ] {
        let refusal = report(Tokens::Chars, text, flags);
        assert!(
            refusal.starts_with("error") && parts.split('|').all(|part| refusal.contains(part)),
            "{refusal}"
        );
    }
}

#[test]
fn whole_lines_give_the_counts_that_pieces_give() {
    let text =
        random_text(6, &["河 ", "otter\t", "a", "b  ", "\r\n"], 200_000) + &"a b ".repeat(100_000);
    for tokens in [Tokens::Chars, Tokens::Words] {
        let count = |flags| count_files(&[text.as_bytes()], schema(tokens), flags).unwrap();
        let (pieces, whole) = (count("--order 3"), count("--order 3 --lowercase"));
        assert!(pieces.0 == whole.0 && pieces.1.rows == whole.1.rows);
    }
}
