//! Finding expired entries. Every node and bucket keeps a time before which nothing under it is
//! due, so there is no index, and an entry without a TTL costs nothing.
//!
//! A write only ever lowers those bounds. One that has become too low is raised when it is reached.

use super::node::Node;
use super::{Path, Tree};
use crate::packed::record::NEVER;
use crate::packed::shelf::Shelf;

impl Tree {
    /// No entry is due before this time.
    pub fn earliest(&self) -> u64 {
        self.root.earliest
    }

    pub(super) fn note_deadline(&mut self, path: &Path, deadline: u64) {
        let mut node = &mut self.root;
        for &slot in &path[..self.height - 1] {
            node.earliest = node.earliest.min(deadline);
            node = &mut node.nodes[usize::from(slot)];
        }
        node.earliest = node.earliest.min(deadline);
    }

    /// The grams that are due among about `effort` entries. The bounds are raised past them, so
    /// the caller must remove them all.
    pub fn take_due(&mut self, now: u64, effort: usize) -> Vec<Vec<u8>> {
        let mut sweep = Sweep {
            shelf: &self.shelf,
            now: now.min(NEVER - 1),
            effort,
            due: Vec::new(),
        };
        sweep.visit(&mut self.root);
        sweep.due
    }
}

struct Sweep<'a> {
    shelf: &'a Shelf,
    now: u64,
    effort: usize,
    due: Vec<Vec<u8>>,
}

impl Sweep<'_> {
    fn visit(&mut self, node: &mut Node) {
        let (mut earliest, mut gram) = (NEVER, Vec::new());
        for child in &mut node.nodes {
            if child.earliest <= self.now && self.effort > 0 {
                self.visit(child);
            }
            earliest = earliest.min(child.earliest);
        }
        node.buckets
            .iter()
            .for_each(|bucket| bucket.prefetch_start());
        for bucket in &mut node.buckets {
            if bucket.earliest() <= self.now && self.effort > 0 {
                let (mut reader, mut next_due) = (bucket.reader(self.shelf), NEVER);
                while let Some(record) = reader.next(&mut gram) {
                    if record.deadline <= self.now {
                        self.due.push(gram.clone());
                    } else {
                        next_due = next_due.min(record.deadline);
                    }
                }
                bucket.set_earliest(next_due);
                self.effort = self.effort.saturating_sub(bucket.len());
            }
            earliest = earliest.min(bucket.earliest());
        }
        self.effort = self.effort.saturating_sub(node.buckets.len());
        node.earliest = earliest;
    }
}
