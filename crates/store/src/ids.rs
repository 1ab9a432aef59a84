//! The md5-bucket recipe's two functions, byte for byte: bucket ids and integer ids.

use md5::{Digest, Md5};
use sha1::Sha1;

use crate::limits::check_range;
use crate::{Result, parse_integer};

/// The recipe's `bits` setting, from 1 to 64. It is not the real width: see [`Bits::width`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bits(u8);

/// The name of a bucket, less its table's prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BucketId {
    bytes: [u8; 16],
    len: u8,
}

impl AsRef<[u8]> for BucketId {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// A short hash of some bytes, which is the same in every release.
pub fn fingerprint(bytes: &[u8]) -> [u8; 8] {
    crate::bytes::array_at(&Md5::digest(bytes), 0)
}

impl Bits {
    /// The mean bucket size that `CAPACITY` aims under, well inside the listpack limit of 512.
    const ENTRIES_PER_BUCKET: u128 = 64;
    const MAX: u8 = 64;

    /// Refuses a number outside 1 to 64.
    pub fn new(bits: i64) -> Result<Self> {
        check_range("bits", bits, Self::MAX.into()).map(|bits| Self(bits as u8))
    }

    /// The least setting that keeps the mean bucket at or under 64 entries.
    pub fn for_capacity(entries: u64) -> Self {
        (1..Self::MAX)
            .map(Self)
            .find(|bits| Self::ENTRIES_PER_BUCKET << bits.width() >= u128::from(entries))
            .unwrap_or(Self(Self::MAX))
    }

    /// The setting as a number.
    pub fn get(self) -> u8 {
        self.0
    }

    /// How many bytes a bucket id has.
    pub fn id_len(self) -> usize {
        usize::from((self.0 - 1) / 7 + 1)
    }

    /// How many bits of a bucket id really vary: there are `2^width` buckets.
    pub fn width(self) -> u32 {
        8 * (self.id_len() as u32 - 1) + self.last_byte_mask().count_ones()
    }

    /// The bits of an id's last byte that may be set.
    pub fn last_byte_mask(self) -> u8 {
        (1u8 << (self.0 % 7)).wrapping_sub(2)
    }

    /// The bucket that holds `field`.
    pub fn bucket(self, field: &[u8]) -> BucketId {
        let len = self.id_len();
        let mut bytes = [0; 16];
        bytes[..len].copy_from_slice(&Md5::digest(field)[..len]);
        bytes[len - 1] &= self.last_byte_mask();
        BucketId {
            bytes,
            len: len as u8,
        }
    }
}

/// How many decimal digits an integer id has at most, from 1 to 18.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digits(u8);

impl Digits {
    /// Refuses a number outside 1 to 18.
    pub fn new(digits: i64) -> Result<Self> {
        check_range("digits", digits, 18).map(|digits| Self(digits as u8))
    }

    /// The setting as a number.
    pub fn get(self) -> u8 {
        self.0
    }

    /// The gram's SHA-1, as a big-endian number, modulo `10^digits`.
    pub fn id(self, gram: &[u8]) -> u64 {
        let modulus = u128::from(self.possible_ids());
        Sha1::digest(gram).chunks(8).fold(0, |rest, limb| {
            let widened = (limb.iter()).fold(u128::from(rest), |n, &b| n << 8 | u128::from(b));
            (widened % modulus) as u64
        })
    }

    /// Whether `text` is an id of this size, in unpadded decimal.
    pub fn is_id(self, text: &[u8]) -> bool {
        text.len() <= usize::from(self.0) && parse_integer(text).is_some_and(|id| id >= 0)
    }

    /// How many grams are expected to have met an earlier gram's id, once `entries` ids are in use.
    pub fn expected_collisions(self, entries: u64) -> u64 {
        let possible = self.possible_ids() as f64;
        // With every id in use the estimate is unbounded; half an id short keeps it finite.
        let used = (entries as f64).min(possible - 0.5);
        let grams = -possible * (-used / possible).ln_1p();
        (grams - used).round() as u64
    }

    fn possible_ids(self) -> u64 {
        10u64.pow(self.0.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_match_the_recipe() {
        let rows = [
            "北京|692e02 692e9226 692e9266 692e926600 9144062440 18280509144062440",
            "上海|e94e02 e94e8b12 e94e8bd3 e94e8bd302 7293442482 775514847293442482",
            "of the|304102 30411b3a 30411b7a 30411b7a02 6313101772 715954706313101772",
        ];
        for row in rows {
            let (gram, expected) = row.split_once('|').unwrap();
            let buckets = [17, 27, 28, 30].map(|n| hex::encode(Bits(n).bucket(gram.as_bytes())));
            let ids = [10, 18].map(|n| Digits(n).id(gram.as_bytes()).to_string());
            assert_eq!([&buckets[..], &ids].concat().join(" "), expected);
        }
    }

    #[test]
    fn capacity_picks_the_least_bits_that_suffice() {
        assert_eq!([23, 30].map(|n| Bits(n).width()), [25, 33]);
        assert_eq!(Bits::for_capacity(1), Bits(1));
        assert_eq!(Bits::for_capacity(10_000_000), Bits(17));
    }

    #[test]
    fn collisions_are_estimated_from_the_ids_in_use() {
        assert_eq!(Digits(10).expected_collisions(0), 0);
        assert_eq!(Digits(10).expected_collisions(6_547_475), 2144);
        assert_eq!(Digits(1).expected_collisions(10), 20);
    }
}
