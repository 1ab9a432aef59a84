//! ACL checks on keys that a command does not declare.

use std::ffi::c_int;

use redis_module::raw;

use super::{Access, Context, OK, OwnedStr, Str};
use crate::error::{Error, Result, quoted};

/// Whether the server lets modules check ACLs, as it does from Redis 7.0.
pub fn can_check_acls() -> bool {
    has!(RedisModule_ACLCheckKeyPermissions)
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
        // SAFETY: the context is alive, and the names are ours. Asking for the current user crashes
        // Redis 7.0 if the client has none, so that is kept for scripts, which run as their caller.
        let name = unsafe {
            let id = api!(RedisModule_GetClientId(self.0));
            let mut name = api!(RedisModule_GetClientUserNameById(self.0, id));
            if name.is_null() && self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA) {
                name = api!(RedisModule_GetCurrentUserName(self.0));
            }
            OwnedStr::from_raw(name)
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
            let message = format_args!("user {} has no ACL to check buckets against", quoted(name));
            return Err(Error::with_code("NOPERM", message));
        }
        Ok(Self(user))
    }

    pub fn may(&self, access: Access, key: &Str) -> bool {
        const MODES: u32 =
            raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_RM;
        let operations = (access.key_flags() & !MODES) as c_int;
        // SAFETY: the user and the key's name are alive.
        unsafe {
            api!(RedisModule_ACLCheckKeyPermissions(
                self.0, key.0, operations
            )) == OK
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        // SAFETY: this frees our handle, not the server's user.
        unsafe { api!(RedisModule_FreeModuleUser(self.0)) }
    }
}
