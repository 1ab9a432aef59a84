//! The routing vectors that the Python client checks too.

use ngram_store::ids::Digits;
use ngram_store::{Schema, Tokens, shard};

const VECTORS: &str = include_str!("../../../tests/routing-vectors.tsv");

#[test]
fn grams_go_to_the_shards_that_the_vectors_name() {
    let rows: Vec<&str> = VECTORS.lines().filter(|l| !l.starts_with('#')).collect();
    assert!(rows.len() >= 100);
    for row in rows {
        let fields: Vec<&str> = row.split('\t').collect();
        let [gram, tokens, ids, shards, expected] = fields[..] else {
            panic!("expected five fields in {row:?}");
        };
        let schema = Schema {
            tokens: Tokens::from_name(tokens.as_bytes()),
            ids: ids.parse().ok().map(|digits| Digits::new(digits).unwrap()),
            ..Schema::default()
        };
        let gram = hex::decode(gram).unwrap();
        let found = shard::route(&schema, &schema.stored(&gram), shards.parse().unwrap());
        assert_eq!(found.to_string(), expected, "{row:?}");
    }
}
