//! Splitting and merging buckets and nodes, so that all stay within their limits.

use std::ops::Range;

use super::editor::{Editor, Moved};
use super::node::{Bounds, Child, Footprint, Link, MAX_CHILDREN, MIN_CHILDREN, Node};
use super::path::Path;
use super::separators::Separators;
use crate::chunk::MAX_ENTRIES;
use crate::packed::allocation::{release_spare, reserve_tightly};
use crate::packed::bucket::{Packing, Piece, Run};
use crate::packed::tally::Tally;

/// Children for a node, each after its separator. The first one's is not used.
type Children = Vec<(Vec<u8>, Child)>;

impl Editor<'_> {
    pub(super) fn pack(&mut self, run: &Run, packing: Packing) -> Vec<Piece> {
        self.ledger.grow_lexicon();
        run.pack(&mut self.ledger.lexicons, packing)
    }

    pub(super) fn split(&mut self, path: &Path) -> Moved {
        self.ledger.grow_lexicon();
        let pieces = self.root.at(path).bucket().split(&mut self.ledger.lexicons);
        self.replace_buckets(path, 1, pieces)
    }

    pub(super) fn merge_with_neighbour(&mut self, path: &Path) -> Option<Moved> {
        let (&slot, above) = path.split_last()?;
        let (slot, siblings) = (usize::from(slot), &self.root.at(above).node().children);
        let merges = |other: &Child| siblings[slot].bucket().merges_with(other.bucket());
        let neighbour = [slot.wrapping_sub(1), slot + 1]
            .into_iter()
            .filter(|&other| siblings.get(other).is_some_and(merges))
            .min_by_key(|&other| siblings[other].bucket().rows())?;
        let first = path.with_last(slot.min(neighbour));
        let mut run = Run::default();
        for child in &self.root.siblings_from(&first)[..2] {
            child.bucket().unpack(&self.ledger.lexicons, &mut run);
        }
        let pieces = self.pack(&run, Packing::OldEntries);
        Some(self.replace_buckets(&first, 2, pieces))
    }

    /// Adds buckets whose grams come after all the table's. `tally` is the table's with theirs.
    pub fn append(&mut self, pieces: Vec<Piece>, tally: Tally) {
        let mut rest = pieces.into_iter().peekable();
        while let Some(first) = rest.peek() {
            let (path, last) = self.root.locate(&first.separator);
            let kept = (last.rows() > 0).then(|| Piece {
                separator: Vec::new(),
                bucket: last.clone(),
            });
            // A node holds them all until it is split, and it has room for only so many separators.
            let pieces = kept.into_iter().chain(rest.by_ref().take(MAX_ENTRIES));
            self.replace_buckets(&path, 1, pieces.collect());
        }
        self.ledger.tally = tally;
        self.ledger.grow_lexicon();
    }

    /// Puts `pieces` in place of the bucket at `path` and the siblings after it, `count` in all.
    pub(super) fn replace_buckets(
        &mut self,
        path: &Path,
        count: usize,
        pieces: Vec<Piece>,
    ) -> Moved {
        debug_assert!(!pieces.is_empty() && !pieces.iter().any(|piece| piece.bucket.is_overfull()));
        let footprint = &mut self.ledger.footprint;
        self.root.at_mut(path, footprint);
        let old = &self.root.siblings_from(path)[..count];
        // Nothing copies a bucket that is replaced whole, but a snapshot holds it all the same.
        let shared = old.iter().filter(|child| child.bucket().is_shared());
        footprint.copied += shared.map(|child| child.heap_bytes() as u64).sum::<u64>();
        (pieces.iter()).for_each(|piece| footprint.add_bucket(piece.bucket.room()));
        (old.iter()).for_each(|child| footprint.remove_bucket(child.bucket().room()));
        let to_child = |piece: Piece| (piece.separator, Child::of_bucket(piece.bucket, self.codec));
        let new: Children = pieces.into_iter().map(to_child).collect();

        let moved = match path.split_last() {
            Some((&slot, above)) => {
                let siblings = self.root.at(above).node().children.len() + new.len() - count;
                let replaced = usize::from(slot)..usize::from(slot) + count;
                self.root.replace_under(above, replaced, new, footprint);
                Moved(if is_balanced(siblings) {
                    above.len()
                } else {
                    0
                })
            }
            None => {
                *self.root = join_under_one(new, footprint);
                Moved(0)
            }
        };
        if let Link::Node(node) = &self.root.link
            && !(2..=MAX_CHILDREN).contains(&node.children.len())
        {
            *self.root = join_under_one(take_children(self.root, footprint), footprint);
        }
        moved
    }
}

impl Child {
    /// The descendant at `path`, and the siblings after it.
    pub(super) fn siblings_from(&self, path: &Path) -> &[Self] {
        match path.split_last() {
            Some((&slot, above)) => &self.at(above).node().children[slot.into()..],
            None => std::slice::from_ref(self),
        }
    }

    /// Follows `slots` to a node, puts `new` in place of its children `replaced`, and splits or
    /// merges the nodes on the way back. This node itself may be left with too many or too few.
    fn replace_under(
        &mut self,
        slots: &[u8],
        replaced: Range<usize>,
        new: Children,
        footprint: &mut Footprint,
    ) {
        let node = self.node_mut(footprint);
        match slots.split_first() {
            Some((&slot, below)) => {
                node.children[usize::from(slot)].replace_under(below, replaced, new, footprint);
                node.rebalance(slot.into(), footprint);
            }
            None => node.splice(replaced, new, footprint),
        }
        self.bounds = Bounds::of_children(&node.children);
    }
}

impl Node {
    /// Brings child `slot` back within the limits, with a neighbour's help if it is too small.
    fn rebalance(&mut self, slot: usize, footprint: &mut Footprint) {
        let replaced = match self.children[slot].node().children.len() {
            children if is_balanced(children) => return,
            ..MIN_CHILDREN if slot > 0 => slot - 1..slot + 1,
            ..MIN_CHILDREN => 0..self.children.len().min(2),
            _ => slot..slot + 1,
        };
        let mut all = Children::new();
        for index in replaced.clone() {
            let start = all.len();
            all.extend(take_children(&mut self.children[index], footprint));
            if start > 0 {
                all[start].0 = self.separators.get(index - 1);
            }
        }
        self.splice(replaced, deal_out(all, footprint), footprint);
    }

    /// Puts `new` children, at least one, in place of `replaced`. The first keeps the old separator.
    fn splice(&mut self, replaced: Range<usize>, new: Children, footprint: &mut Footprint) {
        footprint.remove_node(self);
        let Self {
            separators,
            children,
        } = self;
        let start = replaced.start;
        (1..replaced.len()).for_each(|_| separators.remove(start));
        reserve_tightly(children, new.len().saturating_sub(replaced.len()));
        let new = new
            .into_iter()
            .enumerate()
            .map(|(index, (separator, child))| {
                if index > 0 {
                    separators.insert(start + index - 1, &separator);
                }
                child
            });
        children.splice(replaced, new);
        release_spare(children);
        separators.release_spare();
        debug_assert_eq!(self.separators.len() + 1, self.children.len());
        footprint.add_node(self);
    }
}

fn is_balanced(children: usize) -> bool {
    (MIN_CHILDREN..=MAX_CHILDREN).contains(&children)
}

/// Empties a node that is about to be dropped.
fn take_children(child: &mut Child, footprint: &mut Footprint) -> Children {
    let node = child.node_mut(footprint);
    footprint.remove_node(node);
    let separators = [Vec::new()].into_iter().chain(node.separators.to_vecs());
    separators.zip(std::mem::take(&mut node.children)).collect()
}

/// Shares children evenly among as few nodes as will hold them.
fn deal_out(children: Children, footprint: &mut Footprint) -> Children {
    let (total, mut children) = (children.len(), children.into_iter());
    let parts = total.div_ceil(MAX_CHILDREN);
    let part = |part: usize| {
        let share = total * (part + 1) / parts - total * part / parts;
        let (mut separators, children): (Vec<_>, Vec<_>) = children.by_ref().take(share).unzip();
        let first = separators.remove(0);
        let separators = Separators::new(&separators);
        let node = Node {
            separators,
            children,
        };
        footprint.add_node(&node);
        (first, Child::of_node(node))
    };
    (0..parts).map(part).collect()
}

/// The root for these children, with as many levels of nodes over them as that takes.
fn join_under_one(mut children: Children, footprint: &mut Footprint) -> Child {
    while children.len() > 1 {
        children = deal_out(children, footprint);
    }
    children.remove(0).1
}
