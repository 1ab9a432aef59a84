//! How texts get their scores. The server scores a table that is one key, by Kneser-Ney if it is a
//! model and else by Stupid Backoff. For a sharded table the server's own code runs here.

use std::io;

use anyhow::{Result, bail, ensure};
use ngram_store::language::{self, Backoff, ScoreOptions, Texts, TokenScore};
use ngram_store::limits::MAX_TEXT_TOKENS;
use ngram_store::{Error, OrderTally, Tokens};
use redis::Cmd;

use crate::output::note;
use crate::server::{Request, Server, command, parse};
use crate::table::{Table, TableStats};

/// The text in one `NGRAM.SCORE`, unless one line is longer: a millisecond or two of its time.
const SERVER_BATCH_BYTES: usize = 4 << 10;
/// Scoring here sends only short lookups, and more at once saves round trips.
const SHARDED_BATCH_BYTES: usize = 64 << 10;
const BACKOFF: &str = "Stupid Backoff, for a table of counts";
const MODEL: &str = "Kneser-Ney, for a model";

#[derive(clap::Args)]
pub struct MethodArgs {
    /// The longest gram to use [default: the table's highest order]
    #[arg(long, help_heading = BACKOFF, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=16))]
    order: Option<u8>,
    /// The factor for each step back to a shorter gram [default: 0.4]
    #[arg(long, help_heading = BACKOFF)]
    alpha: Option<f64>,
    /// What unigram counts are divided by [default: their sum]
    #[arg(long, help_heading = BACKOFF)]
    total: Option<f64>,
    /// The score of an unknown token [default: log10(1 / total) - 1]
    #[arg(long, help_heading = BACKOFF, value_name = "LOG10", allow_negative_numbers = true)]
    unseen: Option<f64>,
    /// Give each text's perplexity in place of its score, and the whole input's on standard error
    #[arg(long, help_heading = MODEL)]
    pub perplexity: bool,
    /// The texts do not start a sentence
    #[arg(long, help_heading = MODEL)]
    no_start: bool,
    /// The texts do not end a sentence
    #[arg(long, help_heading = MODEL)]
    no_end: bool,
}

pub struct Scorer {
    table: Table,
    tokens: Tokens,
    /// Set for a sharded table, which is scored here.
    backoff: Option<Backoff>,
    /// `NGRAM.SCORE` up to its texts.
    command: Cmd,
    verbose: bool,
    scores_end_marker: bool,
}

impl Scorer {
    /// Refuses flags, and tables, that do not go together.
    pub fn new(
        server: &mut Server,
        table: Table,
        args: &MethodArgs,
        verbose: bool,
    ) -> Result<Self> {
        let tokens = table.tokens_of_counts("score")?;
        let options = ScoreOptions {
            order: args.order.map(usize::from),
            alpha: args.alpha,
            total: args.total,
            unseen: args.unseen,
        };
        let is_model = table.schema.model.is_some();
        let mut backoff = None;
        if is_model {
            ensure!(
                options == ScoreOptions::default(),
                "{table} is a Kneser-Ney model, and --order, --alpha, --total and --unseen belong \
                 to Stupid Backoff; leave them out"
            );
        } else {
            ensure!(
                !(args.perplexity || args.no_start || args.no_end),
                "--perplexity, --no-start and --no-end need a model, and {table} only has counts, \
                 whose scores are no probabilities; build one with `ngram count --model`"
            );
            let settled = settle_backoff(server, &table, &options)?;
            backoff = table.shards().map(|_| settled);
        }
        let mut command = command("NGRAM.SCORE", &table.key);
        (command.arg(options.order.map(|order| ("ORDER", order))))
            .arg(options.alpha.map(|alpha| ("ALPHA", alpha)))
            .arg(options.total.map(|total| ("TOTAL", total)))
            .arg(options.unseen.map(|unseen| ("UNSEEN", unseen)))
            .arg(args.no_start.then_some("NOSTART"))
            .arg(args.no_end.then_some("NOEND"))
            .arg(verbose.then_some("VERBOSE"))
            .arg("TEXTS");
        Ok(Self {
            table,
            tokens,
            backoff,
            command,
            verbose,
            scores_end_marker: is_model && !args.no_end,
        })
    }

    pub fn batch_bytes(&self) -> usize {
        self.backoff
            .map_or(SERVER_BATCH_BYTES, |_| SHARDED_BATCH_BYTES)
    }

    /// Refuses a text that would fail its whole batch.
    pub fn check(&self, text: &[u8]) -> ngram_store::Result<()> {
        self.tokens.check_text(text)?;
        let mut tokens = self.tokens.split(text);
        if text.len() > MAX_TEXT_TOKENS && tokens.clone().count() > MAX_TEXT_TOKENS {
            return Err(Error::TooManyTokens);
        }
        match self.table.schema.model {
            Some(_) => tokens.try_for_each(|token| self.tokens.check_not_marker(token)),
            None => Ok(()),
        }
    }

    /// How many tokens a text's score is the sum of.
    pub fn scored_tokens(&self, text: &[u8]) -> u64 {
        self.tokens.split(text).count() as u64 + u64::from(self.scores_end_marker)
    }

    /// Gives `each` every text with its log10 score and, if verbose, with those of its tokens.
    pub fn score(
        &self,
        server: &mut Server,
        texts: &[&[u8]],
        mut each: impl FnMut(&[u8], f64, &[TokenScore]) -> io::Result<()>,
    ) -> Result<()> {
        if texts.is_empty() {
            return Ok(());
        }
        if let Some(backoff) = self.backoff {
            let parsed = Texts::parse(self.tokens, texts)?;
            let scores = backoff.score(&parsed, |grams| {
                let counts = self.table.look_up::<i64>(server, grams)?;
                anyhow::Ok(counts.into_iter().map(Option::unwrap_or_default).collect())
            })?;
            for (text, tokens) in texts.iter().zip(scores.texts()) {
                each(text, language::total(tokens), tokens)?;
            }
            return Ok(());
        }
        let request = Request::repeatable(self.command.clone().arg(texts));
        let replies = server.call::<Vec<redis::Value>>(request);
        self.table.check_present(server, [0])?;
        for (text, reply) in texts.iter().zip(replies?) {
            if !self.verbose {
                each(text, parse(reply)?, &[])?;
                continue;
            }
            let rows = parse::<Vec<redis::Value>>(reply)?.into_iter().map(parse);
            let rows: Vec<(Vec<u8>, f64, usize)> = rows.collect::<Result<_>>()?;
            let tokens = rows.iter().map(|&(ref token, log10, order)| TokenScore {
                token,
                log10,
                order,
            });
            let tokens: Vec<_> = tokens.collect();
            each(text, language::total(&tokens), &tokens)?;
        }
        Ok(())
    }
}

/// Settles and checks the options, from the tallies of all the table's parts.
fn settle_backoff(server: &mut Server, table: &Table, options: &ScoreOptions) -> Result<Backoff> {
    if table.schema.ids.is_some() && (options.order.is_none() || options.total.is_none()) {
        bail!(Error::NeedsExactGrams(
            "scoring without --order and --total"
        ));
    }
    let stats = table.stats(server)?.unwrap_or_default();
    check_lower_orders(table, &stats, options.order)?;
    let orders = (stats.orders.iter()).map(|(&order, &(entries, total))| OrderTally {
        order,
        entries,
        total,
    });
    Ok(Backoff::new(options, &orders.collect::<Vec<_>>())?)
}

/// A gram's count is divided by that of its context, which is one order lower. So an order is of
/// no use without the one below it, and published counts often come an order to a file.
fn check_lower_orders(table: &Table, stats: &TableStats, longest: Option<usize>) -> Result<()> {
    let has = |order: usize| stats.orders.contains_key(&order);
    let Some(&highest) = stats.orders.keys().next_back() else {
        return Ok(());
    };
    let longest = longest.map_or(highest, |longest| longest.min(highest));
    let missing = (1..=longest).filter(|&order| !has(order));
    let missing = Vec::from_iter(missing.map(|order| order.to_string())).join(", ");
    if missing.is_empty() {
        return Ok(());
    }
    let problem = format!("{table} is missing the lower orders ({missing})");
    ensure!(
        has(1) || (2..=longest).any(|order| has(order) && has(order - 1)),
        "{problem}, so every token would score as unseen; load their counts with --add"
    );
    note(format_args!(
        "ngram: warning: {problem}, so tokens back off further than they should, or score as unseen"
    ));
    Ok(())
}
