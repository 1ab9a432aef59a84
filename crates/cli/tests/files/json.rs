//! Counts as Python dumps them.

use crate::{assert_loads, assert_refused, load};

#[test]
fn an_object_or_pairs_load_however_they_are_laid_out() {
    let entries = "a \"b\"=3|水獭=12";
    assert_loads(&[
        (r#"{"\u6c34\u736d": 12, "a \"b\"": 3}"#, "", entries),
        (
            "\n{\n\t\"水獭\": 12,\n\t\"a \\\"b\\\"\": 3.0\n}\n",
            "",
            entries,
        ),
        (
            r#"[["水獭", 10], ["a \"b\"", "3"], ["水獭", 2]]"#,
            "",
            entries,
        ),
        ("{\"a\": 1\n}", "--format json", "a=1"),
        ("{}\n", "", ""),
        ("// dump\n{\n\"a\": 1\n}", "--skip-lines 1", "a=1"),
        (r#"{"a": 9007199254740993}"#, "", "a=9007199254740993"),
        (
            r#"{"a": 1.234, "b": 1e-7}"#,
            "--values float",
            "a=1.234|b=1e-7",
        ),
        (r#"{"a": "x\ty", "b": 5}"#, "--values bytes", "a=x\ty|b=5"),
        (r#"{"a": null, "b": 5}"#, "--default-count 2", "a=2|b=5"),
        (r#"{"a": [1], "b": 5}"#, "--skip-bad-lines", "b=5"),
    ]);
}

#[test]
fn rows_whose_grams_are_braces_are_not_json() {
    assert_loads(&[
        ("{\"a\":\t5\n", "", "{\"a\":=5"),
        ("{ 5\n\" 3\n", "", "\"=3|{=5"),
        ("[[\"\t5\n", "", "[[\"=5"),
    ]);
}

#[test]
fn one_line_may_be_longer_than_any_block() {
    let entries: Vec<_> = (0..100_000).map(|n| format!("\"河{n}\":{n}")).collect();
    let (table, report) = load(format!("{{{}}}", entries.join(",")), "").unwrap();
    assert_eq!((table.len(), report.rows), (100_000, 100_000));
    assert_eq!(table["河99999".as_bytes()], b"99999");
}

#[test]
fn faults_are_named_with_their_line() {
    assert_refused(&[
        (
            "{\r\n\"a\": 1,\r\n\"b\": 0.5\r\n}",
            "",
            "line 3|\"b\"|--values float",
        ),
        (
            "{\n\"a\": 1,\n\"b\": 2",
            "--skip-bad-lines",
            "line 3|damaged",
        ),
        (
            "// dump\n{\n\"a\": 1,\n\"b\": 2\n}",
            "",
            "JSON|--skip-lines",
        ),
        ("{\"a\": 1,}", "", "line 1|trailing comma"),
        ("{\"word\": \"a\", \"count\": 1}\n", "", "\"word\"|jq"),
        (
            "{\"id\": 1, \"count\": 1}\n{\"id\": 2, \"count\": 1}\n",
            "",
            "line 2|jq",
        ),
        ("[{\"word\": \"a\", \"count\": 1}]", "", "jq"),
        (&format!("{{\"{}\": 1}}", "g".repeat(1025)), "", "1024"),
        (
            &format!("{{\"{}\": 1}}", "g".repeat(900_000)),
            "",
            "too long",
        ),
    ]);
}

#[test]
fn an_array_of_grams_takes_the_default_count() {
    for file in ["[\n\"otter\",\n\"heron\"\n]\n", r#"["otter", "heron"]"#] {
        assert_refused(&[(file, "", "\"otter\"|--default-count")]);
        assert_loads(&[(file, "--default-count 1", "heron=1|otter=1")]);
    }
    assert_refused(&[(r#"{"a": NaN}"#, "--values float", "NaN")]);
}
