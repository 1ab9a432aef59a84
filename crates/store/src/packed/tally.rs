//! The running totals that make `NGRAM.INFO` cost O(1).

use super::allocation::{heap_bytes, reserve_tightly};
use super::record::{Codec, NEVER, Record};
use crate::limits::MAX_ORDER;
use crate::{Schema, Tokens, Value, ValueKind};

/// The entries of one order: grams of that many tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OrderTally {
    pub order: usize,
    pub entries: u64,
    /// The sum of their counts.
    pub total: i128,
}

#[derive(Debug, Clone)]
pub struct Tally {
    pub entries: u64,
    pub expiring: u64,
    pub total: i128,
    /// From order 1 up to the highest yet seen.
    orders: Vec<OrderTally>,
    /// No number ever stored was further from zero. It spares most batches an overflow check.
    pub largest: f64,
    codec: Codec,
    /// `None` unless the table has numbers and can tell a gram's order.
    tokens: Option<Tokens>,
    has_counts: bool,
}

impl Tally {
    pub fn new(schema: &Schema) -> Self {
        let has_orders = schema.values != ValueKind::Bytes && schema.ids.is_none();
        Self {
            entries: 0,
            expiring: 0,
            total: 0,
            orders: Vec::new(),
            largest: 0.0,
            codec: Codec::of(schema),
            tokens: schema.tokens.filter(|_| has_orders),
            has_counts: schema.values == ValueKind::Int,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.orders)
    }

    /// The orders that have counts, from the lowest.
    pub fn counted_orders(&self) -> Vec<OrderTally> {
        let orders = self.orders.iter().copied();
        (orders.filter(|tally| self.has_counts && tally.entries > 0)).collect()
    }

    /// Whether it is known that no gram has this many tokens.
    pub fn lacks_order(&self, order: usize) -> bool {
        let is_tallied = self.tokens.is_some() && (1..=MAX_ORDER).contains(&order);
        is_tallied && (self.orders.get(order - 1)).is_none_or(|tally| tally.entries == 0)
    }

    /// Accounts for a gram's record going from `old` to `new`. `None` is an absent entry.
    #[inline(always)]
    pub fn replace(&mut self, gram: &[u8], old: Option<Record>, new: Option<Record>) {
        let order = self.tokens.map_or(0, |tokens| tokens.order(gram));
        self.replace_of_order(order, old, new);
    }

    /// The same, where the gram's order is known.
    #[inline(always)]
    pub fn replace_of_order(&mut self, order: usize, old: Option<Record>, new: Option<Record>) {
        let number = |record: Option<Record>| self.codec.number(record?.value);
        let (old_number, new_number) = (number(old), number(new));
        let magnitude = new_number.map_or(0.0, magnitude);
        if magnitude > self.largest {
            self.largest = magnitude;
        }
        let count = |number| match number {
            Some(Value::Int(count)) => i128::from(count),
            _ => 0,
        };
        let expires =
            |record: Option<Record>| u64::from(record.is_some_and(|r| r.deadline != NEVER));
        let added = i64::from(new.is_some()) - i64::from(old.is_some());
        let growth = count(new_number) - count(old_number);
        debug_assert!(self.entries >= u64::from(old.is_some()) && self.expiring >= expires(old));
        self.entries = self.entries.wrapping_add_signed(added);
        self.expiring = self.expiring + expires(new) - expires(old);
        self.total += growth;
        if self.tokens.is_some() {
            self.add_to_order(order, added, growth);
        }
    }

    /// Accounts for 1 being added to a count of this order. `None` is an absent entry.
    #[inline(always)]
    pub fn count(&mut self, order: usize, old: Option<i64>) {
        let magnitude = magnitude(Value::Int(old.unwrap_or(0) + 1));
        if magnitude > self.largest {
            self.largest = magnitude;
        }
        self.entries += u64::from(old.is_none());
        self.total += 1;
        self.add_to_order(order, old.is_none().into(), 1);
    }

    #[inline(always)]
    fn add_to_order(&mut self, order: usize, added: i64, growth: i128) {
        if (1..=MAX_ORDER).contains(&order) {
            if order > self.orders.len() {
                self.extend_to(order);
            }
            let tally = &mut self.orders[order - 1];
            tally.entries = tally.entries.wrapping_add_signed(added);
            tally.total += growth;
        }
    }

    #[cold]
    fn extend_to(&mut self, highest: usize) {
        let missing = self.orders.len() + 1..highest + 1;
        reserve_tightly(&mut self.orders, missing.len());
        self.orders.extend(missing.map(|order| OrderTally {
            order,
            entries: 0,
            total: 0,
        }));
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
