//! Splits a row at its separators.
//!
//! The `csv` crate would accept a broken quote in silence, and cannot say whether a field was
//! quoted, which decides whether its spaces belong to it.

use std::ops::Range;

use memchr::memchr;

use super::lines::{self, MAX_LINE_BYTES};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quoting {
    /// A quote is a character like any other, as in SRILM's files.
    None,
    /// Only a field like `"say ""hi"""` or `"a, b"` is quoted, as in a sheet saved with tabs.
    Needed,
    /// RFC 4180, and spaces may stand around the quotes.
    Csv,
}

pub struct Field {
    range: Range<usize>,
    pub quoted: bool,
}

impl Field {
    /// The field as it is written, less its outer quotes.
    pub fn raw<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        &row[self.range.clone()]
    }

    pub fn append_to(&self, row: &[u8], out: &mut Vec<u8>) {
        let mut rest = self.raw(row);
        while let Some(quote) = memchr(b'"', rest).filter(|_| self.quoted) {
            out.extend_from_slice(&rest[..=quote]);
            rest = &rest[quote + 2..];
        }
        out.extend_from_slice(rest);
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadQuote {
    #[error("a quote opens a field and is never closed")]
    Unclosed,
    #[error("text follows a closing quote; in CSV, a quote inside a field is written twice")]
    Stray,
}

/// Splits the row that `text` starts with, whose first line ends at `end`. Returns where the row
/// ends, which is later if a quoted field holds a line break.
pub fn split(
    text: &[u8],
    mut end: usize,
    separator: u8,
    quoting: Quoting,
    fields: &mut Vec<Field>,
) -> Result<usize, BadQuote> {
    fields.clear();
    let mut at = 0;
    loop {
        let opening = skip_spaces(text, at);
        let start = if separator == b' ' { opening } else { at };
        if quoting == Quoting::Csv && text.get(opening) == Some(&b'"') {
            let closing = closing_quote(&text[..text.len().min(MAX_LINE_BYTES).max(end)], opening)?;
            fields.push(Field {
                range: opening + 1..closing,
                quoted: true,
            });
            if closing > end {
                end = lines::end(text, closing);
            }
            at = match separator {
                b' ' => closing + 1,
                _ => skip_spaces(text, closing + 1),
            };
            if at < end && text[at] != separator {
                return Err(BadQuote::Stray);
            }
        } else {
            at = memchr(separator, &text[start..end]).map_or(end, |len| start + len);
            let quoted = quoting == Quoting::Needed && needs_its_quotes(&text[start..at]);
            let range = start + usize::from(quoted)..at - usize::from(quoted);
            fields.push(Field { range, quoted });
        }
        if at >= end {
            return Ok(end);
        }
        at += 1;
    }
}

fn skip_spaces(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|&&byte| byte == b' ').count()
}

fn closing_quote(text: &[u8], opening: usize) -> Result<usize, BadQuote> {
    let mut at = opening + 1;
    loop {
        let rest = text.get(at..).unwrap_or_default();
        at += memchr(b'"', rest).ok_or(BadQuote::Unclosed)?;
        if text.get(at + 1) != Some(&b'"') {
            return Ok(at);
        }
        at += 2;
    }
}

fn needs_its_quotes(field: &[u8]) -> bool {
    matches!(field, [b'"', inner @ .., b'"'] if inner.iter().any(|byte| b"\",;".contains(byte)))
        && closing_quote(field, 0) == Ok(field.len() - 1)
}

/// How much of some lines of CSV is whole rows. The rest has a quote that later lines may close.
pub fn whole_rows(text: &[u8], separator: u8) -> usize {
    let (mut at, mut fields) = (0, Vec::new());
    while let Some(quote) = memchr(b'"', &text[at..]) {
        at += lines::last_start(&text[at..at + quote]);
        let row = &text[at..];
        let end = lines::end(row, 0);
        at += match split(row, end, separator, Quoting::Csv, &mut fields) {
            Err(BadQuote::Unclosed) if row.len() < MAX_LINE_BYTES => return at,
            row_end => row_end.unwrap_or(end),
        };
    }
    text.len()
}

/// The separator that a line alone suggests: a space only if it has no other.
pub fn separator_in(line: &[u8]) -> u8 {
    let mut separators = b"\t;,".iter().copied();
    separators.find(|byte| line.contains(byte)).unwrap_or(b' ')
}

/// A line split at the separator that it suggests, with no regard to quotes.
pub fn cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let separator = separator_in(line);
    line.split(move |&byte| byte == separator)
}

/// A line split at anything that could be a separator, and at quotes.
pub fn any_cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b" \t,;\"".contains(byte))
        .filter(|cell| !cell.is_empty())
}

pub fn words(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}
