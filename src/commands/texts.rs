//! Commands that count, look up, score and split texts.

use std::collections::BTreeMap;
use std::sync::Arc;

use ngram_store::language::{Scores, TextError, TextGrams, TextRules, TextSpans, Texts};
use ngram_store::limits::{MAX_GRAM_BYTES, check_order};
use ngram_store::{NO_CLOCK, PackedTable, Value};

use super::args::Args;
use super::method::{ALPHA, NOEND, NOSTART, TOTAL, UNSEEN};
use super::mix::MIX;
use super::scoring::{self, Scoring};
use super::syntax::{FIRST_RELEASE, KEY, ORDER, THIRD_RELEASE, bytes, flag, integer, one_of};
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, Reply};
use crate::table::{
    Direction, Expect, Scope, TYPE, View, never_in_shards, read_whole, write_even_to_model,
};
use crate::workers::{self, Allowance, Attempt};

/// How many bytes of text one read takes on the main thread. That is a few sentences, which cost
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
    count_by(call, Direction::Up)
}

pub const UNCOUNT: Command = Command {
    name: c"ngram.uncount",
    summary: c"Undoes NGRAM.COUNT of texts.",
    since: THIRD_RELEASE,
    access: Access::Update,
    run: uncount,
    ..COUNT
};

fn uncount(call: &Call) -> Result<()> {
    count_by(call, Direction::Down).map_err(never_in_shards(
        "UNCOUNT checks and changes all its grams in one step, and those lie in several shards",
    ))
}

fn count_by(call: &Call, direction: Direction) -> Result<()> {
    let mut args = Args::after(call, 1);
    let order = check_order(args.integer("order")?)?;
    let texts = args.rest();
    let counted = write_even_to_model(call, Expect::default(), |table| {
        table.count(direction, order, &texts)
    })?;
    call.reply.count(counted);
    Ok(())
}

pub const GRAMS: Command = Command {
    name: c"ngram.grams",
    summary: c"Returns the values of all the grams of texts.",
    complexity: c"O(T * order * log N) for T tokens",
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[KEY, integer(c"order"), bytes(c"text").repeated()],
    run: grams,
};

fn grams(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let order = check_order(args.integer("order")?)?;
    read_whole(call, |view| {
        answer(call, view, &args.rest(), 1, move |view, texts, reply| {
            let schema = view.scope.schema;
            let spans = TextSpans::new(TextRules::of(schema)?, order, texts)?;
            if view.job.is_some() || schema.ids.is_some() {
                reply_by_token(&spans, reply, |first| {
                    let stored: Vec<_> = spans
                        .grams_from(first)
                        .map(|gram| schema.stored(gram))
                        .collect();
                    let grams: Vec<_> = stored.iter().map(|gram| &**gram).collect();
                    view.outlook().get_many(&grams, view.now, |entry| {
                        reply.value(entry.map(|entry| entry.value));
                    });
                });
            } else {
                let mut reader = view.entries.span_reader(&spans, view.now)?;
                reply_by_token(&spans, reply, |first| {
                    reader
                        .values_from(first)
                        .for_each(|value| reply.value(value));
                });
            }
            Ok(())
        })
    })
}

/// Replies a list for each text, and in that a list for each token, which `fill` fills.
#[inline]
fn reply_by_token(spans: &TextSpans, reply: &Reply, mut fill: impl FnMut(usize)) {
    reply.array(spans.texts().len());
    for tokens in spans.texts() {
        reply.array(tokens.len());
        for first in tokens.clone() {
            reply.array(spans.grams_from(first).len());
            fill(first);
        }
    }
}

pub const SCORE: Command = Command {
    name: c"ngram.score",
    summary: c"Scores texts, by Stupid Backoff or by the table's model.",
    complexity: c"O(T * order * log N) for T tokens",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        MIX,
        ORDER,
        ALPHA,
        TOTAL,
        UNSEEN,
        NOSTART,
        NOEND,
        one_of(c"detail", &[flag(c"PERPLEXITY"), flag(c"VERBOSE")]).optional(),
        flag(c"SKIPBAD").optional(),
        bytes(c"tallies").option(c"TALLIES"),
        bytes(c"counts").option(c"COUNTS"),
        bytes(c"text").after(c"TEXTS").repeated(),
    ],
    run: score,
};

fn score(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let (scoring, counts) = Scoring::parse(call, &mut args)?;
    match (counts, scoring.has_tallies()) {
        (None, false) => score_from_table(call, scoring, &args.rest()),
        (Some(counts), true) => score_from_counts(call, scoring, counts, &args.rest()),
        _ => Err(Error::new(
            "syntax error: give both TALLIES and COUNTS, or neither",
        )),
    }
}

fn score_from_table(call: &Call, scoring: Scoring, texts: &[&[u8]]) -> Result<()> {
    let scoring = Arc::new(scoring);
    read_whole(call, |view| {
        answer(
            call,
            view,
            texts,
            scoring.method.tables(),
            move |view, texts, reply| {
                let (texts, backoff) = scoring.prepare(view, texts)?;
                let scores = match backoff {
                    Some(backoff) => view.outlook().score(&texts, &backoff, view.now)?,
                    None => score_by_model(&scoring, view, &texts)?,
                };
                scoring.reply(&scores, reply);
                Ok(())
            },
        )
    })
}

fn score_by_model<'t>(scoring: &Arc<Scoring>, view: View, texts: &'t Texts) -> Result<Scores<'t>> {
    let parts = texts.parts(1 + workers::idle());
    if parts.is_empty() {
        return Ok(scoring.method.mixture(view.entries)?.score(texts));
    }
    let (scoring, model) = (Arc::clone(scoring), view.entries.clone());
    let scores = workers::share(parts, move |part| {
        Ok(scoring.method.mixture(&model)?.score_tokens(part))
    })?;
    Ok(Scores::of_tokens(texts, scores.into_iter().flatten()))
}

/// Scores for the client of a sharded table, which has looked the counts up in the shards.
fn score_from_counts(call: &Call, scoring: Scoring, counts: &[u8], texts: &[&[u8]]) -> Result<()> {
    let inputs = [&[counts], texts].concat();
    answer_from_settings(call, &inputs, move |view, inputs, reply| {
        let (texts, backoff) = scoring.prepare(view, &inputs[1..])?;
        let backoff = backoff.expect("a model refuses TALLIES");
        let scores = backoff.score_from(&texts, &scoring::counts(inputs[0])?)?;
        scoring.reply(&scores, reply);
        Ok(())
    })
}

pub const SPLIT: Command = Command {
    name: c"ngram.split",
    summary: c"Returns the grams that a command on texts would use, from a table's settings alone.",
    complexity: c"O(T * order) for T tokens",
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        one_of(
            c"command",
            &[
                flag(c"COUNT"),
                flag(c"GRAMS"),
                flag(c"NEXT"),
                flag(c"SCORE"),
            ],
        ),
        bytes(c"argument").repeated(),
    ],
    run: split,
};

fn split(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    match args.option(&["COUNT", "GRAMS", "NEXT", "SCORE"])? {
        Some("COUNT") => split_to_count(call, args),
        Some("GRAMS") => split_by_token(call, args),
        Some("NEXT") => split_context(call, args),
        _ => split_to_score(call, args),
    }
}

/// Replies each gram with how often it occurs, as `MINCRBY` takes them.
fn split_to_count(call: &Call, mut args: Args) -> Result<()> {
    let order = check_order(args.integer("order")?)?;
    answer_from_settings(call, &args.rest(), move |view, texts, reply| {
        view.entries.tokens_of_counts("COUNT")?;
        let grams = TextGrams::new(TextRules::of(view.scope.schema)?, order, texts)?;
        let mut counts = BTreeMap::<_, i64>::new();
        (grams.iter()).for_each(|gram| *counts.entry(gram).or_default() += 1);
        reply.array(2 * counts.len());
        for (gram, count) in counts {
            reply.bytes(gram);
            reply.integer(count);
        }
        Ok(())
    })
}

/// Replies as `GRAMS` does, with each gram in its value's place, and nil for one that is too long.
fn split_by_token(call: &Call, mut args: Args) -> Result<()> {
    let order = check_order(args.integer("order")?)?;
    answer_from_settings(call, &args.rest(), move |view, texts, reply| {
        let spans = TextSpans::new(TextRules::of(view.scope.schema)?, order, texts)?;
        reply_by_token(&spans, reply, |first| {
            for gram in spans.grams_from(first) {
                reply.value((gram.len() <= MAX_GRAM_BYTES).then_some(Value::Bytes(gram)));
            }
        });
        Ok(())
    })
}

/// Replies the context as a gram, and then each that `BACKOFF` would try.
fn split_context(call: &Call, args: Args) -> Result<()> {
    let [context] = args.rest()[..] else {
        return Err(Error::new("syntax error: NEXT takes one context"));
    };
    answer_from_settings(call, &[context], |view, inputs, reply| {
        let rules = TextRules::of(view.scope.schema)?;
        let gram = rules.context(inputs[0])?;
        reply_grams(&Vec::from_iter(rules.shorter_contexts(&gram)), reply);
        Ok(())
    })
}

/// Replies the grams whose counts `SCORE` takes after `COUNTS`.
fn split_to_score(call: &Call, mut args: Args) -> Result<()> {
    let (scoring, counts) = Scoring::parse(call, &mut args)?;
    if counts.is_some() || !scoring.has_tallies() {
        return Err(Error::new(
            "syntax error: to split for SCORE, give TALLIES and no COUNTS",
        ));
    }
    answer_from_settings(call, &args.rest(), move |view, texts, reply| {
        let (texts, backoff) = scoring.prepare(view, texts)?;
        let backoff = backoff.expect("a model refuses TALLIES");
        reply_grams(&backoff.grams(&texts), reply);
        Ok(())
    })
}

fn reply_grams(grams: &[&[u8]], reply: &Reply) {
    reply.array(grams.len());
    grams.iter().for_each(|gram| reply.bytes(gram));
}

/// [`answer`] on an empty table with the settings of the call's key, whatever its layout.
fn answer_from_settings(
    call: &Call,
    texts: &[&[u8]],
    read: impl Fn(View, &[&[u8]], &Reply) -> Result<()> + Send + 'static,
) -> Result<()> {
    let schema = (call.ctx.open(call.key()).lend(&TYPE)?).map(|table| table.schema());
    let schema = schema.unwrap_or_default();
    let view = View {
        id: Default::default(),
        scope: Scope::whole(schema),
        entries: &PackedTable::new(schema),
        job: None,
        is_incomplete: false,
        now: NO_CLOCK,
    };
    answer(call, view, texts, 1, read)
}

/// Runs `read` at once if the texts are short for the number of tables that it asks, and else on a worker.
fn answer(
    call: &Call,
    view: View,
    texts: &[&[u8]],
    tables: usize,
    read: impl Fn(View, &[&[u8]], &Reply) -> Result<()> + Send + 'static,
) -> Result<()> {
    workers::answer(call, view, texts, move |view, texts, allowance, reply| {
        if allowance == Allowance::Short && size_of_all(texts) * tables > SHORT_TEXT_BYTES {
            return Ok(Attempt::TooLong);
        }
        read(view, texts, reply).map(|()| Attempt::Replied)
    })
}

/// An empty text is work too, so each counts for one byte more than it has.
pub(super) fn size_of_all(texts: &[&[u8]]) -> usize {
    texts.iter().map(|text| text.len() + 1).sum()
}

impl From<TextError> for Error {
    #[cold]
    fn from(error: TextError) -> Self {
        Self::new(error)
    }
}
