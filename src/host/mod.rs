//! Safe wrappers for the server's module API, and the entry points that the server calls.
//!
//! One library loads on every supported server, so a function newer than Redis 6.2 is looked for
//! with `has!` first. The API may be used only on the server's main thread; the types here hold raw
//! pointers, which keeps them on it.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw;

/// Calls a function of the module API. The server fills in its pointer when the module loads.
macro_rules! api {
    ($name:ident($($arg:expr),* $(,)?)) => {
        ({ raw::$name }.expect(concat!("the server lacks ", stringify!($name))))($($arg),*)
    };
}

/// Whether this server has a function of the module API.
macro_rules! has {
    ($name:ident) => {{
        // SAFETY: the pointers are written only while the module loads, before any other use.
        let function = unsafe { raw::$name };
        function.is_some()
    }};
}

mod acl;
mod alloc;
mod blocked;
mod call;
mod command;
mod config;
mod context;
mod data_type;
mod events;
mod io;
mod key;
mod reply;
mod string;

pub use acl::{User, can_check_acls};
pub use blocked::BlockedClient;
pub use command::{Access, Argument, ArgumentKind, Call, Command};
pub use context::{Context, log_notice, now, random_hex};
pub use data_type::TYPE_NAME;
pub use io::{Digest, Io};
pub use key::Key;
pub use string::{OwnedStr, Str};

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Runs the body of an entry point. A panic, which would otherwise kill the server, is logged and
/// gives `None`.
#[inline]
fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

/// The version as `MODULE LIST` shows it: 1.2.3 is 10203.
fn version() -> c_int {
    let parts = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    (parts.iter()).fold(0, |sum, part| sum * 100 + part.parse().unwrap_or(0))
}

/// What the server calls to load the module.
///
/// # Safety
/// `ctx` is a live context, and `argv` holds `argc` live strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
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
    let loaded = guard(|| {
        // SAFETY: the caller's promise. Each call replaces the options, so there is only one.
        let (ctx, args) = unsafe {
            api!(RedisModule_SetModuleOptions(ctx, OPTIONS as c_int));
            (Context::from_raw(ctx), Str::slice(argv, argc))
        };
        std::panic::set_hook(Box::new(|panic| context::log_warning(panic)));
        context::check_server()
            .and_then(|()| crate::load(&ctx, args))
            .inspect_err(|error| context::log_warning(error))
    });
    match loaded {
        Some(Ok(())) => OK,
        _ => ERR,
    }
}
