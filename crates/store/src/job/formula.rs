//! What a job does to one entry: `scale * old + weight * added`, less the results below a floor.

use crate::packed::{Revision, Term};
use crate::value::scale_integer;
use crate::{Error, Result, Schema, Value, ValueKind};

/// The rule of a job. The default adds, and does nothing else.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Formula {
    pub scale: f64,
    pub weight: f64,
    pub floor: Option<Value<'static>>,
    /// If there is one, the floor holds only for grams of this order.
    pub order: Option<usize>,
    /// Whether an entry that is in both tables gets the later deadline, and not its own.
    pub takes_latest: bool,
}

impl Default for Formula {
    fn default() -> Self {
        Self {
            scale: 1.0,
            weight: 1.0,
            floor: None,
            order: None,
            takes_latest: false,
        }
    }
}

/// A result that the table's values cannot hold. This has the nearest one that they can.
pub(super) struct TooLarge(pub Revision);

/// Below this, a double holds every integer.
const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
const INT_LIMIT: f64 = i64::MAX as f64;

impl Formula {
    /// Refuses a formula that makes no sense for a table with these settings.
    pub fn check(&self, schema: Schema) -> Result<()> {
        if schema.values == ValueKind::Bytes {
            return Err(Error::NeedsNumbers("a job"));
        }
        schema.check_not_frozen()?;
        if !self.only_adds() {
            schema.check_editable()?;
        }
        if !(self.scale.is_finite() && self.weight.is_finite()) {
            return Err(Error::NotAFloat);
        }
        if let Some(order) = self.order {
            crate::limits::check_order(order as i64)?;
            schema
                .ids
                .map_or(Ok(()), |_| Err(Error::NeedsExactGrams("ORDER")))?;
            schema.tokens.ok_or(Error::NeedsTokens)?;
        }
        (self.floor).map_or(Ok(()), |floor| schema.values.check(floor))
    }

    /// Whether it can change an entry to which nothing is added.
    pub fn sweeps(&self) -> bool {
        self.scale != 1.0 || self.floor.is_some()
    }

    /// Whether each added number goes in as it is, and nothing else changes.
    pub fn only_adds(&self) -> bool {
        !self.sweeps() && self.weight == 1.0
    }

    /// The options of `NGRAM.APPLY` that ask for it.
    pub fn options(&self) -> Vec<Vec<u8>> {
        let factor = |factor| (factor != 1.0).then_some(Value::Float(factor));
        let named = [
            ("SCALE", factor(self.scale)),
            ("WEIGHT", factor(self.weight)),
            ("MIN", self.floor),
            ("ORDER", self.order.map(|order| Value::Int(order as i64))),
        ];
        let mut words = Vec::new();
        for (name, value) in named {
            if let Some(value) = value {
                let mut text = Vec::new();
                value.write_text(&mut text);
                words.extend([name.into(), text]);
            }
        }
        words.extend(self.takes_latest.then(|| "LATEST".into()));
        words
    }

    /// What becomes of a gram that has these entries, neither of them expired.
    #[inline(always)]
    pub(super) fn revise(
        &self,
        schema: Schema,
        gram: &[u8],
        old: Option<Term>,
        added: Option<Term>,
    ) -> std::result::Result<Revision, TooLarge> {
        let deadline = match (old, added) {
            (None, None) => return Ok(Revision::Keep),
            (Some(old), Some(added)) if self.takes_latest => {
                old.deadline.zip(added.deadline).map(|(a, b)| a.max(b))
            }
            (Some(first), _) | (None, Some(first)) => first.deadline,
        };
        let number = |term: Option<Term>| term.map(|term| term.value);
        let exact = match schema.values {
            ValueKind::Int => self.count(number(old), number(added)).map(Value::Int),
            _ => {
                let sum = self.estimate(number(old), number(added));
                sum.is_finite().then_some(Value::Float(sum))
            }
        };
        let value = exact.unwrap_or_else(|| self.limit(schema.values, number(old), number(added)));
        let is_dropped = self.floor.is_some_and(|floor| value.is_below(floor))
            && (self.order.zip(schema.tokens))
                .is_none_or(|(order, tokens)| tokens.order(gram) == order);
        let revision = match (Term { value, deadline }, old) {
            (_, None) if is_dropped => Revision::Keep,
            _ if is_dropped => Revision::Remove,
            (new, Some(old)) if new == old => Revision::Keep,
            (new, _) => Revision::Put(new),
        };
        exact.map(|_| revision).ok_or(TooLarge(revision))
    }

    /// The result in doubles.
    #[inline]
    fn estimate(&self, old: Option<Value>, added: Option<Value>) -> f64 {
        self.scale * double(old) + self.weight * double(added)
    }

    /// The result as an integer, rounded toward zero once, as a whole. `None` if it overflows.
    #[inline(always)]
    fn count(&self, old: Option<Value>, added: Option<Value>) -> Option<i64> {
        let (old_size, added_size) = (double(old).abs(), double(added).abs());
        let size = self.scale.abs() * old_size + self.weight.abs() * added_size;
        if size.max(old_size).max(added_size) < EXACT {
            return Some(self.estimate(old, added) as i64);
        }
        self.large_count(old, added)
    }

    /// A double would lose the low digits of such a count, so each product is worked out alone.
    #[cold]
    fn large_count(&self, old: Option<Value>, added: Option<Value>) -> Option<i64> {
        let product = |number: Option<Value>, factor: f64| match number {
            Some(Value::Int(count)) if factor.fract() == 0.0 && factor.abs() < INT_LIMIT => {
                Some(i128::from(count) * factor as i128)
            }
            Some(Value::Int(count)) => scale_integer(count, factor).map(i128::from),
            other => Some(double(other) * factor)
                .filter(|product| product.abs() < 2.0 * INT_LIMIT)
                .map(|product| product as i128),
        };
        let sum = product(old, self.scale)?.checked_add(product(added, self.weight)?)?;
        sum.try_into().ok()
    }

    /// The highest or the lowest value, whichever a result that overflows is past.
    #[cold]
    fn limit(&self, kind: ValueKind, old: Option<Value>, added: Option<Value>) -> Value<'static> {
        // Both factors are shrunk alike, so that neither product is infinite.
        let larger = self.scale.abs().max(self.weight.abs());
        let share = |number, factor: f64| double(number) * (factor / larger);
        match (kind, share(old, self.scale) < -share(added, self.weight)) {
            (ValueKind::Int, true) => Value::Int(i64::MIN),
            (ValueKind::Int, false) => Value::Int(i64::MAX),
            (_, true) => Value::Float(f64::MIN),
            (_, false) => Value::Float(f64::MAX),
        }
    }

    /// Whether no result can overflow, where no number is further from zero than these.
    pub(super) fn is_safe_for(&self, kind: ValueKind, old: f64, added: f64) -> bool {
        // Half the true limit leaves ample room for rounding in this estimate.
        let safe = match kind {
            ValueKind::Int => INT_LIMIT / 2.0,
            _ => f64::MAX / 2.0,
        };
        let cannot_grow = self.scale == 1.0 || self.scale.abs() < 1.0;
        cannot_grow && added == 0.0 || self.scale.abs() * old + self.weight.abs() * added < safe
    }
}

/// An absent entry counts as 0.
#[inline(always)]
fn double(number: Option<Value>) -> f64 {
    match number {
        Some(Value::Int(number)) => number as f64,
        Some(Value::Float(number)) => number,
        _ => 0.0,
    }
}
