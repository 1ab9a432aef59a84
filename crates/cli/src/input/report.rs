//! What was read, and what was not.

use std::fmt;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use memchr::memmem::Finder;

use super::lines;
use super::oddity::{Oddities, Oddity};
use crate::error::several;
use crate::{BadLine, Error, Result};

const SKIPPED_LINES_SHOWN: usize = 5;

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
    /// Lines passed over as titles, comments or headers, or by `--skip-lines`.
    pub heading_lines: u64,
    /// Rows whose grams lost spaces at either end.
    pub trimmed: u64,
    /// Rows that were given `--default-count`.
    pub defaulted: u64,
}

impl Report {
    /// Every file's notes, each with the file's name.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let files = self.files.iter();
        files.flat_map(|file| (file.notes.iter()).map(|note| format!("{}: {note}", file.file)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for report in &self.files {
            let (file, shape, notes) = (&report.file, &report.shape, &report.notes);
            match report.rows {
                0 => writeln!(f, "{file}: empty")?,
                rows => writeln!(f, "{file}: {} of {shape}", several(rows, "line"))?,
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

pub fn undecodable(encoding: &'static Encoding) -> String {
    format!(
        "this is not valid {}; name the file's encoding with --encoding (such as gbk, big5, \
         shift_jis, utf-16le or windows-1252)",
        encoding.name()
    )
}

/// What a worker found in one block. It numbers lines from 0, not knowing how many came before.
#[derive(Default)]
pub struct Findings {
    /// Line ends passed, which is the number of the current line.
    pub line: u64,
    pub rows: u64,
    pub heading_lines: u64,
    bad: u64,
    first_bad: Vec<(u64, String)>,
    last_bad: Option<u64>,
    oddities: Oddities,
}

impl Findings {
    pub fn note(&mut self, oddity: Oddity) {
        self.oddities.entry(oddity).or_insert((self.line, 0)).1 += 1;
    }

    /// Looks through text that starts in the current line. Only words would part at U+3000.
    pub fn find_odd_spaces(&mut self, text: &[u8], has_words: bool) {
        static FINDERS: LazyLock<[Finder; 2]> =
            LazyLock::new(|| ["\u{a0}", "\u{3000}"].map(Finder::new));
        let kinds = [Oddity::NoBreakSpace, Oddity::IdeographicSpace].into_iter();
        for (kind, finder) in kinds.zip(&*FINDERS).take(1 + usize::from(has_words)) {
            if let Some(at) = finder.find(text) {
                let first = || (self.line + lines::count_ends(&text[..at]), 0);
                self.oddities.entry(kind).or_insert_with(first);
            }
        }
    }

    pub fn refuse_line(&mut self, cause: String) {
        self.bad += 1;
        self.last_bad = Some(self.line);
        if self.first_bad.len() <= SKIPPED_LINES_SHOWN {
            self.first_bad.push((self.line, cause));
        }
    }
}

/// Adds up one file's findings, in order.
#[derive(Default)]
pub struct Ledger {
    file: String,
    skip_bad_lines: bool,
    /// The number, from 1, of the line that the next block starts in.
    pub line: u64,
    pub rows: u64,
    pub heading_lines: u64,
    pub skipped: u64,
    first_skipped: Vec<BadLine>,
    last_bad: Option<u64>,
    pub oddities: Oddities,
    pub notes: Vec<String>,
}

impl Ledger {
    pub fn new(file: &str, skip_bad_lines: bool) -> Self {
        Self {
            file: file.to_owned(),
            skip_bad_lines,
            line: 1,
            ..Self::default()
        }
    }

    fn bad_line(&self, line: u64, cause: String) -> BadLine {
        let file = self.file.clone();
        BadLine { file, line, cause }
    }

    /// Stops the job, whether or not bad lines are skipped.
    pub fn refuse(&self, line: u64, cause: String) -> Error {
        Error::Line(self.bad_line(line, cause))
    }

    /// Fails at a bad line, unless those are skipped.
    pub fn add(&mut self, findings: Findings) -> Result<()> {
        self.skipped += findings.bad;
        for (line, cause) in findings.first_bad {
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
        self.last_bad = (findings.last_bad.map(|line| self.line + line)).or(self.last_bad);
        for (oddity, (line, rows)) in findings.oddities {
            (self.oddities.entry(oddity).or_insert((self.line + line, 0))).1 += rows;
        }
        self.line += findings.line;
        self.rows += findings.rows;
        self.heading_lines += findings.heading_lines;
        Ok(())
    }

    /// Enters the file in the report. Skipping every line of a file is no way to read it.
    pub fn close(mut self, shape: String, report: &mut Report) -> Result<()> {
        if self.rows == 0 && self.skipped > 0 {
            let mut first = self.first_skipped.swap_remove(0);
            first.cause += "; no line of this file could be read";
            return Err(Error::Line(first));
        }
        (self.notes).extend(self.oddities.iter().map(|(kind, &rows)| kind.note(rows)));
        let rows_with = |oddity| self.oddities.get(&oddity).map_or(0, |odd| odd.1);
        report.defaulted += rows_with(Oddity::Defaulted);
        report.trimmed += rows_with(Oddity::Trimmed);
        report.rows += self.rows;
        report.heading_lines += self.heading_lines;
        report.skipped += self.skipped;
        report.first_skipped.append(&mut self.first_skipped);
        report.first_skipped.truncate(SKIPPED_LINES_SHOWN);
        report.files.push(FileReport {
            file: self.file,
            shape,
            rows: self.rows,
            notes: self.notes,
        });
        Ok(())
    }
}
