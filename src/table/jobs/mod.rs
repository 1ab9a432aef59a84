//! Changes to a whole table that are applied once: taking a job on, working it off in slices,
//! recording one for a sharded table, and replacing one table by another.

mod follow;
mod recorded;
mod replace;
mod request;
mod slices;
mod staging;

pub use follow::follow_note;
pub use recorded::{begin, cancel, finish, mark_committed};
pub use replace::{Replacement, replace};
pub use request::{Request, Stage};
pub use slices::{advance, hurry};
pub use staging::{hold, keep, renew};

use super::history::job_is_running;
use super::{Status, TYPE, Table};
use crate::error::{Error, Result, quoted};
use crate::host::{Context, Str};

/// Lends `body` the table in a key, if there is one.
fn with_table<T>(
    ctx: &Context,
    name: &Str,
    body: impl FnOnce(&mut Table) -> Result<T>,
) -> Result<Option<T>> {
    let mut key = ctx.open_quietly(name);
    key.lend(&TYPE)?
        .map(|mut table| body(&mut table))
        .transpose()
}

/// The status of the job with this id, or with `None` of the table's present job.
pub fn status(ctx: &Context, name: &Str, id: Option<&[u8]>) -> Result<Option<Status>> {
    let find = |table: &mut Table| Ok(id.map_or(table.present_job(), |id| table.status_of(id)));
    Ok(with_table(ctx, name, find)?.flatten())
}

fn no_table() -> Error {
    Error::with_code("NOTABLE", "there is no such table")
}

fn no_staged_table(name: &Str) -> Error {
    let message = format!(
        "there is no staged table {}; stage it again",
        quoted(name.bytes())
    );
    Error::with_code("NOSTAGED", message)
}

fn check_keys_differ(name: &Str, staged: &Str) -> Result<()> {
    if name.bytes() == staged.bytes() {
        return Err(Error::new(
            "the staged table must be in another key; COPY the table to one",
        ));
    }
    Ok(())
}
