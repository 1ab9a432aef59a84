//! A gram's statistics as a record: the bytes that a table keeps for it, and that a chunk carries.
//!
//! ```text
//! short: 1 to 159, the number of a state with a count of at most 5
//! long:  0xc0 + a bit for each number that is not 0 | those numbers, as varints
//!
//! numbers: count, adjusted, continuations of 1, of 2, of 3 or more, surplus
//! ```
//!
//! Nine grams in ten were seen once and have the record `[1]`, and most others take one byte too.
//! Each state has just one record, so equal models have equal bytes.

use super::{Continuations, MAX_NUMBER, Statistics};
use crate::varint;

/// The longest record: its first byte, and six varints of eight bytes.
pub const MAX_RECORD_BYTES: usize = 1 + 6 * 8;

const LONG: u8 = 0xc0;
const MAX_SHORT_COUNT: usize = 5;
const SHORT_STATES: usize = 159;
const _: () = assert!(SHORT_STATES < LONG as usize && MAX_NUMBER < 1 << (7 * 8));

/// The states of the short records, by their byte. No record is `[0]`.
static STATES: [Statistics; SHORT_STATES + 1] = short_states();

/// The byte of each short record, at its state's [`place`], and 0 elsewhere.
static BYTES: [u8; SIDE.pow(5)] = {
    let (states, mut bytes, mut byte) = (short_states(), [0; SIDE.pow(5)], 1);
    while byte <= SHORT_STATES {
        bytes[place(&states[byte])] = byte as u8;
        byte += 1;
    }
    bytes
};

const SIDE: usize = MAX_SHORT_COUNT + 1;

/// A state whose count, adjusted count and sum are small, as a number of five digits.
const fn place(state: &Statistics) -> usize {
    let [once, twice, _] = state.continuations.by_count;
    let side = SIDE as u64;
    let own = state.count * side + state.adjusted;
    (((own * side + state.continuations.sum()) * side + once) * side + twice) as usize
}

/// Every state whose adjusted count and sum are from 1 to its count, in the order of [`place`].
const fn short_states() -> [Statistics; SHORT_STATES + 1] {
    let mut states = [Statistics::from_numbers([0; 6]); SHORT_STATES + 1];
    let (side, mut found, mut place) = (SIDE as u64, 0, 0);
    while place < side.pow(5) {
        let (count, adjusted) = (place / side.pow(4), place / side.pow(3) % side);
        let (sum, once, twice) = (
            place / side.pow(2) % side,
            place / side % side,
            place % side,
        );
        place += 1;
        if adjusted == 0 || adjusted > count || sum == 0 || sum > count {
            continue;
        }
        // What the continuations of 1 and 2 leave of so small a sum is nothing, or one more.
        let (more, surplus) = match sum.checked_sub(once + 2 * twice) {
            Some(0) => (0, 0),
            Some(rest @ 3..) => (1, rest - 3),
            _ => continue,
        };
        found += 1;
        states[found] = Statistics::from_numbers([count, adjusted, once, twice, more, surplus]);
    }
    assert!(found == SHORT_STATES);
    states
}

/// The plain count in a table's record.
#[inline]
pub fn count_in(record: &[u8]) -> i64 {
    match *record {
        [1] => 1,
        // The count is the first of a long record's numbers, so the rest need no decoding.
        [first, ref numbers @ ..] if first >= LONG && first & 1 == 1 => {
            varint::read(&mut &*numbers).unwrap_or(0) as i64
        }
        _ => Statistics::of(record).count as i64,
    }
}

impl Statistics {
    /// The statistics in a record that [`Self::write`] made.
    #[inline]
    pub fn of(record: &[u8]) -> Self {
        Self::decode(&mut &*record).unwrap_or_default()
    }

    /// Appends the record. The numbers must be within the limits.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        debug_assert!(self.is_within_limits());
        match self.short_record() {
            Some(byte) => out.push(byte),
            None => self.write_long(out),
        }
    }

    fn write_long(&self, out: &mut Vec<u8>) {
        let first = out.len();
        out.push(LONG);
        for (bit, number) in self.numbers().into_iter().enumerate() {
            if number > 0 {
                out[first] |= 1 << bit;
                varint::write(out, number);
            }
        }
    }

    /// Takes a record off the front of bytes from anywhere. `None` unless it is exactly what
    /// [`Self::write`] makes of some statistics.
    #[inline]
    pub fn read(input: &mut &[u8]) -> Option<Self> {
        let start = *input;
        let statistics = Self::decode(input)?;
        let len = start.len() - input.len();
        let is_canonical = || {
            let numbers = statistics.numbers().into_iter();
            let bits = numbers.map(|number| u64::BITS - number.leading_zeros());
            statistics.is_within_limits()
                && statistics.short_record().is_none()
                && len == 1 + bits.map(|bits| bits.div_ceil(7) as usize).sum::<usize>()
        };
        (start[0] < LONG || is_canonical()).then_some(statistics)
    }

    #[inline]
    fn decode(input: &mut &[u8]) -> Option<Self> {
        let first = *input.split_off_first()?;
        if first < LONG {
            return STATES
                .get(usize::from(first))
                .filter(|_| first > 0)
                .copied();
        }
        let mut numbers = [0; 6];
        for (bit, number) in numbers.iter_mut().enumerate() {
            if first >> bit & 1 == 1 {
                *number = varint::read(input)?;
            }
        }
        Some(Self::from_numbers(numbers))
    }

    #[inline]
    fn short_record(&self) -> Option<u8> {
        let Continuations { by_count, surplus } = self.continuations;
        let largest = self.continuations.sum().max(self.count.max(self.adjusted));
        // A surplus with no continuation to have it would share its place with a true state.
        (largest <= MAX_SHORT_COUNT as u64 && (surplus == 0 || by_count[2] > 0))
            .then(|| BYTES[place(self)])
            .filter(|&byte| byte > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(statistics: &Statistics) -> Vec<u8> {
        let mut record = Vec::new();
        statistics.write(&mut record);
        record
    }

    #[test]
    fn a_gram_seen_once_has_the_record_that_costs_nothing() {
        let once = Statistics {
            count: 1,
            adjusted: 1,
            continuations: Continuations::UNUSED,
        };
        assert_eq!(record(&once), [1]);
    }

    #[test]
    fn any_statistics_survive_as_a_record() {
        let mut rng = fastrand::Rng::with_seed(3);
        let choices = [0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 127, 128, MAX_NUMBER];
        for _ in 0..100_000 {
            let numbers = [0; 6].map(|_| choices[rng.usize(..choices.len())]);
            let statistics = Statistics::from_numbers(numbers);
            let record = record(&statistics);
            assert!(record.len() <= MAX_RECORD_BYTES);
            assert_eq!(Statistics::read(&mut &record[..]), Some(statistics));
            assert_eq!(count_in(&record), statistics.count as i64);
        }
    }

    #[test]
    fn only_the_one_record_of_each_state_is_read() {
        let mut rng = fastrand::Rng::with_seed(4);
        let mut accepted = 0;
        for _ in 0..100_000 {
            let mut bytes = vec![rng.u8(..)];
            bytes.extend((0..rng.usize(..14)).map(|_| [0, 1, 2, 0x80, 0xff][rng.usize(..5)]));
            let mut rest = &bytes[..];
            if let Some(statistics) = Statistics::read(&mut rest) {
                assert_eq!(record(&statistics), bytes[..bytes.len() - rest.len()]);
                accepted += 1;
            }
        }
        assert!((50_000..90_000).contains(&accepted), "{accepted}");
    }
}
