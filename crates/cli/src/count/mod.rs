//! Running text to the counts of its grams, by the rules of `NGRAM.COUNT` with a line for a text.
//!
//! Only the longest gram that starts at each token is sorted. The shorter ones are its prefixes,
//! and their counts follow from the sorted stream.

mod grams;
mod pieces;

use ngram_store::{Schema, Tokens, ValueKind, limits};

use self::grams::GramReader;
use self::pieces::Pieces;
use crate::input::report::Ledger;
use crate::input::{DecodeArgs, Inputs, Report};
use crate::sort::{Budget, SortArgs, Sorted, Sorter};
use crate::{Result, Watch};

/// What is counted.
#[derive(Debug, Clone, clap::Args)]
pub struct CountArgs {
    /// Count every gram of 1 to N tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=limits::MAX_ORDER as i64))]
    pub order: u8,
    /// Leave out grams seen fewer than N times in all the files together
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i64).range(0..))]
    pub min_count: i64,
    #[command(flatten)]
    pub decode: DecodeArgs,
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
    // Ids need a second sort, which fills while the first empties.
    let memory = sort.memory / if schema.ids.is_some() { 2 } else { 1 };
    let sort = SortArgs { memory };
    let (mut sorted, report) = count_grams(inputs, tokens, args, &sort, watch)?;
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
    inputs: Inputs,
    tokens: Tokens,
    args: &CountArgs,
    sort: &SortArgs,
    watch: Watch,
) -> Result<(Sorted, Report)> {
    let order = limits::check_order(args.order.into())?;
    let skip_bad_lines = args.decode.skip_bad_lines;
    let (mut sorter, mut report) = (Sorter::new(ValueKind::Int, sort), Report::default());
    for blocks in inputs.files(&args.decode, Budget::new(sort).text_block_bytes) {
        let mut blocks = blocks?;
        let mut ledger = Ledger::new(&blocks.name, skip_bad_lines);
        let mut pieces = Pieces::new(tokens, order);
        let reader = GramReader {
            tokens,
            order,
            encoding: blocks.encoding,
            skip_bad_lines,
        };
        sorter.feed(
            watch,
            || Ok(blocks.next(watch)?.map(|block| pieces.cut(block))),
            |piece, batch| reader.read(&piece, batch),
            |tally| ledger.add(tally),
        )?;
        ledger.close("running text".to_owned(), Vec::new(), &mut report)?;
    }
    Ok((sorter.finish_watched(watch)?.with_prefixes(tokens), report))
}
