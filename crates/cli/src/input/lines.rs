//! Lines end with LF, CRLF or CR, in any mixture.

use memchr::{memchr2, memrchr2};

/// The longest line of a count file. Five centuries of Google Books counts take about 12 KiB, and
/// the longest gram and value, escaped, 20 KiB.
pub const MAX_LINE_BYTES: usize = 64 * 1024;

/// A file's kind is settled from the lines that start this early. Any first block holds them.
pub const SAMPLE_BYTES: usize = 64 * 1024;

/// The byte order mark. Where files that began with one were joined, it starts a later line too.
pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// Where the line that `from` is in ends.
#[inline]
pub fn end(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |len| from + len)
}

/// Where the line after the one that ends at `end` starts.
#[inline]
pub fn after(text: &[u8], end: usize) -> usize {
    match text[end..] {
        [] => end,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}

/// One line, less its end.
pub fn without_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Each line, without its end, and where it starts.
pub fn split(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, end) = (next, end(text, next));
        next = after(text, end);
        (start < text.len()).then(|| (start, &text[start..end]))
    })
}

/// As [`split`], for the lines that start in the first [`SAMPLE_BYTES`].
pub fn sample(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    split(text).take_while(|(start, _)| *start < SAMPLE_BYTES)
}

/// Where the last line starts, which is empty if the text ends with a line end.
pub fn last_start(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

/// How many line ends the text has.
pub fn count_ends(text: &[u8]) -> u64 {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// Finds the lines of a text that are not UTF-8, at the speed of one pass over it all.
pub struct Utf8Check<'a> {
    text: &'a [u8],
    valid_until: usize,
}

impl<'a> Utf8Check<'a> {
    pub fn new(text: &'a [u8], from: usize) -> Self {
        let valid_until = from + encoding_rs::Encoding::utf8_valid_up_to(&text[from..]);
        Self { text, valid_until }
    }

    /// Whether all is valid since the last line that [`Self::take`] refused.
    #[inline]
    pub fn is_valid_until(&self, end: usize) -> bool {
        end <= self.valid_until
    }

    /// Whether the next line, which ends at `end`, is valid.
    #[inline]
    pub fn take(&mut self, end: usize) -> bool {
        let valid = self.is_valid_until(end);
        if !valid {
            *self = Self::new(self.text, end);
        }
        valid
    }
}
