//! Safe wrappers for the server's module API. They know nothing of tables or of any one command:
//! what the server calls back is handed in from above, as a trait or as plain functions.
//!
//! One library loads on every supported server, so a function newer than Redis 6.2 is looked for
//! with `has!` first. The API may be used only on the server's main thread. The types here hold raw
//! pointers, which keeps them on it; a [`BlockedClient`] alone may travel to a worker.

use std::ffi::c_int;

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
mod client;
mod command;
mod config;
mod context;
mod data_type;
mod events;
mod io;
mod key;
mod load;
mod log;
pub mod memory;
mod panics;
mod pipeline;
mod register;
mod reply;
mod string;

pub use acl::{User, can_check_acls};
pub use blocked::{BlockedClient, unblocking_advances_wait};
pub use command::{Access, Argument, ArgumentKind, Call, Command};
pub use config::{InfoSection, Setting, SettingKind};
pub use context::{Context, has_run_commands, now, random_hex, with_own_context};
pub use data_type::{DataType, Defrag, TypeCallbacks};
pub use events::{Listeners, Loading, tells_of_leaving_keys};
pub use io::{Digest, Io};
pub use key::Key;
pub use load::load_module;
pub use log::log_notice;
pub use panics::{or_abort, or_error};
pub use register::Commands;
pub use reply::Reply;
pub use string::{OwnedStr, Str};

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Looks up one of the functions that Valkey has and Redis lacks.
///
/// # Safety
/// `F` is a pointer to a function with the signature that Valkey gives that name.
unsafe fn valkey_function<F>(name: &std::ffi::CStr) -> Option<F> {
    let mut function: Option<F> = None;
    // SAFETY: the server writes a pointer to that function, or nothing.
    unsafe {
        api!(RedisModule_GetApi(
            name.as_ptr(),
            (&raw mut function).cast()
        ))
    };
    function
}
