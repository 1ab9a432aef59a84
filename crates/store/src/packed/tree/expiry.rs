//! Finding expired entries. Every child in the tree has a time before which nothing under it is
//! due, so there is no index, and an entry without a TTL costs nothing.
//!
//! A write may leave such a bound too early. It is put right when a sweep reaches it.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::editor::Editor;
use super::node::{Bounds, Child, Footprint, Link, Node};
use crate::limits::MAX_DEADLINE;
use crate::packed::lexicon::Lexicons;
use crate::packed::record::{NEVER, Record};

/// Reading this many rows for their deadlines costs about what removing one entry does.
const ROWS_PER_EFFORT: usize = 8;

impl Editor<'_> {
    /// The grams that are due, in order, until they and the reading have taken about `effort`
    /// removals' worth of work. The bounds are raised past them, so the caller must remove them all.
    pub fn take_due(&mut self, now: u64, effort: usize) -> Vec<Vec<u8>> {
        let mut sweep = Sweep {
            lexicons: &self.ledger.lexicons,
            footprint: &mut self.ledger.footprint,
            now: now.min(MAX_DEADLINE),
            effort,
            due: Vec::new(),
        };
        sweep.visit(self.root);
        sweep.due
    }
}

struct Sweep<'a> {
    lexicons: &'a Lexicons,
    footprint: &'a mut Footprint,
    now: u64,
    effort: usize,
    due: Vec<Vec<u8>>,
}

impl Sweep<'_> {
    fn visit(&mut self, child: &mut Child) {
        if child.bounds.earliest > self.now || self.effort == 0 {
            return;
        }
        child.bounds.earliest = match &mut child.link {
            Link::Node(node) => {
                let children = &mut Node::unshare(node, self.footprint).children;
                children.iter_mut().for_each(|child| self.visit(child));
                Bounds::of_children(children).earliest
            }
            Link::Bucket(bucket) => {
                let (now, next_due, found_before) = (self.now, Cell::new(NEVER), self.due.len());
                let is_due = |_: &_, record: Record| {
                    if record.deadline > now {
                        next_due.set(record.deadline.min(next_due.get()));
                    }
                    record.deadline <= now
                };
                let _: ControlFlow<()> = bucket.read(
                    self.lexicons,
                    &mut Vec::new(),
                    &mut self.due,
                    is_due,
                    |due, gram, _| {
                        due.push(gram.to_vec());
                        ControlFlow::Continue(())
                    },
                );
                let work = 1 + bucket.rows() / ROWS_PER_EFFORT + self.due.len() - found_before;
                self.effort = self.effort.saturating_sub(work);
                next_due.get()
            }
        };
    }
}
