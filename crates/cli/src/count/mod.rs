//! Running text to the counts of its grams, by the rules of `NGRAM.COUNT` with a line for a text.
//!
//! Only the longest gram that starts at each token is sorted. The shorter ones are its prefixes,
//! and their counts follow from the sorted stream.

mod args;
mod corpus;
mod documents;
mod grams;
mod json_lines;
mod pieces;
mod table;
mod verbatim;

use ngram_store::{Schema, Tokens, ValueKind};

pub use self::args::{ArpaArgs, CountArgs, TextArgs};
pub use self::corpus::Corpus;
pub use self::documents::{DocumentArgs, Documents};
use self::grams::GramReader;
use self::pieces::Pieces;
pub use self::verbatim::{Content, Parcel, for_each_parcel};
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::{Inputs, Report};
use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Result, Watch};

/// Counts the grams of every line into the entries of a table with this schema, as it stores them.
/// The schema is from [`CountArgs::schema_over`], or has passed [`CountArgs::check_adds_to`].
pub fn count(
    inputs: Inputs,
    schema: Schema,
    args: &CountArgs,
    sort: &SortArgs,
    watch: Watch,
) -> Result<(Sorted, Report)> {
    let corpus = Corpus::new(inputs, schema, &args.text, watch)?;
    // Ids need a second sort, which fills while the first empties.
    let memory = sort.memory / if schema.ids.is_some() { 2 } else { 1 };
    let sort = SortArgs { memory };
    let (mut sorted, report) = count_grams(corpus, args.order_in(schema)?, args, &sort)?;
    if schema.ids.is_some() {
        let mut ids = Sorter::new(ValueKind::Int, &sort);
        while let Some(entry) = sorted.next_entry()? {
            watch.check()?;
            ids.push(&schema.stored(entry.gram), entry.value)?;
        }
        sorted = ids.finish_watched(watch)?;
    }
    Ok((sorted.at_least(args.min_count), report))
}

fn count_grams(
    corpus: Corpus,
    order: usize,
    args: &CountArgs,
    sort: &SortArgs,
) -> Result<(Sorted, Report)> {
    let (rules, watch) = (corpus.rules, corpus.watch);
    let tokens = rules.tokens;
    let reader = GramReader {
        tokens,
        order,
        markers: (rules.has_markers()).then(|| [tokens.start_marker(), tokens.end_marker()]),
    };
    let mut sorter = Sorter::new(ValueKind::Int, sort);
    let corpus = corpus.noting_spaces(tokens == Tokens::Chars && order > 1);
    let is_prepared = rules.has_markers() || rules.depend_on_unicode();
    let report = if is_prepared || args.text.documents.field.is_some() {
        corpus.sort_sentences(&mut sorter, |span, sentence, batch| {
            reader.read_sentence(span, sentence, batch)
        })?
    } else {
        // Text that is counted as it stands needs no whole lines, so they may have any length.
        let skip_bad_lines = args.text.documents.decode.skip_bad_lines;
        corpus.each_file(
            sorter.budget().text_block_bytes,
            MAX_LINE_BYTES,
            |blocks, _, ledger| {
                let (mut pieces, encoding) = (Pieces::new(tokens, order), blocks.encoding);
                sorter.feed(
                    watch,
                    || Ok(blocks.next(watch)?.map(|block| pieces.cut(block))),
                    |piece, batch| reader.read(&piece, encoding, skip_bad_lines, batch),
                    |findings| ledger.add(findings),
                )
            },
        )?
    };
    let sorted = sorter.finish_watched(watch)?;
    Ok((sorted.with_prefixes(tokens, args.min_order.into()), report))
}
