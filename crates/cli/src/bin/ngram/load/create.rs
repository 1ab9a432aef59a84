//! The empty table that `--add` starts from. Any number of loads may be creating it at once, so
//! each makes whatever is missing and accepts what another has made.

use anyhow::{Result, bail, ensure};
use ngram_store::shard;
use redis::Cmd;

use super::plan::{Plan, describe};
use crate::output::Text;
use crate::server::{Request, Server, command, is_refusal};
use crate::table::{Placement, Table};

/// The plan's table, which exists once this returns.
pub fn join(server: &mut Server, plan: &Plan) -> Result<Table> {
    let key = plan.args.key();
    // Reading the input took time, in which the table may have been created.
    if let Some(table) = Table::find(server, key)? {
        return Ok(table);
    }
    if let Some(count) = plan.shards {
        // In index order, so that loads whose settings differ clash at the first shard.
        for (shard, index) in shard::keys(key, count)?.iter().zip(0..) {
            let mut create = plan.create_command(shard);
            let found = create_or_find(server, shard, create.arg(("SHARD", index, count)))?;
            ensure!(
                found.layout == Placement::Shard { index, count } && found.schema == plan.schema,
                "the shard {found} belongs to a table with other settings ({}); if no other load \
                 is creating that, remove it with `ngram drop --shards`",
                describe(&found)
            );
        }
        refuse_leftovers(server, key, count)?;
    }
    // The descriptor comes last, so that no client ever sees a table that lacks a shard.
    let mut create = plan.create_command(key);
    create_or_find(server, key, create.arg(plan.shards.map(|n| ("SHARDS", n))))
}

fn create_or_find(server: &mut Server, key: &[u8], create: &Cmd) -> Result<Table> {
    match server.call::<()>(Request::repeatable(create)) {
        Ok(()) => Table::open(server, key),
        Err(error) if is_refusal(&error) => Table::find(server, key)?.ok_or(error),
        Err(error) => Err(error),
    }
}

/// Refuses shards that hold entries but have no descriptor. Another `--add` writes entries only
/// after it has made the descriptor, so those are left from an earlier table.
pub fn refuse_leftovers(server: &mut Server, key: &[u8], count: u16) -> Result<()> {
    let shards = shard::keys(key, count)?;
    let lengths = (shards.iter()).map(|key| Request::repeatable(&command("NGRAM.LEN", key)));
    let lengths: Vec<u64> = server.call_each(lengths)?;
    if let Some(index) = lengths.iter().position(|&entries| entries > 0)
        && Table::find(server, key)?.is_none()
    {
        bail!(
            "the shard {} is left from an earlier table or an interrupted load; if its entries \
             are not wanted, run `ngram drop --shards {count}` first",
            Text(&shards[index])
        );
    }
    Ok(())
}
