//! Running text in a column or a field is counted without what stands around it.

use clap::Parser;
use ngram_cli::count::{CountArgs, count};

use super::*;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    count: CountArgs,
}

fn words(file: &str, flags: &str) -> String {
    let flags = ["count", "--order", "1"]
        .into_iter()
        .chain(flags.split_whitespace());
    let args = Flags::parse_from(flags).count;
    let schema = Schema {
        tokens: Some(Tokens::Words),
        ..Schema::default()
    };
    show(with_files(&[file.as_bytes()], |inputs| {
        drain(count(inputs, schema, &args, &SORT, Watch::none())?)
    }))
}

#[track_caller]
fn assert_fault(file: &str, flags: &str, parts: &str) {
    let shown = words(file, flags);
    let has_parts = parts.split('|').all(|part| shown.contains(part));
    assert!(shown.starts_with("error") && has_parts, "{shown:.300}");
}

#[test]
fn a_table_is_refused_until_its_column_is_named() {
    let reviews = "汤很好喝=1|送得慢,汤凉了=1";
    for file in [
        "label,review\n1,汤很好喝\n0,\"送得慢,汤凉了\"\n",
        "\u{feff}\"review\",\"label\"\r\n\"汤很好喝\",good\r\n\r\n\"送得慢,汤凉了\",bad",
        ",review\n0,汤很好喝\n1,\"送得慢,汤凉了\"\n",
        "# Exported today\nReviews,\n,\nlabel,review\n1,汤很好喝\n0,\"送得慢,汤凉了\"\n",
        "sep=;\nlabel;review\n1;汤很好喝\n0;送得慢,汤凉了\n",
        "label\treview\n1\t汤很好喝\n0\t送得慢,汤凉了\n",
        "label\treview\n1\t\"汤很好喝\n\n送得慢,汤凉了\"\n",
        "label,review\n1,汤很好喝\nlabel,review\n0,\"送得慢,汤凉了\"\n",
    ] {
        assert_fault(file, "", "--field|\"review\"|--plain");
        assert_eq!(words(file, "--field review"), reviews, "{file}");
        assert_fault(file, "--field text", "\"text\"|\"review\"");
    }
    let column = "REVIEW\n汤很好喝\n\"送得慢,汤凉了\"\n";
    assert_eq!(words(column, "--field review"), reviews);
    assert_eq!(words("id,t\n1,a\n", "--plain"), "1,a=1|id,t=1");
}

#[test]
fn a_column_has_a_number_too() {
    for file in [
        "1\ta b\n2\tb\n",
        "1,a b\n0,b\n",
        "ham\ta\nspam\tb\nham\tb\n",
    ] {
        assert_fault(file, "", "--field");
        assert_eq!(words(file, "--field 2"), "a=1|b=2");
    }
    assert_eq!(words("id,text\n1,a b\n2,b\n", "--field 2"), "a=1|b=2");
}

#[test]
fn prose_is_no_table() {
    for file in [
        "Well, yes\nNo, never\nSo, then\n",
        "\tIndented\n\tlines\n\there\n",
        "one,two\n",
        "The otter swims; it dives.\nIt eats; it rests.\n",
        "[1] a note\n{b} another\n",
    ] {
        assert_eq!(words(file, ""), words(file, "--plain"));
    }
}

#[test]
fn quotes_between_tabs_may_be_text() {
    let file = "id\ttext\n1\t\"so he\n2\tsaid\" she\n3\t\"a\" b\n";
    let counts = "\"a\"=1|\"so=1|b=1|he=1|said\"=1|she=1";
    assert_eq!(words(file, "--field text"), counts);
}

#[test]
fn a_cell_may_cross_lines_and_blocks() {
    let long = format!("1,\"{}\"\n", "c \"\"d\"\"\n".repeat(100_000));
    let short = "0,\"a\n\nb\"\n".repeat(60_000);
    let file = format!("id,text\n{short}{long}");
    let counts = "\"d\"=100000|a=60000|b=60000|c=100000";
    assert_eq!(words(&file, "--field text"), counts);
    let ragged = format!("{file}1,a,b\n");
    assert_fault(&ragged, "--field text", "line 280003|has 3");
    assert_eq!(words(&ragged, "--field text --skip-bad-lines"), counts);
    let unclosed = format!("{file}1,\"a\n2,b\n");
    let flags = "--field text --skip-bad-lines";
    assert_fault(&unclosed, flags, "line 280003|never closed");
}

#[test]
fn what_python_writes_for_a_missing_number_is_named() {
    for word in ["NaN", "Infinity", "-Infinity"] {
        let line = format!("{{\"text\":\"the otter\",\"score\":{word}}}\n");
        assert_fault(&line, "", "JSON Lines|--field");
        let cause = format!("line 1|has {} at", word.trim_start_matches('-'));
        assert_fault(&line, "--field text", &cause);
    }
}

#[test]
fn an_arpa_file_is_no_text() {
    let file = "\n\\data\\\nngram 1=1\n\n\\1-grams:\n-1.5\ta\n\n\\end\\\n";
    assert_fault(file, "", "ARPA|the text that it was built from");
}
