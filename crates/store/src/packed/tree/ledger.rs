//! Everything that a table keeps beside its nodes and buckets.

use triomphe::Arc;

use super::compaction::{Stage, Wear};
use super::node::Footprint;
use crate::Schema;
use crate::bytes::Padded;
use crate::packed::allocation::class_above;
use crate::packed::bucket::{Bucket, Format, TokenIds, ids_of};
use crate::packed::lexicon::Lexicons;
use crate::packed::tally::Tally;
use crate::packed::vector::with_scans;
use crate::statistics::Totals;

#[derive(Clone)]
pub struct Ledger {
    pub tally: Tally,
    pub footprint: Footprint,
    pub lexicons: Lexicons,
    pub wear: Wear,
    pub compaction: Option<Box<Stage>>,
    pub model_totals: Option<Box<Totals>>,
    /// The slots that lead to where an interrupted defragmentation goes on.
    pub defragment_from: Vec<u8>,
}

impl Ledger {
    /// That of a table which is this one bucket of byte rows.
    pub fn of(schema: &Schema, bucket: &Bucket) -> Self {
        let lexicons = Lexicons {
            current: bucket.generation(),
            are_of_frozen_model: schema.is_frozen,
            ..Lexicons::default()
        };
        let mut tally = Tally::new(schema);
        bucket.read_all(&lexicons, |gram, record| {
            tally.replace(gram, None, Some(record))
        });
        let mut footprint = Footprint::default();
        footprint.add_bucket(bucket.room());
        Self {
            tally,
            footprint,
            lexicons,
            wear: Wear::default(),
            compaction: None,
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

    /// Whether there have been entries, and nothing is left of them but the lexicon.
    pub fn has_been_emptied(&self) -> bool {
        self.tally.entries == 0 && self.wear.changes > 0 && self.model_totals.is_none()
    }

    /// The ids that a gram has in most buckets. They can be looked up while its own is on its way.
    pub fn likely_ids(&self, gram: &Padded) -> TokenIds {
        let Some(tokens) = self.footprint.usual_tokens() else {
            return TokenIds::default();
        };
        with_scans!(|scans| ids_of(scans, &self.lexicons, (tokens, self.lexicons.current), gram))
    }

    /// Lets the lexicon know how large the table is, before buckets are made with it.
    pub fn grow_lexicon(&mut self) {
        self.lexicons.current_mut().grow_with(self.tally.entries);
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
        let compaction = self
            .compaction
            .as_ref()
            .map_or(0, |stage| stage.heap_bytes());
        self.footprint.bytes
            + self.lexicons.heap_bytes()
            + self.tally.heap_bytes()
            + totals
            + compaction
    }
}
