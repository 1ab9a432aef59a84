use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::Error;

/// So small that a few thousand entries make many runs, and files of two generations.
const TINY: Budget = Budget {
    block_bytes: 0,
    text_block_bytes: 0,
    batch_bytes: 2048,
    workers: 1,
    run_bytes: 40 * 1024,
    window_bytes: 0,
};

fn budgets() -> [Budget; 3] {
    let many_runs = Budget {
        run_bytes: 1 << 30,
        ..TINY
    };
    [Budget::new(&SortArgs::default()), many_runs, TINY]
}

/// Grams that repeat, begin one another, hold NUL, and end at and around the edges of columns.
fn gram(rng: &mut Rng) -> Vec<u8> {
    let prefix = [0, 0, 0, 9, 11, 12, 22, 200, 1020][rng.usize(..9)];
    let mut gram = vec![b'p'; prefix];
    gram.extend((0..rng.usize(..5)).map(|_| b"\0 pq\xff"[rng.usize(..5)]));
    gram
}

fn drain(sorted: &mut Sorted) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut entries = Vec::new();
    while let Some(entry) = sorted.next_entry().unwrap() {
        entries.push((entry.gram.to_vec(), text(entry.value)));
    }
    entries
}

fn text(value: Value) -> Vec<u8> {
    let mut text = Vec::new();
    value.write_text(&mut text);
    text
}

fn texts(counts: BTreeMap<Vec<u8>, i64>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let entries = counts.into_iter();
    entries
        .map(|(gram, count)| (gram, text(Value::Int(count))))
        .collect()
}

#[test]
fn counts_agree_with_a_btree_map_in_any_order_and_budget() {
    for (seed, budget) in (0..).zip(budgets()) {
        let mut rng = Rng::with_seed(seed);
        let shuffled: Vec<_> = (0..8000)
            .map(|_| (gram(&mut rng), rng.i64(..) >> rng.u32(20..64)))
            .collect();
        let mut ascending = shuffled.clone();
        ascending.sort();
        let descending = ascending.iter().rev().cloned().collect();
        for rows in [shuffled, ascending, descending] {
            let mut sorter = Sorter::with_budget(ValueKind::Int, budget);
            let mut model = BTreeMap::new();
            for (gram, count) in rows {
                sorter.push(&gram, Value::Int(count)).unwrap();
                *model.entry(gram).or_default() += count;
            }
            let mut sorted = sorter.finish().unwrap();
            assert_eq!(
                sorted.count_entries(Watch::none()).unwrap(),
                model.len() as u64
            );
            assert!(drain(&mut sorted) == texts(model));
            assert_eq!(sorted.fraction_done(), 1.0);
        }
    }
}

#[test]
fn of_repeated_bytes_the_last_wins() {
    for (seed, budget) in (0..).zip(budgets()) {
        let mut rng = Rng::with_seed(seed);
        let mut sorter = Sorter::with_budget(ValueKind::Bytes, budget);
        let mut model = BTreeMap::new();
        for _ in 0..3000 {
            let (gram, value) = (
                gram(&mut rng),
                vec![rng.u8(..); [0, 1, 7, 4096][rng.usize(..4)]],
            );
            sorter.push(&gram, Value::Bytes(&value)).unwrap();
            model.insert(gram, value);
        }
        assert!(drain(&mut sorter.finish().unwrap()) == Vec::from_iter(model));
    }
}

#[test]
fn files_are_merged_so_that_few_stay_open() {
    let mut sorter = Sorter::with_budget(ValueKind::Int, TINY);
    for number in 0..60_000u32 {
        sorter.push(&number.to_le_bytes(), Value::Int(1)).unwrap();
    }
    let mut sorted = sorter.finish().unwrap();
    assert!(matches!(sorted.runs[0], Run::File { .. }));
    assert!(sorted.runs.len() < 128, "{} runs", sorted.runs.len());
    assert_eq!(drain(&mut sorted).len(), 60_000);
}

#[test]
fn extreme_numbers_survive() {
    let floats = [0.1, -0.0, f64::MAX, 5e-324].map(Value::Float);
    for value in floats
        .into_iter()
        .chain([i64::MIN, i64::MAX].map(Value::Int))
    {
        let mut sorter = Sorter::new(value.kind(), &SortArgs::default());
        sorter.push(&[b'k'; MAX_KEY_BYTES], value).unwrap();
        let expected = [(vec![b'k'; MAX_KEY_BYTES], text(value))];
        assert_eq!(drain(&mut sorter.finish().unwrap()), expected);
    }
}

#[test]
fn a_sum_that_overflows_names_its_gram() {
    for budget in budgets() {
        let mut sorter = Sorter::with_budget(ValueKind::Int, budget);
        let mut sort = || {
            sorter.push(b"big", Value::Int(i64::MAX))?;
            (0..500u32).try_for_each(|n| sorter.push(&n.to_le_bytes(), Value::Int(1)))?;
            sorter.push(b"big", Value::Int(1))
        };
        let entries = sort().and_then(|()| sorter.finish()?.count_entries(Watch::none()));
        assert!(matches!(entries, Err(Error::Overflow(gram)) if gram == "\"big\""));
    }
}

#[test]
fn prefixes_are_counted_however_small_the_window() {
    let words = [
        "the", "the", "the", "the\x01", "them", "t", "a", "b", "c", "d", "e", "f", "g",
    ];
    for budget in [budgets()[0], budgets()[1]] {
        let mut rng = Rng::with_seed(7);
        let mut sorter = Sorter::with_budget(ValueKind::Int, budget);
        let mut model = BTreeMap::new();
        for _ in 0..30_000 {
            let gram: Vec<_> = (0..rng.usize(1..9))
                .map(|_| words[rng.usize(..words.len())])
                .collect();
            sorter
                .push(gram.join(" ").as_bytes(), Value::Int(1))
                .unwrap();
            for order in 1..=gram.len() {
                *model
                    .entry(gram[..order].join(" ").into_bytes())
                    .or_default() += 1;
            }
        }
        let mut sorted = sorter.finish().unwrap().with_prefixes(Tokens::Words, 1);
        assert!(drain(&mut sorted) == texts(model));
    }
}

#[test]
fn filled_chunks_are_those_that_pushing_each_entry_gives() {
    let sorted = |has_prefixes, floor| {
        let (mut rng, mut sorter) = (Rng::with_seed(9), Sorter::with_budget(ValueKind::Int, TINY));
        for _ in 0..4000 {
            sorter.push(&gram(&mut rng), Value::Int(1)).unwrap();
        }
        let sorted = sorter.finish().unwrap().at_least(floor);
        match has_prefixes {
            true => sorted.with_prefixes(Tokens::Words, floor as usize),
            false => sorted,
        }
    };
    for (has_prefixes, floor) in [(false, 1), (false, 3), (true, 1), (true, 2)] {
        let (mut pushed, mut filled) = (sorted(has_prefixes, floor), sorted(has_prefixes, floor));
        let [mut expected, mut chunk] = [(); 2].map(|()| ChunkWriter::new(Default::default()));
        for chunks in 0.. {
            while expected.len() < 50
                && let Some(entry) = pushed.next_entry().unwrap()
            {
                expected.push(entry).unwrap();
            }
            filled.fill_chunk(&mut chunk, 50).unwrap();
            if expected.is_empty() {
                assert!(chunk.is_empty() && chunks > 1);
                break;
            }
            assert!(chunk.finish() == expected.finish());
        }
    }
}
