//! The job that a table has taken on and not finished.

use ngram_store::job::Job;

use super::TableId;
use super::history::{State, Status, job_is_running};
use super::schedule::{self, Location};
use crate::error::Error;
use crate::stats;

pub struct Running {
    pub id: Vec<u8>,
    pub job: Job,
    /// Why the last slice of a `HASHES` table's job failed.
    pub error: Option<String>,
    /// What the schedule knows the job by.
    pub ticket: TableId,
}

impl Running {
    /// The job is in the schedule until it is dropped.
    pub fn new(id: &[u8], job: Job, location: Location) -> Box<Self> {
        let ticket = TableId::unused();
        schedule::CHANGES.visit_at(ticket, 0, location);
        stats::RUNNING_JOBS.add(1);
        Box::new(Self {
            id: id.into(),
            job,
            error: None,
            ticket,
        })
    }

    /// The answer to a command that cannot run until this job is done.
    pub fn in_the_way(&self) -> Error {
        job_is_running(&self.id)
    }

    pub fn status(&self) -> Status {
        Status {
            error: self.error.clone(),
            ..Status::new(&self.id, State::Running, self.job.progress)
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        schedule::CHANGES.forget(self.ticket);
        stats::RUNNING_JOBS.replace(1, 0);
    }
}
