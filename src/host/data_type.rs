//! A data type of the module's own. The server holds each of its values as a `Box`, and the
//! functions here turn its raw callbacks into calls of [`TypeCallbacks`].

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use ngram_store::PackedTable;
use redis_module::raw;

use super::log::log_warning;
use super::panics::{catch, or_abort};
use super::{Context, Digest, Io, Str};
use crate::error::{Error, Result};

/// A data type whose values are `V`.
pub struct DataType<V> {
    /// What `TYPE` answers, and what names the type in an RDB file.
    pub name: &'static CStr,
    registered: AtomicPtr<raw::RedisModuleType>,
    value: PhantomData<fn(V) -> V>,
}

/// What the server asks of a data type. Each value is only lent, for the length of one call.
pub trait TypeCallbacks {
    /// The server may drop a value on any thread.
    type Value: Send;
    /// The version of the encoding that `save` writes.
    const VERSION: i32;

    fn load(io: &Io, version: i32) -> Result<Self::Value>;
    fn save(io: &Io, value: &Self::Value);
    /// Writes the commands that make the value again.
    fn rewrite(io: &Io, key: &Str, value: &Self::Value);
    fn digest(digest: &Digest, value: &Self::Value);
    fn memory_usage(value: &Self::Value) -> usize;
    /// About how many blocks of memory the value has. Past a threshold, the server frees it on
    /// another thread and defragments it in slices.
    fn allocations(value: &Self::Value) -> usize;
    /// The value is leaving its key, for good or for another one. `FLUSHALL` does not say so.
    fn unlinked(key: &Str, value: &Self::Value);
    /// `None` refuses the `COPY`.
    fn copy(to: &Str, value: &Self::Value) -> Option<Self::Value>;
    /// Returns whether it is done. If not, the server calls again.
    fn defragment(defrag: &Defrag, value: &mut Self::Value) -> bool;
}

impl<V> DataType<V> {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            registered: AtomicPtr::new(ptr::null_mut()),
            value: PhantomData,
        }
    }

    #[inline]
    pub(super) fn raw(&self) -> *mut raw::RedisModuleType {
        self.registered.load(Relaxed)
    }

    pub fn register<C: TypeCallbacks<Value = V>>(&self, ctx: &Context) -> Result<()> {
        let mut methods = raw::RedisModuleTypeMethods {
            // The version that Redis 6.2 knows, which has all that is needed.
            version: 3,
            rdb_load: Some(rdb_load::<C>),
            rdb_save: Some(rdb_save::<C>),
            aof_rewrite: Some(aof_rewrite::<C>),
            mem_usage: Some(mem_usage::<C>),
            digest: Some(digest::<C>),
            free: Some(free::<C>),
            free_effort: Some(free_effort::<C>),
            unlink: Some(unlink::<C>),
            copy: Some(copy::<C>),
            defrag: Some(defrag::<C>),
            // SAFETY: all zeros leaves the other callbacks out.
            ..unsafe { mem::zeroed() }
        };
        let name = self.name.as_ptr();
        // SAFETY: the context is that of the module's loading, and the server copies the methods.
        let created = unsafe {
            api!(RedisModule_CreateDataType(
                ctx.0,
                name,
                C::VERSION,
                &mut methods
            ))
        };
        if created.is_null() {
            return Err(Error::new("the server refused the module's data type"));
        }
        self.registered.store(created, Relaxed);
        Ok(())
    }
}

/// One slice of the server's active defragmentation.
pub struct Defrag(*mut raw::RedisModuleDefragCtx);

impl Defrag {
    /// Lets the server move a table's blocks until the slice ends. True once all have been offered.
    pub fn offer(&self, table: &mut PackedTable) -> bool {
        // SAFETY: the context is alive. The table's blocks come straight from the server's
        // allocator, which moves one whole or returns null.
        unsafe {
            table.defragment(
                |block| api!(RedisModule_DefragAlloc(self.0, block.cast())).cast(),
                || api!(RedisModule_DefragShouldStop(self.0)) != 0,
            )
        }
    }
}

/// # Safety
/// `value` came from the server as a value of `C`'s type, in a callback that lasts for `'a`.
unsafe fn borrow<'a, C: TypeCallbacks>(value: *const c_void) -> &'a C::Value {
    // SAFETY: the caller's promise.
    unsafe { &*value.cast() }
}

fn into_raw<V>(value: Option<V>) -> *mut c_void {
    value.map_or(ptr::null_mut(), |value| {
        Box::into_raw(Box::new(value)).cast()
    })
}

unsafe extern "C" fn rdb_load<C: TypeCallbacks>(
    io: *mut raw::RedisModuleIO,
    version: c_int,
) -> *mut c_void {
    let load = || {
        C::load(&Io(io), version)
            .inspect_err(|error| log_warning(format_args!("cannot load a table: {error}")))
            .ok()
    };
    into_raw(catch(load).flatten())
}

/// A save cannot report failure, and one that stops half-way must not replace a good file.
unsafe extern "C" fn rdb_save<C: TypeCallbacks>(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: the value is of this type.
    or_abort(|| C::save(&Io(io), unsafe { borrow::<C>(value) }));
}

unsafe extern "C" fn aof_rewrite<C: TypeCallbacks>(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the value is of this type.
    or_abort(|| C::rewrite(&Io(io), &Str(key), unsafe { borrow::<C>(value) }));
}

unsafe extern "C" fn digest<C: TypeCallbacks>(
    digest: *mut raw::RedisModuleDigest,
    value: *mut c_void,
) {
    // SAFETY: the value is of this type.
    catch(|| C::digest(&Digest(digest), unsafe { borrow::<C>(value) }));
}

unsafe extern "C" fn mem_usage<C: TypeCallbacks>(value: *const c_void) -> usize {
    /// The server puts two headers before a module's value, and leaves them out of `MEMORY USAGE`.
    const HEADER_BYTES: usize = 32;
    // SAFETY: the value is of this type.
    catch(|| C::memory_usage(unsafe { borrow::<C>(value) })).unwrap_or(0) + HEADER_BYTES
}

unsafe extern "C" fn free_effort<C: TypeCallbacks>(
    _: *mut raw::RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: the value is of this type.
    catch(|| C::allocations(unsafe { borrow::<C>(value) })).unwrap_or(0)
}

unsafe extern "C" fn free<C: TypeCallbacks>(value: *mut c_void) {
    // SAFETY: the server gives the box back, once.
    or_abort(|| drop(unsafe { Box::from_raw(value.cast::<C::Value>()) }));
}

unsafe extern "C" fn unlink<C: TypeCallbacks>(
    key: *mut raw::RedisModuleString,
    value: *const c_void,
) {
    // SAFETY: the value is of this type.
    or_abort(|| C::unlinked(&Str(key), unsafe { borrow::<C>(value) }));
}

unsafe extern "C" fn copy<C: TypeCallbacks>(
    _: *mut raw::RedisModuleString,
    to: *mut raw::RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the value is of this type.
    let value = unsafe { borrow::<C>(value) };
    into_raw(or_abort(|| C::copy(&Str(to), value)))
}

/// Returns 1 if there is more to do.
unsafe extern "C" fn defrag<C: TypeCallbacks>(
    ctx: *mut raw::RedisModuleDefragCtx,
    _: *mut raw::RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the value is of this type and nothing else refers to it. Its box comes straight from
    // the server's allocator, which moves it whole or returns null.
    or_abort(|| unsafe {
        let moved = api!(RedisModule_DefragAlloc(ctx, *value));
        if !moved.is_null() {
            *value = moved;
        }
        let is_unfinished = !C::defragment(&Defrag(ctx), &mut *(*value).cast());
        // The value keeps its own place, but the server comes back only while the cursor is not 0.
        api!(RedisModule_DefragCursorSet(ctx, is_unfinished.into()));
        is_unfinished.into()
    })
}
