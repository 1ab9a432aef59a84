//! A value as a bucket holds it: a string of bytes, as short as the value allows.
//!
//! Buckets and the tree deal only in such records. A table's [`Codec`] says what they mean.

use crate::bytes::word_at;
use crate::chunk::ChunkWriter;
use crate::frozen::{Summary, Weights};
use crate::limits::MAX_DEADLINE;
use crate::statistics::Statistics;
use crate::{Entry, Schema, Value, ValueKind, statistics};

/// How many bytes a bucket gives to a deadline.
pub const DEADLINE_BYTES: usize = 6;
/// The deadline of an entry without a TTL.
pub const NEVER: u64 = (1 << (8 * DEADLINE_BYTES)) - 1;
const _: () = assert!(MAX_DEADLINE < NEVER);

/// As `now`, hides no entry: for applying a primary's commands, and for saving.
pub const NO_CLOCK: u64 = 0;

const SIGN: u64 = 1 << 63;

/// All of an entry but its gram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    pub value: &'a [u8],
    /// [`NEVER`] for an entry without a TTL.
    pub deadline: u64,
}

impl Record<'_> {
    /// Whether the entry is still there at `now`. Nothing expires at [`NO_CLOCK`].
    #[inline(always)]
    pub fn is_live(&self, now: u64) -> bool {
        now == NO_CLOCK || self.deadline > now.min(MAX_DEADLINE)
    }
}

/// A number's place in ascending order, so that the tree can compare values of any kind.
pub type Rank = u64;

/// How a table's records are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Int,
    Float,
    Bytes,
    /// A model's statistics, of which everything but the model sees only the count.
    Statistics,
    /// A frozen model's weights, of which everything else sees only the log10 probability.
    Weights,
}

impl Codec {
    #[inline(always)]
    pub fn of(schema: &Schema) -> Self {
        match schema.values {
            _ if schema.is_frozen => Self::Weights,
            _ if schema.model.is_some() => Self::Statistics,
            ValueKind::Int => Self::Int,
            ValueKind::Float => Self::Float,
            ValueKind::Bytes => Self::Bytes,
        }
    }

    #[inline(always)]
    pub fn value(self, bytes: &[u8]) -> Value<'_> {
        self.number(bytes).unwrap_or(Value::Bytes(bytes))
    }

    /// The value, unless the table holds bytes.
    #[inline(always)]
    pub fn number(self, bytes: &[u8]) -> Option<Value<'static>> {
        Some(match self {
            Self::Int => Value::Int(count_of(bytes)),
            Self::Float => Value::Float(f64::from_bits(word_of(bytes).swap_bytes())),
            Self::Statistics => Value::Int(statistics::count_in(bytes)),
            Self::Weights => Value::Float(Weights::of(bytes).log10()),
            Self::Bytes => return None,
        })
    }

    #[inline(always)]
    pub fn rank(self, bytes: &[u8]) -> Rank {
        rank_of(self.value(bytes))
    }

    /// Appends an entry of a table to a chunk that has room for it.
    #[inline(always)]
    pub fn push(self, chunk: &mut ChunkWriter, gram: &[u8], record: Record) {
        let pushed = match self {
            Self::Statistics => chunk.push_statistics(gram, &Statistics::of(record.value)),
            Self::Weights => {
                chunk.push_weights(gram, Weights::of(record.value), Summary::of(record.value))
            }
            _ => chunk.push(self.entry(gram, record)),
        };
        pushed.expect("a table's entries are in order and within the limits");
    }

    #[inline(always)]
    pub fn entry<'a>(self, gram: &'a [u8], record: Record<'a>) -> Entry<'a> {
        Entry {
            gram,
            value: self.value(record.value),
            deadline: (record.deadline != NEVER).then_some(record.deadline),
        }
    }
}

/// The integer in a record of an `INT` table.
#[inline(always)]
pub fn count_of(bytes: &[u8]) -> i64 {
    word_of(bytes) as i64
}

/// The reverse of [`count_of`]: some bytes, and how many of them are the record.
#[inline(always)]
pub fn count_record(count: i64) -> ([u8; 8], usize) {
    (count.to_le_bytes(), 8 - count.leading_zeros() as usize / 8)
}

#[inline(always)]
fn word_of(bytes: &[u8]) -> u64 {
    match *bytes {
        [byte] => byte.into(),
        _ => word_at(bytes, 0),
    }
}

/// Appends a value's record. A number is written little-endian, less its high zero bytes.
#[inline(always)]
pub fn write_value(value: Value, out: &mut Vec<u8>) {
    let word = match value {
        Value::Int(number) => number as u64,
        // Round numbers end in zero bytes. Swapped, those are the high ones, and are dropped.
        Value::Float(number) => number.to_bits().swap_bytes(),
        Value::Bytes(bytes) => return out.extend_from_slice(bytes),
    };
    let (bytes, len) = count_record(word as i64);
    let end = out.len() + len;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// Equal numbers have equal ranks, and a higher number has a higher one. Bytes all rank lowest.
#[inline(always)]
pub fn rank_of(value: Value) -> Rank {
    match value {
        Value::Int(number) => number as u64 ^ SIGN,
        // Adding zero turns a negative zero into the positive one.
        Value::Float(number) => match (number + 0.0).to_bits() {
            positive @ ..SIGN => positive | SIGN,
            negative => !negative,
        },
        Value::Bytes(_) => 0,
    }
}

/// The rank of the least integer or float above zero.
pub const LEAST_POSITIVE: Rank = SIGN + 1;
