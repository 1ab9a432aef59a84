//! The shapes of row, and where each has its gram and its value.

use std::fmt;

use memchr::{memchr, memrchr};
use ngram_store::{Value, ValueKind, parse_integer};

use super::fields::{self, Field, Quoting};
use super::number::{self, DecimalMark, is_number, starts_like_number};
use crate::error::{quote, several};
use crate::export::marks;

/// The names that `--format` takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// gram<TAB>count (SRILM, Web 1T, tongrams, ngram export)
    #[value(alias = "tsv")]
    Tab,
    /// gram count
    Space,
    /// word count tag (jieba)
    Tagged,
    /// word tag count tag count ... (HanLP); the counts add up
    Hanlp,
    /// count gram (sort | uniq -c)
    Uniq,
    /// gram<TAB>year<TAB>matches<TAB>volumes (Google Books, versions 1 and 2)
    BooksV2,
    /// gram<TAB>year,matches,volumes<TAB>... (Google Books, version 3)
    BooksV3,
    /// Columns between commas, semicolons, tabs or spaces, with CSV's quotes
    Csv,
    /// One JSON object of grams and counts, or an array of [gram, count] pairs or of grams
    Json,
}

impl Format {
    /// The shape of row, if the name settles all of it.
    pub(super) fn shape(self) -> Option<Shape> {
        Some(match self {
            Self::Tab => Shape::Columns(Columns::plain()),
            Self::Space => Shape::Space,
            Self::Tagged => Shape::Tagged,
            Self::Hanlp => Shape::Hanlp,
            Self::Uniq => Shape::Uniq,
            Self::BooksV2 => Shape::BooksV2,
            Self::BooksV3 => Shape::BooksV3,
            Self::Csv | Self::Json => return None,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Columns(Columns),
    Space,
    Tagged,
    Hanlp,
    Uniq,
    BooksV2,
    BooksV3,
}

/// Rows of columns, numbered from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Columns {
    pub separator: u8,
    pub quoting: Quoting,
    pub width: usize,
    /// Several are joined with spaces.
    pub gram: Vec<usize>,
    pub value: usize,
}

/// Buffers that one row after another is taken apart in.
#[derive(Default)]
pub struct Scratch {
    fields: Vec<Field>,
    gram: Vec<u8>,
    value: Vec<u8>,
}

/// A row's gram, and its value still as text.
pub struct RawEntry<'a> {
    pub gram: &'a [u8],
    pub value: &'a [u8],
    /// Whether the gram was quoted or escaped, so that all of it is meant.
    pub exact: bool,
    /// Where the row ends in the text.
    pub end: usize,
}

impl Columns {
    /// A gram and then a value.
    pub fn pair(separator: u8, quoting: Quoting) -> Self {
        Self {
            separator,
            quoting,
            width: 2,
            gram: vec![0],
            value: 1,
        }
    }

    /// `gram<TAB>value`, and nothing more to it.
    pub fn plain() -> Self {
        Self::pair(b'\t', Quoting::None)
    }

    pub fn is_pair(&self) -> bool {
        self.width == 2 && self.gram == [0] && self.value == 1
    }

    fn separator_name(&self) -> &'static str {
        match self.separator {
            b'\t' => "tab",
            b',' => "comma",
            b';' => "semicolon",
            _ => "space",
        }
    }

    /// With `may_lack_value`, a row may end before its value's column.
    fn split<'a>(
        &self,
        (text, end): (&[u8], usize),
        may_lack_value: bool,
        Scratch {
            fields,
            gram,
            value,
        }: &'a mut Scratch,
    ) -> Result<RawEntry<'a>, String> {
        let end = fields::split(text, end, self.separator, self.quoting, fields)
            .map_err(|fault| fault.to_string())?;
        gram.clear();
        value.clear();
        let escaped = self.separator == b'\t'
            && self.is_pair()
            && fields.len() == 3
            && fields[2].raw(text).trim_ascii() == marks::ESCAPED;
        if escaped {
            marks::unescape(fields[0].raw(text), gram)?;
            marks::unescape(fields[1].raw(text), value)?;
        } else {
            self.check_width(text, fields, if may_lack_value { 0 } else { self.value })?;
            for (index, &column) in self.gram.iter().enumerate() {
                gram.extend((index > 0).then_some(b' '));
                fields[column].append_to(text, gram);
            }
            (fields.get(self.value)).inspect(|field| field.append_to(text, value));
        }
        Ok(RawEntry {
            gram,
            value,
            exact: escaped || fields[self.gram[0]].quoted,
            end,
        })
    }

    /// The row must reach the gram's columns, and the column `last`.
    fn check_width(&self, text: &[u8], fields: &[Field], last: usize) -> Result<(), String> {
        let last = self.gram.iter().fold(last, |last, &gram| last.max(gram));
        let mut extra = fields.iter().skip(self.width);
        if fields.len() > last && extra.all(|field| field.raw(text).trim_ascii().is_empty()) {
            return Ok(());
        }
        let (name, width) = (self.separator_name(), self.width);
        let cause = match fields.len() {
            1 => format!(
                "{} has no {name} between a gram and a count, as the other rows have",
                quote(fields[0].raw(text))
            ),
            found => format!("this row has {found} {name}-separated fields, not {width}"),
        };
        match self.quoting != Quoting::Csv && text.starts_with(b"\"") {
            true => Err(cause + "; if its quotes are CSV's, pass --format csv"),
            false => Err(cause),
        }
    }
}

impl Shape {
    pub fn format(&self) -> Format {
        let mut formats = <Format as clap::ValueEnum>::value_variants().iter();
        let named = formats.find(|format| format.shape().as_ref() == Some(self));
        named.map_or(Format::Csv, |format| *format)
    }

    /// The flags that ask for this shape.
    pub fn flags(&self) -> String {
        match self {
            Self::Columns(columns) if !columns.is_pair() || columns.separator == b' ' => {
                self.columns_flag()
            }
            Self::Columns(columns) if columns.separator == b'\t' => Format::Tab.to_string(),
            _ => self.format().to_string(),
        }
    }

    /// The `--columns` that reads this shape's simplest rows.
    pub fn columns_flag(&self) -> String {
        let columns = match self {
            Self::Columns(columns) => [&columns.gram[..], &[columns.value]].concat(),
            Self::Uniq => vec![1, 0],
            _ => vec![0, 1],
        };
        format!("--columns {}", numbered(&columns, ","))
    }

    pub fn separator(&self) -> u8 {
        match self {
            Self::Columns(columns) => columns.separator,
            Self::BooksV2 | Self::BooksV3 => b'\t',
            Self::Space | Self::Tagged | Self::Hanlp | Self::Uniq => b' ',
        }
    }

    /// Whether the line has nothing but spaces and separators.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        let is_separator = |byte| byte == self.separator() || byte == b',' && *self == Self::Hanlp;
        (line.iter()).all(|&byte| byte == b' ' || byte == b'\t' || is_separator(byte))
    }

    /// Whether the line is a gram and a number.
    pub fn is_row(&self, line: &[u8]) -> bool {
        (self.split(line, line.len(), &mut Scratch::default()))
            .is_ok_and(|row| is_number(row.value))
    }

    /// Takes apart the row that `text` starts with, whose first line ends at `end`.
    pub fn split<'a>(
        &self,
        text: &'a [u8],
        end: usize,
        scratch: &'a mut Scratch,
    ) -> Result<RawEntry<'a>, String> {
        let line = &text[..end];
        let (gram, value) = match self {
            Self::Columns(columns) => return columns.split((text, end), false, scratch),
            Self::Space => space(line)?,
            Self::Tagged => tagged(line)?,
            Self::Uniq => uniq(line)?,
            Self::BooksV2 => books_v2(line).ok_or_else(|| self.misfit(line))?,
            Self::BooksV3 | Self::Hanlp => {
                let row = match self {
                    Self::Hanlp => hanlp(line),
                    _ => books_v3(line),
                };
                let (gram, sum) = row.ok_or_else(|| self.misfit(line))?;
                scratch.value.clear();
                (scratch.value).extend(itoa::Buffer::new().format(sum).as_bytes());
                (gram, &scratch.value[..])
            }
        };
        Ok(RawEntry {
            gram,
            value,
            exact: false,
            end,
        })
    }

    /// As [`Self::split`], for a row that has a gram and no count. Its value is empty.
    pub fn split_countless<'a>(
        &self,
        text: &'a [u8],
        end: usize,
        scratch: &'a mut Scratch,
    ) -> Option<RawEntry<'a>> {
        let line = text[..end].trim_ascii_end();
        let (rest, last) = last_word(line).unwrap_or((line, b""));
        let gram = match self {
            Self::Columns(columns) => {
                let row = columns.split((text, end), true, scratch).ok();
                return row.filter(|row| row.value.trim_ascii().is_empty());
            }
            Self::Uniq | Self::BooksV2 | Self::BooksV3 => return None,
            _ if line.contains(&b'\t') || starts_like_number(last) => return None,
            Self::Tagged | Self::Hanlp
                if is_tag(last) && last.iter().all(u8::is_ascii_lowercase) =>
            {
                rest
            }
            _ => line,
        };
        // A count before the last word shows a row of another shape, or a damaged one.
        let hides_count =
            *self != Self::Space && last_word(rest).is_ok_and(|(_, word)| starts_like_number(word));
        (!hides_count).then_some(RawEntry {
            gram,
            value: b"",
            exact: false,
            end,
        })
    }

    fn misfit(&self, line: &[u8]) -> String {
        format!("{} is not a row of {self}", quote(line))
    }
}

/// Columns as users count them, from 1.
fn numbered(columns: &[usize], joiner: &str) -> String {
    Vec::from_iter(columns.iter().map(|column| (column + 1).to_string())).join(joiner)
}

fn last_word(line: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let line = line.trim_ascii_end();
    match memrchr(b' ', line) {
        _ if memchr(b'\t', line).is_some() => Err(format!(
            "{} has a tab, where the other rows have a space",
            quote(line)
        )),
        Some(space) => Ok((&line[..space], &line[space + 1..])),
        None => Err(format!("{} is not a gram and a count", quote(line))),
    }
}

/// Only a last group such as that of `otter 12 040` can show that thousands were set apart.
fn space(line: &[u8]) -> Result<(&[u8], &[u8]), String> {
    match last_word(line)? {
        ([.., b'0'..=b'9'], [b'0', b'0'..=b'9', b'0'..=b'9']) => Err(format!(
            "{} seems to have spaces inside its count; save the counts as plain digits",
            quote(line)
        )),
        row => Ok(row),
    }
}

/// The tag is optional, as it is to jieba.
fn tagged(line: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let (rest, last) = last_word(line)?;
    match is_number(last) {
        true => Ok((rest, last)),
        false => Ok(last_word(rest).unwrap_or((rest, last))),
    }
}

/// Whether a word could be a part of speech, such as `n`, `nrfg` or `NOUN`.
pub fn is_tag(word: &[u8]) -> bool {
    (1..=4).contains(&word.len())
        && word[0].is_ascii_alphabetic()
        && word.iter().all(u8::is_ascii_alphanumeric)
}

/// The word, and the sum of its tags' counts. HanLP parts them with tabs, spaces or commas, and
/// a spreadsheet may save them with semicolons, or with quotes around every field.
fn hanlp<'a>(line: &'a [u8]) -> Option<(&'a [u8], i128)> {
    let is_quoted = line.trim_ascii_end().ends_with(b"\"");
    let unquoted = |field: &'a [u8]| match field.trim_ascii() {
        [b'"', inner @ .., b'"'] if is_quoted => inner,
        field => field,
    };
    b"\t ;,".iter().find_map(|&separator| {
        let fields = line.split(|&byte| byte == separator).map(unquoted);
        let mut fields = fields.filter(|field| !field.is_empty());
        let (word, mut sum) = (fields.next()?, None);
        while let Some(tag) = fields.next() {
            let mark = DecimalMark::beside(separator);
            match number::parse(fields.next()?, ValueKind::Int, mark) {
                Ok(Value::Int(count)) if !is_number(tag) => {
                    *sum.get_or_insert(0) += i128::from(count)
                }
                _ => return None,
            }
        }
        Some((word, sum?))
    })
}

fn uniq(line: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let row = line.trim_ascii_start();
    match memchr(b' ', row) {
        Some(space) => Ok((&row[space + 1..], &row[..space])),
        // `uniq -c` counts empty lines too, and editors remove the space after that count.
        None if row.len() < line.len() => Ok((&[], row)),
        None => Err(format!("{} is not a count and a gram", quote(line))),
    }
}

pub fn is_year(text: &[u8]) -> bool {
    matches!(text, [b'1' | b'2', _, _, _]) && parse_integer(text).is_some_and(|year| year <= 2100)
}

/// Version 1 has a count of pages before that of volumes.
fn books_v2(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut fields = line.trim_ascii_end().split(|&byte| byte == b'\t');
    let (gram, year, matches) = (fields.next()?, fields.next()?, fields.next()?);
    let others = fields.try_fold(0, |others, field| is_number(field).then_some(others + 1))?;
    let year = year.strip_suffix(b".0").unwrap_or(year);
    (is_year(year) && matches!(others, 1 | 2)).then_some((gram, matches))
}

fn books_v3(line: &[u8]) -> Option<(&[u8], i128)> {
    let (gram, years) = line
        .trim_ascii_end()
        .split_at_checked(memchr(b'\t', line)?)?;
    let fields = years.get(1..)?.split(|&byte| byte == b'\t');
    let matches = fields.map(|field| {
        let mut parts = field.split(|&byte| byte == b',');
        let (year, matches, volumes) = (parts.next()?, parts.next()?, parts.next()?);
        let fits = is_year(year) && parse_integer(volumes).is_some() && parts.next().is_none();
        parse_integer(matches).filter(|_| fits).map(i128::from)
    });
    Some((gram, matches.sum::<Option<i128>>()?))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self).expect("no format is hidden");
        write!(f, "--format {}", value.get_name())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Columns(columns) if columns.separator == b'\t' && columns.is_pair() => {
                "gram<TAB>count"
            }
            Self::Columns(columns) => {
                return write!(
                    f,
                    "CSV ({}-separated, {}: gram in {}, count in {})",
                    columns.separator_name(),
                    several(columns.width as u64, "column"),
                    numbered(&columns.gram, " and "),
                    columns.value + 1
                );
            }
            Self::Space => "gram count",
            Self::Tagged => "word count tag",
            Self::Hanlp => "word tag count ... (HanLP)",
            Self::Uniq => "count gram (uniq -c)",
            Self::BooksV2 => "Google Books v2 (gram, year, matches, volumes)",
            Self::BooksV3 => "Google Books v3 (gram, then year,matches,volumes for each year)",
        })
    }
}
