//! A client that waits for its reply while the server serves others.
//!
//! The reply is written to a buffer of its own, which any one thread may fill. The main thread then
//! joins that buffer to the client's output without copying it, however large it is.
//!
//! On Redis 6.2 that buffer always speaks RESP2, and a module cannot ask what the client speaks.
//! There the reply is drafted first, and is left to the main thread if the protocol matters to it.
//!
//! If `CLIENT UNBLOCK` names a client that the module has just released, and that the server has not
//! yet answered, the client gets no reply at all. From Redis 7.0 a module can have that command
//! refused, by giving no timeout callback. On 6.2 a timer releases each client, since the server
//! answers it straight after its timers.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis_module::raw;

use super::panics::{bug, catch, or_abort};
use super::reply::{Draft, Screened};
use super::{Context, OK, Reply, log_notice};
use crate::error::{Error, Result};

type Handle = *mut raw::RedisModuleBlockedClient;

/// How often the timer of Redis 6.2 looks for clients to release, while any waits.
const RELEASE_PAUSE: Duration = Duration::from_millis(1);

/// A waiting client. It is released when this is dropped, with an error if it was never answered.
pub struct BlockedClient {
    /// `None` only once it has gone to the server, in `drop`.
    answer: Option<Answer>,
    has_left: Arc<AtomicBool>,
    reply_limit: usize,
}

struct Answer {
    /// It stays valid if the client disconnects.
    handle: Handle,
    /// The context that leads to the buffer.
    ctx: *mut raw::RedisModuleCtx,
    buffer: Reply,
    ending: Ending,
}

/// What the main thread has left to do.
enum Ending {
    Nothing,
    /// Send this in the buffer's place.
    Draft(Draft),
    /// Only the main thread may send an error, since the server counts those without a lock.
    Error(Error),
    /// Close the connection, whose reply has passed its limit.
    Disconnect,
}

// SAFETY: the server lets any thread write to a blocked client's buffer, and unblock it. The
// context that leads to the buffer is made and freed on the main thread.
unsafe impl Send for Answer {}

thread_local! {
    /// The `has_left` of each waiting client.
    static WAITING: RefCell<HashMap<Handle, Arc<AtomicBool>>> = RefCell::default();
    /// On Redis 6.2, how many clients the timer has yet to release.
    static UNRELEASED: Cell<usize> = const { Cell::new(0) };
}

/// Those of them that are ready for it.
fn answered() -> MutexGuard<'static, Vec<Answer>> {
    static ANSWERED: Mutex<Vec<Answer>> = Mutex::new(Vec::new());
    ANSWERED.lock().unwrap_or_else(PoisonError::into_inner)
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
    /// Also true for a module that does not let its call wait.
    pub fn is_in_transaction_or_script(&self) -> bool {
        const CANNOT_WAIT: u32 = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA;
        self.has_flag(CANNOT_WAIT)
    }

    /// False there, and for a subscriber, which Valkey refuses to block.
    pub fn can_block_client(&self) -> bool {
        !self.is_in_transaction_or_script() && !self.client_is_subscribed()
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
                (!is_at_least_redis_7()).then_some(interrupted),
                Some(free),
                0
            ));
            api!(RedisModule_SetDisconnectCallback(handle, Some(left)));
            let ctx = api!(RedisModule_GetThreadSafeContext(handle));
            (handle, ctx, Reply::from_raw(ctx))
        };
        let has_left = Arc::default();
        WAITING.with_borrow_mut(|waiting| waiting.insert(handle, Arc::clone(&has_left)));
        if !is_at_least_redis_7() && UNRELEASED.replace(UNRELEASED.get() + 1) == 0 {
            self.run_after(RELEASE_PAUSE, release_answered);
        }
        let answer = Answer {
            handle,
            ctx,
            buffer,
            ending: Ending::Error(bug()),
        };
        BlockedClient {
            answer: Some(answer),
            has_left,
            reply_limit: usize::MAX,
        }
    }
}

impl BlockedClient {
    /// Whether nobody waits any more, after a disconnection or `CLIENT UNBLOCK`.
    pub fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }

    /// Has the client disconnected as soon as its reply passes this many bytes. The server's own
    /// limits apply only once the reply is whole, by when it may have filled the memory.
    pub fn with_reply_limit(mut self, bytes: usize) -> Self {
        self.reply_limit = bytes;
        self
    }

    /// Has `write` fill in the reply, unless it fails. The client gets that once this is dropped.
    pub fn answer(&mut self, write: impl FnOnce(&Reply) -> Result<()>) {
        let Some(answer) = &mut self.answer else {
            return;
        };
        let (buffer, limit) = (&mut answer.buffer, self.reply_limit);
        let is_drafted = !is_at_least_redis_7();
        let ending = catch(|| match buffer.screened(limit, is_drafted, write) {
            Ok(Screened::Sent) => Ending::Nothing,
            Ok(Screened::Drafted(draft)) if draft.depends_on_protocol() => Ending::Draft(draft),
            Ok(Screened::Drafted(draft)) => {
                draft.send(buffer);
                Ending::Nothing
            }
            Ok(Screened::TooLong) => Ending::Disconnect,
            Err(error) => Ending::Error(error),
        });
        answer.ending = ending.unwrap_or_else(|| Ending::Error(bug()));
    }
}

impl Drop for BlockedClient {
    fn drop(&mut self) {
        match self.answer.take() {
            Some(answer) if is_at_least_redis_7() => answer.release(),
            answer => answered().extend(answer),
        }
    }
}

impl Answer {
    fn release(self) {
        let handle = self.handle;
        let answer = Box::into_raw(Box::new(self));
        // SAFETY: the handle is used once. The server gives the box to `finished`, then `free`.
        unsafe { api!(RedisModule_UnblockClient(handle, answer.cast())) };
    }
}

fn release_answered(_: &Context) -> Option<Duration> {
    let answers = std::mem::take(&mut *answered());
    UNRELEASED.set(UNRELEASED.get() - answers.len());
    answers.into_iter().for_each(Answer::release);
    (UNRELEASED.get() > 0).then_some(RELEASE_PAUSE)
}

unsafe extern "C" fn finished(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the context is that of the waiting client, and its private data is the box from `release`.
    let (reply, answer) = unsafe {
        let answer = api!(RedisModule_GetBlockedClientPrivateData(ctx));
        (Reply::from_raw(ctx), &mut *answer.cast::<Answer>())
    };
    match std::mem::replace(&mut answer.ending, Ending::Nothing) {
        Ending::Nothing => {}
        Ending::Draft(draft) => catch(|| draft.send(&reply)).unwrap_or_else(|| reply.fail(&bug())),
        Ending::Error(error) => answer.buffer.fail(&error),
        // SAFETY: the context is alive. The server frees the client later, and runs nothing more for it.
        Ending::Disconnect => unsafe {
            let id = api!(RedisModule_GetClientId(ctx));
            log_notice(format_args!(
                "closing client {id}, whose reply passed client-output-buffer-limit or \
                 maxmemory-clients"
            ));
            api!(RedisModule_DeauthenticateAndCloseClient(ctx, id));
        },
    }
    OK
}

/// There is no timeout, but on Redis 6.2 `CLIENT UNBLOCK` comes here.
unsafe extern "C" fn interrupted(
    ctx: *mut raw::RedisModuleCtx,
    _: *mut *mut raw::RedisModuleString,
    _: c_int,
) -> c_int {
    let message =
        "the client stopped waiting; a change goes on in the background, and a read is void";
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
    // SAFETY: this is the box from `release`, and the last use of it and of its context.
    let handle = unsafe {
        let answer = Box::from_raw(answer.cast::<Answer>());
        api!(RedisModule_FreeThreadSafeContext(answer.ctx));
        answer.handle
    };
    WAITING.with_borrow_mut(|waiting| waiting.remove(&handle));
}
