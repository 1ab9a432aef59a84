//! The writes that name no grams: loading a chunk, counting texts, pruning and scaling.

use ngram_store::chunk::Chunk;
use ngram_store::language::{TextGrams, TextRules};
use ngram_store::{Entry, Merge, NO_CLOCK, PackedTable, Value};

use super::{Target, Writer, add_to_hashes, into_chunks};
use crate::error::Result;
use crate::table::journal::Replay;
use crate::table::refuse_hashes;

/// What one call of `PRUNE` or `SCALE` did.
#[derive(Default)]
pub struct Slice {
    pub removed: usize,
    /// The gram at which the next slice starts, unless this was the last.
    pub next: Option<Vec<u8>>,
}

impl Writer<'_> {
    /// Returns how many entries were new. The chunk's expired entries are absent like any others:
    /// they add nothing, and overwrite with nothing.
    pub fn load(&mut self, mut chunk: Chunk, merge: Merge) -> Result<usize> {
        self.scope.admit_chunk(&chunk)?;
        let now = self.clock();
        let is_due = |entry: &Entry| {
            now != NO_CLOCK && entry.deadline.is_some_and(|deadline| deadline <= now)
        };
        let due: Vec<_> = chunk
            .entries()
            .filter(is_due)
            .map(|entry| entry.gram.to_vec())
            .collect();
        if due.is_empty() {
            return self.load_unexpired(&chunk, merge);
        }
        let due: Vec<_> = due.iter().map(Vec::as_slice).collect();
        if let Target::Hashes(hashes) = &self.target {
            hashes.check_buckets(&due)?;
        }
        chunk.retain(|entry| !is_due(&entry));
        let unexpired = into_chunks(chunk.schema(), chunk.entries())?;
        let new = self.load_unexpired(&chunk, merge)?;
        if let Replay::Verbatim = self.journal.replay {
            self.journal.replay = Replay::Chunks(unexpired, merge);
        }
        if merge == Merge::Overwrite {
            self.remove_as_outcome(&due)?;
        }
        Ok(new)
    }

    fn load_unexpired(&mut self, chunk: &Chunk, merge: Merge) -> Result<usize> {
        if chunk.is_empty() {
            self.journal.replay = Replay::Creation;
            return Ok(0);
        }
        self.remove_expired(chunk.entries().map(|entry| entry.gram));
        let entries = || chunk.entries().collect::<Vec<_>>();
        let (new, replay) = match (&mut self.target, merge) {
            (Target::Packed(table), merge) => (table.load(chunk, merge)?, Replay::Verbatim),
            (Target::Hashes(hashes), Merge::Overwrite) => {
                (hashes.store(&entries())?, Replay::Verbatim)
            }
            (Target::Hashes(hashes), Merge::Add) => {
                add_to_hashes(hashes, self.scope.schema, &entries())?
            }
        };
        self.journal.replay = replay;
        Ok(new)
    }

    /// Refuses a table that is not packed.
    fn packed(&mut self) -> Result<&mut PackedTable> {
        match &mut self.target {
            Target::Packed(table) => Ok(table),
            Target::Hashes(_) => refuse_hashes(),
        }
    }

    /// Adds 1 to each gram of some texts, or teaches them to a model. Returns how many grams that was.
    pub fn count(&mut self, order: usize, texts: &[&[u8]]) -> Result<usize> {
        let schema = self.scope.schema;
        self.scope.check_is_whole()?;
        self.packed()?.tokens_of_counts("COUNT")?;
        // This build's Unicode tables may differ from the primary's, so a primary sends on the
        // sentences that it has prepared, and they are counted as they come.
        let rules = match TextRules::of(schema)? {
            rules if rules.depend_on_unicode() && self.ctx.is_replaying() => {
                rules.without_unicode()
            }
            rules => rules,
        };
        let grams = TextGrams::new(rules, order, texts)?;
        if self.clock_if_due().is_some() {
            let stored: Vec<_> = grams.iter().map(|gram| schema.stored(gram)).collect();
            self.remove_expired(stored.iter().map(|gram| &**gram));
        }
        self.packed()?.count(&grams)?;
        let counted = grams.len();
        self.journal.replay = match grams.into_prepared() {
            _ if counted == 0 => Replay::Nothing,
            Some(mut sentences) => {
                sentences.insert(0, order.to_string().into());
                Replay::As(c"NGRAM.COUNT", sentences)
            }
            None => Replay::Verbatim,
        };
        Ok(counted)
    }

    /// Removes one slice's values below `floor`.
    pub fn prune(&mut self, from: &[u8], floor: Value, order: Option<usize>) -> Result<Slice> {
        let now = self.clock();
        let (removed, next) = self.packed()?.prune(from, floor, order, now)?;
        self.journal.removed = removed;
        Ok(Slice {
            removed: self.journal.removed.len(),
            next,
        })
    }

    /// Multiplies one slice's values, and removes the products below `floor`. That passes over
    /// expired entries, which a replica cannot tell, so replicas get the outcome.
    pub fn scale(&mut self, from: &[u8], factor: f64, floor: Option<Value>) -> Result<Slice> {
        let now = self.clock();
        let scaled = self.packed()?.scale(from, factor, floor, now)?;
        if !scaled.changed.is_empty() {
            self.journal.replay = Replay::Chunks(scaled.changed, Merge::Overwrite);
        }
        self.journal.removed = scaled.removed;
        Ok(Slice {
            removed: self.journal.removed.len(),
            next: scaled.resume,
        })
    }
}
