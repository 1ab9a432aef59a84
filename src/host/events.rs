//! Timers, and the server's events.
//!
//! A subscription slows every command that fires it, so each starts only once something needs it.
//! Valkey gets none to generic keyspace events: with one, 9.1.0 leaves a client in the wrong
//! database after `MOVE`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use redis_module::raw;

use super::context::{is_valkey, tick};
use super::panics::or_abort;
use super::{Context, Key, OK, Str};

/// Work that runs again after the pause that it returns.
type Task = fn(&Context) -> Option<Duration>;

/// Who hears of each event. A context has the database of the event's key selected.
pub struct Listeners {
    pub loading: fn(&Context, Loading),
    /// After [`Context::watch_renames`]: the new name of a key.
    pub renamed: fn(&Context, &Str),
    /// After [`Context::watch_hashes`]: the name of a hash that a command has changed.
    pub hash_changed: fn(&Context, &Str),
    /// After [`Context::watch_lapses`]: the numbers of two databases that have changed places.
    pub swapped: fn(i32, i32),
    /// After that too, if [`tells_of_leaving_keys`]: a key that is about to be removed or
    /// overwritten, with its database, and whether that is by its TTL.
    pub leaving: fn(&Context, i32, &mut Key, bool),
    /// On older servers, in its place: a key that may have been removed or overwritten, and whether
    /// it was by its TTL. The value has gone by then.
    pub removed: fn(&Context, &Str, bool),
}

pub enum Loading {
    /// The server starts from an RDB file, or reloads one.
    RdbFileStarted,
    /// The AOF, or a primary's data, has started to load.
    OtherStarted,
    Ended,
    Failed,
}

static LISTENERS: OnceLock<Listeners> = OnceLock::new();
static TELLS_OF_LEAVING_KEYS: AtomicBool = AtomicBool::new(true);

/// False before Redis 7.2, once [`Context::watch_lapses`] has found that out.
pub fn tells_of_leaving_keys() -> bool {
    TELLS_OF_LEAVING_KEYS.load(Relaxed)
}

impl Context {
    /// Runs `task` on the main thread after a pause, and again until it returns `None`.
    pub fn run_after(&self, pause: Duration, task: Task) {
        let (period, task) = (pause.as_millis() as i64, task as *mut c_void);
        // SAFETY: the context is alive, and `timer` gets the task back.
        unsafe { api!(RedisModule_CreateTimer(self.0, period, Some(timer), task)) };
    }

    /// Names the listeners, once, and starts to tell of loading.
    pub fn listen(&self, listeners: Listeners) {
        LISTENERS.get_or_init(|| listeners);
        self.subscribe(raw::REDISMODULE_EVENT_LOADING, Some(loading));
    }

    /// This does nothing on Valkey.
    pub fn watch_renames(&self) {
        static WATCHING: Once = Once::new();
        if !is_valkey() {
            WATCHING.call_once(|| {
                self.subscribe_to_keys(raw::REDISMODULE_NOTIFY_GENERIC, Some(renamed))
            });
        }
    }

    pub fn watch_hashes(&self) {
        static WATCHING: Once = Once::new();
        WATCHING
            .call_once(|| self.subscribe_to_keys(raw::REDISMODULE_NOTIFY_HASH, Some(hash_changed)));
    }

    pub fn watch_lapses(&self) {
        /// Every class of command that can remove or overwrite a key of another type.
        const CAUSES: c_int = raw::REDISMODULE_NOTIFY_GENERIC
            | raw::REDISMODULE_NOTIFY_EXPIRED
            | raw::REDISMODULE_NOTIFY_EVICTED
            | raw::REDISMODULE_NOTIFY_STRING
            | raw::REDISMODULE_NOTIFY_LIST
            | raw::REDISMODULE_NOTIFY_SET
            | raw::REDISMODULE_NOTIFY_ZSET;
        static WATCHING: Once = Once::new();
        WATCHING.call_once(|| {
            self.subscribe(raw::REDISMODULE_EVENT_SWAPDB, Some(swapped));
            if !self.subscribe(raw::REDISMODULE_EVENT_KEY, Some(key_leaving)) {
                TELLS_OF_LEAVING_KEYS.store(false, Relaxed);
                self.subscribe_to_keys(CAUSES, Some(removed));
            }
        });
    }

    fn subscribe(&self, id: u64, callback: raw::RedisModuleEventCallback) -> bool {
        let event = raw::RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context is alive. The server refuses an event that it does not know.
        unsafe { api!(RedisModule_SubscribeToServerEvent(self.0, event, callback)) == OK }
    }

    fn subscribe_to_keys(&self, classes: c_int, callback: raw::RedisModuleNotificationFunc) {
        // SAFETY: the context is alive.
        unsafe {
            api!(RedisModule_SubscribeToKeyspaceEvents(
                self.0, classes, callback
            ))
        };
    }
}

/// Listeners keep the records that decide which data is removed, so none may stop half-way.
///
/// # Safety
/// `ctx` is the context of the running callback.
unsafe fn tell(ctx: *mut raw::RedisModuleCtx, event: impl FnOnce(&Listeners, &Context)) {
    if let Some(listeners) = LISTENERS.get() {
        // SAFETY: the caller's promise.
        or_abort(|| event(listeners, &unsafe { Context::from_raw(ctx) }));
    }
}

unsafe extern "C" fn timer(ctx: *mut raw::RedisModuleCtx, task: *mut c_void) {
    // SAFETY: the context is alive, and the data is the task from `run_after`.
    let (ctx, task) = unsafe {
        (
            Context::from_raw(ctx),
            std::mem::transmute::<*mut c_void, Task>(task),
        )
    };
    tick();
    // Every task removes data.
    if let Some(pause) = or_abort(|| task(&ctx)) {
        ctx.run_after(pause, task);
    }
}

unsafe extern "C" fn renamed(
    ctx: *mut raw::RedisModuleCtx,
    _: c_int,
    event: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context and the event's name are alive.
    unsafe {
        if CStr::from_ptr(event) == c"rename_to" {
            tell(ctx, |to, ctx| (to.renamed)(ctx, &Str(key)));
        }
    }
    OK
}

unsafe extern "C" fn hash_changed(
    ctx: *mut raw::RedisModuleCtx,
    _: c_int,
    _: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context is alive.
    unsafe { tell(ctx, |to, ctx| (to.hash_changed)(ctx, &Str(key))) };
    OK
}

unsafe extern "C" fn removed(
    ctx: *mut raw::RedisModuleCtx,
    class: c_int,
    _: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    let has_expired = class == raw::REDISMODULE_NOTIFY_EXPIRED;
    // SAFETY: the context is alive.
    unsafe { tell(ctx, |to, ctx| (to.removed)(ctx, &Str(key), has_expired)) };
    OK
}

unsafe extern "C" fn key_leaving(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    cause: u64,
    info: *mut c_void,
) {
    let has_expired = cause == raw::REDISMODULE_SUBEVENT_KEY_EXPIRED;
    // SAFETY: the context is alive, and this event's data is an open key, which the server closes.
    unsafe {
        let key = (*info.cast::<raw::RedisModuleKeyInfo>()).key;
        let db = api!(RedisModule_GetDbIdFromModuleKey(key));
        let mut key = ManuallyDrop::new(Key::from_raw(key));
        tell(ctx, |to, ctx| (to.leaving)(ctx, db, &mut key, has_expired));
    }
}

unsafe extern "C" fn swapped(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    _: u64,
    info: *mut c_void,
) {
    // SAFETY: the context is alive, and this event's data names the two databases.
    unsafe {
        let info = &*info.cast::<raw::RedisModuleSwapDbInfo>();
        tell(ctx, |to, _| {
            (to.swapped)(info.dbnum_first, info.dbnum_second)
        });
    }
}

unsafe extern "C" fn loading(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    stage: u64,
    _: *mut c_void,
) {
    let stage = match stage {
        raw::REDISMODULE_SUBEVENT_LOADING_RDB_START => Loading::RdbFileStarted,
        raw::REDISMODULE_SUBEVENT_LOADING_ENDED => Loading::Ended,
        raw::REDISMODULE_SUBEVENT_LOADING_FAILED => Loading::Failed,
        _ => Loading::OtherStarted,
    };
    // SAFETY: the context is alive.
    unsafe { tell(ctx, |to, ctx| (to.loading)(ctx, stage)) };
}
