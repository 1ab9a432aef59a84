//! A client that waits for background work while the server serves others.

use std::ffi::{c_int, c_void};

use redis_module::raw;

use super::{Context, OK, guard};
use crate::error::{Error, Result};

type Outcome = Result<i64>;

/// A waiting client. The handle stays valid if the client disconnects.
#[must_use = "the client waits until `reply`"]
pub struct BlockedClient(*mut raw::RedisModuleBlockedClient);

impl Context {
    /// Makes the calling client wait, unless it is in a transaction or a script, which cannot.
    pub fn block_client(&self) -> Option<BlockedClient> {
        const CANNOT_WAIT: u32 = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA;
        // SAFETY: the context is that of a command whose client may block.
        let block = || unsafe {
            api!(RedisModule_BlockClient(
                self.0,
                Some(finished),
                Some(interrupted),
                Some(free),
                0
            ))
        };
        (!self.has_flag(CANNOT_WAIT)).then(|| BlockedClient(block()))
    }
}

impl BlockedClient {
    pub fn reply(self, outcome: Outcome) {
        let outcome = Box::into_raw(Box::new(outcome)).cast();
        // SAFETY: the handle is used once. The server passes the box to `finished`, then to `free`.
        unsafe { api!(RedisModule_UnblockClient(self.0, outcome)) };
    }
}

unsafe extern "C" fn finished(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    guard(|| {
        // SAFETY: the context is alive, and its private data is the box from `reply`.
        let (ctx, outcome) = unsafe {
            let outcome = api!(RedisModule_GetBlockedClientPrivateData(ctx));
            (Context::from_raw(ctx), &*outcome.cast::<Outcome>())
        };
        match outcome {
            Ok(number) => ctx.reply_integer(*number),
            Err(error) => ctx.reply_error(error),
        }
    });
    OK
}

/// There is no timeout, but `CLIENT UNBLOCK` comes here.
unsafe extern "C" fn interrupted(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is alive.
    let ctx = unsafe { Context::from_raw(ctx) };
    guard(|| {
        ctx.reply_error(&Error::with_code(
            "UNBLOCKED",
            "the work goes on in the background",
        ))
    });
    OK
}

unsafe extern "C" fn free(_: *mut raw::RedisModuleCtx, outcome: *mut c_void) {
    // SAFETY: this is the box from `reply`, and its last use.
    drop(unsafe { Box::from_raw(outcome.cast::<Outcome>()) });
}
