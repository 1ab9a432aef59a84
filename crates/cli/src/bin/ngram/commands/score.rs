//! `ngram score`: texts in, in batches, and a row for each out.

use std::ffi::OsString;
use std::io;

use anyhow::{Result, bail};
use indicatif::HumanCount;
use ngram_store::language::perplexity;
use serde_json::json;

use super::lines::{Document, TextArgs};
use super::scorer::{MethodArgs, Scored, Scorer};
use crate::output::{Output, Text, note};
use crate::server::Server;

#[derive(clap::Args)]
pub struct Score {
    /// The table's key
    table: OsString,
    #[command(flatten)]
    input: TextArgs,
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
        let given = self.input.given()?;
        let scorer = Scorer::open(
            server,
            self.table.as_encoded_bytes(),
            &self.method,
            self.verbose,
        )?;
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
        match given {
            None => scoring.push_lines()?,
            Some(texts) => {
                for (text, number) in texts.into_iter().zip(1..) {
                    let has_lines = false;
                    scoring.push(Document { text, has_lines }, || format!("text {number}"))?;
                }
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
    batch: Vec<Document>,
    batch_bytes: usize,
    /// The sums over all texts so far, for the perplexity of the whole input.
    log10: f64,
    tokens: usize,
    skipped: u64,
    first_skipped: Option<String>,
}

impl Scoring<'_> {
    fn push_lines(&mut self) -> Result<()> {
        let mut records = self.args.input.fields.records()?;
        loop {
            // Whoever writes a line may be waiting for its score before writing the next.
            if !records.has_line() {
                self.flush()?;
            }
            let record = match records.next() {
                Ok(Some(record)) => record,
                end => return self.flush().and(end.map(drop)),
            };
            let place = || format!("standard input, line {}", record.first_line);
            match record.document {
                Ok(Some(document)) => self.push(document, place)?,
                Ok(None) => {}
                Err(why) => self.refuse(b"", why.context(place()))?,
            }
        }
    }

    fn push(&mut self, document: Document, place: impl Fn() -> String) -> Result<()> {
        let checked =
            (document.parts().into_iter()).try_for_each(|text| self.scorer.check(text).map(drop));
        if let Err(why) = checked {
            return self.refuse(&document.text, why.context(place()));
        }
        if self.batch_bytes + document.text.len() >= self.scorer.batch_bytes {
            self.flush()?;
        }
        self.batch_bytes += document.text.len() + 1;
        self.batch.push(document);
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
        let parts = Vec::from_iter(batch.iter().map(Document::parts));
        let mut scores = self.scorer.score(self.server, &parts.concat())?.into_iter();
        for (document, parts) in batch.iter().zip(&parts) {
            let scored = (scores.by_ref().take(parts.len())).fold(Scored::default(), Scored::plus);
            (self.log10, self.tokens) = (self.log10 + scored.log10, self.tokens + scored.len);
            print(self.output, self.args, &document.text, &scored)?;
        }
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
            let whole = perplexity(self.log10, self.tokens);
            let tokens = HumanCount(self.tokens as u64);
            note(format_args!("Perplexity: {whole:.6}, over {tokens} tokens"));
        }
        Ok(())
    }
}

fn print(output: &mut Output, args: &Score, text: &[u8], scored: &Scored) -> io::Result<()> {
    let perplexity = (args.method.perplexity).then(|| perplexity(scored.log10, scored.len));
    let mut lines = format!("{:.6}\t{}", perplexity.unwrap_or(scored.log10), Text(text));
    for (token, log10, order) in &scored.tokens {
        lines += &format!("\n\t{log10:.6}\t{order}\t{}", Text(token));
    }
    output.row(lines, || {
        let mut row = json!({ "text": Text(text).json(), "score": scored.log10 });
        if let Some(perplexity) = perplexity {
            row["perplexity"] = perplexity.into();
        }
        if args.verbose {
            let tokens = scored.tokens.iter().map(|(token, log10, order)| {
                json!({ "token": Text(token).json(), "score": log10, "order": order })
            });
            row["tokens"] = tokens.collect();
        }
        row
    })
}
