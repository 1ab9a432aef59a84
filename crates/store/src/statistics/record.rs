//! A gram's statistics as a record: the bytes that a table keeps for it, and that a chunk carries.
//!
//! ```text
//! short: 1 to 159, the number of a state with a count of at most 5
//! long:  0xc0 + width | the six numbers, in that many bits each, lowest bit first
//!
//! numbers: count, adjusted, continuations of 1, of 2, of 3 or more, surplus
//! ```
//!
//! Nine grams in ten were seen once and have the record `[1]`, and most others take one byte too.
//! The rest are the commonest grams, which scoring reads most, so their numbers have one width and
//! take no branches to read. Each state has just one record, so equal models have equal bytes.

use super::{Continuations, MAX_NUMBER, Statistics};
use crate::bytes::word_at;

const LONG: u8 = 0xc0;
const MAX_WIDTH: usize = MAX_NUMBER.count_ones() as usize;
const MAX_SHORT_COUNT: usize = 5;
const SHORT_STATES: usize = 159;
// A number may start at the last bit of a byte, and must still fit one word from there.
const _: () = assert!(SHORT_STATES < LONG as usize && 7 + MAX_WIDTH <= 64);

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

/// How many bytes six numbers of this width take.
fn packed_len(width: usize) -> usize {
    (6 * width).div_ceil(8)
}

/// The plain count in a table's record.
#[inline]
pub fn count_in(record: &[u8]) -> i64 {
    match record {
        [1] => 1,
        _ => Statistics::of(record).count as i64,
    }
}

impl Statistics {
    /// The statistics in a record, which [`Self::write`] made or [`Self::read`] accepted.
    #[inline(always)]
    pub fn of(record: &[u8]) -> Self {
        let (first, packed) = (record[0], &record[1..]);
        if first < LONG {
            return STATES[usize::from(first)];
        }
        let width = usize::from(first - LONG);
        let mask = (1 << width) - 1;
        let number = |bit: usize| word_at(packed, bit / 8) >> (bit % 8) & mask;
        Self::from_numbers(std::array::from_fn(|index| number(index * width)))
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
        let width = self.width();
        out.push(LONG + width as u8);
        let (mut pending, mut bits) = (0u64, 0);
        for number in self.numbers() {
            (pending, bits) = (pending | number << bits, bits + width);
            out.extend_from_slice(&pending.to_le_bytes()[..bits / 8]);
            (pending, bits) = (pending >> (bits / 8 * 8), bits % 8);
        }
        if bits > 0 {
            out.push(pending as u8);
        }
    }

    /// Takes a record off the front of bytes from anywhere. `None` unless it is exactly what
    /// [`Self::write`] makes of some statistics.
    #[inline]
    pub fn read(input: &mut &[u8]) -> Option<Self> {
        let first = *input.first()?;
        if (1..=SHORT_STATES).contains(&first.into()) {
            return input.split_off(..1).map(Self::of);
        }
        let width = usize::from(first.checked_sub(LONG)?);
        let record = input.split_off(..1 + packed_len(width));
        let record = record.filter(|_| width <= MAX_WIDTH)?;
        let (statistics, used_bits) = (Self::of(record), 6 * width % 8);
        let is_canonical = statistics.width() == width
            && statistics.short_record().is_none()
            && (used_bits == 0 || record[record.len() - 1] >> used_bits == 0);
        is_canonical.then_some(statistics)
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
            assert!(record.len() <= 43);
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
            bytes.extend((0..rng.usize(..50)).map(|_| [0, 0, 1, 2, 0x80, 0xff][rng.usize(..6)]));
            let mut rest = &bytes[..];
            if let Some(statistics) = Statistics::read(&mut rest) {
                assert_eq!(record(&statistics), bytes[..bytes.len() - rest.len()]);
                accepted += 1;
            }
        }
        assert!((50_000..90_000).contains(&accepted), "{accepted}");
    }
}
