//! What must hold for any bytes offered as a chunk. The fuzzer and the seeded test share it.

use ngram_store::chunk::Chunk;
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
    true
}
