//! Reading the tree's entries in order.

use super::{Path, Tree};
use crate::Entry;
use crate::bytes::after_prefix;
use crate::packed::bucket::Reader;

/// A position between two entries.
pub struct Cursor<'a> {
    tree: &'a Tree,
    path: Path,
    /// `None` past the last entry.
    reader: Option<Reader<'a>>,
    gram: Vec<u8>,
}

impl Tree {
    /// The position before the first entry that is at least `from`.
    pub fn cursor(&self, from: Vec<u8>) -> Cursor<'_> {
        let (path, bucket) = self.locate(&from);
        let spot = bucket.search(&self.shelf, &from);
        Cursor {
            tree: self,
            path,
            reader: Some(bucket.reader_at(&self.shelf, &spot)),
            gram: from,
        }
    }
}

impl Cursor<'_> {
    #[inline]
    pub fn next(&mut self) -> Option<Entry<'_>> {
        loop {
            if let Some(record) = self.reader.as_mut()?.next(&mut self.gram) {
                return Some(record.entry(self.tree.values, &self.gram));
            }
            self.next_bucket();
        }
    }

    /// Skips every entry that starts with the first `len` bytes of the last one read, at a cost
    /// that does not grow with their number.
    pub fn skip_sharing(&mut self, len: usize) {
        if !(self.reader.as_mut()).is_some_and(|reader| reader.skip_sharing(len)) {
            match after_prefix(&self.gram[..len]) {
                Some(from) => *self = self.tree.cursor(from),
                None => self.reader = None,
            }
        }
    }

    fn next_bucket(&mut self) {
        let tree = self.tree;
        self.reader = tree.advance(&mut self.path, tree.height).then(|| {
            let (node, slot) = tree.bottom(&self.path);
            if let Some(after) = node.buckets.get(slot + 1) {
                after.prefetch();
            }
            node.buckets[slot].reader(&tree.shelf)
        });
    }
}
