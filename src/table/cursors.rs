//! The snapshots that cursors read, so that all of a scan's pages show one state of a table.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::View;
use super::schedule::Location;
use super::snapshot::{self, Holder, Snapshot};
use crate::cursor::SnapshotId;
use crate::discard::discard;
use crate::error::{Error, Result};
use crate::host::{self, Context};

/// Room for eight tables of the most shards. Past that, the longest idle cursor goes.
pub const MAX_CURSORS: usize = 32_768;
const IDLE_LIMIT_MS: u64 = 5 * 60 * 1000;
const CHECK_PAUSE: Duration = Duration::from_millis(100);
/// So little is left alone even on a full server, and writes look at the memory each time that they
/// have pinned this much more.
const TRIFLE_BYTES: u64 = 64 << 10;
/// Snapshots go this long before `maxmemory`, since the server refuses a write, or evicts keys for
/// it, before the module hears of it.
const MARGIN_BYTES: u64 = 1 << 20;

struct Open {
    snapshot: Arc<Snapshot>,
    /// The only key with which the cursor works, so that ACLs on keys cover it.
    location: Location,
    /// Its key in [`Cursors::by_use`].
    last_use: (u64, u64),
}

struct Cursors {
    open: BTreeMap<SnapshotId, Open>,
    /// By the time and the number of each one's last use.
    by_use: BTreeMap<(u64, u64), SnapshotId>,
    uses: u64,
}

thread_local! {
    static HAS_TIMER: Cell<bool> = const { Cell::new(false) };
}

/// A worker releases the cursor whose last page it wrote.
fn cursors() -> MutexGuard<'static, Cursors> {
    static CURSORS: Mutex<Cursors> = Mutex::new(Cursors {
        open: BTreeMap::new(),
        by_use: BTreeMap::new(),
        uses: 0,
    });
    CURSORS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cursors {
    fn put(&mut self, id: SnapshotId, snapshot: Arc<Snapshot>, location: Location) {
        self.uses += 1;
        let last_use = (host::now(), self.uses);
        self.by_use.insert(last_use, id);
        let open = Open {
            snapshot,
            location,
            last_use,
        };
        if let Some(earlier) = self.open.insert(id, open) {
            self.by_use.remove(&earlier.last_use);
        }
    }

    fn release(&mut self, id: SnapshotId) {
        if let Some(open) = self.open.remove(&id) {
            self.by_use.remove(&open.last_use);
            let_go(open.snapshot);
        }
    }

    /// The cursor that has been idle longest, and since when.
    fn idlest(&self) -> Option<(u64, SnapshotId)> {
        let (&(since, _), &id) = self.by_use.first_key_value()?;
        Some((since, id))
    }
}

fn let_go(snapshot: Arc<Snapshot>) {
    if let Some(snapshot) = Arc::into_inner(snapshot) {
        let bytes = snapshot.pinned_bytes();
        discard(snapshot, bytes);
    }
}

/// Takes a snapshot of the table in the key `name`.
pub fn open(ctx: &Context, name: &[u8], view: View) -> SnapshotId {
    let (id, mut cursors) = (host::random_hex(), cursors());
    if let Some((_, idlest)) = cursors
        .idlest()
        .filter(|_| cursors.open.len() >= MAX_CURSORS)
    {
        cursors.release(idlest);
    }
    let snapshot = Arc::new(Snapshot::held_by(Holder::Cursor, view));
    cursors.put(id, snapshot, (ctx.db(), name.into()));
    if !HAS_TIMER.replace(true) {
        ctx.run_after(CHECK_PAUSE, take_turn);
    }
    id
}

/// Whether a cursor of this key has this snapshot.
pub fn is_open(ctx: &Context, name: &[u8], id: SnapshotId) -> bool {
    let is_here = |Open { location, .. }: &Open| location.0 == ctx.db() && location.1 == name;
    cursors().open.get(&id).is_some_and(is_here)
}

/// Lends `body` a cursor's snapshot.
pub fn read<T>(
    ctx: &Context,
    name: &[u8],
    id: SnapshotId,
    body: impl FnOnce(View) -> Result<T>,
) -> Result<T> {
    let snapshot = is_open(ctx, name, id).then(|| {
        let mut cursors = cursors();
        let snapshot = Arc::clone(&cursors.open.get(&id)?.snapshot);
        cursors.put(id, Arc::clone(&snapshot), (ctx.db(), name.into()));
        Some(snapshot)
    });
    let snapshot = snapshot.flatten().ok_or_else(|| {
        let message = "this key has no snapshot for that cursor: it was read to its end, was idle \
                       for five minutes, gave way to maxmemory or is on another server; start \
                       again with 0";
        Error::with_code("STALECURSOR", message)
    })?;
    let outcome = body(snapshot.view());
    let_go(snapshot);
    outcome
}

pub fn release(id: SnapshotId) {
    cursors().release(id);
}

pub fn len() -> u64 {
    cursors().open.len() as u64
}

fn take_turn(ctx: &Context) -> Option<Duration> {
    let mut cursors = cursors();
    while let Some((since, id)) = cursors.idlest()
        && host::now().saturating_sub(since) > IDLE_LIMIT_MS
    {
        cursors.release(id);
    }
    HAS_TIMER.set(!cursors.open.is_empty());
    drop(cursors);
    make_room(ctx);
    HAS_TIMER.get().then_some(CHECK_PAUSE)
}

/// To be called after a write, which may have left old blocks to a snapshot.
#[inline]
pub fn after_write(ctx: &Context) {
    if snapshot::has_newly_pinned(TRIFLE_BYTES) {
        make_room(ctx);
    }
}

/// Releases the snapshots that pin most, until the server is clear of `maxmemory`.
#[cold]
fn make_room(ctx: &Context) {
    let pinned = snapshot::pinned_by(Holder::Cursor).total();
    let Some(headroom) = (pinned > TRIFLE_BYTES)
        .then(|| host::memory::headroom(ctx))
        .flatten()
    else {
        return;
    };
    let mut lacking = pinned.min(MARGIN_BYTES) as i64 - headroom;
    if lacking <= 0 {
        return;
    }
    let mut cursors = cursors();
    let pins = (cursors.open.iter()).map(|(&id, open)| (open.snapshot.pinned_bytes(), id));
    let mut pins: Vec<_> = pins.filter(|&(bytes, _)| bytes > 0).collect();
    pins.sort_unstable();
    while let Some((bytes, id)) = pins.pop().filter(|_| lacking > 0) {
        cursors.release(id);
        lacking -= bytes as i64;
    }
}
