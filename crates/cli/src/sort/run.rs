//! A run: distinct grams in ascending order, front-coded, in memory or in a temporary file.
//!
//! ```text
//! entry: shared: varint | rest length: varint | rest | number: varint | [BYTES: the value]
//! ```
//!
//! Unlike a chunk, a run never leaves the process, so it has no size limit and is not checked.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use ngram_store::{Value, ValueKind};

use super::MAX_KEY_BYTES;
use super::column::{self, Padded, SLACK, WIDTH};
use super::distinct::MAX_SORTED_BYTES;
use crate::error::quote;
use crate::{Error, Result};

/// Room for any gram and its slack.
pub type GramBuffer = [u8; MAX_KEY_BYTES + SLACK];

/// The longest gram, with its three varints.
const MAX_NUMERIC_ENTRY: usize = MAX_KEY_BYTES + 14;
/// A run in memory is read through a small buffer too: one bulk copy waits for memory once,
/// where hundreds of interleaved streams would defeat the prefetcher.
const MEMORY_READ: usize = 2048;
const FILE_READ: usize = 32 * 1024;

/// A value as one number that is usually small, and the bytes of a `BYTES` value.
#[inline]
pub fn pack(value: Value<'_>) -> (u64, &[u8]) {
    match value {
        Value::Int(number) => ((number << 1 ^ number >> 63) as u64, &[]),
        Value::Float(number) => (number.to_bits().swap_bytes(), &[]),
        Value::Bytes(bytes) => (bytes.len() as u64, bytes),
    }
}

/// The reverse of [`pack`]. `bytes` may go on past the value.
#[inline]
pub fn unpack(kind: ValueKind, number: u64, bytes: &[u8]) -> Value<'_> {
    match kind {
        ValueKind::Int => Value::Int((number >> 1) as i64 ^ -((number & 1) as i64)),
        ValueKind::Float => Value::Float(f64::from_bits(number.swap_bytes())),
        ValueKind::Bytes => Value::Bytes(&bytes[..number as usize]),
    }
}

/// The value of a gram that came twice: numbers add up, and later bytes replace earlier ones.
#[inline]
pub fn combine<'a>(gram: &[u8], earlier: Value, later: Value<'a>) -> Result<Value<'a>> {
    match later {
        Value::Bytes(_) => Ok(later),
        _ => (earlier.plus(later)).map_err(|_| Error::Overflow(quote(gram))),
    }
}

/// Appends an entry whose gram shares `shared` bytes with the one before.
#[inline(always)]
pub fn write_entry(out: &mut Vec<u8>, gram: Padded, shared: usize, value: Value) {
    let (number, bytes) = pack(value);
    write_varint(out, shared as u64);
    write_varint(out, (gram.len - shared) as u64);
    column::append(&gram.buffer[shared..], out, gram.len - shared);
    write_varint(out, number);
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

#[inline]
fn write_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn read_varint(bytes: &[u8], at: &mut usize) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes[*at];
        *at += 1;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

#[derive(Clone)]
pub enum Run {
    Memory(Arc<[u8]>),
    File { file: Arc<File>, len: u64 },
}

impl Run {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }

    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => into.copy_from_slice(&bytes[offset as usize..][..into.len()]),
            Self::File { file, .. } => file.read_exact_at(into, offset)?,
        }
        Ok(())
    }
}

/// A place in a run.
#[derive(Clone)]
pub struct Cursor {
    run: Run,
    kind: ValueKind,
    /// How much of the run has been through the buffer.
    fetched: u64,
    buffer: Box<[u8]>,
    at: usize,
    filled: usize,
    /// Before this place in the buffer, an entry that starts is whole.
    safe_end: usize,
    gram: Box<GramBuffer>,
    len: usize,
    number: u64,
    value_at: usize,
}

impl Cursor {
    /// Stands before the run's first entry.
    pub fn new(run: Run, kind: ValueKind) -> Self {
        let read = match run {
            Run::Memory(_) => MEMORY_READ,
            Run::File { .. } => FILE_READ,
        };
        Self {
            run,
            kind,
            fetched: 0,
            buffer: vec![0; read + max_entry(kind) + SLACK].into(),
            at: 0,
            filled: 0,
            safe_end: 0,
            gram: Box::new([0; _]),
            len: 0,
            number: 0,
            value_at: 0,
        }
    }

    #[inline]
    pub fn gram(&self) -> Padded<'_> {
        Padded {
            buffer: &self.gram[..],
            len: self.len,
        }
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        unpack(self.kind, self.number, &self.buffer[self.value_at..])
    }

    /// How many of the run's bytes lie behind the cursor, and how many it has in all.
    pub fn progress(&self) -> (u64, u64) {
        let ahead = (self.filled - self.at) as u64;
        (self.fetched - ahead, self.run.bytes())
    }

    /// Moves to the next entry, and returns the first column in which its gram differs from
    /// the last: where that starts, and what it holds.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<(usize, u128)>> {
        if self.at >= self.safe_end && !self.refill()? {
            return Ok(None);
        }
        let mut at = self.at;
        let shared = read_varint(&self.buffer, &mut at) as usize;
        let rest = read_varint(&self.buffer, &mut at) as usize;
        let depth = shared / WIDTH * WIDTH;
        let (buffer, len) = (&self.buffer[at..], rest);
        let column = self
            .gram()
            .next_column(depth, shared, Padded { buffer, len });
        column::copy(&self.buffer[at..], &mut self.gram[shared..], rest);
        at += rest;
        self.len = shared + rest;
        self.number = read_varint(&self.buffer, &mut at);
        self.value_at = at;
        if self.kind == ValueKind::Bytes {
            at += self.number as usize;
        }
        self.at = at;
        Ok(Some((depth, column)))
    }

    /// Returns whether any entry is left.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        self.buffer.copy_within(self.at..self.filled, 0);
        let kept = self.filled - self.at;
        let left = self.run.bytes() - self.fetched;
        let len = left.min((self.buffer.len() - SLACK - kept) as u64);
        (self.at, self.filled) = (0, kept + len as usize);
        let into = &mut self.buffer[kept..self.filled];
        self.run.read_at(into, self.fetched).map_err(Error::spill)?;
        self.fetched += len;
        self.safe_end = self.filled - if len < left { max_entry(self.kind) } else { 0 };
        Ok(self.filled > 0)
    }
}

fn max_entry(kind: ValueKind) -> usize {
    match kind {
        ValueKind::Bytes => MAX_NUMERIC_ENTRY + MAX_SORTED_BYTES,
        _ => MAX_NUMERIC_ENTRY,
    }
}
