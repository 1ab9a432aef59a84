//! Commands that count and score texts.

use ngram_store::Schema;
use ngram_store::language::{self, Markers, ScoreOptions, Texts, TokenScore};
use ngram_store::limits::check_order;

use super::args::{Args, once};
use super::syntax::{FIRST_RELEASE, KEY, ORDER, bytes, double, flag, integer, one_of};
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Reply};
use crate::table::{Expect, View, read, write_even_to_model};
use crate::workers::{self, Allowance, Attempt};

/// How many bytes of text one `SCORE` takes on the main thread. That is a few sentences, which cost
/// several times what it costs to hand them to a worker.
const SHORT_TEXT_BYTES: usize = 1024;

pub const COUNT: Command = Command {
    name: c"ngram.count",
    summary: c"Counts the grams of texts.",
    complexity: c"O(T * order * log N) for T tokens",
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: false,
    arguments: &[KEY, integer(c"order"), bytes(c"text").repeated()],
    run: count,
};

fn count(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let order = check_order(args.integer("order")?)?;
    let texts = args.rest();
    let counted = write_even_to_model(call, Expect::default(), |table| table.count(order, &texts))?;
    call.reply.count(counted);
    Ok(())
}

pub const SCORE: Command = Command {
    name: c"ngram.score",
    summary: c"Scores texts, by Stupid Backoff or by the table's Kneser-Ney model.",
    complexity: c"O(T * order * log N) for T tokens",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        ORDER,
        double(c"alpha").option(c"ALPHA"),
        double(c"total").option(c"TOTAL"),
        double(c"log10").option(c"UNSEEN"),
        flag(c"NOSTART").optional(),
        flag(c"NOEND").optional(),
        one_of(c"detail", &[flag(c"PERPLEXITY"), flag(c"VERBOSE")]).optional(),
        bytes(c"text").after(c"TEXTS").repeated(),
    ],
    run: score,
};

/// `SCORE`'s options.
#[derive(Clone, Copy)]
struct Scoring {
    backoff: ScoreOptions,
    markers: Markers,
    perplexity: bool,
    verbose: bool,
    /// An option that was given and that only Stupid Backoff has.
    of_backoff: Option<&'static str>,
    /// One that only a model has.
    of_model: Option<&'static str>,
}

impl Scoring {
    /// Reads up to `TEXTS`, and leaves the texts.
    fn parse(args: &mut Args) -> Result<Self> {
        const OPTIONS: [&str; 9] = [
            "ORDER",
            "ALPHA",
            "TOTAL",
            "UNSEEN",
            "NOSTART",
            "NOEND",
            "PERPLEXITY",
            "VERBOSE",
            "TEXTS",
        ];
        let mut scoring = Self {
            backoff: ScoreOptions::default(),
            markers: Markers::BOTH,
            perplexity: false,
            verbose: false,
            of_backoff: None,
            of_model: None,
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
                _ => break,
            }
            match name {
                "ORDER" | "ALPHA" | "TOTAL" | "UNSEEN" => scoring.of_backoff = Some(name),
                "NOSTART" | "NOEND" | "PERPLEXITY" => scoring.of_model = Some(name),
                _ => {}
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
        Ok(scoring)
    }

    /// Refuses an option of the way of scoring that this table does not use.
    fn check_suits(&self, schema: Schema) -> Result<()> {
        match (schema.model, self.of_backoff, self.of_model) {
            (Some(_), Some(option), _) => Err(Error::new(format_args!(
                "{option} is an option of Stupid Backoff, and this table is a Kneser-Ney model, \
                 which needs none"
            ))),
            (None, _, Some(option)) => Err(Error::new(format_args!(
                "{option} needs a model; create one with NGRAM.CREATE key TOKENS CHARS|WORDS MODEL \
                 order, or ngram count --model"
            ))),
            _ => Ok(()),
        }
    }

    fn answer(&self, view: View, texts: &[&[u8]], reply: &Reply) -> Result<()> {
        let tokens = view.entries.tokens_of_counts("SCORE")?;
        let parsed;
        let scores = if view.scope.schema.model.is_some() {
            parsed = Texts::sentences(tokens, texts, self.markers)?;
            view.entries.score_sentences(&parsed)?
        } else {
            parsed = Texts::parse(tokens, texts)?;
            view.entries.score(&parsed, &self.backoff, view.now)?
        };
        reply.array(scores.texts().len());
        for tokens in scores.texts() {
            if self.verbose {
                reply_tokens(reply, tokens);
            } else if self.perplexity {
                reply.double(language::perplexity(tokens));
            } else {
                reply.double(language::total(tokens));
            }
        }
        Ok(())
    }
}

fn score(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let scoring = Scoring::parse(&mut args)?;
    read(call, |table| {
        let view = table.packed()?;
        view.scope.check_is_whole()?;
        scoring.check_suits(view.scope.schema)?;
        workers::answer(
            call,
            view,
            &args.rest(),
            move |view, texts, allowance, reply| {
                if allowance == Allowance::Short && !is_short(texts) {
                    return Ok(Attempt::TooLong);
                }
                scoring
                    .answer(view, texts, reply)
                    .map(|()| Attempt::Replied)
            },
        )
    })
}

/// An empty text is work too, so each counts for one byte more than it has.
fn is_short(texts: &[&[u8]]) -> bool {
    texts.iter().map(|text| text.len() + 1).sum::<usize>() <= SHORT_TEXT_BYTES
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
