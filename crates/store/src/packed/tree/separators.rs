//! The strings that part a node's children, laid out so that a search compares integers.
//!
//! ```text
//! separator = the prefix that all share | 13 more bytes, which are in its head | the rest, if any
//! head: u128  those 13 bytes, padded with zeros | mark: 24 bits
//! ```
//!
//! The mark of a separator that ends in its head is the number of bytes that it has there. That of
//! a longer one is [`LONG`] and the place of its rest. So heads sort as their separators do, unless
//! both have the same 13 bytes and a rest. Only then are the rests read, which few searches need.

use std::hint::select_unpredictable;

use crate::bytes::{Padded, array_at, common_prefix, first_bytes, sixteen_at};
use crate::packed::allocation::{heap_bytes, release_spare, reserve_tightly};
use crate::packed::vector::prefetch;

/// The most children of a node. It is a power of two.
pub const MAX_CHILDREN: usize = 64;
const HEAD_BYTES: usize = 13;
const MARK: u128 = (1 << 24) - 1;
const LONG: usize = HEAD_BYTES + 1;
/// The length that stands before each rest.
const LEN_BYTES: usize = 2;

#[derive(Clone, Default)]
pub struct Separators {
    /// As bytes, since an allocation that must be aligned to 16 cannot be moved by every server.
    pub(super) heads: Vec<[u8; 16]>,
    /// The prefix, and then the rests in no order.
    pub(super) bytes: Vec<u8>,
    prefix_len: usize,
    /// The first bytes of the prefix, which are mostly all of it, so that a search need not read
    /// `bytes`.
    prefix_start: [u8; 16],
}

/// The head of a string of `len` bytes that starts with `start`. If it is long, its mark is the
/// highest there is.
#[inline(always)]
fn head_of(start: u128, len: usize) -> u128 {
    start.swap_bytes() & !MARK | select_unpredictable(len < LONG, len as u128, MARK)
}

#[inline(always)]
fn mark_of(head: u128) -> usize {
    (head & MARK) as usize
}

impl Separators {
    /// From strings in ascending order.
    pub fn new(sorted: &[Vec<u8>]) -> Self {
        let (Some(first), Some(last)) = (sorted.first(), sorted.last()) else {
            return Self::default();
        };
        let prefix = &first[..common_prefix(first, last)];
        let mut separators = Self {
            heads: Vec::with_capacity(sorted.len()),
            bytes: prefix.to_vec(),
            prefix_len: prefix.len(),
            prefix_start: sixteen_at(prefix, 0).to_le_bytes(),
        };
        for (index, separator) in sorted.iter().enumerate() {
            separators.insert(index, separator);
        }
        separators
    }

    pub fn to_vecs(&self) -> Vec<Vec<u8>> {
        (0..self.heads.len()).map(|index| self.get(index)).collect()
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn get(&self, index: usize) -> Vec<u8> {
        let mut separator = Vec::new();
        self.append(index, &mut separator);
        separator
    }

    pub fn append(&self, index: usize, out: &mut Vec<u8>) {
        let head = self.head(index);
        out.extend_from_slice(self.prefix());
        out.extend_from_slice(&head.to_be_bytes()[..mark_of(head).min(HEAD_BYTES)]);
        out.extend_from_slice(self.rest(head));
    }

    /// How many leading bytes a separator and a gram share.
    #[inline(always)]
    pub fn shared_with(&self, index: usize, gram: &Padded) -> usize {
        if !self.is_prefix_of(gram) {
            return common_prefix(self.prefix(), gram);
        }
        let (ours, theirs) = (self.head(index), self.head_for(gram));
        let same = ((ours ^ theirs).leading_zeros() / 8) as usize;
        let same = same.min(mark_of(ours)).min(mark_of(theirs));
        if same < HEAD_BYTES {
            return self.prefix_len + same;
        }
        let at = self.prefix_len + HEAD_BYTES;
        at + common_prefix(self.rest(ours), &gram[at..])
    }

    /// The length of the longest start of a gram that sorts before a separator, which the gram does not.
    #[inline(always)]
    pub fn longest_before(&self, index: usize, gram: &Padded) -> usize {
        let head = self.head(index);
        let len = self.prefix_len + mark_of(head).min(HEAD_BYTES) + self.rest(head).len();
        self.shared_with(index, gram).min(len - 1)
    }

    /// How many separators are at most `gram`: the index of the child that it belongs to.
    #[inline(always)]
    pub fn child_for(&self, gram: &Padded) -> usize {
        if !self.is_prefix_of(gram) {
            return usize::from(**gram > *self.prefix()) * self.len();
        }
        let wanted = self.head_for(gram);
        let child = self.count_heads_up_to(wanted);
        if child > 0 && self.head(child - 1) | MARK == wanted {
            return self.break_tie(child, &gram[self.prefix_len + HEAD_BYTES..]);
        }
        child
    }

    /// A binary search would make each of six comparisons wait for the one before. This one takes
    /// three rounds, each of which compares three heads and keeps a quarter.
    #[inline(always)]
    fn count_heads_up_to(&self, wanted: u128) -> usize {
        const QUARTER: usize = MAX_CHILDREN / 4 - 1;
        debug_assert!(self.heads.len() < MAX_CHILDREN);
        let passes = |head: &[u8; 16]| u128::from_le_bytes(*head) <= wanted;
        let count = |heads: &[[u8; 16]], [a, b, c]: [usize; 3]| {
            usize::from(passes(&heads[a]))
                + usize::from(passes(&heads[b]))
                + usize::from(passes(&heads[c]))
        };
        let Some(spare) = self.heads.len().checked_sub(QUARTER) else {
            return self.heads.partition_point(passes);
        };
        // The quarters overlap, unless the node is full. Then there is one head between each two.
        let start_of = |quarter: usize| quarter * spare / 3;
        let before = |quarter| start_of(quarter).saturating_sub(1);
        let start = start_of(count(&self.heads, [before(1), before(2), before(3)]));
        let quarter = &self.heads[start..][..QUARTER];
        let at = 4 * count(quarter, [3, 7, 11]);
        start + at + count(quarter, [at, at + 1, at + 2])
    }

    #[inline(always)]
    fn is_prefix_of(&self, gram: &Padded) -> bool {
        if self.prefix_len > self.prefix_start.len() {
            return gram.starts_with(self.prefix());
        }
        let start = gram.sixteen_at(0) & first_bytes(self.prefix_len);
        (start == u128::from_le_bytes(self.prefix_start)) & (gram.len() >= self.prefix_len)
    }

    /// The gram must start with the prefix.
    #[inline(always)]
    fn head_for(&self, gram: &Padded) -> u128 {
        head_of(
            gram.sixteen_at(self.prefix_len),
            gram.len() - self.prefix_len,
        )
    }

    /// Searches, by a gram's `rest`, the separators that end at `high` and have its 13 bytes.
    fn break_tie(&self, mut high: usize, rest: &[u8]) -> usize {
        let least_long = self.head(high - 1) & !MARK | LONG as u128;
        let mut low = self.count_heads_up_to(least_long - 1);
        while low < high {
            let middle = low.midpoint(high);
            let is_before = self.rest(self.head(middle)) <= rest;
            (low, high) = select_unpredictable(is_before, (middle + 1, high), (low, middle));
        }
        low
    }

    pub fn insert(&mut self, index: usize, separator: &[u8]) {
        let Some(own) = separator.strip_prefix(self.prefix()) else {
            let mut all = self.to_vecs();
            all.insert(index, separator.to_vec());
            *self = Self::new(&all);
            return;
        };
        let mut head = head_of(sixteen_at(own, 0), own.len());
        if own.len() >= LONG {
            let (rest, mark) = (&own[HEAD_BYTES..], LONG + self.bytes.len());
            // A node that is about to split has at most the separators of a chunk: 9 MB of them.
            assert!(mark < MARK as usize);
            head = head & !MARK | mark as u128;
            reserve_tightly(&mut self.bytes, LEN_BYTES + rest.len());
            self.bytes.extend((rest.len() as u16).to_le_bytes());
            self.bytes.extend_from_slice(rest);
        }
        reserve_tightly(&mut self.heads, 1);
        self.heads.insert(index, head.to_le_bytes());
    }

    pub fn remove(&mut self, index: usize) {
        let removed = u128::from_le_bytes(self.heads.remove(index));
        let Some(place) = mark_of(removed).checked_sub(LONG) else {
            return;
        };
        let len = LEN_BYTES + self.rest(removed).len();
        self.bytes.drain(place..place + len);
        for head in &mut self.heads {
            let old = u128::from_le_bytes(*head);
            if mark_of(old) > mark_of(removed) {
                *head = (old - len as u128).to_le_bytes();
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.heads) + heap_bytes(&self.bytes)
    }

    pub fn release_spare(&mut self) {
        release_spare(&mut self.heads);
        release_spare(&mut self.bytes);
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch::<9, _>(self.heads.as_ptr());
    }

    #[inline(always)]
    fn head(&self, index: usize) -> u128 {
        u128::from_le_bytes(self.heads[index])
    }

    #[inline(always)]
    fn prefix(&self) -> &[u8] {
        &self.bytes[..self.prefix_len]
    }

    #[inline(always)]
    fn rest(&self, head: u128) -> &[u8] {
        let Some(place) = mark_of(head).checked_sub(LONG) else {
            return &[];
        };
        let len = u16::from_le_bytes(array_at(&self.bytes, place));
        &self.bytes[place + LEN_BYTES..][..len.into()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_the_strings_through_any_changes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let stem: Vec<u8> = (0..90).map(|_| rng.u8(..2)).collect();
            let least = rng.usize(..70);
            // Strings that part late, and are full of zeros, tie in every way that heads can.
            let mut string = || {
                let mut string =
                    stem[..least + rng.usize(..20) - rng.usize(..=least.min(1))].to_vec();
                string.extend((0..rng.usize(..4)).map(|_| rng.u8(..3)));
                string
            };
            let (mut strings, mut separators) = (vec![string()], Separators::default());
            separators.insert(0, &strings[0]);
            for step in 0..MAX_CHILDREN - 2 {
                let new = string();
                match strings.binary_search(&new) {
                    Ok(index) => {
                        strings.remove(index);
                        separators.remove(index);
                    }
                    Err(index) => {
                        separators.insert(index, &new);
                        strings.insert(index, new);
                    }
                }
                if step % 16 == 0 {
                    separators = Separators::new(&strings);
                }
                assert_eq!(separators.to_vecs(), strings);
                let gram = string();
                let (padded, child) = (Padded::new(&gram), strings.partition_point(|s| *s <= gram));
                assert_eq!(separators.child_for(&padded), child);
                for (index, string) in strings.iter().enumerate() {
                    let shared = separators.shared_with(index, &padded);
                    assert_eq!(shared, common_prefix(string, &gram));
                }
            }
        }
    }
}
