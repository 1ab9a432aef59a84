//! Gives a table and a plain map the same operations. They must end with the same entries.
#![no_main]

mod sample;

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use ngram_store::language::{TextGrams, TextRules};
use ngram_store::limits::MAX_GRAM_BYTES;
use ngram_store::{NO_CLOCK, Pressure, Value};

use sample::{Counts, SAMPLE, contents, gram_of, parts_of, restore};

/// Some words, and then any bytes.
#[derive(Debug, Arbitrary)]
struct Gram(Vec<u8>, Vec<u8>);

#[derive(Debug, Arbitrary)]
enum Operation {
    Set(Vec<(Gram, i32)>),
    Add(Vec<(Gram, i32)>),
    Get(Gram),
    /// Removes this many entries from a gram on.
    Remove(Gram, u16),
    /// Counts a text up to an order.
    Count(Vec<u8>, u8),
    RequestCompaction,
    Compact {
        steps: u8,
        has_room: bool,
    },
    /// Takes a copy, which must not see what follows.
    Snapshot,
    Reload,
}

impl Gram {
    fn bytes(&self) -> Vec<u8> {
        let words: Vec<u8> = self.0.iter().map(|word| word % 48).collect();
        let mut gram = [&gram_of(&words), &self.1[..]].concat();
        gram.truncate(MAX_GRAM_BYTES);
        gram
    }
}

static COUNTS: LazyLock<Counts> = LazyLock::new(|| contents(&SAMPLE));

libfuzzer_sys::fuzz_target!(|operations: Vec<Operation>| {
    let (mut table, mut map, mut snapshot) = (SAMPLE.clone(), COUNTS.clone(), None);
    for operation in operations.iter().take(64) {
        match operation {
            Operation::Set(entries) | Operation::Add(entries) => {
                let (adds, before) = (matches!(operation, Operation::Add(_)), map.len());
                let grams: Vec<_> = entries.iter().map(|entry| entry.0.bytes()).collect();
                let mut pairs = Vec::new();
                for (gram, &(_, number)) in grams.iter().zip(entries) {
                    let count = map.entry(gram.clone()).or_default();
                    *count = *count * i64::from(adds) + i64::from(number);
                    pairs.push((&gram[..], Value::Int(number.into())));
                }
                let new = match adds {
                    true => table.increment_many(&pairs),
                    false => table.set_many(&pairs),
                };
                assert_eq!(new, Ok(map.len() - before));
            }
            Operation::Get(gram) => {
                let gram = gram.bytes();
                let expected = map.get(&gram).map(|&count| Value::Int(count));
                assert_eq!(
                    table.get(&gram, NO_CLOCK).map(|entry| entry.value),
                    expected
                );
            }
            Operation::Remove(from, count) => {
                let doomed = map.range(from.bytes()..).take(usize::from(*count));
                let doomed: Vec<_> = doomed.map(|entry| entry.0.clone()).collect();
                doomed.iter().for_each(|gram| _ = map.remove(gram));
                let doomed: Vec<_> = doomed.iter().map(Vec::as_slice).collect();
                assert_eq!(table.remove_many(&doomed), doomed.len());
            }
            Operation::Count(words, order) => {
                let (rules, text) = (TextRules::of(table.schema()).unwrap(), gram_of(words));
                let grams = TextGrams::new(rules, usize::from(order % 16) + 1, &[&text]).unwrap();
                table.count(&grams).unwrap();
                (grams.iter()).for_each(|gram| *map.entry(gram.to_vec()).or_default() += 1);
            }
            Operation::RequestCompaction => table.request_compaction(),
            Operation::Compact { steps, has_room } => {
                for _ in 0..*steps {
                    table.compact_some(Pressure::Quiet, || u64::from(*has_room) * u64::MAX);
                }
            }
            Operation::Snapshot => snapshot = Some((table.clone(), map.clone())),
            Operation::Reload => table = restore(&parts_of(&table)).unwrap(),
        }
    }
    for (table, map) in [(table, map)].into_iter().chain(snapshot) {
        assert!(contents(&table) == map);
    }
});
