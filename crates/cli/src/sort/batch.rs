//! Sorts as many entries as fit the processor's cache into one run.
//!
//! ```text
//! record: gram length: u16 | number: u64 | gram | [BYTES: the value]
//! key:    a column of the gram: 104 bits | the record's offset: 24 bits
//! ```
//!
//! Only keys move. Those that tie take their next column and are sorted again. The offset keeps
//! equal grams in the order they came.

use ngram_store::{Value, ValueKind};

use super::column::{self, Padded, SLACK, WIDTH};
use super::run::{self, Run};
use crate::Result;

const OFFSET_BITS: u32 = 24;
const RECORD_HEADER: usize = 10;
/// Tied keys this many or more are worth a pass to find all that their grams share.
const LARGE_TIE: usize = 256;

pub struct Batch {
    kind: ValueKind,
    capacity: usize,
    records: Vec<u8>,
    keys: Vec<u128>,
    encoded: Vec<u8>,
    runs: Vec<Run>,
}

impl Batch {
    /// A batch that makes a run whenever it holds `capacity` bytes.
    pub fn new(kind: ValueKind, capacity: usize) -> Self {
        Self {
            kind,
            capacity: capacity.min(1 << OFFSET_BITS),
            records: Vec::new(),
            keys: Vec::new(),
            encoded: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Takes an entry that is within the limits and of the batch's kind.
    #[inline]
    pub fn push(&mut self, gram: &[u8], value: Value) -> Result<()> {
        if self.records.len() + self.keys.len() * size_of::<u128>() >= self.capacity {
            self.seal()?;
        }
        let (number, bytes) = run::pack(value);
        self.keys.push(self.records.len() as u128);
        self.records.extend((gram.len() as u16).to_le_bytes());
        self.records.extend(number.to_le_bytes());
        self.records.extend_from_slice(gram);
        if !bytes.is_empty() {
            self.records.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Removes the runs made so far, oldest first.
    pub fn take_runs(&mut self) -> impl Iterator<Item = Run> {
        self.runs.drain(..)
    }

    /// Makes a run of what the batch holds, and empties it.
    #[inline(never)]
    pub fn seal(&mut self) -> Result<()> {
        if self.keys.is_empty() {
            return Ok(());
        }
        self.records.extend([0; SLACK]);
        sort(&self.records, &mut self.keys, 0);
        let encoded = self.encode();
        self.records.clear();
        self.keys.clear();
        encoded?;
        self.runs.push(Run::Memory(self.encoded[..].into()));
        Ok(())
    }

    fn encode(&mut self) -> Result<()> {
        self.encoded.clear();
        let entry = |key| {
            let gram = gram_of(&self.records, key);
            let number = self.records[offset(key) + 2..][..8].try_into();
            let number = u64::from_le_bytes(number.expect("the range has eight bytes"));
            let value = run::unpack(self.kind, number, &gram.buffer[gram.len..]);
            (gram, value)
        };
        let (mut gram, mut value) = entry(self.keys[0]);
        let mut shared = 0;
        for &key in &self.keys[1..] {
            let (next, next_value) = entry(key);
            let next_shared = gram.shared(next, 0);
            if next_shared == next.len {
                value = run::combine(gram.bytes(), value, next_value)?;
            } else {
                run::write_entry(&mut self.encoded, gram, shared, value);
                (gram, value, shared) = (next, next_value, next_shared);
            }
        }
        run::write_entry(&mut self.encoded, gram, shared, value);
        Ok(())
    }
}

#[inline]
fn offset(key: u128) -> usize {
    key as usize & ((1 << OFFSET_BITS) - 1)
}

#[inline]
fn gram_of(records: &[u8], key: u128) -> Padded<'_> {
    let (header, buffer) = records[offset(key)..].split_at(RECORD_HEADER);
    let len = u16::from_le_bytes([header[0], header[1]]).into();
    Padded { buffer, len }
}

/// Sorts keys whose grams share their first `depth` bytes.
fn sort(records: &[u8], keys: &mut [u128], mut depth: usize) {
    if keys.len() >= LARGE_TIE {
        depth = shared_by_all(records, keys, depth);
    }
    for key in keys.iter_mut() {
        *key = gram_of(records, *key).column(depth) << OFFSET_BITS | offset(*key) as u128;
    }
    keys.sort_unstable();
    for tied in keys.chunk_by_mut(|a, b| (a ^ b) >> OFFSET_BITS == 0) {
        if tied.len() > 1 && !column::is_last(tied[0] >> OFFSET_BITS) {
            sort(records, tied, depth + WIDTH);
        }
    }
}

fn shared_by_all(records: &[u8], keys: &[u128], known: usize) -> usize {
    let mut prefix = gram_of(records, keys[0]);
    for &key in keys {
        prefix.len = prefix.shared(gram_of(records, key), known);
        if prefix.len == known {
            break;
        }
    }
    prefix.len
}
