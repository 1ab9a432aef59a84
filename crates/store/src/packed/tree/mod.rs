//! The B+ tree of buckets: an ordered map from grams to records.
//!
//! Nodes and buckets are shared by reference count, and a write copies those on its way that are
//! shared. So a clone of the tree costs nothing, and never sees a later write.

#[cfg(test)]
mod audit;
mod best;
mod change;
mod compaction;
mod count;
mod defragment;
mod editor;
mod expiry;
mod group;
mod ledger;
mod merge;
mod node;
mod path;
mod prefixes;
mod recent;
mod reshape;
mod separators;
mod stretch;
mod text_records;

use std::borrow::Cow;
use std::ops::ControlFlow;

use triomphe::Arc;

#[cfg(test)]
pub use audit::Findings;
pub use best::{Filter, Search};
pub use compaction::{Cause, Pressure};
pub use editor::{Change, Editor};
pub use text_records::TextRecords;

use super::allocation::class_above;
use super::bucket::{Bucket, GROUP, TokenIds};
use super::lexicon::Lexicons;
use super::record::{Codec, NEVER, Record};
use super::tally::Tally;
use super::vector::with_scans;
use crate::Schema;
use crate::bytes::Padded;
use crate::statistics::Totals;
use group::Group;
use ledger::Ledger;
use node::{Bounds, Child, Link};

/// A table of up to this many entries keeps no ledger, which would be larger than they are. Its
/// totals are counted when they are asked for.
const FEW_ENTRIES: usize = 16;

#[derive(Clone)]
pub struct Tree {
    /// A bucket, until that first splits.
    root: Child,
    ledger: Option<Arc<Ledger>>,
    pub schema: Schema,
}

impl Tree {
    pub fn new(schema: Schema) -> Self {
        let root = Child {
            link: Link::Bucket(Bucket::default()),
            bounds: Bounds::NONE,
        };
        Self {
            root,
            ledger: None,
            schema,
        }
    }

    #[inline(always)]
    pub fn codec(&self) -> Codec {
        Codec::of(&self.schema)
    }

    #[inline(always)]
    pub fn lexicons(&self) -> &Lexicons {
        static NOTHING_LEARNT: Lexicons = Lexicons::EMPTY;
        (self.ledger.as_ref()).map_or(&NOTHING_LEARNT, |ledger| &ledger.lexicons)
    }

    /// The only bucket of a table that has no ledger.
    fn lone_bucket(&self) -> &Bucket {
        self.root.locate(&[]).1
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        match &self.ledger {
            Some(ledger) => ledger.tally.entries,
            None => self.lone_bucket().rows() as u64,
        }
    }

    #[inline(always)]
    pub fn tally(&self) -> Cow<'_, Tally> {
        match &self.ledger {
            Some(ledger) => Cow::Borrowed(&ledger.tally),
            None => Cow::Owned(Ledger::of(&self.schema, self.lone_bucket()).tally),
        }
    }

    /// Memory in use outside the tree's own struct, with the allocator's rounding.
    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        match &self.ledger {
            Some(ledger) => class_above(size_of::<Ledger>() + 8) + ledger.heap_bytes(),
            None => self.lone_bucket().heap_bytes(),
        }
    }

    pub fn buckets(&self) -> usize {
        (self.ledger.as_ref()).map_or(1, |ledger| ledger.footprint.buckets)
    }

    #[inline(always)]
    pub fn copied_bytes(&self) -> u64 {
        let ledger = self.ledger.as_ref();
        ledger.map_or(0, |ledger| {
            ledger.footprint.copied + ledger.lexicons.copied_bytes()
        })
    }

    /// A time no later than the first deadline; `None` if no entry has one.
    #[inline(always)]
    pub fn earliest_deadline(&self) -> Option<u64> {
        let earliest = Some(self.root.bounds.earliest).filter(|&earliest| earliest != NEVER);
        earliest.filter(|_| (self.ledger.as_ref()).is_none_or(|ledger| ledger.tally.expiring > 0))
    }

    pub fn model_totals(&self) -> Option<&Totals> {
        self.ledger.as_ref()?.model_totals.as_deref()
    }

    pub fn model_totals_mut(&mut self) -> &mut Totals {
        self.editor().ledger.model_totals.get_or_insert_default()
    }

    #[inline(always)]
    pub fn cause_to_compact(&self, pressure: Pressure) -> Option<Cause> {
        self.ledger.as_ref()?.cause_to_compact(pressure)
    }

    #[inline(always)]
    pub fn is_compacting(&self) -> bool {
        (self.ledger.as_ref()).is_some_and(|ledger| ledger.compaction.is_some())
    }

    pub fn waste(&self) -> usize {
        self.ledger.as_ref().map_or(0, |ledger| ledger.waste())
    }

    pub fn changes(&self) -> u64 {
        self.ledger.as_ref().map_or(0, |ledger| ledger.wear.changes)
    }

    #[inline(always)]
    pub fn edit<T>(&mut self, changes: impl FnOnce(&mut Editor) -> T) -> T {
        let mut editor = self.editor();
        let outcome = changes(&mut editor);
        if editor.ledger.tally.entries <= FEW_ENTRIES as u64 {
            self.drop_ledger_if_idle();
        }
        outcome
    }

    #[inline(always)]
    fn editor(&mut self) -> Editor<'_> {
        if self.ledger.is_none() {
            self.ledger = Some(Arc::new(Ledger::of(&self.schema, self.lone_bucket())));
        }
        let ledger = self.ledger.as_mut().expect("there is one now");
        Editor::new(
            &mut self.root,
            Ledger::unshare(ledger),
            Codec::of(&self.schema),
        )
    }

    fn drop_ledger_if_idle(&mut self) {
        if (self.ledger.as_ref()).is_some_and(|ledger| ledger.has_been_emptied()) {
            // No row needs the lexicon, so this need not wait for a compaction.
            *self = Self::new(self.schema);
        }
        if let (Link::Bucket(bucket), Some(ledger)) = (&self.root.link, &self.ledger)
            && ledger.follows_from(bucket)
        {
            // Without a tally, only the bound says whether any entry has a deadline.
            if self.root.bounds.earliest != NEVER {
                self.root.bounds = Bounds::of_bucket(bucket, self.codec());
            }
            self.ledger = None;
        }
    }

    pub fn get(&self, gram: &[u8]) -> Option<Record<'_>> {
        let gram = Padded::new(gram);
        let (_, bucket) = self.root.locate_padded(&gram);
        let mut ids =
            (self.ledger.as_ref()).map_or_else(TokenIds::default, |of| of.likely_ids(&gram));
        bucket.find(self.lexicons(), &gram, &mut ids).1
    }

    /// Looks every gram up, in order.
    #[inline]
    pub fn get_each<'a>(
        &'a self,
        grams: &[&[u8]],
        mut each: impl FnMut(usize, Option<Record<'a>>),
    ) {
        let (lexicons, mut group) = (self.lexicons(), Group::new());
        let mut ids = [TokenIds::default(); GROUP];
        for (number, grams) in grams.chunks(GROUP).enumerate() {
            group.fill(grams.iter().copied());
            let (_, buckets, fetcher) = self.root.locate_with_ids(lexicons, &group, &mut ids);
            with_scans!(|scans| for (lane, gram) in grams.iter().enumerate() {
                fetcher.reach(lane);
                let (_, record) = buckets[lane].search(scans, lexicons, gram, &ids[lane]);
                each(number * GROUP + lane, record);
            });
        }
    }

    /// Hands over the entries from `from` on, in order, until `each` breaks.
    #[inline]
    pub fn scan<'a, B>(
        &'a self,
        from: &[u8],
        mut each: impl FnMut(&[u8], Record<'a>) -> ControlFlow<B>,
    ) -> Option<B> {
        let (mut gram, mut has_begun) = (Vec::with_capacity(64), from.is_empty());
        for bucket in self.buckets_from(from) {
            bucket.prefetch_tokens(self.lexicons());
            let flow = bucket.read(
                self.lexicons(),
                &mut gram,
                &mut (),
                |(), _| true,
                |(), gram, record| {
                    has_begun = has_begun || gram >= from;
                    if has_begun {
                        each(gram, record)
                    } else {
                        ControlFlow::Continue(())
                    }
                },
            );
            if let ControlFlow::Break(outcome) = flow {
                return Some(outcome);
            }
        }
        None
    }

    /// The buckets in order, from the one that `gram` belongs to. Each is fetched ahead of its turn.
    pub fn buckets_from(&self, gram: &[u8]) -> impl Iterator<Item = &Bucket> {
        let (mut path, first) = self.root.locate(gram);
        std::iter::successors(Some(first), move |_| {
            self.root.advance(&mut path).inspect(|next| next.prefetch())
        })
    }
}
