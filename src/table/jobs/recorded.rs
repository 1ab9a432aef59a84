//! A sharded table's job, as its descriptor records it. Each step can be repeated, by any client.
//!
//! ```text
//! BEGIN -> checking -> COMMIT -> committed -> FINISH -> done
//!             `-> CANCEL
//! ```

use super::{job_is_running, no_table, with_table};
use crate::error::{Error, Result, quoted};
use crate::host::Call;
use crate::table::commit::commit_verbatim;
use crate::table::descriptor::{Descriptor, Record};
use crate::table::history::{Plan, State, Status};
use crate::table::{Kind, Recipe, Table, refuse_replaced};

fn descriptor(table: &mut Table) -> Result<&mut Descriptor> {
    match &mut table.kind {
        Kind::Sharded(descriptor) => Ok(descriptor),
        _ => Err(Error::new(
            "only a sharded table records its jobs; send this one NGRAM.APPLY",
        )),
    }
}

/// Runs a step on the call's table, and commits it if it moved the job with this id on. Returns
/// that job's status, and whether it moved.
fn take_step(
    call: &Call,
    id: &[u8],
    step: impl FnOnce(&mut Table, Option<State>) -> Result<()>,
) -> Result<(Option<Status>, bool)> {
    let outcome = with_table(call.ctx, call.key(), |table| {
        let before = table.status_of(id).map(|status| status.state);
        step(table, before)?;
        let after = table.status_of(id);
        let has_moved = before != after.as_ref().map(|status| status.state);
        Ok((after, has_moved))
    })?;
    let (status, has_moved) = outcome.ok_or_else(no_table)?;
    if has_moved {
        commit_verbatim(call);
    }
    Ok((status, has_moved))
}

fn known(id: &[u8], (status, has_moved): (Option<Status>, bool)) -> Result<Status> {
    let status = status.ok_or_else(|| {
        let message = format!(
            "this table has no job {}; it may have been cancelled",
            quoted(id)
        );
        Error::with_code("NOJOB", message)
    })?;
    Ok(Status {
        is_repeat: !has_moved,
        ..status
    })
}

pub fn begin(
    call: &Call,
    id: &[u8],
    signature: &[u8],
    suffix: Option<&[u8]>,
    recipe: &Recipe,
) -> Result<Status> {
    let is_replaying = call.ctx.is_replaying();
    let step = |table: &mut Table, state: Option<State>| {
        if state.is_some() {
            return Ok(());
        }
        if table.signature().as_bytes() != signature && !is_replaying {
            return refuse_replaced();
        }
        let descriptor = descriptor(table)?;
        descriptor
            .record()
            .map_or(Ok(()), |other| Err(job_is_running(&other.id)))?;
        let plan = Plan {
            suffix: suffix.map(Vec::from),
            formula: recipe.formula(descriptor.schema)?,
        };
        descriptor.set_record(Some(Record {
            id: id.into(),
            is_committed: false,
            plan,
        }));
        Ok(())
    };
    known(id, take_step(call, id, step)?)
}

pub fn mark_committed(call: &Call, id: &[u8]) -> Result<Status> {
    let step = |table: &mut Table, state| {
        if state == Some(State::Checking) {
            let descriptor = descriptor(table)?;
            let committed = descriptor.record().cloned().map(|record| Record {
                is_committed: true,
                ..record
            });
            descriptor.set_record(committed);
        }
        Ok(())
    };
    known(id, take_step(call, id, step)?)
}

/// False if the job is not there, or is committed.
pub fn cancel(call: &Call, id: &[u8]) -> Result<bool> {
    let step = |table: &mut Table, state| {
        if state == Some(State::Checking) {
            descriptor(table)?.set_record(None);
        }
        Ok(())
    };
    Ok(take_step(call, id, step)?.1)
}

pub fn finish(call: &Call, id: &[u8], new: u64, removed: u64) -> Result<Status> {
    let step = |table: &mut Table, state| match state {
        Some(State::Checking) => Err(Error::new("the job is not committed; COMMIT or CANCEL it")),
        Some(State::Committed) => {
            descriptor(table)?.set_record(None);
            table.extras_mut().history.record(id, new, removed);
            Ok(())
        }
        _ => Ok(()),
    };
    known(id, take_step(call, id, step)?)
}
