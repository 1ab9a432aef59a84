//! Whatever has been written, a table that is left alone comes back to the size of a fresh load.

use super::grams::Shape;
use super::model::Pair;
use crate::{Pressure, ValueKind};

/// Settles the table, checks its entries, and holds it to the size of a fresh load of them.
#[track_caller]
fn assert_settles(pair: &mut Pair, history: &str) {
    pair.settle();
    pair.check_all();
    let (bytes, fresh) = (pair.table.bytes(), pair.fresh_table().bytes());
    let (shape, values) = (pair.shape, pair.table.schema().values);
    assert!(
        100 * bytes <= 115 * fresh,
        "{shape:?} {values:?} after {history}: {bytes} against {fresh}"
    );
}

/// Removes about `share` of the entries, here and there.
fn thin_out(pair: &mut Pair, share: f32) {
    let mut grams: Vec<_> = pair.map.keys().cloned().collect();
    grams.retain(|_| pair.rng.f32() < share);
    pair.rng.shuffle(&mut grams);
    pair.remove(&grams);
}

#[test]
fn any_history_settles_within_15_percent_of_a_fresh_load() {
    let shapes = [
        Shape::Phrases { topic: 0 },
        Shape::Characters,
        Shape::Unruly,
        Shape::Words,
        Shape::Digits,
        Shape::UniqueWords,
        Shape::Noise,
    ];
    for (seed, shape) in shapes.into_iter().enumerate() {
        let values = [ValueKind::Int, ValueKind::Float][seed % 2];
        let mut pair = Pair::new(values, shape, seed as u64);
        pair.fill(60_000);
        assert_settles(&mut pair, "writes in random order");
        let mut history = String::new();
        for _ in 0..5 {
            let entries = pair.map.len();
            history += match pair.rng.u8(..5) {
                0 => {
                    thin_out(&mut pair, 0.6);
                    pair.fill(25_000);
                    "deletions; "
                }
                1 => {
                    pair.shrink_values();
                    "shrinking values; "
                }
                2 => {
                    let before: Vec<_> = pair.map.keys().cloned().collect();
                    pair.shape = shapes[pair.rng.usize(..shapes.len())];
                    pair.fill(entries + 20_000);
                    let mut strangers: Vec<_> = pair.map.keys().cloned().collect();
                    strangers.retain(|gram| before.binary_search(gram).is_err());
                    pair.remove(&strangers);
                    pair.shape = shape;
                    "grams of another kind that came and went; "
                }
                3 => {
                    (0..100).for_each(|_| pair.load());
                    pair.expire_all();
                    "expiry; "
                }
                _ => {
                    (0..300).for_each(|_| pair.step());
                    "mixed operations; "
                }
            };
            assert_settles(&mut pair, &history);
        }
    }
}

#[test]
fn a_vocabulary_sheds_the_words_of_topics_that_have_gone() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 6);
    pair.fill(30_000);
    let (one_topic, mut has_seen_two_lexicons) = (pair.check_all().tokens, false);
    assert!(one_topic > 500);
    for topic in 1..7 {
        let old: Vec<Vec<u8>> = pair.map.keys().cloned().collect();
        pair.shape = Shape::Phrases { topic };
        pair.fill(old.len() + 30_000);
        pair.remove(&old);
        while pair.table.compact_some(Pressure::Quiet, || u64::MAX) {
            // Every kind of write must work while buckets have two lexicons between them.
            (0..3).for_each(|_| pair.step());
            has_seen_two_lexicons |= pair.table.tree.audit().is_renewing;
        }
    }
    assert!(has_seen_two_lexicons);
    assert_settles(&mut pair, "seven topics");
    assert!((500..one_topic * 3 / 2).contains(&pair.check_all().tokens));
}

#[test]
fn frequent_tokens_get_the_short_ids_even_if_they_come_late() {
    let bytes_per_entry_after = |rare_words: usize| {
        let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 1 }, 10);
        let early = (0..rare_words).flat_map(|word| {
            ["", " of", " of the international", " otherwise"]
                .map(|end| format!("a w{word:04}{end}"))
        });
        pair.load_sorted(early.map(String::into_bytes));
        let mut late: Vec<_> = (0..900_000)
            .map(|_| pair.shape.gram(&mut pair.rng))
            .collect();
        late.sort();
        late.dedup();
        pair.load_sorted(late.into_iter());
        pair.settle();
        pair.check_all();
        pair.table.bytes() as f64 / pair.table.len() as f64
    };
    // With a long id on every row, the second table would take a byte an entry more.
    let (plain, after_rare_words) = (bytes_per_entry_after(0), bytes_per_entry_after(5000));
    assert!(after_rare_words < plain + 0.5, "{plain} {after_rare_words}");
}

#[test]
fn a_token_gets_its_id_once_it_repeats() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 3);
    pair.fill(40_000);
    pair.settle();
    let stems: Vec<_> = pair.map.keys().step_by(40).cloned().collect();
    let before = pair.check_all();
    let mut add = |ending: &dyn Fn(usize) -> String| {
        for (index, stem) in stems.iter().enumerate() {
            pair.load_sorted([[stem, ending(index).as_bytes()].concat()].into_iter());
        }
        pair.check_all()
    };
    let with_unique = add(&|index| format!(" once{index}"));
    assert!(with_unique.tokens < before.tokens + stems.len() / 4);
    assert!(with_unique.literal_rows > before.literal_rows + stems.len() / 2);
    let with_repeated = add(&|_| " again".into());
    assert!(with_repeated.literal_rows < with_unique.literal_rows + stems.len() / 10);
}

#[test]
fn a_compaction_without_room_keeps_the_lexicon_and_stays_due() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 4);
    pair.fill(30_000);
    let old: Vec<Vec<u8>> = pair.map.keys().cloned().collect();
    pair.shape = Shape::Phrases { topic: 1 };
    pair.fill(60_000);
    pair.remove(&old);
    let tokens = pair.check_all().tokens;
    while pair.table.compact_some(Pressure::Quiet, || 0) {}
    assert!(pair.check_all().tokens >= tokens);
    assert!(pair.table.needs_compaction(Pressure::Quiet));
    assert_settles(&mut pair, "a compaction without room");
    assert!(pair.check_all().tokens < tokens * 2 / 3);
}

#[test]
fn a_compaction_does_not_copy_what_a_snapshot_shares() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 5);
    pair.fill(60_000);
    thin_out(&mut pair, 0.5);
    assert!(pair.table.needs_compaction(Pressure::Quiet));
    let (snapshot, copied) = (pair.table.clone(), pair.table.copied_bytes());
    while pair.table.compact_some(Pressure::Quiet, || u64::MAX) {}
    // Only the ledger, which notes how far the compaction is.
    assert!(pair.table.copied_bytes() - copied < 1024);
    drop(snapshot);
    assert_settles(&mut pair, "the snapshot's end");
}

#[test]
fn tokens_that_become_common_during_a_compaction_get_ids() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Words, 11);
    let words: Vec<String> = (0..40_000)
        .map(|_| (0..20).map(|_| pair.rng.lowercase()).collect())
        .collect();
    // By Zipf's law most words come a few times, so in half of the grams they look rarer than they are.
    let text: Vec<&str> = (0..100_000)
        .map(|_| words[(words.len() as f64).powf(pair.rng.f64()) as usize].as_str())
        .collect();
    let mut grams: Vec<Vec<u8>> = (1..=5)
        .flat_map(|order| text.windows(order))
        .map(|gram| gram.join(" ").into_bytes())
        .collect();
    pair.rng.shuffle(&mut grams);
    let (early, late) = grams.split_at(grams.len() / 2);
    let write = |pair: &mut Pair, grams: &[Vec<u8>]| {
        (grams.iter()).for_each(|gram| pair.load_sorted([gram.clone()].into_iter()));
    };
    write(&mut pair, early);
    pair.table.request_compaction();
    while !pair.table.tree.audit().is_renewing {
        assert!(pair.table.compact_some(Pressure::Busy, || u64::MAX));
    }
    write(&mut pair, late);
    assert_settles(&mut pair, "writes that overtook a compaction");
}
