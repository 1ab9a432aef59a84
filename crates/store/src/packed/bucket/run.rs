//! Entries in ascending order, spelled out in full, on their way into buckets.

use std::ops::Range;

use crate::bytes::common_prefix;
use crate::limits::{MAX_GRAM_BYTES, MAX_VALUE_BYTES};
use crate::packed::record::Record;

const _: () = assert!(MAX_GRAM_BYTES + MAX_VALUE_BYTES <= u16::MAX as usize);

#[derive(Default)]
pub struct Run {
    /// Each gram, and after it its value.
    bytes: Vec<u8>,
    places: Vec<Place>,
    /// Whether its last bucket will be packed again with later entries, and so may be left thin.
    pub is_continued: bool,
}

struct Place {
    start: usize,
    gram_len: u16,
    value_len: u16,
    shared: u16,
    deadline: u64,
}

/// One entry of a run.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub gram: &'a [u8],
    /// How many bytes the gram shares with the one before it.
    pub shared: usize,
    pub record: Record<'a>,
}

impl Run {
    pub fn with_capacity(entries: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(entries * 32),
            places: Vec::with_capacity(entries),
            is_continued: false,
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// What the grams and values take, spelled out.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Appends an entry that sorts after all the others.
    #[inline(always)]
    pub fn push(&mut self, gram: &[u8], record: Record) {
        let previous = self.places.last().map(|place| self.item_at(place).gram);
        debug_assert!(previous < Some(gram));
        self.places.push(Place {
            start: self.bytes.len(),
            gram_len: gram.len() as u16,
            value_len: record.value.len() as u16,
            shared: common_prefix(previous.unwrap_or_default(), gram) as u16,
            deadline: record.deadline,
        });
        self.bytes.extend_from_slice(gram);
        match *record.value {
            [byte] => self.bytes.push(byte),
            _ => self.bytes.extend_from_slice(record.value),
        }
    }

    #[inline(always)]
    pub fn item(&self, index: usize) -> Item<'_> {
        self.item_at(&self.places[index])
    }

    #[inline(always)]
    pub fn items(&self, indices: Range<usize>) -> impl ExactSizeIterator<Item = Item<'_>> + Clone {
        self.places[indices].iter().map(|place| self.item_at(place))
    }

    #[inline(always)]
    fn item_at(&self, place: &Place) -> Item<'_> {
        let (gram, rest) = self.bytes[place.start..].split_at(place.gram_len.into());
        let record = Record {
            value: &rest[..place.value_len.into()],
            deadline: place.deadline,
        };
        Item {
            gram,
            shared: place.shared.into(),
            record,
        }
    }
}

impl<'a> Item<'a> {
    /// What follows the first byte in which the gram differs from the one before.
    #[inline(always)]
    pub fn tail(&self) -> &'a [u8] {
        self.gram.get(self.shared + 1..).unwrap_or_default()
    }
}
