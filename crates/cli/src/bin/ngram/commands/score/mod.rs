//! `ngram score`: texts in, in batches, and a row for each out.

mod method;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::HumanCount;
use ngram_store::language::TokenScore;
use serde_json::{Value as Json, json};

use self::method::{MethodArgs, Scorer};
use crate::output::{Output, Text, note};
use crate::server::Server;
use crate::table::Table;

const READ_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Score {
    /// The table's key
    table: OsString,
    /// The texts to score [default: each line of standard input, as with -]
    #[arg(value_name = "TEXT")]
    texts: Vec<OsString>,
    /// Also give each token's score, and the order of the gram that matched
    #[arg(long)]
    verbose: bool,
    /// Give a line that cannot be scored the score nan, and go on
    #[arg(long)]
    skip_bad_lines: bool,
    #[command(flatten)]
    method: MethodArgs,
}

impl Score {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        let scorer = Scorer::new(server, table, &self.method, self.verbose)?;
        output.start_list();
        let mut scoring = Scoring {
            args: &self,
            server,
            output,
            scorer,
            batch: Vec::new(),
            batch_bytes: 0,
            log10: 0.0,
            tokens: 0,
            skipped: 0,
            first_skipped: None,
        };
        if self.texts.is_empty() || self.texts == ["-"] {
            scoring.push_lines(io::stdin())?;
        } else {
            for (text, number) in self.texts.iter().zip(1..) {
                let text = text.as_encoded_bytes().to_vec();
                scoring.push(text, || format!("text {number}"))?;
            }
        }
        scoring.finish()
    }
}

struct Scoring<'a> {
    args: &'a Score,
    server: &'a mut Server,
    output: &'a mut Output,
    scorer: Scorer,
    batch: Vec<Vec<u8>>,
    batch_bytes: usize,
    /// The sums over all texts so far, for the perplexity of the whole input.
    log10: f64,
    tokens: u64,
    skipped: u64,
    first_skipped: Option<String>,
}

impl Scoring<'_> {
    fn push_lines(&mut self, input: impl Read) -> Result<()> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoded = decoder.utf8_passthru(true).strip_bom(true).build(input);
        let mut input = BufReader::with_capacity(READ_BYTES, decoded);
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
            let is_whole = line.pop_if(|last| *last == b'\n').is_some();
            if !is_whole && line.len() > MAX_LINE_BYTES {
                let why = anyhow!("it is longer than the limit of 16 MiB");
                self.refuse(b"", why.context(place()))?;
                input.skip_until(b'\n')?;
                continue;
            }
            line.pop_if(|last| *last == b'\r');
            self.push(line, place)?;
        }
        Ok(())
    }

    fn push(&mut self, text: Vec<u8>, place: impl Fn() -> String) -> Result<()> {
        if let Err(why) = self.scorer.check(&text) {
            return self.refuse(&text, anyhow!(why).context(place()));
        }
        if self.batch_bytes + text.len() > self.scorer.batch_bytes() {
            self.flush()?;
        }
        self.batch_bytes += text.len() + 1;
        self.batch.push(text);
        Ok(())
    }

    /// Stops at a bad text, or gives it a row without a score, so that rows and lines stay aligned.
    fn refuse(&mut self, text: &[u8], why: anyhow::Error) -> Result<()> {
        self.flush()?;
        if !self.args.skip_bad_lines {
            bail!("{why:#}; --skip-bad-lines goes on past such lines");
        }
        self.skipped += 1;
        self.first_skipped.get_or_insert_with(|| format!("{why:#}"));
        let row = || json!({ "text": Text(text).json(), "score": null });
        Ok(self.output.row(format_args!("nan\t{}", Text(text)), row)?)
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        let texts: Vec<&[u8]> = batch.iter().map(Vec::as_slice).collect();
        let scorer = &self.scorer;
        scorer.score(self.server, &texts, |text, log10, tokens| {
            let perplexity = self.args.method.perplexity.then(|| {
                let scored = scorer.scored_tokens(text);
                (self.log10, self.tokens) = (self.log10 + log10, self.tokens + scored);
                perplexity(log10, scored)
            });
            let tokens = self.args.verbose.then_some(tokens);
            print(self.output, text, log10, perplexity, tokens)
        })?;
        Ok(self.output.flush()?)
    }

    fn finish(mut self) -> Result<()> {
        self.flush()?;
        if let Some(first) = self.first_skipped {
            let skipped = HumanCount(self.skipped);
            note(format_args!(
                "ngram: lines without a score: {skipped}; the first was {first}"
            ));
        }
        if self.args.method.perplexity {
            let (whole, tokens) = (perplexity(self.log10, self.tokens), HumanCount(self.tokens));
            note(format_args!("Perplexity: {whole:.6}, over {tokens} tokens"));
        }
        Ok(())
    }
}

fn perplexity(log10: f64, tokens: u64) -> f64 {
    10f64.powf(-log10 / tokens.max(1) as f64)
}

fn print(
    output: &mut Output,
    text: &[u8],
    score: f64,
    perplexity: Option<f64>,
    tokens: Option<&[TokenScore]>,
) -> io::Result<()> {
    let mut lines = format!("{:.6}\t{}", perplexity.unwrap_or(score), Text(text));
    for scored in tokens.unwrap_or_default() {
        let (log10, order, token) = (scored.log10, scored.order, Text(scored.token));
        lines += &format!("\n\t{log10:.6}\t{order}\t{token}");
    }
    output.row(lines, || {
        let mut row = json!({ "text": Text(text).json(), "score": score });
        if let Some(perplexity) = perplexity {
            row["perplexity"] = perplexity.into();
        }
        if let Some(tokens) = tokens {
            row["tokens"] = tokens.iter().map(token_json).collect();
        }
        row
    })
}

fn token_json(score: &TokenScore) -> Json {
    json!({ "token": Text(score.token).json(), "score": score.log10, "order": score.order })
}
