//! The server's log.

use std::ffi::CStr;
use std::{fmt, ptr};

use redis_module::raw;

use super::string::line;

pub fn log_notice(message: impl fmt::Display) {
    log(c"notice", message);
}

pub(super) fn log_warning(message: impl fmt::Display) {
    log(c"warning", message);
}

fn log(level: &CStr, message: impl fmt::Display) {
    let (format, message) = (c"ngram: %s".as_ptr(), line(message));
    // SAFETY: the argument matches the format. Logging needs no context, and works on any thread.
    unsafe {
        api!(RedisModule_Log(
            ptr::null_mut(),
            level.as_ptr(),
            format,
            message.as_ptr()
        ))
    }
}
