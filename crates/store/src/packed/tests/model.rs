//! A table and a plain map that are given the same operations and must give the same answers.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;

use super::grams::Shape;
use crate::chunk::{Chunk, ChunkWriter};
use crate::packed::tree::Findings;
use crate::{Entry, Merge, NO_CLOCK, PackedTable, Pressure, Schema, Value, ValueKind};

#[derive(Debug, Clone, PartialEq)]
pub enum Owned {
    Int(i64),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Owned {
    fn of(value: Value) -> Self {
        match value {
            Value::Int(number) => Self::Int(number),
            Value::Float(number) => Self::Float(number),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Bytes(bytes) => Value::Bytes(bytes),
        }
    }
}

type Stored = (Owned, Option<u64>);

fn stored(entry: Entry) -> Stored {
    (Owned::of(entry.value), entry.deadline)
}

#[derive(Clone)]
pub struct Pair {
    pub table: PackedTable,
    pub map: BTreeMap<Vec<u8>, Stored>,
    pub shape: Shape,
    pub rng: Rng,
    /// Whether counts are mostly 1, and values of bytes nearly all short enough for token rows.
    has_short_values: bool,
    now: u64,
}

impl Pair {
    pub fn new(values: ValueKind, shape: Shape, seed: u64) -> Self {
        let schema = Schema {
            values,
            ..Schema::default()
        };
        Self {
            table: PackedTable::new(schema),
            map: BTreeMap::new(),
            shape,
            rng: Rng::with_seed(seed),
            has_short_values: matches!(
                shape,
                Shape::Phrases { .. } | Shape::Characters | Shape::Unruly
            ),
            now: 1000,
        }
    }

    /// A new gram, or with the given odds one that is there.
    fn gram(&mut self, present_odds: f32) -> Vec<u8> {
        let gram = self.shape.gram(&mut self.rng);
        let mut present = self.map.range(gram.clone()..).map(|(gram, _)| gram);
        match present.nth(self.rng.usize(..4)) {
            Some(present) if self.rng.f32() < present_odds => present.clone(),
            _ => gram,
        }
    }

    fn grams(&mut self, most: usize, present_odds: f32) -> Vec<Vec<u8>> {
        (0..self.rng.usize(..=most))
            .map(|_| self.gram(present_odds))
            .collect()
    }

    fn value(&mut self) -> Owned {
        let rng = &mut self.rng;
        match (self.table.schema().values, rng.u16(..400)) {
            (ValueKind::Int, 0) => Owned::Int([i64::MAX, i64::MIN, -1][rng.usize(..3)]),
            (ValueKind::Int, 120..) if self.has_short_values => Owned::Int(1),
            (ValueKind::Int, ..100) => Owned::Int(rng.i64(..) >> rng.u32(8..64)),
            (ValueKind::Int, _) => Owned::Int(rng.i64(0..10)),
            (ValueKind::Float, 0) => Owned::Float([f64::MAX, f64::MIN, 5e-324][rng.usize(..3)]),
            (ValueKind::Float, ..200) => Owned::Float(rng.f64() - 0.5),
            (ValueKind::Float, _) => Owned::Float(rng.i8(..).into()),
            (ValueKind::Bytes, kind @ 1..) if self.has_short_values => {
                let len = if kind == 1 {
                    rng.usize(115..130)
                } else {
                    rng.usize(..4)
                };
                Owned::Bytes(vec![rng.u8(..3); len])
            }
            (ValueKind::Bytes, kind) => {
                let len = [rng.usize(..3), rng.usize(..12), rng.usize(..=4096), 4096];
                Owned::Bytes(vec![rng.u8(..10); len[usize::from(kind % 4)]])
            }
        }
    }

    fn deadline(&mut self) -> Option<u64> {
        (self.rng.u8(..8) == 0).then(|| self.now + self.rng.u64(..300))
    }

    fn live(&self, gram: &[u8]) -> Option<Stored> {
        let found = self.map.get(gram).cloned();
        found.filter(|(_, deadline)| deadline.is_none_or(|deadline| deadline > self.now))
    }

    pub fn step(&mut self) {
        match self.rng.u8(..20) {
            0..3 => self.set(),
            3..7 => self.set_many(),
            7..9 => self.increment_many(),
            9 => self.increment(),
            10..12 => self.remove_many(),
            12 => self.set_deadline(),
            13 => self.expire(),
            14 => self.load(),
            15 => self.scan(),
            16 if self.rng.u8(..40) == 0 => self.reload(),
            17 => self.compact_some(),
            _ => self.read(),
        }
        assert_eq!(self.table.len(), self.map.len() as u64);
    }

    /// A few steps, so that other operations meet a compaction in each of its stages.
    fn compact_some(&mut self) {
        if self.rng.u8(..16) == 0 {
            self.table.request_compaction();
        }
        let room = [0, u64::MAX, u64::MAX, u64::MAX][self.rng.usize(..4)];
        for _ in 0..self.rng.usize(1..8) {
            self.table.compact_some(Pressure::Quiet, || room);
        }
    }

    /// Does what a server does with a table that nobody writes: compacts it until nothing is due.
    pub fn settle(&mut self) {
        for _ in 0..10 {
            if !self.table.needs_compaction(Pressure::Quiet) {
                return;
            }
            while self.table.compact_some(Pressure::Quiet, || u64::MAX) {}
        }
        panic!("compaction never ends");
    }

    /// The same entries, loaded in order into a new table.
    pub fn fresh_table(&self) -> PackedTable {
        let (mut fresh, mut from) = (PackedTable::new(self.table.schema()), Some(Vec::new()));
        while let Some(start) = from {
            let bytes;
            (bytes, from) = self.table.dump(&start, NO_CLOCK);
            (fresh.load(&Chunk::parse(&bytes).unwrap(), Merge::Overwrite)).unwrap();
        }
        fresh
    }

    /// Gives every entry the same value, which is the smallest that there is.
    pub fn shrink_values(&mut self) {
        let small = match self.table.schema().values {
            ValueKind::Int => Owned::Int(1),
            ValueKind::Float => Owned::Float(1.0),
            ValueKind::Bytes => Owned::Bytes(Vec::new()),
        };
        for (gram, stored) in &mut self.map {
            *stored = (small.clone(), None);
            assert_eq!(self.table.set(lasting(gram, small.value())), Ok(false));
        }
    }

    /// Lets every entry expire that has a deadline.
    pub fn expire_all(&mut self) {
        self.now += 1000;
        while self.table.stats().expiring > 0 {
            self.expire();
        }
    }

    fn set(&mut self) {
        let (gram, owned, deadline) = (self.gram(0.4), self.value(), self.deadline());
        let entry = Entry {
            gram: &gram,
            value: owned.value(),
            deadline,
        };
        let is_new = self.map.insert(gram.clone(), stored(entry)).is_none();
        assert_eq!(self.table.set(entry), Ok(is_new));
    }

    fn pairs(&mut self) -> Vec<(Vec<u8>, Owned)> {
        let grams = self.grams(100, 0.3).into_iter();
        grams.map(|gram| (gram, self.value())).collect()
    }

    pub fn set_many(&mut self) {
        let (pairs, before) = (self.pairs(), self.map.len());
        let borrowed: Vec<_> = pairs.iter().map(|(g, v)| (&g[..], v.value())).collect();
        let new = self.table.set_many(&borrowed);
        (self.map).extend(pairs.into_iter().map(|(gram, value)| (gram, (value, None))));
        assert_eq!(new, Ok(self.map.len() - before));
    }

    pub fn fill(&mut self, entries: usize) {
        while self.map.len() < entries {
            self.set_many();
        }
    }

    /// The entries that adding would leave, or `None` if it must be refused.
    fn sums<'a>(
        &self,
        deltas: impl Iterator<Item = Entry<'a>>,
    ) -> Option<BTreeMap<Vec<u8>, Stored>> {
        let mut sums = BTreeMap::new();
        for delta in deltas {
            let sum = match (
                sums.get(delta.gram).or(self.map.get(delta.gram)),
                delta.value,
            ) {
                (None, _) => stored(delta),
                (Some((Owned::Int(a), kept)), Value::Int(b)) => {
                    (Owned::Int(a.checked_add(b)?), *kept)
                }
                (Some((Owned::Float(a), kept)), Value::Float(b)) if (a + b).is_finite() => {
                    (Owned::Float(a + b), *kept)
                }
                _ => return None,
            };
            sums.insert(delta.gram.to_vec(), sum);
        }
        (self.table.schema().values != ValueKind::Bytes).then_some(sums)
    }

    /// Applies the entries to the map, and returns how many are new.
    fn apply(&mut self, entries: Option<BTreeMap<Vec<u8>, Stored>>) -> Option<usize> {
        let before = self.map.len();
        self.map.extend(entries?);
        Some(self.map.len() - before)
    }

    fn increment_many(&mut self) {
        let pairs = self.pairs();
        let borrowed: Vec<_> = pairs.iter().map(|(g, v)| (&g[..], v.value())).collect();
        let sums = self.sums(borrowed.iter().map(|&(gram, value)| lasting(gram, value)));
        assert_eq!(self.table.increment_many(&borrowed).ok(), self.apply(sums));
    }

    fn increment(&mut self) {
        let (gram, delta, floor) = (self.gram(0.7), self.value(), self.value());
        let (mut sums, deadline) = (
            self.sums([lasting(&gram, delta.value())].into_iter()),
            self.deadline(),
        );
        for (_, kept) in sums.iter_mut().flat_map(BTreeMap::values_mut) {
            *kept = kept.or(deadline);
        }
        let outcome = (self.table).increment(&gram, delta.value(), Some(floor.value()), deadline);
        let sum = sums.as_ref().map(|sums| sums[&gram].0.value());
        let expected = sum.map(|sum| Some(sum).filter(|sum| !sum.is_below(floor.value())));
        assert_eq!(outcome.ok(), expected);
        if expected.flatten().is_some() {
            self.apply(sums);
        }
    }

    fn remove_many(&mut self) {
        let grams = self.grams(80, 0.9);
        self.remove(&grams);
    }

    pub fn remove(&mut self, grams: &[Vec<u8>]) {
        let present = grams
            .iter()
            .filter_map(|gram| self.map.remove(gram))
            .count();
        assert_eq!(self.table.remove_many(&slices(grams)), present);
    }

    fn set_deadline(&mut self) {
        let (gram, deadline) = (self.gram(0.9), self.rng.bool().then_some(self.now + 40));
        let present = self.map.get_mut(&gram).map(|entry| entry.1 = deadline);
        assert_eq!(
            self.table.set_deadline(&gram, deadline),
            Ok(present.is_some())
        );
    }

    fn expire(&mut self) {
        self.now += self.rng.u64(..20);
        let to_the_end = self.rng.u8(..4) == 0;
        while (self.table.earliest_deadline()).is_some_and(|first| first <= self.now) {
            for gram in self.table.remove_expired(self.now, self.rng.usize(..500)) {
                assert!(self.live(&gram).is_none() && self.map.remove(&gram).is_some());
            }
            if !to_the_end {
                return;
            }
        }
        let first = self.map.values().filter_map(|entry| entry.1).min();
        assert!(first.is_none_or(|first| first > self.now));
    }

    /// Loads a chunk that is spread over the table, or that crowds into a few buckets.
    pub fn load(&mut self) {
        let mut grams = self.grams(600, 0.3);
        if self.rng.bool() {
            let stem = self.gram(0.5);
            for gram in &mut grams {
                *gram = stem.iter().chain(&*gram).copied().take(1024).collect();
            }
            grams.extend(
                self.map
                    .range(stem..)
                    .take(60)
                    .map(|(gram, _)| gram.clone()),
            );
        }
        grams.sort();
        grams.dedup();
        let mut writer = ChunkWriter::new(self.table.schema());
        for gram in &grams {
            let (owned, deadline) = (self.value(), self.deadline());
            if !writer.is_full() {
                let entry = lasting(gram, owned.value());
                writer.push(Entry { deadline, ..entry }).unwrap();
            }
        }
        let bytes = writer.finish();
        let chunk = Chunk::parse(&bytes).unwrap();
        let (merge, entries) = if self.rng.bool() {
            (Merge::Add, self.sums(chunk.entries()))
        } else {
            let entries = chunk.entries().map(|e| (e.gram.to_vec(), stored(e)));
            (Merge::Overwrite, Some(entries.collect()))
        };
        assert_eq!(self.table.load(&chunk, merge).ok(), self.apply(entries));
    }

    /// Loads grams that are in ascending order, each with a count of 1.
    pub fn load_sorted(&mut self, grams: impl Iterator<Item = Vec<u8>>) {
        let grams: Vec<_> = grams.collect();
        for part in grams.chunks(crate::chunk::MAX_ENTRIES) {
            let mut writer = ChunkWriter::new(self.table.schema());
            part.iter()
                .for_each(|gram| writer.push(lasting(gram, Value::Int(1))).unwrap());
            self.table
                .load(&Chunk::parse(&writer.finish()).unwrap(), Merge::Overwrite)
                .unwrap();
        }
        self.map
            .extend(grams.into_iter().map(|gram| (gram, (Owned::Int(1), None))));
    }

    fn scan(&mut self) {
        let (from, count) = (self.gram(0.5), self.rng.usize(1..300));
        let mut prefix = if self.rng.bool() {
            from.clone()
        } else {
            self.gram(0.5)
        };
        prefix.truncate(self.rng.usize(..4));
        let mut found = Vec::new();
        let collect = |entry: Entry| {
            found.push((entry.gram.to_vec(), stored(entry)));
            ControlFlow::Continue(())
        };
        let resume = self.table.scan(&from, &prefix, count, self.now, collect);
        let grams = self
            .map
            .range(from.max(prefix.clone())..)
            .map(|(gram, _)| gram);
        let mut grams = grams.take_while(|gram| gram.starts_with(&prefix));
        let visited = grams.by_ref().take(count);
        let expected: Vec<_> = visited
            .filter_map(|g| Some((g.clone(), self.live(g)?)))
            .collect();
        assert_eq!((found, resume.as_ref()), (expected, grams.next()));
    }

    fn read(&mut self) {
        let grams = self.grams(100, 0.6);
        let mut found = Vec::new();
        (self.table).get_many(&slices(&grams), self.now, |entry| {
            found.push(entry.map(stored))
        });
        let expected: Vec<_> = grams.iter().map(|gram| self.live(gram)).collect();
        assert_eq!(found, expected);
        let one_by_one = grams
            .iter()
            .map(|gram| self.table.get(gram, self.now).map(stored));
        assert!(one_by_one.eq(expected));
        let mut expired = slices(&grams);
        expired.retain(|gram| self.map.contains_key(*gram) && self.live(gram).is_none());
        assert_eq!(self.table.expired_among(slices(&grams), self.now), expired);
    }

    /// Replaces the table by what its image restores to.
    pub fn reload(&mut self) {
        let (old, parts) = (&self.table, super::images::parts_of(&self.table));
        let new = super::images::restore(old.schema(), &parts).unwrap();
        assert_eq!(new.orders(), old.orders());
        self.table = new;
    }

    /// Compares every entry and tally, and audits the tree.
    pub fn check_all(&self) -> Findings {
        let (mut from, mut expected) = (Some(Vec::new()), self.map.iter());
        while let Some(start) = from {
            let bytes;
            (bytes, from) = self.table.dump(&start, NO_CLOCK);
            for entry in Chunk::parse(&bytes).unwrap().entries() {
                assert_eq!(
                    Some((&entry.gram.to_vec(), &stored(entry))),
                    expected.next()
                );
                assert_eq!(self.table.get(entry.gram, NO_CLOCK), Some(entry));
            }
        }
        assert_eq!(expected.next(), None);
        let stats = self.table.stats();
        let deadlines = self.map.values().filter_map(|entry| entry.1);
        assert_eq!(stats.expiring, deadlines.clone().count() as u64);
        assert!(self.table.earliest_deadline() <= deadlines.min());
        let counts = self.map.values().map(|entry| match entry.0 {
            Owned::Int(count) => i128::from(count),
            _ => 0,
        });
        assert_eq!(stats.total, counts.sum());
        self.table.tree.audit()
    }
}

fn lasting<'a>(gram: &'a [u8], value: Value<'a>) -> Entry<'a> {
    Entry {
        gram,
        value,
        deadline: None,
    }
}

fn slices(grams: &[Vec<u8>]) -> Vec<&[u8]> {
    grams.iter().map(Vec::as_slice).collect()
}
