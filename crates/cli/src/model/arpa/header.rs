//! The header of an ARPA file, and the headings that part its sections.

use ngram_store::limits::MAX_MODEL_ORDER;

use crate::error::quote;
use crate::input::lines;
use crate::signature::arpa_line;

/// A line that starts with a backslash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Heading {
    /// The grams of this order follow.
    Grams(usize),
    End,
}

impl Heading {
    /// `None` for any other line.
    pub fn of(line: &[u8]) -> Option<Self> {
        match line.trim_ascii() {
            br"\end\" => Some(Self::End),
            [b'\\', digit @ b'1'..=b'9', rest @ ..] if rest == b"-grams:" => {
                Some(Self::Grams((digit - b'0').into()))
            }
            _ => None,
        }
    }

    /// The last among some whole lines.
    pub fn last_in(text: &[u8]) -> Option<Self> {
        memchr::memrchr_iter(b'\\', text).find_map(|at| {
            let start = lines::last_start(&text[..at]);
            Self::of(&text[start..lines::end(text, at)])
        })
    }
}

pub struct Header {
    /// How many grams each order has, from 1.
    pub sizes: Vec<u64>,
    /// How many lines and bytes come before the first heading.
    pub lines: u64,
    pub bytes: usize,
}

impl Header {
    /// Reads it from the start of a file. An error has its line, numbered from 1.
    pub fn read(text: &[u8]) -> Result<Self, (u64, String)> {
        let first =
            arpa_line(lines::sample(text)).ok_or((1, r"it has no line \data\".to_owned()))?;
        let (mut sizes, mut last) = (Vec::new(), 0);
        for (number, (start, line)) in (0..).zip(lines::split(text)) {
            last = number + 1;
            let refuse = |cause: String| Err((number + 1, cause));
            match line.trim_ascii() {
                b"iARPA" | b"qARPA" if number < first as u64 => {
                    return refuse(
                        "this is IRSTLM's own format, whose numbers are not yet probabilities; convert it \
                         with compile-lm --text=yes FILE FILE.arpa"
                            .to_owned(),
                    );
                }
                _ if number <= first as u64 => {}
                [] => {}
                _ if Heading::of(line).is_some() && !sizes.is_empty() => {
                    return Ok(Self {
                        sizes,
                        lines: number,
                        bytes: start,
                    });
                }
                _ if start + line.len() == text.len() => break,
                _ if sizes.len() == MAX_MODEL_ORDER => {
                    return refuse(format!(
                        "the model's order is above {MAX_MODEL_ORDER}, which is the limit"
                    ));
                }
                _ => match size_in(line, sizes.len() + 1) {
                    Some(size) => sizes.push(size),
                    None => {
                        let (order, line) = (sizes.len() + 1, quote(line));
                        return refuse(format!(
                            "expected ngram {order}=N or the first section, and found {line}"
                        ));
                    }
                },
            }
        }
        Err((
            last,
            "the file ends inside its header, so it is truncated".to_owned(),
        ))
    }
}

/// The number in `ngram 2=417`. IRSTLM pads both numbers with spaces.
fn size_in(line: &[u8], order: usize) -> Option<u64> {
    let (found, size) = str::from_utf8(line)
        .ok()?
        .trim()
        .strip_prefix("ngram")?
        .split_once('=')?;
    size.trim()
        .parse()
        .ok()
        .filter(|_| found.trim().parse() == Ok(order))
}
