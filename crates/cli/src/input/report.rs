//! What was read, and what was not.

use std::fmt;

use encoding_rs::Encoding;

use super::lines;
use crate::{Error, Result};

const SKIPPED_LINES_SHOWN: usize = 5;

/// A line that could not be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadLine {
    pub file: String,
    pub line: u64,
    pub cause: String,
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, line {}: {}", self.file, self.line, self.cause)
    }
}

/// What was read from one file.
#[derive(Debug, Clone)]
pub struct FileReport {
    pub file: String,
    /// How its lines were taken, in words.
    pub shape: String,
    pub rows: u64,
    /// What the user may not expect: a heading passed over, spaces removed.
    pub notes: Vec<String>,
}

/// What was read from all the files. It displays as whole lines for the user: each file's shape
/// and notes, then what was skipped.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub files: Vec<FileReport>,
    /// Rows read, before repeated grams add up. For running text, lines with tokens.
    pub rows: u64,
    /// How many bad lines `--skip-bad-lines` passed over.
    pub skipped: u64,
    pub first_skipped: Vec<BadLine>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for FileReport {
            file,
            shape,
            rows,
            notes,
        } in &self.files
        {
            match rows {
                0 => writeln!(f, "{file}: empty")?,
                _ => writeln!(f, "{file}: {} of {shape}", several(*rows, "line"))?,
            }
            (notes.iter()).try_for_each(|note| writeln!(f, "{file}: {note}"))?;
        }
        match self.skipped {
            0 => return Ok(()),
            all if all == self.first_skipped.len() as u64 => {
                writeln!(f, "skipped {}:", several(all, "bad line"))?;
            }
            all => writeln!(f, "skipped {all} bad lines, starting with:")?,
        }
        (self.first_skipped.iter()).try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// `1 line`, `2 lines`.
pub fn several(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn undecodable(encoding: &'static Encoding) -> String {
    format!(
        "this is not valid {}; name the file's encoding with --encoding (such as gbk, big5, \
         shift_jis, utf-16le or windows-1252)",
        encoding.name()
    )
}

/// What a worker found in one block. It numbers lines from 0, not knowing how many came before.
#[derive(Default)]
pub struct Tally {
    /// Line ends passed, which is the number of the current line.
    pub line: u64,
    pub rows: u64,
    bad: u64,
    first_bad: Vec<(u64, String)>,
    last_bad: Option<u64>,
    no_break_space: Option<u64>,
}

impl Tally {
    /// Text copied from the web has these, and nothing shows that they separate no words.
    pub fn find_no_break_space(&mut self, block: &[u8]) {
        let found = memchr::memmem::find(block, "\u{a0}".as_bytes());
        self.no_break_space = found.map(|at| lines::count_ends(&block[..at]));
    }

    pub fn refuse_line(&mut self, cause: String) {
        self.bad += 1;
        self.last_bad = Some(self.line);
        if self.first_bad.len() <= SKIPPED_LINES_SHOWN {
            self.first_bad.push((self.line, cause));
        }
    }
}

/// Adds up one file's tallies, in order.
pub struct Ledger {
    file: String,
    skip_bad_lines: bool,
    /// The number, from 1, of the line that the next block starts in.
    pub line: u64,
    pub rows: u64,
    skipped: u64,
    first_skipped: Vec<BadLine>,
    last_bad: Option<u64>,
    no_break_space: Option<u64>,
}

impl Ledger {
    pub fn new(file: &str, skip_bad_lines: bool) -> Self {
        Self {
            file: file.to_owned(),
            skip_bad_lines,
            line: 1,
            rows: 0,
            skipped: 0,
            first_skipped: Vec::new(),
            last_bad: None,
            no_break_space: None,
        }
    }

    pub fn bad_line(&self, line: u64, cause: String) -> BadLine {
        let file = self.file.clone();
        BadLine { file, line, cause }
    }

    /// Fails at a bad line, unless those are skipped.
    pub fn add(&mut self, tally: Tally) -> Result<()> {
        self.skipped += tally.bad;
        for (line, cause) in tally.first_bad {
            let bad = self.bad_line(self.line + line, cause);
            if !self.skip_bad_lines {
                return Err(Error::Line(bad));
            } else if self.last_bad == Some(bad.line) {
                // A long line is in more than one block.
                self.skipped -= 1;
            } else if self.first_skipped.len() < SKIPPED_LINES_SHOWN {
                self.first_skipped.push(bad);
            }
        }
        self.last_bad = (tally.last_bad.map(|line| self.line + line)).or(self.last_bad);
        let no_break_space = tally.no_break_space.map(|line| self.line + line);
        self.no_break_space = self.no_break_space.or(no_break_space);
        self.line += tally.line;
        self.rows += tally.rows;
        Ok(())
    }

    /// Enters the file in the report. Skipping every line of a file is no way to read it.
    pub fn close(
        mut self,
        shape: String,
        mut notes: Vec<String>,
        report: &mut Report,
    ) -> Result<()> {
        if self.rows == 0 && self.skipped > 0 {
            let mut first = self.first_skipped.swap_remove(0);
            first.cause += "; no line of this file could be read";
            return Err(Error::Line(first));
        }
        notes.extend(
            self.no_break_space.map(|line| {
                format!("no-break spaces, first on line {line}, do not separate words")
            }),
        );
        report.rows += self.rows;
        report.skipped += self.skipped;
        report.first_skipped.append(&mut self.first_skipped);
        report.first_skipped.truncate(SKIPPED_LINES_SHOWN);
        report.files.push(FileReport {
            file: self.file,
            shape,
            rows: self.rows,
            notes,
        });
        Ok(())
    }
}
