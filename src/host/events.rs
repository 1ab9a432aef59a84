//! Timers, and the server's events that background work needs.
//!
//! A subscription slows every command that fires it, so each starts only once a table needs it.
//! Valkey gets none to keyspace events: with one, 9.1.0 leaves a client in the wrong database after
//! `MOVE`.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;
use std::time::Duration;

use redis_module::raw;

use super::context::{is_valkey, tick};
use super::key::table_of;
use super::{Context, OK, Str, guard};
use crate::background::{expiry, reclaim, snapshot};
use crate::hashes::Buckets;
use crate::table::Table;

/// Work that runs again after the pause that it returns.
type Task = fn(&Context) -> Option<Duration>;

thread_local! {
    /// Whether lapses have to be pieced together from `unlink` and keyspace events, before 7.2.
    static LACKS_KEY_EVENT: Cell<bool> = const { Cell::new(false) };
    /// The table that owns buckets and has just left its key. The next keyspace event says why.
    static UNLINKED: RefCell<Option<(Vec<u8>, Buckets)>> = const { RefCell::new(None) };
}

impl Context {
    /// Runs `task` on the main thread after a pause, and again until it returns `None`.
    pub fn run_after(&self, pause: Duration, task: Task) {
        let (period, task) = (pause.as_millis() as i64, task as *mut c_void);
        // SAFETY: the context is alive, and `timer` gets the task back.
        unsafe { api!(RedisModule_CreateTimer(self.0, period, Some(timer), task)) };
    }

    /// From now on, tells `snapshot` when an RDB file starts and stops loading.
    pub fn watch_loading(&self) {
        self.subscribe(raw::REDISMODULE_EVENT_LOADING, Some(loading));
    }

    /// From now on, tells `expiry` of each renamed key, where that is safe.
    pub fn watch_renames(&self) {
        static WATCHING: Once = Once::new();
        WATCHING
            .call_once(|| self.subscribe_to_keys(raw::REDISMODULE_NOTIFY_GENERIC, Some(renamed)));
    }

    /// From now on, tells `reclaim` of each table that owns buckets and lapses by its key's TTL.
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
            if !self.subscribe(raw::REDISMODULE_EVENT_KEY, Some(key_removed)) {
                LACKS_KEY_EVENT.set(true);
                self.subscribe_to_keys(CAUSES, Some(after_unlink));
            }
        });
    }

    fn subscribe(&self, id: u64, callback: raw::RedisModuleEventCallback) -> bool {
        let event = raw::RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context is alive. The server refuses an event that it does not know.
        unsafe { api!(RedisModule_SubscribeToServerEvent(self.0, event, callback)) == OK }
    }

    fn subscribe_to_keys(&self, classes: c_int, callback: raw::RedisModuleNotificationFunc) {
        if !is_valkey() {
            // SAFETY: the context is alive.
            unsafe {
                api!(RedisModule_SubscribeToKeyspaceEvents(
                    self.0, classes, callback
                ))
            };
        }
    }
}

pub(super) fn note_unlinked(key: &Str, table: &Table) {
    if LACKS_KEY_EVENT.get() {
        let owned = table.owned_buckets();
        UNLINKED.set(owned.map(|buckets| (key.bytes().to_vec(), buckets.clone())));
    }
}

unsafe extern "C" fn timer(ctx: *mut raw::RedisModuleCtx, task: *mut c_void) {
    const AFTER_PANIC: Duration = Duration::from_secs(1);
    // SAFETY: the context is alive, and the data is the task from `run_after`.
    let (ctx, task) = unsafe {
        (
            Context::from_raw(ctx),
            std::mem::transmute::<*mut c_void, Task>(task),
        )
    };
    tick();
    if let Some(pause) = guard(|| task(&ctx)).unwrap_or(Some(AFTER_PANIC)) {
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
    let (ctx, event) = unsafe { (Context::from_raw(ctx), CStr::from_ptr(event)) };
    if event == c"rename_to" {
        guard(|| expiry::note_location(&ctx, &Str(key)));
    }
    OK
}

unsafe extern "C" fn after_unlink(
    ctx: *mut raw::RedisModuleCtx,
    class: c_int,
    _: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context is alive.
    let ctx = unsafe { Context::from_raw(ctx) };
    guard(|| {
        if let Some((name, buckets)) = UNLINKED.take()
            && class == raw::REDISMODULE_NOTIFY_EXPIRED
            && name == Str(key).bytes()
        {
            reclaim::after_lapse(&ctx, ctx.db(), buckets);
        }
    });
    OK
}

unsafe extern "C" fn key_removed(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    cause: u64,
    info: *mut c_void,
) {
    if cause != raw::REDISMODULE_SUBEVENT_KEY_EXPIRED {
        return;
    }
    // SAFETY: the context is alive, and this event's data is a key that stays open until it returns.
    guard(|| unsafe {
        let key = (*info.cast::<raw::RedisModuleKeyInfo>()).key;
        if let Some(buckets) = table_of(key).and_then(|table| table.owned_buckets()) {
            let db = api!(RedisModule_GetDbIdFromModuleKey(key));
            reclaim::after_lapse(&Context::from_raw(ctx), db, buckets.clone());
        }
    });
}

unsafe extern "C" fn swapped(
    _: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    _: u64,
    info: *mut c_void,
) {
    // SAFETY: this event's data names the two databases.
    let info = unsafe { &*info.cast::<raw::RedisModuleSwapDbInfo>() };
    guard(|| reclaim::follow_swap(info.dbnum_first, info.dbnum_second));
}

unsafe extern "C" fn loading(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    stage: u64,
    _: *mut c_void,
) {
    // SAFETY: the context is alive.
    let ctx = unsafe { Context::from_raw(ctx) };
    guard(|| match stage {
        raw::REDISMODULE_SUBEVENT_LOADING_RDB_START => snapshot::started(),
        raw::REDISMODULE_SUBEVENT_LOADING_ENDED => snapshot::loaded(&ctx),
        _ => snapshot::abandoned(),
    });
}
