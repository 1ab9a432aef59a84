//! Moving a table to a new lexicon, for one of two reasons.
//!
//! Removals leave behind tokens and codebooks that no row uses. Counting references to tokens would
//! cost every write a cache miss, so the table waits until there have been enough removals. And
//! as a table grows, it may turn out that its frequent tokens were not the first to be seen, and so
//! have long ids.
//!
//! Either way, it starts a lexicon with only its most frequent tokens, and each later write pays
//! for a few rows to be packed anew with it, from the first bucket to the last. That also refills
//! the buckets that removals had thinned.

use super::census::Census;
use super::editor::Editor;
use super::ledger::Ledger;
use super::node::{Child, Link};
use crate::packed::bucket::Packing;
use crate::packed::lexicon::Lexicon;

/// A renewal starts after one removal for this many of the entries that are left.
const ENTRIES_PER_REMOVAL: u64 = 3;
/// The ids are first checked at this many entries, and again whenever the table has grown so many
/// times.
const FIRST_CENSUS: u64 = 1 << 17;
const GROWTH_PER_CENSUS: u64 = 8;
/// New ids are worth packing every row anew if they would save a byte on this share of them.
const LEAST_PERCENT_SHORTER: u64 = 4;
/// With this many rows moved for each change, a table spends little of its time with two lexicons.
const ROWS_PER_CHANGE: usize = 32;
/// No write moves more rows than this, which takes a few milliseconds.
const MOST_ROWS_AT_ONCE: usize = 1 << 15;
/// Buckets are packed this many together, since the last that comes out is only partly full.
const BUCKETS_PER_STEP: usize = 16;

impl Ledger {
    #[inline(always)]
    fn has_shed_enough(&self) -> bool {
        self.renewal.removed * ENTRIES_PER_REMOVAL > self.tally.entries
    }

    #[inline(always)]
    fn has_grown_enough(&self) -> bool {
        self.tally.entries >= FIRST_CENSUS.max(self.renewal.entries_at_census * GROWTH_PER_CENSUS)
    }
}

impl Editor<'_> {
    /// Starts a renewal or takes it further, in proportion to the changes made so far.
    #[inline(always)]
    pub(super) fn keep_lexicon_fresh(&mut self) {
        let ledger = &self.ledger;
        if ledger.renewal.from.is_some() || ledger.has_shed_enough() || ledger.has_grown_enough() {
            self.renew();
        }
    }

    /// Starts a renewal or takes one step of it, however much has changed. True if it goes on.
    pub fn renew_a_little(&mut self) -> bool {
        if self.ledger.renewal.from.is_some() || self.start_if_due() {
            self.move_some();
        }
        self.ledger.renewal.from.is_some() || self.ledger.has_shed_enough()
    }

    /// Keeps every token's id as it is while the table only grows, until [`Self::release_ids`].
    /// Returns the lexicon.
    pub fn hold_ids(&mut self) -> &mut Lexicon {
        self.ledger.renewal.entries_at_census = u64::MAX / GROWTH_PER_CENSUS;
        self.ledger.lexicons.current_mut()
    }

    pub fn release_ids(&mut self) {
        self.ledger.renewal.entries_at_census = self.ledger.tally.entries;
    }

    fn renew(&mut self) {
        let renewal = &mut self.ledger.renewal;
        renewal.owed_rows += (self.changes * ROWS_PER_CHANGE) as isize;
        let mut allowed = MOST_ROWS_AT_ONCE;
        while self.ledger.renewal.from.is_some() || self.start_if_due() {
            // A lone bucket does not wait, so that a table which has been emptied keeps nothing.
            let is_lone = matches!(self.root.link, Link::Bucket(_));
            if !is_lone && (self.ledger.renewal.owed_rows <= 0 || allowed == 0) {
                return;
            }
            let rows = self.move_some();
            self.ledger.renewal.owed_rows -= rows as isize;
            allowed = allowed.saturating_sub(rows);
        }
        self.ledger.renewal.owed_rows = 0;
    }

    fn start_if_due(&mut self) -> bool {
        let has_shed = self.ledger.has_shed_enough();
        if !has_shed && !self.ledger.has_grown_enough() {
            return false;
        }
        let (renewal, lexicons) = (&mut self.ledger.renewal, &mut self.ledger.lexicons);
        renewal.entries_at_census = self.ledger.tally.entries;
        if lexicons.current().is_empty() {
            renewal.removed = 0;
            return false;
        }
        let census = Census::take(self.root);
        if !has_shed && !is_worth_new_ids(&census, self.ledger.tally.entries, lexicons.current()) {
            return false;
        }
        renewal.removed = 0;
        let successor = lexicons
            .current()
            .successor(self.ledger.footprint.bytes, &census.frequent);
        lexicons.current ^= 1;
        *lexicons.current_mut() = successor;
        renewal.from = Some(Vec::new());
        true
    }

    /// Packs the next few buckets anew, and returns how many rows they had.
    fn move_some(&mut self) -> usize {
        let from = self.ledger.renewal.from.take().unwrap_or_default();
        let (path, _) = self.root.locate(&from);
        let siblings = self.root.siblings_from(&path);
        // A few stragglers at the end of a node are taken along.
        let count = if siblings.len() < BUCKETS_PER_STEP * 3 / 2 {
            siblings.len()
        } else {
            BUCKETS_PER_STEP
        };
        let rows = siblings[..count]
            .iter()
            .map(Child::bucket)
            .map(|bucket| bucket.rows())
            .sum();
        let mut last = path.to_vec();
        if let Some(slot) = last.last_mut() {
            *slot += count as u8 - 1;
        }
        let next = self.root.separator_after(&last);
        self.ledger.renewal.from = next.map(|(node, index)| node.separators.get(index));
        self.repack(&path, count, Packing::NewEntries);
        if self.ledger.renewal.from.is_none() {
            let lexicons = &mut self.ledger.lexicons;
            let retired =
                std::mem::take::<Lexicon>(&mut lexicons.by_generation[lexicons.current ^ 1]);
            self.ledger.footprint.copied +=
                retired.vocabulary().copied_bytes + retired.shared_bytes() as u64;
        }
        rows
    }
}

fn is_worth_new_ids(census: &Census, entries: u64, lexicon: &Lexicon) -> bool {
    // If writes stop half-way, the table is left with both lexicons. In a small table that is
    // unlikely. In a larger one, the saving must be worth the risk.
    let saved_bytes = entries * census.percent_shorter / 100;
    census.percent_shorter >= LEAST_PERCENT_SHORTER
        && (entries < 2 * FIRST_CENSUS || 4 * saved_bytes >= lexicon.heap_bytes() as u64)
}
