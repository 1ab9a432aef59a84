//! The options of `SCORE`, which `SPLIT` takes too, and its reply.

use ngram_store::language::{self, Backoff, Scores, TextRules, Texts, TokenScore};
use ngram_store::limits::check_order;
use ngram_store::{OrderTally, parse_integer};

use super::args::{Args, once};
use super::method::Method;
use crate::error::{Error, Result};
use crate::host::{Call, Reply};
use crate::table::View;

#[derive(Default)]
pub struct Scoring {
    pub method: Method,
    perplexity: bool,
    verbose: bool,
    skip_bad: bool,
    /// Those of a sharded table's shards, which stand in for the key's own.
    tallies: Option<Vec<OrderTally>>,
}

impl Scoring {
    /// Reads up to `TEXTS`, and leaves the texts. Also returns the argument of `COUNTS`.
    pub fn parse<'a>(call: &Call, args: &mut Args<'a>) -> Result<(Self, Option<&'a [u8]>)> {
        const OWN: [&str; 6] = [
            "PERPLEXITY",
            "VERBOSE",
            "SKIPBAD",
            "TALLIES",
            "COUNTS",
            "TEXTS",
        ];
        let (mut scoring, mut counts) = (Self::default(), None);
        let options = [&Method::OPTIONS[..], &OWN].concat();
        while let Some(name) = args.option(&options)? {
            match name {
                "PERPLEXITY" => (scoring.perplexity, scoring.method.of_model) = (true, Some(name)),
                "VERBOSE" => scoring.verbose = true,
                "SKIPBAD" => scoring.skip_bad = true,
                "TALLIES" => once(&mut scoring.tallies, tallies(args.bytes(name)?)?, name)?,
                "COUNTS" => once(&mut counts, args.bytes(name)?, name)?,
                "TEXTS" => break,
                _ => scoring.method.parse(name, call, args)?,
            }
            if let "TALLIES" | "COUNTS" = name {
                scoring.method.of_backoff = Some(name);
            }
        }
        if args.0.is_empty() {
            return Err(Error::new(
                "syntax error: the options must end with TEXTS and at least one text",
            ));
        }
        if scoring.perplexity && scoring.verbose {
            return Err(Error::new(
                "syntax error: give PERPLEXITY or VERBOSE, not both",
            ));
        }
        Ok((scoring, counts))
    }

    pub fn has_tallies(&self) -> bool {
        self.tallies.is_some()
    }

    /// Splits the texts, and settles Stupid Backoff's parameters unless the table is a model.
    pub fn prepare(&self, view: View, texts: &[&[u8]]) -> Result<(Texts, Option<Backoff>)> {
        let backoff = self
            .method
            .backoff(view, "SCORE", self.tallies.as_deref())?;
        let rules = TextRules::of(view.scope.schema)?;
        let texts = Texts::new(rules, texts, self.method.markers, self.skip_bad)?;
        Ok((texts, backoff))
    }

    pub fn reply(&self, scores: &Scores, reply: &Reply) {
        reply.array(scores.texts().len());
        for tokens in scores.texts() {
            match tokens {
                None => reply.null(),
                Some(tokens) if self.verbose => reply_tokens(reply, tokens),
                Some(tokens) if self.perplexity => {
                    reply.double(language::perplexity(language::total(tokens), tokens.len()));
                }
                Some(tokens) => reply.double(language::total(tokens)),
            }
        }
    }
}

fn reply_tokens(reply: &Reply, tokens: &[TokenScore]) {
    reply.array(tokens.len());
    for score in tokens {
        reply.array(3);
        reply.bytes(score.token);
        reply.double(score.log10);
        reply.count(score.order);
    }
}

/// The argument of `COUNTS`.
pub fn counts(list: &[u8]) -> Result<Vec<i64>> {
    let counts: Option<_> = words(list).map(parse_integer).collect();
    counts.ok_or_else(|| Error::new("COUNTS must be integers with spaces between them"))
}

/// The argument of `TALLIES`: the numbers in `INFO`'s `orders`, one after another.
fn tallies(list: &[u8]) -> Result<Vec<OrderTally>> {
    let (mut words, mut tallies) = (words(list), Vec::<OrderTally>::new());
    while let Some(order) = words.next() {
        let mut read = || {
            Some(OrderTally {
                order: check_order(parse_integer(order)?).ok()?,
                entries: parse_integer(words.next()?)?.try_into().ok()?,
                total: str::from_utf8(words.next()?).ok()?.parse().ok()?,
            })
        };
        let is_new = |tally: &OrderTally| tallies.iter().all(|other| other.order != tally.order);
        tallies.push(read().filter(is_new).ok_or_else(|| {
            Error::new("TALLIES must be an order, its entries and its total, once for each order")
        })?);
    }
    tallies.retain(|tally| tally.entries > 0);
    Ok(tallies)
}

fn words(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    ngram_store::Tokens::Words.split(list)
}
