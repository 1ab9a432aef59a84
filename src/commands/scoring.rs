//! The options of `SCORE`, which `SPLIT` takes too, and its reply.

use ngram_store::language::{
    self, Backoff, Markers, ScoreOptions, Scores, TextRules, Texts, TokenScore,
};
use ngram_store::limits::check_order;
use ngram_store::{OrderTally, parse_integer};

use super::args::{Args, once};
use crate::error::{Error, Result};
use crate::host::Reply;
use crate::table::View;

pub struct Scoring {
    backoff: ScoreOptions,
    markers: Markers,
    perplexity: bool,
    verbose: bool,
    skip_bad: bool,
    /// Those of a sharded table's shards, which stand in for the key's own.
    tallies: Option<Vec<OrderTally>>,
    /// An option that was given and that only Stupid Backoff has.
    of_backoff: Option<&'static str>,
}

impl Scoring {
    /// Reads up to `TEXTS`, and leaves the texts. Also returns the argument of `COUNTS`.
    pub fn parse<'a>(args: &mut Args<'a>) -> Result<(Self, Option<&'a [u8]>)> {
        const OPTIONS: [&str; 12] = [
            "ORDER",
            "ALPHA",
            "TOTAL",
            "UNSEEN",
            "NOSTART",
            "NOEND",
            "PERPLEXITY",
            "VERBOSE",
            "SKIPBAD",
            "TALLIES",
            "COUNTS",
            "TEXTS",
        ];
        let mut counts = None;
        let mut scoring = Self {
            backoff: ScoreOptions::default(),
            markers: Markers::BOTH,
            perplexity: false,
            verbose: false,
            skip_bad: false,
            tallies: None,
            of_backoff: None,
        };
        while let Some(name) = args.option(&OPTIONS)? {
            let backoff = &mut scoring.backoff;
            match name {
                "ORDER" => once(&mut backoff.order, check_order(args.integer(name)?)?, name)?,
                "ALPHA" => once(&mut backoff.alpha, args.double(name)?, name)?,
                "TOTAL" => once(&mut backoff.total, args.double(name)?, name)?,
                "UNSEEN" => once(&mut backoff.unseen, args.double(name)?, name)?,
                "NOSTART" => scoring.markers.start = false,
                "NOEND" => scoring.markers.end = false,
                "PERPLEXITY" => scoring.perplexity = true,
                "VERBOSE" => scoring.verbose = true,
                "SKIPBAD" => scoring.skip_bad = true,
                "TALLIES" => once(&mut scoring.tallies, tallies(args.bytes(name)?)?, name)?,
                "COUNTS" => once(&mut counts, args.bytes(name)?, name)?,
                _ => break,
            }
            if let "ORDER" | "ALPHA" | "TOTAL" | "UNSEEN" | "TALLIES" | "COUNTS" = name {
                scoring.of_backoff = Some(name);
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
        let schema = view.scope.schema;
        view.entries.tokens_of_counts("SCORE")?;
        let rules = TextRules::of(schema)?;
        self.check_suits(rules, schema.model.is_some())?;
        let backoff = match (schema.model, &self.tallies) {
            (Some(_), _) => None,
            (None, Some(tallies)) => Some(Backoff::new(schema, &self.backoff, tallies)?),
            (None, None) => Some(Backoff::new(schema, &self.backoff, &view.entries.orders())?),
        };
        let texts = Texts::new(rules, texts, self.markers, self.skip_bad)?;
        Ok((texts, backoff))
    }

    /// Refuses an option of a way of scoring that this table does not use.
    fn check_suits(&self, rules: TextRules, is_model: bool) -> Result<()> {
        if let Some(option) = self.of_backoff.filter(|_| is_model) {
            return Err(Error::new(format_args!(
                "{option} is an option of Stupid Backoff, and this table is a Kneser-Ney model, \
                 which needs none"
            )));
        }
        let problem = match self.markers {
            _ if self.perplexity && !is_model => "PERPLEXITY needs a model",
            _ if rules.has_markers() => return Ok(()),
            Markers { start: false, .. } => "NOSTART needs a model, or a table with MARKERS",
            Markers { end: false, .. } => "NOEND needs a model, or a table with MARKERS",
            _ => return Ok(()),
        };
        Err(Error::new(format_args!(
            "{problem}; create one with NGRAM.CREATE key TOKENS CHARS|WORDS MODEL order, or ngram \
             count --model"
        )))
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
