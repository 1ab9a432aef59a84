//! How texts get their scores. The server scores a table that is one key, by its model if it is
//! one and else by Stupid Backoff. For a sharded table the server's own code runs here.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, bail, ensure};
use ngram_store::language::{self, Backoff, Markers, ScoreOptions, TextError, TextRules, Texts};
use ngram_store::{Error, OrderTally};
use redis::Cmd;

use crate::server::{Request, Server, command, parse};
use crate::table::{Replaced, Table};

/// The text in one `NGRAM.SCORE`, unless one line is longer: a millisecond or two of its time.
const SERVER_BATCH_BYTES: usize = 4 << 10;
/// The same where nobody waits for single scores. The server's workers take it.
pub const BULK_BATCH_BYTES: usize = 32 << 10;
/// Scoring here sends only short lookups, and more at once saves round trips.
const SHARDED_BATCH_BYTES: usize = 64 << 10;
const BACKOFF: &str = "Stupid Backoff, for a table of counts";
const MARKED: &str = "For a model, or a table counted with --markers";
const MODEL: &str = "For a model";

#[derive(Clone, Default, clap::Args)]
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
    /// The score of an unknown token [default: that of a unigram with a count of 0.1]
    #[arg(long, help_heading = BACKOFF, value_name = "LOG10", allow_negative_numbers = true)]
    unseen: Option<f64>,
    /// Give each text's perplexity in place of its score, and the whole input's on standard error
    #[arg(long, help_heading = MODEL)]
    pub perplexity: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Default, clap::Args)]
pub struct ModelArgs {
    /// Mix in another model, with a weight from 0 to 1. The first table has the weight that is left
    #[arg(long, help_heading = MODEL, value_name = "KEY=WEIGHT")]
    mix: Vec<OsString>,
    #[command(flatten)]
    markers: MarkerArgs,
}

#[derive(Clone, Default, clap::Args)]
pub struct MarkerArgs {
    /// The texts do not start a sentence
    #[arg(long, help_heading = MARKED)]
    no_start: bool,
    /// The texts do not end a sentence
    #[arg(long, help_heading = MARKED)]
    no_end: bool,
}

impl From<ModelArgs> for MethodArgs {
    fn from(model: ModelArgs) -> Self {
        Self {
            model,
            ..Self::default()
        }
    }
}

impl From<MarkerArgs> for MethodArgs {
    fn from(markers: MarkerArgs) -> Self {
        ModelArgs {
            mix: Vec::new(),
            markers,
        }
        .into()
    }
}

/// The score of a text, or the sum of several.
#[derive(Default)]
pub struct Scored {
    pub log10: f64,
    /// How many tokens that is the sum of.
    pub len: usize,
    /// If they were asked for: each token, its score, and the order of the gram that matched.
    pub tokens: Vec<(Vec<u8>, f64, usize)>,
}

impl Scored {
    pub fn plus(mut self, other: Self) -> Self {
        self.log10 += other.log10;
        self.len += other.len;
        self.tokens.extend(other.tokens);
        self
    }
}

pub struct Scorer {
    pub table: Table,
    args: MethodArgs,
    pub batch_bytes: usize,
    rules: TextRules,
    markers: Markers,
    /// Set for a sharded table, which is scored here.
    backoff: Option<Backoff>,
    /// `NGRAM.SCORE` up to its texts.
    command: Cmd,
    verbose: bool,
}

impl Scorer {
    /// Refuses flags, and tables, that do not go together.
    pub fn open(server: &mut Server, key: &[u8], args: &MethodArgs, verbose: bool) -> Result<Self> {
        Table::read(server, key, |server, table| {
            Self::new(server, table, args, verbose)
        })
    }

    /// The same, for the command `what`, which needs probabilities.
    pub fn open_model(
        server: &mut Server,
        key: &[u8],
        args: &MethodArgs,
        verbose: bool,
        what: &str,
    ) -> Result<Self> {
        let scorer = Table::read(server, key, |server, table| {
            ensure!(
                table.schema.model.is_some(),
                "{what} needs a model, and {table} is none; build one with `ngram count --model`, or \
                 load an ARPA file"
            );
            Self::new(server, table, args, verbose)
        })?;
        Ok(Self {
            batch_bytes: BULK_BATCH_BYTES,
            ..scorer
        })
    }

    fn new(server: &mut Server, table: Table, args: &MethodArgs, verbose: bool) -> Result<Self> {
        if table.schema.model.is_none() {
            table.tokens_of_counts("score")?;
        }
        let rules = TextRules::of(table.schema)?;
        let options = ScoreOptions {
            order: args.order.map(usize::from),
            alpha: args.alpha,
            total: args.total,
            unseen: args.unseen,
        };
        let markers = Markers {
            start: !args.model.markers.no_start,
            end: !args.model.markers.no_end,
        };
        let mut backoff = None;
        if table.schema.model.is_some() {
            ensure!(
                options == ScoreOptions::default(),
                "{table} is a model, and --order, --alpha, --total and --unseen belong \
                 to Stupid Backoff; leave them out"
            );
        } else {
            let flag = if args.perplexity {
                "--perplexity"
            } else {
                "--mix"
            };
            ensure!(
                !args.perplexity && args.model.mix.is_empty(),
                "{flag} needs a model, and {table} only has counts, whose scores are no \
                 probabilities; build one with `ngram count --model`"
            );
            ensure!(
                markers == Markers::BOTH || rules.has_markers(),
                "--no-start and --no-end need sentence markers, and {table} has none; leave them \
                 out, or build a table with `ngram count --model` or `ngram count --markers`"
            );
            let settled = settle_backoff(server, &table, &options)?;
            backoff = table.shards().map(|_| settled);
        }
        let mut command = command("NGRAM.SCORE", &table.key);
        if !args.model.mix.is_empty() {
            command.arg(("MIX", args.model.mix.len()));
        }
        for mixed in &args.model.mix {
            let (key, weight) = key_and_weight(mixed)?;
            // The server would leave out a key that is missing, which here is more likely a slip.
            Table::read(server, key, |_, _| Ok(()))?;
            command.arg((key, weight));
        }
        (command.arg(options.order.map(|order| ("ORDER", order))))
            .arg(options.alpha.map(|alpha| ("ALPHA", alpha)))
            .arg(options.total.map(|total| ("TOTAL", total)))
            .arg(options.unseen.map(|unseen| ("UNSEEN", unseen)))
            .arg(args.model.markers.no_start.then_some("NOSTART"))
            .arg(args.model.markers.no_end.then_some("NOEND"))
            .arg(verbose.then_some("VERBOSE"))
            .arg("TEXTS");
        Ok(Self {
            table,
            args: args.clone(),
            batch_bytes: backoff.map_or(SERVER_BATCH_BYTES, |_| SHARDED_BATCH_BYTES),
            rules,
            markers,
            backoff,
            command,
            verbose,
        })
    }

    /// How many tokens a text's score is the sum of. Refuses a text that would fail its whole batch.
    pub fn check(&self, text: &[u8]) -> Result<usize> {
        match Texts::new(self.rules, &[text], self.markers, false) {
            Err(TextError::BadText { cause, .. }) => Err(cause.into()),
            outcome => Ok(outcome?.scored_tokens().iter().flatten().sum()),
        }
    }

    /// Scores any number of texts. If the table has been replaced, the new one scores them all.
    pub fn score(&mut self, server: &mut Server, texts: &[&[u8]]) -> Result<Vec<Scored>> {
        loop {
            match self.score_in_batches(server, texts) {
                Err(error) if error.is::<Replaced>() => {
                    let reopened = Self::open(server, &self.table.key, &self.args, self.verbose)?;
                    *self = Self {
                        batch_bytes: self.batch_bytes,
                        ..reopened
                    };
                }
                scores => return scores,
            }
        }
    }

    fn score_in_batches(&self, server: &mut Server, mut texts: &[&[u8]]) -> Result<Vec<Scored>> {
        let mut scores = Vec::with_capacity(texts.len());
        while !texts.is_empty() {
            let mut bytes = 0;
            let fitting = texts.iter().take_while(|text| {
                bytes += text.len() + 1;
                bytes <= self.batch_bytes
            });
            let batch;
            (batch, texts) = texts.split_at(fitting.count().max(1));
            let parsed = Texts::new(self.rules, batch, self.markers, false)?;
            let scored = match &self.backoff {
                Some(backoff) => self.score_here(server, backoff, &parsed)?,
                None => self.ask_server(server, batch)?,
            };
            let lens = parsed.scored_tokens().iter().flatten();
            scores
                .extend((scored.into_iter().zip(lens)).map(|(text, &len)| Scored { len, ..text }));
        }
        Ok(scores)
    }

    fn score_here(
        &self,
        server: &mut Server,
        backoff: &Backoff,
        texts: &Texts,
    ) -> Result<Vec<Scored>> {
        let scores = backoff.score(texts, |grams| {
            let counts = self.table.look_up::<i64>(server, grams)?;
            anyhow::Ok(counts.into_iter().map(Option::unwrap_or_default).collect())
        })?;
        let scored = scores.texts().flatten().map(|tokens| Scored {
            log10: language::total(tokens),
            tokens: (tokens.iter().filter(|_| self.verbose))
                .map(|score| (score.token.to_vec(), score.log10, score.order))
                .collect(),
            ..Scored::default()
        });
        Ok(scored.collect())
    }

    fn ask_server(&self, server: &mut Server, texts: &[&[u8]]) -> Result<Vec<Scored>> {
        let request = Request::repeatable(self.command.clone().arg(texts));
        let replies = server.call::<Vec<redis::Value>>(request);
        self.table.check_present(server, [0])?;
        let read = |reply| {
            let mut scored = Scored::default();
            if self.verbose {
                let rows = parse::<Vec<redis::Value>>(reply)?.into_iter().map(parse);
                scored.tokens = rows.collect::<Result<_>>()?;
                scored.log10 = (scored.tokens.iter()).fold(0.0, |sum, token| sum + token.1);
            } else {
                scored.log10 = parse(reply)?;
            }
            Ok(scored)
        };
        replies?.into_iter().map(read).collect()
    }
}

fn key_and_weight(mixed: &OsStr) -> Result<(&[u8], f64)> {
    let mut parts = mixed.as_encoded_bytes().rsplitn(2, |&byte| byte == b'=');
    let weight = parts
        .next()
        .and_then(|weight| str::from_utf8(weight).ok()?.parse().ok());
    (parts.next().zip(weight)).context("--mix takes KEY=WEIGHT, such as user:7=0.3")
}

/// Settles and checks the options, from the tallies of all the table's parts.
fn settle_backoff(server: &mut Server, table: &Table, options: &ScoreOptions) -> Result<Backoff> {
    let stats = table.stats(server)?.unwrap_or_default();
    let orders = (stats.orders.iter()).map(|(&order, &(entries, total))| OrderTally {
        order,
        entries,
        total,
    });
    match Backoff::new(table.schema, options, &Vec::from_iter(orders)) {
        Err(TextError::NoUnigrams) => bail!(
            "{table} has no unigram counts, which every score rests on; load them with \
             `ngram load --add`"
        ),
        Err(TextError::MissingOrder { missing }) => bail!(
            "{table} has no grams of order {missing}, which those of order {} are divided by; load \
             them with `ngram load --add`, or give --order {} to use only shorter ones",
            missing + 1,
            missing - 1
        ),
        Err(TextError::Other(Error::NeedsExactGrams(_))) => {
            bail!(Error::NeedsExactGrams(
                "scoring without --order and --total"
            ))
        }
        settled => Ok(settled?),
    }
}
