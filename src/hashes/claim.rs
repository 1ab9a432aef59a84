//! Which tables in memory lay claim to which buckets.
//!
//! Several tables can name the same buckets: one that borrows another's prefix, or a `DUMP` restored
//! beside its original. Removing one must leave the others' entries alone. The server does not tell
//! a table where it is, or even that it is no longer in any key, so the register here can only say
//! that another table *may* share the buckets. Whoever removes them then searches the database.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Buckets;
use super::buckets::MAX_ID_BYTES;
use super::roster::Roster;
use crate::error::{Error, Result};
use crate::host::Context;

/// One table's claim to its buckets. A copy outlives the table, for as long as their removal takes.
#[derive(Clone)]
pub struct Claim {
    pub buckets: Buckets,
    /// No two tables have the same.
    id: u64,
    /// The buckets that exist, if they are owned.
    pub roster: Option<Arc<Roster>>,
}

/// The claim inside a table, which is in the register until the table is freed.
pub struct LiveClaim(Claim);

/// While this exists, its table is being dropped.
pub struct DropMark(Claim);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The table is new, and so is its prefix if it owns one.
    Created,
    /// The table was read from a file or a payload, and may have any number of buckets already.
    Loaded,
}

struct Register {
    /// By prefix and id.
    tables: BTreeMap<(Arc<[u8]>, u64), Registered>,
    /// Goes up whenever a table appears or leaves a key.
    clock: u64,
}

struct Registered {
    name_len: usize,
    last_moved: u64,
    drop_marks: usize,
}

/// Tables are freed on other threads too. The lock is never held across a call to the server.
fn register() -> MutexGuard<'static, Register> {
    static REGISTER: Mutex<Register> = Mutex::new(Register {
        tables: BTreeMap::new(),
        clock: 0,
    });
    REGISTER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LiveClaim {
    pub fn new(ctx: &Context, buckets: Buckets, origin: Origin) -> Self {
        let roster = buckets.owned.then(|| {
            ctx.watch_lapses();
            ctx.watch_hashes();
            Roster::of(&buckets.prefix)
        });
        if let Some(roster) = roster.as_ref().filter(|_| origin == Origin::Loaded) {
            roster.give_up();
        }
        let mut register = register();
        register.clock += 1;
        let id = register.clock;
        let registered = Registered {
            name_len: buckets.name_len(),
            last_moved: id,
            drop_marks: 0,
        };
        let claim = Claim {
            buckets,
            id,
            roster,
        };
        register.tables.insert(claim.key(), registered);
        Self(claim)
    }

    /// The table is leaving its key, perhaps for one that a search has already passed.
    pub fn note_move(&self) {
        let mut register = register();
        register.clock += 1;
        let now = register.clock;
        (register.tables.entry(self.key())).and_modify(|table| table.last_moved = now);
    }
}

impl Deref for LiveClaim {
    type Target = Claim;

    fn deref(&self) -> &Claim {
        &self.0
    }
}

impl Drop for LiveClaim {
    fn drop(&mut self) {
        register().tables.remove(&self.key());
    }
}

impl Claim {
    fn key(&self) -> (Arc<[u8]>, u64) {
        (self.buckets.prefix.clone(), self.id)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id
    }

    /// Whether the table has not been freed.
    pub fn is_live(&self) -> bool {
        register().tables.contains_key(&self.key())
    }

    /// Whether `other` is another table, and a key's name can be that of a bucket of both.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.buckets.prefix, &other.buckets.prefix);
        !self.is(other)
            && self.buckets.name_len() == other.buckets.name_len()
            && (ours.starts_with(theirs) || theirs.starts_with(ours))
    }

    /// When a table that may share these buckets last appeared or moved; `None` if there is none.
    /// A search that found none in a database holds for as long as this does not go up.
    pub fn sharers_last_moved(&self) -> Option<u64> {
        let (register, prefix) = (register(), &self.buckets.prefix);
        let from = |start: &[u8]| register.tables.range((Arc::from(start), 0)..);
        let shorter = (prefix.len().saturating_sub(MAX_ID_BYTES)..prefix.len()).flat_map(|len| {
            from(&prefix[..len]).take_while(move |((other, _), _)| **other == prefix[..len])
        });
        let same_or_longer = from(prefix).take_while(|((other, _), _)| other.starts_with(prefix));
        (shorter.chain(same_or_longer))
            .filter(|((_, id), table)| *id != self.id && table.name_len == self.buckets.name_len())
            .map(|(_, table)| table.last_moved)
            .max()
    }

    pub fn mark_for_drop(&self) -> DropMark {
        (register().tables.entry(self.key())).and_modify(|table| table.drop_marks += 1);
        DropMark(self.clone())
    }

    /// What is written behind a removal would be left there with no table.
    pub fn check_not_being_dropped(&self) -> Result<()> {
        if self.is_being_dropped() {
            return Err(Error::new(
                "the table's buckets are being dropped; write again once that is done",
            ));
        }
        Ok(())
    }

    pub fn is_being_dropped(&self) -> bool {
        (register().tables.get(&self.key())).is_some_and(|table| table.drop_marks > 0)
    }
}

impl Drop for DropMark {
    fn drop(&mut self) {
        (register().tables.entry(self.0.key())).and_modify(|table| table.drop_marks -= 1);
    }
}
