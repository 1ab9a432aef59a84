//! When a table is due for a compaction.
//!
//! What buckets waste is known exactly, since the footprint adds it up at each write. Which tokens
//! are still in use is not: counting their rows would cost every write a cache miss. So removals are
//! counted, as a bound on how much of the lexicon may be dead, and a survey then finds out.

use super::Cause;
use super::survey::Ranking;
use crate::packed::tree::ledger::Ledger;

/// A table that nobody is writing is compacted once this part of it may be waste: 1 in 14.
const QUIET_SHARE: usize = 14;
/// While writes go on, a bucket that has just been packed tight must soon be split again.
const BUSY_SHARE: usize = 3;
/// A new lexicon means that every bucket is repacked, so it must save this part of the table.
const RENEWAL_SHARE: usize = 100;
/// A survey no longer holds once this part of the entries came after it.
const OUTGROWN_SHARE: u64 = 100;
/// Less than this is not worth a place in a queue.
const LEAST_WASTE: usize = 512;
/// The most that one removal is taken to leave in the lexicon: about three tokens.
const BYTES_PER_REMOVAL: usize = 64;

/// Whether others are writing a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pressure {
    Quiet,
    Busy,
}

#[derive(Clone, Default)]
pub struct Wear {
    /// How many entries have ever been written or removed.
    pub changes: u64,
    entries_at_survey: u64,
    removed_since_survey: u64,
    removed_from_lexicon: u64,
}

impl Wear {
    #[inline(always)]
    pub fn note(&mut self, changed: u64, removed: u64) {
        self.changes += changed;
        self.removed_since_survey += removed;
        self.removed_from_lexicon += removed;
    }

    /// A new lexicon that is wanted but not possible leaves the table due, so that it tries again.
    pub(super) fn note_survey(&mut self, entries: u64, is_wanted: bool, is_possible: bool) {
        if is_possible || !is_wanted {
            (self.entries_at_survey, self.removed_since_survey) = (entries, 0);
        }
        if is_possible && is_wanted {
            self.removed_from_lexicon = 0;
        }
    }

    #[inline(always)]
    fn most_dead_bytes(&self) -> usize {
        (self.removed_since_survey as usize).saturating_mul(BYTES_PER_REMOVAL)
    }
}

impl Ledger {
    /// About how many bytes a compaction may free.
    #[inline(always)]
    pub fn waste(&self) -> usize {
        let of_buckets = usize::from(self.footprint.buckets > 1) * self.footprint.waste;
        of_buckets + self.wear.most_dead_bytes().min(self.lexicons.heap_bytes())
    }

    #[inline(always)]
    pub fn cause_to_compact(&self, pressure: Pressure) -> Option<Cause> {
        let share = match pressure {
            Pressure::Quiet => QUIET_SHARE,
            Pressure::Busy => BUSY_SHARE,
        };
        if self.waste() >= LEAST_WASTE && self.waste() * share >= self.table_bytes() {
            Some(Cause::Waste)
        } else {
            let has_ids = self.lexicons.current().vocabulary().len() > 0;
            (has_ids && 2 * self.added_since_survey() > self.tally.entries)
                .then_some(Cause::Turnover)
        }
    }

    /// Whether tokens that the survey found rare, or never saw, may have become common since.
    pub(super) fn has_outgrown_survey(&self) -> bool {
        self.added_since_survey() * OUTGROWN_SHARE > self.tally.entries
    }

    #[inline(always)]
    fn added_since_survey(&self) -> u64 {
        (self.tally.entries + self.wear.removed_since_survey)
            .saturating_sub(self.wear.entries_at_survey)
    }

    pub(super) fn is_worth_new_lexicon(&self, ranking: &Ranking) -> bool {
        // As a literal, a token with one row takes about half of what its id does.
        let lone_bytes =
            (ranking.lone_bytes / 2).max(ranking.lone_bytes.min(self.wear.most_dead_bytes()));
        let mut saved = ranking.dead_bytes + lone_bytes + ranking.bytes_in_long_ids();
        // What is left of such a table may not need its codebooks, or any vocabulary at all.
        if 2 * self.wear.removed_from_lexicon > self.tally.entries {
            saved = saved.max(self.lexicons.heap_bytes());
        }
        saved * RENEWAL_SHARE >= self.table_bytes()
    }

    #[inline(always)]
    fn table_bytes(&self) -> usize {
        self.footprint.bytes + self.lexicons.heap_bytes()
    }
}
