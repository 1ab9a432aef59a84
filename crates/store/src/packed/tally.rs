//! The running totals that make `NGRAM.INFO` cost O(1).

use super::allocation::heap_bytes;
use super::tree::Change;
use crate::limits::MAX_ORDER;
use crate::{Entry, Schema, Tokens, Value, ValueKind};

/// The entries of one order: grams of that many tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OrderTally {
    pub order: usize,
    pub entries: u64,
    /// The sum of their counts.
    pub total: i128,
}

#[derive(Clone)]
pub struct Tally {
    pub entries: u64,
    pub expiring: u64,
    pub total: i128,
    /// From order 1 up; empty unless the table can tell a gram's order and has counts.
    pub orders: Vec<OrderTally>,
    tokens: Option<Tokens>,
    /// No number ever stored was further from zero. It spares most batches an overflow check.
    pub largest: f64,
}

impl Tally {
    pub fn new(schema: Schema) -> Self {
        let has_orders = schema.values == ValueKind::Int && schema.ids.is_none();
        let tokens = schema.tokens.filter(|_| has_orders);
        let empty = |order| OrderTally {
            order,
            entries: 0,
            total: 0,
        };
        Self {
            entries: 0,
            expiring: 0,
            total: 0,
            orders: (1..=tokens.map_or(0, |_| MAX_ORDER)).map(empty).collect(),
            tokens,
            largest: 0.0,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.orders)
    }

    /// Accounts for a value taking the place of `old`, and returns that change.
    #[inline(always)]
    pub fn put<'v>(
        &mut self,
        gram: &[u8],
        old: Option<Entry>,
        value: Value<'v>,
        deadline: Option<u64>,
    ) -> Change<'v> {
        if magnitude(value) > self.largest {
            self.largest = magnitude(value);
        }
        let new = Entry {
            gram,
            value,
            deadline,
        };
        self.replace(gram, old, Some(new));
        Change::Put(value, deadline)
    }

    /// Accounts for `old` going, and returns that change.
    pub fn remove(&mut self, old: Option<Entry>) -> Change<'static> {
        if let Some(entry) = old {
            self.replace(entry.gram, old, None);
        }
        Change::Remove
    }

    #[inline(always)]
    fn replace(&mut self, gram: &[u8], old: Option<Entry>, new: Option<Entry>) {
        let count = |entry: Option<Entry>| match entry.map(|entry| entry.value) {
            Some(Value::Int(count)) => i128::from(count),
            _ => 0,
        };
        let expires = |entry: Option<Entry>| u64::from(entry.is_some_and(|e| e.deadline.is_some()));
        let added = i64::from(new.is_some()) - i64::from(old.is_some());
        let growth = count(new) - count(old);
        self.entries = self.entries.wrapping_add_signed(added);
        self.expiring = self.expiring + expires(new) - expires(old);
        self.total += growth;
        if let Some(tokens) = self.tokens
            && let Some(tally) = self.orders.get_mut(tokens.order(gram).wrapping_sub(1))
        {
            tally.entries = tally.entries.wrapping_add_signed(added);
            tally.total += growth;
        }
    }
}

/// How far a number is from zero.
#[inline(always)]
pub fn magnitude(value: Value) -> f64 {
    match value {
        Value::Int(number) => (number as f64).abs(),
        Value::Float(number) => number.abs(),
        Value::Bytes(_) => 0.0,
    }
}
