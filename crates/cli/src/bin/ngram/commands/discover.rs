//! `ngram discover`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ngram_cli::discover::{Background, Criteria, Search, Word};
use ngram_cli::input::{DecodeArgs, Inputs};
use ngram_cli::sort::SortArgs;
use ngram_store::{Error, Tokens, Value};
use serde_json::json;

use crate::output::{Output, Text, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::table::{Snapshot, TableStats};

#[derive(clap::Args)]
pub struct Discover {
    /// The table's key
    table: OsString,
    #[command(flatten)]
    criteria: Criteria,
    /// Leave out the grams that this file lists, one a line; may be repeated
    #[arg(long, value_name = "FILE")]
    exclude: Vec<PathBuf>,
    #[command(flatten)]
    decode: DecodeArgs,
    #[command(flatten)]
    sort: SortArgs,
}

impl Discover {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let word_lists = Inputs::open(&self.exclude)?;
        let snapshot = Snapshot::take_tallied(server, self.table.as_encoded_bytes())?;
        let table = snapshot.table.clone();
        let tokens = table.tokens_of_counts("discover")?;
        if table.schema.ids.is_some() {
            bail!(Error::NeedsExactGrams("discover"));
        }
        let stats = snapshot.stats.clone().unwrap_or_default();
        let background =
            background(tokens, &stats).with_context(|| format!("cannot search {table}"))?;

        let mut search = Search::new(background, self.criteria, &self.sort);
        let progress = Progress::entries("reading", Some(stats.entries));
        snapshot.for_each_chunk(server, &self.sort, |chunk, _| {
            for entry in chunk.entries() {
                if let Value::Int(count) = entry.value {
                    search.push(entry.gram, count)?;
                }
            }
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
        drop(progress);
        let mut shortlist = search.finish()?;
        word_lists.for_each_line(&self.decode, |line| shortlist.exclude(line.as_bytes()))?;
        let mut words =
            Progress::entries("ranking", Some(stats.entries)).watch(|w| shortlist.rank(w))?;
        if !self.exclude.is_empty() && words.known == 0 {
            note(format_args!(
                "ngram: warning: --exclude lists no frequent gram of {table}; each of its lines \
                 must be a gram, alone or before a tab"
            ));
        }

        output.start_list();
        while let Some(word) = words.next_word()? {
            print(output, word)?;
        }
        Ok(())
    }
}

/// Refuses a table that lacks the parts of its grams, or their neighbours.
fn background(tokens: Tokens, stats: &TableStats) -> Result<Background> {
    let highest_order = stats.orders.keys().copied().max().unwrap_or(0);
    let has = |order: &usize| stats.orders.get(order).is_some_and(|&(_, total)| total > 0);
    if let Some(missing) = (1..=highest_order.max(3)).find(|order| !has(order)) {
        bail!(
            "it has no counts of order {missing}, and discover needs every order from 1 to one \
             more than the longest word; use `ngram count --order 5` for words of up to 4 tokens"
        );
    }
    let total = stats.orders[&1].1 as f64;
    Ok(Background {
        tokens,
        highest_order,
        total,
    })
}

fn print(output: &mut Output, word: Word) -> std::io::Result<()> {
    let Word {
        gram,
        count,
        pmi,
        left_entropy: left,
        right_entropy: right,
    } = word;
    let gram = Text(gram);
    output.row(
        format_args!("{gram}\t{count}\t{pmi:.6}\t{left:.6}\t{right:.6}"),
        || {
            json!({
                "gram": gram.json(),
                "count": count,
                "pmi": pmi,
                "left-entropy": left,
                "right-entropy": right,
            })
        },
    )
}
