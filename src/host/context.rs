//! The context of a command or callback: the server's state, replication and notification.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::key::assert_nothing_is_lent;
use super::{OK, OwnedStr, Str, valkey_function};
use crate::error::Result;

/// A context that is alive for as long as it is borrowed.
pub struct Context(pub(super) *mut raw::RedisModuleCtx);

type MustObey = unsafe extern "C" fn(*mut raw::RedisModuleCtx) -> c_int;

/// Valkey's own test for a primary's or the AOF's client, which also covers a slot import.
static MUST_OBEY: LazyLock<Option<MustObey>> = LazyLock::new(|| {
    // SAFETY: the function has that signature.
    unsafe { valkey_function(c"ValkeyModule_MustObeyClient") }
});

impl Context {
    /// # Safety
    /// `ctx` stays alive for as long as the result does.
    #[inline]
    pub(super) unsafe fn from_raw(ctx: *mut raw::RedisModuleCtx) -> Self {
        Self(ctx)
    }

    pub(super) fn has_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_GetContextFlags(self.0)) as u32 & flags != 0 }
    }

    /// Whether the command comes from a primary or the AOF, and so must be applied as it stands.
    pub fn is_replaying(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING)
            // SAFETY: the context is alive.
            || MUST_OBEY.is_some_and(|must_obey| unsafe { must_obey(self.0) } != 0)
    }

    pub fn is_replica(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    pub fn is_cluster(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    /// Whether `CLIENT PAUSE` or a failover is on, during which replicating would crash the server.
    pub fn writes_are_paused(&self) -> bool {
        // SAFETY: it takes no argument.
        unsafe { api!(RedisModule_AvoidReplicaTraffic()) != 0 }
    }

    /// Whether the calling client has `CLIENT TRACKING` on.
    pub fn client_caches_replies(&self) -> bool {
        // SAFETY: the context is alive, and the server fills in the version of the struct asked for.
        let flags = unsafe {
            let mut info: raw::RedisModuleClientInfoV1 = std::mem::zeroed();
            info.version = 1;
            let id = api!(RedisModule_GetClientId(self.0));
            api!(RedisModule_GetClientInfoById((&raw mut info).cast(), id));
            info.flags
        };
        flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING) != 0
    }

    pub fn db(&self) -> i32 {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_GetSelectedDb(self.0)) }
    }

    /// The numbers of the databases that have keys.
    pub fn databases_in_use(&self) -> Result<Vec<i32>> {
        let reply = self.call(c"INFO", ["keyspace"])?;
        let number = |line: &str| line.strip_prefix("db")?.split_once(':')?.0.parse().ok();
        let info = String::from_utf8_lossy(reply.bytes());
        Ok(info.lines().filter_map(number).collect())
    }

    /// Moves a timer's context to another database; false if there is none of that number.
    ///
    /// Name only 0, or one that has held a key. Valkey 9 makes a database when it is first selected,
    /// and once it has two, `FLUSHALL ASYNC` during active defragmentation can crash 9.1.
    pub fn select(&self, db: i32) -> bool {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_SelectDb(self.0, db)) == OK }
    }

    /// How many keys the selected database has.
    pub fn db_size(&self) -> u64 {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_DbSize(self.0)) }
    }

    /// Sends the running command to replicas and the AOF as it came.
    #[inline]
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplicateVerbatim(self.0)) };
    }

    /// Sends `command key args...` to replicas and the AOF.
    pub fn replicate(&self, command: &CStr, key: &Str, args: impl IntoIterator<Item: AsRef<[u8]>>) {
        let args = OwnedStr::vector(args);
        let (command, format) = (command.as_ptr(), c"sv".as_ptr());
        // SAFETY: the arguments match the format, and the server retains what it keeps.
        unsafe {
            api!(RedisModule_Replicate(
                self.0,
                command,
                format,
                key.0,
                args.as_ptr(),
                args.len()
            ))
        };
    }

    /// Aborts transactions that `WATCH` the key, and invalidates clients' cached copies.
    #[inline]
    pub fn signal_modified(&self, key: &Str) {
        // SAFETY: the context and the string are alive.
        unsafe { api!(RedisModule_SignalModifiedKey(self.0, key.0)) };
    }

    /// Publishes a keyspace event of the module class, `d`.
    #[inline]
    pub fn notify(&self, event: &CStr, key: &Str) {
        // Other modules may listen, and may open the key.
        assert_nothing_is_lent();
        let class = raw::REDISMODULE_NOTIFY_MODULE;
        // SAFETY: the context and both strings are alive.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent(
                self.0,
                class,
                event.as_ptr(),
                key.0
            ))
        };
    }
}

/// What the running command or timer has read from the clock, or 0.
static NOW: AtomicU64 = AtomicU64::new(0);

/// Lets the clock move on, as a command or a timer starts.
#[inline]
pub(super) fn tick() {
    NOW.store(0, Relaxed);
}

/// The server's clock in Unix milliseconds. It stands still during a command, and from Redis 7.2
/// during a transaction or a script, as it does for built-in types.
#[inline]
pub fn now() -> u64 {
    if NOW.load(Relaxed) == 0 {
        let now = match has!(RedisModule_CachedMicroseconds) {
            // SAFETY: it takes no argument.
            true => (unsafe { api!(RedisModule_CachedMicroseconds()) }) / 1000,
            // SAFETY: it takes no argument.
            false => unsafe { api!(RedisModule_Milliseconds()) },
        };
        NOW.store(now as u64, Relaxed);
    }
    NOW.load(Relaxed)
}

/// Lower-case hexadecimal digits from the server's cryptographic generator.
pub fn random_hex<const N: usize>() -> [u8; N] {
    let mut digits = [0; N];
    // SAFETY: the server writes exactly `N` bytes.
    unsafe { api!(RedisModule_GetRandomHexChars(digits.as_mut_ptr().cast(), N)) };
    digits
}

pub(super) fn is_valkey() -> bool {
    MUST_OBEY.is_some()
}
