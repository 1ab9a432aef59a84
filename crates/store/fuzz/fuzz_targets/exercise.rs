//! What must hold for any bytes offered as a chunk. The fuzzer and the seeded test share it.

use ngram_store::chunk::Chunk;
use ngram_store::language::{Markers, TextRules, Texts, total};
use ngram_store::model::{Mixture, Model};
use ngram_store::{Merge, NO_CLOCK, PackedTable};

/// `body` with a right checksum, so that the decoder reads on.
pub fn sealed(body: &[u8]) -> Vec<u8> {
    [body, &crc32fast::hash(body).to_le_bytes()].concat()
}

/// Bytes that decode must load, read back and dump as they decoded, and adding them again must
/// change all or nothing. Returns whether they decoded.
pub fn exercise(bytes: &[u8]) -> bool {
    let Ok(chunk) = Chunk::parse(bytes) else {
        return false;
    };
    let mut table = PackedTable::new(chunk.schema());
    assert_eq!(table.load(&chunk, Merge::Overwrite), Ok(chunk.len()));
    for entry in chunk.entries() {
        assert_eq!(table.get(entry.gram, NO_CLOCK), Some(entry));
    }
    let (dump, _) = table.dump(b"", NO_CLOCK);
    let dumped = Chunk::parse(&dump).expect("a dump decodes");
    assert!(dumped.entries().eq(chunk.entries().take(dumped.len())));
    match table.load(&chunk, Merge::Add) {
        Ok(new) => assert_eq!(new, 0),
        Err(_) => assert_eq!(table.dump(b"", NO_CLOCK).0, dump),
    }
    if let Ok(model) = Model::of(chunk.schema()) {
        exercise_model(model, &mut table, &chunk);
    }
    true
}

/// Whatever its statistics say, a model must give finite scores, learn without a panic, and reload
/// as a model that gives the same scores.
fn exercise_model(model: Model, table: &mut PackedTable, chunk: &Chunk) {
    let rules = TextRules::of(chunk.schema()).expect("a model has tokens");
    let is_text = |gram: &&[u8]| Texts::new(rules, &[gram], Markers::BOTH, false).is_ok();
    let grams = chunk.entries().map(|entry| entry.gram);
    let sentences: Vec<&[u8]> = grams.filter(is_text).take(20).collect();
    let texts = Texts::new(rules, &sentences, Markers::BOTH, false).expect("each is a text");
    let is_frozen = chunk.schema().is_frozen;
    if is_frozen && table.get(model.tokens.unknown(), NO_CLOCK).is_none() {
        return assert!(Mixture::new(table, &[]).is_err());
    }
    let scores = |table: &PackedTable| -> Vec<f64> {
        let scores = Mixture::new(table, &[])
            .expect("it is a model")
            .score(&texts);
        scores.texts().flatten().map(total).collect()
    };
    let before = scores(table);
    // A frozen model's backoffs may be above 1.
    assert!((before.iter()).all(|&score| score.is_finite() && (score <= 0.0 || is_frozen)));
    if table.learn(model.order, &sentences).is_err() {
        assert_eq!(scores(table), before);
    }

    let (mut reloaded, mut next) = (PackedTable::new(chunk.schema()), Some(Vec::new()));
    while let Some(from) = next {
        let dump;
        (dump, next) = table.dump(&from, NO_CLOCK);
        let dumped = Chunk::parse(&dump).expect("a dump decodes");
        assert_eq!(reloaded.load(&dumped, Merge::Overwrite), Ok(dumped.len()));
    }
    assert_eq!(scores(&reloaded), scores(table));
}
