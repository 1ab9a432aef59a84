//! Following the notes of a primary or the AOF. Beside those that a table is saved with, these tell
//! of its jobs:
//!
//! ```text
//! TAKEN id at formula [staged]         the job was taken on at that time
//! REACHED done new removed [cursor]    a slice ended there; with no cursor, the job is finished
//! ABANDONED
//! ```

use ngram_store::job::Job;

use super::slices::{end_slice, take_steps};
use super::{Request, Stage, no_table, with_table};
use crate::error::Result;
use crate::host::{Call, OwnedStr, or_abort};
use crate::table::commit::commit_verbatim;
use crate::table::notes::{self, number, read_recipe};
use crate::table::{Table, cursors};

/// Applies a note to the call's table.
pub fn follow_note(call: &Call, words: &[&[u8]]) -> Result<()> {
    if let [b"TAKEN", id, at, rest @ ..] = words {
        let (formula, staged) = rest.split_at(rest.len().min(notes::FORMULA_WORDS));
        let mut request = Request::new(call);
        (request.id, request.stage) = (id.to_vec(), Stage::Replayed(number(at)?));
        request.recipe = read_recipe(formula)?;
        request.staged = staged.first().map(|name| OwnedStr::new(name));
        while request.attempt(call.ctx)?.is_none() {}
        return Ok(());
    }
    let follow = |table: &mut Table| match words {
        [b"ABANDONED"] => {
            table.drop_job();
            Ok(())
        }
        [b"REACHED", done, new, removed, cursor @ ..] => {
            let counts = [number(done)?, number(new)?, number(removed)?];
            catch_up(call, table, counts, cursor.first().copied())
        }
        _ => notes::read(table, words, &(call.ctx.db(), call.key().bytes().into())),
    };
    or_abort(|| with_table(call.ctx, call.key(), follow))?.ok_or_else(no_table)?;
    commit_verbatim(call);
    cursors::after_write(call.ctx);
    Ok(())
}

/// Works a job off as far as the primary has, and takes over its counts.
fn catch_up(call: &Call, table: &mut Table, counts: [u64; 3], until: Option<&[u8]>) -> Result<()> {
    let is_short = |job: &Job| until.is_none_or(|until| &job.cursor[..] < until);
    take_steps(call.ctx, call.key(), table, until, is_short)?;
    if let Some(running) = &mut table.extras_mut().job {
        let job = &mut running.job;
        [job.progress.done, job.progress.new, job.progress.removed] = counts;
        until.inspect(|&until| job.cursor = until.into());
    }
    end_slice(table, until.is_none());
    Ok(())
}
