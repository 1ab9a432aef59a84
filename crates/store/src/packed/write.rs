//! A packed table's writes. Each checks all of its input before it changes anything.

use std::collections::HashMap;

use super::PackedTable;
use super::tally::magnitude;
use super::tree::Change;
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
        let (before, tally) = (self.len(), &mut self.tally);
        (self.tree).edit(entry.gram, |old| {
            tally.put(entry.gram, old, entry.value, entry.deadline)
        });
        Ok(self.len() > before)
    }

    /// Stores values, in order, and clears their deadlines. Returns how many grams are new.
    pub fn set_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        (pairs.iter()).try_for_each(|&(gram, value)| self.check(gram, value))?;
        let (before, tally) = (self.len(), &mut self.tally);
        self.tree.edit_each(
            0..pairs.len(),
            |index| pairs[index].0,
            |index, old| tally.put(pairs[index].0, old, pairs[index].1, None),
        );
        Ok((self.len() - before) as usize)
    }

    /// Adds to a number, an absent one being 0, and returns the sum. If that would be below
    /// `floor`, changes nothing and returns `None`.
    pub fn increment(
        &mut self,
        gram: &[u8],
        delta: Value,
        floor: Option<Value>,
    ) -> Result<Option<Value<'static>>> {
        let zero = self.zero()?;
        self.check(gram, delta)?;
        let (mut outcome, tally) = (Ok(None), &mut self.tally);
        self.tree.edit(gram, |old| {
            outcome = (old.map_or(zero, |old| old.value).plus(delta))
                .map(|sum| Some(sum).filter(|sum| floor.is_none_or(|floor| !sum.is_below(floor))));
            match outcome {
                Ok(Some(sum)) => tally.put(gram, old, sum, old.and_then(|old| old.deadline)),
                _ => Change::Keep,
            }
        });
        outcome
    }

    /// Adds to numbers, in order, and keeps their deadlines. Returns how many grams are new.
    pub fn increment_many(&mut self, pairs: &[(&[u8], Value)]) -> Result<usize> {
        self.increment_each(pairs.len(), |index| pairs[index])
    }

    pub(super) fn increment_each<'a>(
        &mut self,
        len: usize,
        pair_at: impl Fn(usize) -> (&'a [u8], Value<'a>),
    ) -> Result<usize> {
        let zero = self.zero()?;
        let pairs = (0..len).map(&pair_at);
        (pairs.clone()).try_for_each(|(gram, delta)| self.check(gram, delta))?;
        self.check_sums(pairs)?;
        let (before, tally) = (self.len(), &mut self.tally);
        let add = |index, old: Option<Entry>| {
            let (gram, delta) = pair_at(index);
            let (value, deadline) = old.map_or((zero, None), |old| (old.value, old.deadline));
            (value.plus(delta)).map_or(Change::Keep, |sum| tally.put(gram, old, sum, deadline))
        };
        self.tree.edit_each(0..len, |index| pair_at(index).0, add);
        Ok((self.len() - before) as usize)
    }

    /// Sets or clears an entry's deadline. False if there is no such entry.
    pub fn set_deadline(&mut self, gram: &[u8], deadline: Option<u64>) -> Result<bool> {
        let Some(entry) = self.tree.get(gram) else {
            return deadline.map_or(Ok(()), check_deadline).map(|()| false);
        };
        let copy;
        let value = match entry.value {
            Value::Int(number) => Value::Int(number),
            Value::Float(number) => Value::Float(number),
            Value::Bytes(bytes) => {
                copy = bytes.to_vec();
                Value::Bytes(&copy)
            }
        };
        self.set(Entry {
            gram,
            value,
            deadline,
        })?;
        Ok(true)
    }

    /// Removes entries, and returns how many were there.
    pub fn remove_many(&mut self, grams: &[&[u8]]) -> usize {
        self.remove_all(grams)
    }

    /// Removes what is due among about `effort` entries, and returns those grams. More may be due
    /// for as long as [`Self::earliest_deadline`] is not after `now`, even if none was returned.
    pub fn remove_expired(&mut self, now: u64, effort: usize) -> Vec<Vec<u8>> {
        let due = self.tree.take_due(now, effort.max(1));
        self.remove_all(&due);
        due
    }

    pub(super) fn remove_all(&mut self, grams: &[impl AsRef<[u8]>]) -> usize {
        let (before, tally) = (self.len(), &mut self.tally);
        let gram_at = |index: usize| grams[index].as_ref();
        (self.tree).edit_each(0..grams.len(), gram_at, |_, old| tally.remove(old));
        (before - self.len()) as usize
    }

    /// Merges a chunk in, and returns how many of its grams are new.
    pub fn load(&mut self, chunk: &Chunk, merge: Merge) -> Result<usize> {
        self.schema.check_accepts(&chunk.schema())?;
        if merge == Merge::Add {
            self.zero()?;
            self.check_sums(chunk.entries().map(|entry| (entry.gram, entry.value)))?;
        }
        let (before, tally) = (self.len(), &mut self.tally);
        let apply = |index, old: Option<Entry>| {
            let new = chunk.entry(index);
            match old.filter(|_| merge == Merge::Add) {
                None => tally.put(new.gram, old, new.value, new.deadline),
                Some(kept) => (kept.value.plus(new.value)).map_or(Change::Keep, |sum| {
                    tally.put(new.gram, old, sum, kept.deadline)
                }),
            }
        };
        (self.tree).merge_sorted(chunk.len(), |index| chunk.entry(index).gram, apply);
        Ok((self.len() - before) as usize)
    }

    #[inline(always)]
    fn check(&self, gram: &[u8], value: Value) -> Result<()> {
        check_gram(gram)?;
        self.schema.values.check(value)
    }

    /// What an absent entry counts as when it is added to.
    fn zero(&self) -> Result<Value<'static>> {
        match self.schema.values {
            ValueKind::Int => Ok(Value::Int(0)),
            ValueKind::Float => Ok(Value::Float(0.0)),
            ValueKind::Bytes => Err(Error::NotNumeric),
        }
    }

    /// Refuses deltas of which one would overflow. Only numbers near the limit need looking up.
    fn check_sums<'a>(
        &self,
        pairs: impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone,
    ) -> Result<()> {
        let zero = self.zero()?;
        // Half the true limit leaves ample room for rounding in this estimate.
        let safe = match zero {
            Value::Int(_) => (i64::MAX / 2) as f64,
            _ => f64::MAX / 2.0,
        };
        let deltas: f64 = pairs.clone().map(|(_, delta)| magnitude(delta)).sum();
        if self.tally.largest + deltas < safe {
            return Ok(());
        }
        let mut sums = HashMap::new();
        for (gram, delta) in pairs {
            let stored = || self.tree.get(gram).map_or(zero, |entry| entry.value);
            let sum = sums.entry(gram).or_insert_with(stored);
            *sum = sum.plus(delta)?;
        }
        Ok(())
    }
}
