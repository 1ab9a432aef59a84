//! Whether the caller's ACL lets a command reach a bucket, which is a key that it does not declare.
//!
//! It does if the user could run that same command on the bucket's name, or the hash command that
//! does the same to a bucket. So a user needs no hash commands to use a table, and gains through a
//! table no key that both would be refused on.

use super::Hashes;
use crate::error::{Error, Result, quoted};
use crate::host::{Access, Command, OwnedStr, Str, User};

pub(super) struct Permission {
    user: User,
    access: Access,
    command: OwnedStr,
    /// How many words a call of the command has at least.
    words: usize,
    /// Stands in for each argument after the key.
    filler: OwnedStr,
}

/// How much of a bucket a command reads.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    NamedFields,
    AllFields,
}

impl Permission {
    pub fn new(user: &[u8], command: &Command) -> Result<Self> {
        Ok(Self {
            user: User::named(user)?,
            access: command.access,
            command: OwnedStr::new(command.name.to_bytes()),
            words: command.arity().unsigned_abs() as usize,
            filler: OwnedStr::new(b"0"),
        })
    }

    /// The hash command that does the same, and how many words a call of it has.
    fn equivalent(&self, reach: Reach) -> (&'static [u8], usize) {
        match (self.access, reach) {
            (Access::NoKey | Access::Read, Reach::NamedFields) => (b"HGET", 3),
            (Access::NoKey | Access::Read, Reach::AllFields) => (b"HSCAN", 3),
            (Access::Store | Access::Update, _) => (b"HSET", 4),
            (Access::ReadAndStore, _) => (b"HINCRBY", 4),
            (Access::RemoveEntries, _) => (b"HDEL", 3),
            (Access::RemoveKey, _) => (b"DEL", 2),
        }
    }
}

impl Hashes<'_> {
    pub(super) fn check_permission(&self, bucket: &Str, reach: Reach) -> Result<()> {
        let Some(permission) = &self.permission else {
            return Ok(());
        };
        let may_run = |command: &Str, words: usize| {
            let mut call = vec![command, bucket];
            call.resize(words, &permission.filler);
            permission.user.may_run(self.ctx, &call)
        };
        let (equivalent, words) = permission.equivalent(reach);
        if may_run(&permission.command, permission.words)
            || may_run(&OwnedStr::new(equivalent), words)
        {
            return Ok(());
        }
        let message = format!(
            "this user has no permissions to access the table's buckets, the keys that start with {}",
            quoted(&self.buckets.prefix)
        );
        Err(Error::with_code("NOPERM", message))
    }
}
