//! A packed table's writes. Each checks all of its input before it changes anything.

use std::collections::HashMap;

use super::PackedTable;
use super::record::{Codec, NEVER, Record, write_value};
use super::tally::magnitude;
use super::tree::{Change, Editor};
use crate::chunk::Chunk;
use crate::limits::{check_deadline, check_gram};
use crate::{Entry, Error, Result, Value, ValueKind};

/// What a chunk's entry does to one that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    /// Replaces its value and deadline.
    Overwrite,
    /// Adds to its value, and leaves its deadline.
    Add,
}

impl PackedTable {
    /// Stores a value and a deadline. True if the gram is new.
    pub fn set(&mut self, entry: Entry) -> Result<bool> {
        self.check(entry.gram, entry.value)?;
        entry.deadline.map_or(Ok(()), check_deadline)?;
        let store =
            |_: Option<Record>, buffer: &mut Vec<u8>| put(entry.value, entry.deadline, buffer);
        Ok(self.count_new(|editor| editor.edit(entry.gram, store)) > 0)
    }

    /// Stores values, in order, and clears their deadlines. Returns how many grams are new.
    pub fn set_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        (pairs.iter()).try_for_each(|&(gram, value)| self.check(gram, value))?;
        Ok(self.count_new(|editor| {
            editor.edit_each(
                0..pairs.len(),
                |index| pairs[index].0,
                |index, _, buffer| put(pairs[index].1, None, buffer),
            );
        }))
    }

    /// Adds to a number, an absent one being 0, and returns the sum. An entry without a deadline
    /// gets this one. If the sum would be below `floor`, changes nothing and returns `None`.
    pub fn increment(
        &mut self,
        gram: &[u8],
        delta: Value,
        floor: Option<Value>,
        deadline: Option<u64>,
    ) -> Result<Option<Value<'static>>> {
        let (zero, codec) = (self.zero()?, self.tree.codec());
        self.check(gram, delta)?;
        deadline.map_or(Ok(()), check_deadline)?;
        let mut outcome = Ok(None);
        self.tree.edit(|editor| {
            editor.edit(gram, |old, buffer| {
                let old = old.map(|old| codec.entry(gram, old));
                outcome = (old.map_or(zero, |old| old.value).plus(delta)).map(|sum| {
                    Some(sum).filter(|sum| floor.is_none_or(|floor| !sum.is_below(floor)))
                });
                match outcome {
                    Ok(Some(sum)) => {
                        put(sum, old.and_then(|old| old.deadline).or(deadline), buffer)
                    }
                    _ => Change::Keep,
                }
            });
        });
        outcome
    }

    /// Adds to numbers, in order, and keeps their deadlines. Returns how many grams are new.
    pub fn increment_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        let (zero, codec) = (self.zero()?, self.tree.codec());
        (pairs.iter()).try_for_each(|&(gram, delta)| self.check(gram, delta))?;
        self.check_sums(pairs.iter().copied())?;
        Ok(self.count_new(|editor| {
            editor.edit_each(
                0..pairs.len(),
                |index| pairs[index].0,
                |index, old, buffer| add(codec, zero, old, pairs[index].1, buffer),
            );
        }))
    }

    /// Sets or clears an entry's deadline. False if there is no such entry.
    pub fn set_deadline(&mut self, gram: &[u8], deadline: Option<u64>) -> Result<bool> {
        self.schema().check_editable()?;
        deadline.map_or(Ok(()), check_deadline)?;
        let mut is_there = false;
        self.tree.edit(|editor| {
            editor.edit(gram, |old, buffer| {
                let Some(old) = old else { return Change::Keep };
                is_there = true;
                buffer.extend_from_slice(old.value);
                Change::Put(deadline.unwrap_or(NEVER))
            });
        });
        Ok(is_there)
    }

    /// Removes entries, and returns how many were there.
    pub fn remove_many(&mut self, grams: &[&[u8]]) -> usize {
        let before = self.len();
        self.tree.edit(|editor| {
            editor.edit_each(
                0..grams.len(),
                |index| grams[index],
                |_, _, _| Change::Remove,
            )
        });
        (before - self.len()) as usize
    }

    /// Removes up to about `effort` entries that are due, and returns their grams. More may be due
    /// for as long as [`Self::earliest_deadline`] is not after `now`, even if none was returned.
    pub fn remove_expired(&mut self, now: u64, effort: usize) -> Vec<Vec<u8>> {
        self.tree.edit(|editor| {
            let due = editor.take_due(now, effort.max(1));
            remove_sorted(editor, &due);
            due
        })
    }

    /// Merges a chunk in, and returns how many of its grams are new.
    pub fn load(&mut self, chunk: &Chunk, merge: Merge) -> Result<usize> {
        self.schema().check_accepts(&chunk.schema())?;
        if self.schema().model.is_some() {
            return self.load_model(chunk, merge);
        }
        let (codec, mut zero) = (self.tree.codec(), None);
        if merge == Merge::Add {
            zero = Some(self.zero()?);
            self.check_sums(chunk.entries().map(|entry| (entry.gram, entry.value)))?;
        }
        let apply = |index, old: Option<Record>, buffer: &mut Vec<u8>| {
            let new = chunk.entry(index);
            match zero.filter(|_| old.is_some()) {
                Some(zero) => add(codec, zero, old, new.value, buffer),
                None => put(new.value, new.deadline, buffer),
            }
        };
        Ok(self.count_new(|editor| {
            editor.merge_sorted(chunk.len(), |index| chunk.entry(index).gram, apply)
        }))
    }

    /// Makes changes that remove nothing, and returns how many entries they added.
    #[inline(always)]
    fn count_new(&mut self, changes: impl FnOnce(&mut Editor)) -> usize {
        let before = self.len();
        self.tree.edit(changes);
        (self.len() - before) as usize
    }

    #[inline(always)]
    fn check(&self, gram: &[u8], value: Value) -> Result<()> {
        self.schema().check_editable()?;
        check_gram(gram)?;
        self.schema().values.check(value)
    }

    /// What an absent entry counts as when it is added to.
    fn zero(&self) -> Result<Value<'static>> {
        match self.schema().values {
            ValueKind::Int => Ok(Value::Int(0)),
            ValueKind::Float => Ok(Value::Float(0.0)),
            ValueKind::Bytes => Err(Error::NotNumeric),
        }
    }

    /// Whether every number in the table could grow by `growth` and still be far from overflowing.
    pub(super) fn has_room_for(&self, growth: f64) -> bool {
        // Half the true limit leaves ample room for rounding in this estimate.
        let safe = match self.schema().values {
            ValueKind::Int => (i64::MAX / 2) as f64,
            _ => f64::MAX / 2.0,
        };
        self.tree.tally().largest + growth < safe
    }

    /// Refuses deltas of which one would overflow. Only numbers near the limit need looking up.
    pub(super) fn check_sums<'a>(
        &self,
        pairs: impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone,
    ) -> Result<()> {
        let (zero, codec) = (self.zero()?, self.tree.codec());
        if self.has_room_for(pairs.clone().map(|(_, delta)| magnitude(delta)).sum()) {
            return Ok(());
        }
        let mut sums = HashMap::new();
        for (gram, delta) in pairs {
            let stored = || {
                self.tree
                    .get(gram)
                    .map_or(zero, |record| codec.value(record.value))
            };
            let sum = sums.entry(gram).or_insert_with(stored);
            *sum = sum.plus(delta)?;
        }
        Ok(())
    }
}

#[inline(always)]
pub(super) fn put(value: Value, deadline: Option<u64>, buffer: &mut Vec<u8>) -> Change {
    write_value(value, buffer);
    Change::Put(deadline.unwrap_or(NEVER))
}

/// Adds to a number and keeps its deadline. The sum must have been checked.
#[inline(always)]
fn add(
    codec: Codec,
    zero: Value,
    old: Option<Record>,
    delta: Value,
    buffer: &mut Vec<u8>,
) -> Change {
    let sum = old.map_or(zero, |old| codec.value(old.value)).plus(delta);
    write_value(sum.expect("sums are checked before any is stored"), buffer);
    Change::Put(old.map_or(NEVER, |old| old.deadline))
}

/// Removes grams that are in ascending order.
pub(super) fn remove_sorted(editor: &mut Editor, grams: &[Vec<u8>]) {
    editor.merge_sorted(grams.len(), |index| &grams[index], |_, _, _| Change::Remove);
}
