//! A model that has learnt some sentences has the statistics that their definitions give.

use std::collections::BTreeMap;

use fastrand::Rng;
use ngram_store::chunk::Chunk;
use ngram_store::job::{Formula, Job};
use ngram_store::language::{Markers, TextRules, Texts, total};
use ngram_store::model::Mixture;
use ngram_store::statistics::{Continuations, Statistics};
use ngram_store::{Entry, Error, Merge, ModelOrder, NO_CLOCK, PackedTable, Schema, Tokens, Value};

type Sentence = Vec<&'static [u8]>;

fn model(tokens: Tokens, order: usize, sentences: &[Sentence]) -> PackedTable {
    let mut table = PackedTable::new(Schema {
        tokens: Some(tokens),
        model: ModelOrder::new(order as i64).ok(),
        ..Schema::default()
    });
    for some in sentences.chunks(7) {
        let texts: Vec<Vec<u8>> = some.iter().map(|tokens| tokens.join(&b' ')).collect();
        let texts: Vec<&[u8]> = texts.iter().map(Vec::as_slice).collect();
        table.learn(order, &texts).unwrap();
    }
    table
}

fn sentences(rng: &mut Rng, tokens: Tokens, len: usize) -> Vec<Sentence> {
    let vocabulary: &[&str] = match tokens {
        Tokens::Words => &["a", "an", "a\x01", "a\0", "a</s>", "<s>a", "北京", "b", "c"],
        Tokens::Chars => &["北", "京", "a", "\x01", "\0", "é", "😀", "<", "的"],
    };
    let mut sentence = |_| {
        let len = rng.usize(..12);
        let mut token = |_| vocabulary[rng.usize(..9).min(rng.usize(..9))].as_bytes();
        (0..len).map(&mut token).collect()
    };
    (0..len).map(&mut sentence).collect()
}

fn by_definition(tokens: Tokens, order: usize, all: &[Sentence]) -> Vec<(Vec<u8>, Statistics)> {
    let mut grams: BTreeMap<Sentence, Statistics> = BTreeMap::new();
    for sentence in all {
        let marked = [
            &[tokens.start_marker()],
            &sentence[..],
            &[tokens.end_marker()],
        ]
        .concat();
        for gram in (1..=order).flat_map(|order| marked.windows(order)) {
            grams.entry(gram.to_vec()).or_default().count += 1;
        }
    }
    let longer: Vec<Sentence> = grams.keys().filter(|g| g.len() > 1).cloned().collect();
    for gram in &longer {
        grams.get_mut(&gram[1..]).unwrap().adjusted += 1;
        if gram.len() == order || gram[0] == tokens.start_marker() {
            let statistics = grams.get_mut(gram).unwrap();
            statistics.adjusted = statistics.count;
        }
    }
    for gram in &longer {
        let adjusted = grams[gram].adjusted;
        let context = grams.get_mut(&gram[..gram.len() - 1]).unwrap();
        context.continuations.add(adjusted);
    }
    let joined = grams.into_iter().map(|(gram, mut statistics)| {
        if statistics.continuations.sum() == 0 {
            statistics.continuations = Continuations::UNUSED;
        }
        (gram.join(tokens.joiner()), statistics)
    });
    Vec::from_iter(joined.collect::<BTreeMap<_, _>>())
}

fn statistics(table: &PackedTable) -> Vec<(Vec<u8>, Statistics)> {
    let mut all = Vec::new();
    table.for_each_record(|gram, record| all.push((gram.to_vec(), Statistics::of(record))));
    all
}

fn dump(table: &PackedTable) -> Vec<Vec<u8>> {
    let (mut chunks, mut next) = (Vec::new(), Some(Vec::new()));
    while let Some(from) = next {
        let chunk;
        (chunk, next) = table.dump(&from, NO_CLOCK);
        chunks.push(chunk);
    }
    chunks
}

fn score(table: &PackedTable) -> f64 {
    let text = "a an 北 京 a b 未".as_bytes();
    let rules = TextRules::of(table.schema()).unwrap();
    let texts = Texts::new(rules, &[text], Markers::BOTH, false).unwrap();
    Mixture::new(table, &[])
        .unwrap()
        .score(&texts)
        .texts()
        .flatten()
        .map(total)
        .sum()
}

#[test]
fn learning_merging_and_reloading_all_give_the_defined_statistics() {
    let mut rng = Rng::with_seed(13);
    for tokens in [Tokens::Words, Tokens::Chars] {
        for (order, len) in [(2, 3), (2, 500), (3, 40), (5, 1500), (8, 800)] {
            let all = sentences(&mut rng, tokens, len);
            let learnt = model(tokens, order, &all);
            assert!(statistics(&learnt) == by_definition(tokens, order, &all));

            let (first, second) = all.split_at(len / 3);
            let ways = [
                (first, dump(&model(tokens, order, second)), Merge::Add),
                (first, dump(&learnt), Merge::Overwrite),
                (&[], dump(&learnt), Merge::Overwrite),
            ];
            for (known, mut chunks, merge) in ways {
                let mut table = model(tokens, order, known);
                rng.shuffle(&mut chunks);
                for chunk in &chunks {
                    table.load(&Chunk::parse(chunk).unwrap(), merge).unwrap();
                }
                assert!(statistics(&table) == statistics(&learnt));
                assert_eq!(table.orders(), learnt.orders());
                assert_eq!(score(&table), score(&learnt));
            }
        }
    }
}

#[test]
fn only_a_whole_model_is_in_balance() {
    let mut rng = Rng::with_seed(14);
    for tokens in [Tokens::Words, Tokens::Chars] {
        for (order, len) in [(2, 1), (2, 200), (3, 40), (5, 300), (8, 100)] {
            let whole = model(tokens, order, &sentences(&mut rng, tokens, len));
            let (mut chunks, mut next) = (Vec::new(), Some(Vec::new()));
            while let Some(from) = next {
                let chunk;
                (chunk, next) = whole.dump_some(&from, rng.usize(1..4), NO_CLOCK);
                chunks.push(chunk);
            }
            for merge in [Merge::Add, Merge::Overwrite] {
                let (mut table, mut imbalance) = (model(tokens, order, &[]), 0u64);
                rng.shuffle(&mut chunks);
                for (index, chunk) in chunks.iter().enumerate() {
                    let chunk = Chunk::parse(chunk).unwrap();
                    let share = table.imbalance_from(&chunk, merge).unwrap().unwrap();
                    imbalance = imbalance.wrapping_add(share);
                    table.load(&chunk, merge).unwrap();
                    assert_eq!(imbalance == 0, index + 1 == chunks.len());
                }
                let again = Chunk::parse(&chunks[0]).unwrap();
                assert_eq!(table.imbalance_from(&again, Merge::Overwrite), Ok(None));
            }
        }
    }
}

#[test]
fn a_job_merges_models_all_at_once_while_they_learn() {
    let (mut rng, tokens) = (Rng::with_seed(15), Tokens::Words);
    let mut known = sentences(&mut rng, tokens, 100);
    let added = sentences(&mut rng, tokens, 600);
    let mut table = model(tokens, 5, &known);
    let mut job = Job::new(&table, Formula::default(), model(tokens, 5, &added), 1).unwrap();
    while !job.step(&mut table, None).unwrap() {
        assert!(statistics(&table) == by_definition(tokens, 5, &known));
        known.extend(sentences(&mut rng, tokens, 1));
        let text = known[known.len() - 1].join(&b' ');
        job.copy_of_model().unwrap().learn(5, &[&text]).unwrap();
        table.learn(5, &[&text]).unwrap();
    }
    assert!(known.len() > 105, "the job must take several steps");
    assert!(statistics(&table) == by_definition(tokens, 5, &[known, added].concat()));
}

#[test]
fn a_clone_does_not_learn_with_its_original() {
    let mut table = model(Tokens::Words, 3, &[vec![b"a", b"an"]]);
    let (clone, before) = (table.clone(), score(&table));
    table.learn(3, &[b"a b"]).unwrap();
    assert_ne!(score(&table), before);
    assert_eq!(score(&clone), before);
}

#[test]
fn single_entries_cannot_be_written() {
    let mut table = model(Tokens::Words, 3, &[vec![b"a"]]);
    let (gram, value, deadline) = (&b"a"[..], Value::Int(2), None);
    let outcomes = [
        table
            .set(Entry {
                gram,
                value,
                deadline,
            })
            .map(drop),
        table.set_many(&[(gram, value)]).map(drop),
        table.increment_many(&[(gram, value)]).map(drop),
        table.set_deadline(gram, Some(1)).map(drop),
    ];
    assert_eq!(outcomes, [const { Err(Error::ModelIsNotEditable) }; 4]);
}
