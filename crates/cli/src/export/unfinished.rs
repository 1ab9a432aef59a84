//! How an export that fails makes the load behind it fail, though its text has no end mark.
//!
//! Until an export is complete, what it has written never ends with a whole row. It ends just
//! before a value, so that no reader finds a number that has lost its last digits either:
//!
//! ```text
//! mink<TAB>3<LF>otter<TAB>
//! ```
//!
//! The system writes up to `PIPE_BUF` bytes to a pipe wholly or not at all, so this holds even if
//! the export is killed. A load refuses a pipe that ends like that, and one that is empty.

use std::io::{self, Write};

/// `PIPE_BUF`. The lower figure is the least that POSIX allows.
pub const ATOMIC_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

pub(crate) const EMPTY_PIPE: &str = "there are no entries in the pipe, nor any line, so the \
    program that feeds it may have failed; if it may have nothing to write, add a blank line: \
    { PROGRAM; echo; } | ngram load ...";
pub(crate) const CUT_SHORT: &str = "it ends in the middle of a row, so the program that wrote it \
    did not finish; if that row is whole, end it with a line end";

/// Writes text in pieces that each leave a row open. Only [`OpenRows::finish`] writes the last.
pub struct OpenRows<W: Write> {
    out: W,
    piece_bytes: usize,
    held: Vec<u8>,
}

impl<W: Write> OpenRows<W> {
    /// `out` must not buffer, unless it compresses: a compressed stream has an end mark of its own.
    pub fn new(out: W, piece_bytes: usize) -> Self {
        Self {
            out,
            piece_bytes,
            held: Vec::new(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.write_all(&self.held)
    }
}

impl<W: Write> Write for OpenRows<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let mut written = 0;
        while self.held.len() - written > self.piece_bytes {
            let piece = open_start(&self.held[written..written + self.piece_bytes]);
            self.out.write_all(piece)?;
            written += piece.len();
        }
        self.held.drain(..written);
        Ok(bytes.len())
    }

    /// Does nothing, since what is held back may end with a whole row.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The longest start of the text that ends before a value, or else inside a long field.
fn open_start(text: &[u8]) -> &[u8] {
    let mut starts = (1..=text.len()).rev().map(|len| &text[..len]);
    let is_open = |start: &&[u8]| !matches!(start, [.., b'\n' | b'\r']);
    (starts.clone())
        .find(|start| matches!(start, [.., b'\t'] | [.., b'"', b',']))
        .or_else(|| starts.find(is_open))
        .unwrap_or(text)
}

/// Whether a last line that has no line end is what a failed export leaves in a pipe, given that
/// the export has no first line to be known by. The last line of `printf 'a 1'` is not.
pub(crate) fn lacks_value(line: &[u8], separator: u8) -> bool {
    let is_all_gram = separator == b'\t' && !line.contains(&b'\t') && !line.trim_ascii().is_empty();
    line.ends_with(b"\t") || is_all_gram
}

/// Whether a pipe whose first block this is has brought nothing, not even a blank line.
pub(crate) fn is_empty(block: &[u8]) -> bool {
    block.iter().all(|byte| b" \t".contains(byte))
}
