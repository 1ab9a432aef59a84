//! The first steps of loading the module.

use std::ffi::c_int;

use redis_module::raw;

use super::context::make_own_context;
use super::log::log_warning;
use super::panics::catch;
use super::{Context, ERR, OK, Str};
use crate::error::{Error, Result};

/// The version as `MODULE LIST` shows it: 1.2.3 is 10203.
fn version() -> c_int {
    let parts = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    (parts.iter()).fold(0, |sum, part| sum * 100 + part.parse().unwrap_or(0))
}

/// Checks the server, sets the module's options, and runs `load` with the load arguments.
///
/// # Safety
/// `ctx` is a live context, and `argv` holds `argc` live strings.
pub unsafe fn load_module(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
    load: fn(&Context, &[Str]) -> Result<()>,
) -> c_int {
    /// Without it Valkey refuses `CLUSTER MIGRATESLOTS`. Other servers ignore it.
    const HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
    const OPTIONS: u32 = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | HANDLE_ATOMIC_SLOT_MIGRATION;
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the caller's promise. Nothing allocates before this call has found the allocator.
    if unsafe { raw::Export_RedisModule_Init(ctx, c"ngram".as_ptr(), version(), api_version) } != OK
    {
        return ERR;
    }
    let loaded = catch(|| {
        // SAFETY: the caller's promise. Each call replaces the options, so there is only one.
        let (ctx, args) = unsafe {
            api!(RedisModule_SetModuleOptions(ctx, OPTIONS as c_int));
            (Context::from_raw(ctx), Str::slice(argv, argc))
        };
        std::panic::set_hook(Box::new(|panic| log_warning(panic)));
        check_server()
            .and_then(|()| load(&ctx, args))
            .map(|()| make_own_context(&ctx))
            .inspect_err(|error| log_warning(error))
    });
    match loaded {
        Some(Ok(())) => OK,
        _ => ERR,
    }
}

fn check_server() -> Result<()> {
    // The last of the functions that 6.2 added and the module cannot do without.
    if !has!(RedisModule_DefragAlloc) {
        return Err(Error::new(
            "this module needs Redis 6.2 or later, or Valkey",
        ));
    }
    Ok(())
}
