//! CSV for pandas, R and spreadsheets.

use std::io::{self, Write};

use ::csv::{QuoteStyle, Writer, WriterBuilder};
use ngram_store::{Schema, Value, ValueKind};

use crate::error::quote;

/// Writes a header, then a row an entry. Text is quoted, so that its spaces are read as meant.
pub struct CsvWriter<W: Write> {
    writer: Writer<W>,
    value: Vec<u8>,
    schema: Schema,
    has_formula: bool,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W, schema: Schema) -> io::Result<Self> {
        let mut writer = WriterBuilder::new()
            .quote_style(QuoteStyle::NonNumeric)
            .buffer_capacity(128 * 1024)
            .from_writer(out);
        let value = if schema.values == ValueKind::Int {
            "count"
        } else {
            "value"
        };
        writer.write_record(["gram", value]).map_err(io_error)?;
        Ok(Self {
            writer,
            value: Vec::new(),
            schema,
            has_formula: false,
        })
    }

    /// Takes a gram as the table stores it. CSV has no escapes, so it must be text.
    pub fn write(&mut self, gram: &[u8], value: Value) -> io::Result<()> {
        self.value.clear();
        value.write_text(&mut self.value);
        let fields = [gram, &self.value];
        if fields
            .iter()
            .any(|field| field.contains(&0) || str::from_utf8(field).is_err())
        {
            return Err(io::Error::other(format!(
                "the entry {} has a NUL or is not UTF-8, which CSV cannot hold; export to a .tsv file",
                quote(gram)
            )));
        }
        let text = if value.kind() == ValueKind::Bytes {
            &fields[..]
        } else {
            &fields[..1]
        };
        self.has_formula |= text
            .iter()
            .any(|field| matches!(field, [b'=' | b'+' | b'-' | b'@', _, ..]));
        self.writer.write_record(fields).map_err(io_error)
    }

    /// Writes what is held back, and returns what the user must know to read it whole. No
    /// quoting keeps pandas from taking `null` for a missing value, or a spreadsheet from taking
    /// `=a` for a formula.
    pub fn finish(mut self) -> io::Result<Vec<&'static str>> {
        self.writer.flush()?;
        let pandas = match self.schema.values {
            ValueKind::Int | ValueKind::Float => {
                "In pandas: read_csv(FILE, dtype={'gram': str}, keep_default_na=False)"
            }
            ValueKind::Bytes => "In pandas: read_csv(FILE, dtype=str, keep_default_na=False)",
        };
        let formulas =
            "Some text starts with =, +, - or @, so in a spreadsheet, import its column as text.";
        let ids = "Its grams are ids, which --ids would hash again; to load them back, export to a .tsv file.";
        let notes = [
            Some(pandas),
            self.has_formula.then_some(formulas),
            self.schema.ids.map(|_| ids),
        ];
        Ok(notes.into_iter().flatten().collect())
    }
}

/// Keeps the kind of a failed write, by which the tool knows a closed pipe.
fn io_error(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
