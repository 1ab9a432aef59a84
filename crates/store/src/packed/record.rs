//! A value as a bucket holds it: a string of bytes, as short as the value allows.

use crate::bytes::word_at;
use crate::{Entry, Value, ValueKind};

/// Later than any deadline, and six bytes wide like them.
pub const NEVER: u64 = (1 << 48) - 1;

/// All of an entry but its gram.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub value: &'a [u8],
    /// [`NEVER`] for an entry without a TTL.
    pub deadline: u64,
}

impl<'a> Record<'a> {
    /// A number is written to `buffer`, little-endian, less its high zero bytes.
    #[inline(always)]
    pub fn new(value: Value<'a>, deadline: Option<u64>, buffer: &'a mut [u8; 8]) -> Self {
        let deadline = deadline.unwrap_or(NEVER);
        let word = match value {
            Value::Int(number) => number as u64,
            // Round numbers end in zero bytes; swapped, they are dropped.
            Value::Float(number) => number.to_bits().swap_bytes(),
            Value::Bytes(value) => return Self { value, deadline },
        };
        *buffer = word.to_le_bytes();
        let value = &buffer[..8 - word.leading_zeros() as usize / 8];
        Self { value, deadline }
    }

    #[inline(always)]
    pub fn entry(self, kind: ValueKind, gram: &'a [u8]) -> Entry<'a> {
        let value = match kind {
            ValueKind::Int => Value::Int(word_at(self.value, 0) as i64),
            ValueKind::Float => Value::Float(f64::from_bits(word_at(self.value, 0).swap_bytes())),
            ValueKind::Bytes => Value::Bytes(self.value),
        };
        Entry {
            gram,
            value,
            deadline: (self.deadline != NEVER).then_some(self.deadline),
        }
    }
}
