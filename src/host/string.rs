//! The server's strings, which hold any bytes.

use std::ffi::{CString, c_int};
use std::ops::Deref;
use std::{fmt, ptr, slice};

use redis_module::raw;

/// A live string that someone else owns, such as a command's argument.
#[repr(transparent)]
pub struct Str(pub(super) *mut raw::RedisModuleString);

impl Str {
    /// Borrows an argument vector, without retaining or copying any of it.
    ///
    /// # Safety
    /// `argv` holds `argc` strings that stay alive for `'a`.
    #[inline]
    pub(super) unsafe fn slice<'a>(
        argv: *mut *mut raw::RedisModuleString,
        argc: c_int,
    ) -> &'a [Self] {
        if argc <= 0 {
            return &[];
        }
        // SAFETY: the caller's promise, and `Str` is a transparent pointer.
        unsafe { slice::from_raw_parts(argv.cast(), argc as usize) }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string is alive, and nothing changes it while it is borrowed.
        unsafe {
            let start = api!(RedisModule_StringPtrLen(self.0, &mut len));
            slice::from_raw_parts(start.cast(), len)
        }
    }
}

/// A string that is freed when dropped.
#[repr(transparent)]
pub struct OwnedStr(Str);

impl OwnedStr {
    pub fn new(bytes: &[u8]) -> Self {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the server copies the bytes, and needs no context for that.
        Self(Str(unsafe {
            api!(RedisModule_CreateString(ptr::null_mut(), start, len))
        }))
    }

    /// An argument vector, for the `v` format of the server's variadic functions.
    pub(super) fn vector(args: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Self> {
        (args.into_iter().map(|arg| Self::new(arg.as_ref()))).collect()
    }

    /// Takes over a string that the server returned, unless it is null.
    ///
    /// # Safety
    /// The string is the caller's to free.
    pub(super) unsafe fn from_raw(string: *mut raw::RedisModuleString) -> Option<Self> {
        (!string.is_null()).then(|| Self(Str(string)))
    }
}

impl Deref for OwnedStr {
    type Target = Str;

    fn deref(&self) -> &Str {
        &self.0
    }
}

impl Drop for OwnedStr {
    fn drop(&mut self) {
        // SAFETY: this is the string's one owner, and no context tracks it.
        unsafe { api!(RedisModule_FreeString(ptr::null_mut(), self.0.0)) }
    }
}

/// One line of text for the server, with a space for whatever would end it early.
pub(super) fn line(text: impl fmt::Display) -> CString {
    CString::new(text.to_string().replace(['\0', '\r', '\n'], " ")).unwrap_or_default()
}
