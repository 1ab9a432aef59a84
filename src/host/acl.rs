//! ACL checks on keys that a command does not declare.

use std::ffi::c_int;
use std::ptr;
use std::sync::LazyLock;

use redis_module::raw;

use super::{Context, OK, OwnedStr, Str, valkey_function};
use crate::error::{Error, Result, quoted};

type CheckInDatabase = unsafe extern "C" fn(
    *mut raw::RedisModuleUser,
    *mut *mut raw::RedisModuleString,
    c_int,
    c_int,
    *mut c_int,
) -> c_int;

/// From Valkey 9.1 a selector can name databases, and only this check heeds that.
static CHECK_IN_DATABASE: LazyLock<Option<CheckInDatabase>> = LazyLock::new(|| {
    // SAFETY: the function has that signature.
    unsafe { valkey_function(c"ValkeyModule_ACLCheckPermissions") }
});

/// Whether the server lets modules check ACLs, as it does from Redis 7.0.
pub fn can_check_acls() -> bool {
    has!(RedisModule_ACLCheckCommandPermissions)
}

/// An ACL user. It must not be kept past the current callback, since users can be deleted.
pub struct User(*mut raw::RedisModuleUser);

impl Context {
    /// The name of the user whose ACL applies: `None` for a primary, the AOF or another module,
    /// and where the server offers no check.
    pub fn user_name(&self) -> Option<Vec<u8>> {
        if !can_check_acls() || self.is_replaying() {
            return None;
        }
        // SAFETY: the context is alive, and the name is ours. A script runs as its caller, but on
        // Valkey 9.1 its client can have another connection's id. Outside scripts the id must serve,
        // since asking for the current user crashes Redis 7.0 if the client has none.
        let name = unsafe {
            OwnedStr::from_raw(match self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA) {
                true => api!(RedisModule_GetCurrentUserName(self.0)),
                false => api!(RedisModule_GetClientUserNameById(self.0, self.client_id())),
            })
        };
        name.map(|name| name.bytes().to_vec())
    }
}

impl User {
    pub fn named(name: &[u8]) -> Result<Self> {
        let string = OwnedStr::new(name);
        // SAFETY: the name is alive.
        let user = unsafe { api!(RedisModule_GetModuleUserFromUserName(string.0)) };
        if user.is_null() {
            let message = format!("user {} has no ACL to check buckets against", quoted(name));
            return Err(Error::with_code("NOPERM", message));
        }
        Ok(Self(user))
    }

    /// Whether the user may run a command, given with its arguments, in the selected database.
    ///
    /// The command and its key are checked together. A check of the key alone would pass if any of
    /// the user's selectors matched it, even one that allows no such command.
    pub fn may_run(&self, ctx: &Context, command: &[&Str]) -> bool {
        let mut words: Vec<_> = command.iter().map(|word| word.0).collect();
        let (argv, argc) = (words.as_mut_ptr(), words.len() as c_int);
        // SAFETY: the user and the words are alive, and the reason for a refusal may be left out.
        let verdict = unsafe {
            match *CHECK_IN_DATABASE {
                Some(check) => check(self.0, argv, argc, ctx.db(), ptr::null_mut()),
                None => api!(RedisModule_ACLCheckCommandPermissions(self.0, argv, argc)),
            }
        };
        verdict == OK
    }
}

impl Drop for User {
    fn drop(&mut self) {
        // SAFETY: this frees our handle, not the server's user.
        unsafe { api!(RedisModule_FreeModuleUser(self.0)) }
    }
}
