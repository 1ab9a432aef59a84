//! Standard input as documents, each given as soon as its last line has come.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Stdin, stdin};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use ngram_cli::count::Documents;
use ngram_cli::input::without_end;

const READ_BYTES: usize = 64 << 10;
const MAX_RECORD_BYTES: usize = 16 << 20;

/// Where a command's texts come from.
#[derive(clap::Args)]
pub struct TextArgs {
    /// The texts [default: each line of standard input, as with -]
    #[arg(value_name = "TEXT")]
    texts: Vec<OsString>,
    #[command(flatten)]
    pub fields: FieldArgs,
}

/// Where the text is in standard input.
#[derive(clap::Args)]
pub struct FieldArgs {
    /// Take this field of JSON Lines (a.b is b within a), or this column of CSV or TSV
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// Take lines as they stand, even if they look like JSON or a table
    #[arg(long, conflicts_with = "field")]
    plain: bool,
}

impl TextArgs {
    /// The texts on the command line, or `None` if standard input has them.
    pub fn given(&self) -> Result<Option<Vec<Vec<u8>>>> {
        if self.texts.is_empty() || self.texts == ["-"] {
            return Ok(None);
        }
        ensure!(
            self.fields.field.is_none(),
            "--field is for standard input; give the file with < FILE"
        );
        Ok(Some(
            self.texts
                .iter()
                .map(|text| text.as_encoded_bytes().to_vec())
                .collect(),
        ))
    }
}

impl FieldArgs {
    /// Waits for the first line of standard input.
    pub fn records(&self) -> Result<Records<Stdin>> {
        Records::new(stdin(), self.field.as_deref(), self.plain)
    }
}

/// What one row of the output stands for.
pub struct Document {
    pub text: Vec<u8>,
    /// Whether the text is a field, each of whose lines is a sentence, as in `ngram count`.
    pub has_lines: bool,
}

impl Document {
    pub fn parts(&self) -> Vec<&[u8]> {
        parts_of(&self.text, self.has_lines)
    }
}

/// The texts whose scores add up to a document's. There is always one.
pub fn parts_of(text: &[u8], has_lines: bool) -> Vec<&[u8]> {
    if !has_lines {
        return vec![text];
    }
    let lines = text.split(|&byte| matches!(byte, b'\n' | b'\r'));
    match Vec::from_iter(lines.filter(|line| !line.trim_ascii().is_empty())) {
        lines if lines.is_empty() => vec![text],
        lines => lines,
    }
}

/// A line, or the lines of one row of a table.
pub struct Record {
    pub first_line: u64,
    /// `None` for a header or a blank line between documents, and an error for a bad record.
    pub document: Result<Option<Document>>,
}

pub struct Records<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    documents: Documents,
    /// The first line, which was read to tell what kind of input this is.
    first: Option<Vec<u8>>,
    lines: u64,
}

impl<R: Read> Records<R> {
    /// Waits for the first line. Refuses JSON or a table, unless a flag says what to do with it.
    fn new(input: R, field: Option<&str>, plain: bool) -> Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoded = decoder.utf8_passthru(true).strip_bom(true).build(input);
        let mut input = BufReader::with_capacity(READ_BYTES, decoded);
        let first = read_line(&mut input)?;
        let start = [&first[..first.len().min(READ_BYTES)], input.buffer()].concat();
        Ok(Self {
            documents: Documents::new(&start, field, plain).context("standard input")?,
            input,
            first: Some(first),
            lines: 0,
        })
    }

    /// Whether the next line is here, so that asking for it will not wait.
    pub fn has_line(&self) -> bool {
        self.first.is_some() || memchr::memchr2(b'\n', b'\r', self.input.buffer()).is_some()
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let (mut record, mut is_open, first_line) = (Vec::new(), false, self.lines + 1);
        loop {
            let line = match self.first.take() {
                Some(line) => line,
                None => read_line(&mut self.input)?,
            };
            self.lines += 1;
            record.extend(&line);
            is_open = self.documents.is_open_after(without_end(&line), is_open);
            let document = match without_end(&record) {
                _ if record.is_empty() => return Ok(None),
                whole if whole.len() > MAX_RECORD_BYTES => {
                    Err(anyhow!("it is longer than the limit of 16 MiB"))
                }
                _ if line.is_empty() => Err(anyhow!("a quote is never closed")),
                _ if is_open => continue,
                whole => self.document(whole),
            };
            // Nobody can tell where the next record starts, so there is no going on.
            if is_open && let Err(why) = document {
                return Err(why.context(format!("standard input, line {first_line}")));
            }
            return Ok(Some(Record {
                first_line,
                document,
            }));
        }
    }

    fn document(&self, record: &[u8]) -> Result<Option<Document>> {
        let has_lines = !self.documents.are_lines();
        let text = if has_lines {
            let record = str::from_utf8(record).context("it is not valid UTF-8")?;
            (self.documents.text(record)?).map(|text| text.into_owned().into())
        } else {
            Some(record.to_vec())
        };
        Ok(text.map(|text| Document { text, has_lines }))
    }
}

/// A line with its end (LF, CRLF or CR), or nothing at the end of the input. Of one past the limit, only enough is
/// kept to show that it is.
fn read_line(input: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    loop {
        let buffered = input.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffered);
        let part = &buffered[..end.map_or(buffered.len(), |end| end + 1)];
        let (taken, ends_in_return) = (part.len(), part.ends_with(b"\r"));
        line.extend(&part[..taken.min(MAX_RECORD_BYTES + 3 - line.len())]);
        input.consume(taken);
        if ends_in_return && input.fill_buf()?.starts_with(b"\n") {
            line.push(b'\n');
            input.consume(1);
        }
        if end.is_some() || taken == 0 {
            return Ok(line);
        }
    }
}
