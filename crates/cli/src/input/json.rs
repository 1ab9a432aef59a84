//! Streams the entries of `{"otter": 5}`, `[["otter", 5]]` or `["otter"]`, into a sorter.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};

use ngram_store::limits::check_gram;
use ngram_store::{Schema, ValueKind};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::args::ReadArgs;
use super::blocks::Blocks;
use super::lines::MAX_LINE_BYTES;
use super::number::{self, DecimalMark};
use super::oddity::Oddity;
use super::report::{Findings, Ledger, undecodable};
use super::rows::{is_spaced, without_spaces};
use crate::error::quote;
use crate::sort::Sorter;
use crate::{Error, Result, Watch};

const NOT_FINITE: &str = "NaN and Infinity are no counts, nor JSON";
const RECORDS: &str = "to load records, pipe them in as columns with jq -r '[.word, .count] | @csv' \
    (starting with '.[] |' if they are in an array)";

pub fn read(
    blocks: Blocks,
    schema: Schema,
    args: &ReadArgs,
    sorter: &mut Sorter,
    ledger: &mut Ledger,
    watch: Watch,
) -> Result<()> {
    let (place, encoding) = (Place::default(), blocks.encoding);
    let text = Text {
        blocks,
        block: Vec::new(),
        at: 0,
        place: &place,
        watch,
    };
    let mut entries = Entries {
        schema,
        args,
        sorter,
        findings: Findings::default(),
        place: &place,
    };
    let mut json = serde_json::Deserializer::from_reader(text);
    let parsed = json.deserialize_any(&mut entries).and_then(|()| json.end());
    let line = ledger.line + place.line.get();
    ledger.add(entries.findings)?;
    match (place.failure.take(), parsed) {
        (Some(failure), _) => Err(failure),
        (None, Ok(())) => Ok(()),
        (None, Err(error)) => {
            let cause = error.to_string();
            let cause = match cause.split(" at line ").next().unwrap_or_default() {
                "invalid unicode code point" => undecodable(encoding),
                "trailing characters" => format!("more follows the first JSON value; {RECORDS}"),
                _ if error.is_data() => format!(
                    "this JSON is not an object of counts, nor pairs of a gram and a count; {RECORDS}"
                ),
                _ if error.is_io() => {
                    format!("an entry is too long: the limit is {MAX_LINE_BYTES} bytes")
                }
                "expected value" if b"NI".contains(&place.last.get()) => NOT_FINITE.to_owned(),
                fault => format!("this JSON is damaged at column {}: {fault}", error.column()),
            };
            Err(ledger.refuse(line, cause))
        }
    }
}

/// What the parser's source and its visitor tell each other, since serde stands between them.
#[derive(Default)]
struct Place {
    /// Line ends passed.
    line: Cell<u64>,
    /// Bytes since the last entry. The parser holds a string whole, so this must be bounded.
    entry_bytes: Cell<usize>,
    /// The byte that the parser took last.
    last: Cell<u8>,
    /// What went wrong outside the parser.
    failure: Cell<Option<Error>>,
}

/// A file's blocks as a reader. The parser takes a byte at a time.
struct Text<'a> {
    blocks: Blocks,
    block: Vec<u8>,
    at: usize,
    place: &'a Place,
    watch: Watch<'a>,
}

impl Read for Text<'_> {
    #[inline]
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Some(first) = into.first_mut() else {
            return Ok(0);
        };
        while self.at == self.block.len() {
            match self.blocks.wait(self.watch) {
                Ok(Some(block)) => (self.block, self.at) = (block.text, 0),
                Ok(None) => return Ok(0),
                Err(failure) => {
                    self.place.failure.set(Some(failure));
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
        *first = self.block[self.at];
        // The parser looks one byte past a value, so a line end counts from the byte after it.
        let last = self.place.last.replace(*first);
        let starts_line = last == b'\n' || last == b'\r' && *first != b'\n';
        self.place.line.update(|line| line + u64::from(starts_line));
        self.place.entry_bytes.update(|bytes| bytes + 1);
        self.at += 1;
        match self.place.entry_bytes.get() > MAX_LINE_BYTES {
            true => Err(io::ErrorKind::InvalidData.into()),
            false => Ok(1),
        }
    }
}

struct Entries<'a> {
    schema: Schema,
    args: &'a ReadArgs,
    sorter: &'a mut Sorter,
    findings: Findings,
    place: &'a Place,
}

impl Entries<'_> {
    /// Fails to stop the parser. The cause is then in the findings, or in the place.
    fn take<E: de::Error>(&mut self, gram: &str, value: &RawValue) -> std::result::Result<(), E> {
        self.place.entry_bytes.set(0);
        self.findings.line = self.place.line.get();
        let trimmed = self.args.trim.then(|| gram.trim_ascii());
        let gram = without_spaces(trimmed.unwrap_or(gram).as_bytes(), self.args);
        let json = value.get();
        let string = (json.starts_with('"')).then(|| serde_json::from_str::<String>(json));
        let text = match (&string, json, &self.args.default_count) {
            (Some(Ok(string)), ..) => string,
            (_, "null", Some(count)) => count,
            (_, "null", None) if self.schema.values != ValueKind::Bytes => "",
            (_, text, _) => text,
        };
        let mark = (string.as_ref()).map_or(DecimalMark::Point, |_| DecimalMark::Unknown);
        let checked = check_gram(&gram).map_err(|error| error.to_string());
        match checked.and_then(|()| number::parse(text.as_bytes(), self.schema.values, mark)) {
            Ok(value) => {
                self.findings.rows += 1;
                if is_spaced(&gram, self.schema) {
                    self.findings.note(Oddity::Spaced);
                }
                let pushed = self.sorter.push(&self.schema.stored(&gram), value);
                pushed.map_err(|failure| self.place.failure.set(Some(failure)))
            }
            Err(cause) => {
                let is_record = self.findings.rows == 0
                    && string.is_some()
                    && self.schema.values != ValueKind::Bytes;
                let advice = match text {
                    "" => "; if some grams have none, pass --default-count N",
                    _ if is_record => &format!("; {RECORDS}"),
                    _ => "",
                };
                (self.findings).refuse_line(format!("at {}, {cause}{advice}", quote(&gram)));
                self.args.decode.skip_bad_lines.then_some(()).ok_or(())
            }
        }
        .map_err(|()| E::custom("stopped"))
    }
}

impl<'de> Visitor<'de> for &mut Entries<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("grams and counts")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<(), A::Error> {
        while let Some((gram, value)) = object.next_entry::<String, Box<RawValue>>()? {
            self.take(&gram, &value)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            let lone = serde_json::from_str(item.get()).map(|gram| (gram, RawValue::NULL));
            let pair = lone.or_else(|_| serde_json::from_str::<(String, _)>(item.get()));
            let (gram, value) = pair.map_err(de::Error::custom)?;
            self.take(&gram, value)?;
        }
        Ok(())
    }
}
