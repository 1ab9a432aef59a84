//! Reading the grams of running text. [`super::stretch`] says why that takes few searches.

use super::Tree;
use super::group::{Fetcher, Group};
use super::recent::RecentGrams;
use super::stretch::{Stretch, TextIds, gram_of, orders_elsewhere};
use crate::Tokens;
use crate::language::Texts;
use crate::limits::MAX_ORDER;
use crate::packed::bucket::{GROUP, TokenIds};
use crate::packed::vector::{Scans, prefetch_one, with_scans};

/// How many tokens' grams are fetched together. Their records are still in the cache when they are
/// read, which those of a whole call would not be.
const BLOCK_TOKENS: usize = 2 * GROUP;

/// One bit for each order, the lowest for order 1.
type Orders = u16;
const _: () = assert!(MAX_ORDER <= Orders::BITS as usize);

/// The records of the grams of some texts, fetched as they are asked for.
pub struct TextRecords<'a> {
    tree: &'a Tree,
    texts: &'a Texts,
    now: u64,
    max_order: usize,
    ids: TextIds,
    /// For each first token, the values of the live grams of each order.
    values: Vec<Option<&'a [u8]>>,
    /// For each first token, which of those have been fetched.
    fetched: Vec<Orders>,
    /// All the grams that start before this token have been.
    completed: usize,
    recent: RecentGrams,
    grams: Group<'a>,
}

impl<'a> TextRecords<'a> {
    /// Nothing is fetched yet. The texts must have been split into these tokens.
    pub fn new(
        tree: &'a Tree,
        texts: &'a Texts,
        tokens: Tokens,
        max_order: usize,
        now: u64,
    ) -> Self {
        Self {
            tree,
            texts,
            now,
            max_order,
            ids: TextIds::new(texts, tokens, tree.lexicons()),
            values: vec![None; texts.len() * max_order],
            fetched: vec![0; texts.len()],
            completed: 0,
            recent: RecentGrams::default(),
            grams: Group::new(),
        }
    }

    /// The record of the gram of `order` tokens that ends with token `last`, once it is fetched.
    #[inline(always)]
    pub fn record(&self, last: usize, order: usize) -> Option<&'a [u8]> {
        let first = last + 1 - order;
        debug_assert!(self.is_fetched((first, order)));
        self.values[first * self.max_order + order - 1]
    }

    #[inline(always)]
    fn is_fetched(&self, (first, order): Stretch) -> bool {
        self.fetched[first] >> (order - 1) & 1 == 1
    }

    /// Fetches every gram that starts at token `first` or before, and perhaps some more.
    #[inline(always)]
    pub fn fetch_through(&mut self, first: usize) {
        while self.completed <= first {
            self.complete_block();
        }
    }

    /// Fetches every gram that starts at the next few tokens.
    ///
    /// A gram needs a second descent if its continuations fill more than one bucket. Those are the
    /// commonest grams, so most can be copied from an earlier place in the texts.
    fn complete_block(&mut self) {
        let block = self.completed..self.texts.len().min(self.completed + BLOCK_TOKENS);
        self.completed = block.end;
        let longest = |first| (first, self.texts.longest_from(first, self.max_order));
        let mut wanted: Vec<Stretch> = block.map(longest).collect();
        let mut repeats = Vec::with_capacity(wanted.len());
        while !wanted.is_empty() {
            self.fetch(wanted.iter().copied());
            wanted.retain_mut(|(first, order)| {
                let missing = !self.fetched[*first] & orders_up_to(*order);
                *order = (Orders::BITS - missing.leading_zeros()) as usize;
                if missing == 0 {
                    return false;
                }
                let ids = self.ids.of_generation(self.tree.lexicons().current);
                let earlier = self.recent.find(ids, (*first, *order));
                repeats.extend(earlier.map(|earlier| (*order, *first, earlier)));
                earlier.is_none()
            });
        }
        // The earlier gram's prefixes may be repeats themselves, so the shortest are copied first.
        for order in 1..self.max_order {
            for &(_, first, earlier) in repeats.iter().filter(|repeat| repeat.0 == order) {
                let [to, from] = [first, earlier].map(|first| first * self.max_order);
                (0..order).for_each(|index| self.values[to + index] = self.values[from + index]);
                self.fetched[first] |= orders_up_to(order);
            }
        }
    }

    /// Fetches these grams, and with each those of its prefixes that the same search finds.
    pub fn fetch(&mut self, wanted: impl Iterator<Item = Stretch>) {
        let (mut group, mut len) = ([(0, 0); GROUP], 0);
        for stretch in wanted {
            group[len] = stretch;
            len += usize::from(!self.is_fetched(stretch));
            if len == GROUP {
                self.fetch_group(&group);
                len = 0;
            }
        }
        if len > 0 {
            self.fetch_group(&group[..len]);
        }
    }

    fn fetch_group(&mut self, group: &[Stretch]) {
        with_scans!(|scans| self.fetch_group_with(scans, group));
    }

    #[inline(always)]
    fn fetch_group_with(&mut self, scans: impl Scans, group: &[Stretch]) {
        let (root, lexicons, grams) = (&self.tree.root, self.tree.lexicons(), &mut self.grams);
        grams.fill(group.iter().map(|&stretch| gram_of(self.texts, stretch)));
        let (paths, buckets) = root.locate_group(grams);
        let fetcher = Fetcher::start(&buckets);
        for (lane, (&(first, order), gram)) in group.iter().zip(grams.iter()).enumerate() {
            fetcher.reach(lane);
            if lexicons.are_of_frozen_model {
                buckets[(lane + 2) % GROUP].prefetch_wide_lens();
            }
            let (bucket, mut records) = (buckets[lane], [None; MAX_ORDER]);
            let elsewhere = if let Some(ids) = self.ids.in_bucket(bucket, (first, order)) {
                let elsewhere =
                    orders_elsewhere(root, &paths[lane], gram, self.texts, (first, order));
                bucket.get_prefixes(scans, (gram, ids), elsewhere, &mut records);
                elsewhere
            } else {
                // Here each prefix would take a search of its own, and may never be asked for.
                records[order - 1] = bucket.find(lexicons, gram, &mut TokenIds::default()).1;
                order - 1
            };
            let values = &mut self.values[first * self.max_order..][elsewhere..order];
            for (value, record) in values.iter_mut().zip(&records[elsewhere..]) {
                *value = record
                    .filter(|record| record.is_live(self.now))
                    .map(|record| record.value)
                    .inspect(|value| prefetch_one(value.as_ptr()));
            }
            self.fetched[first] |= orders_up_to(order) & !orders_up_to(elsewhere);
        }
    }
}

#[inline(always)]
fn orders_up_to(order: usize) -> Orders {
    ((1u32 << order) - 1) as Orders
}
