//! The streams that the data type's callbacks get: RDB, AOF and `DEBUG DIGEST`.

use std::ffi::CStr;
use std::slice;

use redis_module::raw;

use super::{Context, OwnedStr, Str};
use crate::error::{Error, Result};

/// An RDB file, a `DUMP` payload or an AOF rewrite.
pub struct Io(pub(super) *mut raw::RedisModuleIO);

impl Io {
    /// Whether a read or a write has failed. Every later one does nothing.
    pub fn has_failed(&self) -> bool {
        // SAFETY: the stream is alive.
        unsafe { api!(RedisModule_IsIOError(self.0)) != 0 }
    }

    pub fn save_number(&self, number: impl Into<u64>) {
        // SAFETY: the stream is alive.
        unsafe { api!(RedisModule_SaveUnsigned(self.0, number.into())) }
    }

    pub fn save_bytes(&self, bytes: &[u8]) {
        // Not the buffer itself: Redis 6.2 reads a short one as a C string, past its end.
        let string = OwnedStr::new(bytes);
        // SAFETY: the stream and the string are alive.
        unsafe { api!(RedisModule_SaveString(self.0, string.0)) }
    }

    pub fn load_number(&self) -> Result<i64> {
        // SAFETY: the stream is alive.
        let number = unsafe { api!(RedisModule_LoadUnsigned(self.0)) };
        (number.try_into().ok().filter(|_| !self.has_failed())).ok_or_else(unreadable)
    }

    /// Reads a string, and lends it to `consume`.
    pub fn load_bytes<T>(&self, consume: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut len = 0;
        // SAFETY: the stream is alive. The buffer, unless null, holds `len` bytes and is ours.
        unsafe {
            let buffer = api!(RedisModule_LoadStringBuffer(self.0, &mut len));
            if buffer.is_null() {
                return Err(unreadable());
            }
            let result = consume(slice::from_raw_parts(buffer.cast(), len));
            api!(RedisModule_Free(buffer.cast()));
            result
        }
    }

    /// Writes `command key args...` to the AOF.
    pub fn emit(&self, command: &CStr, key: &Str, args: impl IntoIterator<Item: AsRef<[u8]>>) {
        let args = OwnedStr::vector(args);
        let (command, format) = (command.as_ptr(), c"sv".as_ptr());
        // SAFETY: the arguments match the format.
        unsafe {
            api!(RedisModule_EmitAOF(
                self.0,
                command,
                format,
                key.0,
                args.as_ptr(),
                args.len()
            ))
        }
    }

    /// The database of the key being loaded, which Redis 6.2 does not tell.
    pub fn db(&self) -> Option<i32> {
        // SAFETY: the stream is alive.
        has!(RedisModule_GetDbIdFromIO).then(|| unsafe { api!(RedisModule_GetDbIdFromIO(self.0)) })
    }

    /// The name of the key being loaded.
    pub fn key_name(&self) -> Vec<u8> {
        // SAFETY: the stream is alive, and so is its key's name if it has one.
        let name = Str(unsafe { api!(RedisModule_GetKeyNameFromIO(self.0)) }.cast_mut());
        if name.0.is_null() {
            Vec::new()
        } else {
            name.bytes().to_vec()
        }
    }

    pub fn with_context<T>(&self, body: impl FnOnce(&Context) -> T) -> T {
        // SAFETY: the context lives as long as the stream.
        body(&unsafe { Context::from_raw(api!(RedisModule_GetContextFromIO(self.0))) })
    }
}

fn unreadable() -> Error {
    Error::new("it is cut short or damaged")
}

/// A digest of a set of records.
pub struct Digest(pub(super) *mut raw::RedisModuleDigest);

impl Digest {
    /// Adds one record. The order of records makes no difference.
    pub fn add(&self, record: &[u8]) {
        // SAFETY: the digest is alive.
        unsafe {
            api!(RedisModule_DigestAddStringBuffer(
                self.0,
                record.as_ptr().cast(),
                record.len()
            ));
            api!(RedisModule_DigestEndSequence(self.0));
        }
    }
}
