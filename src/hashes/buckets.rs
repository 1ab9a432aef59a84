//! Where a `HASHES` table's buckets are, and how they are named.

use std::sync::Arc;

use ngram_store::Schema;
use ngram_store::ids::Bits;

use crate::error::{Error, Result};
use crate::host::{self, Context};

const DEFAULT_CAPACITY: u64 = 10_000_000;
const MAX_PREFIX_BYTES: usize = 1024;
/// The length of a bucket id at `BITS 64`.
pub(super) const MAX_ID_BYTES: usize = 10;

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
        if owned && !is_owned_prefix(prefix) {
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

    /// Refuses a client's `RESTORE` where ACLs cannot be checked, since its payload can name anyone's
    /// buckets. The server does not say who sent a payload, so this goes by whether a client could have.
    pub fn check_loadable(ctx: &Context) -> Result<()> {
        if !host::can_check_acls() && !ctx.is_replaying() && !ctx.is_read_only() {
            return Err(Error::new(
                "RESTORE of a HASHES table needs Redis 7.0 or later, where a module can check ACLs; \
                 copy its entries with `ngram export` and `ngram load`",
            ));
        }
        Ok(())
    }

    pub(super) fn name(&self, id: &[u8]) -> Vec<u8> {
        [&self.prefix, id].concat()
    }

    /// How long the name of each bucket is.
    pub(super) fn name_len(&self) -> usize {
        self.prefix.len() + self.bits.id_len()
    }
}

fn is_owned_prefix(prefix: &[u8]) -> bool {
    let parts = (prefix.strip_suffix(b":")).and_then(<[u8]>::split_last_chunk::<OWNED_DIGITS>);
    parts.is_some_and(|(start, digits)| {
        start.ends_with(OWNED_MARK) && digits.iter().all(u8::is_ascii_hexdigit)
    })
}

/// The prefix and the id in a key's name, if it looks like that of an owned bucket.
pub(super) fn split_owned_name(name: &[u8]) -> Option<(&[u8], &[u8])> {
    (1..=MAX_ID_BYTES.min(name.len()))
        .map(|id_len| name.split_at(name.len() - id_len))
        .find(|(prefix, _)| is_owned_prefix(prefix))
}
