//! Finding the highest values without visiting the rest.
//!
//! Every child in the tree knows the highest value under it. The search always opens the child
//! with the highest, and stops when even that could not get into the ranking.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use super::Tree;
use super::node::{Child, Link, Node};
use super::path::Path;
use crate::bytes::{Padded, after_prefix, common_prefix};
use crate::packed::record::{Rank, Record};
use crate::{Tokens, Value};

/// What opening a child, and ranking an entry, cost in rows read.
const EFFORT_TO_OPEN: u64 = 64;
const EFFORT_TO_RANK: u64 = 24;

/// Which grams a search is among.
pub trait Filter {
    fn admits(&self, gram: &[u8]) -> bool;
    /// False only if no gram that starts with `start` is admitted.
    fn may_admit_longer(&self, start: &[u8]) -> bool;
    /// Tokens that every admitted gram has, each with its place, counting from 0.
    fn fixed_tokens(&self) -> impl Iterator<Item = (Tokens, usize, &[u8])>;
}

pub struct Search<'a, F> {
    pub count: usize,
    /// Every gram sought starts with this.
    pub prefix: &'a [u8],
    pub filter: F,
    /// No entry of a lower rank is wanted.
    pub floor: Rank,
    pub now: u64,
    /// About how many rows may be read.
    pub effort: u64,
}

/// An entry that may get into the ranking. Better ones sort first.
type Candidate<'a> = (Reverse<Rank>, Vec<u8>, &'a [u8]);

/// The best entries so far, in no order, and some that have been overtaken since the last cut.
struct Leaders<'a> {
    candidates: Vec<Candidate<'a>>,
    count: usize,
    /// Whether there has been a cut. The worst entry that it kept is then at `count - 1`.
    is_cut: bool,
    /// The least rank that can still get in.
    floor: Rank,
}

impl<'a> Leaders<'a> {
    /// False only if no entry of this rank gets in whose gram is at least `gram`.
    #[inline(always)]
    fn would_take(&self, rank: Rank, gram: &[u8]) -> bool {
        rank > self.floor
            || (rank == self.floor
                && (!self.is_cut || gram < &self.candidates[self.count - 1].1[..]))
    }

    fn take(&mut self, rank: Rank, gram: &[u8], value: &'a [u8]) {
        self.candidates.push((Reverse(rank), gram.to_vec(), value));
        // Cutting only now and then costs a constant time for each entry, unlike a heap.
        let spare = if self.is_cut { self.count / 4 } else { 0 };
        if self.candidates.len() - spare >= self.count {
            self.floor = self.candidates.select_nth_unstable(self.count - 1).1.0.0;
            self.candidates.truncate(self.count);
            self.is_cut = true;
        }
    }
}

impl Tree {
    /// The highest live numbers, highest first and ties in byte order. `None` if the effort ran out.
    pub fn best(&self, search: &Search<impl Filter>) -> Option<Vec<(Vec<u8>, Value<'static>)>> {
        debug_assert!(search.count > 0);
        let (codec, lexicons, filter) = (self.codec(), self.lexicons(), &search.filter);
        let end = after_prefix(search.prefix);
        let mut leaders = Leaders {
            candidates: Vec::new(),
            is_cut: false,
            count: search.count,
            floor: search.floor,
        };
        // Of children with the same bound the first is opened first, as its grams win the ties.
        let mut unopened = BinaryHeap::from([(self.root.bounds.highest, Reverse(Path::default()))]);
        let (mut lower, mut upper, mut gram) = (Vec::new(), Vec::new(), Vec::new());
        let mut spent = 0;
        while let Some((highest, Reverse(path))) = unopened.pop() {
            spell(self.root.separator_before(&path), &mut lower);
            if !leaders.would_take(highest, &lower) {
                break;
            }
            spent += EFFORT_TO_OPEN;
            if spent > search.effort {
                return None;
            }
            // Every gram between two separators starts with what those have in common.
            spell(self.root.separator_after(&path), &mut upper);
            if !filter.may_admit_longer(&lower[..common_prefix(&lower, &upper)]) {
                continue;
            }
            match &self.root.at(&path).link {
                Link::Node(node) => {
                    let first = node.separators.child_for(&Padded::new(search.prefix));
                    let last = (end.as_ref()).map_or(node.separators.len(), |end| {
                        node.separators.child_for(&Padded::new(end))
                    });
                    let children = (first..).zip(&node.children[first..=last]);
                    let hopeful =
                        children.filter(|(_, child)| child.bounds.highest >= leaders.floor);
                    unopened.extend(hopeful.map(|(slot, child): (usize, &Child)| {
                        let mut path = path;
                        path.push(slot);
                        (child.bounds.highest, Reverse(path))
                    }));
                }
                Link::Bucket(bucket) => {
                    let mut fixed = filter.fixed_tokens();
                    if !fixed.all(|(tokens, place, token)| {
                        bucket.may_have_token(lexicons, tokens, place, token)
                    }) {
                        continue;
                    }
                    spent += bucket.rows() as u64;
                    let may_lead = |leaders: &Leaders, record: Record| {
                        codec.rank(record.value) >= leaders.floor && record.is_live(search.now)
                    };
                    let _: ControlFlow<()> = bucket.read(
                        lexicons,
                        &mut gram,
                        &mut leaders,
                        may_lead,
                        |leaders, gram, record| {
                            let rank = codec.rank(record.value);
                            spent += 1;
                            if filter.admits(gram)
                                && gram.starts_with(search.prefix)
                                && leaders.would_take(rank, gram)
                            {
                                leaders.take(rank, gram, record.value);
                                spent += EFFORT_TO_RANK;
                            }
                            ControlFlow::Continue(())
                        },
                    );
                }
            }
        }
        leaders.candidates.sort_unstable();
        let ranked = leaders.candidates.into_iter().take(search.count);
        Some(
            ranked
                .filter_map(|(_, gram, value)| Some((gram, codec.number(value)?)))
                .collect(),
        )
    }
}

/// Sets `text` to a node's separator, or to nothing.
fn spell(separator: Option<(&Node, usize)>, text: &mut Vec<u8>) {
    text.clear();
    if let Some((node, index)) = separator {
        node.separators.append(index, text);
    }
}
