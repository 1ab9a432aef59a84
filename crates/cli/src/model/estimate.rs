//! From a live model's chunks to the probability and the backoff of each gram.
//!
//! A gram's probability needs its context's statistics and its suffix's probability. A table gives
//! grams in byte order, which brings the first. Sorting them again with their bytes reversed brings
//! the second. See [`super::families`].
//!
//! Pruning by counts works as in `lmplz`: a context leaves the whole count of each pruned
//! continuation to the order below, where it leaves only the discount of one that is kept.

use ngram_store::chunk::Chunk;
use ngram_store::model::{Model, Smoothing};
use ngram_store::statistics::{Continuations, Statistics, Totals};
use ngram_store::{Schema, Value, ValueKind};

use super::families::{Children, Families, Prefixes, lacks_part, reverse_into};
use crate::sort::{SortArgs, Sorter};
use crate::{Result, Watch};

/// Collects a live model's chunks, and then gives its estimates.
pub struct Estimator {
    schema: Schema,
    totals: Totals,
    families: Families<Gram>,
    kept: Kept,
}

/// What the model says of one gram.
pub struct Estimate<'a> {
    pub gram: &'a [u8],
    pub order: usize,
    pub count: u64,
    /// 0 for the start marker, which is never predicted.
    pub probability: f64,
    /// That of the gram without its first token.
    pub lower: f64,
    /// `None` if nothing can follow the gram.
    pub backoff: Option<f64>,
}

#[derive(Clone, Copy)]
struct Gram {
    statistics: Statistics,
    /// Those of its continuations that are not pruned.
    kept: Continuations,
    is_pruned: bool,
}

/// The grams that are not pruned.
struct Kept {
    model: Model,
    /// For each order from 1, the highest count that is pruned. The last serves all higher orders.
    thresholds: Vec<u64>,
    /// Each gram's bytes reversed, with its record and its context's.
    reversed: Sorter,
    key: Vec<u8>,
    records: Vec<u8>,
}

impl Estimator {
    /// Refuses a table that is no live model. The thresholds must not fall.
    pub fn new(schema: Schema, thresholds: &[u64], sort: &SortArgs) -> Result<Self> {
        let model = Model::of(schema)?;
        schema.check_not_frozen()?;
        Ok(Self {
            schema,
            totals: Totals::default(),
            families: Families::new(model),
            kept: Kept {
                model,
                thresholds: thresholds.to_vec(),
                reversed: Sorter::new(ValueKind::Bytes, sort),
                key: Vec::new(),
                records: Vec::new(),
            },
        })
    }

    /// Takes the model's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.schema.check_accepts(&chunk.schema())?;
        for (index, entry) in chunk.entries().enumerate() {
            let (record, order) = chunk.record(index);
            let statistics = Statistics::of(record);
            self.totals.replace(order, 0, statistics.adjusted);
            let gram = Gram {
                statistics,
                kept: statistics.continuations,
                is_pruned: self.kept.prunes(entry.gram, order, statistics.count),
            };
            self.families
                .push(entry.gram, gram, |context, gram, children| {
                    self.kept.close(context, gram, children)
                })?;
        }
        Ok(())
    }

    /// Hands over every gram that is kept, in no useful order, and the unigrams that every model has
    /// even unseen: the markers and the unknown token.
    pub fn finish(
        mut self,
        watch: Watch,
        mut each: impl FnMut(Estimate) -> Result<()>,
    ) -> Result<()> {
        let (model, smoothing) = (self.kept.model, Smoothing::new(&self.totals));
        let mut unigrams = (self.families)
            .finish(|context, gram, children| self.kept.close(context, gram, children))?;
        let mut empty = Gram::of_context(smoothing.unigrams);
        self.kept.close(b"", &mut empty, &mut unigrams)?;
        drop(unigrams);
        // Even an empty model knows the end marker, and there is one share for the unknown.
        let uniform = 1.0 / (empty.kept.by_count.iter().sum::<u64>().max(1) + 1) as f64;

        let (start, end) = (model.tokens.start_marker(), model.tokens.end_marker());
        let mut unseen = vec![start, end, model.tokens.unknown()];
        let (mut suffixes, mut spelled) = (Prefixes::<f64>::default(), Vec::new());
        let reversed = self.kept.reversed.finish_watched(watch)?;
        reversed.for_each_bytes(watch, |key, mut records| {
            let [gram, context] = [(); 2].map(|()| Gram::read(&mut records));
            let spelled = reverse_into(key, &mut spelled);
            let order = model.tokens.order(spelled);
            suffixes.move_to(key);
            let lower = if order == 1 {
                unseen.retain(|&token| token != spelled);
                uniform
            } else {
                *suffixes
                    .get(model.suffix(spelled).len())
                    .ok_or_else(|| lacks_part(spelled))?
            };
            let Statistics {
                count, adjusted, ..
            } = gram.statistics;
            let own =
                smoothing.probability(order, &context.statistics.continuations, adjusted, 0.0);
            let probability = (own + context.backoff(&smoothing, order) * lower).min(1.0);
            suffixes.keep(probability);
            each(Estimate {
                gram: spelled,
                order,
                count,
                probability: if spelled == start { 0.0 } else { probability },
                lower,
                backoff: (model.can_continue(spelled, order))
                    .then(|| gram.backoff(&smoothing, order + 1)),
            })
        })?;
        let probability = empty.backoff(&smoothing, 1) * uniform;
        unseen.into_iter().try_for_each(|gram| {
            let probability = if gram == start { 0.0 } else { probability };
            each(Estimate {
                gram,
                order: 1,
                count: 0,
                probability,
                lower: uniform,
                backoff: None,
            })
        })
    }
}

impl Kept {
    fn prunes(&self, gram: &[u8], order: usize, count: u64) -> bool {
        let (tokens, threshold) = (
            self.model.tokens,
            self.thresholds.get(order - 1).or(self.thresholds.last()),
        );
        threshold.is_some_and(|&most| count <= most)
            && gram != tokens.start_marker()
            && gram != tokens.end_marker()
    }

    /// Takes a context's children, now that it is known which of them are kept.
    fn close(
        &mut self,
        spelled: &[u8],
        context: &mut Gram,
        children: &mut Children<Gram>,
    ) -> Result<()> {
        for pruned in children.values.iter().filter(|child| child.is_pruned) {
            context.kept.remove(pruned.statistics.adjusted);
        }
        children.try_for_each(spelled, |gram, child| {
            if child.is_pruned {
                return Ok(());
            }
            self.records.clear();
            child.write(&mut self.records);
            context.write(&mut self.records);
            self.reversed.push(
                reverse_into(gram, &mut self.key),
                Value::Bytes(&self.records),
            )
        })
    }
}

/// No record of statistics starts with this byte.
const SOME_ARE_PRUNED: u8 = 0;

impl Gram {
    fn of_context(continuations: Continuations) -> Self {
        Self {
            statistics: Statistics {
                continuations,
                ..Statistics::default()
            },
            kept: continuations,
            is_pruned: false,
        }
    }

    /// The share of the probability that it leaves to the order below that of its continuations.
    #[inline]
    fn backoff(&self, smoothing: &Smoothing, order: usize) -> f64 {
        let (all, kept) = (self.statistics.continuations.sum(), self.kept.sum());
        let discounts = smoothing.backoff(order, &self.kept);
        match all == kept {
            true => discounts,
            false => (discounts * kept as f64 + (all - kept) as f64) / all as f64,
        }
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.statistics.write(out);
        if self.kept != self.statistics.continuations {
            out.push(SOME_ARE_PRUNED);
            Self::of_context(self.kept).statistics.write(out);
        }
    }

    #[inline]
    fn read(input: &mut &[u8]) -> Self {
        let statistics = Statistics::read(input).unwrap_or_default();
        let mut kept = statistics.continuations;
        if let [SOME_ARE_PRUNED, rest @ ..] = *input {
            *input = rest;
            kept = Statistics::read(input).unwrap_or_default().continuations;
        }
        Self {
            statistics,
            kept,
            is_pruned: false,
        }
    }
}
