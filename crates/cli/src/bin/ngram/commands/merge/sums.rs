//! The weighted sum of each gram's values.
//!
//! The sources' entries are sorted so that a gram's values lie together, one for each source:
//!
//! ```text
//! key: the gram's length: u16 | the gram | the source's number: u16        value: as text
//! ```
//!
//! So each sum is rounded once, as a whole, and an entry that a scan returns twice counts once.

use anyhow::{Context, Result, bail, ensure};
use ngram_cli::sort::{SortArgs, Sorted, Sorter};
use ngram_store::{Error, Schema, Value, ValueKind};

use crate::commands::{from_text, threshold};
use crate::output::{Entries, Text, note};
use crate::progress::{PROGRESS_STEP, Progress};
use crate::server::Server;
use crate::signals;
use crate::table::Table;

/// Doubles from here on, in either direction, do not fit a count.
const INT_LIMIT: f64 = -(i64::MIN as f64);

pub fn read_terms(server: &mut Server, sources: &[Table], sort: &SortArgs) -> Result<Sorted> {
    let stats = sources.iter().map(|source| source.stats(server));
    let stats: Vec<_> = stats.collect::<Result<_>>()?;
    let expected = stats.into_iter().map(|stats| Some(stats?.entries)).sum();
    let progress = Progress::entries("reading", expected);
    let mut sorter = Sorter::new(ValueKind::Bytes, sort);
    let (mut key, mut text, mut expiring) = (Vec::new(), Vec::new(), 0);
    for (source, number) in sources.iter().zip(0..=u16::MAX) {
        source.dump(server, |chunk, _| {
            for entry in chunk.entries() {
                key.clear();
                key.extend((entry.gram.len() as u16).to_be_bytes());
                key.extend(entry.gram);
                key.extend(number.to_be_bytes());
                text.clear();
                entry.value.write_text(&mut text);
                sorter.push(&key, Value::Bytes(&text))?;
                expiring += u64::from(entry.deadline.is_some());
            }
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
    }
    if expiring > 0 {
        note(format_args!(
            "ngram: the sources have {} with a TTL, and the sums have no TTLs",
            Entries(expiring)
        ));
    }
    Ok(sorter.finish()?)
}

pub struct WeightedSum {
    /// The kind of the sums.
    values: ValueKind,
    /// Each source's kind of value, and its weight.
    sources: Vec<(ValueKind, f64)>,
    /// Whether all is in integers. A double cannot hold every count above 2^53.
    is_exact: bool,
    min: Option<Value<'static>>,
}

impl WeightedSum {
    pub fn new(
        schema: Schema,
        sources: &[Table],
        weights: Vec<f64>,
        min: Option<&str>,
    ) -> Result<Self> {
        let values = schema.values;
        ensure!(
            values != ValueKind::Bytes,
            "sums need --values int or float"
        );
        let kinds = sources.iter().map(|source| source.schema.values);
        let sources: Vec<_> = kinds.zip(weights).collect();
        let is_whole = |&(kind, weight): &(ValueKind, f64)| {
            kind == ValueKind::Int && weight.fract() == 0.0 && weight.abs() < INT_LIMIT
        };
        Ok(Self {
            values,
            is_exact: values == ValueKind::Int && sources.iter().all(is_whole),
            sources,
            min: min.map(|min| threshold(values, min)).transpose()?,
        })
    }

    pub fn of_each_gram(&self, mut terms: Sorted, sort: &SortArgs) -> Result<Sorted> {
        let progress = Progress::entries("adding", Some(1));
        let mut sums = Sorter::new(self.values, sort);
        // The gram being summed, and its weights and values so far.
        let (mut gram, mut so_far) = (Vec::new(), Vec::new());
        for taken in 1u64.. {
            let term = terms.next_entry()?;
            let next = term.map(|term| &term.gram[2..term.gram.len() - 2]);
            if !so_far.is_empty() && next != Some(&gram) {
                let sum = (self.of(&so_far).ok_or(Error::Overflow(self.values)))
                    .with_context(|| format!("the sum for \"{}\" is too large", Text(&gram)))?;
                if !self.min.is_some_and(|min| sum.is_below(min)) {
                    sums.push(&gram, sum)?;
                }
                so_far.clear();
            }
            let (Some(term), Some(next)) = (term, next) else {
                break;
            };
            next.clone_into(&mut gram);
            let number = term.gram.last_chunk().expect("keys end with a source");
            let (kind, weight) = self.sources[usize::from(u16::from_be_bytes(*number))];
            so_far.push(match from_text(kind, term.value)? {
                Value::Int(count) => (weight, count, count as f64),
                Value::Float(number) => (weight, 0, number),
                Value::Bytes(_) => bail!(Error::NotNumeric),
            });
            if taken % PROGRESS_STEP == 0 {
                signals::check()?;
                progress.estimate(taken, terms.fraction_done());
            }
        }
        Ok(sums.finish()?)
    }

    /// A term is a weight, and a value as an integer and as a double. `None` is an overflow.
    fn of(&self, terms: &[(f64, i64, f64)]) -> Option<Value<'static>> {
        if self.is_exact {
            let sum = terms.iter().try_fold(0i128, |sum, &(weight, count, _)| {
                sum.checked_add(i128::from(weight as i64) * i128::from(count))
            });
            return sum?.try_into().ok().map(Value::Int);
        }
        let sum = (terms.iter()).fold(0.0, |sum, (weight, _, number)| sum + weight * number);
        match self.values {
            ValueKind::Int => (-INT_LIMIT..INT_LIMIT)
                .contains(&sum)
                .then_some(Value::Int(sum as i64)),
            _ => sum.is_finite().then_some(Value::Float(sum)),
        }
    }
}
