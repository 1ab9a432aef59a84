//! An inner node of the tree, and how nodes split and merge.

use std::ops::Range;

use super::separators::Separators;
use crate::packed::allocation::{heap_bytes, reserve_tightly};
use crate::packed::bucket::{Bucket, Piece};
use crate::packed::record::NEVER;

pub const MAX_CHILDREN: usize = 64;
const MIN_CHILDREN: usize = MAX_CHILDREN / 4;

/// A node has either nodes or buckets as children, and the other list is empty.
#[derive(Clone)]
pub struct Node {
    pub separators: Separators,
    pub nodes: Vec<Node>,
    pub buckets: Vec<Bucket>,
    /// No entry under this node has a deadline before this one.
    pub earliest: u64,
}

/// What the tree's nodes and buckets take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint {
    pub bytes: usize,
    pub buckets: usize,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            separators: Separators::default(),
            nodes: Vec::new(),
            buckets: Vec::new(),
            earliest: NEVER,
        }
    }
}

impl Node {
    pub fn children(&self) -> usize {
        self.nodes.len() + self.buckets.len()
    }

    /// Whether a node with this many children is left as it is.
    pub fn is_balanced(children: usize) -> bool {
        (MIN_CHILDREN..=MAX_CHILDREN).contains(&children)
    }

    /// The bucket that `slots` lead to.
    #[inline(always)]
    pub fn bucket_mut(&mut self, slots: &[u8]) -> &mut Bucket {
        let (above, last) = slots.split_at(slots.len() - 1);
        let node = (above.iter()).fold(self, |node, &slot| &mut node.nodes[usize::from(slot)]);
        &mut node.buckets[usize::from(last[0])]
    }

    /// What the node's own lists take.
    pub fn heap_bytes(&self) -> usize {
        self.separators.heap_bytes() + heap_bytes(&self.nodes) + heap_bytes(&self.buckets)
    }

    /// Follows `slots` to a bottom node, puts `pieces` in place of its buckets `replaced`, and
    /// splits or merges the nodes on the way back.
    pub fn replace_buckets(
        &mut self,
        slots: &[u8],
        replaced: Range<usize>,
        pieces: Vec<Piece>,
        footprint: &mut Footprint,
    ) {
        let earliest = pieces.iter().map(|piece| piece.bucket.earliest()).min();
        self.earliest = self.earliest.min(earliest.unwrap_or(NEVER));
        if let Some((&slot, below)) = slots.split_first() {
            self.nodes[usize::from(slot)].replace_buckets(below, replaced, pieces, footprint);
            return self.rebalance(slot.into(), footprint);
        }
        let bytes_of = |buckets: &[Bucket]| buckets.iter().map(Bucket::heap_bytes).sum::<usize>();
        footprint.bytes -= self.heap_bytes() + bytes_of(&self.buckets[replaced.clone()]);
        footprint.buckets = footprint.buckets - replaced.len() + pieces.len();
        let added = replaced.start..replaced.start + pieces.len();
        let pieces = pieces
            .into_iter()
            .map(|piece| (piece.separator, piece.bucket));
        splice(&mut self.separators, &mut self.buckets, replaced, pieces);
        footprint.bytes += self.heap_bytes() + bytes_of(&self.buckets[added]);
    }

    /// Brings child `slot` back within the limits, with a neighbour's help if it is too small.
    pub fn rebalance(&mut self, slot: usize, footprint: &mut Footprint) {
        let replaced = match self.nodes[slot].children() {
            children if Self::is_balanced(children) => return,
            ..MIN_CHILDREN if slot > 0 => slot - 1..slot + 1,
            ..MIN_CHILDREN => 0..self.nodes.len().min(2),
            _ => slot..slot + 1,
        };
        footprint.bytes -= self.heap_bytes();
        let (mut separators, mut all) = (Vec::new(), Node::default());
        for index in replaced.clone() {
            if index > replaced.start {
                separators.push(self.separators.get(index - 1));
            }
            let child = &mut self.nodes[index];
            footprint.bytes -= child.heap_bytes();
            separators.extend(child.separators.to_vecs());
            all.nodes.append(&mut child.nodes);
            all.buckets.append(&mut child.buckets);
            all.earliest = all.earliest.min(child.earliest);
        }
        let parts = all.deal_out(&separators);
        footprint.bytes += parts
            .iter()
            .map(|(_, part)| part.heap_bytes())
            .sum::<usize>();
        splice(
            &mut self.separators,
            &mut self.nodes,
            replaced,
            parts.into_iter(),
        );
        footprint.bytes += self.heap_bytes();
    }

    /// Shares the children evenly among as few nodes as will hold them, each behind its separator.
    fn deal_out(self, separators: &[Vec<u8>]) -> Vec<(Vec<u8>, Node)> {
        let children = self.children();
        let parts = children.div_ceil(MAX_CHILDREN);
        let (mut nodes, mut buckets) = (self.nodes.into_iter(), self.buckets.into_iter());
        let part = |part: usize| {
            let (start, end) = (children * part / parts, children * (part + 1) / parts);
            let node = Node {
                separators: Separators::new(&separators[start..end - 1]),
                nodes: nodes.by_ref().take(end - start).collect(),
                buckets: buckets.by_ref().take(end - start).collect(),
                earliest: self.earliest,
            };
            let separator = separators.get(start.wrapping_sub(1));
            (separator.cloned().unwrap_or_default(), node)
        };
        (0..parts).map(part).collect()
    }
}

/// Puts `new` children, at least one, in place of `replaced`. The first keeps the old separator.
fn splice<T>(
    separators: &mut Separators,
    children: &mut Vec<T>,
    replaced: Range<usize>,
    new: impl ExactSizeIterator<Item = (Vec<u8>, T)>,
) {
    let start = replaced.start;
    (1..replaced.len()).for_each(|_| separators.remove(start));
    reserve_tightly(children, new.len().saturating_sub(replaced.len()));
    let new = new.enumerate().map(|(index, (separator, child))| {
        if index > 0 {
            separators.insert(start + index - 1, &separator);
        }
        child
    });
    children.splice(replaced, new);
    if children.len() < children.capacity() * 3 / 4 {
        children.shrink_to_fit();
        separators.shrink_to_fit();
    }
}
