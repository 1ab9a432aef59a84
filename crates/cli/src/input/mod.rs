//! Count files, as people have them, to entries.
//!
//! `source` opens, decompresses and decodes a file, and `blocks` cuts it up. `detect` settles its
//! dialect from the first block, and `rows` reads each block in that dialect, on every core.

mod args;
pub(crate) mod blocks;
mod detect;
mod dialect;
pub(crate) mod fields;
mod file;
mod json;
pub(crate) mod lines;
pub(crate) mod number;
mod oddity;
mod padding;
pub(crate) mod report;
mod rime;
mod rows;
mod shape;
pub(crate) mod source;
mod summary;

use std::path::PathBuf;

use ngram_store::{Schema, Tokens};

pub use self::args::{DecodeArgs, ReadArgs};
use self::blocks::Blocks;
use self::file::Loader;
use self::lines::MAX_LINE_BYTES;
pub use self::lines::without_end;
pub use self::report::{FileReport, Report};
use self::report::{Findings, Ledger, undecodable};
pub use self::shape::Format;
use self::source::Source;
use crate::export::{ArchiveReader, marks};
use crate::sort::{Budget, SortArgs, Sorted};
use crate::{Error, Result, Watch};

/// The files of one command. `-` is standard input.
pub struct Inputs {
    paths: Vec<PathBuf>,
    total_bytes: Option<u64>,
    /// The first file, if it has been looked into: a pipe cannot be opened twice.
    first: Option<Source>,
}

impl Inputs {
    /// Refuses at once a file that is not there.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let (mut total_bytes, mut has_stdin) = (Some(0), false);
        for path in paths {
            let name = source::name(path);
            let mut bytes = None;
            if !source::is_stdin(path) {
                let file = path.metadata().map_err(|cause| Error::file(&name, cause))?;
                if file.is_dir() {
                    let cause = "this is a directory; name the files in it";
                    return Err(Error::file(&name, cause));
                }
                bytes = file.is_file().then_some(file.len());
            } else if std::mem::replace(&mut has_stdin, true) {
                return Err(Error::file(&name, "it can be read only once"));
            }
            total_bytes = total_bytes.zip(bytes).map(|(total, bytes)| total + bytes);
        }
        Ok(Self {
            paths: paths.to_vec(),
            total_bytes,
            first: None,
        })
    }

    /// What the progress ticks will add up to; `None` with a pipe among the files.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    fn first(&mut self) -> Result<Option<&Source>> {
        if let (None, Some(path)) = (&self.first, self.paths.first()) {
            self.first = Some(Source::open(path)?);
        }
        Ok(self.first.as_ref())
    }

    /// The reader of the only file, if its content is that of a `.ngram` file.
    pub fn archive(&mut self) -> Result<Option<ArchiveReader>> {
        let is_archive = self.paths.len() == 1 && self.first()?.is_some_and(Source::is_archive);
        let source = self.first.take_if(|_| is_archive);
        source.map(Source::into_archive).transpose()
    }

    /// Whether there is one file, and that is an ARPA model.
    pub fn is_arpa(&mut self) -> Result<bool> {
        self.first()?;
        match &mut self.first {
            Some(source) if self.paths.len() == 1 => source
                .is_arpa()
                .map_err(|cause| Error::file(&source.name, cause)),
            _ => Ok(false),
        }
    }

    /// The settings that the first file declares, if it is an export that has to.
    pub fn declared_schema(&mut self) -> Result<Option<Schema>> {
        let Some(source) = self.first()? else {
            return Ok(None);
        };
        let head = source.head();
        let head = head.trim_ascii_start().as_bytes();
        let declared = marks::declaration(&head[..lines::end(head, 0)]);
        let declared = declared.map_err(|cause| Error::file(&source.name, cause))?;
        Ok(declared.or(source.csv_export.filter(|csv| *csv != Schema::default())))
    }

    /// Reads count files into the entries of a table with this schema, as it stores them.
    pub fn sort(
        self,
        schema: Schema,
        read: &ReadArgs,
        sort: &SortArgs,
        watch: Watch,
    ) -> Result<(Sorted, Report)> {
        if read.ignore_spaces && schema.tokens != Some(Tokens::Chars) {
            return Err(Error::Flags(
                "--ignore-spaces needs a table with --tokens chars",
            ));
        }
        let mut loader = Loader::new(schema, read, sort, watch)?;
        for blocks in self.files(&read.decode, Budget::new(sort).block_bytes, MAX_LINE_BYTES) {
            loader.read(blocks?)?;
        }
        loader.finish()
    }

    /// Gives `take` every line of some small files, such as lists of words, without its line end.
    pub fn for_each_line(
        self,
        args: &DecodeArgs,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        for blocks in self.files(args, 4 * MAX_LINE_BYTES, MAX_LINE_BYTES) {
            let mut blocks = blocks?;
            let mut ledger = Ledger::new(&blocks.name, args.skip_bad_lines);
            blocks.drops_cut_lines = true;
            while let Some(block) = blocks.wait(Watch::none())? {
                let mut findings = Findings::default();
                for (start, line) in lines::split(&block.text) {
                    match str::from_utf8(line.strip_prefix(lines::BOM).unwrap_or(line)) {
                        _ if line.len() > MAX_LINE_BYTES => findings.refuse_line(rows::too_long()),
                        Ok(line) => take(line)?,
                        Err(_) => findings.refuse_line(undecodable(blocks.encoding)),
                    }
                    findings.line += u64::from(start + line.len() < block.text.len());
                }
                ledger.add(findings)?;
            }
        }
        Ok(())
    }

    /// Cuts each file's text into blocks.
    pub(crate) fn files(
        self,
        args: &DecodeArgs,
        block_bytes: usize,
        whole_line_bytes: usize,
    ) -> impl Iterator<Item = Result<Blocks>> {
        (self.sources()).map(move |source| {
            Ok(Blocks::new(
                source?,
                args.encoding,
                block_bytes,
                whole_line_bytes,
            ))
        })
    }

    /// Opens each file when its turn comes.
    pub(crate) fn sources(mut self) -> impl Iterator<Item = Result<Source>> {
        self.paths.into_iter().map(move |path| {
            let source = self.first.take().map_or_else(|| Source::open(&path), Ok)?;
            if source.is_archive() {
                let cause = "this is a .ngram file; give it alone to ngram load, with --add to add it to a table";
                return Err(Error::file(&source.name, cause));
            }
            Ok(source)
        })
    }
}
