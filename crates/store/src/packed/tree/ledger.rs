//! Everything that a table keeps beside its nodes and buckets.

use triomphe::Arc;

use crate::Schema;
use crate::packed::allocation::{class_above, heap_bytes};
use crate::packed::bucket::{Bucket, Format};
use crate::packed::lexicon::Lexicons;
use crate::packed::tally::Tally;
use crate::statistics::Totals;

#[derive(Clone)]
pub struct Ledger {
    pub tally: Tally,
    pub footprint: Footprint,
    pub lexicons: Lexicons,
    pub renewal: Renewal,
    pub model_totals: Option<Box<Totals>>,
    /// The slots that lead to where an interrupted defragmentation goes on.
    pub defragment_from: Vec<u8>,
}

/// What the tree's nodes and buckets take.
#[derive(Debug, Clone, Copy, Default)]
pub struct Footprint {
    pub bytes: usize,
    pub buckets: usize,
    /// How many bytes writes have ever had to copy, because a snapshot shared them.
    pub copied: u64,
}

/// How near the table is to moving to a new lexicon, or how far it has come.
#[derive(Clone, Default)]
pub struct Renewal {
    /// Entries removed since the last renewal began.
    pub removed: u64,
    /// How many entries there were when the ids were last compared with the tokens' frequencies.
    pub entries_at_census: u64,
    /// During a renewal: every bucket before this gram's has the current lexicon.
    pub from: Option<Vec<u8>>,
    /// How many rows the writes so far have paid to be moved.
    pub owed_rows: isize,
}

impl Ledger {
    /// That of a table which is this one bucket of byte rows.
    pub fn of(schema: &Schema, bucket: &Bucket) -> Self {
        let mut lexicons = Lexicons::default();
        let mut tally = Tally::new(schema);
        lexicons.current = bucket.generation();
        bucket.read_all(&lexicons, |gram, record| {
            tally.replace(gram, None, Some(record))
        });
        Self {
            tally,
            footprint: Footprint {
                bytes: bucket.heap_bytes(),
                buckets: 1,
                copied: 0,
            },
            lexicons,
            renewal: Renewal::default(),
            model_totals: None,
            defragment_from: Vec::new(),
        }
    }

    /// Whether [`Self::of`] could make this ledger again from the table's only bucket.
    pub fn follows_from(&self, bucket: &Bucket) -> bool {
        bucket.format() == Format::Bytes
            && self
                .lexicons
                .by_generation
                .iter()
                .all(|lexicon| lexicon.is_empty())
            && self.model_totals.is_none()
    }

    /// The ledger for writing, copied first if a snapshot shares it.
    #[inline(always)]
    pub fn unshare(ledger: &mut Arc<Self>) -> &mut Self {
        let is_shared = !ledger.is_unique();
        let ledger = Arc::make_mut(ledger);
        if is_shared {
            ledger.footprint.copied += size_of::<Self>() as u64;
        }
        ledger
    }

    #[inline(always)]
    pub fn heap_bytes(&self) -> usize {
        let totals = self
            .model_totals
            .as_ref()
            .map_or(0, |_| class_above(size_of::<Totals>()));
        let renewal = self.renewal.from.as_ref().map_or(0, heap_bytes);
        self.footprint.bytes
            + self.lexicons.heap_bytes()
            + self.tally.heap_bytes()
            + totals
            + renewal
    }
}
