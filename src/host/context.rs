//! The context of a command or callback: the server's state, replication and notification.

use std::cell::OnceCell;
use std::ffi::{CStr, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::call::CallReply;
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

    /// Whether this is a replica that only its primary can write to.
    pub fn is_read_only(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_READONLY)
    }

    /// Whether a child process is saving, or rewriting the AOF.
    pub fn has_fork(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD)
    }

    pub fn is_cluster(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    /// Whether clients are served that key here. They are not while its slot is being imported.
    pub fn serves_slot_of(&self, key: &Str) -> bool {
        !self.is_cluster() || self.call(c"TYPE", [key.bytes()]).is_ok()
    }

    /// Whether a read is being served although the cluster is down. The server then sends away every
    /// client that waits, with `CLUSTERDOWN`.
    pub fn reads_while_cluster_is_down(&self) -> bool {
        // The setting is much the quicker to ask for.
        let is_off = |setting: String| setting == "no";
        let is_down = |info: CallReply| info.bytes().starts_with(b"cluster_state:fail");
        self.is_cluster()
            && !(self.server_setting("cluster-allow-reads-when-down")).is_ok_and(is_off)
            && self.ask(c"CLUSTER", ["INFO"]).is_ok_and(is_down)
    }

    /// Whether `CLIENT PAUSE` or a failover is on, during which replicating would crash the server.
    pub fn writes_are_paused(&self) -> bool {
        // SAFETY: it takes no argument.
        unsafe { api!(RedisModule_AvoidReplicaTraffic()) != 0 }
    }

    /// One of the server's own settings; empty if it has none of that name.
    pub(super) fn server_setting(&self, name: &str) -> Result<String> {
        let reply = self.ask(c"CONFIG", ["GET", name])?;
        Ok(String::from_utf8_lossy(reply.strings().nth(1).unwrap_or_default()).into())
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

thread_local! {
    static OWN_CONTEXT: OnceCell<Context> = const { OnceCell::new() };
}

/// Makes the context that [`with_own_context`] lends. It is never freed, as the module never unloads.
pub(super) fn make_own_context(loading: &Context) {
    // SAFETY: the context of the module's loading is alive, and the new one does not depend on it.
    let make = || Context(unsafe { api!(RedisModule_GetDetachedThreadSafeContext(loading.0)) });
    OWN_CONTEXT.with(|own| _ = own.get_or_init(make));
}

/// Lends a context to a callback on the main thread that the server gives none. It knows nothing of
/// the calling client, and has database 0 selected.
pub fn with_own_context<T>(body: impl FnOnce(&Context) -> T) -> T {
    OWN_CONTEXT.with(|own| body(own.get().expect("this is the main thread")))
}

/// What the running command or timer has read from the clock, or 0.
static NOW: AtomicU64 = AtomicU64::new(0);

/// Lets the clock move on, as a command or a timer starts.
#[inline]
pub(super) fn tick() {
    NOW.store(0, Relaxed);
}

static HAS_RUN_COMMANDS: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn start_command() {
    tick();
    HAS_RUN_COMMANDS.store(true, Relaxed);
}

/// Whether any of the module's commands has run since this was last asked.
pub fn has_run_commands() -> bool {
    HAS_RUN_COMMANDS.swap(false, Relaxed)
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
