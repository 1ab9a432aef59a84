//! Keeping `WAIT` truthful on Redis 6.2, after a `DROP` whose client was blocked.
//!
//! `WAIT` counts the replicas that have passed the point at which the client's last command
//! returned. Later servers move that point on when they unblock a client, but 6.2 leaves it at the
//! start of the `DROP`. So there the reply is held back while any replica is past the start and short
//! of the end, which is just when `WAIT` would count it wrongly.

use std::time::{Duration, Instant};

use crate::host::{self, Call, Context};

/// A working replica reports its offset once a second. One that has not reached even the start after
/// this long has stalled, and `WAIT` will not count it.
const SILENCE: Duration = Duration::from_secs(2);

/// The part of the replication stream that a `DROP` wrote.
pub struct Stretch {
    start: u64,
    /// Its last offset, and when that was written.
    end: Option<(u64, Instant)>,
}

impl Stretch {
    /// Begins one, if the server needs it. The call must be about to block its client.
    pub fn begin(call: &Call) -> Option<Self> {
        if host::unblocking_advances_wait() {
            return None;
        }
        let (start, _) = offsets(call.ctx);
        // Makes sure that the client's own point is past `start`, at which a stalled replica may be.
        call.ctx.replicate(c"EXISTS", call.key(), [b""; 0]);
        Some(Self { start, end: None })
    }

    /// Whether the client may have its reply. The first call ends the stretch.
    pub fn is_settled(&mut self, ctx: &Context) -> bool {
        let (written, replicas) = offsets(ctx);
        let (end, ended) = *self.end.get_or_insert((written, Instant::now()));
        let is_stalled = |offset| offset <= self.start && ended.elapsed() > SILENCE;
        replicas
            .into_iter()
            .all(|offset| offset >= end || is_stalled(offset))
    }
}

/// The primary's offset in the replication stream, and the one that each online replica reported.
fn offsets(ctx: &Context) -> (u64, Vec<u64>) {
    let reply = ctx.call(c"INFO", ["replication"]);
    let info = reply.as_ref().map_or(Default::default(), |reply| {
        String::from_utf8_lossy(reply.bytes())
    });
    let number_after = |text: &str, name| {
        text.split_once(name)?
            .1
            .split([',', '\r'])
            .next()?
            .parse()
            .ok()
    };
    let replicas = (info.lines().filter(|line| line.contains(",state=online,")))
        .filter_map(|line| number_after(line, ",offset="));
    (
        number_after(&info, "master_repl_offset:").unwrap_or(0),
        replicas.collect(),
    )
}
