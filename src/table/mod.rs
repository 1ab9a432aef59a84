//! A table, as one key holds it.

mod commit;
pub mod cursors;
mod descriptor;
mod extras;
mod history;
pub mod jobs;
mod journal;
mod notes;
mod packed;
pub mod persistence;
mod reader;
mod recipe;
mod running;
pub mod schedule;
mod scope;
pub mod shard_keys;
pub mod snapshot;
mod value;
mod writer;

use ngram_store::Schema;

use crate::error::{Error, Result};
use crate::host::{Context, OwnedStr};

pub use commit::{Expect, create, publish_expiry, write, write_even_to_model};
pub use descriptor::Descriptor;
pub use extras::{Role, refuse_incomplete};
pub use history::{State, Status, check_id};
pub use packed::{Packed, TableId, View};
pub use reader::{Reader, read, read_key, read_whole};
pub use recipe::Recipe;
pub use scope::{Scope, Shard};
pub use value::{Kind, TYPE, Table};
pub use writer::{Direction, Slice, Writer};

use commit::set_time_to_live;

/// Refuses a model, for a table whose entries are to lie in several keys.
pub fn check_can_spread(schema: Schema) -> Result<()> {
    if schema.model.is_some() {
        return Err(Error::new(
            "a model's statistics span all its grams, so it is one packed table; leave out SHARDS, \
             SHARD, LAYOUT HASHES and its options",
        ));
    }
    Ok(())
}

/// The answer to every entry command on a sharded table's own key.
pub fn refuse_sharded<T>(shards: u16) -> Result<T> {
    let message = format!(
        "this table's entries are in {shards} shards, whose keys NGRAM.INFO lists; \
         the ngram tool and the Python client find them by themselves"
    );
    Err(Error::with_code("SHARDED", message))
}

/// For a command that no client can carry out across shards either: gives this reason in place of an
/// error that sends the user to the clients.
pub fn never_in_shards(reason: &str) -> impl FnOnce(Error) -> Error {
    move |error| match error.has_code("SHARDED") || error.has_code("WRONGSHARD") {
        true => Error::with_code(
            "SHARDED",
            format_args!(
                "{reason}; copy the table into one key with ngram merge DEST TABLE --without shards"
            ),
        ),
        false => error,
    }
}

/// The answer to a client whose signature of a table is out of date.
pub fn refuse_replaced<T>() -> Result<T> {
    let message = "the table has been replaced or removed; read NGRAM.INFO again";
    Err(Error::with_code("REPLACED", message))
}

/// The answer to a command that a `HASHES` table cannot serve.
pub fn refuse_hashes<T>() -> Result<T> {
    Err(Error::new(
        "this needs entries in order, which a HASHES table does not keep; create the table with \
         LAYOUT PACKED, and for the language commands with TOKENS CHARS|WORDS",
    ))
}

/// One step of a search of the selected database for tables: the next cursor, which is 0 at the end,
/// and the keys found.
pub fn search(ctx: &Context, cursor: u64) -> Result<(u64, Vec<OwnedStr>)> {
    let cursor = cursor.to_string();
    let args = [
        cursor.as_bytes(),
        b"COUNT",
        b"200",
        b"TYPE",
        TYPE.name.to_bytes(),
    ];
    let reply = ctx.call(c"SCAN", args)?;
    let (next, names) = reply.page();
    Ok((next, names.into_iter().map(OwnedStr::new).collect()))
}
