//! The B+ tree of buckets: an ordered map from grams to records.
//!
//! Cache misses are most of a lookup's cost, so many grams walk down together, a level at a time,
//! each asking for its next node while the others search theirs.

mod cursor;
mod defragment;
mod expiry;
mod merge;
mod node;
mod separators;
mod write;

pub use write::Change;

use super::bucket::{Bucket, Scratch};
use super::shelf::Shelf;
use super::vector::{prefetch, prefetch_one};
use crate::{Entry, ValueKind};
use node::{Footprint, Node};

/// How many grams walk down together.
const GROUP: usize = 32;
/// How many grams ahead of its search a bucket is fetched.
const LOOKAHEAD: usize = 3;
/// Nodes below the root have at least 16 children, so this is more than memory can hold.
const MAX_HEIGHT: usize = 12;

/// The child taken at each level, down to a bucket.
type Path = [u8; MAX_HEIGHT];

#[derive(Clone)]
pub struct Tree {
    root: Node,
    /// How many levels of nodes there are.
    height: usize,
    values: ValueKind,
    shelf: Shelf,
    footprint: Footprint,
    scratch: Scratch,
    /// Where an interrupted defragmentation goes on.
    defragment_from: Path,
}

impl Tree {
    pub fn new(values: ValueKind) -> Self {
        let root = Node {
            buckets: vec![Bucket::default()],
            ..Node::default()
        };
        let footprint = Footprint {
            bytes: root.heap_bytes() + root.buckets[0].heap_bytes(),
            buckets: 1,
        };
        Self {
            root,
            height: 1,
            values,
            shelf: Shelf::default(),
            footprint,
            scratch: Scratch::default(),
            defragment_from: Path::default(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.footprint.bytes + self.shelf.heap_bytes() + self.scratch.heap_bytes()
    }

    pub fn buckets(&self) -> usize {
        self.footprint.buckets
    }

    pub fn get<'a>(&'a self, gram: &'a [u8]) -> Option<Entry<'a>> {
        self.find_in(self.locate(gram).1, gram)
    }

    /// Looks every gram up, in order.
    pub fn get_each(&self, grams: &[&[u8]], mut each: impl FnMut(Option<Entry>)) {
        for group in grams.chunks(GROUP) {
            let (_, buckets) = self.locate_group(group);
            for (lane, gram) in group.iter().enumerate() {
                if lane + LOOKAHEAD < group.len() {
                    buckets[lane + LOOKAHEAD].prefetch();
                }
                each(self.find_in(buckets[lane], gram));
            }
        }
    }

    #[inline(always)]
    fn find_in<'a>(&self, bucket: &'a Bucket, gram: &'a [u8]) -> Option<Entry<'a>> {
        let record = bucket.record(&bucket.search(&self.shelf, gram))?;
        Some(record.entry(self.values, gram))
    }

    /// The bucket that a gram belongs to.
    fn locate(&self, gram: &[u8]) -> (Path, &Bucket) {
        let (mut path, mut node) = (Path::default(), &self.root);
        for slot in &mut path[..self.height - 1] {
            *slot = node.separators.child_for(gram) as u8;
            node = &node.nodes[usize::from(*slot)];
            node.separators.prefetch();
        }
        prefetch(&node.buckets);
        let slot = node.separators.child_for(gram);
        path[self.height - 1] = slot as u8;
        node.buckets[slot].prefetch();
        (path, &node.buckets[slot])
    }

    /// [`Self::locate`] for one to [`GROUP`] grams at once. The first few buckets are on their way.
    fn locate_group(&self, grams: &[&[u8]]) -> ([Path; GROUP], [&Bucket; GROUP]) {
        let (mut paths, mut nodes) = ([Path::default(); GROUP], [&self.root; GROUP]);
        let bottom = self.height - 1;
        for level in 0..bottom {
            for ((gram, node), path) in grams.iter().zip(&mut nodes).zip(&mut paths) {
                let slot = node.separators.child_for(gram);
                path[level] = slot as u8;
                *node = &node.nodes[slot];
                prefetch(std::slice::from_ref(*node));
            }
            (nodes[..grams.len()].iter()).for_each(|node| node.separators.prefetch());
        }
        let mut buckets = [&nodes[0].buckets[0]; GROUP];
        for (lane, gram) in grams.iter().enumerate() {
            let slot = nodes[lane].separators.child_for(gram);
            paths[lane][bottom] = slot as u8;
            buckets[lane] = &nodes[lane].buckets[slot];
            prefetch_one(buckets[lane]);
        }
        for (lane, bucket) in buckets[..grams.len()].iter().enumerate() {
            if lane < LOOKAHEAD {
                bucket.prefetch();
            } else {
                bucket.prefetch_start();
            }
        }
        (paths, buckets)
    }

    /// The node that holds the path's bucket, and the bucket's index in it.
    #[inline(always)]
    fn bottom(&self, path: &Path) -> (&Node, usize) {
        let slots = path[..self.height - 1].iter();
        let node = slots.fold(&self.root, |node, &slot| &node.nodes[usize::from(slot)]);
        (node, path[self.height - 1].into())
    }

    #[inline(always)]
    fn bucket(&self, path: &Path) -> &Bucket {
        let (node, slot) = self.bottom(path);
        &node.buckets[slot]
    }

    /// Moves `path` on to the first child of the next node at `depth` (`height` for buckets).
    fn advance(&self, path: &mut Path, depth: usize) -> bool {
        let (mut node, mut lowest_with_more) = (Some(&self.root), None);
        for (level, &slot) in path[..depth].iter().enumerate() {
            if node.is_some_and(|node| usize::from(slot) + 1 < node.children()) {
                lowest_with_more = Some(level);
            }
            node = node.and_then(|node| node.nodes.get(usize::from(slot)));
        }
        let Some(level) = lowest_with_more else {
            return false;
        };
        path[level] += 1;
        path[level + 1..].fill(0);
        true
    }
}

#[cfg(test)]
impl Tree {
    /// Checks the shape and the running totals against a full walk, and returns the height.
    pub fn audit(&self) -> usize {
        fn walk(node: &Node, levels: usize, sum: &mut Footprint) {
            assert!(node.children() <= node::MAX_CHILDREN);
            assert_eq!(node.separators.heads.len() + 1, node.children());
            assert_eq!(node.nodes.is_empty(), levels == 1);
            sum.bytes += node.heap_bytes();
            for bucket in &node.buckets {
                assert!(!bucket.is_overfull() && node.earliest <= bucket.earliest());
                sum.bytes += bucket.heap_bytes();
                sum.buckets += 1;
            }
            for child in &node.nodes {
                assert!(node.earliest <= child.earliest);
                walk(child, levels - 1, sum);
            }
        }
        let mut sum = Footprint::default();
        walk(&self.root, self.height, &mut sum);
        assert_eq!(sum, self.footprint);
        self.height
    }

    pub fn codebooks(&self) -> u8 {
        self.shelf.len()
    }
}
