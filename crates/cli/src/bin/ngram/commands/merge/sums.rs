//! The weighted sum of each gram's values. It is rounded once, as a whole.

use anyhow::{Context, Result};
use ngram_store::{Entry, Error, Value, ValueKind};

use crate::load::Sink;
use crate::output::Text;
use crate::progress::{PROGRESS_STEP, Progress};
use crate::table::Union;

/// Doubles from here on, in either direction, do not fit a count.
const INT_LIMIT: f64 = -(i64::MIN as f64);

pub struct WeightedSum {
    /// The kind of the sums.
    pub values: ValueKind,
    /// One for each source.
    pub weights: Vec<f64>,
    /// Whether all is in integers. A double cannot hold every count above 2^53.
    pub is_exact: bool,
    pub min: Option<Value<'static>>,
}

/// One gram's sum so far.
struct Partial {
    /// `None` after an overflow.
    exact: Option<i128>,
    approximate: f64,
    /// The latest of its terms' deadlines, or none if one has none.
    deadline: Option<u64>,
}

pub fn is_whole(weight: f64) -> bool {
    weight.fract() == 0.0 && weight.abs() < INT_LIMIT
}

impl WeightedSum {
    pub fn write(&self, terms: Union, sink: &mut Sink) -> Result<()> {
        let progress = Progress::entries("merging", Some(terms.size));
        let (mut gram, mut partial, mut taken) = (Vec::new(), None, 0);
        terms.for_each_entry(|source, term| {
            if let Some(whole) = partial.take_if(|_| term.gram != gram) {
                self.finish(&gram, whole, sink)?;
            }
            term.gram.clone_into(&mut gram);
            let sum = partial.get_or_insert(Partial {
                exact: Some(0),
                approximate: 0.0,
                deadline: term.deadline,
            });
            sum.deadline = sum.deadline.zip(term.deadline).map(|(a, b)| a.max(b));
            let weight = self.weights[source];
            match term.value {
                Value::Int(count) if self.is_exact => {
                    let product = i128::from(weight as i64) * i128::from(count);
                    sum.exact = sum.exact.and_then(|so_far| so_far.checked_add(product));
                }
                Value::Int(count) => sum.approximate += weight * count as f64,
                Value::Float(number) => sum.approximate += weight * number,
                Value::Bytes(_) => return Err(Error::NotNumeric.into()),
            }
            taken += 1;
            if taken % PROGRESS_STEP == 0 {
                progress.advance(PROGRESS_STEP);
            }
            Ok(())
        })?;
        partial.map_or(Ok(()), |whole| self.finish(&gram, whole, sink))
    }

    fn finish(&self, gram: &[u8], sum: Partial, sink: &mut Sink) -> Result<()> {
        let number = sum.approximate;
        let value = match self.values {
            _ if self.is_exact => (sum.exact.and_then(|sum| sum.try_into().ok())).map(Value::Int),
            ValueKind::Int => (-INT_LIMIT..INT_LIMIT)
                .contains(&number)
                .then_some(Value::Int(number as i64)),
            _ => number.is_finite().then_some(Value::Float(number)),
        };
        let value = (value.ok_or(Error::Overflow(self.values)))
            .with_context(|| format!("the sum for \"{}\" is too large", Text(gram)))?;
        if self.min.is_some_and(|min| value.is_below(min)) {
            return Ok(());
        }
        sink.entry(Entry {
            gram,
            value,
            deadline: sum.deadline,
        })
    }
}
