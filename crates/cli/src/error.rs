//! What can go wrong before a server is involved. Each message is complete as it stands.

use std::io;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file}: {cause}")]
    File { file: String, cause: String },
    #[error("{0}")]
    Line(BadLine),
    /// What is wrong with a sentence of a corpus, from code that does not know its line.
    #[error("{0}")]
    Sentence(String),
    /// Flags that cannot be followed together.
    #[error("{0}")]
    Flags(&'static str),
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
    /// With a gram or token, why not, and what to do.
    #[error("an ARPA file cannot hold {0}")]
    Arpa(String),
    /// Why a model cannot be frozen or written out.
    #[error("{0}")]
    Model(String),
    /// What an export is written to refused it.
    #[error("cannot write the export")]
    Write(#[source] io::Error),
    #[error(transparent)]
    Store(#[from] ngram_store::Error),
    #[error("interrupted")]
    Cancelled,
}

/// A line that could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}, line {line}: {cause}")]
pub struct BadLine {
    pub file: String,
    pub line: u64,
    pub cause: String,
}

impl Error {
    pub(crate) fn file(name: &str, cause: impl ToString) -> Self {
        let (file, cause) = (name.to_owned(), cause.to_string());
        Self::File { file, cause }
    }

    pub(crate) fn spill(cause: io::Error) -> Self {
        let directory = tempfile::env::temp_dir();
        Self::Spill { directory, cause }
    }
}

/// The start of a user's text in quotes, with nothing in it that a terminal would act on.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN_CHARS: usize = 60;
    let mut shown = String::from('"');
    let mut room = SHOWN_CHARS;
    for chunk in text.utf8_chunks() {
        let invalid = chunk.invalid().escape_ascii().map(char::from);
        for char in chunk.valid().chars().chain(invalid) {
            match char {
                _ if room == 0 => return shown + "...\"",
                '\0'..='\x1f'
                | '\x7f'..='\u{a0}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202f}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}' => shown.extend(char.escape_debug()),
                _ => shown.push(char),
            }
            room -= 1;
        }
    }
    shown + "\""
}

/// The first few of some names, each as [`quote`] shows it.
pub(crate) fn quote_first(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let names = names.into_iter().take(12).map(|name| quote(name.as_ref()));
    format!("[{}]", names.collect::<Vec<_>>().join(", "))
}

/// `1 line`, `2 lines`.
pub(crate) fn several(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
