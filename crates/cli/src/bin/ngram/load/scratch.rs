//! Keys beside a table's own, which lapse unless they are renewed.

use anyhow::{Context, Result};
use ngram_store::chunk::ChunkWriter;
use ngram_store::{Schema, shard};
use redis::Cmd;

use super::settings::Layout;
use crate::server::{Request, Server, code, command};
use crate::table::Table;

const TTL_SECONDS: u64 = 60;

/// A fresh key in the slot of `key`. It starts with `key`, for the sake of ACL patterns, unless a
/// stray brace there would spoil the hash tag.
pub fn beside(key: &[u8]) -> Vec<u8> {
    let slot = shard::slot(key);
    let (unique, tag) = (suffix(), format!("{{{}}}", shard::tag(slot)));
    let (unique, tag) = (unique.as_bytes(), tag.as_bytes());
    ([[key, unique, b""].concat(), [key, unique, tag].concat()].into_iter())
        .find(|name| name.contains(&b'}') && shard::slot(name) == slot)
        .unwrap_or_else(|| [tag, key, unique].concat())
}

/// Short, because a hashes table names every bucket after the key that it was created under.
pub fn suffix() -> String {
    format!(":loading:{:08x}", fastrand::u32(..))
}

/// The command that makes a staged table. Without a layout it has the server's default.
pub fn create(key: &[u8], schema: Schema, layout: Option<&Layout>) -> Cmd {
    let mut create = command("NGRAM.CREATE", key);
    create.arg(schema.options()).arg(("STAGED", TTL_SECONDS));
    layout.inspect(|layout| layout.add_to(&mut create));
    create
}

pub fn renew(key: &[u8]) -> Cmd {
    (command("NGRAM.JOB", key).arg(("RENEW", TTL_SECONDS))).clone()
}

/// Runs a load's commands on an empty table, which it returns as it was. That shows up a missing
/// permission, or a layout that the server refuses, before any input is read.
pub fn rehearse(
    server: &mut Server,
    destination: &[u8],
    layout: Option<&Layout>,
    adds: bool,
) -> Result<Table> {
    let (key, schema) = (&beside(destination)[..], Schema::default());
    // Before anything is made that this user could then not remove.
    server.call::<()>(Request::repeatable(&command("NGRAM.DROP", key)))?;
    make(server, &[create(key, schema, layout)])?;
    let table = Table::find(server, key);
    let empty = ChunkWriter::new(schema).finish();
    let steps = [
        command("NGRAM.LOADCHUNK", key).arg((empty, "XX")).clone(),
        renew(key),
        match adds {
            true => command("NGRAM.APPLY", key).arg(("ADD", key)).clone(),
            false => command("NGRAM.REPLACE", key).arg(key).clone(),
        },
    ];
    let allowed = server.call_each::<()>(steps.iter().map(Request::repeatable));
    server.try_each([command("NGRAM.DROP", key)]);
    match allowed {
        // The last step makes no sense, so any other refusal shows that it was allowed.
        Err(error) if code(&error) == Some("NOPERM") => Err(error),
        _ => table?.context("the server evicted a new table at once; give it more memory"),
    }
}

/// Runs `creations`. Their keys are fresh, so after a lost reply they are dropped and made again.
pub fn make(server: &mut Server, creations: &[Cmd]) -> Result<()> {
    let doubts = server.doubts();
    let mut made = server.call_each::<()>(creations.iter().map(Request::once));
    if made.is_err() && server.doubts() > doubts {
        let drop = |create| Request::repeatable(&command("NGRAM.DROP", Request::key_of(create)));
        server.call_each::<()>(creations.iter().map(drop))?;
        made = server.call_each(creations.iter().map(Request::once));
    }
    made.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staging_keys_share_the_slot_of_any_name() {
        for name in ["zh", "", "{user}:zh", "a{b", "a{}b", "a}b", "}{", "{}{x}"] {
            let key = beside(name.as_bytes());
            assert_eq!(shard::slot(&key), shard::slot(name.as_bytes()), "{name}");
            assert_ne!(key, beside(name.as_bytes()));
        }
        assert!(beside(b"zh").starts_with(b"zh:loading:"));
    }
}
