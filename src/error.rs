//! Error replies.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The text of an error reply, starting with its code.
#[derive(Debug, Clone)]
pub struct Error(String);

impl Error {
    /// An error with the general code, `ERR`.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::with_code("ERR", message)
    }

    /// An error that clients tell apart by its first word.
    #[cold]
    pub fn with_code(code: &str, message: impl fmt::Display) -> Self {
        Self(format!("{code} {message}"))
    }

    #[cold]
    pub fn wrong_type() -> Self {
        let message = "Operation against a key holding the wrong kind of value";
        Self::with_code("WRONGTYPE", message)
    }

    /// The same error, which then says in brackets what it is about.
    #[cold]
    pub fn with_note(self, note: impl fmt::Display) -> Self {
        Self(format!("{self} ({note})"))
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.0.split(' ').next() == Some(code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<ngram_store::Error> for Error {
    #[cold]
    fn from(error: ngram_store::Error) -> Self {
        Self::new(error)
    }
}

/// A user's bytes, made short and safe for one line of a reply or the log.
pub fn quoted(bytes: &[u8]) -> String {
    const SHOWN: usize = 128;
    let ellipsis = if bytes.len() > SHOWN { "..." } else { "" };
    let shown = &bytes[..bytes.len().min(SHOWN)];
    format!("'{}{ellipsis}'", shown.escape_ascii())
}
