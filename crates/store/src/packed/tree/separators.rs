//! The strings that part a node's children, laid out so that a search compares integers.
//!
//! ```text
//! separator = the prefix that all share | head: the next 7 bytes, and how many are left, up to 8 | rest
//! ```
//!
//! Heads sort as their separators do, so the rests are read only when two heads are equal.

use std::ops::Range;

use crate::bytes::{common_prefix, word_at};
use crate::packed::allocation::{heap_bytes, reserve_tightly};
use crate::packed::vector::{prefetch, prefetch_one};

/// The most children of a node. It is a power of two.
pub const MAX_CHILDREN: usize = 64;
const HEAD_BYTES: usize = 7;

#[derive(Clone, Default)]
pub struct Separators {
    pub(super) heads: Vec<u64>,
    /// The prefix, then every rest.
    pub(super) bytes: Vec<u8>,
    /// Where in `bytes` each rest ends.
    pub(super) ends: Vec<u32>,
    prefix_len: usize,
    /// The first eight bytes of the prefix, which are mostly all of it, so that a search need not
    /// read `bytes`.
    prefix_start: u64,
}

#[inline(always)]
fn head(string: &[u8], at: usize) -> u64 {
    word_at(string, at).swap_bytes() & !0xff | (string.len() - at).min(HEAD_BYTES + 1) as u64
}

/// The head of the string that is the first `len` bytes of `word`, and perhaps more.
#[inline(always)]
fn head_of(word: u64, len: usize) -> u64 {
    let kept = (1 << (8 * len.min(HEAD_BYTES))) - 1;
    (word & kept).swap_bytes() | len.min(HEAD_BYTES + 1) as u64
}

impl Separators {
    /// From strings in ascending order.
    pub fn new(sorted: &[Vec<u8>]) -> Self {
        let (Some(first), Some(last)) = (sorted.first(), sorted.last()) else {
            return Self::default();
        };
        let prefix_len = common_prefix(first, last);
        let mut separators = Self {
            heads: Vec::with_capacity(sorted.len()),
            bytes: first[..prefix_len].to_vec(),
            ends: Vec::with_capacity(sorted.len()),
            prefix_len,
            prefix_start: word_at(&first[..prefix_len], 0),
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
        let head = self.heads[index].to_be_bytes();
        out.extend_from_slice(self.prefix());
        out.extend_from_slice(&head[..usize::from(head[HEAD_BYTES]).min(HEAD_BYTES)]);
        out.extend_from_slice(&self.bytes[self.rest(index)]);
    }

    /// How many leading bytes a separator and a gram share.
    #[inline(always)]
    pub fn shared_with(&self, index: usize, gram: &[u8]) -> usize {
        let shared = self.shared_with_prefix(gram);
        if shared < self.prefix_len {
            return shared;
        }
        let (ours, theirs) = (self.heads[index], head(gram, shared));
        let same = ((ours ^ theirs).leading_zeros() / 8) as usize;
        let same = same.min(usize::from((ours as u8).min(theirs as u8)));
        if same < HEAD_BYTES {
            return shared + same;
        }
        let rest = &gram[shared + HEAD_BYTES..];
        shared + HEAD_BYTES + common_prefix(&self.bytes[self.rest(index)], rest)
    }

    /// How many separators are at most `gram`: the index of the child that it belongs to.
    #[inline(always)]
    pub fn child_for(&self, gram: &[u8]) -> usize {
        let shared = self.shared_with_prefix(gram);
        if shared < self.prefix_len {
            let is_before = gram.get(shared) < self.bytes.get(shared);
            return if is_before { 0 } else { self.heads.len() };
        }
        let wanted = head(gram, shared);
        let child = self.count_heads(|head| head <= wanted);
        if self.heads.get(child.wrapping_sub(1)) == Some(&wanted) {
            return self.break_tie(child, gram);
        }
        child
    }

    #[inline(always)]
    fn shared_with_prefix(&self, gram: &[u8]) -> usize {
        if self.prefix_len > 8 {
            return common_prefix(self.prefix(), gram);
        }
        let same = (word_at(gram, 0) ^ self.prefix_start).trailing_zeros() as usize / 8;
        same.min(self.prefix_len).min(gram.len())
    }

    /// How many heads pass a test that only the first few do. This binary search always takes the
    /// same steps, so the processor can run it for several grams at once.
    #[inline(always)]
    fn count_heads(&self, test: impl Fn(u64) -> bool) -> usize {
        debug_assert!(self.heads.len() < MAX_CHILDREN);
        let Some(last) = self.heads.len().checked_sub(1) else {
            return 0;
        };
        let mut count = 0;
        for step in (0..MAX_CHILDREN.ilog2()).rev().map(|bit| 1 << bit) {
            let passes = test(self.heads[last.min(count + step - 1)]);
            count = std::hint::select_unpredictable(passes, count + step, count);
        }
        count.min(last + 1)
    }

    /// Searches the separators that end at `high` and have the gram's head.
    fn break_tie(&self, mut high: usize, gram: &[u8]) -> usize {
        let rest = gram.get(self.prefix_len + HEAD_BYTES..).unwrap_or_default();
        let tied = self.heads[high - 1];
        let mut low = self.count_heads(|head| head < tied);
        let wanted = head(rest, 0);
        while low < high {
            let (middle, bytes) = (low.midpoint(high), self.rest(low.midpoint(high)));
            // The next few bytes nearly always decide, and compare as integers too.
            let ours = head_of(word_at(&self.bytes, bytes.start), bytes.len());
            let is_before = if ours == wanted {
                &self.bytes[bytes] <= rest
            } else {
                ours < wanted
            };
            (low, high) =
                std::hint::select_unpredictable(is_before, (middle + 1, high), (low, middle));
        }
        low
    }

    pub fn insert(&mut self, index: usize, separator: &[u8]) {
        if !separator.starts_with(self.prefix()) {
            let mut all = self.to_vecs();
            all.insert(index, separator.to_vec());
            *self = Self::new(&all);
            return;
        }
        let rest = separator
            .get(self.prefix_len + HEAD_BYTES..)
            .unwrap_or_default();
        let start = self.rest_start(index);
        reserve_tightly(&mut self.heads, 1);
        reserve_tightly(&mut self.ends, 1);
        reserve_tightly(&mut self.bytes, rest.len());
        self.heads.insert(index, head(separator, self.prefix_len));
        self.bytes.splice(start..start, rest.iter().copied());
        self.ends.insert(index, start as u32);
        (self.ends[index..].iter_mut()).for_each(|end| *end += rest.len() as u32);
    }

    pub fn remove(&mut self, index: usize) {
        let rest = self.rest(index);
        self.heads.remove(index);
        self.ends.remove(index);
        (self.ends[index..].iter_mut()).for_each(|end| *end -= rest.len() as u32);
        self.bytes.drain(rest);
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.heads) + heap_bytes(&self.bytes) + heap_bytes(&self.ends)
    }

    pub fn shrink_to_fit(&mut self) {
        self.heads.shrink_to_fit();
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_one(self.bytes.as_ptr());
        prefetch_one(self.ends.as_ptr());
        prefetch::<9, _>(&self.heads);
    }

    #[inline(always)]
    fn prefix(&self) -> &[u8] {
        &self.bytes[..self.prefix_len]
    }

    fn rest_start(&self, index: usize) -> usize {
        let before = self.ends.get(index.wrapping_sub(1));
        before.map_or(self.prefix_len, |&end| end as usize)
    }

    fn rest(&self, index: usize) -> Range<usize> {
        self.rest_start(index)..self.ends[index] as usize
    }
}
