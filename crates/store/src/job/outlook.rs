//! Reading a table as it will be once its job is written down.

use std::ops::ControlFlow;

use super::Job;
use super::window::{Span, Window};
use crate::bytes::after_prefix;
use crate::chunk::ChunkWriter;
use crate::language::{Backoff, Scores, Texts, count_of};
use crate::packed::{Revision, Term};
use crate::{Entry, NO_CLOCK, PackedTable, Result};

/// The most entries that one scan takes from each table while a job runs.
const LONGEST_SCAN: usize = 4096;

/// A table with all of its job applied. Its methods are those of [`PackedTable`].
#[derive(Clone, Copy)]
pub struct Outlook<'a> {
    table: &'a PackedTable,
    job: Option<&'a Job>,
}

impl<'a> Outlook<'a> {
    /// A model's job changes nothing until its end, and so is left out.
    #[inline]
    pub fn new(table: &'a PackedTable, job: Option<&'a Job>) -> Self {
        let job = job.filter(|job| job.schema.model.is_none());
        Self { table, job }
    }

    /// See [`PackedTable::get`].
    #[inline]
    pub fn get(self, gram: &'a [u8], now: u64) -> Option<Entry<'a>> {
        match self.job {
            None => self.table.get(gram, now),
            Some(job) => Some(self.results(job, &[gram], now).pop()??.of(gram)),
        }
    }

    /// See [`PackedTable::get_many`].
    #[inline]
    pub fn get_many(self, grams: &[&[u8]], now: u64, mut each: impl FnMut(Option<Entry>)) {
        let Some(job) = self.job else {
            return self.table.get_many(grams, now, each);
        };
        for (gram, term) in grams.iter().zip(self.results(job, grams, now)) {
            each(term.map(|term| term.of(gram)));
        }
    }

    /// The count of each gram, or under `IDS` of its id. An absent one has 0.
    pub fn counts(self, grams: &[&[u8]], now: u64) -> Vec<i64> {
        let schema = self.table.schema();
        let stored = Vec::from_iter(grams.iter().map(|gram| schema.stored(gram)));
        let stored = Vec::from_iter(stored.iter().map(|gram| &**gram));
        let mut counts = Vec::with_capacity(grams.len());
        self.get_many(&stored, now, |entry| {
            counts.push(count_of(entry.map(|entry| entry.value)))
        });
        counts
    }

    /// The Stupid Backoff score of every token of the texts.
    pub fn score<'t>(self, texts: &'t Texts, backoff: &Backoff, now: u64) -> Result<Scores<'t>> {
        match self.job.is_none() && self.table.schema().ids.is_none() {
            true => self.table.score(texts, backoff, now),
            false => backoff.score(texts, |grams| Ok(self.counts(grams, now))),
        }
    }

    /// The table, as far as the job has been written down.
    pub(crate) fn written(self) -> &'a PackedTable {
        self.table
    }

    /// See [`PackedTable::for_each_prefix`].
    pub(crate) fn for_each_prefix(
        self,
        texts: &[&[u8]],
        now: u64,
        wanted: impl Fn(usize, usize) -> bool,
        mut each: impl FnMut(usize, usize, i64),
    ) {
        let Some(job) = self.job else {
            return self.table.for_each_prefix(texts, now, wanted, each);
        };
        let mut found = Vec::new();
        for table in [self.table, &job.staged] {
            table.for_each_prefix(texts, NO_CLOCK, &wanted, |index, len, _| {
                found.push((index, len))
            });
        }
        let grams: Vec<_> = found
            .iter()
            .map(|&(index, len)| &texts[index][..len])
            .collect();
        for ((index, len), term) in found.into_iter().zip(self.results(job, &grams, now)) {
            term.inspect(|term| each(index, len, count_of(Some(term.value))));
        }
    }

    #[cold]
    fn results(self, job: &Job, grams: &[&[u8]], now: u64) -> Vec<Option<Term>> {
        let terms = (self.table.terms(grams).into_iter()).zip(job.pending_among(grams));
        let results = grams.iter().zip(terms);
        (results.map(|(gram, (old, pending))| job.result(gram, old, pending, now))).collect()
    }

    /// See [`PackedTable::scan`]. While a job runs, it may visit fewer entries than `count`, or up
    /// to twice as many.
    pub fn scan(
        self,
        from: &[u8],
        prefix: &[u8],
        count: usize,
        now: u64,
        mut each: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Option<Vec<u8>> {
        let Some(job) = self.job else {
            return self.table.scan(from, prefix, count, now, each);
        };
        let until = after_prefix(prefix);
        let span = Span {
            from: from.max(prefix),
            until: until.as_deref(),
            count: count.clamp(1, LONGEST_SCAN),
        };
        let (window, mut flow) = (Window::gather(job, Some(self.table), span), None);
        for row in &window.rows {
            let gram = window.gram(row);
            if flow == Some(ControlFlow::Break(())) {
                return Some(gram.to_vec());
            }
            let result = job.result(gram, row.old, row.is_pending.then_some(row.added), now);
            flow = result.map(|term| each(term.of(gram)));
        }
        window.next
    }

    /// See [`PackedTable::dump_some`].
    pub fn dump(self, from: &[u8], count: usize, now: u64) -> (Vec<u8>, Option<Vec<u8>>) {
        if self.job.is_none() {
            return self.table.dump_some(from, count, now);
        }
        let mut writer = ChunkWriter::new(self.table.schema());
        let next = self.scan(from, b"", count, now, |entry| {
            let pushed = writer.push(entry);
            pushed.expect("a table's entries are in order and within the limits");
            match writer.is_full() || writer.len() >= count {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        (writer.finish(), next)
    }
}

impl Job {
    /// A gram's entry at `now`. `pending` is as [`Job::pending_among`] gives it.
    fn result(
        &self,
        gram: &[u8],
        old: Option<Term>,
        pending: Option<Option<Term>>,
        now: u64,
    ) -> Option<Term> {
        let result = match pending.map(|added| self.revise(gram, old, added)) {
            None | Some(Revision::Keep) => old,
            Some(Revision::Put(new)) => Some(new),
            Some(Revision::Remove) => None,
        };
        result.filter(|term| term.is_live(now))
    }
}
