//! Where the text is in a file: in its lines, in a field of JSON Lines, or in a column of a table.
//!
//! A *record* is what holds one document. It is a line, unless a quoted cell has line breaks.

use std::borrow::Cow;

use super::json_lines;
use super::table::{self, Table};
use crate::input::{DecodeArgs, lines};
use crate::{Error, Result, signature};

const ARPA: &str = "this is an ARPA language model, which holds probabilities and no text; load it \
    with ngram load, give the text that it was built from";

/// How files of running text are read.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct DocumentArgs {
    /// The text's field in JSON Lines (a.b is b within a), or its column in CSV or TSV, by name or number
    #[arg(long, value_name = "NAME")]
    pub field: Option<String>,
    /// Take lines as they stand, even if they look like JSON or a table
    #[arg(long, conflicts_with = "field")]
    pub plain: bool,
    #[command(flatten)]
    pub decode: DecodeArgs,
}

/// How one file holds its documents.
pub struct Documents(Kind);

enum Kind {
    Lines,
    /// With the path of the text's field.
    Json(String),
    Table(Table),
}

impl Documents {
    /// Settles that from the start of the file, given `--field` and `--plain`. Without either, it
    /// refuses a file whose labels, quotes and braces would be taken for text.
    pub fn new(start: &[u8], field: Option<&str>, plain: bool) -> Result<Self> {
        let start = start.strip_prefix(lines::BOM).unwrap_or(start);
        let kind = match field {
            _ if plain => Ok(Kind::Lines),
            Some(field) => Kind::with_field(start, field),
            None => match advice(start) {
                Some(advice) => Err(advice + ", or pass --plain to take it as it stands"),
                None => Ok(Kind::Lines),
            },
        };
        kind.map(Self).map_err(Error::Sentence)
    }

    /// Whether each line is a text as it stands.
    pub fn are_lines(&self) -> bool {
        matches!(self.0, Kind::Lines)
    }

    /// Whether a record may have more than one line.
    pub(super) fn may_span_lines(&self) -> bool {
        matches!(self.0, Kind::Table(_))
    }

    /// Whether the record goes on after this line. `was_open` is the answer for the line before.
    pub fn is_open_after(&self, line: &[u8], was_open: bool) -> bool {
        matches!(&self.0, Kind::Table(table) if table.is_open_after(line, was_open))
    }

    /// A record's text, or `None` for a header or a blank line between documents.
    pub fn text<'a>(&self, record: &'a str) -> Result<Option<Cow<'a, str>>> {
        let text = match &self.0 {
            Kind::Lines => return Ok(Some(record.into())),
            _ if record.trim_ascii().is_empty() => Ok(None),
            Kind::Json(path) => json_lines::field(record, path).map(Some),
            Kind::Table(table) => table.text(record),
        };
        Ok(text.map_err(Error::Sentence)?.map(Cow::Owned))
    }

    /// The table, if the file is one.
    pub(super) fn table(&self) -> Option<&Table> {
        match &self.0 {
            Kind::Table(table) => Some(table),
            _ => None,
        }
    }

    /// As [`table::records`].
    pub(super) fn records<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
        table::records(text, |line, was_open| self.is_open_after(line, was_open))
    }

    /// What the file is, for the report.
    pub(super) fn name(&self) -> &'static str {
        match &self.0 {
            Kind::Lines => "running text",
            Kind::Json(_) => "JSON",
            Kind::Table(table) => table.name(),
        }
    }
}

impl Kind {
    fn with_field(start: &[u8], field: &str) -> std::result::Result<Self, String> {
        if let Some(advice) = json_lines::advice_on_document(start) {
            return Err(advice.to_owned());
        }
        let opens_object = matches!(start.trim_ascii_start(), [] | [b'{', ..]);
        match opens_object || json_lines::advice(start).is_some() {
            true => Ok(Self::Json(field.to_owned())),
            false => Table::with_column(start, field).map(Self::Table),
        }
    }
}

/// What to do about a file that is not plain text.
fn advice(start: &[u8]) -> Option<String> {
    (json_lines::advice(start))
        .or_else(|| json_lines::advice_on_document(start).map(str::to_owned))
        .or_else(|| signature::arpa_line(lines::sample(start)).map(|_| ARPA.to_owned()))
        .or_else(|| Table::advice(start))
}
