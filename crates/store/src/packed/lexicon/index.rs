//! The way from a token's hash to its id.
//!
//! One hash table would have to be rebuilt whole as it grew, which for millions of tokens would
//! stall the server. So this is many small ones, called segments, of one or two thousand ids each.
//! The low bits of a hash pick the segment, and as the index grows the segments are split in turn
//! (linear hashing, Litwin 1980). Within a segment, a search goes on from the hash's slot until it
//! meets an empty one.
//!
//! ```text
//! slot: u32    id + 1, or 0 if empty: 24 bits | more bits of the hash: 8
//! ```

use super::vocabulary::TokenId;
use crate::packed::allocation::heap_bytes;
use crate::packed::block::Block;
use crate::packed::vector::prefetch_one;

const IDS_PER_SEGMENT: usize = 1024;
/// A segment is rebuilt once it is fuller than this, and is then less full than that.
const MOST_PERCENT_FULL: usize = 80;
const REBUILT_PERCENT_FULL: usize = 64;
const SLOT_BYTES: usize = 4;
const WINDOW_SLOTS: usize = 4;

#[derive(Clone)]
pub struct Index {
    segments: Vec<Segment>,
    /// The bits of a hash that pick its segment, if that one has been split off already.
    mask: usize,
    slot_bytes: usize,
}

#[derive(Clone)]
struct Segment {
    slots: Block,
    ids: usize,
}

/// A few slots, among which a token's own nearly always is.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    slots: &'a [[u8; SLOT_BYTES]; WINDOW_SLOTS],
    check: u8,
}

impl Default for Window<'_> {
    fn default() -> Self {
        Self {
            slots: &[[0; _]; _],
            check: 0,
        }
    }
}

impl Window<'_> {
    /// The first id whose slot agrees with the hash, or a number that is no id.
    #[inline(always)]
    pub fn guess(&self) -> TokenId {
        let first = self.slots.iter().rev().fold(0, |later, slot| {
            let slot = u32::from_le_bytes(*slot);
            std::hint::select_unpredictable(slot as u8 == self.check, slot, later)
        });
        (first >> 8).wrapping_sub(1)
    }
}

impl Index {
    pub const EMPTY: Self = Self {
        segments: Vec::new(),
        mask: 0,
        slot_bytes: 0,
    };

    pub fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub fn directory_bytes(&self) -> usize {
        heap_bytes(&self.segments)
    }

    /// The id that was inserted with this hash and passes `is_it`.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(TokenId) -> bool) -> Option<TokenId> {
        let slots = self.segments.get(self.segment_of(hash))?.slots();
        let mut at = home_slot(hash, slots.len());
        loop {
            let slot = u32::from_le_bytes(slots[at]);
            let id = (slot >> 8).checked_sub(1)?;
            if slot as u8 == check_byte(hash) && is_it(id) {
                return Some(id);
            }
            at = if at + 1 == slots.len() { 0 } else { at + 1 };
        }
    }

    /// The slots at which a search for this hash starts, which are then on their way.
    #[inline(always)]
    pub fn window(&self, hash: u64) -> Window<'_> {
        let Some(slots) = self.segments.get(self.segment_of(hash)).map(Segment::slots) else {
            return Window::default();
        };
        let first = home_slot(hash, slots.len()).min(slots.len() - WINDOW_SLOTS);
        let slots = slots[first..].first_chunk().expect("so many are left");
        prefetch_one(&slots[0]);
        prefetch_one(&slots[WINDOW_SLOTS - 1]);
        Window {
            slots,
            check: check_byte(hash),
        }
    }

    /// Frees some segments of an index that nobody will read again.
    pub fn release(&mut self, segments: usize) {
        self.segments
            .truncate(self.segments.len().saturating_sub(segments));
    }

    /// Adds the next id. Returns how many bytes were copied because a snapshot shared them.
    pub fn insert(&mut self, id: TokenId, hash_of: impl Fn(TokenId) -> u64) -> usize {
        if self.segments.is_empty() {
            self.push(Segment::holding(&[]));
        }
        let hash = hash_of(id);
        let index = self.segment_of(hash);
        let segment = &mut self.segments[index];
        let mut copied = segment.slots.unshare();
        segment.insert(id, hash);
        if segment.ids * 100 > segment.slots().len() * MOST_PERCENT_FULL {
            let rebuilt = Segment::holding(&segment.hashed_ids(&hash_of));
            self.replace(index, rebuilt);
        }
        if id as usize >= self.segments.len() * IDS_PER_SEGMENT {
            copied += self.split_next(&hash_of);
        }
        copied
    }

    #[inline(always)]
    fn segment_of(&self, hash: u64) -> usize {
        let index = hash as usize & self.mask;
        let is_split_off = index < self.segments.len();
        std::hint::select_unpredictable(is_split_off, index, index & self.mask >> 1)
    }

    /// Adds a segment, which takes over half the ids of an older one.
    fn split_next(&mut self, hash_of: impl Fn(TokenId) -> u64) -> usize {
        let new = self.segments.len();
        self.mask |= new;
        let old = new & self.mask >> 1;
        let copied = self.segments[old].slots.unshare();
        let (moving, staying): (Vec<_>, Vec<_>) = (self.segments[old].hashed_ids(hash_of))
            .into_iter()
            .partition(|&(_, hash)| hash as usize & self.mask == new);
        self.replace(old, Segment::holding(&staying));
        self.push(Segment::holding(&moving));
        copied
    }

    fn push(&mut self, segment: Segment) {
        self.slot_bytes += segment.slots.heap_bytes();
        self.segments.push(segment);
    }

    fn replace(&mut self, index: usize, segment: Segment) {
        self.slot_bytes += segment.slots.heap_bytes();
        self.slot_bytes -= self.segments[index].slots.heap_bytes();
        self.segments[index] = segment;
    }
}

impl Segment {
    fn holding(hashed_ids: &[(TokenId, u64)]) -> Self {
        let slots = hashed_ids.len().max(32) * 100 / REBUILT_PERCENT_FULL;
        let mut segment = Self {
            slots: Block::zeroed(slots * SLOT_BYTES),
            ids: 0,
        };
        for &(id, hash) in hashed_ids {
            segment.insert(id, hash);
        }
        segment
    }

    #[inline(always)]
    fn slots(&self) -> &[[u8; SLOT_BYTES]] {
        self.slots.as_chunks().0
    }

    fn insert(&mut self, id: TokenId, hash: u64) {
        let (slots, _) = self.slots.bytes_mut().as_chunks_mut::<SLOT_BYTES>();
        let mut at = home_slot(hash, slots.len());
        while slots[at] != [0; SLOT_BYTES] {
            at = if at + 1 == slots.len() { 0 } else { at + 1 };
        }
        slots[at] = ((id + 1) << 8 | u32::from(check_byte(hash))).to_le_bytes();
        self.ids += 1;
        debug_assert!(self.ids < slots.len(), "an empty slot ends every search");
    }

    /// Lowest first. Inserted in that order, the frequent tokens are found at the first try.
    fn hashed_ids(&self, hash_of: impl Fn(TokenId) -> u64) -> Vec<(TokenId, u64)> {
        let ids = (self.slots().iter())
            .filter_map(|&slot| (u32::from_le_bytes(slot) >> 8).checked_sub(1));
        let mut ids: Vec<TokenId> = ids.collect();
        ids.sort_unstable();
        ids.into_iter().map(|id| (id, hash_of(id))).collect()
    }
}

#[inline(always)]
fn home_slot(hash: u64, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

/// Bits that neither the segment nor the slot depends on. They rule out most other tokens unread.
#[inline(always)]
fn check_byte(hash: u64) -> u8 {
    (hash >> 24) as u8
}
