//! `ngram score`. The server scores a plain table. For a sharded one the same code runs here.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use ngram_store::language::{self, Backoff, ScoreOptions, Texts, TokenScore};
use ngram_store::{Error, OrderTally, Tokens};
use serde_json::{Value as Json, json};

use crate::output::{Output, Text};
use crate::server::{Request, Server, command, parse};
use crate::table::Table;

/// The text in one `NGRAM.SCORE`, unless one line is longer: a millisecond or two of its time.
const SERVER_BATCH_BYTES: usize = 4 << 10;
/// Scoring here sends only short lookups, and more at once saves round trips.
const SHARDED_BATCH_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Score {
    /// The table's key
    table: OsString,
    /// The texts to score [default: each line of standard input, as with -]
    #[arg(value_name = "TEXT")]
    texts: Vec<OsString>,
    /// The longest gram to use [default: the table's highest order]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    order: Option<u8>,
    /// The factor for each step back to a shorter gram [default: 0.4]
    #[arg(long)]
    alpha: Option<f64>,
    /// What unigram counts are divided by [default: their sum]
    #[arg(long)]
    total: Option<f64>,
    /// The score of an unknown token [default: log10(1 / total) - 1]
    #[arg(long, value_name = "LOG10", allow_negative_numbers = true)]
    unseen: Option<f64>,
    /// Also give each token's score, and the order of the gram that matched
    #[arg(long)]
    verbose: bool,
}

impl Score {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        let options = ScoreOptions {
            order: self.order.map(usize::from),
            alpha: self.alpha,
            total: self.total,
            unseen: self.unseen,
        };
        output.start_list();
        let mut scorer = Scorer {
            tokens: table.tokens()?,
            backoff: backoff(server, &table, &options)?,
            server,
            output,
            table,
            options,
            verbose: self.verbose,
            batch: Vec::new(),
            batch_bytes: 0,
        };
        if self.texts.is_empty() || self.texts == ["-"] {
            scorer.push_lines(io::stdin())?;
        } else {
            for (text, number) in self.texts.into_iter().zip(1..) {
                scorer.push(text.into_encoded_bytes(), || format!("text {number}"))?;
            }
        }
        scorer.flush()
    }
}

/// Settles and checks the options, from the tallies of all the table's parts.
fn backoff(server: &mut Server, table: &Table, options: &ScoreOptions) -> Result<Backoff> {
    if table.schema.ids.is_some() && (options.order.is_none() || options.total.is_none()) {
        return Err(Error::NeedsExactGrams("scoring without --order and --total").into());
    }
    let orders = table.tally(server)?.unwrap_or_default().orders;
    let orders = orders
        .into_iter()
        .map(|(order, (entries, total))| OrderTally {
            order,
            entries,
            total,
        });
    Ok(Backoff::new(options, &orders.collect::<Vec<_>>())?)
}

struct Scorer<'a> {
    server: &'a mut Server,
    output: &'a mut Output,
    table: Table,
    tokens: Tokens,
    options: ScoreOptions,
    backoff: Backoff,
    verbose: bool,
    batch: Vec<Vec<u8>>,
    batch_bytes: usize,
}

impl Scorer<'_> {
    fn push_lines(&mut self, input: impl Read) -> Result<()> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoded = decoder.utf8_passthru(true).strip_bom(true).build(input);
        let mut input = BufReader::with_capacity(SHARDED_BATCH_BYTES, decoded);
        for number in 1u64.. {
            // Whoever writes a line may be waiting for its score before writing the next.
            if !input.buffer().contains(&b'\n') {
                self.flush()?;
            }
            let mut line = Vec::new();
            let mut bounded = input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            if bounded.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let place = || format!("standard input, line {number}");
            ensure!(
                line.len() <= MAX_LINE_BYTES,
                "{}: it is longer than the limit of 16 MiB",
                place()
            );
            line.pop_if(|last| *last == b'\n');
            line.pop_if(|last| *last == b'\r');
            self.push(line, place)?;
        }
        Ok(())
    }

    fn push(&mut self, text: Vec<u8>, place: impl Fn() -> String) -> Result<()> {
        let checked = Texts::parse(self.tokens, &[&text]).with_context(place);
        let limit = match self.table.shards() {
            Some(_) => SHARDED_BATCH_BYTES,
            None => SERVER_BATCH_BYTES,
        };
        if checked.is_err() || self.batch_bytes + text.len() > limit {
            self.flush()?;
        }
        checked?;
        self.batch_bytes += text.len() + 1;
        self.batch.push(text);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        let texts: Vec<&[u8]> = batch.iter().map(Vec::as_slice).collect();
        match self.table.shards() {
            _ if texts.is_empty() => return Ok(()),
            Some(_) => self.score_here(&texts)?,
            None => self.score_on_server(&texts)?,
        }
        Ok(self.output.flush()?)
    }

    fn score_here(&mut self, texts: &[&[u8]]) -> Result<()> {
        let parsed = Texts::parse(self.tokens, texts)?;
        let scores = self.backoff.score(&parsed, |grams| {
            let counts = self.table.look_up::<i64>(self.server, grams)?;
            anyhow::Ok(counts.into_iter().map(Option::unwrap_or_default).collect())
        })?;
        for (text, tokens) in texts.iter().zip(scores.texts()) {
            self.print(text, language::total(tokens), tokens)?;
        }
        Ok(())
    }

    fn score_on_server(&mut self, texts: &[&[u8]]) -> Result<()> {
        let mut score = command("NGRAM.SCORE", &self.table.key);
        (score.arg(self.options.order.map(|order| ("ORDER", order))))
            .arg(self.options.alpha.map(|alpha| ("ALPHA", alpha)))
            .arg(self.options.total.map(|total| ("TOTAL", total)))
            .arg(self.options.unseen.map(|unseen| ("UNSEEN", unseen)))
            .arg(self.verbose.then_some("VERBOSE"))
            .arg(("TEXTS", texts));
        let replies: Vec<redis::Value> = self.server.call(Request::repeatable(&score))?;
        for (text, reply) in texts.iter().zip(replies) {
            if !self.verbose {
                self.print(text, parse(reply)?, &[])?;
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
            self.print(text, language::total(&tokens), &tokens)?;
        }
        Ok(())
    }

    fn print(&mut self, text: &[u8], score: f64, tokens: &[TokenScore]) -> io::Result<()> {
        let tokens = self.verbose.then_some(tokens);
        let mut lines = format!("{score:.6}\t{}", Text(text));
        for TokenScore {
            token,
            log10,
            order,
        } in tokens.unwrap_or_default()
        {
            lines += &format!("\n\t{log10:.6}\t{order}\t{}", Text(token));
        }
        self.output.row(lines, || {
            let mut row = json!({ "text": Text(text).json(), "score": score });
            if let Some(tokens) = tokens {
                row["tokens"] = tokens.iter().map(token_json).collect();
            }
            row
        })
    }
}

fn token_json(score: &TokenScore) -> Json {
    json!({ "token": Text(score.token).json(), "score": score.log10, "order": score.order })
}
