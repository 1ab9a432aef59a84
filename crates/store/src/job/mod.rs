//! A job: one change to a whole table, made a step at a time while others write.
//!
//! A job on numbers counts as applied from the moment at which it is taken on. Its steps only
//! write the results down, in the grams' order, and a cursor says how far they have come:
//!
//! ```text
//!                 written down        |  pending
//! table    a=12  b=7  c=3             |  m=5   p=1   q=9   z=2
//! staged                              |  m=1   n=4   q=1
//! aside                               |              q
//!                                  cursor
//! ```
//!
//! A read of a pending gram works its result out (see [`Outlook`]). A write to one first has the
//! result written down, and sets the gram *aside*, so that the steps pass over it: `q` above. So
//! every entry is changed exactly once, and every write comes after the job. What the table means
//! never depends on how far the steps have come, which lets a replica take steps of its own size.
//!
//! A model's statistics span its grams, so it cannot be read half-merged. Its job merges into a
//! copy, which shares the model's memory until it differs, and which takes the model's place at the
//! end. Whatever the model learns meanwhile, the copy must learn too.

mod formula;
mod outlook;
#[cfg(test)]
mod tests;
mod window;

pub use formula::Formula;
pub use outlook::Outlook;

use crate::chunk::Chunk;
use crate::packed::{Revision, Term};
use crate::statistics::MAX_NUMBER;
use crate::{Error, Merge, NO_CLOCK, PackedTable, Result, Schema, Value, ValueKind};
use formula::TooLarge;
use window::{Span, Window};

/// How many entries one step takes from each table: under a millisecond's work. Fewer are taken
/// where each costs a lookup of its own, or several.
const DENSE_STEP: usize = 2048;
const SPARSE_STEP: usize = 512;
const MODEL_STEP: usize = 256;

/// About what a write to a model copies, if a clone shares the bucket and the nodes above it.
const COPIED_PER_WRITE: u64 = 4096;

/// A job that is not finished. Its methods take the table that it is on.
#[derive(Clone)]
pub struct Job {
    /// The table's settings.
    schema: Schema,
    pub formula: Formula,
    /// When the job was taken on. An entry that had expired by then counts as absent.
    pub at: u64,
    /// What is added. Those before the cursor no longer matter.
    pub staged: PackedTable,
    /// The grams that are set aside or, for a model, the copy.
    pub aside: PackedTable,
    /// The first gram that the steps have not reached.
    pub cursor: Vec<u8>,
    pub progress: Progress,
}

/// What a job has done so far, in entries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub new: u64,
    pub removed: u64,
}

/// A gram whose result the table's values cannot hold.
#[derive(Debug, PartialEq, Eq)]
pub struct Overflow(pub Vec<u8>);

/// One step's results for a table whose entries the caller keeps.
pub struct Results {
    pub entries: Vec<(Vec<u8>, Term)>,
    /// How many of them the table lacks.
    pub new: u64,
    /// Where the next step starts, unless this was the last.
    pub next: Option<Vec<u8>>,
}

impl Job {
    /// A job on `table`. Refuses a formula or a staged table that does not go with its settings.
    pub fn new(
        table: &PackedTable,
        formula: Formula,
        staged: PackedTable,
        at: u64,
    ) -> Result<Self> {
        let schema = table.schema();
        formula.check(schema)?;
        let values = staged.schema().values;
        if values == ValueKind::Bytes || staged.schema() != (Schema { values, ..schema }) {
            return Err(Error::Settings(
                "the staged table must hold numbers, and otherwise have the table's settings; \
                 create it with those that NGRAM.INFO lists",
            ));
        }
        let swept = if formula.sweeps() { table.len() } else { 0 };
        Ok(Self {
            schema,
            formula,
            at,
            aside: match schema.model {
                Some(_) => table.clone(),
                None => PackedTable::new(Schema {
                    values: ValueKind::Int,
                    ..schema
                }),
            },
            cursor: Vec::new(),
            progress: Progress {
                total: staged.len().saturating_add(swept),
                ..Progress::default()
            },
            staged,
        })
    }

    /// The copy of a model, which must learn whatever the model does.
    pub fn copy_of_model(&mut self) -> Option<&mut PackedTable> {
        self.schema.model.map(|_| &mut self.aside)
    }

    /// The memory that the job has beside `table`. For a model's copy, that is an estimate.
    pub fn bytes(&self, table: &PackedTable) -> u64 {
        let aside = match self.schema.model {
            Some(_) => (self
                .aside
                .copied_bytes()
                .saturating_sub(table.copied_bytes()))
            .min(table.bytes())
            .saturating_add(self.aside.bytes().saturating_sub(table.bytes())),
            None => self.aside.bytes(),
        };
        self.staged.bytes() + aside
    }

    /// About how much more memory is in use at the job's end than at its start.
    pub fn room_needed(&self, table: &PackedTable) -> u64 {
        if self.staged.is_empty() || self.is_only_a_move(table) {
            return 0;
        }
        let copied = self.staged.len().saturating_mul(COPIED_PER_WRITE);
        let copy = self.schema.model.map_or(0, |_| copied.min(table.bytes()));
        self.staged.bytes() + copy
    }

    /// Whether the staged table is the result as it stands.
    fn is_only_a_move(&self, table: &PackedTable) -> bool {
        table.is_empty() && self.formula.only_adds() && self.staged.schema() == self.schema
    }

    /// Does all of a new job that takes no work, such as adding to an empty table. True if it did.
    pub fn finish_at_once(&mut self, table: &mut PackedTable) -> bool {
        if self.is_only_a_move(table) {
            *table = self.staged.clone();
            (self.progress.new, self.progress.done) = (table.len(), table.len());
            return true;
        }
        self.staged.is_empty() && !self.formula.sweeps()
    }

    /// Looks at some grams from `from` on for a result that overflows. Returns where to go on,
    /// unless none can any more. Few tables have numbers so large that any gram needs a look.
    pub fn check(
        &self,
        table: &PackedTable,
        from: &[u8],
    ) -> std::result::Result<Option<Vec<u8>>, Overflow> {
        let kind = self.schema.values;
        if (self.formula).is_safe_for(kind, table.largest(), self.staged.largest()) {
            return Ok(None);
        }
        let window = self.window(table, from, None, SPARSE_STEP);
        self.check_grams(table, &window.grams())?;
        Ok(window.next)
    }

    /// Looks at these grams for a result that overflows.
    pub fn check_grams(
        &self,
        table: &PackedTable,
        grams: &[&[u8]],
    ) -> std::result::Result<(), Overflow> {
        let terms = table.terms(grams).into_iter().zip(self.staged.terms(grams));
        grams
            .iter()
            .zip(terms)
            .try_for_each(|(gram, (old, added))| {
                (self.try_revise(gram, old, added).map(drop)).map_err(|_| Overflow(gram.to_vec()))
            })
    }

    /// Refuses to merge two models whose counts would not fit one.
    pub fn check_models(&self, table: &PackedTable) -> Result<()> {
        let largest = table.largest() + self.staged.largest();
        match self.schema.model.is_some() && largest >= MAX_NUMBER as f64 {
            true => Err(Error::Overflow(ValueKind::Int)),
            false => Ok(()),
        }
    }

    /// Takes one step, which ends before `until` at the latest. True once the job is finished.
    ///
    /// Only a model with statistics that no corpus gives can fail. It is then as it was before the
    /// job, which must be given up.
    pub fn step(&mut self, table: &mut PackedTable, until: Option<&[u8]>) -> Result<bool> {
        let next = match self.schema.model {
            Some(_) => self.merge_models(until)?,
            None => self.write_down_window(table, until),
        };
        let Some(next) = next.or_else(|| until.map(<[u8]>::to_vec)) else {
            if self.schema.model.is_some() {
                // The old model leaves with the job, so that the caller chooses where it is freed.
                std::mem::swap(table, &mut self.aside);
            }
            self.progress.done = self.progress.total;
            return Ok(true);
        };
        self.cursor = next.max(std::mem::take(&mut self.cursor));
        Ok(false)
    }

    fn merge_models(&mut self, until: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        let (bytes, next) = self.staged.dump_some(&self.cursor, MODEL_STEP, NO_CLOCK);
        let mut chunk = Chunk::parse(&bytes)?;
        let is_in_range = |gram: &[u8]| until.is_none_or(|until| gram < until);
        chunk.retain(|entry| is_in_range(entry.gram));
        self.progress.new += self.aside.load(&chunk, Merge::Add)? as u64;
        self.progress.advance(chunk.len());
        Ok(next.filter(|next| is_in_range(next)))
    }

    fn write_down_window(
        &mut self,
        table: &mut PackedTable,
        until: Option<&[u8]>,
    ) -> Option<Vec<u8>> {
        let is_dense = self.formula.sweeps() || self.staged.len() > table.len() / 4;
        let count = if is_dense { DENSE_STEP } else { SPARSE_STEP };
        let mut window = self.window(table, &self.cursor, until, count);
        let (mut rows, mut read) = (std::mem::take(&mut window.rows), 0);
        rows.retain(|row| {
            row.is_pending && {
                read += usize::from(row.old.is_some()) + usize::from(row.added.is_some());
                // A bucket in which nothing changes is not written, and so is not copied either.
                row.added.is_some()
                    || self.revise(window.gram(row), row.old, None) != Revision::Keep
            }
        });
        self.write_down(table, rows.len(), |index| {
            (window.gram(&rows[index]), rows[index].added)
        });
        self.progress.advance(read);
        window.next
    }

    /// Writes down the results of some grams that are about to be written, and sets them aside.
    pub fn settle<'g>(&mut self, table: &mut PackedTable, grams: impl Iterator<Item = &'g [u8]>) {
        if self.schema.model.is_some() {
            return;
        }
        let mut grams: Vec<&[u8]> = grams.filter(|&gram| gram >= &self.cursor[..]).collect();
        grams.sort_unstable();
        grams.dedup();
        let pending = self.pending_among(&grams);
        let changes: Vec<_> = (grams.into_iter().zip(pending))
            .filter_map(|(gram, added)| Some((gram, added?)))
            .collect();
        self.write_down(table, changes.len(), |index| changes[index]);
        let mark = Revision::Put(Term {
            value: Value::Int(1),
            deadline: None,
        });
        (self.aside).revise(changes.len(), |index| changes[index].0, |_, _| mark);
    }

    /// For each gram: `None` if the job will leave it alone, and otherwise what is added to it.
    fn pending_among(&self, grams: &[&[u8]]) -> Vec<Option<Option<Term>>> {
        let terms = self
            .staged
            .terms(grams)
            .into_iter()
            .zip(self.aside.terms(grams));
        let pending = grams.iter().zip(terms).map(|(&gram, (added, aside))| {
            let matters = added.is_some() || self.formula.sweeps();
            (matters && aside.is_none() && gram >= &self.cursor[..]).then_some(added)
        });
        pending.collect()
    }

    /// `change_at` gives `len` grams in strictly ascending order, with what is added to each.
    fn write_down<'g>(
        &mut self,
        table: &mut PackedTable,
        len: usize,
        change_at: impl Fn(usize) -> (&'g [u8], Option<Term>),
    ) {
        let (mut new, mut removed) = (0, 0);
        let decide = |index: usize, old: Option<Term>| {
            let (gram, added) = change_at(index);
            let revision = self.revise(gram, old, added);
            new += u64::from(matches!(revision, Revision::Put(_)) && self.live(old).is_none());
            removed += u64::from(revision == Revision::Remove);
            revision
        };
        table.revise(len, |index| change_at(index).0, decide);
        self.progress.new += new;
        self.progress.removed += removed;
    }

    /// The results of up to `count` additions from `from` on, for a table whose entries the caller
    /// keeps, and which `fetch` reads. The formula must not sweep.
    pub fn results<E: From<Overflow>>(
        &self,
        from: &[u8],
        count: usize,
        fetch: impl FnOnce(&[&[u8]]) -> std::result::Result<Vec<Option<Term>>, E>,
    ) -> std::result::Result<Results, E> {
        let until = None;
        let window = Window::gather(self, None, Span { from, until, count });
        let (mut entries, mut new) = (Vec::new(), 0);
        for (row, old) in window.rows.iter().zip(fetch(&window.grams())?) {
            let gram = window.gram(row);
            let revision = self.try_revise(gram, old, row.added);
            if let Revision::Put(term) = revision.map_err(|_| Overflow(gram.to_vec()))? {
                entries.push((gram.to_vec(), term));
                new += u64::from(old.is_none());
            }
        }
        let next = window.next;
        Ok(Results { entries, new, next })
    }

    /// The next grams that the job may change. The table's are among them only if it sweeps.
    fn window(
        &self,
        table: &PackedTable,
        from: &[u8],
        until: Option<&[u8]>,
        count: usize,
    ) -> Window {
        let swept = self.formula.sweeps().then_some(table);
        Window::gather(self, swept, Span { from, until, count })
    }

    fn live(&self, term: Option<Term>) -> Option<Term> {
        term.filter(|term| term.is_live(self.at))
    }

    #[inline(always)]
    fn try_revise(
        &self,
        gram: &[u8],
        old: Option<Term>,
        added: Option<Term>,
    ) -> std::result::Result<Revision, TooLarge> {
        (self.formula).revise(self.schema, gram, self.live(old), self.live(added))
    }

    /// A job that is taken on cannot fail, so a result that overflows stops at the limit. That
    /// takes a job that was checked some time before it was taken on, as those of shards are.
    #[inline(always)]
    fn revise(&self, gram: &[u8], old: Option<Term>, added: Option<Term>) -> Revision {
        (self.try_revise(gram, old, added)).unwrap_or_else(|TooLarge(nearest)| nearest)
    }
}

impl Progress {
    /// Notes that more entries are done. Writes may have added some, so the total is a limit.
    pub fn advance(&mut self, entries: usize) {
        self.done = self.total.min(self.done.saturating_add(entries as u64));
    }
}
