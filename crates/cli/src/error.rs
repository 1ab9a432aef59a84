//! What can go wrong before a server is involved. Each message is complete as it stands.

use std::io;
use std::path::PathBuf;

use crate::input::BadLine;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file}: {cause}")]
    File { file: String, cause: String },
    #[error("{0}")]
    Line(BadLine),
    #[error("the values of {0} add up to more than the table can hold")]
    Overflow(String),
    #[error(
        "cannot use a temporary file in {}: {cause}; set TMPDIR to a directory with room",
        directory.display()
    )]
    Spill {
        directory: PathBuf,
        cause: io::Error,
    },
    #[error(transparent)]
    Store(#[from] ngram_store::Error),
    #[error("interrupted")]
    Cancelled,
}
