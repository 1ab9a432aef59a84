//! Commands on a table as a whole.

use super::args::Args;
use super::syntax::{FIRST_RELEASE, KEY, THIRD_RELEASE, flag};
use crate::background::reclaim;
use crate::error::{Error, Result};
use crate::host::{Access, Call, Command, or_abort};
use crate::table::{Kind, Reader, TYPE, read, refuse_hashes, refuse_sharded};

pub const LEN: Command = Command {
    name: c"ngram.len",
    summary: c"Returns the number of entries in a packed table.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: true,
    arguments: &[KEY],
    run: len,
};

fn len(call: &Call) -> Result<()> {
    let len = read(call, |table| match table {
        Reader::Packed(view) => Ok(view.entries.len()),
        Reader::Hashes(..) => Err(Error::new(
            "a HASHES table keeps no count of its entries, since other clients may write its \
             buckets; `ngram info` counts them by scanning",
        )),
    })?;
    call.reply.count(len);
    Ok(())
}

pub const COMPACT: Command = Command {
    name: c"ngram.compact",
    summary: c"Has a packed table packed anew in the background, however little it wastes.",
    complexity: c"O(1), and then O(N) in slices",
    since: THIRD_RELEASE,
    access: Access::Update,
    fast: false,
    arguments: &[KEY],
    run: compact,
};

fn compact(call: &Call) -> Result<()> {
    let (ctx, name) = (call.ctx, call.key());
    if let Some(mut table) = ctx.open_quietly(name).lend(&TYPE)? {
        let location = || (ctx.db(), name.bytes().to_vec());
        match &mut table.kind {
            Kind::Packed(packed) => packed.compact_soon(location),
            Kind::Hashes(_) => return refuse_hashes(),
            Kind::Sharded(descriptor) => return refuse_sharded(descriptor.shards),
        }
        // No entry changes, so nobody is told but the replicas, which have the same waste.
        ctx.replicate_verbatim();
    }
    call.reply.ok();
    Ok(())
}

pub const DROP: Command = Command {
    name: c"ngram.drop",
    summary: c"Removes a table without stalling other clients.",
    complexity: c"O(1) for a packed table, which is freed in the background; O(B) in slices for B hash buckets",
    since: FIRST_RELEASE,
    access: Access::RemoveKey,
    fast: false,
    arguments: &[KEY, flag(c"PURGE").optional()],
    run: drop,
};

fn drop(call: &Call) -> Result<()> {
    let (mut args, mut purge) = (Args::after(call, 1), false);
    while args.option(&["PURGE"])?.is_some() {
        purge = true;
    }
    let claim =
        (call.ctx.open_quietly(call.key()).lend(&TYPE)?).map(|table| table.claim().cloned());
    match claim {
        None => call.reply.integer(0),
        Some(Some(claim)) if claim.buckets.owned || purge => reclaim::drop_table(call, claim)?,
        Some(_) => {
            or_abort(|| call.ctx.call_replicated(c"UNLINK", [call.key().bytes()]))?;
            call.reply.integer(1);
        }
    }
    Ok(())
}
