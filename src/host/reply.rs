//! Replies, streamed straight to the client. The server picks RESP2 or RESP3 for each.

use std::ffi::c_long;

use ngram_store::Value;
use redis_module::raw;

use super::Context;
use super::string::line;
use crate::error::Error;

impl Context {
    #[inline]
    pub fn reply_ok(&self) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithSimpleString(self.0, c"OK".as_ptr())) };
    }

    #[inline]
    pub fn reply_null(&self) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithNull(self.0)) };
    }

    #[inline]
    pub fn reply_integer(&self, number: i64) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithLongLong(self.0, number)) };
    }

    #[inline]
    pub fn reply_count(&self, count: impl TryInto<i64>) {
        self.reply_integer(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn reply_double(&self, number: f64) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithDouble(self.0, number)) };
    }

    pub fn reply_bytes(&self, bytes: impl AsRef<[u8]>) {
        let (start, len) = (bytes.as_ref().as_ptr().cast(), bytes.as_ref().len());
        // SAFETY: the context is alive, and the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer(self.0, start, len)) };
    }

    #[inline]
    pub fn reply_value(&self, value: Option<Value>) {
        match value {
            Some(Value::Int(number)) => self.reply_integer(number),
            Some(Value::Float(number)) => self.reply_double(number),
            Some(Value::Bytes(bytes)) => self.reply_bytes(bytes),
            None => self.reply_null(),
        }
    }

    /// Starts an array, whose elements are the next `len` replies.
    pub fn reply_array(&self, len: usize) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithArray(self.0, len as c_long)) };
    }

    /// Starts a map of `len` pairs. Redis 6.2 lets modules send only a flat array.
    pub fn reply_map(&self, len: usize) {
        if !has!(RedisModule_ReplyWithMap) {
            return self.reply_array(len * 2);
        }
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_ReplyWithMap(self.0, len as c_long)) };
    }

    pub(super) fn reply_error(&self, error: &Error) {
        // SAFETY: the context is alive, and the server copies the text.
        unsafe { api!(RedisModule_ReplyWithError(self.0, line(error).as_ptr())) };
    }
}
