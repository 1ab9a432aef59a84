//! The half of the `ngram` tool that needs no server: reading count files, sorting entries in
//! bounded memory, counting running text, and writing exports.

pub mod count;
pub mod discover;
mod error;
pub mod export;
pub mod input;
pub mod model;
mod scan;
mod signature;
pub mod sort;
mod totals;
mod watch;

pub use error::{BadLine, Error, Result};
pub use watch::Watch;
