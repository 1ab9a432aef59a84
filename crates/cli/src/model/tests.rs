//! The bulk builder against a table that learns the same sentences.

use std::io::Write;

use clap::Parser;
use fastrand::Rng;
use ngram_store::chunk::Chunk;
use ngram_store::{Merge, ModelOrder, PackedTable, Tokens};

use super::*;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    text: TextArgs,
}

fn records(table: &PackedTable) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut all = Vec::new();
    table.for_each_record(|gram, record| all.push((gram.to_vec(), record.to_vec())));
    all
}

fn assert_builds_as_it_learns(tokens: Tokens, order: usize, lines: &[String]) {
    let schema = Schema {
        tokens: Some(tokens),
        model: ModelOrder::new(order as i64).ok(),
        ..Schema::default()
    };
    let mut learnt = PackedTable::new(schema);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    for line in lines {
        learnt.learn(order, &[line.as_bytes()]).unwrap();
        writeln!(file, "{line}").unwrap();
    }
    let (text, sort) = (Flags::parse_from([""]).text, SortArgs::default());
    for most_entries in [1, 50, 8192] {
        let inputs = Inputs::open(&[file.path().to_owned()]).unwrap();
        let (mut chunks, _) = count(inputs, schema, &text, &sort, Watch::none()).unwrap();
        let mut built = PackedTable::new(schema);
        while let Some((chunk, entries)) = chunks.next_chunk(most_entries).unwrap() {
            assert!((1..=most_entries).contains(&entries));
            let new = built.load(&Chunk::parse(&chunk).unwrap(), Merge::Overwrite);
            assert_eq!(new, Ok(entries), "a gram came twice");
        }
        assert!(records(&built) == records(&learnt), "order {order}");
    }
}

fn lines(seed: u64, vocabulary: &[&str], len: usize) -> Vec<String> {
    let (mut rng, size) = (Rng::with_seed(seed), vocabulary.len());
    let mut line = |_| {
        let len = rng.usize(..10);
        let token = |_| vocabulary[rng.usize(..size).min(rng.usize(..size))];
        (0..len).map(token).collect::<Vec<_>>().join(" ")
    };
    (0..len).map(&mut line).collect()
}

#[test]
fn awkward_tokens_give_the_same_model() {
    let long = ["fifteen_letters", "fifteen_letters!", "fifteen_letters?"];
    let words = [
        &["a", "an", "a\x01", "\x01", "a!", "a</s>", "北"],
        &long[..],
    ]
    .concat();
    let chars = ["北", "京", "a", "\x01", "\x1f", "é", "😀"];
    for order in 2..=8 {
        assert_builds_as_it_learns(Tokens::Words, order, &lines(1, &words, 300));
        assert_builds_as_it_learns(Tokens::Chars, order, &lines(2, &chars, 300));
    }
}

#[test]
fn grams_near_the_limit_give_the_same_model() {
    for order in [2, 3, 5] {
        let wide = (0..40).map(|n| format!("{n:02}").repeat(512)[..1024 / order - 1].to_owned());
        let wide: Vec<String> = wide.collect();
        let words: Vec<&str> = wide.iter().map(String::as_str).chain(["a"]).collect();
        assert_builds_as_it_learns(Tokens::Words, order, &lines(3, &words, 300));
    }
}

#[test]
fn a_word_with_thousands_of_others_before_it_gives_the_same_model() {
    let line = |n| format!("w{} the w{} of", n % 5000, n % 4999);
    assert_builds_as_it_learns(Tokens::Words, 3, &Vec::from_iter((0..7000).map(line)));
}
