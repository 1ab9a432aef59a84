//! What a frozen model keeps about each gram: the two numbers of its line in an ARPA file.
//!
//! They are log10s, kept in millionths. That is as fine as single precision is at their size, takes
//! three bytes in place of four, and keeps a file's six decimals exactly.
//!
//! ```text
//! record: 3 bytes   -probability, where the backoff is 0
//!         6 bytes   -probability | backoff + 2^23
//!         8 bytes   probability: i32 | backoff: i32, where either is too large for those
//!        17 bytes   the same | the summary: entries: u64 | follows unknown: u8
//! ```
//!
//! Numbers are little-endian. Each record has the shortest form that holds it.

use crate::bytes::word_at;
use crate::{Error, Result, Tokens};

/// How many of the stored units make a log10 of 1.
pub const UNITS: f64 = 1e6;
/// No number is further from 0 than this.
pub const LARGEST_LOG10: f64 = 250.0;
const LARGEST: i32 = (LARGEST_LOG10 * UNITS) as i32;
const THREE_BYTES: i32 = 1 << 24;
const SUMMARY_RECORD_BYTES: usize = 17;

/// A gram's log10 probability and log10 backoff weight, in millionths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Weights {
    pub probability: i32,
    pub backoff: i32,
}

/// What is known of the whole model. The record of the unknown token holds it, so it goes wherever
/// the entries go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// How many entries the model has once all its chunks are in.
    pub entries: u64,
    /// Whether the unknown token is part of any longer gram.
    pub has_unknown_in_grams: bool,
}

impl Weights {
    /// The nearest weights to two log10s. Those past the limits become the limits.
    #[inline]
    pub fn nearest(probability: f64, backoff: f64) -> Self {
        let units = |log10: f64| ((log10 * UNITS).round() as i32).clamp(-LARGEST, LARGEST);
        Self {
            probability: units(probability).min(0),
            backoff: units(backoff),
        }
    }

    /// The log10 of the probability.
    #[inline]
    pub fn log10(self) -> f64 {
        f64::from(self.probability) / UNITS
    }

    /// The weights in a record, which [`Self::write`] made or [`check_record`] accepted.
    #[inline(always)]
    pub fn of(record: &[u8]) -> Self {
        let (probability, backoff) = match *record {
            [a, b, c] => (-i32::from_le_bytes([a, b, c, 0]), 0),
            [a, b, c, d, e, f] => (
                -i32::from_le_bytes([a, b, c, 0]),
                i32::from_le_bytes([d, e, f, 0]) - THREE_BYTES / 2,
            ),
            _ => (word_at(record, 0) as i32, (word_at(record, 0) >> 32) as i32),
        };
        Self {
            probability,
            backoff,
        }
    }

    /// Appends their record. Only that of the unknown token has the summary.
    #[inline]
    pub fn write(self, summary: Option<Summary>, out: &mut Vec<u8>) {
        let len = self.record_len();
        if len < 8 && summary.is_none() {
            let word = -self.probability as u64 | ((self.backoff + THREE_BYTES / 2) as u64) << 24;
            return out.extend_from_slice(&word.to_le_bytes()[..len]);
        }
        out.extend(
            [self.probability, self.backoff]
                .map(i32::to_le_bytes)
                .as_flattened(),
        );
        if let Some(summary) = summary {
            out.extend(summary.entries.to_le_bytes());
            out.push(summary.has_unknown_in_grams.into());
        }
    }

    #[inline]
    fn record_len(self) -> usize {
        let fits = (1 - THREE_BYTES..=0).contains(&self.probability)
            && (-THREE_BYTES / 2..THREE_BYTES / 2).contains(&self.backoff);
        match (fits, self.backoff) {
            (true, 0) => 3,
            (true, _) => 6,
            (false, _) => 8,
        }
    }
}

impl Summary {
    /// The summary in a record, if that is the unknown token's.
    #[inline]
    pub fn of(record: &[u8]) -> Option<Self> {
        (record.len() == SUMMARY_RECORD_BYTES).then(|| Self {
            entries: word_at(record, 8),
            has_unknown_in_grams: record[SUMMARY_RECORD_BYTES - 1] == 1,
        })
    }
}

/// Refuses bytes from anywhere, unless [`Weights::write`] makes them for such a gram.
#[inline]
pub(crate) fn check_record(record: &[u8], is_of_unknown: bool) -> Result<Weights> {
    let weights = Weights::of(record);
    let has_its_form = match record {
        [.., 0 | 1] if is_of_unknown => record.len() == SUMMARY_RECORD_BYTES,
        _ => !is_of_unknown && record.len() == weights.record_len(),
    };
    let is_in_range = (-LARGEST..=0).contains(&weights.probability)
        && (-LARGEST..=LARGEST).contains(&weights.backoff);
    match has_its_form && is_in_range {
        true => Ok(weights),
        false => Err(Error::BadChunk(
            "an entry's weights are not those of a frozen model",
        )),
    }
}

/// Whether the unknown token is one of a gram's.
pub fn has_unknown(tokens: Tokens, gram: &[u8]) -> bool {
    let unknown = tokens.unknown();
    memchr::memchr(unknown[0], gram).is_some() && tokens.split(gram).any(|token| token == unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_weights_survive_in_the_shortest_record_that_holds_them() {
        let summary = Summary {
            entries: 1 << 40,
            has_unknown_in_grams: true,
        };
        for (probability, backoff, len) in [
            (0.0, 0.0, 3),
            (-16.777_215, 0.0, 3),
            (-16.777_216, 0.0, 8),
            (-1.5, 0.000_001, 6),
            (-1.5, -8.388_608, 6),
            (-1.5, 8.388_608, 8),
            (-250.0, 250.0, 8),
        ] {
            let (weights, mut record) = (Weights::nearest(probability, backoff), Vec::new());
            assert_eq!(
                (weights.log10(), f64::from(weights.backoff) / UNITS),
                (probability, backoff)
            );
            weights.write(None, &mut record);
            assert_eq!(
                (record.len(), check_record(&record, false)),
                (len, Ok(weights))
            );
            assert!(check_record(&record, true).is_err());
            record.clear();
            weights.write(Some(summary), &mut record);
            assert_eq!(
                (Summary::of(&record), check_record(&record, true)),
                (Some(summary), Ok(weights))
            );
            assert!(check_record(&record, false).is_err());
        }
    }

    #[test]
    fn only_the_one_record_of_any_weights_is_read() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let bytes =
                Vec::from_iter((0..rng.usize(..20)).map(|_| [0, 0, 1, 0x80, 0xff][rng.usize(..5)]));
            if let Ok(weights) = check_record(&bytes, rng.bool()) {
                let mut record = Vec::new();
                weights.write(Summary::of(&bytes), &mut record);
                assert_eq!(record, bytes);
                accepted += 1;
            }
        }
        assert!((4000..8000).contains(&accepted), "{accepted}");
    }
}
