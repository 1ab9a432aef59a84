//! The lines of an export.
//!
//! ```text
//! #ngram-export v1 values=int ids=10     only where plain rows would be read as something else
//! gram<TAB>value                         exactly as stored, backslashes and all
//! a\tb<TAB>value<TAB>#escaped            only for a row that cannot be written plainly
//! ```
//!
//! Each escaped row carries its own mark, so it survives `sort`, `grep` and `cat`.

use std::io::{self, Write};

use ngram_store::ids::Digits;
use ngram_store::{Schema, Tokens, Value, ValueKind};

use super::detect::{self, Layout, SAMPLE_BYTES};
use super::lines::BOM;
use super::shape::{Shape, Table};
use super::source::Wrapping;
use super::{ReadArgs, totals};
use crate::error::quote;

/// The third field of an escaped row.
pub const ESCAPED: &[u8] = b"#escaped";
const DECLARATION: &str = "#ngram-export";
const VERSION: &str = "v1";

/// Writes a table's entries, in any order, as lines that read back exactly. It buffers.
pub struct ExportWriter<W: Write> {
    out: W,
    schema: Schema,
    buffer: Vec<u8>,
    value: Vec<u8>,
    started: bool,
    rows: u64,
    sum: f64,
}

impl<W: Write> ExportWriter<W> {
    pub fn new(out: W, schema: Schema) -> Self {
        Self {
            out,
            schema,
            buffer: Vec::new(),
            value: Vec::new(),
            started: false,
            rows: 0,
            sum: 0.0,
        }
    }

    /// Takes a gram as the table stores it.
    pub fn write(&mut self, gram: &[u8], value: Value) -> io::Result<()> {
        self.value.clear();
        value.write_text(&mut self.value);
        let amount = totals::amount(value);
        let is_blank = gram.trim_ascii().is_empty() && self.value.trim_ascii().is_empty();
        let is_plain = is_plain(gram)
            && (value.kind() != ValueKind::Bytes || is_plain(&self.value))
            && !is_blank
            && !totals::is_total(gram, amount, self.sum, self.rows);
        if is_plain {
            self.buffer.extend_from_slice(gram);
            self.buffer.push(b'\t');
            self.buffer.extend_from_slice(&self.value);
        } else {
            for field in [gram, &self.value] {
                escape(field, &mut self.buffer);
                self.buffer.push(b'\t');
            }
            self.buffer.extend_from_slice(ESCAPED);
        }
        self.buffer.push(b'\n');
        (self.rows, self.sum) = (self.rows + 1, self.sum + amount);
        // The first write is thus at least the sample that a reader settles the shape from.
        if self.buffer.len() >= 2 * SAMPLE_BYTES {
            self.write_buffer()?;
        }
        Ok(())
    }

    /// Writes what is held back, flushes, and returns the destination.
    pub fn finish(mut self) -> io::Result<W> {
        self.write_buffer()?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.started, true) && self.needs_declaration() {
            let Schema {
                values,
                tokens,
                ids,
                ..
            } = self.schema;
            let tokens = tokens.map(|tokens| format!(" tokens={}", tokens.name()));
            let ids = ids.map(|digits| format!(" ids={}", digits.get()));
            let rest = tokens.unwrap_or_default() + &ids.unwrap_or_default();
            let values = values.name();
            writeln!(self.out, "{DECLARATION} {VERSION} values={values}{rest}")?;
        }
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Asks the reader itself what it would make of the rows alone.
    fn needs_declaration(&self) -> bool {
        if self.schema.values != ValueKind::Int || self.schema.ids.is_some() {
            return true;
        }
        let plain = Layout::of(Shape::Table(Table::plain()));
        let settled = detect::settle(&self.buffer, ValueKind::Int, &ReadArgs::default());
        let read_plainly = settled.is_ok_and(|layout| {
            Layout {
                certain: false,
                ..layout
            } == plain
        });
        !self.buffer.is_empty() && (!read_plainly || Wrapping::of(&self.buffer).is_some())
    }
}

fn is_plain(field: &[u8]) -> bool {
    memchr::memchr3(b'\t', b'\n', b'\r', field).is_none()
        && !field.starts_with(BOM)
        && str::from_utf8(field).is_ok()
}

fn escape(field: &[u8], out: &mut Vec<u8>) {
    for chunk in field.utf8_chunks() {
        for char in chunk.valid().chars() {
            let mut bytes = [0; 4];
            let bytes = char.encode_utf8(&mut bytes).as_bytes();
            match char {
                '\0'..='\x1f' | '\x7f' | '\\' | '\u{feff}' => out.extend(bytes.escape_ascii()),
                _ => out.extend_from_slice(bytes),
            }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}

pub fn is_escaped(line: &[u8]) -> bool {
    let mut fields = line.trim_ascii_end().split(|&byte| byte == b'\t');
    fields.nth(2) == Some(ESCAPED) && fields.next().is_none()
}

pub fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let mut rest = field;
    loop {
        let (byte, len) = match rest {
            [] => return Ok(()),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'x', high, low, ..] if let Some((high, low)) = hex(high).zip(hex(low)) => {
                ((high << 4 | low) as u8, 4)
            }
            [b'\\', ..] => {
                let field = quote(field);
                return Err(format!(
                    r"{field} has an escape other than \\, \t, \n, \r or \xHH"
                ));
            }
            [byte, ..] => (*byte, 1),
        };
        out.push(byte);
        rest = &rest[len..];
    }
}

/// The settings that a line declares, if it is an export's first line. No row can be taken for
/// one, since a row has a tab.
pub fn declaration(line: &[u8]) -> Result<Option<Schema>, String> {
    let line = str::from_utf8(line.trim_ascii_end()).unwrap_or_default();
    let mut words = line.split(' ');
    if words.next() != Some(DECLARATION) || line.contains('\t') {
        return Ok(None);
    }
    let schema = (words.next() == Some(VERSION))
        .then(Schema::default)
        .and_then(|schema| {
            words.try_fold(schema, |mut schema, setting| {
                match setting.split_once('=')? {
                    ("values", name) => schema.values = ValueKind::from_name(name.as_bytes())?,
                    ("tokens", name) => schema.tokens = Some(Tokens::from_name(name.as_bytes())?),
                    ("ids", digits) => schema.ids = Some(Digits::new(digits.parse().ok()?).ok()?),
                    _ => return None,
                }
                Some(schema)
            })
        });
    let unknown = || {
        let line = quote(line.as_bytes());
        format!("{line} has a version or setting that this ngram does not know; upgrade it")
    };
    schema.map(Some).ok_or_else(unknown)
}
