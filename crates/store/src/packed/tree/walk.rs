//! Reading and counting the grams of running text.
//!
//! The grams that start at one token are prefixes of one another, and so mostly lie in one bucket.
//! The tree is descended for the longest, and one search there finds them all, but for those short
//! enough to sort before the bucket. For these it is descended again. Each token of the text is
//! looked up in the vocabulary once, however many grams it is in.

use super::Tree;
use super::editor::{Change, Editor, Moved};
use super::ledger::Ledger;
use super::node::Child;
use super::path::{GROUP, Path};
use super::recent::RecentGrams;
use crate::language::Texts;
use crate::limits::MAX_ORDER;
use crate::packed::bucket::{MAX_DEPTH, Refusal, TokenIds};
use crate::packed::lexicon::{Lexicons, Lookups, TokenId, UNKNOWN};
use crate::packed::record::{NEVER, Record, count_of, rank_of, write_value};
use crate::packed::vector::prefetch_one;
use crate::{Tokens, Value};

/// How many grams ahead of its search a bucket is fetched.
const LOOKAHEAD: usize = 4;

/// How many tokens' grams are fetched together. Their records are still in the cache when they are
/// read, which those of a whole call would not be.
const BLOCK_TOKENS: usize = 2 * GROUP;

const TOKENS_AT_ONCE: usize = 128;

/// A gram of the texts: its first token, and how many it has.
pub type Stretch = (usize, usize);

/// One bit for each order, the lowest for order 1.
type Orders = u16;
const _: () = assert!(MAX_ORDER <= Orders::BITS as usize);

/// The records of the grams of some texts, fetched as they are asked for.
pub struct Walk<'a> {
    tree: &'a Tree,
    texts: &'a Texts,
    tokens: Tokens,
    now: u64,
    max_order: usize,
    ids: Vec<TokenId>,
    /// For each first token, the values of the live grams of each order.
    values: Vec<Option<&'a [u8]>>,
    /// For each first token, which of those have been fetched.
    fetched: Vec<Orders>,
    /// All the grams that start before this token have been.
    completed: usize,
    recent: RecentGrams,
}

impl<'a> Walk<'a> {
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
            tokens,
            now,
            max_order,
            ids: ids_of(texts, tree.lexicons()),
            values: vec![None; texts.len() * max_order],
            fetched: vec![0; texts.len()],
            completed: 0,
            recent: RecentGrams::default(),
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
                let earlier = self.recent.find(&self.ids, (*first, *order));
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
        let (root, lexicons) = (&self.tree.root, self.tree.lexicons());
        let grams = &grams_of(self.texts, group)[..group.len()];
        let (paths, buckets) = root.locate_group(grams);
        (buckets.iter().take(LOOKAHEAD.min(group.len()))).for_each(|bucket| bucket.prefetch());
        for (lane, &(first, order)) in group.iter().enumerate() {
            if lane + LOOKAHEAD < group.len() {
                buckets[lane + LOOKAHEAD].prefetch();
            }
            let (bucket, mut records) = (buckets[lane], [None; MAX_ORDER]);
            let elsewhere = if bucket.takes_ids(lexicons, self.tokens) {
                let elsewhere = orders_elsewhere(root, &paths[lane], self.texts, (first, order));
                bucket.get_prefixes(&self.ids[first..first + order], elsewhere, &mut records);
                elsewhere
            } else {
                // Here each prefix would take a search of its own, and may never be asked for.
                records[order - 1] = bucket.get(lexicons, grams[lane]);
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

impl Editor<'_> {
    /// Adds 1 to every gram of the texts up to `max_order`, as often as it occurs. The texts must
    /// have been split into these tokens, and no count may overflow.
    pub fn count_text(&mut self, texts: &Texts, tokens: Tokens, max_order: usize) {
        let mut ids = ids_of(texts, &self.ledger.lexicons);
        let mut wanted = longest_stretches(texts, max_order);
        while !wanted.is_empty() {
            for group in wanted.chunks_mut(GROUP) {
                let grams = &grams_of(texts, group)[..group.len()];
                let (paths, buckets) = self.root.locate_group(grams);
                buckets[..grams.len()]
                    .iter()
                    .for_each(|bucket| bucket.prefetch());
                self.edit_group(grams, paths, |editor, lane, path| {
                    let (first, order) = &mut group[lane];
                    let elsewhere = orders_elsewhere(editor.root, path, texts, (*first, *order));
                    let (lexicons, bucket) =
                        (&editor.ledger.lexicons, editor.root.at(path).bucket());
                    if *order <= MAX_DEPTH && bucket.takes_ids(lexicons, tokens) {
                        let ids = &mut ids[*first..*first + *order];
                        refresh(ids, texts, *first, lexicons);
                        if let Ok(moved) = editor.count_prefixes(path, grams[lane], ids, elsewhere)
                        {
                            *order = elsewhere;
                            return moved;
                        }
                    }
                    // The shortest goes first, so that each new byte row has only a short tail.
                    let mut moved = None;
                    for order in elsewhere + 1..=std::mem::replace(order, elsewhere) {
                        let gram = gram_of(texts, (*first, order));
                        if moved.is_none() {
                            moved =
                                editor.edit_spelled(path, gram, &mut TokenIds::default(), add_one);
                        } else {
                            editor.edit(gram, add_one);
                            moved = Some(Moved(0));
                        }
                    }
                    moved
                });
            }
            wanted.retain(|&(_, order)| order > 0);
        }
    }

    /// Counts a gram, and its prefixes of more than `least` tokens, in the token rows at `path`.
    #[inline(always)]
    fn count_prefixes(
        &mut self,
        path: &Path,
        gram: &[u8],
        ids: &[TokenId],
        least: usize,
    ) -> Result<Option<Moved>, Refusal> {
        let Ledger {
            tally,
            footprint,
            lexicons,
            ..
        } = &mut *self.ledger;
        let child = self.root.at_mut(path, footprint);
        let (mut bounds, old_bounds, bucket) = (child.bounds, child.bounds, child.bucket_mut());
        footprint.copied += bucket.0.unshare() as u64;
        let old_bytes = bucket.heap_bytes();
        bucket.count_prefixes(lexicons, gram, ids, least, |order, old| {
            tally.count(order, old);
            bounds.highest = bounds
                .highest
                .max(rank_of(Value::Int(old.unwrap_or(0) + 1)));
        })?;
        footprint.bytes = footprint.bytes + bucket.heap_bytes() - old_bytes;
        self.changes += ids.len() - least;
        let is_overfull = bucket.is_overfull();
        if bounds != old_bounds {
            self.root.widen_bounds(path, bounds, footprint);
        }
        Ok(is_overfull.then(|| self.split(path)))
    }
}

fn add_one(old: Option<Record>, buffer: &mut Vec<u8>) -> Change {
    write_value(
        Value::Int(old.map_or(0, |old| count_of(old.value)) + 1),
        buffer,
    );
    Change::Put(old.map_or(NEVER, |old| old.deadline))
}

/// Each token's id in the current vocabulary.
fn ids_of(texts: &Texts, lexicons: &Lexicons) -> Vec<TokenId> {
    let vocabulary = lexicons.current().vocabulary();
    let mut ids = Vec::with_capacity(texts.len());
    for first in (0..texts.len()).step_by(TOKENS_AT_ONCE) {
        let mut lookups = Lookups::with_capacity(TOKENS_AT_ONCE.min(texts.len()));
        for index in first..texts.len().min(first + TOKENS_AT_ONCE) {
            let (joined, span) = texts.token_in_context(index);
            lookups.push(vocabulary, joined, span);
        }
        ids.extend(lookups.finish());
    }
    ids
}

/// Looks the unknown among the tokens from `first` up again, as a write may have added them since.
#[inline(always)]
fn refresh(ids: &mut [TokenId], texts: &Texts, first: usize, lexicons: &Lexicons) {
    for (index, id) in (first..).zip(ids).filter(|(_, id)| **id == UNKNOWN) {
        *id = lexicons.current().vocabulary().id(texts.gram(index, 1));
    }
}

/// The longest gram that starts at each token.
fn longest_stretches(texts: &Texts, max_order: usize) -> Vec<Stretch> {
    let longest = |first| (first, texts.longest_from(first, max_order));
    (0..texts.len()).map(longest).collect()
}

#[inline(always)]
fn gram_of(texts: &Texts, (first, order): Stretch) -> &[u8] {
    texts.gram(first + order - 1, order)
}

#[inline(always)]
fn grams_of<'a>(texts: &'a Texts, group: &[Stretch]) -> [&'a [u8]; GROUP] {
    let mut grams = [&[][..]; GROUP];
    for (gram, &stretch) in grams.iter_mut().zip(group) {
        *gram = gram_of(texts, stretch);
    }
    grams
}

#[inline(always)]
fn orders_up_to(order: usize) -> Orders {
    ((1u32 << order) - 1) as Orders
}

/// How many of a gram's shortest prefixes may lie before the gram's own bucket, which is at `path`.
/// They are those that the separator before the bucket starts with.
#[inline(always)]
fn orders_elsewhere(root: &Child, path: &Path, texts: &Texts, (first, order): Stretch) -> usize {
    let Some((node, index)) = root.separator_before(path).filter(|_| order > 1) else {
        return 0;
    };
    let shared = node
        .separators
        .shared_with(index, gram_of(texts, (first, order)));
    (1..order)
        .filter(|&shorter| gram_of(texts, (first, shorter)).len() <= shared)
        .count()
}
