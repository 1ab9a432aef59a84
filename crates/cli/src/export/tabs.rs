//! `gram<TAB>value` lines that read back exactly.

use std::io::{self, Write};

use ngram_store::{Schema, Value, ValueKind};

use super::marks;
use crate::signature::{self, Wrapping};
use crate::totals;

/// Rows are written this many bytes at a time. It is more than a reader settles the shape from.
const BUFFER_BYTES: usize = 128 * 1024;
/// A reader settles the shape from the rows that start this early.
const OPENING_BYTES: usize = 64 * 1024;

/// Writes a table's entries, in any order. It buffers.
pub struct TabWriter<W: Write> {
    out: W,
    schema: Schema,
    buffer: Vec<u8>,
    value: Vec<u8>,
    started: bool,
    rows: u64,
    sum: f64,
}

impl<W: Write> TabWriter<W> {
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
            && !totals::is_exact(gram, amount, self.sum, self.rows);
        if is_plain {
            self.buffer.extend_from_slice(gram);
            self.buffer.push(b'\t');
            self.buffer.extend_from_slice(&self.value);
        } else {
            for field in [gram, &self.value] {
                marks::escape(field, &mut self.buffer);
                self.buffer.push(b'\t');
            }
            self.buffer.extend_from_slice(marks::ESCAPED);
        }
        self.buffer.push(b'\n');
        (self.rows, self.sum) = (self.rows + 1, self.sum + amount);
        if self.buffer.len() >= BUFFER_BYTES {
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
        // An export with no bytes at all would look like one that failed.
        let is_usual =
            self.schema.values == ValueKind::Int && self.schema.ids.is_none() && self.rows > 0;
        if !std::mem::replace(&mut self.started, true) && (!is_usual || misleads(&self.buffer)) {
            writeln!(self.out, "{}", marks::declare(self.schema))?;
        }
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

fn is_plain(field: &[u8]) -> bool {
    memchr::memchr3(b'\t', b'\n', b'\r', field).is_none()
        && str::from_utf8(field).is_ok_and(|text| !text.starts_with('\u{feff}'))
}

/// Whether the first rows look like another kind of file: an archive, a table under pandas'
/// header, padded columns, or the output of `uniq -c`. All other rows of a gram, a tab and an
/// integer are read as just that.
fn misleads(rows: &[u8]) -> bool {
    let end = rows
        .iter()
        .skip(OPENING_BYTES - 1)
        .position(|&byte| byte == b'\n');
    let opening = &rows[..end.map_or(rows.len(), |len| OPENING_BYTES + len)];
    let lines = || opening.split_inclusive(|&byte| byte == b'\n');
    let grams: Vec<&[u8]> = lines()
        .filter_map(|line| line.split(|&byte| byte == b'\t').next())
        .collect();
    let is_blank = |gram: &[u8]| gram.trim_ascii().is_empty();
    let is_misread = match grams[..] {
        [first, _, ..] => {
            is_blank(first) && rows[first.len()..].starts_with(b"\t0\n")
                || grams.iter().all(|gram| is_blank(gram))
                || grams.iter().all(|gram| gram.ends_with(b" "))
        }
        _ => false,
    };
    // An escaped row shows as well as a first line does that the file is an export.
    let is_marked = lines().any(marks::is_escaped);
    Wrapping::of(rows).is_some() || !is_marked && (is_misread || signature::is_padded_uniq(lines()))
}
