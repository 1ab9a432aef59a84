//! Images of tables: whole ones restore the table, and damaged ones are refused or restore a sound
//! one.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::grams::Shape;
use super::model::Pair;
use crate::{Error, NO_CLOCK, PackedTable, Restorer, Result, Schema, Tokens, ValueKind};

pub fn parts_of(table: &PackedTable) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    table.save(|part| {
        parts.push(part.to_vec());
        ControlFlow::Continue(())
    });
    parts
}

pub fn restore(schema: Schema, parts: &[Vec<u8>]) -> Result<PackedTable> {
    let restorer = (parts.iter()).try_fold(Restorer::new(schema, None), |so_far, part| {
        so_far.with_part(part)
    });
    restorer.map(Restorer::finish)
}

pub fn chunks_of(table: &PackedTable) -> Vec<Vec<u8>> {
    let (mut chunks, mut from) = (Vec::new(), Some(Vec::new()));
    while let Some(start) = from {
        let chunk;
        (chunk, from) = table.dump(&start, NO_CLOCK);
        chunks.push(chunk);
    }
    chunks
}

fn phrases(values: ValueKind) -> PackedTable {
    let mut pair = Pair::new(values, Shape::Phrases { topic: 0 }, 1);
    pair.fill(20_000);
    (0..100).for_each(|_| pair.step());
    pair.table
}

#[test]
fn an_image_restores_the_tallies_of_any_tokens() {
    let table = phrases(ValueKind::Int);
    let (parts, chunks) = (parts_of(&table), chunks_of(&table));
    assert!(parts.iter().any(|part| part.starts_with(b"NG\x03R")));
    for tokens in [None, Some(Tokens::Words), Some(Tokens::Chars)] {
        let schema = Schema {
            tokens,
            ..table.schema()
        };
        let [from_image, from_chunks] =
            [&parts, &chunks].map(|parts| restore(schema, parts).unwrap());
        assert_eq!(chunks_of(&from_image), chunks_of(&from_chunks));
        assert_eq!(from_image.orders(), from_chunks.orders());
        assert_eq!(from_image.stats().expiring, table.stats().expiring);
    }
}

#[test]
fn a_table_without_a_vocabulary_is_saved_as_plain_chunks() {
    let mut pair = Pair::new(ValueKind::Int, Shape::Digits, 1);
    pair.fill(20_000);
    assert_eq!(parts_of(&pair.table), chunks_of(&pair.table));
}

#[test]
fn token_rows_are_held_to_the_tables_shard_and_ids() {
    let table = phrases(ValueKind::Int);
    let mut parts = parts_of(&table);
    parts.retain(|part| part[2] == 3);
    let with_ids = Schema {
        ids: crate::ids::Digits::new(10).ok(),
        ..table.schema()
    };
    for (restorer, cause) in [
        (Restorer::new(table.schema(), Some((0, 2))), "another shard"),
        (Restorer::new(with_ids, None), "no such id"),
    ] {
        let outcome = parts
            .iter()
            .try_fold(restorer, |so_far, part| so_far.with_part(part));
        assert!(matches!(outcome, Err(Error::BadImage(message)) if message.contains(cause)));
    }
}

#[test]
fn a_damaged_image_is_refused_or_gives_a_sound_table() {
    let mut rng = Rng::with_seed(2);
    for values in [ValueKind::Int, ValueKind::Float] {
        let table = phrases(values);
        let mut whole = parts_of(&table);
        whole.retain(|part| part[2] == 3);
        let mut accepted = 0;
        for _ in 0..150 {
            let mut parts = whole.clone();
            let (which, other) = (rng.usize(..parts.len()), rng.usize(..parts.len()));
            let at = rng.usize(..parts[which].len());
            match rng.u8(..10) {
                0 => parts[which].truncate(at),
                1 => parts.insert(other, whole[which].clone()),
                2 => parts[which][at % 16] = rng.u8(..),
                _ => parts[which][at] ^= 1 << rng.u8(..8),
            }
            if let Ok(restored) = restore(table.schema(), &parts) {
                restored.tree.audit();
                // Making chunks checks the order and every value, and these lookups the search.
                let again = restore(table.schema(), &chunks_of(&restored)).unwrap();
                assert_eq!(again.stats().total, restored.stats().total);
                again.scan(b"", b"", usize::MAX, NO_CLOCK, |entry| {
                    assert_eq!(restored.get(entry.gram, NO_CLOCK), Some(entry));
                    ControlFlow::Continue(())
                });
                accepted += 1;
            }
        }
        assert!((5..145).contains(&accepted), "{accepted}");
    }
}

#[test]
fn a_models_token_rows_must_have_its_kind_of_grams() {
    let schema = Schema {
        tokens: Some(Tokens::Words),
        model: crate::ModelOrder::new(2).ok(),
        ..Schema::default()
    };
    // One bucket of words (1) or of characters (0), whose one row has token 0 and the record [1].
    let restored = |token: &[u8], format: u8| {
        let tokens = [b"NG\x03T", &[token.len() as u8][..], token].concat();
        restore(
            schema,
            &[
                tokens,
                [&b"NG\x03R"[..], &[format, 1], &[0; 9], &[8, 0]].concat(),
            ],
        )
    };
    assert_eq!(restored(b"otter", 1).unwrap().len(), 1);
    assert_eq!(restored(b"a", 0).unwrap().len(), 1);
    for (token, format) in [
        (&b""[..], 1),
        (b"a\nb", 1),
        (b"a b", 1),
        (b"\n", 0),
        (b" ", 0),
    ] {
        assert!(
            matches!(restored(token, format), Err(Error::BadImage(_))),
            "{token:?}"
        );
    }
}
