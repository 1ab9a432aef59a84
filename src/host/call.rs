//! Running the server's own commands. They bypass ACLs, so callers check those first.

use std::ffi::CStr;
use std::{fmt, io, slice};

use redis_module::raw;

use super::key::assert_nothing_is_lent;
use super::{Context, OwnedStr};
use crate::error::{Error, Result};

/// A reply, or an element of one, which lives as long as the whole.
type Part = *mut raw::RedisModuleCallReply;

/// A command's reply.
pub struct CallReply(Part);

impl Context {
    /// Runs a command on this server alone.
    pub fn call(
        &self,
        command: &CStr,
        args: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<CallReply> {
        self.call_strings(command, &OwnedStr::vector(args))
    }

    /// The same, for arguments that are already the server's strings.
    pub fn call_strings(&self, command: &CStr, args: &[OwnedStr]) -> Result<CallReply> {
        assert_nothing_is_lent();
        self.call_with(command, c"v", args)
    }

    /// Runs a command that opens no key, as is safe even while a value is lent.
    pub(super) fn ask<const N: usize>(&self, command: &CStr, args: [&str; N]) -> Result<CallReply> {
        self.call_with(command, c"v", &OwnedStr::vector(args))
    }

    /// Runs a command, and sends it to replicas and the AOF.
    pub fn call_replicated(
        &self,
        command: &CStr,
        args: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<CallReply> {
        assert_nothing_is_lent();
        self.call_with(command, c"!v", &OwnedStr::vector(args))
    }

    /// Whether the server has a command, which must be one that takes arguments.
    pub fn has_command(&self, command: &CStr) -> bool {
        // SAFETY: the empty format takes no argument. The server refuses the call, so there is no
        // reply to free, and `errno` says why.
        unsafe { api!(RedisModule_Call(self.0, command.as_ptr(), c"".as_ptr())) };
        io::Error::last_os_error().kind() != io::ErrorKind::NotFound
    }

    fn call_with(&self, command: &CStr, format: &CStr, args: &[OwnedStr]) -> Result<CallReply> {
        let failed = |cause: &dyn fmt::Display| {
            Error::new(format_args!("the server's {command:?} failed: {cause}"))
        };
        let (name, format) = (command.as_ptr(), format.as_ptr());
        // SAFETY: the arguments match the format, and the server retains what it keeps.
        let reply = unsafe {
            api!(RedisModule_Call(
                self.0,
                name,
                format,
                args.as_ptr(),
                args.len()
            ))
        };
        if reply.is_null() {
            return Err(failed(&io::Error::last_os_error()));
        }
        let reply = CallReply(reply);
        // SAFETY: the reply is alive.
        if unsafe { api!(RedisModule_CallReplyType(reply.0)) } as isize
            == raw::REDISMODULE_REPLY_ERROR
        {
            return Err(failed(&reply.bytes_of(reply.0).escape_ascii()));
        }
        Ok(reply)
    }
}

impl CallReply {
    pub fn integer(&self) -> i64 {
        // SAFETY: the reply is alive.
        unsafe { api!(RedisModule_CallReplyInteger(self.0)) }
    }

    /// The text of a reply that is a string.
    pub fn bytes(&self) -> &[u8] {
        self.bytes_of(self.0)
    }

    /// The integers of an array.
    pub fn integers(&self) -> impl Iterator<Item = i64> {
        // SAFETY: each part belongs to this reply, which is alive.
        (self.elements(self.0)).map(|part| unsafe { api!(RedisModule_CallReplyInteger(part)) })
    }

    /// The strings of an array.
    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.elements(self.0).map(|part| self.bytes_of(part))
    }

    /// The cursor and the strings of a `SCAN` or `HSCAN` reply.
    pub fn page(&self) -> (u64, Vec<&[u8]>) {
        let mut parts = self.elements(self.0);
        let cursor =
            (parts.next()).and_then(|part| str::from_utf8(self.bytes_of(part)).ok()?.parse().ok());
        let items = parts.flat_map(|part| self.elements(part));
        (
            cursor.unwrap_or(0),
            items.map(|item| self.bytes_of(item)).collect(),
        )
    }

    fn elements(&self, part: Part) -> impl Iterator<Item = Part> {
        // SAFETY: `part` belongs to this reply, which is alive.
        let len = unsafe { api!(RedisModule_CallReplyLength(part)) };
        // SAFETY: the same. The result is null if `part` is no array.
        let element = move |index| unsafe { api!(RedisModule_CallReplyArrayElement(part, index)) };
        (0..len)
            .map(element)
            .take_while(|element| !element.is_null())
    }

    fn bytes_of(&self, part: Part) -> &[u8] {
        let mut len = 0;
        // SAFETY: `part` belongs to this reply, whose text lives as long as it does.
        unsafe {
            let start = api!(RedisModule_CallReplyStringPtr(part, &mut len));
            if start.is_null() {
                &[]
            } else {
                slice::from_raw_parts(start.cast(), len)
            }
        }
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        // SAFETY: the reply is alive, and is not used again.
        unsafe { api!(RedisModule_FreeCallReply(self.0)) }
    }
}
