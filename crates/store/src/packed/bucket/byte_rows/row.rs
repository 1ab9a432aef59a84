//! The bits of one byte row.
//!
//! ```text
//! step    shared: 8 | !first: 8     the gram is `shared` bytes of the one before, `first`, the tail
//! meta    tail length: 4 | tag: 4   tag 0: no value bytes; 1..=7: the value; 8..=15: tag - 7 bytes
//! payload tail | value
//! ```
//!
//! A longer tail or value, or a deadline, takes the long form:
//!
//! ```text
//! meta    1111 | has deadline: 1 | the value, if from 1 to 7: 3
//! payload tail length: 11 and value length: 13 | tail | value | [deadline: u48]
//! ```
//!
//! `first` is inverted so that one comparison of steps asks "does this row share less, or as much
//! and not sort before?". The tail of row 0 is its whole gram, uncoded, and its step is unused.

use super::Columns;
use crate::bytes::{array_at, word_at};
use crate::limits::{MAX_GRAM_BYTES, MAX_VALUE_BYTES};
use crate::packed::lexicon::Coder;
use crate::packed::record::{DEADLINE_BYTES, NEVER, Record};
use crate::packed::vector::{LONG_FORM, short_payload_len};

/// A step holds a shared length exactly up to here. Past it, lengths are rounded down to a multiple
/// of [`SHARED_STRIDE`], so that one byte reaches the longest gram; the tail repeats the difference.
const EXACT_SHARED: usize = 224;
const SHARED_STRIDE: usize = 32;
const HAS_DEADLINE: u8 = 8;
const LONG_HEADER_BYTES: usize = 3;
const VALUE_LEN_BITS: u32 = 13;
static SMALL_VALUES: [u8; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

// The fields are wide enough for the limits. Coding can double a tail, less its first byte.
const _: () = assert!(EXACT_SHARED + (MAX_GRAM_BYTES - EXACT_SHARED) / SHARED_STRIDE < 1 << 8);
const _: () = assert!(MAX_VALUE_BYTES < 1 << VALUE_LEN_BITS);
const _: () = assert!(2 * (MAX_GRAM_BYTES - 1) < 1 << (24 - VALUE_LEN_BITS));

/// As much of a shared length as a step can hold.
#[inline(always)]
pub fn round_shared(shared: usize) -> usize {
    if shared <= EXACT_SHARED {
        shared
    } else {
        shared - shared % SHARED_STRIDE
    }
}

#[inline(always)]
pub fn step(shared: usize, first: u8) -> u16 {
    let code = shared.min(EXACT_SHARED) + shared.saturating_sub(EXACT_SHARED) / SHARED_STRIDE;
    u16::from_le_bytes([!first, code as u8])
}

#[inline(always)]
pub fn split_step(step: u16) -> (usize, u8) {
    let code = usize::from(step >> 8);
    (
        code + code.saturating_sub(EXACT_SHARED) * (SHARED_STRIDE - 1),
        !step as u8,
    )
}

#[inline(always)]
pub fn payload_len(meta: u8, payload: &[u8]) -> usize {
    if meta < LONG_FORM {
        return short_payload_len(meta);
    }
    let (tail_len, value_len) = long_lens(payload);
    LONG_HEADER_BYTES
        + tail_len
        + value_len
        + DEADLINE_BYTES * usize::from(meta & HAS_DEADLINE != 0)
}

#[inline(always)]
fn long_lens(payload: &[u8]) -> (usize, usize) {
    let [a, b, c] = array_at(payload, 0);
    let lens = u32::from_le_bytes([a, b, c, 0]) as usize;
    (lens >> VALUE_LEN_BITS, lens & ((1 << VALUE_LEN_BITS) - 1))
}

/// One row, as far as a search reads it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    meta: u8,
    pub tail: &'a [u8],
    /// The value's bytes and the deadline's.
    rest: &'a [u8],
    pub payload_len: usize,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn read(meta: u8, payload: &'a [u8]) -> Self {
        let payload_len = payload_len(meta, payload);
        let (start, tail_len) = if meta < LONG_FORM {
            (0, usize::from(meta >> 4))
        } else {
            (LONG_HEADER_BYTES, long_lens(payload).0)
        };
        let (tail, rest) = payload[start..payload_len].split_at(tail_len);
        Self {
            meta,
            tail,
            rest,
            payload_len,
        }
    }

    #[inline(always)]
    pub fn record(&self) -> Record<'a> {
        let (mut value, mut deadline) = (self.rest, NEVER);
        if self.meta >= LONG_FORM | HAS_DEADLINE {
            let bytes;
            (value, bytes) = value.split_at(value.len() - DEADLINE_BYTES);
            deadline = word_at(bytes, 0);
        }
        let small = usize::from(self.meta & 7);
        if value.is_empty() && small != 0 {
            value = &SMALL_VALUES[small..=small];
        }
        Record { value, deadline }
    }
}

/// Rows that are being written.
#[derive(Clone, Default)]
pub struct Rows {
    steps: Vec<u8>,
    metas: Vec<u8>,
    payloads: Vec<u8>,
}

impl Rows {
    #[inline]
    pub fn clear(&mut self) {
        self.steps.clear();
        self.metas.clear();
        self.payloads.clear();
    }

    #[inline]
    pub(super) fn columns(&self) -> Columns<'_> {
        Columns {
            steps: &self.steps,
            metas: &self.metas,
            payloads: &self.payloads,
        }
    }

    /// Appends a gram that shares `shared` bytes with the row before, or (`None`) starts a bucket.
    #[inline]
    pub fn push(&mut self, coder: Coder, gram: &[u8], shared: Option<usize>, record: Record) {
        let Some(shared) = shared.map(round_shared) else {
            return self.push_coded(0, gram, record);
        };
        let start = self.payloads.len();
        coder.encode(gram, shared + 1, &mut self.payloads);
        self.finish_row(step(shared, gram[shared]), start, record);
    }

    /// Appends a row whose step and tail are already as the bucket needs them.
    #[inline]
    pub fn push_coded(&mut self, step: u16, tail: &[u8], record: Record) {
        let start = self.payloads.len();
        self.payloads.extend_from_slice(tail);
        self.finish_row(step, start, record);
    }

    /// Completes the row whose tail has been written from `start` on.
    #[inline(always)]
    fn finish_row(&mut self, step: u16, start: usize, record: Record) {
        let tail_len = self.payloads.len() - start;
        let (small, value) = match *record.value {
            [small @ 1..=7] => (small, &[][..]),
            _ => (0, record.value),
        };
        if !value.is_empty() {
            self.payloads.extend_from_slice(value);
        }
        self.steps.extend(step.to_le_bytes());
        if tail_len < usize::from(LONG_FORM >> 4) && value.len() <= 8 && record.deadline == NEVER {
            let tag = if value.is_empty() {
                small
            } else {
                7 + value.len() as u8
            };
            return self.metas.push((tail_len as u8) << 4 | tag);
        }
        let lens = (tail_len << VALUE_LEN_BITS | value.len()).to_le_bytes();
        let end = self.payloads.len();
        self.payloads.extend([0; LONG_HEADER_BYTES]);
        self.payloads
            .copy_within(start..end, start + LONG_HEADER_BYTES);
        self.payloads[start..][..LONG_HEADER_BYTES].copy_from_slice(&lens[..LONG_HEADER_BYTES]);
        let mut meta = LONG_FORM | small;
        if record.deadline != NEVER {
            meta |= HAS_DEADLINE;
            self.payloads
                .extend(&record.deadline.to_le_bytes()[..DEADLINE_BYTES]);
        }
        self.metas.push(meta);
    }
}
