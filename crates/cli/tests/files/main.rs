//! Files in, entries out: the library as the tool uses it, with no server.

mod advice;
mod archives;
mod bad_lines;
mod counting;
mod documents;
mod doubts;
mod exports;
mod json;
mod rime;
mod saving;
mod shapes;

use std::collections::BTreeMap;

use clap::Parser;
use ngram_cli::input::{Inputs, ReadArgs, Report};
use ngram_cli::sort::{SortArgs, Sorted};
use ngram_cli::{Result, Watch};
use ngram_store::{Schema, Tokens, Value, ValueKind};

/// Each gram with its value as text.
type Table = BTreeMap<Vec<u8>, Vec<u8>>;

/// The least memory, so that a file of a megabyte is several blocks.
const SORT: SortArgs = SortArgs { memory: 16 };

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    read: ReadArgs,
    #[arg(long, default_value = "int")]
    values: String,
    #[arg(long, default_value = "")]
    tokens: String,
}

fn with_files<T>(files: &[&[u8]], read: impl FnOnce(Inputs) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let mut paths = Vec::new();
    for (number, bytes) in (1..).zip(files) {
        paths.push(directory.path().join(format!("file{number}")));
        std::fs::write(&paths[number - 1], bytes).unwrap();
    }
    read(Inputs::open(&paths).unwrap())
}

fn text(value: Value) -> Vec<u8> {
    let mut text = Vec::new();
    value.write_text(&mut text);
    text
}

fn drain((mut sorted, report): (Sorted, Report)) -> Result<(Table, Report)> {
    let mut table = Table::new();
    while let Some(entry) = sorted.next_entry()? {
        assert!(
            table
                .last_key_value()
                .is_none_or(|(last, _)| &last[..] < entry.gram)
        );
        table.insert(entry.gram.to_vec(), text(entry.value));
    }
    Ok((table, report))
}

fn load_inputs(mut inputs: Inputs, flags: &str) -> Result<(Table, Report)> {
    let flags = Flags::parse_from(["load"].into_iter().chain(flags.split_whitespace()));
    let given = Schema {
        values: ValueKind::from_name(flags.values.as_bytes()).unwrap(),
        tokens: Tokens::from_name(flags.tokens.as_bytes()),
        ..Schema::default()
    };
    let schema = inputs.declared_schema()?.unwrap_or(given);
    drain(inputs.sort(schema, &flags.read, &SORT, Watch::none())?)
}

fn load_all(files: &[&[u8]], flags: &str) -> Result<(Table, Report)> {
    with_files(files, |inputs| load_inputs(inputs, flags))
}

fn load(file: impl AsRef<[u8]>, flags: &str) -> Result<(Table, Report)> {
    load_all(&[file.as_ref()], flags)
}

/// `gram=value|gram=value` in byte order, or the error.
fn show(loaded: Result<(Table, Report)>) -> String {
    let entry = |(gram, value)| String::from_utf8_lossy(&[gram, value].join(&b'=')).into_owned();
    match loaded {
        Ok((table, _)) => table.into_iter().map(entry).collect::<Vec<_>>().join("|"),
        Err(error) => format!("error: {error}"),
    }
}

/// Checks `(file, flags, entries)`, and reports every case that fails.
#[track_caller]
fn assert_loads(cases: &[(&str, &str, &str)]) {
    assert_each(cases, |shown, expected| shown == expected);
}

/// Checks `(file, flags, parts|of the|message)`.
#[track_caller]
fn assert_refused(cases: &[(&str, &str, &str)]) {
    assert_each(cases, |shown, parts| {
        shown.starts_with("error: ") && parts.split('|').all(|part| shown.contains(part))
    });
}

#[track_caller]
fn assert_each(cases: &[(&str, &str, &str)], is_right: impl Fn(&str, &str) -> bool) {
    let mut failures = String::new();
    for (file, flags, expected) in cases {
        let shown = show(load(file, flags));
        if !is_right(&shown, expected) {
            failures += &format!("\n{file:.200?} {flags}\n  gave {shown:?}\n  not {expected:?}");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
