//! Running text to the counts of its grams, by the rules of `NGRAM.COUNT` with a line for a text.
//!
//! Only the longest gram that starts at each token is sorted. The shorter ones are its prefixes,
//! and their counts follow from the sorted stream.

mod clean;
mod corpus;
mod documents;
mod grams;
mod json_lines;
mod pieces;
mod table;

use ngram_store::{Schema, Tokens, ValueKind, limits};

pub use self::clean::{TextArgs, is_punctuation};
pub use self::corpus::Corpus;
pub use self::documents::{DocumentArgs, Documents};
use self::grams::GramReader;
use self::pieces::Pieces;
use crate::input::lines::MAX_LINE_BYTES;
use crate::input::{Inputs, Report};
use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Error, Result, Watch};

/// What is counted.
#[derive(Debug, Clone, clap::Args)]
pub struct CountArgs {
    /// Count every gram of 1 to N tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=limits::MAX_ORDER as i64))]
    pub order: u8,
    /// Leave out grams of fewer than N tokens
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=limits::MAX_ORDER as i64))]
    pub min_order: u8,
    /// Leave out grams seen fewer than N times in all the files together
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i64).range(0..))]
    pub min_count: i64,
    /// Put <s> and </s> around each sentence, or U+0002 and U+0003 with --tokens chars
    #[arg(long)]
    pub markers: bool,
    #[command(flatten)]
    pub text: TextArgs,
}

/// Counts the grams of every line into the entries of a table with this schema, as it stores them.
/// The schema needs `INT` values and tokens.
pub fn count(
    inputs: Inputs,
    schema: Schema,
    args: &CountArgs,
    sort: &SortArgs,
    watch: Watch,
) -> Result<(Sorted, Report)> {
    let tokens = schema.tokens.filter(|_| schema.values == ValueKind::Int);
    let tokens = tokens.ok_or(ngram_store::Error::NeedsTokens)?;
    if args.min_order > args.order {
        return Err(Error::Flags(
            "--min-order is above --order, which leaves nothing to count",
        ));
    }
    let corpus = Corpus::new(inputs, tokens, &args.text, watch)?;
    // Ids need a second sort, which fills while the first empties.
    let memory = sort.memory / if schema.ids.is_some() { 2 } else { 1 };
    let sort = SortArgs { memory };
    let (mut sorted, report) = count_grams(corpus, args, &sort)?;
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

fn count_grams(corpus: Corpus, args: &CountArgs, sort: &SortArgs) -> Result<(Sorted, Report)> {
    let (tokens, watch) = (corpus.tokens, corpus.watch);
    let order = limits::check_order(args.order.into())?;
    let reader = GramReader {
        tokens,
        order,
        markers: (args.markers).then(|| [tokens.start_marker(), tokens.end_marker()]),
    };
    let mut sorter = Sorter::new(ValueKind::Int, sort);
    let corpus = corpus.noting_spaces(tokens == Tokens::Chars && order > 1);
    let report = if args.markers || args.text.changes_text() {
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
