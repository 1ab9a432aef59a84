//! The ngram Redis module. Each layer imports only those below it:
//!
//! ```text
//! callbacks    what the server is given to call: the data type, events and INFO
//! commands     each command's description and handler
//! background   expiry, jobs, compaction and the removal of hash buckets, in slices on the main thread
//! workers      the threads that answer long reads
//! table        the value of a key: opening it, changing it, replicating and saving it
//! hashes       the layout in ordinary hashes, and who holds which buckets
//! copies       whether a COPY of a table fits in memory
//! settings, stats, cursor, discard
//! host         the only code that touches the server's C API
//! error
//! ```

mod background;
mod callbacks;
mod commands;
mod copies;
mod cursor;
mod discard;
mod error;
mod hashes;
#[allow(unsafe_code)]
mod host;
mod settings;
mod stats;
mod table;
mod workers;

use std::ffi::c_int;

use error::Result;
use host::{Context, Str};
use redis_module::raw::{RedisModuleCtx, RedisModuleString};

/// What the server calls to load the module.
///
/// # Safety
/// `ctx` is a live context, and `argv` holds `argc` live strings.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { host::load_module(ctx, argv, argc, load) }
}

/// Registers everything with the server. `args` are those of `loadmodule` or `MODULE LOAD`.
fn load(ctx: &Context, args: &[Str]) -> Result<()> {
    settings::register(ctx, args)?;
    ctx.register_commands::<commands::Catalog>()?;
    callbacks::register(ctx)?;
    // Last, since a timer must not outlive a load that failed.
    background::start(ctx);
    Ok(())
}
