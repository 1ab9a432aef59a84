//! The `HASHES` layout: the md5-bucket recipe, run inside the server.
//!
//! ```text
//! HSET <prefix><bucket id of the field> <gram, or its decimal id> <value as text>
//! ```
//!
//! The buckets are keys that no command declares, so this layout checks ACLs itself and is refused
//! in a cluster. Other clients may write the buckets, so nothing in them is trusted.

mod batch;
mod walk;

use std::sync::{Arc, OnceLock};

use ngram_store::ids::Bits;
use ngram_store::{Schema, Value, ValueKind};

use crate::background::reclaim;
use crate::error::{Error, Result, quoted};
use crate::host::{self, Access, Call, Context, Key, Str, User};
use crate::table::Scope;

pub use walk::Walk;

const DEFAULT_CAPACITY: u64 = 10_000_000;
const MAX_PREFIX_BYTES: usize = 1024;

/// An owned prefix is `<start of the table's name>:ngram-<random digits>:`. The name lets an ACL
/// pattern such as `~app:*` cover a table and its buckets alike.
const OWNED_NAME_BYTES: usize = 64;
const OWNED_MARK: &[u8] = b":ngram-";
const OWNED_DIGITS: usize = 16;

/// Where a table's buckets are. This is all that its own key holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Buckets {
    pub schema: Schema,
    pub bits: Bits,
    pub prefix: Arc<[u8]>,
    /// Whether the prefix was made for this table, so that every key under it is the table's.
    pub owned: bool,
}

impl Buckets {
    pub fn default_bits() -> Bits {
        Bits::for_capacity(DEFAULT_CAPACITY)
    }

    /// Buckets under a new, unique prefix.
    pub fn owned(schema: Schema, bits: Bits, table_name: &[u8]) -> Self {
        let start = &table_name[..table_name.len().min(OWNED_NAME_BYTES)];
        // Clients that decode replies must be able to read the prefix in NGRAM.INFO.
        let start = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let prefix = [
            start.as_bytes(),
            OWNED_MARK,
            &host::random_hex::<OWNED_DIGITS>(),
            b":",
        ];
        Self {
            schema,
            bits,
            prefix: prefix.concat().into(),
            owned: true,
        }
    }

    /// Borrowed buckets, or owned ones that a primary or a file names.
    pub fn with_prefix(schema: Schema, bits: Bits, prefix: &[u8], owned: bool) -> Result<Self> {
        if prefix.len() > MAX_PREFIX_BYTES {
            return Err(Error::new(format_args!(
                "PREFIX is {} bytes long; the limit is {MAX_PREFIX_BYTES}",
                prefix.len()
            )));
        }
        let before_digits = &prefix[..prefix.len().saturating_sub(OWNED_DIGITS + 1)];
        if owned && !before_digits.ends_with(OWNED_MARK) {
            return Err(Error::new(
                "a table can own buckets only under a prefix that ngram made",
            ));
        }
        Ok(Self {
            schema,
            bits,
            prefix: prefix.into(),
            owned,
        })
    }

    pub fn scope(&self) -> Scope {
        Scope {
            schema: self.schema,
            shard: None,
        }
    }

    /// Refuses buckets that this server cannot serve safely.
    pub fn check_usable(&self, ctx: &Context) -> Result<()> {
        if ctx.is_cluster() && !ctx.is_replaying() {
            return Err(Error::new(
                "LAYOUT HASHES cannot work in cluster mode, since its buckets lie in other slots; use LAYOUT PACKED",
            ));
        }
        if !self.owned && !host::can_check_acls() && !ctx.is_replaying() {
            return Err(Error::new(
                "PREFIX needs Redis 7.0 or later, where a module can check ACLs; leave it out, and the table owns its buckets",
            ));
        }
        Ok(())
    }

    fn name(&self, id: &[u8]) -> Vec<u8> {
        [&self.prefix, id].concat()
    }
}

/// A table's buckets, open on behalf of one user for one callback.
pub struct Hashes<'a> {
    ctx: &'a Context,
    buckets: Buckets,
    user: Option<User>,
    access: Access,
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
    /// `user` is the name of the user whose ACL applies, if any does.
    pub fn new(
        ctx: &'a Context,
        buckets: &Buckets,
        user: Option<&[u8]>,
        access: Access,
    ) -> Result<Self> {
        Ok(Self {
            ctx,
            buckets: buckets.clone(),
            user: user.map(User::named).transpose()?,
            access,
        })
    }

    pub fn open(call: &Call<'a>, buckets: &Buckets) -> Result<Self> {
        buckets.check_usable(call.ctx)?;
        Self::new(
            call.ctx,
            buckets,
            call.ctx.user_name().as_deref(),
            call.command.access,
        )
    }

    pub fn open_to_write(call: &Call<'a>, buckets: &Buckets) -> Result<Self> {
        // What is written behind the sweep would be left there with no table.
        if reclaim::is_removing(call.ctx.db(), buckets) && !call.ctx.is_replaying() {
            return Err(Error::new(
                "the table's buckets are being dropped; write again once that is done",
            ));
        }
        Self::open(call, buckets)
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

    fn check_permission(&self, name: &Str) -> Result<()> {
        if self
            .user
            .as_ref()
            .is_some_and(|user| !user.may(self.access, name))
        {
            let prefix = quoted(&self.buckets.prefix);
            let message = format_args!(
                "this user has no permissions to access the table's buckets, the keys that start with {prefix}"
            );
            return Err(Error::with_code("NOPERM", message));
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
