//! Finding the shards whose descriptor is gone.

use ngram_store::shard::Naming;

use super::fields::Field;
use super::syntax::{THIRD_RELEASE, bytes};
use crate::error::Result;
use crate::host::{Access, Call, Command, Context, OwnedStr};
use crate::table::{Role, TYPE, shard_keys};

pub const SHARDKEYS: Command = Command {
    name: c"ngram.shardkeys",
    summary: c"Lists this server's shards of a name, and those that its descriptors hold.",
    complexity: c"O(S) for the S shards and descriptors on the server",
    since: THIRD_RELEASE,
    access: Access::NoKey,
    fast: false,
    arguments: &[bytes(c"origin")],
    run: shardkeys,
};

fn shardkeys(call: &Call) -> Result<()> {
    let origin = call.args[0].bytes();
    let mut stored = shard_keys::possible_keys(origin);
    stored.retain(|name| is_lasting_shard(call.ctx, origin, name));
    let fields = vec![
        ("stored", Field::texts(stored)),
        ("held", Field::texts(shard_keys::held_keys(origin))),
    ];
    Field::Map(fields).reply(call.reply);
    Ok(())
}

/// Whether a key holds the shard of `origin` that it is named for, or a table that is staged for that
/// shard, and will not go by itself. A user's copy of a shard under a longer name is neither.
fn is_lasting_shard(ctx: &Context, origin: &[u8], name: &[u8]) -> bool {
    let string = OwnedStr::new(name);
    let mut key = ctx.open_quietly(&string);
    let is_lasting = !key.has_time_to_live();
    let Ok(Some(table)) = key.lend(&TYPE) else {
        return false;
    };
    let naming = (table.shard())
        .and_then(|shard| Naming::of_key(origin, name, shard.index, shard.count.get()));
    is_lasting && naming.is_some_and(|(_, rest)| rest.is_empty() || table.role() == Role::Staged)
}
