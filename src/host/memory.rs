//! How near the server is to its `maxmemory`.

use std::ffi::CStr;
use std::ptr;

use redis_module::raw;

use super::Context;
pub use super::alloc::held_by_module;

/// The bytes that are left below `maxmemory`: negative if the server is over it, and `None` if it has
/// no limit. As in the server's own test, what waits for replicas and the AOF does not count.
///
/// This runs no command, so no ACL applies and a key may be open. With a limit it takes some tens of
/// microseconds, and without one next to nothing.
pub fn headroom(ctx: &Context) -> Option<i64> {
    // SAFETY: it takes no argument.
    if unsafe { api!(RedisModule_GetUsedMemoryRatio()) } == 0.0 {
        return None;
    }
    let [limit, used, not_counted] = figures(
        ctx,
        [c"maxmemory", c"used_memory", c"mem_not_counted_for_evict"],
    );
    Some(limit - (used - not_counted))
}

/// Whether the server makes room below `maxmemory` by evicting keys.
pub fn evicts(ctx: &Context) -> bool {
    ctx.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT)
}

/// `maxmemory`, if there is one.
pub fn limit(ctx: &Context) -> Option<i64> {
    let [limit] = figures(ctx, [c"maxmemory"]);
    (limit > 0).then_some(limit)
}

/// Some fields of `INFO memory`.
fn figures<const N: usize>(ctx: &Context, names: [&CStr; N]) -> [i64; N] {
    // SAFETY: the context is alive, and the section is ours until it is freed. Where to put an error
    // may be left out.
    unsafe {
        let section = api!(RedisModule_GetServerInfo(ctx.0, c"memory".as_ptr()));
        let figures = names.map(|name| {
            api!(RedisModule_ServerInfoGetFieldSigned(
                section,
                name.as_ptr(),
                ptr::null_mut()
            ))
        });
        api!(RedisModule_FreeServerInfo(ctx.0, section));
        figures
    }
}
