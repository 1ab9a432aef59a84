//! From a live model to a frozen one, whole or pruned.

use ngram_store::chunk::Chunk;
use ngram_store::frozen::Weights;
use ngram_store::model::{Model, log10};
use ngram_store::{Schema, ValueKind};

use super::entropy;
use super::estimate::Estimator;
use super::frozen::{FrozenChunks, push_weights};
use crate::sort::{SortArgs, Sorter};
use crate::{Error, Result, Watch};

/// Which grams are kept.
#[derive(Debug, Clone, clap::Args)]
pub struct PruneArgs {
    /// Leave out the grams of each order whose count is at most this; the last serves all higher orders
    #[arg(long, value_name = "T1,T2,...", value_delimiter = ',')]
    pub prune: Vec<u64>,
    /// Keep the N grams whose loss would change the model most
    #[arg(long, value_name = "N", conflicts_with = "prune")]
    pub entries: Option<u64>,
}

/// Collects a live model's chunks, and then gives the frozen one's.
pub struct Freezer {
    schema: Schema,
    entries: Option<u64>,
    estimator: Estimator,
    sort: SortArgs,
}

impl Freezer {
    /// Refuses a table that is no live model, and thresholds that do not suit it.
    pub fn new(schema: Schema, args: &PruneArgs, sort: &SortArgs) -> Result<Self> {
        let order = Model::of(schema)?.order;
        if args.prune.len() > order {
            return Err(Error::Model(format!(
                "the model's order is {order}, so --prune takes at most that many thresholds"
            )));
        } else if !args.prune.is_sorted() {
            return Err(Error::Flags(
                "the thresholds of --prune cannot fall, since a gram needs the shorter ones within it; try 0,0,1",
            ));
        }
        let sort = sort.halved();
        Ok(Self {
            schema,
            entries: args.entries,
            estimator: Estimator::new(schema, &args.prune, &sort)?,
            sort,
        })
    }

    /// Takes the model's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.estimator.add(chunk)
    }

    /// The most that [`Self::finish`] reports as progress, for each of the live model's entries.
    pub fn passes(&self) -> u64 {
        self.entries.map_or(1, |_| entropy::PASSES)
    }

    pub fn finish(self, watch: Watch) -> Result<FrozenChunks> {
        let model = Model::of(self.schema)?;
        let weights = match self.entries {
            Some(entries) => entropy::keep_best(self.estimator, model, entries, &self.sort, watch)?,
            None => {
                let mut all = Sorter::new(ValueKind::Int, &self.sort);
                self.estimator.finish(watch, |estimate| {
                    let backoff = estimate.backoff.map_or(0.0, log10);
                    push_weights(
                        &mut all,
                        estimate.gram,
                        Weights::nearest(log10(estimate.probability), backoff),
                    )
                })?;
                all
            }
        };
        FrozenChunks::new(
            self.schema.with_frozen(true),
            weights.finish_watched(watch)?,
            None,
        )
    }
}
