//! A table that is large enough for token rows, which a fuzzer would take long to write by itself.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use ngram_store::{NO_CLOCK, PackedTable, Schema, Tokens, Value};

pub type Counts = BTreeMap<Vec<u8>, i64>;

pub static SAMPLE: LazyLock<PackedTable> = LazyLock::new(|| {
    let mut table = PackedTable::new(Schema {
        tokens: Some(Tokens::Words),
        ..Schema::default()
    });
    for number in 0..12_000u32 {
        let words = [number / 1000, number / 40 % 25, number % 40].map(|word| word as u8);
        for order in 1..=words.len() {
            let count = Value::Int(i64::from(number % 5).pow(number % 7));
            table
                .set_many(&[(&gram_of(&words[..order]), count)])
                .unwrap();
        }
    }
    let mut has_token_rows = false;
    table.save(|part| {
        has_token_rows |= part.starts_with(b"NG\x03R");
        ControlFlow::Continue(())
    });
    assert!(has_token_rows);
    table
});

/// Words below 40 are the sample's.
pub fn gram_of(words: &[u8]) -> Vec<u8> {
    let words: Vec<_> = words.iter().map(|word| format!("word-{word}")).collect();
    words.join(" ").into()
}

/// What a scan finds, which must be in order and agree with lookups and with the tally.
pub fn contents(table: &PackedTable) -> Counts {
    let mut entries: Vec<(Vec<u8>, i64)> = Vec::new();
    table.scan(b"", b"", usize::MAX, NO_CLOCK, |entry| {
        let Value::Int(count) = entry.value else {
            panic!("the table holds counts");
        };
        assert!(entries.last().is_none_or(|last| *last.0 < *entry.gram));
        assert_eq!(table.get(entry.gram, NO_CLOCK), Some(entry));
        entries.push((entry.gram.to_vec(), count));
        ControlFlow::Continue(())
    });
    let (stats, counts) = (
        table.stats(),
        entries.iter().map(|entry| i128::from(entry.1)),
    );
    assert_eq!(
        (stats.entries, stats.total),
        (entries.len() as u64, counts.sum())
    );
    entries.into_iter().collect()
}

pub fn parts_of(table: &PackedTable) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    table.save(|part| {
        parts.push(part.to_vec());
        ControlFlow::Continue(())
    });
    parts
}

pub fn restore(parts: &[Vec<u8>]) -> ngram_store::Result<PackedTable> {
    let empty = ngram_store::Restorer::new(SAMPLE.schema(), None);
    let restorer = parts
        .iter()
        .try_fold(empty, |so_far, part| so_far.with_part(part))?;
    Ok(restorer.finish())
}
