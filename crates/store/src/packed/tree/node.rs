//! The tree's nodes, and what a node knows of each child.

use triomphe::Arc;

pub use super::separators::MAX_CHILDREN;
use super::separators::Separators;
use crate::Tokens;
use crate::packed::allocation::{class_above, heap_bytes};
use crate::packed::bucket::{Bucket, Format, Room};
use crate::packed::record::{Codec, NEVER, Rank, Record};

pub const MIN_CHILDREN: usize = MAX_CHILDREN / 4;

/// A node's children are all nodes or all buckets, and every bucket is equally far from the root.
#[derive(Clone)]
pub struct Node {
    pub separators: Separators,
    pub children: Vec<Child>,
}

#[derive(Clone)]
pub struct Child {
    pub link: Link,
    pub bounds: Bounds,
}

#[derive(Clone)]
pub enum Link {
    Bucket(Bucket),
    Node(Arc<Node>),
}

/// What is known of all the entries under a child, so that a search can pass it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// The rank of the highest value. It is exact, so that a search can also pass by ties.
    pub highest: Rank,
    /// No entry has a deadline before this one. It may be too early, which expiry corrects.
    pub earliest: u64,
}

/// What the tree's nodes and buckets take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint {
    pub bytes: usize,
    pub buckets: usize,
    /// How many of those have token rows of characters, and of words.
    token_buckets: [usize; 2],
    /// About how many of the bytes a compaction would save.
    pub waste: usize,
    /// How many bytes writes have ever had to copy, because a snapshot shared them.
    pub copied: u64,
}

impl Footprint {
    #[inline(always)]
    pub fn add_bucket(&mut self, room: Room) {
        self.buckets += 1;
        if let Format::Tokens(tokens) = room.format {
            self.token_buckets[tokens as usize] += 1;
        }
        self.bytes += room.bytes;
        self.waste += room.waste;
    }

    #[inline(always)]
    pub fn remove_bucket(&mut self, room: Room) {
        self.buckets -= 1;
        if let Format::Tokens(tokens) = room.format {
            self.token_buckets[tokens as usize] -= 1;
        }
        self.bytes -= room.bytes;
        self.waste -= room.waste;
    }

    /// The tokens that most buckets have rows of, if there are such.
    #[inline(always)]
    pub fn usual_tokens(&self) -> Option<Tokens> {
        let are_usual = |&tokens: &Tokens| 2 * self.token_buckets[tokens as usize] > self.buckets;
        [Tokens::Chars, Tokens::Words].into_iter().find(are_usual)
    }

    pub fn add_node(&mut self, node: &Node) {
        self.bytes += node.heap_bytes();
    }

    pub fn remove_node(&mut self, node: &Node) {
        self.bytes -= node.heap_bytes();
    }
}

impl Bounds {
    /// Those of no entries.
    pub const NONE: Self = Self {
        highest: 0,
        earliest: NEVER,
    };

    #[inline(always)]
    pub fn of_record(record: Record, codec: Codec) -> Self {
        Self {
            highest: codec.rank(record.value),
            earliest: record.deadline,
        }
    }

    pub fn of_bucket(bucket: &Bucket, codec: Codec) -> Self {
        let mut bounds = Self::NONE;
        bucket.for_each_record(|record| bounds = bounds.with(Self::of_record(record, codec)));
        bounds
    }

    pub fn of_children(children: &[Child]) -> Self {
        (children.iter()).fold(Self::NONE, |bounds, child| bounds.with(child.bounds))
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self {
            highest: self.highest.max(other.highest),
            earliest: self.earliest.min(other.earliest),
        }
    }
}

impl Node {
    /// What the node and its lists take, without its children.
    pub fn heap_bytes(&self) -> usize {
        class_above(size_of::<Self>() + 8)
            + self.separators.heap_bytes()
            + heap_bytes(&self.children)
    }

    /// The node for writing, copied first if a snapshot shares it. The copy shares the children.
    #[inline(always)]
    pub fn unshare<'a>(node: &'a mut Arc<Self>, footprint: &mut Footprint) -> &'a mut Self {
        if !node.is_unique() {
            Self::copy(node, footprint);
        }
        Arc::get_mut(node).expect("only this table can reach the node now")
    }

    #[cold]
    fn copy(node: &mut Arc<Self>, footprint: &mut Footprint) {
        // The copy's lists have no room to spare, so it may be smaller.
        footprint.copied += node.heap_bytes() as u64;
        footprint.remove_node(node);
        *node = Arc::new(Self::clone(node));
        footprint.add_node(node);
    }
}

impl Child {
    pub fn of_bucket(bucket: Bucket, codec: Codec) -> Self {
        Self {
            bounds: Bounds::of_bucket(&bucket, codec),
            link: Link::Bucket(bucket),
        }
    }

    pub fn of_node(node: Node) -> Self {
        Self {
            bounds: Bounds::of_children(&node.children),
            link: Link::Node(Arc::new(node)),
        }
    }

    /// What the bucket or the node itself takes.
    pub fn heap_bytes(&self) -> usize {
        match &self.link {
            Link::Bucket(bucket) => bucket.heap_bytes(),
            Link::Node(node) => node.heap_bytes(),
        }
    }

    /// The node of a child that is known to be one.
    #[inline(always)]
    pub fn node(&self) -> &Node {
        match &self.link {
            Link::Node(node) => node,
            Link::Bucket(_) => unreachable!("{LEVELS}"),
        }
    }

    #[inline(always)]
    pub fn node_mut(&mut self, footprint: &mut Footprint) -> &mut Node {
        match &mut self.link {
            Link::Node(node) => Node::unshare(node, footprint),
            Link::Bucket(_) => unreachable!("{LEVELS}"),
        }
    }

    /// The bucket of a child that is known to be one.
    #[inline(always)]
    pub fn bucket(&self) -> &Bucket {
        match &self.link {
            Link::Bucket(bucket) => bucket,
            Link::Node(_) => unreachable!("{LEVELS}"),
        }
    }

    #[inline(always)]
    pub fn bucket_mut(&mut self) -> &mut Bucket {
        match &mut self.link {
            Link::Bucket(bucket) => bucket,
            Link::Node(_) => unreachable!("{LEVELS}"),
        }
    }
}

const LEVELS: &str = "every bucket is equally far from the root";
