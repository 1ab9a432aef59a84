//! Models in bulk: built from running text, frozen and pruned, and read from or written as ARPA files.
//! Each is a few sorts, and so takes bounded memory.

mod arpa;
mod build;
mod entropy;
mod estimate;
mod families;
mod freeze;
mod frozen;
mod predecessors;
mod weights;
mod windows;

use std::sync::atomic::{AtomicU64, Ordering};

use ngram_store::model::Model;
use ngram_store::{Schema, ValueKind};

pub use self::arpa::{ArpaReader, ArpaWriter};
pub use self::build::ModelChunks;
pub use self::freeze::{Freezer, PruneArgs};
pub use self::frozen::FrozenChunks;
pub use self::weights::HeldOut;
use self::windows::Sentence;
use crate::count::{Corpus, TextArgs};
use crate::error::several;
use crate::input::{Inputs, Report};
use crate::sort::{SortArgs, Sorter};
use crate::{Result, Watch};

/// The chunks of a model, made as they are taken. Each gram is in exactly one.
pub trait ChunkSource {
    /// The next chunk and how many entries it has, from 1 to `most_entries`.
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>>;

    /// How much of the model has been taken, from 0 to 1.
    fn fraction_done(&self) -> f64;
}

/// Reads every line as a sentence, as `NGRAM.COUNT` does, for a model with this schema.
pub fn count(
    inputs: Inputs,
    schema: Schema,
    text: &TextArgs,
    sort: &SortArgs,
    watch: Watch,
) -> Result<(ModelChunks, Report)> {
    let model = Model::of(schema)?;
    let (mut sorter, empty_sentences) = (Sorter::new(ValueKind::Int, sort), AtomicU64::new(0));
    let corpus = Corpus::new(inputs, schema, text, watch)?;
    let mut report =
        corpus.sort_sentences(&mut sorter, |sentence: &mut Sentence, text, batch| {
            sentence.split(model, text)?;
            if sentence.is_empty() {
                empty_sentences.fetch_add(1, Ordering::Relaxed);
            }
            sentence.push_windows(model, batch)
        })?;
    if let (Some(file), blank @ 1..) = (report.files.last_mut(), empty_sentences.into_inner()) {
        file.notes.push(format!(
            "the input has {}, and each is learnt as an empty sentence, as in KenLM; remove them \
             first if they only separate paragraphs",
            several(blank, "blank line")
        ));
    }
    let windows = sorter.finish_watched(watch)?;
    Ok((ModelChunks::new(schema, model, windows), report))
}

#[cfg(test)]
mod tests;
