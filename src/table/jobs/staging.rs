//! A staged table, until it is used.

use super::{no_staged_table, with_table};
use crate::error::{Error, Result, quoted};
use crate::host::{self, Call, Str};
use crate::table::commit::commit_verbatim;
use crate::table::extras::{Role, refuse_incomplete};
use crate::table::{Table, set_time_to_live};

/// Refuses a staged table that is not whole. A failover or an eviction can take chunks that were
/// acknowledged, which only `entries`, the number that its client loaded, shows.
pub(super) fn check_whole(table: &Table, name: &Str, entries: Option<u64>) -> Result<()> {
    if table.role() == Role::Retired {
        return Err(no_staged_table(name));
    }
    if let Some(expected) = entries {
        let view = table
            .view()
            .ok_or(Error::new("ENTRIES needs a staged table that is packed"))?;
        table
            .running()
            .map_or(Ok(()), |running| Err(running.in_the_way()))?;
        if view.entries.len() != expected {
            let (name, found) = (quoted(name.bytes()), view.entries.len());
            let message = format!("{name} has {found} entries, not {expected}; stage it again");
            return Err(Error::with_code("NOSTAGED", message));
        }
    }
    table.copying().map_or(Ok(()), |_| refuse_incomplete())
}

/// Gives the call's table a new TTL, if it is still staged and has one.
pub fn renew(call: &Call, seconds: u64) -> Result<bool> {
    let (ctx, name) = (call.ctx, call.key());
    let is_staged = with_table(ctx, name, |table| Ok(table.role() == Role::Staged))?;
    let renews = is_staged == Some(true) && ctx.open_quietly(name).has_time_to_live();
    if renews {
        set_time_to_live(ctx, name, Some(seconds));
    }
    Ok(renews)
}

/// Makes the call's staged table an ordinary one where it is, as a new shard must be.
pub fn keep(call: &Call, entries: u64) -> Result<()> {
    let (ctx, name) = (call.ctx, call.key());
    let was_staged = with_table(ctx, name, |table| {
        // Once it is kept, writes and expiry may change the number.
        let is_staged = table.role() == Role::Staged;
        if is_staged {
            check_whole(table, name, Some(entries))?;
            table.extras_mut().role = Role::Live;
        }
        Ok(is_staged)
    })?;
    if was_staged.ok_or_else(|| no_staged_table(name))? {
        ctx.open_quietly(name).set_time_to_live(None);
        commit_verbatim(call);
    }
    Ok(())
}

/// Refuses a table that is not in the state that `stamp` names.
pub(super) fn check_unchanged(table: Option<&Table>, stamp: &[u8]) -> Result<()> {
    let extras = table.and_then(Table::extras);
    if !extras.is_some_and(|extras| extras.watch.has_stamp(stamp)) {
        let message = "the table has been written since its snapshot; take another and start again";
        return Err(Error::with_code("CHANGED", message));
    }
    Ok(())
}

/// Has the call's table refuse writes for a while, if it is unchanged. A time of 0 ends that.
pub fn hold(call: &Call, stamp: &[u8], milliseconds: u64) -> Result<()> {
    let held = with_table(call.ctx, call.key(), |table| {
        check_unchanged(Some(table), stamp)?;
        table.extras_mut().watch.held_until = host::now() + milliseconds;
        Ok(())
    })?;
    held.map_or_else(|| check_unchanged(None, stamp), Ok)
}
