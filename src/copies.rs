//! Whether there is room for a client's `COPY` of a table.
//!
//! A copy shares its original's blocks, so it takes no memory at first and the server's own check
//! always lets it through. But writes part the two, and a restart or a full sync loads each of them
//! whole. So a copy must fit as if nothing were shared.

use crate::host::{self, Context, Str, memory};
use crate::stats;

/// Whether to keep the copy that has just been made for the key `name`.
pub fn may_keep(name: &Str) -> bool {
    host::with_own_context(|ctx| {
        let Some(excess) = excess_if_unshared(ctx) else {
            return true;
        };
        // The server does not say who asked for a copy. But one that is made while loading, on a
        // replica or in a slot that is being imported has been made elsewhere already, and must follow.
        let is_clients = !ctx.is_replaying() && !ctx.is_replica() && ctx.serves_slot_of(name);
        if is_clients {
            host::log_notice(format_args!(
                "refused a COPY: once the tables share no memory, they would take the server \
                 {excess} bytes past maxmemory; raise maxmemory, or drop a table"
            ));
        }
        !is_clients
    })
}

/// How far past `maxmemory` the server would be if every table had its own blocks.
fn excess_if_unshared(ctx: &Context) -> Option<i64> {
    // A server that evicts is always about full, and makes room as it needs it.
    let room_for_tables = match memory::evicts(ctx) {
        true => memory::limit(ctx)?,
        false => memory::headroom(ctx)? + memory::held_by_module(),
    };
    Some(stats::BYTES.get() as i64 - room_for_tables).filter(|&excess| excess > 0)
}
