//! A client that waits for its reply while the server serves others.
//!
//! The reply is written to a buffer of its own, which any one thread may fill. The main thread then
//! joins that buffer to the client's output without copying it, however large it is.
//!
//! On Redis 6.2 that buffer always speaks RESP2, and a module cannot ask what the client speaks.
//! There the reply is drafted first, and is left to the main thread if the protocol matters to it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::panics::{bug, catch, or_abort, or_error};
use super::reply::Draft;
use super::{Context, OK, Reply};
use crate::error::{Error, Result};

type Handle = *mut raw::RedisModuleBlockedClient;

/// A waiting client. It is released when this is dropped, with an error if it was never answered.
pub struct BlockedClient {
    /// `None` only once it has gone to the server, in `drop`.
    answer: Option<Box<Answer>>,
    has_left: Arc<AtomicBool>,
}

struct Answer {
    /// It stays valid if the client disconnects.
    handle: Handle,
    /// The context that leads to the buffer.
    ctx: *mut raw::RedisModuleCtx,
    buffer: Reply,
    /// What the main thread is to send in the buffer's place.
    draft: Option<Draft>,
    /// The main thread sends this, since the server counts errors without a lock.
    error: Option<Error>,
}

// SAFETY: the server lets any thread write to a blocked client's buffer, and unblock it. The
// context that leads to the buffer is made and freed on the main thread.
unsafe impl Send for BlockedClient {}

thread_local! {
    /// The `has_left` of each waiting client.
    static WAITING: RefCell<HashMap<Handle, Arc<AtomicBool>>> = RefCell::default();
}

/// Whether a client's `WAIT` covers what was replicated while it was blocked.
pub fn unblocking_advances_wait() -> bool {
    is_at_least_redis_7()
}

/// The API cannot be asked about such behaviour, so a function of the same release stands in.
fn is_at_least_redis_7() -> bool {
    has!(RedisModule_SetCommandInfo)
}

impl Context {
    /// False in a transaction or a script, and for a client that is itself a module.
    pub fn can_block_client(&self) -> bool {
        const CANNOT_WAIT: u32 = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA;
        !self.has_flag(CANNOT_WAIT)
    }

    /// Makes the calling client wait, which it must be able to. The command must then neither reply
    /// nor fail.
    pub fn block_client(&self) -> BlockedClient {
        assert!(self.can_block_client(), "this client cannot wait");
        // Until `BlockedClient` exists, nothing would release the client after a panic.
        or_abort(|| self.block())
    }

    fn block(&self) -> BlockedClient {
        // SAFETY: the context is that of a command whose client may block. The buffer's context
        // lives until `free`.
        let (handle, ctx, buffer) = unsafe {
            let handle = api!(RedisModule_BlockClient(
                self.0,
                Some(finished),
                Some(interrupted),
                Some(free),
                0
            ));
            api!(RedisModule_SetDisconnectCallback(handle, Some(left)));
            let ctx = api!(RedisModule_GetThreadSafeContext(handle));
            (handle, ctx, Reply::from_raw(ctx))
        };
        let has_left = Arc::default();
        WAITING.with_borrow_mut(|waiting| waiting.insert(handle, Arc::clone(&has_left)));
        let answer = Answer {
            handle,
            ctx,
            buffer,
            draft: None,
            error: Some(bug()),
        };
        BlockedClient {
            answer: Some(Box::new(answer)),
            has_left,
        }
    }
}

impl BlockedClient {
    /// Whether nobody waits any more, after a disconnection or `CLIENT UNBLOCK`.
    pub fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }

    /// Has `write` fill in the reply, unless it fails. The client gets that once this is dropped.
    pub fn answer(&mut self, write: impl FnOnce(&Reply) -> Result<()>) {
        let Some(answer) = &mut self.answer else {
            return;
        };
        let outcome = or_error(|| {
            if is_at_least_redis_7() {
                return write(&answer.buffer);
            }
            match Draft::of(write)? {
                draft if draft.depends_on_protocol() => answer.draft = Some(draft),
                draft => draft.send(&answer.buffer),
            }
            Ok(())
        });
        answer.error = outcome.err();
    }
}

impl Drop for BlockedClient {
    fn drop(&mut self) {
        if let Some(answer) = self.answer.take() {
            let handle = answer.handle;
            // SAFETY: the handle is used once. The server gives the box to `finished`, then `free`.
            unsafe {
                api!(RedisModule_UnblockClient(
                    handle,
                    Box::into_raw(answer).cast()
                ))
            };
        }
    }
}

unsafe extern "C" fn finished(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is that of the waiting client, and its private data is the box from `drop`.
    let (reply, answer) = unsafe {
        let answer = api!(RedisModule_GetBlockedClientPrivateData(ctx));
        (Reply::from_raw(ctx), &mut *answer.cast::<Answer>())
    };
    if let Some(error) = &answer.error {
        answer.buffer.fail(error);
    } else if let Some(draft) = answer.draft.take()
        && catch(|| draft.send(&reply)).is_none()
    {
        reply.fail(&bug());
    }
    OK
}

/// There is no timeout, but `CLIENT UNBLOCK` comes here.
unsafe extern "C" fn interrupted(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    let message =
        "the client stopped waiting; a DROP goes on in the background, and a read is void";
    // SAFETY: the context is that of a client that is still blocked.
    unsafe {
        left(ctx, api!(RedisModule_GetBlockedClientHandle(ctx)));
        Reply::from_raw(ctx).fail(&Error::with_code("UNBLOCKED", message));
    }
    OK
}

extern "C" fn left(_: *mut raw::RedisModuleCtx, handle: Handle) {
    if let Some(has_left) = WAITING.with_borrow_mut(|waiting| waiting.remove(&handle)) {
        has_left.store(true, Relaxed);
    }
}

unsafe extern "C" fn free(_: *mut raw::RedisModuleCtx, answer: *mut c_void) {
    // SAFETY: this is the box from `drop`, and the last use of it and of its context.
    let handle = unsafe {
        let answer = Box::from_raw(answer.cast::<Answer>());
        api!(RedisModule_FreeThreadSafeContext(answer.ctx));
        answer.handle
    };
    WAITING.with_borrow_mut(|waiting| waiting.remove(&handle));
}
