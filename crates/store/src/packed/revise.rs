//! Changing many numbers at once, by a rule that the caller supplies. Jobs are built on this.

use super::PackedTable;
use super::record::{Codec, NEVER, Record};
use super::tree::Change;
use super::write::put;
use crate::{Entry, Value};

/// An entry of a table of numbers, without its gram.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Term {
    pub value: Value<'static>,
    pub deadline: Option<u64>,
}

/// What becomes of one gram's entry.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Revision {
    Keep,
    Put(Term),
    Remove,
}

impl Term {
    /// The entry of this gram.
    pub fn of(self, gram: &[u8]) -> Entry<'_> {
        let Self { value, deadline } = self;
        Entry {
            gram,
            value,
            deadline,
        }
    }

    /// Whether the entry is still there at `now`.
    pub(crate) fn is_live(&self, now: u64) -> bool {
        self.deadline.is_none_or(|deadline| deadline > now) || now == super::NO_CLOCK
    }
}

/// `None` in a table of bytes.
#[inline(always)]
fn term(codec: Codec, record: Record) -> Option<Term> {
    Some(Term {
        value: codec.number(record.value)?,
        deadline: (record.deadline != NEVER).then_some(record.deadline),
    })
}

impl PackedTable {
    /// Each gram's entry, expired or not.
    pub(crate) fn terms(&self, grams: &[&[u8]]) -> Vec<Option<Term>> {
        let (codec, mut terms) = (self.tree.codec(), Vec::with_capacity(grams.len()));
        (self.tree).get_each(grams, |_, record| {
            terms.push(record.and_then(|record| term(codec, record)));
        });
        terms
    }

    /// Hands over the entries from `from` on, expired or not, until `each` returns false.
    pub(crate) fn scan_terms(&self, from: &[u8], mut each: impl FnMut(&[u8], Term) -> bool) {
        let codec = self.tree.codec();
        self.tree.scan(from, |gram, record| {
            match term(codec, record).is_some_and(|term| each(gram, term)) {
                true => std::ops::ControlFlow::Continue(()),
                false => std::ops::ControlFlow::Break(()),
            }
        });
    }

    /// Revises `len` grams, which are in strictly ascending order. `decide` gets each one's index
    /// and its entry, and must give a number of the table's kind.
    pub(crate) fn revise<'g>(
        &mut self,
        len: usize,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Term>) -> Revision,
    ) {
        if len == 0 {
            return;
        }
        let codec = self.tree.codec();
        let change = |index, old: Option<Record>, buffer: &mut Vec<u8>| match decide(
            index,
            old.and_then(|old| term(codec, old)),
        ) {
            Revision::Keep => Change::Keep,
            Revision::Put(new) => put(new.value, new.deadline, buffer),
            Revision::Remove => Change::Remove,
        };
        (self.tree).edit(|editor| editor.merge_sorted(len, gram_at, change));
    }

    /// No number in the table is further from zero than this.
    pub(crate) fn largest(&self) -> f64 {
        self.tree.tally().largest
    }
}
