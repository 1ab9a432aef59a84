//! The table's data type. Every value that the server passes here is a `Box<Table>` of ours.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use redis_module::raw;

use super::context::log_warning;
use super::{Context, Digest, Io, Str, events, guard};
use crate::error::{Error, Result};
use crate::table::{Table, persistence};

/// What `TYPE` answers, and what names the type in an RDB file.
pub const TYPE_NAME: &CStr = c"ngram-tab";

static TABLE_TYPE: AtomicPtr<raw::RedisModuleType> = AtomicPtr::new(ptr::null_mut());

#[inline]
pub(super) fn table_type() -> *mut raw::RedisModuleType {
    TABLE_TYPE.load(Relaxed)
}

impl Context {
    pub fn register_table_type(&self) -> Result<()> {
        let mut methods = raw::RedisModuleTypeMethods {
            // The version that Redis 6.2 knows, which has all that is needed.
            version: 3,
            rdb_load: Some(rdb_load),
            rdb_save: Some(rdb_save),
            aof_rewrite: Some(aof_rewrite),
            mem_usage: Some(mem_usage),
            digest: Some(digest),
            free: Some(free),
            free_effort: Some(free_effort),
            unlink: Some(unlink),
            copy: Some(copy),
            defrag: Some(defrag),
            // SAFETY: all zeros leaves the other callbacks out.
            ..unsafe { mem::zeroed() }
        };
        let (name, version) = (TYPE_NAME.as_ptr(), persistence::VERSION);
        // SAFETY: the context is that of the module's loading, and the server copies the methods.
        let created = unsafe {
            api!(RedisModule_CreateDataType(
                self.0,
                name,
                version,
                &mut methods
            ))
        };
        if created.is_null() {
            return Err(Error::new("the server refused the table's data type"));
        }
        TABLE_TYPE.store(created, Relaxed);
        Ok(())
    }
}

/// # Safety
/// `value` came from the server as a value of our type, in a callback that lasts for `'a`.
unsafe fn borrow<'a>(value: *const c_void) -> &'a Table {
    // SAFETY: the caller's promise.
    unsafe { &*value.cast() }
}

fn into_value(table: Option<Table>) -> *mut c_void {
    table.map_or(ptr::null_mut(), |table| {
        Box::into_raw(Box::new(table)).cast()
    })
}

/// A save cannot report failure, and one that stops half-way must not replace a good file.
fn save_or_abort(save: impl FnOnce()) {
    if guard(save).is_none() {
        std::process::abort();
    }
}

unsafe extern "C" fn rdb_load(io: *mut raw::RedisModuleIO, version: c_int) -> *mut c_void {
    let load = || {
        persistence::load(&Io(io), version)
            .inspect_err(|error| log_warning(format_args!("cannot load a table: {error}")))
            .ok()
    };
    into_value(guard(load).flatten())
}

unsafe extern "C" fn rdb_save(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: the value is of our type.
    save_or_abort(|| persistence::save(&Io(io), unsafe { borrow(value) }));
}

unsafe extern "C" fn aof_rewrite(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the value is of our type.
    save_or_abort(|| persistence::rewrite(&Io(io), &Str(key), unsafe { borrow(value) }));
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the value is of our type.
    guard(|| persistence::digest(&Digest(digest), unsafe { borrow(value) }));
}

unsafe extern "C" fn mem_usage(value: *const c_void) -> usize {
    // SAFETY: the value is of our type.
    guard(|| unsafe { borrow(value) }.memory_usage()).unwrap_or(0)
}

/// Past a threshold, the server frees a table on another thread and defragments it in slices.
unsafe extern "C" fn free_effort(_: *mut raw::RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: the value is of our type.
    guard(|| unsafe { borrow(value) }.allocations()).unwrap_or(0)
}

/// This may run on any thread.
unsafe extern "C" fn free(value: *mut c_void) {
    const fn is_send<T: Send>() {}
    const { is_send::<Table>() };
    // SAFETY: the server gives the box back, once.
    guard(|| drop(unsafe { Box::from_raw(value.cast::<Table>()) }));
}

unsafe extern "C" fn unlink(key: *mut raw::RedisModuleString, value: *const c_void) {
    // SAFETY: the value is of our type.
    guard(|| events::note_unlinked(&Str(key), unsafe { borrow(value) }));
}

unsafe extern "C" fn copy(
    _: *mut raw::RedisModuleString,
    to: *mut raw::RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the value is of our type.
    into_value(guard(|| unsafe { borrow(value) }.copy_to(Str(to).bytes())).flatten())
}

/// Returns 1 if there is more to do.
unsafe extern "C" fn defrag(
    ctx: *mut raw::RedisModuleDefragCtx,
    _: *mut raw::RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the value is of our type and nothing else refers to it. The table's blocks come
    // straight from the server's allocator, which moves one whole or returns null.
    let unfinished = guard(|| unsafe {
        let moved = api!(RedisModule_DefragAlloc(ctx, *value));
        if !moved.is_null() {
            *value = moved;
        }
        let Some(packed) = (*(*value).cast::<Table>()).packed_mut() else {
            return false;
        };
        let relocate = |block: *mut u8| api!(RedisModule_DefragAlloc(ctx, block.cast())).cast();
        let should_stop = || api!(RedisModule_DefragShouldStop(ctx)) != 0;
        let done = packed.entries.defragment(relocate, should_stop);
        // The table keeps its own place, but the server comes back only while the cursor is not 0.
        api!(RedisModule_DefragCursorSet(ctx, (!done).into()));
        !done
    });
    unfinished.unwrap_or(false).into()
}
