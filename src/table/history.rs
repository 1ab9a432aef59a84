//! The ids of a table's last jobs, by which a job that is sent twice is applied once.

use std::collections::VecDeque;

use ngram_store::job::Progress;

use crate::error::{Error, Result, quoted};

/// How many ids a table remembers.
const REMEMBERED: usize = 64;
const MAX_ID_BYTES: usize = 128;

#[derive(Clone, Default)]
pub struct History(VecDeque<Ended>);

/// A job that is done.
#[derive(Clone)]
pub struct Ended {
    pub id: Box<[u8]>,
    pub new: u64,
    pub removed: u64,
}

impl History {
    pub fn record(&mut self, id: &[u8], new: u64, removed: u64) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        // Most tables have just one job, the load that made them.
        self.0.reserve_exact(1);
        let id = id.into();
        self.0.push_back(Ended { id, new, removed });
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Ended> {
        self.0.iter()
    }

    pub fn status_of(&self, id: &[u8]) -> Option<Status> {
        let ended = self.iter().find(|ended| *ended.id == *id)?;
        let progress = Progress {
            new: ended.new,
            removed: ended.removed,
            ..Progress::default()
        };
        Some(Status::new(id, State::Done, progress))
    }

    pub fn bytes(&self) -> usize {
        let bytes = |ended: &Ended| size_of::<Ended>() + ended.id.len();
        self.iter().map(bytes).sum()
    }
}

/// Refuses an id that no job can have.
pub fn check_id(id: &[u8]) -> Result<&[u8]> {
    // The server takes the word after the first ADD for NGRAM.APPLY's second key.
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.eq_ignore_ascii_case(b"ADD") {
        return Err(Error::new(format_args!(
            "a job's id must be 1 to {MAX_ID_BYTES} bytes long, and not the word ADD"
        )));
    }
    Ok(id)
}

pub fn job_is_running(id: &[u8]) -> Error {
    let message = format!("the job {} must be finished first", quoted(id));
    Error::with_code("JOBRUNNING", message)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// A sharded table's job is recorded, and may yet be cancelled.
    Checking,
    /// A shard has found that it can take the job on.
    Prepared,
    /// A sharded table's job is certain, and some shards may not have it yet.
    Committed,
    Running,
    Done,
}

/// What a client is told of a job.
#[derive(Clone)]
pub struct Status {
    pub id: Vec<u8>,
    pub state: State,
    /// Whether the command that asks found the job already there.
    pub is_repeat: bool,
    pub progress: Progress,
    /// Why the job cannot go on for now.
    pub error: Option<String>,
    /// What the shards are to be sent, for a job that a descriptor has recorded.
    pub plan: Option<Plan>,
}

#[derive(Clone)]
pub struct Plan {
    /// What follows a shard's key in the key of its staged table.
    pub suffix: Option<Vec<u8>>,
    pub formula: ngram_store::job::Formula,
}

impl Status {
    pub fn new(id: &[u8], state: State, progress: Progress) -> Self {
        Self {
            id: id.into(),
            state,
            is_repeat: false,
            progress,
            error: None,
            plan: None,
        }
    }
}
