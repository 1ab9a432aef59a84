//! Finding the way from the root to a bucket.

use std::ops::Deref;

use super::node::{Child, Footprint, Link, MAX_CHILDREN, MIN_CHILDREN, Node};
use crate::bytes::Padded;
use crate::packed::bucket::{Bucket, GROUP};
use crate::packed::vector::{prefetch, prefetch_one};

const MAX_HEIGHT: usize = 15;

// No memory could hold a taller tree, and a slot fits a byte.
const _: () =
    assert!(MIN_CHILDREN.ilog2() as usize * (MAX_HEIGHT - 1) >= 48 && MAX_CHILDREN <= 256);

/// The child taken at each level. Paths sort as the grams under them do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    slots: [u8; MAX_HEIGHT],
    len: u8,
}

impl Deref for Path {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.slots[..self.len.into()]
    }
}

impl Path {
    #[inline(always)]
    pub fn push(&mut self, slot: usize) {
        self.slots[usize::from(self.len)] = slot as u8;
        self.len += 1;
    }

    /// The path to another child of the same node.
    pub fn with_last(mut self, slot: usize) -> Self {
        if let Some(last) = self.slots[..self.len.into()].last_mut() {
            *last = slot as u8;
        }
        self
    }

    /// The path to the sibling that is this many places further on.
    pub fn sibling(self, places: usize) -> Self {
        self.with_last(self.last().map_or(0, |&slot| usize::from(slot)) + places)
    }
}

impl Child {
    /// The bucket that a gram belongs to.
    pub fn locate(&self, gram: &[u8]) -> (Path, &Bucket) {
        self.locate_padded(&Padded::new(gram))
    }

    /// The same. All of the bucket is then on its way.
    #[inline(always)]
    pub fn locate_padded(&self, gram: &Padded) -> (Path, &Bucket) {
        let (mut path, mut child) = (Path::default(), self);
        loop {
            match &child.link {
                Link::Node(node) => {
                    // With no other gram to work on meanwhile, it pays to ask for most children too.
                    node.separators.prefetch();
                    prefetch::<20, _>(node.children.as_ptr());
                    let slot = node.separators.child_for(gram);
                    path.push(slot);
                    child = &node.children[slot];
                }
                Link::Bucket(bucket) => {
                    bucket.prefetch();
                    return (path, bucket);
                }
            }
        }
    }

    /// [`Self::locate`] for up to [`GROUP`] grams at once. Each bucket's start is on its way.
    #[inline(always)]
    pub fn locate_group(&self, grams: &[Padded]) -> ([Path; GROUP], [&Bucket; GROUP]) {
        let (mut paths, mut all) = ([Path::default(); GROUP], [self; GROUP]);
        let children = &mut all[..grams.len().max(1)];
        while let Link::Node(_) = children[0].link {
            if paths[0].len > 0 {
                (children.iter()).for_each(|child| prefetch::<2, Node>(child.node()));
                (children.iter()).for_each(|child| child.node().separators.prefetch());
            }
            for ((gram, child), path) in grams.iter().zip(&mut *children).zip(&mut paths) {
                let node = child.node();
                let slot = node.separators.child_for(gram);
                path.push(slot);
                *child = &node.children[slot];
                prefetch_one(*child);
            }
        }
        let mut buckets = [children[0].bucket(); GROUP];
        for (bucket, child) in buckets.iter_mut().zip(children) {
            *bucket = child.bucket();
            bucket.prefetch_start();
        }
        (paths, buckets)
    }

    /// The descendant that `slots` lead to.
    #[inline(always)]
    pub fn at(&self, slots: &[u8]) -> &Self {
        (slots.iter()).fold(self, |child, &slot| {
            &child.node().children[usize::from(slot)]
        })
    }

    /// The same for writing. The nodes on the way are unshared.
    #[inline(always)]
    pub fn at_mut(&mut self, slots: &[u8], footprint: &mut Footprint) -> &mut Self {
        slots.iter().fold(self, |child, &slot| {
            &mut child.node_mut(footprint).children[usize::from(slot)]
        })
    }

    /// Whether a clone of the table has the bucket at `path` too, by itself or with a node above it.
    pub fn is_shared_at(&self, path: &Path) -> bool {
        (0..=path.len()).any(|depth| match &self.at(&path[..depth]).link {
            Link::Node(node) => !node.is_unique(),
            Link::Bucket(bucket) => bucket.is_shared(),
        })
    }

    /// Moves a path on to the next bucket, if there is one.
    pub fn advance(&self, path: &mut Path) -> Option<&Bucket> {
        let (level, ..) = (self.nodes_along(path).enumerate())
            .filter(|(_, (node, slot))| slot + 1 < node.children.len())
            .last()?;
        path.slots[level] += 1;
        path.slots[level + 1..].fill(0);
        Some(self.at(path).bucket())
    }

    /// The node and the index of the separator before the descendant at `slots`, unless that one
    /// starts the table.
    #[inline(always)]
    pub fn separator_before<'a>(&'a self, slots: &[u8]) -> Option<(&'a Node, usize)> {
        let along = self.nodes_along(slots);
        along
            .filter_map(|(node, slot)| Some((node, slot.checked_sub(1)?)))
            .last()
    }

    /// The same for the separator after it.
    pub fn separator_after<'a>(&'a self, slots: &[u8]) -> Option<(&'a Node, usize)> {
        let along = self.nodes_along(slots);
        along
            .filter(|(node, slot)| slot + 1 < node.children.len())
            .last()
    }

    /// Each node that `slots` pass through, with the slot that they take in it.
    #[inline(always)]
    fn nodes_along<'a>(&'a self, slots: &[u8]) -> impl Iterator<Item = (&'a Node, usize)> {
        let mut child = self;
        slots.iter().map(move |&slot| {
            let node = child.node();
            child = &node.children[usize::from(slot)];
            (node, usize::from(slot))
        })
    }
}
