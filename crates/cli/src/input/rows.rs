//! Turns one block of a count file into entries.

use std::borrow::Cow;

use encoding_rs::Encoding;
use ngram_store::limits::{MAX_GRAM_BYTES, check_gram};
use ngram_store::{Schema, Tokens, Value, ValueKind};

use super::args::ReadArgs;
use super::detect::is_comment;
use super::dialect::{Dialect, EdgeSpaces};
use super::fields::{Quoting, words};
use super::lines::{self, BOM, MAX_LINE_BYTES, Utf8Check};
use super::number::{self, is_number};
use super::oddity::Oddity;
use super::report::{Findings, undecodable};
use super::shape::{Scratch, Shape};
use crate::error::quote;
use crate::export::{csv, marks};
use crate::sort::Batch;
use crate::{Result, scan, totals};

/// What a block held. Lines are numbered as in its findings.
#[derive(Default)]
pub struct Outcome {
    pub findings: Findings,
    /// The rows that are [`Oddity::Undecided`], with their grams as written.
    pub set_aside: Option<Batch>,
    pub sum: f64,
    pub largest: totals::Row,
}

/// Reads the blocks of one file.
pub struct RowReader<'a> {
    pub dialect: &'a Dialect,
    pub schema: Schema,
    pub encoding: &'static Encoding,
    pub args: &'a ReadArgs,
    pub default_count: Option<Value<'a>>,
}

/// A shape whose usual rows, a gram and plain digits, are read without the general rules.
#[derive(Clone, Copy)]
enum Shortcut {
    Pair { separator: u8, quotes: bool },
    Space,
}

struct Parsed<'a> {
    gram: Cow<'a, [u8]>,
    is_defaulted: bool,
    value: Value<'a>,
    end: usize,
    oddity: Option<Oddity>,
}

impl RowReader<'_> {
    /// Reads `text` from `at` on. A bad line is noted, and is the last unless they are skipped.
    pub fn read(&self, text: &[u8], mut at: usize, batch: &mut Batch) -> Result<Outcome> {
        let (mut outcome, mut scratch) = (Outcome::default(), Scratch::default());
        outcome.findings.find_odd_spaces(text, false);
        let mut utf8 = Utf8Check::new(text, at);
        let mut largest = (at, 0, 0.0);
        let shortcut = self.shortcut();
        let minds_spaces = self.schema.tokens == Some(Tokens::Chars) && text.contains(&b' ');
        outcome.findings.line = lines::count_ends(&text[..at]);
        while at < text.len() {
            let rest = &text[at..];
            let end = if let Some((gram, count, end)) = shortcut.and_then(|way| way.read(rest))
                && utf8.is_valid_until(at + end)
                && !(minds_spaces && gram.contains(&b' '))
            {
                match self.schema.ids {
                    None => batch.push_start(rest, gram.len(), Value::Int(count))?,
                    Some(_) => self.store(gram, Value::Int(count), batch)?,
                }
                outcome.findings.rows += 1;
                outcome.sum += count as f64;
                if count as f64 > largest.2 {
                    largest = (at, outcome.findings.line, count as f64);
                }
                at + end
            } else {
                let line = outcome.findings.line;
                let mut end = lines::end(text, at);
                match self.parse(rest, end - at, &mut scratch) {
                    Ok(Some(row)) if utf8.is_valid_until(at + row.end) => {
                        match row.oddity {
                            Some(Oddity::Undecided) => {
                                let aside =
                                    outcome.set_aside.get_or_insert_with(|| batch.another());
                                aside.push(&row.gram, row.value)?;
                            }
                            _ => self.store(&row.gram, row.value, batch)?,
                        }
                        outcome.take(&row, &rest[..row.end]);
                        if totals::amount(row.value) > largest.2 {
                            largest = (at, line, totals::amount(row.value));
                        }
                        end = at + row.end;
                    }
                    Ok(None) => {}
                    _ if self.is_remark(&text[at..end]) => outcome.findings.heading_lines += 1,
                    other => {
                        if let Some(cause) = self.fault(other.err(), &text[at..end], utf8.take(end))
                        {
                            outcome.findings.refuse_line(cause);
                            if !self.args.decode.skip_bad_lines {
                                break;
                            }
                        }
                    }
                }
                end
            };
            outcome.findings.line += u64::from(end < text.len());
            at = lines::after(text, end);
        }
        let mut gram_at = |at: usize| {
            let (rest, end) = (&text[at..], lines::end(text, at) - at);
            let row = self.parse(rest, end, &mut scratch).ok().flatten()?;
            (!marks::is_escaped(&rest[..end])).then(|| row.gram.into_owned())
        };
        let (at, line, amount) = largest;
        let (gram, before) = (gram_at(at), lines::last_start(text[..at].trim_ascii_end()));
        let is_in_order = before == at || gram_at(before) < gram;
        outcome.largest = totals::Row {
            line,
            gram,
            amount,
            is_in_order,
        };
        Ok(outcome)
    }

    fn has_ids(&self) -> bool {
        (self.dialect.declared).is_some_and(|schema| schema.ids.is_some())
    }

    fn shortcut(&self) -> Option<Shortcut> {
        match &self.dialect.shape {
            _ if self.schema.values != ValueKind::Int || self.has_ids() => None,
            Shape::Columns(columns) if columns.is_pair() => Some(Shortcut::Pair {
                separator: columns.separator,
                quotes: columns.quoting != Quoting::None,
            }),
            Shape::Space => Some(Shortcut::Space),
            _ => None,
        }
    }

    #[inline]
    fn store(&self, gram: &[u8], value: Value, batch: &mut Batch) -> Result<()> {
        if self.schema.ids.is_none() || self.has_ids() {
            return batch.push(gram, value);
        }
        batch.push(&self.schema.stored(gram), value)
    }

    /// The row that `text` starts with, or `None` for a blank line.
    fn parse<'a>(
        &'a self,
        text: &'a [u8],
        end: usize,
        scratch: &'a mut Scratch,
    ) -> std::result::Result<Option<Parsed<'a>>, String> {
        let (shape, edge_spaces) = (&self.dialect.shape, self.dialect.edge_spaces);
        if end > MAX_LINE_BYTES {
            return Err(too_long());
        }
        // A mark that is the whole gram was counted as a character.
        let mark = match text.strip_prefix(BOM) {
            Some(rest) if !rest.starts_with(&[shape.separator()]) => BOM.len(),
            _ => 0,
        };
        let is_export = self.dialect.declared.is_some();
        if shape.is_blank(&text[mark..end]) || mark > 0 && is_export && self.is_remark(&text[..end])
        {
            return Ok(None);
        }
        let (text, line_end) = (&text[mark..], end - mark);
        let default_count = self.default_count.filter(|_| {
            !(shape.split(text, line_end, scratch)).is_ok_and(|row| is_number(row.value))
                && shape.split_countless(text, line_end, scratch).is_some()
                && !self.is_remark(&text[..line_end])
        });
        let mut row = match default_count {
            Some(_) => (shape.split_countless(text, line_end, scratch)).expect("it was just split"),
            None => shape.split(text, line_end, scratch)?,
        };
        if is_export && shape.separator() == b',' {
            (row.gram, row.value) = (csv::text_of(row.gram), csv::text_of(row.value));
        }
        let parse = || number::parse(row.value, self.schema.values, self.dialect.decimal_mark);
        let value = default_count.map_or_else(parse, Ok)?;
        let trimmed = row.gram.trim_ascii();
        let is_undecided = edge_spaces == EdgeSpaces::Undecided && !row.exact;
        let trims = edge_spaces == EdgeSpaces::Trim && !row.exact
            || is_undecided && row.gram.len() > MAX_GRAM_BYTES;
        let gram = if trims { trimmed } else { row.gram };
        let stored = without_spaces(gram, self.args);
        check_gram(&stored).map_err(|error| error.to_string())?;
        if self.has_ids() && !(self.schema.ids).is_some_and(|digits| digits.is_id(gram)) {
            return Err(quote(gram) + " is not an id, as the file's first line says its grams are");
        }
        let oddity = match gram {
            _ if mark + row.end > end => Some(Oddity::LineBreak),
            _ if gram.len() < row.gram.len() => Some(Oddity::Trimmed),
            _ if stored.len() < gram.len() || is_export => None,
            _ if is_undecided && trimmed.len() < gram.len() => Some(Oddity::Undecided),
            _ if is_spaced(gram, self.schema) => Some(Oddity::Spaced),
            _ if row.exact => None,
            [] => Some(Oddity::Empty),
            _ if trimmed.len() < gram.len() => Some(Oddity::Padded),
            [..b' ', ..] | [.., ..b' '] => Some(Oddity::Control),
            [b'"', _, .., b'"'] => Some(Oddity::Quoted),
            _ => None,
        };
        Ok(Some(Parsed {
            gram: stored,
            is_defaulted: default_count.is_some(),
            value,
            end: mark + row.end,
            oddity,
        }))
    }

    /// Whether a line that is no row is a comment, or a heading that a joined file brought along.
    /// A bare `#` is a gram in a file that does not start with comments.
    fn is_remark(&self, line: &[u8]) -> bool {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let is_like = |above: &[u8]| above == line || is_comment(above) && is_comment(line);
        let has_text = words(line).count() > 1 && !line.contains(&b'\t');
        is_comment(line) && has_text && self.args.skip_lines.is_none()
            || self.dialect.heading.iter().any(|(_, above)| is_like(above))
    }

    /// What is wrong with a line that gave no row, unless it is an export's first line.
    fn fault(&self, cause: Option<String>, line: &[u8], is_utf8: bool) -> Option<String> {
        let Some(cause) = cause.filter(|_| is_utf8 || line.len() > MAX_LINE_BYTES) else {
            return Some(undecodable(self.encoding));
        };
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let ids = |schema: Option<Schema>| schema.and_then(|schema| schema.ids);
        match marks::declaration(line) {
            Ok(None) => Some(cause + self.advice(line)),
            Ok(declared) if ids(declared) == ids(self.dialect.declared) => None,
            Ok(_) => {
                Some("an export with other ids starts here; give it as a file of its own".into())
            }
            Err(cause) => Some(cause),
        }
    }

    /// The flag, if any, under which a bad line would be a row.
    fn advice(&self, line: &[u8]) -> &'static str {
        let (shape, mut scratch) = (&self.dialect.shape, Scratch::default());
        let is_bytes = self.schema.values == ValueKind::Bytes;
        let has_key = line.windows(2).any(|pair| pair == b"\":");
        let countless = shape.split_countless(line, line.len(), &mut scratch);
        if line.len() > MAX_LINE_BYTES || is_bytes || shape.is_row(line) {
            ""
        } else if line.trim_ascii().starts_with(b"\"") && has_key {
            "; if the file is JSON, pass over the lines above its opening brace with --skip-lines N"
        } else if *shape == Shape::Space && Shape::Tagged.is_row(line) {
            "; if the last word is a tag, pass --format tagged"
        } else if self.default_count.is_none() && countless.is_some() {
            "; if some rows have no count, pass --default-count N (--skip-lines N passes over a title)"
        } else {
            ""
        }
    }
}

/// A gram under `--ignore-spaces`. One that is nothing but spaces stays as it is.
pub fn without_spaces<'a>(gram: &'a [u8], args: &ReadArgs) -> Cow<'a, [u8]> {
    match args.ignore_spaces.then(|| str::from_utf8(gram)) {
        Some(Ok(text)) if !text.trim().is_empty() => {
            text.replace(char::is_whitespace, "").into_bytes().into()
        }
        _ => gram.into(),
    }
}

/// Whether a space stands between a gram's characters, in a table where it is a token itself.
pub fn is_spaced(gram: &[u8], schema: Schema) -> bool {
    schema.tokens == Some(Tokens::Chars) && gram.trim_ascii().contains(&b' ')
}

pub fn too_long() -> String {
    format!(
        "the line is too long: the limit is {MAX_LINE_BYTES} bytes, and {MAX_GRAM_BYTES} for its gram"
    )
}

impl Outcome {
    fn take(&mut self, row: &Parsed, text: &[u8]) {
        self.findings.rows += 1;
        self.sum += totals::amount(row.value);
        let oddities = [row.is_defaulted.then_some(Oddity::Defaulted), row.oddity];
        (oddities.into_iter().flatten()).for_each(|oddity| self.findings.note(oddity));
        if row.oddity == Some(Oddity::LineBreak) {
            self.findings.line += lines::count_ends(text);
        }
    }
}

impl Shortcut {
    /// The gram, the count and the end of the first line, if there is nothing unusual about it.
    #[inline(always)]
    fn read(self, text: &[u8]) -> Option<(&[u8], i64, usize)> {
        let (gap, quotes) = match self {
            Self::Pair { separator, quotes } => {
                let gap = scan::field_end(text, separator)?;
                (Some(gap).filter(|&gap| text[gap] == separator)?, quotes)
            }
            Self::Space => {
                let end = scan::field_end(text, b'\t')?;
                (text[..end].iter().rposition(|&byte| byte == b' ')?, false)
            }
        };
        let (mut count, mut end) = (0i64, gap + 1);
        while let digit @ 0..=9 = text.get(end)?.wrapping_sub(b'0') {
            count = count.wrapping_mul(10).wrapping_add(digit.into());
            end += 1;
        }
        let gram = &text[..gap];
        let (&first, &last) = (gram.first()?, gram.last()?);
        let usual = matches!(text[end], b'\n' | b'\r')
            && (1..=18).contains(&(end - gap - 1))
            && (text[gap + 1] != b'0' || end == gap + 2)
            && gap <= MAX_GRAM_BYTES
            && first.min(last) > b' '
            && !(first == b'"' && (quotes || last == b'"'))
            && !gram.starts_with(BOM);
        usual.then_some((gram, count, end))
    }
}
