//! What a panic, which is always a bug of ours, does to the server.
//!
//! A read has changed nothing, so its client gets an error and the server goes on. A write or a save
//! may have stopped half-way. To go on would serve a damaged table and let replicas drift from it,
//! so the server stops, as it does when one of its own assertions fails. The panic's message is in
//! the log either way.

use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw;

use crate::error::{Error, Result};

/// Runs something that changes no data. A panic gives `None`.
#[inline]
pub(super) fn catch<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Runs a command's handler, or a part of a read. A panic becomes the error that its client is to get.
#[inline]
pub fn or_error<T>(handler: impl FnOnce() -> Result<T>) -> Result<T> {
    catch(handler).unwrap_or_else(|| Err(bug()))
}

#[cold]
pub(super) fn bug() -> Error {
    Error::new("a bug in ngram stopped this command; see the server's log")
}

/// Runs something that must not stop half-way. A panic ends the server.
#[inline]
pub fn or_abort<T>(body: impl FnOnce() -> T) -> T {
    catch(body).unwrap_or_else(|| abort())
}

#[cold]
fn abort() -> ! {
    let message = c"ngram stopped half-way through changing or saving data";
    // SAFETY: both strings are static. The server writes its crash report and does not return.
    unsafe { api!(RedisModule__Assert(message.as_ptr(), c"ngram".as_ptr(), 0)) };
    std::process::abort()
}
