//! Sorts as many entries as fit the processor's cache into one run.
//!
//! ```text
//! record: gram length: u16 | number: u64 | gram | [BYTES: the value]
//! key:    a column of the gram: 104 bits | the record's offset: 24 bits
//! ```
//!
//! Only keys move. Those that tie take their next column and are sorted again. The offset keeps
//! equal grams in the order they came.

use std::hint::{black_box, select_unpredictable};

use ngram_store::{Value, ValueKind};

use super::column::{self, Padded, SLACK, WIDTH};
use super::run::{self, Run};
use crate::Result;

const OFFSET_BITS: u32 = 24;
const RECORD_HEADER: usize = 10;
/// Tied keys this many or more are worth a pass to find all that their grams share.
const LARGE_TIE: usize = 256;
/// So many records fit the innermost cache.
const STRETCH: usize = 128;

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

    /// An empty batch of the same kind and size.
    pub fn another(&self) -> Self {
        Self::new(self.kind, self.capacity)
    }

    /// Takes an entry that is within the limits and of the batch's kind.
    #[inline]
    pub fn push(&mut self, gram: &[u8], value: Value) -> Result<()> {
        self.push_start(gram, gram.len(), value)
    }

    /// As [`Self::push`], for the gram that is the first `len` bytes of a text. This is quicker
    /// if the text goes on, since a copy of fixed size can then take the gram and more.
    #[inline(always)]
    pub fn push_start(&mut self, text: &[u8], len: usize, value: Value) -> Result<()> {
        if self.records.len() + self.keys.len() * size_of::<u128>() >= self.capacity {
            self.seal()?;
        }
        let (number, bytes) = run::pack(value);
        let start = self.records.len();
        let mut record = [0; RECORD_HEADER + SLACK];
        record[..2].copy_from_slice(&(len as u16).to_le_bytes());
        record[2..RECORD_HEADER].copy_from_slice(&number.to_le_bytes());
        let column = match text.first_chunk::<SLACK>() {
            Some(buffer) if len <= SLACK => {
                record[RECORD_HEADER..].copy_from_slice(buffer);
                self.records.extend_from_slice(&record);
                self.records.truncate(start + RECORD_HEADER + len);
                Padded { buffer, len }.column(0)
            }
            _ => {
                self.records.extend_from_slice(&record[..RECORD_HEADER]);
                self.records.extend_from_slice(&text[..len]);
                self.records.extend([0; SLACK]);
                let column = gram_of(&self.records, start as u128).column(0);
                self.records.truncate(start + RECORD_HEADER + len);
                column
            }
        };
        self.keys.push(column << OFFSET_BITS | start as u128);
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
        self.encoded.clear();
        let encoded = encode(&self.records, &mut self.keys, self.kind, &mut self.encoded);
        self.records.clear();
        self.keys.clear();
        encoded?;
        self.runs.push(Run::Memory(self.encoded[..].into()));
        Ok(())
    }
}

/// After the first sort the keys point all over the records, and cache misses are most of the
/// cost. So each stretch of keys is fetched at once, then has its ties broken and is written out.
fn encode(records: &[u8], mut keys: &mut [u128], kind: ValueKind, out: &mut Vec<u8>) -> Result<()> {
    let entry = |key| {
        let gram = gram_of(records, key);
        let number = records[offset(key) + 2..][..8].try_into();
        let number = u64::from_le_bytes(number.expect("the range has eight bytes"));
        (gram, run::unpack(kind, number, &gram.buffer[gram.len..]))
    };
    let depth = load_column(records, keys, 0);
    keys.sort_unstable();
    let mut previous = Padded {
        buffer: records,
        len: 0,
    };
    while !keys.is_empty() {
        let last = STRETCH.min(keys.len()) - 1;
        let len = last
            + keys[last..]
                .iter()
                .take_while(|key| ties(key, &keys[last]))
                .count();
        let stretch;
        (stretch, keys) = keys.split_at_mut(len);
        fetch(records, stretch);
        break_ties(records, stretch, depth);
        let (mut gram, mut value) = entry(stretch[0]);
        let mut shared = previous.shared(gram, 0);
        for &key in &stretch[1..] {
            let (next, next_value) = entry(key);
            let next_shared = gram.shared(next, 0);
            if next_shared == next.len {
                value = run::combine(gram.bytes(), value, next_value)?;
            } else {
                run::write_entry(out, gram, shared, value);
                (gram, value, shared) = (next, next_value, next_shared);
            }
        }
        run::write_entry(out, gram, shared, value);
        previous = gram;
    }
    Ok(())
}

/// Loads that wait for nothing else overlap, which makes this a portable prefetch.
fn fetch(records: &[u8], keys: &[u128]) {
    let last = RECORD_HEADER + SLACK - 1;
    let ends = (keys.iter()).map(|&key| records[offset(key)] ^ records[offset(key) + last]);
    black_box(ends.fold(0, |all, byte| all ^ byte));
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

#[inline]
fn ties(a: &u128, b: &u128) -> bool {
    (a ^ b) >> OFFSET_BITS == 0
}

/// Gives keys whose grams share `depth` bytes their next column, and returns where that starts.
#[inline]
fn load_column(records: &[u8], keys: &mut [u128], mut depth: usize) -> usize {
    if keys.len() >= LARGE_TIE {
        depth = shared_by_all(records, keys, depth);
    }
    // A key is made with its first column in it.
    if depth > 0 {
        for key in keys.iter_mut() {
            *key = gram_of(records, *key).column(depth) << OFFSET_BITS | offset(*key) as u128;
        }
    }
    depth
}

/// Most ties are of a few keys, and a sort's branches on those would all be guessed wrongly.
#[inline(always)]
fn sort_tied(keys: &mut [u128]) {
    let order =
        |a: &mut u128, b: &mut u128| (*a, *b) = select_unpredictable(*a < *b, (*a, *b), (*b, *a));
    match keys {
        [a, b] => order(a, b),
        [a, b, c] => {
            order(a, b);
            order(b, c);
            order(a, b);
        }
        _ => keys.sort_unstable(),
    }
}

/// Finishes the order of keys that are sorted by the column at `depth`.
fn break_ties(records: &[u8], keys: &mut [u128], depth: usize) {
    for tied in keys.chunk_by_mut(ties) {
        if tied.len() > 1 && !column::is_last(tied[0] >> OFFSET_BITS) {
            let depth = load_column(records, tied, depth + WIDTH);
            sort_tied(tied);
            break_ties(records, tied, depth);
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
