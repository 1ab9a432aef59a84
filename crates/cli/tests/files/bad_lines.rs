//! A bad line stops the load with its file, line and cause, or is skipped and reported.

use crate::{assert_refused, load, load_all, show};

#[test]
fn a_bad_line_is_named() {
    assert_refused(&[
        (
            "a 1\r\n\r\nb many\r\nc 3\r\n",
            "",
            "file1, line 3|\"many\" is not a number",
        ),
        ("a 1\nb\nc 3\n", "", "line 2|\"b\""),
        ("a 1\nb 2\nc 3 kg\nd 4\n", "", "line 3"),
        ("a\t1\nin 1984\nc\t3\n", "", "line 2|no tab"),
        ("a 1\nb\t2\nc 3\n", "", "line 2|has a tab"),
        ("a\t1\nb\t2\t3\nc\t3\n", "", "line 2|3 tab-separated fields"),
        ("word,count\na,1,234\nb,2,345\n", "", "line 2"),
        ("word,count\na,\nb,2\n", "", "line 2|missing"),
        ("word,count\na,n/a\nb,2\n", "", "line 2|n/a"),
        ("a,1\n\"b,2\nc,3\n", "", "line 2|never closed"),
        ("a,1\n\"b\"c,2\nc,3\n", "", "line 2|closing quote"),
        (
            "a\t1990\t5\t1\na\tsoon\t5\t1\nb\t1990\t5\t1\n",
            "",
            "line 2|Google Books",
        ),
        (
            "a\t1990\tn/a\t1\na\t1991\t5\t1\nb\t1990\t5\t1\n",
            "",
            "line 1|\"n/a\" is not",
        ),
        ("a 1\nb \x1b[2J\nc 3\n", "", "line 2|\\u{1b}[2J"),
        ("The otter swims.\nIt dives.\n", "", "line 1|ngram count"),
        ("word,count\n", "", "no rows"),
        ("a 1\n", "--format tab", "line 1|no tab"),
    ]);
    assert!(show(load_all(&[b"a 1\n", b"b 1\nc\n"], "")).contains("file2, line 2"));
}

#[test]
fn a_damaged_first_row_is_not_taken_for_a_header() {
    for first in [
        "a\t12x",
        "a\t",
        "a\tNaN",
        "a\tabout 5",
        "a 5",
        "a\t5\tn",
        "#\t1x",
        "a\t１２",
    ] {
        assert_refused(&[(&format!("{first}\nb\t2\nc\t3\nd\t4\n"), "", "line 1")]);
    }
}

#[test]
fn limits_are_stated() {
    let row = |len| format!("a 1\n{} 2\nb 3\n", "g".repeat(len));
    assert_eq!(load(row(1024), "").unwrap().0.len(), 3);
    assert_refused(&[
        (&row(1025), "", "line 2|1025 bytes|1024"),
        (&row(2_000_000), "", "line 2|too long"),
        (&"g".repeat(2_000_000), "", "line 1|too long"),
        (
            &format!("a\t{}\n", "v".repeat(4097)),
            "--values bytes",
            "line 1|4096",
        ),
    ]);
}

#[test]
fn skipping_counts_every_bad_line_and_shows_the_first() {
    let long = "g".repeat(900_000) + " 1\n";
    let rows = (0..100_000).map(|row| {
        if row % 1000 == 999 {
            "bad\n"
        } else {
            "good 1\n"
        }
    });
    let file = [&long, "a 1\n", &long, &rows.collect::<String>(), &long].concat();
    let (table, report) = load(file, "--skip-bad-lines").unwrap();
    let lines: Vec<u64> = report.first_skipped.iter().map(|bad| bad.line).collect();
    assert_eq!((report.skipped, lines), (103, vec![1, 3, 1003, 2003, 3003]));
    assert!(report.to_string().contains("skipped 103 bad lines"));
    assert_eq!(show(Ok((table, report))), "a=1|good=99900");
}

#[test]
fn skipping_every_line_is_a_failure() {
    assert_refused(&[(
        "a 0.25\nb 0.5\n",
        "--skip-bad-lines",
        "line 1|--values float",
    )]);
}
