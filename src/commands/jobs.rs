//! Commands that change a whole table exactly once.

use ngram_store::limits::check_order;

use super::args::{Args, once};
use super::fields::Field;
use super::info::describe;
use super::settings;
use super::syntax::{KEY, ORDER, THIRD_RELEASE, block, bytes, double, flag, integer, key, one_of};
use crate::background::requests;
use crate::error::{Error, Result};
use crate::host::{Access, Argument, Call, Command, OwnedStr, Reply};
use crate::table::jobs::{self, Replacement, Request, Stage};
use crate::table::{Recipe, Status, TYPE, Table, check_id};

/// The longest that `HOLD` keeps writers out.
const MAX_HOLD_MS: u64 = 10_000;
const MAX_SUFFIX_BYTES: usize = 128;

const ID: Argument = bytes(c"id");
const ENTRIES: Argument = integer(c"entries").option(c"ENTRIES");
const SCALE: Argument = double(c"factor").option(c"SCALE");
const WEIGHT: Argument = double(c"weight").option(c"WEIGHT");
const LATEST: Argument = flag(c"LATEST").optional();
const MIN: Argument = bytes(c"floor").option(c"MIN");
const TERMS: Argument = block(c"term", &[flag(c"TERM"), bytes(c"setting").repeated()]).repeated();

/// The options of a formula, as far as they have been read.
#[derive(Default)]
struct FormulaOptions {
    scale: Option<f64>,
    weight: Option<f64>,
    recipe: Recipe,
}

impl FormulaOptions {
    fn read(&mut self, name: &str, args: &mut Args) -> Result<()> {
        let formula = &mut self.recipe.formula;
        match name {
            "SCALE" => once(&mut self.scale, args.double(name)?, name),
            "WEIGHT" => once(&mut self.weight, args.double(name)?, name),
            "MIN" => once(&mut self.recipe.floor, args.bytes(name)?.into(), name),
            "ORDER" => once(&mut formula.order, check_order(args.integer(name)?)?, name),
            _ => {
                formula.takes_latest = true;
                Ok(())
            }
        }
    }

    fn into_recipe(mut self) -> Recipe {
        let formula = &mut self.recipe.formula;
        (formula.scale, formula.weight) = (self.scale.unwrap_or(1.0), self.weight.unwrap_or(1.0));
        self.recipe
    }
}

pub const APPLY: Command = Command {
    name: c"ngram.apply",
    summary: c"Scales a whole table, adds another to it and removes low values, exactly once.",
    complexity: c"O(S log N) for S staged entries, or O(S + N) with SCALE or MIN, in slices",
    since: THIRD_RELEASE,
    access: Access::Update,
    fast: false,
    arguments: &[
        KEY,
        SCALE,
        key(c"staged").option(c"ADD"),
        WEIGHT,
        LATEST,
        MIN,
        ORDER,
        ENTRIES,
        ID.option(c"JOB"),
        one_of(c"stage", &[flag(c"PREPARE"), flag(c"COMMITTED")]).optional(),
        flag(c"WAIT").optional(),
    ],
    run: apply,
};

fn apply(call: &Call) -> Result<()> {
    const OPTIONS: [&str; 11] = [
        "SCALE",
        "ADD",
        "WEIGHT",
        "LATEST",
        "MIN",
        "ORDER",
        "ENTRIES",
        "JOB",
        "PREPARE",
        "COMMITTED",
        "WAIT",
    ];
    const STAGES: &str = "PREPARE or COMMITTED";
    let (mut args, mut request) = (Args::after(call, 1), Request::new(call));
    let (mut formula, mut id, mut stage) = (FormulaOptions::default(), None, None);
    while let Some(name) = args.option(&OPTIONS)? {
        match name {
            "ADD" => once(&mut request.staged, OwnedStr::new(args.bytes(name)?), name)?,
            "ENTRIES" => once(&mut request.entries, args.at_least(name, 0)?, name)?,
            "JOB" => once(&mut id, check_id(args.bytes(name)?)?, name)?,
            "PREPARE" => once(&mut stage, Stage::Prepare, STAGES)?,
            "COMMITTED" => once(&mut stage, Stage::Committed, STAGES)?,
            "WAIT" => request.waits = true,
            _ => formula.read(name, &mut args)?,
        }
    }
    (request.recipe, request.stage) = (formula.into_recipe(), stage.unwrap_or_default());
    id.inspect(|&id| request.id = id.into());
    requests::serve(call, request, reply_status)
}

fn reply_status(status: &Status, reply: &Reply) {
    Field::status(Some(status)).reply(reply);
}

pub const REPLACE: Command = Command {
    name: c"ngram.replace",
    summary: c"Puts a staged table in a table's place.",
    complexity: c"O(1); the old table is freed in the background",
    since: THIRD_RELEASE,
    access: Access::Update,
    fast: false,
    arguments: &[
        KEY,
        key(c"staged"),
        flag(c"NX").optional(),
        ENTRIES,
        bytes(c"stamp").option(c"UNCHANGED"),
        ID.option(c"JOB"),
    ],
    run: replace,
};

fn replace(call: &Call) -> Result<()> {
    let (mut args, mut replacement) = (Args::after(call, 2), Replacement::default());
    while let Some(name) = args.option(&["NX", "ENTRIES", "UNCHANGED", "JOB"])? {
        match name {
            "NX" => replacement.only_if_missing = true,
            "ENTRIES" => once(&mut replacement.entries, args.at_least(name, 0)?, name)?,
            "UNCHANGED" => once(&mut replacement.unchanged, args.bytes(name)?, name)?,
            _ => once(&mut replacement.id, check_id(args.bytes(name)?)?, name)?,
        }
    }
    let is_replaced = jobs::replace(call, &call.args[1], &replacement)?;
    call.reply.integer(is_replaced.into());
    Ok(())
}

pub const JOB: Command = Command {
    name: c"ngram.job",
    summary: c"Follows a job, or takes one of the steps that a client leads.",
    complexity: c"O(1), or one slice of a job",
    since: THIRD_RELEASE,
    access: Access::Update,
    fast: false,
    arguments: &[
        KEY,
        one_of(
            c"step",
            &[
                ID.after(c"STATUS"),
                block(c"advance", &[flag(c"ADVANCE"), ID.optional()]),
                integer(c"seconds").after(c"RENEW"),
                integer(c"entries").after(c"KEEP"),
                block(c"hold", &[bytes(c"stamp"), integer(c"milliseconds")]).after(c"HOLD"),
                block(
                    c"begin",
                    &[
                        ID,
                        bytes(c"signature"),
                        bytes(c"suffix").option(c"SUFFIX"),
                        SCALE,
                        WEIGHT,
                        LATEST,
                        MIN,
                        ORDER,
                    ],
                )
                .after(c"BEGIN"),
                ID.after(c"COMMIT"),
                ID.after(c"CANCEL"),
                block(c"finish", &[ID, integer(c"new"), integer(c"removed")]).after(c"FINISH"),
                block(c"sum", &[flag(c"WEIGHTED").optional(), TERMS]).after(c"SUM"),
            ],
        ),
    ],
    run: job,
};

fn job(call: &Call) -> Result<()> {
    /// The last is only for a primary or the AOF to send.
    const STEPS: [&str; 11] = [
        "STATUS", "ADVANCE", "RENEW", "KEEP", "HOLD", "BEGIN", "COMMIT", "CANCEL", "FINISH", "SUM",
        "NOTE",
    ];
    let known = &STEPS[..STEPS.len() - usize::from(!call.ctx.is_replaying())];
    let (ctx, reply, mut args) = (call.ctx, call.reply, Args::after(call, 1));
    let step = args.option(known)?.unwrap_or_default();
    let status = match (step, &Args(args.0).rest()[..]) {
        ("STATUS", &[id]) => jobs::status(ctx, call.key(), Some(id))?,
        ("ADVANCE", id @ ([] | [_])) => advance(call, id.first().copied())?,
        ("BEGIN", [_, _, ..]) => Some(begin(call, args)?),
        ("COMMIT", &[id]) => Some(jobs::mark_committed(call, id)?),
        ("FINISH", [_, _, _]) => {
            let (id, new) = (args.bytes(step)?, args.at_least("new", 0)?);
            Some(jobs::finish(call, id, new, args.at_least("removed", 0)?)?)
        }
        ("CANCEL", &[id]) => return jobs::cancel(call, id).map(|done| reply.integer(done.into())),
        ("RENEW", [_]) => {
            return jobs::renew(call, args.seconds(step)?).map(|done| reply.integer(done.into()));
        }
        ("KEEP", [_]) => return jobs::keep(call, args.at_least(step, 0)?).map(|()| reply.ok()),
        ("HOLD", [_, _]) => return hold(call, args).map(|()| reply.ok()),
        ("SUM", _) => return sum(call, args),
        ("NOTE", words) => return jobs::follow_note(call, words).map(|()| reply.ok()),
        _ => return Err(call.wrong_arity()),
    };
    Field::status(status.as_ref()).reply(reply);
    Ok(())
}

/// Does a slice of the job with this id, or of any, if it is running. Gives its status.
pub(super) fn advance(call: &Call, id: Option<&[u8]>) -> Result<Option<Status>> {
    let (ctx, name) = (call.ctx, call.key());
    let (asked, present) = (jobs::status(ctx, name, id)?, jobs::status(ctx, name, None)?);
    // A replica's job moves only with its primary's.
    if ctx.is_replica()
        || asked
            .as_ref()
            .zip(present)
            .is_none_or(|(a, b)| a.id != b.id)
    {
        return Ok(asked);
    }
    jobs::hurry(ctx, name)?.map_or_else(|| jobs::status(ctx, name, id), |status| Ok(Some(status)))
}

fn begin(call: &Call, mut args: Args) -> Result<Status> {
    let (id, signature) = (check_id(args.bytes("id")?)?, args.bytes("signature")?);
    let (mut formula, mut suffix) = (FormulaOptions::default(), None);
    while let Some(name) = args.option(&["SUFFIX", "SCALE", "WEIGHT", "LATEST", "MIN", "ORDER"])? {
        match name {
            "SUFFIX" => once(&mut suffix, args.bytes(name)?, name)?,
            _ => formula.read(name, &mut args)?,
        }
    }
    if suffix.is_some_and(|suffix| suffix.is_empty() || suffix.len() > MAX_SUFFIX_BYTES) {
        return Err(Error::new(format_args!(
            "SUFFIX must be 1 to {MAX_SUFFIX_BYTES} bytes long"
        )));
    }
    jobs::begin(call, id, signature, suffix, &formula.into_recipe())
}

fn sum(call: &Call, args: Args) -> Result<()> {
    let mut key = call.ctx.open_quietly(call.key());
    let existing = key.lend(&TYPE)?.map(|table| table.schema());
    let empty = Table::packed(settings::of_sum(args, existing)?);
    Field::Map(describe(&empty, empty.signature())).reply(call.reply);
    Ok(())
}

fn hold(call: &Call, mut args: Args) -> Result<()> {
    let (stamp, milliseconds) = (args.bytes("stamp")?, args.at_least("milliseconds", 0)?);
    if milliseconds > MAX_HOLD_MS {
        return Err(Error::new(format_args!(
            "HOLD lasts at most {MAX_HOLD_MS} milliseconds"
        )));
    }
    jobs::hold(call, stamp, milliseconds)
}
