//! From sorted weights to a frozen model's chunks.
//!
//! The unknown token's record has the model's summary, which is known only at the end. So it goes
//! last, in a chunk of its own.

use ngram_store::chunk::ChunkWriter;
use ngram_store::frozen::{Summary, Weights, has_unknown};
use ngram_store::model::Model;
use ngram_store::{Schema, Value};

use super::ChunkSource;
use super::arpa::Audit;
use crate::Result;
use crate::sort::{Sorted, Sorter};

/// KenLM's, for a file that has no line for it.
pub(super) const LOG10_OF_MISSING_UNKNOWN: f64 = -100.0;

/// Weights are sorted as one integer, which is quicker than as bytes. Each of the two takes this many
/// bits. The sort adds up the numbers of a repeated gram, so a 1 above them counts how often it came.
const BITS: u32 = 29;
const MIDDLE: i64 = 1 << (BITS - 1);

#[inline]
pub(super) fn pack(weights: Weights) -> Value<'static> {
    Value::Int(
        (1 << BITS | -i64::from(weights.probability)) << BITS
            | (i64::from(weights.backoff) + MIDDLE),
    )
}

/// `None` for a gram that came more than once.
#[inline]
fn unpack(value: Value) -> Option<Weights> {
    let Value::Int(number) = value else {
        return None;
    };
    let field = |index: u32| number >> (index * BITS) & ((1 << BITS) - 1);
    (field(2) == 1).then(|| Weights {
        probability: -field(1) as i32,
        backoff: (field(0) - MIDDLE) as i32,
    })
}

#[inline]
pub(super) fn push_weights(sorter: &mut Sorter, gram: &[u8], weights: Weights) -> Result<()> {
    sorter.push(gram, pack(weights))
}

/// The chunks of a frozen model, made as they are taken.
pub struct FrozenChunks {
    model: Model,
    weights: Sorted,
    /// Set if the grams are from a file.
    audit: Option<Audit>,
    writer: ChunkWriter,
    /// `None` once it has been written.
    unknown: Option<Weights>,
    summary: Summary,
}

impl FrozenChunks {
    pub(super) fn new(schema: Schema, weights: Sorted, audit: Option<Audit>) -> Result<Self> {
        Ok(Self {
            model: Model::of(schema)?,
            weights,
            audit,
            writer: ChunkWriter::new(schema),
            unknown: Some(Weights::nearest(LOG10_OF_MISSING_UNKNOWN, 0.0)),
            summary: Summary {
                entries: 1,
                has_unknown_in_grams: false,
            },
        })
    }

    /// What the user should know of the grams that were left out, once all chunks have been taken.
    pub fn note(&self) -> Option<String> {
        self.audit.as_ref()?.note()
    }
}

impl ChunkSource for FrozenChunks {
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>> {
        let tokens = self.model.tokens;
        while self.unknown.is_some()
            && !self.writer.is_full()
            && self.writer.len() < most_entries
            && let Some(entry) = self.weights.next_entry()?
        {
            let (gram, weights) = (entry.gram, unpack(entry.value));
            if let Some(audit) = &mut self.audit
                && !audit.admits(gram, weights.is_none())?
            {
                continue;
            }
            let weights = weights.ok_or(ngram_store::Error::Model(
                "the model has learnt the unknown token itself, which no text teaches; build it again",
            ))?;
            if gram == tokens.unknown() {
                self.unknown = Some(weights);
                continue;
            }
            self.summary.entries += 1;
            self.summary.has_unknown_in_grams |= has_unknown(tokens, gram);
            self.writer.push_weights(gram, weights, None)?;
        }
        if self.writer.is_empty() {
            let Some(weights) = self.unknown.take() else {
                return Ok(None);
            };
            self.writer
                .push_weights(tokens.unknown(), weights, Some(self.summary))?;
        }
        let entries = self.writer.len();
        Ok(Some((self.writer.finish(), entries)))
    }

    fn fraction_done(&self) -> f64 {
        self.weights.fraction_done()
    }
}
