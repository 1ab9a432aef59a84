//! The runs of the model, each with the vector scans and with their portable twin.

use std::collections::HashSet;

use super::grams::Shape;
use super::model::Pair;
use crate::packed::bucket::Format;
use crate::packed::tree::Findings;
use crate::packed::vector::FORCE_PORTABLE;
use crate::{Tokens, ValueKind};

fn with_both_scans(test: impl Fn(u64)) {
    for (seed, portable) in [(1, false), (2, true)] {
        FORCE_PORTABLE.set(portable);
        test(seed);
    }
}

fn run(pair: &mut Pair, steps: usize) -> Findings {
    (0..steps).for_each(|_| pair.step());
    pair.check_all()
}

/// Removes everything in random order, and checks that the memory comes back.
fn drain(pair: &mut Pair) {
    let mut grams: Vec<Vec<u8>> = pair.map.keys().cloned().collect();
    pair.rng.shuffle(&mut grams);
    for part in grams.chunks(grams.len() / 4 + 1) {
        pair.remove(part);
        pair.check_all();
    }
    let new = crate::PackedTable::new(pair.table.schema());
    assert!(pair.table.bytes() <= new.bytes() + 16);
}

#[test]
fn every_shape_and_kind_agrees_with_a_map() {
    with_both_scans(|seed| {
        for shape in [
            Shape::Dense,
            Shape::Words,
            Shape::Unruly,
            Shape::Noise,
            Shape::Long,
            Shape::Mixed,
        ] {
            for values in [ValueKind::Int, ValueKind::Float, ValueKind::Bytes] {
                let mut pair = Pair::new(values, shape, seed);
                run(&mut pair, 20);
                run(&mut pair, 300);
                drain(&mut pair);
                run(&mut pair, 20);
            }
        }
    });
}

#[test]
fn a_tall_tree_grows_and_shrinks() {
    with_both_scans(|seed| {
        let mut pair = Pair::new(ValueKind::Bytes, Shape::Mixed, seed);
        assert!(run(&mut pair, 1200).height >= 3);
        drain(&mut pair);
    });
}

#[test]
fn codebooks_come_and_suit_what_is_written() {
    with_both_scans(|seed| {
        let mut pair = Pair::new(ValueKind::Int, Shape::Digits, seed);
        while pair.table.tree.audit().codebooks == 0 {
            (0..20).for_each(|_| pair.set_many());
            assert!(pair.map.len() < 100_000);
        }
        run(&mut pair, 1500);
        for shape in [Shape::Mixed, Shape::Dense] {
            pair.shape = shape;
            run(&mut pair, 1500);
        }
        drain(&mut pair);
    });
}

#[test]
fn noise_gets_no_codebook_and_no_vocabulary() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Noise, 3);
    pair.fill(60_000);
    let findings = pair.check_all();
    assert_eq!((findings.codebooks, findings.tokens), (0, 0));
}

#[test]
fn words_that_never_come_again_stay_out_of_the_vocabulary() {
    let mut pair = Pair::new(ValueKind::Int, Shape::UniqueWords, 11);
    pair.fill(120_000);
    let tokens = pair.check_all().tokens;
    assert!(tokens < 48_000, "{tokens} of 240,000");
}

fn share_of(findings: &Findings, format: Format) -> f64 {
    findings
        .formats
        .iter()
        .filter(|&&other| other == format)
        .count() as f64
        / findings.formats.len() as f64
}

#[test]
fn token_rows_of_every_kind_of_value_agree_with_a_map() {
    with_both_scans(|seed| {
        for (shape, tokens) in [
            (Shape::Phrases { topic: 0 }, Tokens::Words),
            (Shape::Characters, Tokens::Chars),
        ] {
            for values in [ValueKind::Int, ValueKind::Float, ValueKind::Bytes] {
                let mut pair = Pair::new(values, shape, seed);
                pair.fill(30_000);
                let share = share_of(&pair.check_all(), Format::Tokens(tokens));
                assert!(share > 0.1, "{shape:?} {values:?}: {share}");
                run(&mut pair, 600);
                drain(&mut pair);
            }
        }
    });
}

#[test]
fn all_three_formats_share_a_table_with_unruly_grams() {
    with_both_scans(|seed| {
        let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, seed);
        pair.fill(30_000);
        pair.shape = Shape::Characters;
        pair.fill(60_000);
        pair.shape = Shape::Unruly;
        let findings = run(&mut pair, 2000);
        for format in [
            Format::Bytes,
            Format::Tokens(Tokens::Chars),
            Format::Tokens(Tokens::Words),
        ] {
            let share = share_of(&findings, format);
            assert!(share > 0.02, "{format:?} {share}");
        }
        drain(&mut pair);
    });
}

#[test]
fn a_gram_that_ids_cannot_spell_leaves_its_neighbours_as_they_are() {
    const WORDS: Format = Format::Tokens(Tokens::Words);
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 9);
    pair.fill(40_000);
    let too_deep = " a1ish".repeat(16);
    let endings = ["\t", " \0", " unheard-of", &too_deep, &"x".repeat(128)];
    for (round, ending) in endings.into_iter().enumerate() {
        let mut grams = pair.map.keys().skip(7_000 * round);
        let stem = grams
            .find(|gram| Tokens::Words.order(gram) == 5 && pair.table.tree.format_at(gram) == WORDS)
            .unwrap();
        let gram = [stem, ending.as_bytes()].concat();
        let before = pair.table.bytes();
        pair.load_sorted([gram.clone()].into_iter());
        assert_eq!(pair.table.tree.format_at(&gram), WORDS, "{ending:?}");
        // The bucket may have had to be split.
        assert!(pair.table.bytes() < before + gram.len() as u64 + 300);
        pair.check_all();
    }
}

#[test]
fn a_vocabulary_of_every_size_of_id_reads_back() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 7);
    // Each new word comes often enough to pay for itself.
    let endings = [
        "",
        " of",
        " of the",
        " of the international",
        " of the nationalities",
        " or",
        " otherwise",
        " otherwise unspecified",
        " otherwise unspecified quantities",
    ];
    let grams =
        (0..150_000).flat_map(|word| endings.map(|ending| format!("the w{word:06}{ending}")));
    pair.load_sorted(grams.map(String::into_bytes));
    assert!(pair.check_all().tokens > 140_000);
    run(&mut pair, 100);
}

#[test]
fn three_entries_keep_no_ledger() {
    let mut table = crate::PackedTable::new(crate::Schema {
        tokens: Some(Tokens::Words),
        ..Default::default()
    });
    let pairs = ["of", "of the", "the"].map(|gram| (gram.as_bytes(), crate::Value::Int(20)));
    assert_eq!(table.set_many(&pairs), Ok(3));
    assert_eq!(
        (table.bytes(), table.stats().total, table.orders().len()),
        (80, 60, 2)
    );
}

#[test]
fn a_copy_is_independent() {
    for shape in [Shape::Mixed, Shape::Unruly] {
        let mut pair = Pair::new(ValueKind::Int, shape, 4);
        pair.fill(30_000);
        let mut copy = pair.clone();
        assert_eq!(pair.table.copied_bytes(), 0);
        pair.fill(35_000);
        assert!(pair.table.copied_bytes() > copy.table.bytes() / 2);
        drain(&mut pair);
        run(&mut copy, 200);
        drain(&mut copy);
    }
}

/// One slice of a defragmentation that moves nothing. True if it was the last.
#[allow(unsafe_code)]
fn defragment_slice(pair: &mut Pair, offered: &mut Vec<*mut u8>) -> bool {
    let decline = |pointer| {
        offered.push(pointer);
        std::ptr::null_mut()
    };
    // SAFETY: `decline` returns null and leaves the allocation alone.
    unsafe { pair.table.defragment(decline, || true) }
}

#[test]
fn defragmenting_offers_each_allocation_once_and_outlasts_its_nodes() {
    let (mut pair, mut offered) = (Pair::new(ValueKind::Bytes, Shape::Mixed, 5), Vec::new());
    assert!(run(&mut pair, 1200).height >= 3);
    while !defragment_slice(&mut pair, &mut offered) {}
    assert_eq!(HashSet::<_>::from_iter(&offered).len(), offered.len());
    assert!(offered.len() as u64 > pair.table.stats().buckets);

    (0..20).for_each(|_| assert!(!defragment_slice(&mut pair, &mut offered)));
    drain(&mut pair);
    assert!(defragment_slice(&mut pair, &mut offered));
}

#[test]
fn defragmenting_moves_only_what_no_snapshot_shares() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Phrases { topic: 0 }, 8);
    pair.fill(30_000);
    let (snapshot, mut of_snapshot, mut of_table) = (pair.clone(), Vec::new(), Vec::new());
    assert!(defragment_slice(&mut pair, &mut of_table) && of_table.is_empty());
    pair.set_many();
    while !defragment_slice(&mut pair, &mut of_table) {}
    assert!((1..snapshot.table.stats().buckets as usize).contains(&of_table.len()));
    drop(pair);
    let mut pair = snapshot;
    while !defragment_slice(&mut pair, &mut of_snapshot) {}
    assert!(of_snapshot.len() as u64 > pair.table.stats().buckets);
}
