//! The shapes of row, and where each has its gram and its value.

use std::fmt;

use memchr::{memchr, memrchr};
use ngram_store::parse_integer;

use super::export;
use super::fields::{self, Field, Quoting};
use super::number::is_number;
use super::report::several;
use crate::error::quote;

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
    /// count gram (sort | uniq -c)
    Uniq,
    /// gram<TAB>year<TAB>matches<TAB>volumes (Google Books, versions 1 and 2)
    BooksV2,
    /// gram<TAB>year,matches,volumes<TAB>... (Google Books, version 3)
    BooksV3,
    /// Columns between commas, semicolons, tabs or spaces, with CSV's quotes
    Csv,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Table(Table),
    Space,
    Tagged,
    Uniq,
    BooksV2,
    BooksV3,
}

/// Rows of columns, numbered from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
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

pub struct Row<'a> {
    pub gram: &'a [u8],
    pub value: &'a [u8],
    /// Whether the gram was quoted or escaped, so that all of it is meant.
    pub exact: bool,
    /// Where the row ends in the text.
    pub end: usize,
}

impl Table {
    /// `gram<TAB>value`, and nothing more to it.
    pub fn plain() -> Self {
        Self {
            separator: b'\t',
            quoting: Quoting::None,
            width: 2,
            gram: vec![0],
            value: 1,
        }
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

    fn row<'a>(
        &self,
        text: &[u8],
        end: usize,
        scratch: &'a mut Scratch,
    ) -> Result<Row<'a>, String> {
        let Scratch {
            fields,
            gram,
            value,
        } = scratch;
        let end = fields::split(text, end, self.separator, self.quoting, fields)
            .map_err(|fault| fault.to_string())?;
        gram.clear();
        value.clear();
        let escaped = self.separator == b'\t'
            && self.is_pair()
            && fields.len() == 3
            && fields[2].raw(text).trim_ascii() == export::ESCAPED;
        if escaped {
            export::unescape(fields[0].raw(text), gram)?;
            export::unescape(fields[1].raw(text), value)?;
        } else {
            self.check_width(text, fields)?;
            for (index, &column) in self.gram.iter().enumerate() {
                if index > 0 {
                    gram.push(b' ');
                }
                fields[column].append_to(text, gram);
            }
            fields[self.value].append_to(text, value);
        }
        Ok(Row {
            gram,
            value,
            exact: escaped || fields[self.gram[0]].quoted,
            end,
        })
    }

    fn check_width(&self, text: &[u8], fields: &[Field]) -> Result<(), String> {
        let needed = self
            .gram
            .iter()
            .fold(self.value, |last, &gram| last.max(gram))
            + 1;
        let mut extra = fields.iter().skip(self.width);
        if fields.len() >= needed && extra.all(|field| field.raw(text).trim_ascii().is_empty()) {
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
        Err(
            match self.quoting != Quoting::Csv && text.starts_with(b"\"") {
                true => format!("{cause}; if its quotes are CSV's, pass {}", Format::Csv),
                false => cause,
            },
        )
    }
}

impl Shape {
    pub fn format(&self) -> Format {
        match self {
            Self::Table(table) if *table == Table::plain() => Format::Tab,
            Self::Table(_) => Format::Csv,
            Self::Space => Format::Space,
            Self::Tagged => Format::Tagged,
            Self::Uniq => Format::Uniq,
            Self::BooksV2 => Format::BooksV2,
            Self::BooksV3 => Format::BooksV3,
        }
    }

    pub fn separator(&self) -> u8 {
        match self {
            Self::Table(table) => table.separator,
            Self::BooksV2 | Self::BooksV3 => b'\t',
            Self::Space | Self::Tagged | Self::Uniq => b' ',
        }
    }

    /// Whether the line has nothing but spaces and separators.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        let separator = self.separator();
        (line.iter()).all(|&byte| byte == separator || byte == b' ' || byte == b'\t')
    }

    /// Takes apart the row that `text` starts with, whose first line ends at `end`.
    pub fn row<'a>(
        &self,
        text: &'a [u8],
        end: usize,
        scratch: &'a mut Scratch,
    ) -> Result<Row<'a>, String> {
        let line = &text[..end];
        let (gram, value) = match self {
            Self::Table(table) => return table.row(text, end, scratch),
            Self::Space => space(line)?,
            Self::Tagged => tagged(line)?,
            Self::Uniq => uniq(line)?,
            Self::BooksV2 => books_v2(line).ok_or_else(|| self.misfit(line))?,
            Self::BooksV3 => {
                let (gram, matches) = books_v3(line).ok_or_else(|| self.misfit(line))?;
                scratch.value.clear();
                (scratch.value).extend(itoa::Buffer::new().format(matches).as_bytes());
                (gram, &scratch.value[..])
            }
        };
        Ok(Row {
            gram,
            value,
            exact: false,
            end,
        })
    }

    fn misfit(&self, line: &[u8]) -> String {
        format!("{} is not a row of {self}", quote(line))
    }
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

fn uniq(line: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let row = line.trim_ascii_start();
    match memchr(b' ', row) {
        Some(space) => Ok((&row[space + 1..], &row[..space])),
        // `uniq -c` counts empty lines too, and editors remove the space after that count.
        None if row.len() < line.len() => Ok((&[], row)),
        None => Err(format!("{} is not a count and a gram", quote(line))),
    }
}

fn is_year(text: &[u8]) -> bool {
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
    let mut fields = line
        .trim_ascii_end()
        .split(|&byte| byte == b'\t')
        .peekable();
    let gram = fields.next()?;
    fields.peek()?;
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
            Self::Table(table) if table.separator == b'\t' && table.is_pair() => "gram<TAB>count",
            Self::Table(table) => {
                let columns = table.gram.iter().map(|column| (column + 1).to_string());
                return write!(
                    f,
                    "CSV ({}-separated, {}: gram in {}, count in {})",
                    table.separator_name(),
                    several(table.width as u64, "column"),
                    columns.collect::<Vec<_>>().join(" and "),
                    table.value + 1
                );
            }
            Self::Space => "gram count",
            Self::Tagged => "word count tag",
            Self::Uniq => "count gram (uniq -c)",
            Self::BooksV2 => "Google Books v2 (gram, year, matches, volumes)",
            Self::BooksV3 => "Google Books v3 (gram, then year,matches,volumes for each year)",
        })
    }
}
