//! Running text to the counts of its grams.

use ngram_store::{Schema, Tokens, Value, ValueKind, limits};

use crate::input::{DecodeArgs, Inputs, Report, lines};
use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Result, Watch};

/// What is counted.
#[derive(Debug, Clone, clap::Args)]
pub struct CountArgs {
    /// Count every gram of 1 to N tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    pub order: u8,
    /// Leave out grams seen fewer than N times in all the files together
    #[arg(long, value_name = "N", default_value_t = 1)]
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
    let tokens = (schema.tokens).ok_or(ngram_store::Error::NeedsTokens)?;
    let mut sorter = Sorter::new(ValueKind::Int, sort);
    let mut report = Report::default();
    for path in &inputs.paths {
        for line in lines(path)? {
            let line = line?;
            watch.check()?;
            (watch.progress)(line.len() as u64 + 1);
            report.rows += 1;
            let line = String::from_utf8_lossy(&line);
            let words = line.split_ascii_whitespace();
            let spans: Vec<Vec<&str>> = match tokens {
                Tokens::Words => vec![words.collect()],
                Tokens::Chars => (words.map(|w| w.split_inclusive(|_| true).collect())).collect(),
            };
            let joiner = if tokens == Tokens::Words { " " } else { "" };
            for span in &spans {
                for gram in (1..=args.order.into()).flat_map(|order| span.windows(order)) {
                    let gram = gram.join(joiner);
                    limits::check_gram(gram.as_bytes())?;
                    sorter.push(&schema.stored(gram.as_bytes()), Value::Int(1))?;
                }
            }
        }
    }
    let mut sorted = sorter.finish()?;
    sorted.floor = Some(args.min_count);
    Ok((sorted, report))
}
