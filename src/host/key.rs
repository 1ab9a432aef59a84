//! Open keys, and the loan of the value in one.
//!
//! The server owns every value. Opening a key a second time would give a second reference to its
//! value, and running a command could free it. So only one value is lent at a time, and until that
//! loan ends, whatever could reach a key panics rather than run.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::{Context, DataType, OwnedStr, Str};
use crate::error::{Error, Result};

const NO_TTL: i64 = -1;

/// Whether a [`Loan`] exists. Only the main thread uses it.
static IS_LENT: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn assert_nothing_is_lent() {
    assert!(
        !IS_LENT.load(Relaxed),
        "the keyspace was used while a value was lent"
    );
}

/// The value of an open key, for as long as nothing else touches the keyspace.
pub struct Loan<'a, V>(&'a mut V, PhantomData<&'a Context>);

impl<V> Deref for Loan<'_, V> {
    type Target = V;

    #[inline]
    fn deref(&self) -> &V {
        self.0
    }
}

impl<V> DerefMut for Loan<'_, V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut V {
        self.0
    }
}

impl<V> Drop for Loan<'_, V> {
    #[inline]
    fn drop(&mut self) {
        IS_LENT.store(false, Relaxed);
    }
}

/// An open key, which need not exist. While it is open, nothing else may write to that key.
pub struct Key<'a> {
    /// Null for a missing key that was opened for reading; every function here allows for that.
    key: *mut raw::RedisModuleKey,
    ctx: PhantomData<&'a Context>,
}

impl Context {
    #[inline]
    pub fn open(&self, name: &Str) -> Key<'_> {
        self.open_as(name, raw::REDISMODULE_READ)
    }

    #[inline]
    pub fn open_to_write(&self, name: &Str) -> Key<'_> {
        self.open_as(name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)
    }

    /// Opens a key for the module's own upkeep, which counts neither as a use nor as a miss.
    pub fn open_quietly(&self, name: &Str) -> Key<'_> {
        self.open_as(
            name,
            raw::REDISMODULE_WRITE | raw::REDISMODULE_OPEN_KEY_NOTOUCH,
        )
    }

    #[inline]
    fn open_as(&self, name: &Str, mode: u32) -> Key<'_> {
        assert_nothing_is_lent();
        // SAFETY: the context and the name are alive, and the server retains the name.
        unsafe { Key::from_raw(api!(RedisModule_OpenKey(self.0, name.0, mode as c_int))) }
    }

    /// Shows `each` the name of every key in the selected database, and expires none.
    pub fn for_each_key_name<F: FnMut(&[u8])>(&self, mut each: F) {
        unsafe extern "C" fn visit<F: FnMut(&[u8])>(
            _: *mut raw::RedisModuleCtx,
            name: *mut raw::RedisModuleString,
            _: *mut raw::RedisModuleKey,
            each: *mut c_void,
        ) {
            // SAFETY: this is the closure below, which nothing else uses meanwhile.
            (unsafe { &mut *each.cast::<F>() })(Str(name).bytes());
        }
        let each = (&raw mut each).cast();
        // SAFETY: the context is alive, and the cursor and the closure outlive the scan.
        unsafe {
            let cursor = api!(RedisModule_ScanCursorCreate());
            while api!(RedisModule_Scan(self.0, cursor, Some(visit::<F>), each)) != 0 {}
            api!(RedisModule_ScanCursorDestroy(cursor));
        }
    }
}

impl Key<'_> {
    /// # Safety
    /// `key` is null, or is open and the result's to close.
    #[inline]
    pub(super) unsafe fn from_raw(key: *mut raw::RedisModuleKey) -> Self {
        Self {
            key,
            ctx: PhantomData,
        }
    }

    /// The type stays a plain number, since servers keep adding new ones.
    fn has_type(&self, expected: isize) -> bool {
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_KeyType(self.key)) as isize == expected }
    }

    pub fn exists(&self) -> bool {
        !self.has_type(raw::REDISMODULE_KEYTYPE_EMPTY)
    }

    pub fn is_hash(&self) -> bool {
        self.has_type(raw::REDISMODULE_KEYTYPE_HASH)
    }

    /// Lends the key's value: `None` if the key is missing, and an error if it has another type.
    #[inline]
    pub fn lend<V>(&mut self, data_type: &DataType<V>) -> Result<Option<Loan<'_, V>>> {
        // SAFETY: the key is open.
        if unsafe { api!(RedisModule_ModuleTypeGetType(self.key)) } != data_type.raw() {
            return if self.exists() {
                Err(Error::wrong_type())
            } else {
                Ok(None)
            };
        }
        assert_nothing_is_lent();
        // SAFETY: a value of this type is a boxed `V`. No other loan exists, and while this one
        // does, nothing can reach the key.
        let value = unsafe { &mut *api!(RedisModule_ModuleTypeGetValue(self.key)).cast() };
        IS_LENT.store(true, Relaxed);
        Ok(Some(Loan(value, PhantomData)))
    }

    /// Stores a value in a missing key that was opened for writing.
    pub fn store<V>(&mut self, data_type: &DataType<V>, value: V) {
        assert_nothing_is_lent();
        let value = Box::into_raw(Box::new(value)).cast();
        // SAFETY: the key is open. The server owns the box until the type's `free` gets it back.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue(
                self.key,
                data_type.raw(),
                value
            ))
        };
    }

    /// Removes a key that was opened for writing. A large value is freed on another thread.
    pub fn unlink(&mut self) {
        assert_nothing_is_lent();
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_UnlinkKey(self.key)) };
    }

    pub fn has_time_to_live(&self) -> bool {
        // SAFETY: the key is open, and the function is asked only about one that exists.
        self.exists() && unsafe { api!(RedisModule_GetExpire(self.key)) } != NO_TTL
    }

    /// Sets the TTL of a key that was opened for writing, or with `None` takes it away.
    pub fn set_time_to_live(&mut self, milliseconds: Option<u64>) {
        assert_nothing_is_lent();
        let time = milliseconds.map_or(NO_TTL, |time| time as i64);
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_SetExpire(self.key, time)) };
    }

    /// A field of a hash.
    pub fn field(&self, field: &[u8]) -> Option<OwnedStr> {
        if !self.is_hash() {
            return None;
        }
        let (field, mut value) = (OwnedStr::new(field), ptr::null_mut());
        let end = ptr::null::<raw::RedisModuleString>();
        // SAFETY: the arguments are one field and its result, then the end. The result is ours.
        unsafe {
            api!(RedisModule_HashGet(
                self.key,
                0,
                field.0,
                &raw mut value,
                end
            ));
            OwnedStr::from_raw(value)
        }
    }

    /// Whether any field of a hash has a TTL, where the server can tell without a search.
    pub fn has_field_ttl(&self) -> Option<bool> {
        if !self.is_hash() {
            return Some(false);
        }
        has!(RedisModule_HashFieldMinExpire)
            // SAFETY: the key is open, and a hash.
            .then(|| unsafe { api!(RedisModule_HashFieldMinExpire(self.key)) } >= 0)
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the key is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey(self.key)) }
    }
}
