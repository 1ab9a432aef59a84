//! Notices which of the tokens that have no id come again.
//!
//! An id costs about 22 bytes, which a token that comes once never wins back. So a token is first
//! only *sighted*: a few bits of its hash go into a small table, where later tokens may overwrite
//! them. A frequent token comes back before that happens. One that is missed stays in literal rows,
//! which costs some room until the next compaction, and nothing else.

use super::vocabulary::hash_long;
use crate::packed::block::Block;

/// Not two, since splitting a bucket can show the same entry twice.
const SIGHTINGS_FOR_AN_ID: u16 = 3;
/// A slot holds how often its token has come in these bits, and part of its hash in the others.
const TIMES: u16 = 3;
const SEEDS: [u64; 2] = [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344];

#[derive(Clone)]
pub struct Sightings(Block);

impl Sightings {
    /// The bytes that suit a table of this many entries: about one part in a hundred of it.
    pub fn bytes_for(entries: u64) -> usize {
        (entries / 64).next_power_of_two().clamp(2 << 10, 32 << 10) as usize
    }

    pub fn new(bytes: usize) -> Self {
        Self(Block::zeroed(Block::snug_len(bytes)))
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    /// Notes the token, and says whether it has now come often enough for an id.
    #[inline]
    pub fn has_repeated(&mut self, token: &[u8]) -> bool {
        let hash = hash_long(SEEDS, token);
        self.0.unshare();
        let slots = self.0.bytes_mut().as_chunks_mut::<2>().0;
        let slot = &mut slots[(((hash >> 32) * slots.len() as u64) >> 32) as usize];
        let (old, mark) = (u16::from_le_bytes(*slot), hash as u16 & !TIMES);
        let times = 1 + if old & !TIMES == mark { old & TIMES } else { 0 };
        *slot = (mark | (times % SIGHTINGS_FOR_AN_ID)).to_le_bytes();
        times == SIGHTINGS_FOR_AN_ID
    }
}
