//! Chunks round-trip, and no damage to one gets past the decoder or upsets a table.

#[path = "../fuzz/fuzz_targets/exercise.rs"]
mod exercise;

use exercise::{exercise, sealed};
use fastrand::Rng;
use ngram_store::chunk::{Chunk, ChunkWriter, MAX_BYTES, MAX_ENTRIES};
use ngram_store::frozen::{Summary, Weights};
use ngram_store::{
    Entry, Error, ModelOrder, NO_CLOCK, PackedTable, Schema, Tokens, Value, ValueKind,
};

fn entry<'a>(gram: &'a str, value: Value<'a>, deadline: Option<u64>) -> Entry<'a> {
    Entry {
        gram: gram.as_bytes(),
        value,
        deadline,
    }
}

fn writer(values: ValueKind) -> ChunkWriter {
    ChunkWriter::new(Schema {
        values,
        ..Schema::default()
    })
}

fn model_chunk(tokens: Tokens, order: usize, sentences: &[&str]) -> Vec<u8> {
    let mut model = PackedTable::new(Schema {
        tokens: Some(tokens),
        model: ModelOrder::new(order as i64).ok(),
        ..Schema::default()
    });
    let sentences: Vec<&[u8]> = sentences.iter().map(|text| text.as_bytes()).collect();
    model.learn(order, &sentences).unwrap();
    model.dump(b"", NO_CLOCK).0
}

fn frozen_chunk() -> Vec<u8> {
    let live = Schema {
        tokens: Some(Tokens::Words),
        model: ModelOrder::new(3).ok(),
        ..Schema::default()
    };
    let mut writer = ChunkWriter::new(live.with_frozen(true));
    let grams = [
        ("<s>", -99.0, -0.5),
        ("<s> a", -0.25, 0.0),
        ("<unk>", -2.0, 0.5),
        ("<unk> a", -1.0, 0.0),
        ("a", -0.5, -0.125),
    ];
    for (gram, probability, backoff) in grams {
        let summary = (gram == "<unk>").then_some(Summary {
            entries: 5,
            has_unknown_in_grams: true,
        });
        writer
            .push_weights(
                gram.as_bytes(),
                Weights::nearest(probability, backoff),
                summary,
            )
            .unwrap();
    }
    writer.finish()
}

fn samples() -> Vec<Vec<u8>> {
    let models = [
        model_chunk(Tokens::Words, 3, &["a a a a a a a b", "ab a"]),
        model_chunk(Tokens::Chars, 3, &["北京北京北", "京a"]),
        frozen_chunk(),
    ];
    plain_samples().into_iter().chain(models).collect()
}

/// The bytes of one of the listings in docs/chunk-format.md, in hex.
fn documented(listing: usize) -> String {
    let page = include_str!("../../../docs/chunk-format.md");
    let from_listing = page.split("```hex\n").nth(listing).unwrap();
    let lines = from_listing.split("```").next().unwrap().lines();
    let columns = lines.map(|line| line.split("  ").next().unwrap());
    columns.flat_map(|bytes| bytes.split(' ')).collect()
}

fn plain_samples() -> [Vec<u8>; 3] {
    let kinds = [
        [Value::Int(i64::MIN), Value::Int(1), Value::Int(i64::MAX)],
        [
            Value::Float(-0.5),
            Value::Float(3.0),
            Value::Float(f64::MAX),
        ],
        [
            Value::Bytes(b""),
            Value::Bytes(b"\0"),
            Value::Bytes(&[7; 200]),
        ],
    ];
    kinds.map(|values| {
        let grams = ["", "a", "a b", "a c", "ab", "北", "北京", "北平"].into_iter();
        let entries: Vec<Entry> = (grams.zip(0..))
            .map(|(gram, n)| entry(gram, values[n % 3], (n % 2 == 1).then_some(1 << (5 * n))))
            .collect();
        let mut writer = writer(values[0].kind());
        entries
            .iter()
            .for_each(|&entry| writer.push(entry).unwrap());
        let bytes = writer.finish();
        assert!(Chunk::parse(&bytes).unwrap().entries().eq(entries));
        bytes
    })
}

#[test]
fn the_documented_examples_have_the_documented_bytes() {
    let mut writer = writer(ValueKind::Int);
    writer.push(entry("of", Value::Int(3), None)).unwrap();
    writer
        .push(entry("of the", Value::Int(100), Some(1000)))
        .unwrap();
    assert_eq!(hex::encode(writer.finish()), documented(1));

    let model = model_chunk(Tokens::Words, 2, &["a", "a", "a", "a", "a", "a", ""]);
    assert_eq!(hex::encode(model), documented(2));
}

#[test]
fn a_writer_refuses_disorder_and_stays_within_the_limits() {
    let mut ints = writer(ValueKind::Int);
    ints.push(entry("b", Value::Int(1), None)).unwrap();
    for gram in ["", "a", "b"] {
        assert!(ints.push(entry(gram, Value::Int(1), None)).is_err());
    }
    for (kind, value) in [
        (ValueKind::Int, Value::Int(1)),
        (ValueKind::Bytes, Value::Bytes(&[0; 4096])),
    ] {
        let mut writer = writer(kind);
        let pushed =
            (0..).take_while(|n| writer.push(entry(&format!("{n:08}"), value, None)).is_ok());
        let pushed = pushed.count();
        let bytes = writer.finish();
        assert!(pushed == MAX_ENTRIES || bytes.len() > MAX_BYTES - 8192);
        assert_eq!(Chunk::parse(&bytes).unwrap().len(), pushed);
    }
}

#[test]
fn every_truncation_and_flipped_bit_is_refused() {
    for sample in samples() {
        for len in 0..sample.len() {
            assert!(Chunk::parse(&sample[..len]).is_err());
            assert!(len >= sample.len() - 4 || Chunk::parse(&sealed(&sample[..len])).is_err());
        }
        for bit in 0..sample.len() * 8 {
            let mut altered = sample.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert!(Chunk::parse(&altered).is_err());
        }
    }
}

#[test]
fn a_later_version_is_named() {
    let later = sealed(b"NG\x09\0\0\0\0\0");
    assert_eq!(Chunk::parse(&later).unwrap_err(), Error::ChunkVersion(9));
}

#[test]
fn damage_under_a_right_checksum_is_refused_or_harmless() {
    let (mut rng, samples, mut accepted) = (Rng::with_seed(7), samples(), 0);
    const ROUNDS: usize = 60_000;
    for round in 0..ROUNDS {
        let sample = &samples[round % samples.len()];
        let mut body = sample[..sample.len() - 4].to_vec();
        for _ in 0..rng.usize(1..4) {
            let (at, byte) = (
                rng.usize(..body.len()),
                [0, 0x80, 0xff, rng.u8(..)][rng.usize(..4)],
            );
            match rng.u8(..4) {
                0 => body.insert(at, byte),
                1 => drop(body.remove(at)),
                _ => body[at] = byte,
            }
        }
        accepted += usize::from(exercise(&sealed(&body)));
    }
    assert!((ROUNDS / 100..ROUNDS / 2).contains(&accepted), "{accepted}");
}
