//! What the server knows of the calling client, and how long a reply it would let it have.
//!
//! All of it comes from `CLIENT LIST`. The API's own question crashes Valkey 9 if the caller is another
//! module, whose client has no connection. Nor can an id tell such a client apart: the server keeps
//! those in a pool, where each has the id of the last connection that it stood in for.

use redis_module::raw;

use super::{Call, Context, memory};
use crate::error::Result;

/// The server counts against its limits only what does not fit in a client's own buffer.
const OWN_BUFFER_BYTES: usize = 32 << 10;
/// The server takes a smaller `maxmemory-clients` for this.
const LEAST_FOR_CLIENTS: usize = 128 << 10;

const TRACKING: char = 't';
const SUBSCRIBED: char = 'P';
const BLOCKED: char = 'b';
const NO_EVICT: char = 'e';

/// A connection's line of `CLIENT LIST`, such as `id=7 ... flags=N ... cmd=get`. Empty if there is none.
struct Listing(String);

impl Listing {
    fn field(&self, name: &str) -> &str {
        (self.0.split_ascii_whitespace())
            .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
            .unwrap_or_default()
    }

    fn has_flag(&self, flag: char) -> bool {
        self.field("flags").contains(flag)
    }

    /// Whether this connection is the one that is running the call, and does not just share its id.
    fn is_running(&self, call: &Call) -> bool {
        let name = call.command.name.to_bytes();
        let arguments: usize = call.args.iter().map(|arg| arg.bytes().len()).sum();
        // Redis 8 counts the arguments of the commands behind this one too.
        let held: usize = self.field("argv-mem").parse().unwrap_or(0);
        self.field("cmd").as_bytes() == name
            && held >= name.len() + arguments
            && !self.has_flag(BLOCKED)
    }
}

impl Context {
    pub(super) fn client_id(&self) -> u64 {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_GetClientId(self.0)) }
    }

    fn listing(&self) -> Result<Listing> {
        let reply = self.ask(c"CLIENT", ["LIST", "ID", &self.client_id().to_string()])?;
        Ok(Listing(String::from_utf8_lossy(reply.bytes()).into()))
    }

    fn client_may_be(&self, flag: char) -> bool {
        self.listing().map_or(true, |client| client.has_flag(flag))
    }

    /// Whether the calling client may have `CLIENT TRACKING` on.
    pub fn client_caches_replies(&self) -> bool {
        self.client_may_be(TRACKING)
    }

    /// Whether it may have subscribed to a channel, after which RESP3 still lets it run any command.
    pub(super) fn client_is_subscribed(&self) -> bool {
        self.client_may_be(SUBSCRIBED)
    }

    /// `maxmemory-clients`, in bytes.
    fn limit_for_all_clients(&self) -> Result<Option<usize>> {
        let setting = self.server_setting("maxmemory-clients")?;
        let limit = match setting.strip_suffix('%') {
            Some(percent) => (limit_of(percent).zip(memory::limit(self)))
                .map(|(percent, memory)| memory as usize / 100 * percent),
            None => limit_of(&setting),
        };
        Ok(limit.map(|limit| limit.max(LEAST_FOR_CLIENTS)))
    }
}

impl Call<'_> {
    /// The length of a reply past which the server would disconnect the calling client, by
    /// `client-output-buffer-limit` or `maxmemory-clients`; `usize::MAX` if it never would.
    ///
    /// This fails if `CONFIG` has been renamed.
    pub fn reply_limit(&self) -> Result<usize> {
        // The setting reads `normal <hard limit> <soft limit> <seconds> slave ...`.
        let classes = self.ctx.server_setting("client-output-buffer-limit")?;
        let own = classes.split(' ').nth(1).and_then(limit_of);
        let shared = self.ctx.limit_for_all_clients()?;
        if own.or(shared).is_none() {
            return Ok(usize::MAX);
        }
        let client = self.ctx.listing()?;
        let shared = shared.filter(|_| !client.has_flag(NO_EVICT));
        Ok(match own.into_iter().chain(shared).min() {
            Some(limit) if client.is_running(self) => limit.saturating_add(OWN_BUFFER_BYTES),
            _ => usize::MAX,
        })
    }
}

/// In the server's settings, 0 stands for no limit.
fn limit_of(text: &str) -> Option<usize> {
    text.parse().ok().filter(|&limit| limit > 0)
}
