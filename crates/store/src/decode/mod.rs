//! Finding the likeliest texts among many candidates: `DECODE`.
//!
//! The candidates are the edges of a [`Lattice`]. The [`search`] goes through its nodes in order, and
//! keeps the best few ways to each. A [`Judge`] says how likely each token is after each of them.
//!
//! ```text
//!      老        是
//! 0 ──────► 1 ──────► 2        slots: 老劳 是师
//!   ──────►   ──────►
//!      劳        师
//! ```

mod contexts;
mod judge;
mod lattice;
mod search;

pub use judge::Judge;
pub use lattice::{Edge, Lattice};
pub use search::{Decoded, Search};

use crate::Error;
use crate::limits::{MAX_DECODE_TOKENS, MAX_DECODE_WORK};

/// A refusal of a lattice. Like [`Error`], it holds none of a user's bytes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LatticeError {
    /// `index` counts from 0, and the message from 1.
    #[error("{cause} ({part} {})", index + 1)]
    BadPart {
        part: &'static str,
        index: usize,
        cause: Error,
    },
    #[error("{0} (CONTEXT)")]
    BadContext(Error),
    #[error("slot {} has no candidate, so there is no path", .0 + 1)]
    EmptySlot(usize),
    #[error("the lattice has no path from node 0 to its highest node, {0}")]
    NoPath(u32),
    #[error("the lattice has a cycle, which leads to node {0}")]
    Cycle(u32),
    #[error(
        "the candidates and the context hold more than {MAX_DECODE_TOKENS} tokens, the limit for \
         one call"
    )]
    TooManyTokens,
    #[error(
        "the candidates' tokens times BEAM, NBEST and the number of models come to {0}; the limit \
         is {MAX_DECODE_WORK}"
    )]
    TooMuchWork(u64),
}
