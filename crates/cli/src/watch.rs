//! How a long job reports its progress and learns that it should stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::{Error, Result};

/// The caller's view of a job. Any of the job's threads may use it.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// Told how many more bytes have been read, as the files hold them (before decompression).
    pub progress: &'a (dyn Fn(u64) + Sync),
    /// Once set, the job soon ends with [`Error::Cancelled`].
    pub cancel: &'a AtomicBool,
}

impl Watch<'_> {
    /// Reports to nobody and never stops the job.
    pub fn none() -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self {
            progress: &|_| {},
            cancel: &NEVER,
        }
    }

    /// Fails once the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// Waits a moment for another thread's message, so that a stalled one cannot delay a cancel.
    pub(crate) fn receive<T>(&self, receiver: &Receiver<T>) -> Result<Option<T>> {
        self.check()?;
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(message) => Ok(Some(message)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => panic!("a thread ended without its result"),
        }
    }
}
