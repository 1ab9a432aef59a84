//! Documents together with the very bytes that their file has for them, for `ngram filter`.
//!
//! The other readers decode a file and then cut it into lines. This one cuts first, so that it never
//! has to encode anything again.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::{DocumentArgs, Documents};
use crate::input::Inputs;
use crate::input::lines::{SAMPLE_BYTES, without_end};
use crate::input::report::undecodable;
use crate::input::source::Source;
use crate::{BadLine, Error, Result, Watch};

/// Some whole records of one file.
pub struct Parcel {
    file: Arc<File>,
    bytes: Vec<u8>,
    /// Where each record ends, after its line end, and the number of its first line.
    records: Vec<(usize, u64)>,
}

struct File {
    name: String,
    mark: Vec<u8>,
    encoding: &'static Encoding,
    documents: Documents,
}

/// What a record holds.
pub enum Content<'a> {
    Text(Cow<'a, str>),
    /// The header of a table.
    Header(String),
    /// A line above that.
    Title,
    Blank,
}

/// Hands over all the files in parcels of about `bytes`.
pub fn for_each_parcel<E: From<Error>>(
    inputs: Inputs,
    args: &DocumentArgs,
    bytes: usize,
    watch: Watch,
    mut each: impl FnMut(Parcel) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut encoding = None;
    for source in inputs.sources() {
        let source = source?;
        let bytes_read = Arc::clone(&source.bytes_read);
        let (file, mut input) = File::open(source, args)?;
        if *encoding.get_or_insert(file.encoding) != file.encoding {
            let cause = format!(
                "it is {}, and the files before it are not; filter it by itself",
                file.encoding.name()
            );
            return Err(Error::file(&file.name, cause).into());
        }
        let mut lines = 0;
        while let Some(parcel) = file.next_parcel(&mut input, bytes, &mut lines)? {
            (watch.progress)(bytes_read.swap(0, Ordering::Relaxed));
            watch.check()?;
            each(parcel)?;
        }
    }
    Ok(())
}

impl File {
    fn open(source: Source, args: &DocumentArgs) -> Result<(Arc<Self>, impl BufRead + use<>)> {
        let name = source.name.clone();
        let (mut rest, mark, encoding) = source.undecoded(args.decode.encoding);
        let mut start = Vec::new();
        (rest
            .by_ref()
            .take(SAMPLE_BYTES as u64)
            .read_to_end(&mut start))
        .map_err(|cause| Error::file(&name, cause))?;
        let documents = Documents::new(
            encoding.decode_without_bom_handling(&start).0.as_bytes(),
            args.field.as_deref(),
            args.plain,
        )
        .map_err(|cause| Error::file(&name, cause))?;
        let input =
            BufReader::with_capacity(SAMPLE_BYTES, WholeReads(io::Cursor::new(start).chain(rest)));
        Ok((
            Arc::new(Self {
                name,
                mark,
                encoding,
                documents,
            }),
            input,
        ))
    }

    /// `lines` counts those that have been read.
    fn next_parcel(
        self: &Arc<Self>,
        input: &mut impl BufRead,
        most: usize,
        lines: &mut u64,
    ) -> Result<Option<Parcel>> {
        let (mut bytes, mut records) = (Vec::with_capacity(most + most / 4), Vec::new());
        let (mut is_open, mut first_line) = (false, *lines + 1);
        while is_open || bytes.len() < most {
            let start = bytes.len();
            self.read_line(input, &mut bytes)
                .map_err(|cause| Error::file(&self.name, cause))?;
            if bytes.len() == start && is_open {
                return Err(self.bad_line(first_line, "a quote is never closed"));
            } else if bytes.len() == start {
                break;
            }
            *lines += 1;
            if self.documents.may_span_lines() {
                let line = self.encoding.decode_without_bom_handling(&bytes[start..]).0;
                is_open = self
                    .documents
                    .is_open_after(without_end(line.as_bytes()), is_open);
            }
            if !is_open {
                records.push((bytes.len(), std::mem::replace(&mut first_line, *lines + 1)));
            }
        }
        Ok((!records.is_empty()).then(|| Parcel {
            file: Arc::clone(self),
            bytes,
            records,
        }))
    }

    /// Appends a line with its end, which is LF, CRLF or CR.
    fn read_line(&self, input: &mut impl BufRead, out: &mut Vec<u8>) -> io::Result<()> {
        let [feed, carriage_return] = self.line_ends();
        let (start, width) = (out.len(), feed.len());
        loop {
            let buffered = input.fill_buf()?;
            if buffered.is_empty() {
                return Ok(());
            }
            let taken = memchr::memchr2(b'\n', b'\r', buffered).map_or(buffered.len(), |at| at + 1);
            out.extend_from_slice(&buffered[..taken]);
            input.consume(taken);
            // In UTF-16 that byte is half of a unit, and the whole unit says whether it ends a line.
            let missing = (out.len() - start) % width;
            input.take(missing as u64).read_to_end(out)?;
            if out[start..].ends_with(feed) {
                return Ok(());
            } else if out[start..].ends_with(carriage_return) {
                if input.fill_buf()?.starts_with(feed) {
                    out.extend_from_slice(feed);
                    input.consume(width);
                }
                return Ok(());
            }
        }
    }

    /// LF and CR in the file's encoding.
    fn line_ends(&self) -> [&'static [u8]; 2] {
        match self.encoding {
            encoding if encoding == UTF_16LE => [b"\n\0", b"\r\0"],
            encoding if encoding == UTF_16BE => [b"\0\n", b"\0\r"],
            _ => [b"\n", b"\r"],
        }
    }

    fn bad_line(&self, line: u64, cause: impl ToString) -> Error {
        Error::Line(BadLine {
            file: self.name.clone(),
            line,
            cause: cause.to_string(),
        })
    }
}

impl Parcel {
    /// The file's byte order mark, which may be empty.
    pub fn mark(&self) -> &[u8] {
        &self.file.mark
    }

    /// What must stand between this record and another: a line feed, if it ends a file that lacks one.
    pub fn missing_end(&self, record: &[u8]) -> &'static [u8] {
        let ends = self.file.line_ends();
        if ends.iter().any(|end| record.ends_with(end)) {
            b""
        } else {
            ends[0]
        }
    }

    /// Whether a document's text is a field, each of whose lines is a sentence.
    pub fn has_fields(&self) -> bool {
        !self.file.documents.are_lines()
    }

    /// How many records it has.
    pub fn records(&self) -> usize {
        self.records.len()
    }

    /// A record as the file has it, with its line end.
    pub fn record(&self, index: usize) -> &[u8] {
        let start = index
            .checked_sub(1)
            .map_or(0, |before| self.records[before].0);
        &self.bytes[start..self.records[index].0]
    }

    /// What a record holds, or why that cannot be told.
    pub fn content(&self, index: usize) -> std::result::Result<Content<'_>, String> {
        let File {
            encoding,
            documents,
            ..
        } = &*self.file;
        let decoded =
            encoding.decode_without_bom_handling_and_without_replacement(self.record(index));
        let text = match decoded.ok_or_else(|| undecodable(encoding))? {
            Cow::Borrowed(record) => documents.text(trimmed(record)),
            Cow::Owned(record) => {
                (documents.text(trimmed(&record))).map(|text| Some(text?.into_owned().into()))
            }
        };
        if let Some(text) = text.map_err(|cause| cause.to_string())? {
            return Ok(Content::Text(text));
        }
        let record = encoding.decode_without_bom_handling(self.record(index)).0;
        let record = trimmed(&record);
        Ok(match documents.table() {
            Some(table) if table.is_header(record.as_bytes()) => Content::Header(record.to_owned()),
            Some(table) if table.is_heading(record.as_bytes()) => Content::Title,
            _ => Content::Blank,
        })
    }

    /// An error that names a record's file and line.
    pub fn refuse(&self, index: usize, cause: impl ToString) -> Error {
        self.file.bad_line(self.records[index].1, cause)
    }
}

/// A record without its line end, and without the mark that joined files leave at its start.
fn trimmed(record: &str) -> &str {
    let record = &record[..without_end(record.as_bytes()).len()];
    record.strip_prefix('\u{feff}').unwrap_or(record)
}

/// Fills each buffer to its end, so that a pipe never parts the two bytes of a unit of UTF-16.
struct WholeReads<R>(R);

impl<R: Read> Read for WholeReads<R> {
    fn read(&mut self, mut into: &mut [u8]) -> io::Result<usize> {
        io::copy(&mut self.0.by_ref().take(into.len() as u64), &mut into).map(|len| len as usize)
    }
}
