//! Results on standard output, for a person or as JSON, and notes on standard error.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Stdout, Write};

use ngram_store::Value;
use serde_json::{Value as Json, json};

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed one. A message may
/// hold a file's name or a server's words, so its control characters are escaped.
pub fn note(line: impl Display) {
    let _ = writeln!(Escaping::new(io::stderr().lock()), "{line}");
}

/// Shows whole lines of text as [`Text`] does, but keeps their tabs.
pub struct Escaping<W: Write> {
    out: W,
    /// The start of a line, which may end inside a character.
    unended: Vec<u8>,
}

impl<W: Write> Escaping<W> {
    pub fn new(out: W) -> Self {
        let unended = Vec::new();
        Self { out, unended }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (ended, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
        if !ended.is_empty() {
            self.unended.extend(ended);
            let mut shown = String::new();
            for field in self.unended.split_inclusive(|byte| b"\t\n".contains(byte)) {
                let (end, text) = field.split_last().expect("it has its tab or line end");
                shown += &Text(text).to_string();
                shown.push(char::from(*end));
            }
            self.unended.clear();
            self.out.write_all(shown.as_bytes())?;
        }
        self.unended.extend(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A command's result: one record, or a list of rows that is written as it grows.
pub struct Output {
    out: BufWriter<Stdout>,
    json: bool,
    /// How many rows the list has, once there is one.
    rows: Option<usize>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let out = BufWriter::new(io::stdout());
        let rows = None;
        Self { out, json, rows }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn record(&mut self, text: impl Display, json: Json) -> io::Result<()> {
        if self.json {
            writeln!(self.out, "{}", json_text(&json))
        } else {
            writeln!(self.out, "{text}")
        }
    }

    pub fn start_list(&mut self) {
        self.rows = Some(0);
    }

    pub fn row(&mut self, text: impl Display, json: impl FnOnce() -> Json) -> io::Result<()> {
        let rows = self.rows.get_or_insert(0);
        *rows += 1;
        if self.json {
            let opening = if *rows == 1 { "[" } else { "," };
            write!(self.out, "{opening}\n{}", json_text(&json()))
        } else {
            writeln!(self.out, "{text}")
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Closes the list. A failed command never gets here, so its JSON cannot pass for complete.
    pub fn finish(mut self) -> io::Result<()> {
        match self.rows {
            Some(0) if self.json => writeln!(self.out, "[]")?,
            Some(_) if self.json => writeln!(self.out, "\n]")?,
            _ => {}
        }
        self.flush()
    }
}

/// JSON need not escape the control characters from U+007F on, but terminals act on some.
fn json_text(json: &Json) -> String {
    let mut text = String::new();
    for character in json.to_string().chars() {
        match character.is_control() {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text
}

/// A user's bytes. They display with control characters and invalid UTF-8 escaped, so that they
/// can neither break a line nor drive the terminal.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a [u8]);

impl Text<'_> {
    /// A string, or `{"hex": ...}` for bytes that no JSON string can hold.
    pub fn json(self) -> Json {
        match str::from_utf8(self.0) {
            Ok(text) => text.into(),
            Err(_) => json!({ "hex": hex::encode(self.0) }),
        }
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for piece in self.0.utf8_chunks() {
            for character in piece.valid().chars() {
                if character.is_control() {
                    write!(f, "{}", character.escape_default())?;
                } else {
                    write!(f, "{character}")?;
                }
            }
            write!(f, "{}", piece.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

pub fn value_text(value: Value) -> String {
    let mut text = Vec::new();
    value.write_text(&mut text);
    Text(&text).to_string()
}

pub fn value_json(value: Value) -> Json {
    match value {
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Bytes(bytes) => Text(bytes).json(),
    }
}

/// Displays as "1 entry" or "2,500 entries".
pub struct Entries(pub u64);

impl Display for Entries {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = if self.0 == 1 { "entry" } else { "entries" };
        write!(f, "{} {noun}", indicatif::HumanCount(self.0))
    }
}
