//! What a write notes down for replicas and the AOF.

use std::ffi::CStr;

use ngram_store::Merge;

use super::notes::Note;

/// What a command did, in the order in which a replica repeats it.
#[derive(Default)]
pub struct Journal {
    /// Entries that had expired before the command came.
    pub expired: Vec<Vec<u8>>,
    pub replay: Replay,
    /// Entries that the command removed, where replaying it would not.
    pub removed: Vec<Vec<u8>>,
}

impl Journal {
    /// Whether the command changed an entry that had not expired.
    pub fn has_change(&self) -> bool {
        !matches!(self.replay, Replay::Nothing | Replay::Creation) || !self.removed.is_empty()
    }
}

#[derive(Default)]
pub enum Replay {
    #[default]
    Nothing,
    /// Nothing but the table itself, if the key was missing.
    Creation,
    Verbatim,
    /// The command, and then a note on the table.
    VerbatimWithNote(Note),
    /// Another command on the same key.
    As(&'static CStr, Vec<Vec<u8>>),
    /// These chunks, loaded in this way.
    Chunks(Vec<Vec<u8>>, Merge),
}
