//! What few tables have, and so is kept out of the many that do not.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use ngram_store::{Merge, PackedTable};

use super::Shard;
use super::history::History;
use super::running::Running;
use super::shard_keys::Listing;
use crate::error::{Error, Result};
use crate::host;

#[derive(Default)]
pub struct Extras {
    pub shard: Option<(Shard, Listing)>,
    pub role: Role,
    /// Set while a model has only some of its chunks.
    pub copying: Option<Copying>,
    pub history: History,
    pub job: Option<Box<Running>>,
    pub watch: Watch,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Live,
    /// It is being filled, to replace another table or be added to one. Its entries do not expire,
    /// so that their number shows whether all have come.
    Staged,
    /// Another table has replaced it, and it waits for its shards or buckets to be dropped.
    Retired,
}

/// How far a model is from whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Copying {
    /// See [`PackedTable::imbalance_from`]. It is 0 once the model is whole.
    pub imbalance: u64,
    /// How its chunks have been loaded. Only more of the same can make it whole.
    pub merge: Merge,
}

impl Copying {
    pub fn unless_whole(self) -> Option<Self> {
        (self.imbalance != 0).then_some(self)
    }
}

/// The grams that have been written since someone last took them.
pub type Written = Arc<Mutex<Vec<Vec<u8>>>>;

/// Who needs to know of writes to a table. None of this is saved or replicated: after a restart or a
/// failover no stamp matches, which is the safe answer.
#[derive(Default)]
pub struct Watch {
    /// Names the table's present state. It is made up when asked for, and forgotten at a write.
    stamp: Option<[u8; 16]>,
    /// Writes are refused until then.
    pub held_until: u64,
    /// Belongs to a request that is checking the table for overflow.
    pub written: Weak<Mutex<Vec<Vec<u8>>>>,
}

impl Watch {
    pub fn stamp(&mut self) -> [u8; 16] {
        *self.stamp.get_or_insert_with(host::random_hex)
    }

    pub fn note_change(&mut self) {
        self.stamp = None;
    }

    pub fn has_stamp(&self, stamp: &[u8]) -> bool {
        self.stamp.is_some_and(|own| own == stamp)
    }
}

impl Extras {
    pub fn is_unused(&self) -> bool {
        let is_watched = self.watch.stamp.is_some() || self.needs_grams();
        let is_plain = self.shard.is_none() && self.role == Role::Live && self.copying.is_none();
        is_plain && !is_watched && self.history.iter().next().is_none()
    }

    /// Whether a write must tell [`Self::before_write`] its grams.
    #[inline]
    pub fn needs_grams(&self) -> bool {
        self.job.is_some() || self.watch.written.strong_count() > 0
    }

    /// Makes sure that a write to these grams comes after the job on them.
    #[inline(never)]
    pub fn before_write(&mut self, table: &mut PackedTable, grams: &[&[u8]]) {
        if let Some(running) = &mut self.job {
            running.job.settle(table, grams.iter().copied());
        }
        if let Some(written) = self.watch.written.upgrade() {
            let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
            written.extend(grams.iter().map(|gram| gram.to_vec()));
        }
    }

    #[inline]
    pub fn check_not_held(&self) -> Result<()> {
        if self.watch.held_until > 0 && self.watch.held_until > host::now() {
            let message = "this shard's table is being replaced; read NGRAM.INFO again and repeat";
            return Err(Error::with_code("TRYAGAIN", message));
        }
        Ok(())
    }
}

/// The answer to whatever needs a whole model.
pub fn refuse_incomplete<T>() -> Result<T> {
    let message = "this model has only some of its chunks; load the rest in the same way, or \
                   NGRAM.DROP it";
    Err(Error::with_code("INCOMPLETE", message))
}
