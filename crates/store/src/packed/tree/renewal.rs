//! Moving a table to a new lexicon, which is how it sheds the tokens and codebooks that no row
//! uses any more.
//!
//! Only removals leave such things behind. Once there have been enough, the table starts an empty
//! lexicon, and each later write pays for a few rows to be packed anew with it, from the first
//! bucket to the last. That also gives today's frequent tokens the short ids, and refills buckets
//! that the removals had thinned. Counting references to tokens would instead cost every write a
//! cache miss, and every token four bytes.

use super::editor::Editor;
use super::node::{Child, Link};
use crate::packed::bucket::Packing;
use crate::packed::lexicon::Lexicon;

/// A renewal starts after one removal for this many of the entries that are left.
const ENTRIES_PER_REMOVAL: u64 = 3;
/// With this many rows moved for each change, a renewal ends well before the next is due.
const ROWS_PER_CHANGE: usize = 6;
/// No write moves more rows than this, which takes about two milliseconds.
const MOST_ROWS_AT_ONCE: usize = 1 << 15;
/// Buckets are packed this many together, since the last that comes out is only partly full.
const BUCKETS_PER_STEP: usize = 16;

impl Editor<'_> {
    /// Starts a renewal or takes it further, in proportion to the changes made so far.
    #[inline(always)]
    pub(super) fn keep_lexicon_fresh(&mut self) {
        let renewal = &self.ledger.renewal;
        if renewal.from.is_some()
            || renewal.removed * ENTRIES_PER_REMOVAL > self.ledger.tally.entries
        {
            self.renew();
        }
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
        let (renewal, lexicons) = (&mut self.ledger.renewal, &mut self.ledger.lexicons);
        if renewal.removed * ENTRIES_PER_REMOVAL <= self.ledger.tally.entries {
            return false;
        }
        renewal.removed = 0;
        if lexicons.current().is_empty() {
            return false;
        }
        let successor = lexicons.current().successor(self.ledger.footprint.bytes);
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
