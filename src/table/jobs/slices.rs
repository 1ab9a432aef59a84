//! Working a job off. Only a primary decides how far each slice goes. It tells replicas and the AOF
//! where the slice ended, and they work out the same results.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ngram_store::job::{Job, Progress, Results};

use super::{no_table, with_table};
use crate::error::{Error, Result, quoted};
use crate::hashes::{Claim, Hashes};
use crate::host::{self, Context, Str, or_abort};
use crate::table::commit::commit_note;
use crate::table::history::{State, Status};
use crate::table::notes;
use crate::table::writer::into_chunks;
use crate::table::{Kind, Table, cursors, schedule};

/// How long one slice works, to within one step.
pub(super) const SLICE: Duration = Duration::from_millis(1);
/// How many entries one slice adds to a `HASHES` table, at some microseconds each.
pub(super) const HASHES_STEP: usize = 128;
/// A job on at most so many entries is done within the command that starts it.
pub(super) const TINY_JOB: u64 = HASHES_STEP as u64;
/// What the ids start with that the server makes up.
pub(super) const MADE_UP: &[u8] = b"ngram:";

/// How long the background leaves a job to a client that has just done a slice of it.
const HURRIED_MS: u64 = 5;

thread_local! {
    /// Whether a command has done a slice since the server last attended to its other clients.
    static HAS_HURRIED: Cell<bool> = const { Cell::new(false) };
}

/// [`advance`] for a client that only wants its job done sooner. The server runs all the commands of
/// a pipeline before it serves anyone else, so only the first of them does a slice. A transaction or
/// a script holds the server in any case, and may be waiting for the job's end.
pub fn hurry(ctx: &Context, name: &Str) -> Result<Option<Status>> {
    if !ctx.is_in_transaction_or_script() {
        if HAS_HURRIED.replace(true) {
            return super::status(ctx, name, None);
        }
        ctx.run_after(Duration::ZERO, |_| {
            HAS_HURRIED.set(false);
            None
        });
    }
    with_table(ctx, name, |table| {
        if let Some(running) = table.running() {
            let location = (ctx.db(), name.bytes().into());
            schedule::CHANGES.visit_at(running.ticket, host::now() + HURRIED_MS, location);
        }
        Ok(())
    })?;
    advance(ctx, name)
}

/// Works on the job of the table in a key for one slice, and returns its status then. `None` if
/// there is no job to work on.
pub fn advance(ctx: &Context, name: &Str) -> Result<Option<Status>> {
    or_abort(|| {
        let found = with_table(ctx, name, |table| {
            Ok(table.running().map(|_| table.claim().cloned()))
        })?;
        let status = match found.flatten() {
            None => return Ok(None),
            Some(None) => with_table(ctx, name, |table| Ok(advance_packed(ctx, name, table)))?,
            Some(Some(claim)) => advance_hashes(ctx, name, &claim)?,
        };
        let (status, note) = status.ok_or_else(no_table)?;
        if let Some(note) = note {
            commit_note(ctx, name, c"ngram.job", &note);
            cursors::after_write(ctx);
        }
        Ok(status)
    })
}

/// A job's status after a slice, and the note that repeats the slice.
type Outcome = (Option<Status>, Option<notes::Note>);

fn advance_packed(ctx: &Context, name: &Str, table: &mut Table) -> Outcome {
    let started = Instant::now();
    match take_steps(ctx, name, table, None, |_| started.elapsed() < SLICE) {
        Ok(is_finished) => end_slice(table, is_finished),
        Err(error) => {
            let name = quoted(name.bytes());
            host::log_notice(format_args!(
                "gave up the job on {name}, which is unchanged: {error}"
            ));
            table.drop_job();
            (None, Some(vec![b"ABANDONED".into()]))
        }
    }
}

/// Takes a step of a packed table's job, and more for as long as `goes_on`. True if it finished.
pub(super) fn take_steps(
    ctx: &Context,
    name: &Str,
    table: &mut Table,
    until: Option<&[u8]>,
    goes_on: impl Fn(&Job) -> bool,
) -> Result<bool> {
    let (Kind::Packed(packed), Some(extras)) = (&mut table.kind, &mut table.extras) else {
        return Ok(false);
    };
    let Some(running) = &mut extras.job else {
        return Ok(false);
    };
    let location = || (ctx.db(), name.bytes().to_vec());
    packed.edit(location, |entries| {
        while !running.job.step(entries, until)? {
            if !goes_on(&running.job) {
                return Ok(false);
            }
        }
        Ok::<_, Error>(true)
    })
}

/// Reports a slice, and takes a finished job out of its table.
pub(super) fn end_slice(table: &mut Table, is_finished: bool) -> Outcome {
    let Some(running) = table.running() else {
        return (None, None);
    };
    let (mut status, progress) = (running.status(), running.job.progress);
    let numbers = [progress.done, progress.new, progress.removed].map(|n| n.to_string().into());
    let cursor = (!is_finished).then(|| running.job.cursor.clone());
    if is_finished {
        status.state = State::Done;
        table.drop_job();
        remember(table, &status.id, progress);
    }
    let note = [b"REACHED".into()].into_iter().chain(numbers).chain(cursor);
    (Some(status), Some(note.collect()))
}

/// Nobody can ask about a job whose id the server made up if it ended within its command, as any so
/// small does. People scale millions of tiny tables, which should not each pay for 64 such ids.
pub(super) fn remember(table: &mut Table, id: &[u8], progress: Progress) {
    if !id.starts_with(MADE_UP) || progress.total > TINY_JOB {
        let history = &mut table.extras_mut().history;
        history.record(id, progress.new, progress.removed);
    }
    table.drop_unused_extras();
}

/// The buckets are keys of their own, so replicas get the results, and the note only moves their
/// job's cursor. A slice that fails changes nothing, and is tried again later.
fn advance_hashes(ctx: &Context, name: &Str, claim: &Claim) -> Result<Option<Outcome>> {
    let job = with_table(ctx, name, |table| {
        Ok(table.running().map(|running| running.job.clone()))
    })?;
    let Some(job) = job.flatten() else {
        return Ok(None);
    };
    let stored = store_results(ctx, name, claim, &job);
    with_table(ctx, name, |table| {
        let Some(running) = &mut table.extras_mut().job else {
            return Ok((None, None));
        };
        running.error = stored.as_ref().err().map(Error::to_string);
        let Ok(Results { new, next, .. }) = stored else {
            return Ok((Some(running.status()), None));
        };
        running.job.progress.new += new;
        running.job.progress.advance(HASHES_STEP);
        next.as_ref()
            .inspect(|next| running.job.cursor.clone_from(next));
        Ok(end_slice(table, next.is_none()))
    })
}

fn store_results(ctx: &Context, name: &Str, claim: &Claim, job: &Job) -> Result<Results> {
    claim.check_not_being_dropped()?;
    // The buckets were checked against the ACL of the job's user before the job was taken on.
    let hashes = Hashes::new(ctx, claim.buckets.clone(), None)?;
    let results = job.results(&job.cursor, HASHES_STEP, |grams| hashes.terms(grams))?;
    let entries = results.entries.iter().map(|(gram, term)| term.of(gram));
    let entries: Vec<_> = entries
        .filter(|entry| entry.deadline.is_none_or(|deadline| deadline > host::now()))
        .collect();
    hashes.store(&entries)?;
    for chunk in into_chunks(claim.buckets.schema, entries)? {
        ctx.replicate(c"NGRAM.LOADCHUNK", name, [chunk]);
    }
    Ok(results)
}
