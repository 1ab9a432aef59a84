//! The ways in which a job can fail, other than by being refused outright.

use crate::safety::Unconfirmed;

/// An error after which the table may be wholly changed, or not at all.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}; the job applies wholly or not at all; to be sure that it does, {remedy}")]
pub struct Open {
    pub(super) cause: anyhow::Error,
    pub(super) remedy: String,
}

impl Open {
    /// Whether a job's error may have left its table changed. Such an error says so itself.
    pub fn is_in(error: &anyhow::Error) -> bool {
        error.is::<Self>() || error.is::<Unconfirmed>()
    }

    /// An error without its advice, for a job that was only a step towards the user's.
    pub fn cause_of(error: &anyhow::Error) -> String {
        let open = error.downcast_ref().map(|open: &Self| &open.cause);
        let unconfirmed = error.downcast_ref().map(|u: &Unconfirmed| &u.cause);
        format!("{:#}", open.or(unconfirmed).unwrap_or(error))
    }
}

/// A shard's refusal, for which the whole job was called off. Its staged keys are gone.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Cancelled(pub(super) anyhow::Error);

/// Why a job on a hashes table cannot go on. The server tries again from time to time.
#[derive(Debug, thiserror::Error)]
#[error("for now it is stuck: {0}")]
pub(super) struct Stuck(pub String);
