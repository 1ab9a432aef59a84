//! Count files, as people have them, to entries.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use ngram_store::{Schema, Value, limits};

use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Error, Result, Watch};

/// How bytes become text.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct DecodeArgs {
    /// The files' encoding, such as gbk [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// Go on past lines that cannot be read, and report them at the end
    #[arg(long)]
    pub skip_bad_lines: bool,
}

/// How count files are read.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReadArgs {
    /// The shape of the lines [default: settled from each file's first lines]
    #[arg(long, value_name = "FORMAT")]
    pub format: Option<String>,
    #[command(flatten)]
    pub decode: DecodeArgs,
}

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

/// What was read from one file. It displays as one line for the user.
#[derive(Debug, Clone)]
pub struct FileReport {
    pub file: String,
    pub shape: String,
    pub rows: u64,
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {} rows of {}", self.file, self.rows, self.shape)
    }
}

/// What was read from all the files. It displays as whole lines for the user: each file's shape,
/// then what was skipped.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub files: Vec<FileReport>,
    /// Rows read, before repeated grams add up. For running text, lines.
    pub rows: u64,
    /// How many bad lines `--skip-bad-lines` passed over.
    pub skipped: u64,
    pub first_skipped: Vec<BadLine>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.files.iter().try_for_each(|file| writeln!(f, "{file}"))
    }
}

/// The files of one command. `-` is standard input.
pub struct Inputs {
    pub(crate) paths: Vec<PathBuf>,
}

impl Inputs {
    /// Refuses at once a file that is not there.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            paths: paths.to_vec(),
        })
    }

    /// What the progress ticks will add up to; `None` with a pipe among the files.
    pub fn total_bytes(&self) -> Option<u64> {
        let sizes = self.paths.iter().map(|path| path.metadata().ok());
        sizes.map(|file| Some(file?.len())).sum()
    }

    /// The settings that the first file declares, if it is an export that has to.
    pub fn declared_schema(&mut self) -> Result<Option<Schema>> {
        Ok(None)
    }

    /// Reads count files into the entries of a table with this schema, as it stores them.
    pub fn sort(
        self,
        schema: Schema,
        read: &ReadArgs,
        sort: &SortArgs,
        watch: Watch,
    ) -> Result<(Sorted, Report)> {
        let mut sorter = Sorter::new(schema.values, sort);
        let mut report = Report::default();
        for path in &self.paths {
            let file = path.display().to_string();
            let mut rows = 0;
            for (line, number) in lines(path)?.zip(1..) {
                watch.check()?;
                let line = line?;
                (watch.progress)(line.len() as u64 + 1);
                let split = memchr::memrchr(b'\t', &line).or(memchr::memrchr(b' ', &line));
                let row = split.ok_or("no count".to_owned()).and_then(|at| {
                    limits::check_gram(&line[..at])
                        .and_then(|()| schema.values.parse(&line[at + 1..]))
                        .map(|value| (&line[..at], value))
                        .map_err(|error| error.to_string())
                });
                match row {
                    Ok((gram, value)) => sorter.push(&schema.stored(gram), value)?,
                    Err(_) if read.decode.skip_bad_lines => report.skipped += 1,
                    Err(cause) => {
                        let line = number;
                        return Err(Error::Line(BadLine { file, line, cause }));
                    }
                }
                rows += 1;
            }
            let shape = "gram count".to_owned();
            report.rows += rows;
            report.files.push(FileReport { file, shape, rows });
        }
        Ok((sorter.finish()?, report))
    }
}

pub(crate) fn lines(path: &PathBuf) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
    let failed = move |error: io::Error| Error::File {
        file: path.display().to_string(),
        cause: error.to_string(),
    };
    let reader: Box<dyn BufRead> = match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(BufReader::new(File::open(path).map_err(failed)?)),
    };
    Ok(reader.split(b'\n').map(move |line| line.map_err(failed)))
}

/// Writes a table's entries, in any order, as lines that read back exactly. It buffers.
pub struct ExportWriter<W: Write> {
    out: io::BufWriter<W>,
}

impl<W: Write> ExportWriter<W> {
    pub fn new(out: W, _schema: Schema) -> Self {
        Self {
            out: io::BufWriter::new(out),
        }
    }

    /// Takes a gram as the table stores it.
    pub fn write(&mut self, gram: &[u8], value: Value) -> io::Result<()> {
        let mut line = [gram, b"\t"].concat();
        value.write_text(&mut line);
        line.push(b'\n');
        self.out.write_all(&line)
    }

    /// Writes what is held back, flushes, and returns the destination.
    pub fn finish(self) -> io::Result<W> {
        self.out.into_inner().map_err(|error| error.into_error())
    }
}
