//! The `HASHES` layout: the md5-bucket recipe, run inside the server.
//!
//! ```text
//! HSET <prefix><bucket id of the field> <gram, or its decimal id> <value as text>
//! ```
//!
//! The buckets are keys that no command declares, so this layout checks ACLs itself and is refused
//! in a cluster. Other clients may write the buckets, so nothing in them is trusted.

mod batch;
mod buckets;
mod claim;
mod permission;
pub mod roster;
mod walk;

use std::sync::OnceLock;

use ngram_store::{Value, ValueKind};

use crate::error::{Error, Result, quoted};
use crate::host::{Call, Command, Context, Key};

pub use buckets::Buckets;
pub use claim::{Claim, DropMark, LiveClaim, Origin};
use permission::Permission;
pub use walk::Walk;

/// A table's buckets, open on behalf of one user for one callback.
pub struct Hashes<'a> {
    ctx: &'a Context,
    buckets: Buckets,
    /// `None` where no ACL applies.
    permission: Option<Permission>,
}

/// A field that is present.
pub struct Field {
    text: Vec<u8>,
    deadline: Option<u64>,
}

impl Field {
    pub fn value(&self, kind: ValueKind, gram: &[u8]) -> Result<Value<'_>> {
        // The text stays out of the message: the caller may be allowed only to write.
        let refuse = |cause| {
            Error::new(format_args!(
                "{cause}; another client stored it for {}",
                quoted(gram)
            ))
        };
        kind.parse(&self.text).map_err(refuse)
    }
}

impl<'a> Hashes<'a> {
    /// `caller` is the name of the user whose ACL applies, if any does, and the command that it ran.
    pub fn new(
        ctx: &'a Context,
        buckets: Buckets,
        caller: Option<(&[u8], &Command)>,
    ) -> Result<Self> {
        let permission = caller.map(|(user, command)| Permission::new(user, command));
        Ok(Self {
            ctx,
            buckets,
            permission: permission.transpose()?,
        })
    }

    pub fn open(call: &Call<'a>, buckets: Buckets) -> Result<Self> {
        buckets.check_usable(call.ctx)?;
        let user = call.ctx.user_name();
        Self::new(
            call.ctx,
            buckets,
            user.as_deref().map(|user| (user, call.command)),
        )
    }

    pub fn open_to_write(call: &Call<'a>, claim: &Claim) -> Result<Self> {
        if claim.is_being_dropped() && !call.ctx.is_replaying() {
            claim.check_not_being_dropped()?;
        }
        Self::open(call, claim.buckets.clone())
    }

    fn has_field_ttls(&self) -> bool {
        static SUPPORTED: OnceLock<bool> = OnceLock::new();
        *SUPPORTED.get_or_init(|| self.ctx.has_command(c"HPEXPIREAT"))
    }

    pub fn require_field_ttls(&self) -> Result<()> {
        if !self.has_field_ttls() {
            return Err(Error::new(
                "a TTL in a HASHES table needs hash field expiry (Redis 7.4 or Valkey 9); a PACKED table has TTLs on every server",
            ));
        }
        Ok(())
    }

    fn may_have_deadlines(&self, bucket: &Key) -> bool {
        self.has_field_ttls() && bucket.has_field_ttl() != Some(false)
    }

    /// The deadline of each of a bucket's fields. The server must have field TTLs.
    fn deadlines(&self, name: &[u8], fields: &[&[u8]]) -> Result<Vec<Option<u64>>> {
        if fields.is_empty() {
            return Ok(Vec::new());
        }
        let count = fields.len().to_string();
        let head = [name, b"FIELDS", count.as_bytes()];
        let reply = self.ctx.call(c"HPEXPIRETIME", head.iter().chain(fields))?;
        Ok(reply.integers().map(|time| time.try_into().ok()).collect())
    }
}
