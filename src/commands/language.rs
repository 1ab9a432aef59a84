//! Commands that count, continue, score and prune text.

use ngram_store::language::{self, ScoreOptions, TextGrams, Texts, TokenScore};
use ngram_store::limits::{check_gram, check_order};

use super::args::{Args, once};
use crate::error::{Error, Result};
use crate::host::{Call, Context};
use crate::table::{cursor, read, write};

const DEFAULT_TOP: u64 = 10;

pub fn count(call: &Call) -> Result<()> {
    let mut args = Args::after(call, 1);
    let order = check_order(args.integer("order")?)?;
    let counted = write(call, |table| {
        table.packed()?;
        let texts = Texts::parse(table.scope.tokens_of_whole_table()?, &args.rest())?;
        let grams = TextGrams::new(&texts, order)?;
        table.count(&grams).map(|()| grams.len())
    })?;
    call.ctx.reply_count(counted);
    Ok(())
}

pub fn next(call: &Call) -> Result<()> {
    let (mut args, mut top, mut partial) = (Args::after(call, 2), None, None);
    while let Some(name) = args.option(&["TOP", "PARTIAL"])? {
        match name {
            "TOP" => once(&mut top, args.at_least(name, 0)?, name)?,
            _ => once(&mut partial, args.bytes(name)?, name)?,
        }
    }
    let (context, partial) = (call.args[1].bytes(), partial.unwrap_or_default());
    check_gram(partial)?;
    let continuations = read(call, |table| {
        let (packed, now) = table.packed()?;
        let gram = language::context_gram(table.scope.tokens()?, context)?;
        if !gram.is_empty() && table.scope.schema.ids.is_none() {
            table.scope.check_route(&gram)?;
        }
        let query = ngram_store::NextQuery {
            context,
            partial,
            top: top.unwrap_or(DEFAULT_TOP) as usize,
            backoff: false,
        };
        Ok(packed
            .next(&query, now, ngram_store::Effort::UNLIMITED)?
            .unwrap_or_default())
    })?;
    call.ctx.reply_array(continuations.len());
    for (token, count) in continuations {
        call.ctx.reply_array(2);
        call.ctx.reply_bytes(token);
        call.ctx.reply_value(Some(count));
    }
    Ok(())
}

pub fn score(call: &Call) -> Result<()> {
    let (mut args, mut options, mut verbose) =
        (Args::after(call, 1), ScoreOptions::default(), false);
    while let Some(name) =
        args.option(&["ORDER", "ALPHA", "TOTAL", "UNSEEN", "VERBOSE", "TEXTS"])?
    {
        match name {
            "ORDER" => once(&mut options.order, check_order(args.integer(name)?)?, name)?,
            "ALPHA" => once(&mut options.alpha, args.double(name)?, name)?,
            "TOTAL" => once(&mut options.total, args.double(name)?, name)?,
            "UNSEEN" => once(&mut options.unseen, args.double(name)?, name)?,
            "VERBOSE" => verbose = true,
            _ => break,
        }
    }
    if args.0.is_empty() {
        return Err(Error::new(
            "syntax error: the options must end with TEXTS and at least one text",
        ));
    }
    read(call, |table| {
        let (packed, now) = table.packed()?;
        let texts = Texts::parse(table.scope.tokens_of_whole_table()?, &args.rest())?;
        let scores = packed.score(&texts, &options, now)?;
        call.ctx.reply_array(scores.texts().len());
        for tokens in scores.texts() {
            match verbose {
                true => reply_tokens(call.ctx, tokens),
                false => call.ctx.reply_double(language::total(tokens)),
            }
        }
        Ok(())
    })
}

fn reply_tokens(ctx: &Context, tokens: &[TokenScore]) {
    ctx.reply_array(tokens.len());
    for score in tokens {
        ctx.reply_array(3);
        ctx.reply_bytes(score.token);
        ctx.reply_double(score.log10);
        ctx.reply_count(score.order);
    }
}

pub fn prune(call: &Call) -> Result<()> {
    let from = cursor::to_gram(call.args[1].bytes())?;
    let (mut args, mut min, mut order) = (Args::after(call, 2), None, None);
    while let Some(name) = args.option(&["MIN", "ORDER"])? {
        match name {
            "MIN" => once(&mut min, args.integer(name)?, name)?,
            _ => once(&mut order, check_order(args.integer(name)?)?, name)?,
        }
    }
    let min = min
        .ok_or_else(|| Error::new("syntax error: MIN and the least count to keep are required"))?;
    let (removed, next) = write(call, |table| {
        table.scope.tokens()?;
        table.prune(&from, min, order)
    })?;
    call.ctx.reply_array(2);
    call.ctx.reply_bytes(cursor::from_gram(next));
    call.ctx.reply_count(removed);
    Ok(())
}
