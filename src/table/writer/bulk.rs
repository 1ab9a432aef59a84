//! The writes that name no grams: loading a chunk, counting texts and pruning.

use ngram_store::chunk::Chunk;
use ngram_store::language::{TextGrams, TextRules};
use ngram_store::{Entry, Merge, NO_CLOCK, PackedTable, Value, ValueKind};

use super::{Target, Writer, add_to_hashes, into_chunks};
use crate::error::{Error, Result};
use crate::table::extras::{Copying, refuse_incomplete};
use crate::table::journal::Replay;
use crate::table::{notes, refuse_hashes};

/// What one call of `PRUNE` did.
#[derive(Default)]
pub struct Slice {
    pub removed: usize,
    /// The gram at which the next slice starts, unless this was the last.
    pub next: Option<Vec<u8>>,
}

/// Whether texts are counted or uncounted.
#[derive(Clone, Copy)]
pub enum Direction {
    Up,
    Down,
}

impl Writer<'_> {
    /// Returns how many entries were new. The chunk's expired entries are absent like any others:
    /// they add nothing, and overwrite with nothing.
    pub fn load(&mut self, mut chunk: Chunk, merge: Merge) -> Result<usize> {
        if self.is_staged() && self.scope.schema.values == ValueKind::Float {
            chunk.widen();
        }
        self.scope.admit_chunk(&chunk)?;
        if self.scope.schema.model.is_some() {
            return self.load_model(&chunk, merge);
        }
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
        self.catch_up(chunk.entries().map(|entry| entry.gram));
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

    /// Keeps track of whether a model that is being filled has all its chunks.
    fn load_model(&mut self, chunk: &Chunk, merge: Merge) -> Result<usize> {
        if merge == Merge::Add {
            self.scope.schema.check_not_frozen()?;
        }
        // A primary follows the chunk with a note of how far the model is from whole.
        let copying = match self.ctx.is_replaying() {
            true => None,
            false => self.copying_after(chunk, merge)?,
        };
        let new = self.packed()?.load(chunk, merge)?;
        self.journal.replay = match copying {
            _ if chunk.is_empty() => Replay::Creation,
            None => Replay::Verbatim,
            Some(copying) => {
                self.extras.get_or_insert_default().copying = copying.unless_whole();
                Replay::VerbatimWithNote(notes::copying(copying))
            }
        };
        Ok(new)
    }

    /// How far from whole a chunk leaves the model, or `None` if it makes no difference to that.
    /// Refuses a chunk after which the model could never be whole.
    fn copying_after(&mut self, chunk: &Chunk, merge: Merge) -> Result<Option<Copying>> {
        let extras = self.extras.as_deref();
        if let Some(running) = extras.and_then(|extras| extras.job.as_ref()) {
            return Err(running.in_the_way());
        }
        let (before, is_staged) = (extras.and_then(|extras| extras.copying), self.is_staged());
        let model = self.packed()?;
        let is_whole = before.is_none() && !model.is_empty();
        // Added counts leave a model's probabilities sound, so one that is in use goes on serving.
        if is_whole && merge == Merge::Add && !is_staged {
            return Ok(None);
        }
        let Some(share) = model.imbalance_from(chunk, merge)? else {
            return Ok(None);
        };
        if before.map_or(is_whole && merge == Merge::Overwrite, |before| {
            before.merge != merge
        }) {
            return Err(Error::new(
                "this chunk's statistics hold only for its own model; load all of that into a new \
                 key, and then use NGRAM.APPLY key ADD to merge it, or NGRAM.REPLACE",
            ));
        }
        let imbalance = share.wrapping_add(before.map_or(0, |before| before.imbalance));
        Ok((before.is_some() || imbalance != 0).then_some(Copying { imbalance, merge }))
    }

    /// Changes the counts of the table, and also those of the copy of a model that a job is merging into.
    fn teach(&mut self, direction: Direction, grams: &TextGrams) -> Result<()> {
        let Target::Packed(table) = &mut self.target else {
            return refuse_hashes();
        };
        let mut copy = None;
        if let Some(extras) = self.extras {
            if extras.copying.is_some() && !self.ctx.is_replaying() {
                return refuse_incomplete();
            }
            copy = (extras.job.as_mut()).and_then(|running| running.job.copy_of_model());
        }
        // The copy's numbers are the larger. Whichever of the two might refuse goes first.
        let mut tables = [copy, Some(&mut **table)].into_iter().flatten();
        Ok(match direction {
            Direction::Up => tables.try_for_each(|table| table.count(grams)),
            Direction::Down => tables.rev().try_for_each(|table| table.uncount(grams)),
        }?)
    }

    /// Refuses a table that is not packed.
    fn packed(&mut self) -> Result<&mut PackedTable> {
        match &mut self.target {
            Target::Packed(table) => Ok(table),
            Target::Hashes(_) => refuse_hashes(),
        }
    }

    /// Adds 1 to each gram of some texts, or takes 1 off. Returns how many grams that was.
    pub fn count(&mut self, direction: Direction, order: usize, texts: &[&[u8]]) -> Result<usize> {
        let schema = self.scope.schema;
        self.scope.check_is_whole()?;
        let (what, command) = match direction {
            Direction::Up => ("COUNT", c"NGRAM.COUNT"),
            Direction::Down => ("UNCOUNT", c"NGRAM.UNCOUNT"),
        };
        self.packed()?.tokens_of_counts(what)?;
        // This build's Unicode tables may differ from the primary's, so a primary sends on the
        // sentences that it has prepared, and they are counted as they come.
        let rules = match TextRules::of(schema)? {
            rules if rules.depend_on_unicode() && self.ctx.is_replaying() => {
                rules.without_unicode()
            }
            rules => rules,
        };
        let grams = TextGrams::new(rules, order, texts)?;
        if self.is_watched() || self.clock_if_due().is_some() {
            let stored: Vec<_> = grams.iter().map(|gram| schema.stored(gram)).collect();
            self.catch_up(stored.iter().map(|gram| &**gram));
        }
        self.teach(direction, &grams)?;
        let counted = grams.len();
        self.journal.replay = match grams.into_prepared() {
            _ if counted == 0 => Replay::Nothing,
            Some(mut sentences) => {
                sentences.insert(0, order.to_string().into());
                Replay::As(command, sentences)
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
}
