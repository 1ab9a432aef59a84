//! Open keys: a table's, or a bucket of the `HASHES` layout.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;

use redis_module::raw;

use super::data_type::table_type;
use super::{Context, OwnedStr, Str};
use crate::error::{Error, Result};
use crate::table::Table;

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
        Key {
            // SAFETY: the context and the name are alive, and the server retains the name.
            key: unsafe { api!(RedisModule_OpenKey(self.0, name.0, mode as c_int)) },
            ctx: PhantomData,
        }
    }
}

impl Key<'_> {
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

    /// The key's table: `None` if the key is missing, and an error if it holds something else.
    #[inline]
    pub fn table(&mut self) -> Result<Option<&mut Table>> {
        // SAFETY: the key is open, and `self` is borrowed for as long as its table.
        match unsafe { table_of(self.key) } {
            None if self.exists() => Err(Error::wrong_type()),
            table => Ok(table),
        }
    }

    /// Stores a table in a missing key that was opened for writing.
    pub fn set_table(&mut self, table: Table) {
        let value = Box::into_raw(Box::new(table)).cast();
        // SAFETY: the key is open. The server owns the box until the type's `free` gets it back.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue(
                self.key,
                table_type(),
                value
            ))
        };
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

/// The table in a key, if that is what it holds.
///
/// # Safety
/// `key` is null or stays open for `'a`, with no other reference to its table.
#[inline]
pub(super) unsafe fn table_of<'a>(key: *mut raw::RedisModuleKey) -> Option<&'a mut Table> {
    // SAFETY: the caller's promise; a value of our type is always a boxed `Table`.
    unsafe {
        (api!(RedisModule_ModuleTypeGetType(key)) == table_type())
            .then(|| &mut *api!(RedisModule_ModuleTypeGetValue(key)).cast::<Table>())
    }
}
