//! A frozen model's buckets, whose small records have three bytes.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::images::{chunks_of, parts_of, restore};
use crate::chunk::{Chunk, ChunkWriter};
use crate::frozen::Weights;
use crate::packed::bucket::Format;
use crate::{Merge, ModelOrder, PackedTable, Schema, Tokens};

type Grams = BTreeMap<Vec<u8>, Weights>;

fn empty() -> PackedTable {
    let live = Schema {
        tokens: Some(Tokens::Words),
        model: ModelOrder::new(3).ok(),
        ..Schema::default()
    };
    PackedTable::new(live.with_frozen(true))
}

/// Some of their words come only once, and so stand in literal rows.
fn some_grams(rng: &mut Rng, count: usize) -> Grams {
    let mut gram = || {
        let words = (0..rng.usize(1..=3)).map(|_| {
            if rng.u8(..) == 0 {
                rng.u32(..)
            } else {
                rng.u32(..45)
            }
        });
        let gram =
            Vec::from_iter(words.map(|word| format!("{:x}", word.wrapping_mul(0x9e37_79b9))))
                .join(" ");
        let backoff = [0.0, 0.0, 0.0, 0.0, -0.5, -20.0][rng.usize(..6)];
        (
            gram.into_bytes(),
            Weights::nearest(-rng.f64() * 8.0, backoff),
        )
    };
    (0..count).map(|_| gram()).collect()
}

fn load(table: &mut PackedTable, grams: &Grams) {
    for some in Vec::from_iter(grams).chunks(4096) {
        let mut writer = ChunkWriter::new(table.schema());
        (some.iter())
            .for_each(|&(gram, &weights)| writer.push_weights(gram, weights, None).unwrap());
        table
            .load(&Chunk::parse(&writer.finish()).unwrap(), Merge::Overwrite)
            .unwrap();
    }
}

fn assert_holds(table: &PackedTable, grams: &Grams) {
    assert!(
        table
            .tree
            .audit()
            .formats
            .contains(&Format::Tokens(Tokens::Words))
    );
    let (mut scanned, mut looked_up) = (Grams::new(), Vec::new());
    table.for_each_record(|gram, record| {
        scanned.insert(gram.to_vec(), Weights::of(record));
    });
    let all = Vec::from_iter(grams.keys().map(Vec::as_slice));
    table.get_records(&all, |record| looked_up.extend(record.map(Weights::of)));
    assert!(scanned == *grams && looked_up.iter().eq(grams.values()));
}

#[test]
fn chunks_of_any_size_and_order_leave_the_last_weights_of_each_gram() {
    let (mut rng, mut table, mut grams) = (Rng::with_seed(1), empty(), Grams::new());
    for size in [40_000]
        .into_iter()
        .chain([30; 400])
        .chain([20_000, 3, 500])
    {
        let more = some_grams(&mut rng, size);
        load(&mut table, &more);
        grams.extend(more);
    }
    assert_holds(&table, &grams);
    assert_holds(&restore(table.schema(), &parts_of(&table)).unwrap(), &grams);
}

#[test]
fn a_bare_probability_has_no_length_after_a_reload_too() {
    let mut grams = some_grams(&mut Rng::with_seed(2), 600_000);
    let [without, with] = [0, -500_000].map(|backoff| {
        grams
            .values_mut()
            .for_each(|weights| weights.backoff = backoff);
        let mut table = empty();
        load(&mut table, &grams);
        [restore(table.schema(), &parts_of(&table)).unwrap(), table].map(|table| {
            assert_holds(&table, &grams);
            table.bytes() as f64 / table.len() as f64
        })
    });
    // A backoff takes three bytes, and only a record that has one needs a fourth for its length.
    for (without, with) in without.into_iter().zip(with) {
        assert!(with - without > 3.6, "{with} against {without}");
    }
}

#[test]
fn a_damaged_image_is_refused_or_gives_a_sound_model() {
    let (mut rng, mut table, mut accepted) = (Rng::with_seed(3), empty(), 0);
    load(&mut table, &some_grams(&mut rng, 30_000));
    let mut whole = parts_of(&table);
    whole.retain(|part| part[2] == 3);
    for _ in 0..200 {
        let mut parts = whole.clone();
        let part = rng.choice(parts.iter_mut()).unwrap();
        let at = rng.usize(..part.len());
        part[at] ^= 1 << rng.u8(..8);
        if let Ok(restored) = restore(table.schema(), &parts) {
            restored.tree.audit();
            assert!(
                chunks_of(&restored)
                    .iter()
                    .all(|chunk| Chunk::parse(chunk).is_ok())
            );
            accepted += 1;
        }
    }
    assert!((20..180).contains(&accepted), "{accepted}");
}
