//! The three kinds of value, and an entry as callers see it.

use std::fmt;

use crate::limits::MAX_VALUE_BYTES;
use crate::{Error, Result};

/// What a table's values are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ValueKind {
    /// Signed 64-bit integers.
    #[default]
    Int,
    /// Finite doubles.
    Float,
    /// Any bytes.
    Bytes,
}

/// One value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Int(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

/// A gram as it is stored (under `IDS`, its decimal id), with its value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry<'a> {
    pub gram: &'a [u8],
    pub value: Value<'a>,
    /// The Unix millisecond from which the entry is absent.
    pub deadline: Option<u64>,
}

impl ValueKind {
    /// The lower-case name, as `NGRAM.INFO` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Bytes => "bytes",
        }
    }

    /// The kind of that name, in either case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        [Self::Int, Self::Float, Self::Bytes]
            .into_iter()
            .find(|kind| name.eq_ignore_ascii_case(kind.name().as_bytes()))
    }

    /// Reads a command's argument as a value of this kind.
    #[inline]
    pub fn parse(self, text: &[u8]) -> Result<Value<'_>> {
        let value = match self {
            Self::Int => Value::Int(parse_integer(text).ok_or(Error::NotAnInteger)?),
            Self::Float => {
                let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
                Value::Float(number.ok_or(Error::NotAFloat)?)
            }
            Self::Bytes => Value::Bytes(text),
        };
        self.check(value).map(|()| value)
    }

    /// The same, for a kind of number.
    pub fn parse_number(self, text: &[u8]) -> Result<Value<'static>> {
        self.parse(text)?.as_number().ok_or(Error::NotNumeric)
    }

    /// Refuses a value that a table of this kind cannot hold.
    #[inline]
    pub fn check(self, value: Value) -> Result<()> {
        match value {
            _ if value.kind() != self => Err(Error::WrongValueKind {
                expected: self,
                found: value.kind(),
            }),
            Value::Float(number) if !number.is_finite() => Err(Error::NotAFloat),
            Value::Bytes(bytes) if bytes.len() > MAX_VALUE_BYTES => {
                Err(Error::ValueTooLong(bytes.len()))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for ValueKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name().to_ascii_uppercase())
    }
}

impl Value<'_> {
    /// Which kind this value is.
    #[inline]
    pub fn kind(self) -> ValueKind {
        match self {
            Self::Int(_) => ValueKind::Int,
            Self::Float(_) => ValueKind::Float,
            Self::Bytes(_) => ValueKind::Bytes,
        }
    }

    /// The value, unless it is bytes. A number borrows nothing.
    #[inline]
    pub fn as_number(self) -> Option<Value<'static>> {
        match self {
            Self::Int(number) => Some(Value::Int(number)),
            Self::Float(number) => Some(Value::Float(number)),
            Self::Bytes(_) => None,
        }
    }

    /// The sum of two numbers of one kind, unless it overflows.
    #[inline]
    pub fn plus(self, delta: Value) -> Result<Value<'static>> {
        let sum = match (self, delta) {
            (Self::Int(a), Value::Int(b)) => a.checked_add(b).map(Value::Int),
            (Self::Float(a), Value::Float(b)) => (a + b).is_finite().then_some(Value::Float(a + b)),
            _ => return Err(Error::NotNumeric),
        };
        sum.ok_or(Error::Overflow(self.kind()))
    }

    /// Whether this is a number strictly below `floor`, a number of the same kind.
    pub fn is_below(self, floor: Value) -> bool {
        match (self, floor) {
            (Self::Int(a), Value::Int(b)) => a < b,
            (Self::Float(a), Value::Float(b)) => a < b,
            _ => false,
        }
    }

    /// Appends the shortest text that [`ValueKind::parse`] reads back as this value.
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Int(number) => out.extend(itoa::Buffer::new().format(number).as_bytes()),
            Self::Float(number) => {
                let text = format!("{number:?}");
                out.extend(text.strip_suffix(".0").unwrap_or(&text).as_bytes());
            }
            Self::Bytes(bytes) => out.extend(bytes),
        }
    }
}

/// An integer times a finite factor, rounded toward zero, unless that overflows.
pub(crate) fn scale_integer(number: i64, factor: f64) -> Option<i64> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    // The rounded product is what people expect: 10 times 0.3 is 3, though that double is a little
    // below three tenths.
    let product = number as f64 * factor;
    if (number as f64).abs().max(product.abs()) < EXACT || product.abs() < 1.0 {
        return Some(product as i64);
    } else if product.abs() > 2.0 * i64::MAX as f64 {
        return None;
    }
    // A double would lose the low digits, so the factor is split into an integer and a power of two.
    let exponent = ((factor.to_bits() >> 52) & 0x7ff) as i32 - 1075;
    let exact = i128::from(number) * (factor / 2f64.powi(exponent)) as i128;
    match exponent {
        0.. => exact << exponent,
        _ => exact / (1 << -exponent),
    }
    .try_into()
    .ok()
}

/// Reads an integer as strictly as Redis does: no space, no `+`, no leading zero, no `-0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        _ => (false, text),
    };
    if digits.len() > 19 || digits.first().is_none_or(|&first| first == b'0') {
        return None;
    }
    let magnitude = digits.iter().try_fold(0u64, |sum, digit| {
        digit
            .is_ascii_digit()
            .then(|| sum * 10 + u64::from(digit - b'0'))
    })?;
    if negative {
        0i64.checked_sub_unsigned(magnitude)
    } else {
        i64::try_from(magnitude).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_read_as_redis_reads_them() {
        for number in [0, 7, -7, 4_294_967_296, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        let refused = "|-|-0|01|+1| 1|1 |1.0|1e3|9223372036854775808|-9223372036854775809";
        for text in refused.split('|') {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn integers_scale_toward_zero_and_lose_no_digit() {
        let cases = [
            (10, 0.3, Some(3)),
            (7, 0.5, Some(3)),
            (-7, 0.5, Some(-3)),
            (7, -0.5, Some(-3)),
            (i64::MAX, 1.0, Some(i64::MAX)),
            (i64::MIN, 1.0, Some(i64::MIN)),
            (i64::MAX, 0.5, Some(i64::MAX / 2)),
            (-i64::MAX, 0.25, Some(-i64::MAX / 4)),
            ((1 << 53) - 1, 3.0, Some(3 * (1 << 53) - 3)),
            (3, 2f64.powi(61), Some(3 << 61)),
            (i64::MAX, 0.0, Some(0)),
            (i64::MAX, 5e-324, Some(0)),
            (0, f64::MAX, Some(0)),
            (i64::MIN, -1.0, None),
            (1 << 62, 2.0, None),
            (2, f64::MAX, None),
        ];
        for (number, factor, expected) in cases {
            assert_eq!(scale_integer(number, factor), expected, "{number} {factor}");
        }
    }

    #[test]
    fn floats_are_finite_and_survive_as_text() {
        for text in ["nan", "inf", "-infinity", "1e999", "", "one"] {
            let parsed = ValueKind::Float.parse(text.as_bytes());
            assert_eq!(parsed, Err(Error::NotAFloat), "{text:?}");
        }
        for (number, expected) in [(3.0, "3"), (0.1, "0.1"), (-1e300, "-1e300")] {
            let mut text = Vec::new();
            Value::Float(number).write_text(&mut text);
            assert_eq!(text, expected.as_bytes());
            assert_eq!(ValueKind::Float.parse(&text), Ok(Value::Float(number)));
        }
    }
}
