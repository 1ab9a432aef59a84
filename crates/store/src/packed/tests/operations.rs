//! The runs of the model, each with the vector scans and with their portable twin.

use std::collections::HashSet;

use super::grams::Shape;
use super::model::Pair;
use crate::ValueKind;
use crate::packed::vector::FORCE_PORTABLE;

fn with_both_scans(test: impl Fn(u64)) {
    for (seed, portable) in [(1, false), (2, true)] {
        FORCE_PORTABLE.set(portable);
        test(seed);
    }
}

fn run(pair: &mut Pair, steps: usize) -> usize {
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
    assert_eq!((pair.table.stats().buckets, pair.check_all()), (1, 1));
}

#[test]
fn every_shape_and_kind_agrees_with_a_map() {
    with_both_scans(|seed| {
        for shape in [
            Shape::Dense,
            Shape::Words,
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
        assert!(run(&mut pair, 1200) >= 3);
        drain(&mut pair);
    });
}

#[test]
fn codebooks_come_and_suit_what_is_written() {
    with_both_scans(|seed| {
        let mut pair = Pair::new(ValueKind::Int, Shape::Words, seed);
        while pair.table.tree.codebooks() == 0 {
            pair.set_many();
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
fn noise_gets_no_codebook() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Noise, 3);
    while pair.map.len() < 60_000 {
        pair.set_many();
    }
    assert_eq!(pair.table.tree.codebooks(), 0);
}

#[test]
fn a_copy_is_independent() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Mixed, 4);
    run(&mut pair, 600);
    let (table, map) = (pair.table.clone(), pair.map.clone());
    drain(&mut pair);
    (pair.table, pair.map) = (table, map);
    run(&mut pair, 200);
    drain(&mut pair);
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
    assert!(run(&mut pair, 1200) >= 3);
    while !defragment_slice(&mut pair, &mut offered) {}
    assert_eq!(HashSet::<_>::from_iter(&offered).len(), offered.len());
    assert!(offered.len() as u64 > pair.table.stats().buckets);

    (0..20).for_each(|_| assert!(!defragment_slice(&mut pair, &mut offered)));
    drain(&mut pair);
    assert!(defragment_slice(&mut pair, &mut offered));
}
