//! CSV for pandas, R and spreadsheets.
//!
//! ```text
//! <BOM>"gram","count"
//! "'=1+1",5
//! ```
//!
//! The byte order mark tells a spreadsheet the encoding, and the apostrophe keeps it from running
//! the gram as a formula. By that first line `ngram load` knows to take such apostrophes off.

use std::io::{self, Write};

use ::csv::{QuoteStyle, Writer, WriterBuilder};
use ngram_store::ids::Digits;
use ngram_store::{Schema, Value, ValueKind};

use crate::error::quote;

/// What starts a formula in some spreadsheet. East Asian ones take the full-width signs too.
const FORMULA_STARTS: [&str; 10] = ["=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠"];
/// What follows the gram's name in the header. CSV readers ignore the quotes, and so they can tell
/// `ngram load` whether the values are text.
const VALUE_NAMES: [(ValueKind, &str); 3] = [
    (ValueKind::Int, "\"count\""),
    (ValueKind::Float, "value"),
    (ValueKind::Bytes, "\"value\""),
];

/// Writes a header, then a row an entry. Text is quoted, so that its spaces are read as meant.
pub struct CsvWriter<W: Write> {
    writer: Writer<W>,
    cells: [Vec<u8>; 2],
    schema: Schema,
    has_apostrophes: bool,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(mut out: W, schema: Schema) -> io::Result<Self> {
        let value = VALUE_NAMES.iter().find(|(kind, _)| *kind == schema.values);
        let (_, value) = value.expect("every kind has a name");
        writeln!(out, "\u{feff}\"{}\",{value}", gram_name(schema))?;
        let writer = WriterBuilder::new()
            .quote_style(QuoteStyle::NonNumeric)
            .buffer_capacity(128 * 1024)
            .from_writer(out);
        Ok(Self {
            writer,
            cells: Default::default(),
            schema,
            has_apostrophes: false,
        })
    }

    /// Takes a gram as the table stores it. CSV has no escapes, so it must be text.
    pub fn write(&mut self, gram: &[u8], value: Value) -> io::Result<()> {
        gram.clone_into(&mut self.cells[0]);
        self.cells[1].clear();
        value.write_text(&mut self.cells[1]);
        let texts = 1 + usize::from(value.kind() == ValueKind::Bytes);
        for text in &mut self.cells[..texts] {
            if text.contains(&0) || str::from_utf8(text).is_err() {
                return Err(io::Error::other(format!(
                    "the entry {} has a NUL or is not UTF-8, which CSV cannot hold; export to a .tsv file",
                    quote(gram)
                )));
            }
            if needs_apostrophe(text) {
                text.insert(0, b'\'');
                self.has_apostrophes = true;
            }
        }
        self.writer.write_record(&self.cells).map_err(io_error)
    }

    /// Writes what is held back, and returns how pandas reads the file exactly. No quoting keeps
    /// it from taking `null` for a missing value.
    pub fn finish(mut self) -> io::Result<String> {
        self.writer.flush()?;
        let types = match self.schema.values {
            ValueKind::Bytes => "str".to_owned(),
            _ => format!("{{'{}': str}}", gram_name(self.schema)),
        };
        let mut call = format!("read_csv(FILE, dtype={types}, keep_default_na=False)");
        if self.has_apostrophes {
            call += r#".replace(r"^'('*[-=+@\t\r＝＋－＠])", r"\1", regex=True)"#;
        }
        Ok(format!("In pandas: {call}"))
    }
}

fn gram_name(schema: Schema) -> String {
    (schema.ids).map_or("gram".to_owned(), |digits| format!("id{}", digits.get()))
}

/// A text such as `'=a` gets one more apostrophe too, so that taking one off is always right.
fn needs_apostrophe(text: &[u8]) -> bool {
    let rest = &text[text.iter().take_while(|&&byte| byte == b'\'').count()..];
    (FORMULA_STARTS.iter()).any(|start| rest.starts_with(start.as_bytes()))
}

/// The text that an export's cell stands for.
pub(crate) fn text_of(cell: &[u8]) -> &[u8] {
    let text = cell.strip_prefix(b"'");
    text.filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}

/// The values and ids of the table, if a file that starts with these bytes is its CSV export.
pub(crate) fn declaration(head: &[u8]) -> Option<Schema> {
    let header = head.split(|byte| b"\r\n".contains(byte)).next()?;
    let header = str::from_utf8(header).ok()?.strip_prefix("\u{feff}\"")?;
    let (gram, value) = header.split_once("\",")?;
    let ids = match gram {
        "gram" => None,
        _ => Some(Digits::new(gram.strip_prefix("id")?.parse().ok()?).ok()?),
    };
    let (values, _) = VALUE_NAMES.into_iter().find(|(_, name)| *name == value)?;
    Some(Schema {
        values,
        ids,
        ..Schema::default()
    })
}

/// Keeps the kind of a failed write, by which the tool knows a closed pipe.
fn io_error(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
