//! A Kneser-Ney model in bulk: built from running text, and written as an ARPA file. Each takes
//! one sort, and so bounded memory.

mod arpa;
mod build;
mod predecessors;
mod windows;

use std::sync::atomic::{AtomicU64, Ordering};

use ngram_store::model::Model;
use ngram_store::{Schema, ValueKind};

pub use self::arpa::ArpaWriter;
pub use self::build::ModelChunks;
use self::windows::Sentence;
use crate::count::{Corpus, TextArgs};
use crate::error::several;
use crate::input::{Inputs, Report};
use crate::sort::{SortArgs, Sorter};
use crate::{Result, Watch};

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
