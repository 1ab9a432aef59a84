//! Packing some neighbouring buckets anew, as tightly as a load would.

use crate::packed::bucket::{Bucket, Packing, Piece, Run};
use crate::packed::tree::editor::Editor;
use crate::packed::tree::node::Child;
use crate::packed::tree::path::Path;

/// A step packs about this many rows together.
const ROWS_PER_STEP: usize = 3072;
/// With long grams it takes fewer: only until they are this many bytes when spelled out.
const BYTES_PER_STEP: usize = 192 << 10;

/// Replaced buckets are freed once they take this much, or a sixteenth of the table.
const RETIRED_BYTES: usize = 1 << 20;

/// Buckets that have been replaced, and wait to be freed together. The allocator hands a block that
/// has just been freed straight out again. So if each were freed at once, the new buckets would be
/// scattered over all the old pages, and none of those could go back to the system.
#[derive(Clone, Default)]
pub struct Retired {
    buckets: Vec<Bucket>,
    pub bytes: usize,
}

impl Editor<'_> {
    /// Repacks the buckets from that of `from` on, if they need it. Returns the gram to go on from.
    pub(super) fn repack_some(
        &mut self,
        from: &[u8],
        has_new_lexicon: bool,
        retired: &mut Retired,
    ) -> Option<Vec<u8>> {
        let (path, _) = self.root.locate(from);
        let (lexicons, mut buckets) = (
            &self.ledger.lexicons,
            one_step_of(self.root.siblings_from(&path)),
        );
        let is_needed = match has_new_lexicon {
            true => buckets
                .iter()
                .any(|bucket| bucket.generation() != lexicons.current),
            false => {
                buckets.iter().any(|bucket| bucket.room().waste > 0)
                    && !self.is_mostly_shared(&path, &buckets)
            }
        };
        let mut run = Run::default();
        if is_needed {
            run = Run::with_capacity(buckets.iter().map(|bucket| bucket.rows()).sum());
            let taken = buckets.iter().take_while(|bucket| {
                let has_room = run.bytes() < BYTES_PER_STEP;
                has_room
                    .then(|| bucket.unpack(lexicons, &mut run))
                    .is_some()
            });
            let taken = taken.count();
            buckets.truncate(taken);
        }
        let count = buckets.len();
        let next = self.root.separator_after(&path.sibling(count - 1));
        let mut next = next.map(|(node, index)| node.separators.get(index));
        if is_needed {
            let packing = if has_new_lexicon {
                Packing::Renewed {
                    is_seeded_fully: !self.ledger.has_outgrown_survey(),
                }
            } else {
                Packing::OldEntries
            };
            let goes_on = count < self.root.siblings_from(&path).len();
            run.is_continued = goes_on;
            let mut pieces = self.pack(&run, packing);
            // The last bucket has what was left over, so the next step fills it up.
            if let [_, .., last] = &pieces[..]
                && goes_on
            {
                next = Some(last.separator.clone());
            }
            // Thin buckets can run on past their node. What this step has made of them is then still
            // waste, which the next compaction merges further.
            let has_merged = pieces.len() < count;
            for piece in &mut pieces {
                piece
                    .bucket
                    .set_compacted(!(has_merged && piece.bucket.is_underfull()));
            }
            self.replace_and_retire(&path, count, pieces, retired);
        }
        next
    }

    fn replace_and_retire(
        &mut self,
        path: &Path,
        count: usize,
        pieces: Vec<Piece>,
        retired: &mut Retired,
    ) {
        if retired.bytes >= RETIRED_BYTES.min(self.ledger.footprint.bytes / 16) {
            *retired = Retired::default();
        }
        self.root.at_mut(path, &mut self.ledger.footprint);
        let old = self.root.siblings_from(path)[..count]
            .iter()
            .map(Child::bucket);
        let own: Vec<Bucket> = old.filter(|bucket| !bucket.is_shared()).cloned().collect();
        let bytes: usize = own.iter().map(Bucket::heap_bytes).sum();
        self.replace_buckets(path, count, pieces);
        // These were taken to be shared with a snapshot, and are shared only with this list.
        self.ledger.footprint.copied -= bytes as u64;
        retired.buckets.extend(own);
        retired.bytes += bytes;
    }

    /// Whether a copy of the table would keep the old buckets alive beside the new.
    fn is_mostly_shared(&self, first: &Path, buckets: &[&Bucket]) -> bool {
        let shared =
            (0..buckets.len()).filter(|&index| self.root.is_shared_at(&first.sibling(index)));
        2 * shared.count() > buckets.len()
    }
}

/// The first buckets among some siblings, whose rows are shared evenly among the steps.
fn one_step_of(siblings: &[Child]) -> Vec<&Bucket> {
    let buckets = siblings.iter().map(Child::bucket);
    let all_rows: usize = buckets.clone().map(Bucket::rows).sum();
    let mut rows_left = (all_rows / all_rows.div_ceil(ROWS_PER_STEP).max(1)) as isize;
    let is_in_step = |bucket: &&Bucket| {
        let is_in_step = rows_left >= 0;
        rows_left -= bucket.rows() as isize;
        is_in_step
    };
    buckets.take_while(is_in_step).collect()
}
