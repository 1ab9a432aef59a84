//! `COUNT` and `SCORE` against brute force.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;

use crate::ids::Digits;
use crate::job::Outlook;
use crate::language::{
    Backoff, Markers, ScoreOptions, TextError, TextGrams, TextRules, Texts, total,
};
use crate::{Entry, Error, NO_CLOCK, PackedTable, Schema, Tokens, Value};

const NOW: u64 = 100;

type Counts = BTreeMap<Vec<String>, i64>;

fn table_of(tokens: Tokens, ids: Option<Digits>) -> PackedTable {
    PackedTable::new(Schema {
        tokens: Some(tokens),
        ids,
        ..Schema::default()
    })
}

fn join(tokens: Tokens, gram: &[String]) -> Vec<u8> {
    gram.join(str::from_utf8(tokens.joiner()).unwrap()).into()
}

/// Words are prefixes of one another, with bytes that sort before and after the space.
fn sentence(tokens: Tokens, rng: &mut Rng, len: usize) -> Vec<String> {
    let long = "l".repeat(120);
    let vocabulary = match tokens {
        Tokens::Chars => ["a", "b", "é", "北", "匕", "京", "😀", "\0"],
        Tokens::Words => ["a", "ab", "a\u{1}", "a!", "abc", "b", "北京", &long],
    };
    (0..len)
        .map(|_| vocabulary[rng.usize(..8)].into())
        .collect()
}

/// A table with holes, zeros and expired entries, and its live counts.
fn inconsistent_table(tokens: Tokens, rng: &mut Rng) -> (PackedTable, Counts) {
    let (mut table, mut counts) = (table_of(tokens, None), Counts::new());
    for _ in 0..12_000 {
        let len = rng.usize(1..=6);
        let (gram, count) = (sentence(tokens, rng, len), rng.i64(0..6));
        let deadline = [Some(NOW), Some(NOW + 1), None, None, None][rng.usize(..5)];
        let entry = Entry {
            gram: &join(tokens, &gram),
            value: Value::Int(count),
            deadline,
        };
        table.set(entry).unwrap();
        match deadline {
            Some(NOW) => counts.remove(&gram),
            _ => counts.insert(gram, count),
        };
    }
    (table, counts)
}

fn contents(table: &PackedTable) -> BTreeMap<Vec<u8>, i64> {
    let mut all = BTreeMap::new();
    table.scan(b"", b"", usize::MAX, NOW, |entry| {
        if let Value::Int(count) = entry.value {
            all.insert(entry.gram.to_vec(), count);
        }
        ControlFlow::Continue(())
    });
    all
}

fn joined(tokens: Tokens, counts: &Counts) -> BTreeMap<Vec<u8>, i64> {
    (counts
        .iter()
        .map(|(gram, &count)| (join(tokens, gram), count)))
    .collect()
}

fn for_both_tokens(test: impl Fn(Tokens, &mut Rng)) {
    test(Tokens::Chars, &mut Rng::with_seed(5));
    test(Tokens::Words, &mut Rng::with_seed(6));
}

fn count(table: &mut PackedTable, order: usize, texts: &[&[u8]]) -> Result<usize, TextError> {
    let grams = TextGrams::new(TextRules::of(table.schema())?, order, texts)?;
    table.count(&grams)?;
    Ok(grams.len())
}

fn to_score(table: &PackedTable, text: &[u8]) -> Texts {
    let rules = TextRules::of(table.schema()).unwrap();
    Texts::new(rules, &[text], Markers::BOTH, false).unwrap()
}

fn bad_text(index: usize, cause: Error) -> Result<usize, TextError> {
    Err(TextError::BadText { index, cause })
}

#[test]
fn count_adds_every_gram_and_tallies_orders() {
    for_both_tokens(|tokens, rng| {
        let (mut table, mut counts) = (table_of(tokens, None), Counts::new());
        for len in 0..60 {
            let texts = [sentence(tokens, rng, len), sentence(tokens, rng, 3)];
            let grams = (1..=4).flat_map(|order| texts.iter().flat_map(move |t| t.windows(order)));
            (grams.clone()).for_each(|gram| *counts.entry(gram.to_vec()).or_default() += 1);
            let [a, b] = [0, 1].map(|index| join(tokens, &texts[index]));
            assert_eq!(count(&mut table, 4, &[&a, &b]), Ok(grams.count()));
        }
        assert_eq!(contents(&table), joined(tokens, &counts));
        assert_eq!(table.orders().len(), 4);
        for tally in table.orders() {
            let of_order = counts.iter().filter(|(gram, _)| gram.len() == tally.order);
            assert_eq!(tally.entries, of_order.clone().count() as u64);
            assert_eq!(tally.total, of_order.map(|(_, &n)| i128::from(n)).sum());
        }
    });
}

#[test]
fn characters_do_not_join_across_whitespace() {
    let mut table = table_of(Tokens::Chars, None);
    assert_eq!(count(&mut table, 3, &["北京\x0b京".as_bytes()]), Ok(4));
    let expected = [("京", 2), ("北", 1), ("北京", 1)].map(|(gram, n)| (gram.into(), n));
    assert_eq!(contents(&table), expected.into());
}

#[test]
fn texts_past_a_limit_count_nothing() {
    let mut table = table_of(Tokens::Chars, None);
    assert_eq!(
        count(&mut table, 1, &[b"a", b"\xff"]),
        bad_text(1, Error::NotUtf8)
    );
    assert_eq!(
        count(&mut table, 1, &[&[b'a'; 100_000], b"b"]),
        Err(Error::TooManyTokens.into())
    );
    assert!(table.is_empty());
    assert_eq!(count(&mut table, 1, &[&[b'a'; 100_000]]), Ok(100_000));
    let mut table = table_of(Tokens::Words, None);
    let text = [&[b'a'; 1023][..], b" b"].concat();
    assert_eq!(
        count(&mut table, 2, &[&text]),
        bad_text(0, Error::GramTooLong(1025))
    );
    assert!(table.is_empty());
}

/// Sentences with enough words and repeats for token rows, and a few grams that those refuse.
fn prose(tokens: Tokens, rng: &mut Rng) -> Vec<String> {
    let token = |_| {
        let highest = 1 << rng.u32(..11);
        match (tokens, rng.u32(..highest)) {
            (Tokens::Chars, rank) => char::from_u32(0x4e00 + rank).unwrap().into(),
            (Tokens::Words, 1000) => "w\u{1}".into(),
            (Tokens::Words, rank) => format!("word{rank:o}"),
        }
    };
    (0..30).map(token).collect()
}

#[test]
fn counting_and_scoring_agree_with_brute_force_on_token_rows() {
    for_both_tokens(|tokens, rng| {
        for order in [4, 6, 10] {
            let (mut table, mut counts) = (table_of(tokens, None), Counts::new());
            let mut last = Vec::new();
            for _ in 0..500 {
                last = prose(tokens, rng);
                let grams = (1..=order).flat_map(|order| last.windows(order));
                grams.for_each(|gram| *counts.entry(gram.to_vec()).or_default() += 1);
                count(&mut table, order, &[&join(tokens, &last)]).unwrap();
            }
            assert_eq!(contents(&table), joined(tokens, &counts));
            assert!(table.tree.audit().tokens > 500 || order > 8);
            for text in (0..50).map(|_| prose(tokens, rng)).chain([last]) {
                check_score(&table, &counts, &text, order);
            }
        }
    });
}

/// The score of a gram's last token, straight from the definition.
fn stupid_backoff(counts: &Counts, gram: &[String], total: f64) -> f64 {
    let f = |gram: &[String]| counts.get(gram).map_or(0.0, |&count| count as f64);
    let context = &gram[..gram.len() - 1];
    match context {
        [] => f(gram).max(0.1) / total,
        _ if f(gram) > 0.0 && f(context) > 0.0 => (f(gram) / f(context)).min(1.0),
        _ => 0.4 * stupid_backoff(counts, &gram[1..], total),
    }
}

fn check_score(table: &PackedTable, counts: &Counts, text: &[String], order: usize) {
    let tokens = table.schema().tokens.unwrap();
    let options = ScoreOptions {
        total: Some(50.0),
        ..ScoreOptions::default()
    };
    let expected: f64 = (0..text.len())
        .map(|last| stupid_backoff(counts, &text[(last + 1).saturating_sub(order)..=last], 50.0))
        .map(f64::log10)
        .sum();
    let texts = to_score(table, &join(tokens, text));
    let backoff = Backoff::new(table.schema(), &options, &table.orders()).unwrap();
    let scores = table.score(&texts, &backoff, NOW).unwrap();
    assert!((total(scores.texts().flatten().next().unwrap()) - expected).abs() < 1e-9);
}

#[test]
fn score_follows_the_definition() {
    for_both_tokens(|tokens, rng| {
        let (table, counts) = inconsistent_table(tokens, rng);
        for len in 0..50 {
            check_score(&table, &counts, &sentence(tokens, rng, len), 6);
        }
    });
}

#[test]
fn ids_score_as_their_grams_do_once_order_and_total_are_given() {
    let texts = to_score(&table_of(Tokens::Words, None), b"a b d a c");
    let options = ScoreOptions {
        order: Some(3),
        total: Some(6.0),
        ..ScoreOptions::default()
    };
    let [exact, hashed] = [None, Digits::new(18).ok()].map(|ids| {
        let mut table = table_of(Tokens::Words, ids);
        count(&mut table, 3, &[b"a b c a b d"]).unwrap();
        let settle = |options| Backoff::new(table.schema(), options, &table.orders());
        let defaults = ScoreOptions::default();
        assert_eq!(settle(&defaults).is_err(), ids.is_some());
        let scores = Outlook::new(&table, None).score(&texts, &settle(&options).unwrap(), NO_CLOCK);
        scores.unwrap().texts().flatten().next().unwrap().to_vec()
    });
    assert_eq!(exact, hashed);
    assert_eq!(
        exact.iter().map(|token| token.order).collect::<Vec<_>>(),
        [1, 2, 3, 1, 1]
    );
}
