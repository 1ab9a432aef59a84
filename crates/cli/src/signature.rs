//! What a file is, by its first bytes.

/// How a `.ngram` file starts. No UTF-8 starts so, and a transfer that changes line ends breaks it.
pub const ARCHIVE_MAGIC: &[u8] = b"\x89NGRAM\r\n";
const LOOKED_AT: usize = 32 * 1024;

/// What a file's first bytes show it to be, if not text.
#[derive(PartialEq)]
pub enum Wrapping {
    Gzip,
    Zstd,
    /// With what to do about it.
    Unsupported(&'static str),
}

impl Wrapping {
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(Self::Unsupported(match head {
            [0x1f, 0x8b, ..] => return Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                return Some(Self::Zstd);
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "xz data; pipe it in with xz -dc FILE",
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => {
                "bzip2 data; pipe it in with bzip2 -dc FILE"
            }
            [b'P', b'K', 3, 4, ..] => {
                "a zip archive or a workbook; unzip it, or save the sheet as CSV"
            }
            [b'P', b'A', b'R', b'1', 0x15, 0 | 4 | 6, 0x15, ..] => {
                "a Parquet file; pipe it in as CSV with python3 -c 'import pandas, sys; \
                 pandas.read_parquet(sys.argv[1]).to_csv(sys.stdout)' FILE"
            }
            _ if head.starts_with(b"SQLite format 3\0") => {
                "an SQLite database, whose tables sqlite3 FILE .tables lists; pipe one in as CSV \
                 with sqlite3 -csv -header FILE 'SELECT * FROM NAME'"
            }
            _ if head.starts_with(b"mmap lm http://") => {
                "a KenLM model in binary, which only KenLM reads; load the ARPA file that it was built from, \
                 or count its text"
            }
            _ if head.starts_with(b"Trie Language Model") && head.contains(&0)
                || head.get(4..20) == Some(b"Darpa Trigram LM") =>
            {
                "a Sphinx binary model; convert it with sphinx_lm_convert -i FILE -o FILE.arpa -ofmt arpa"
            }
            // Its order and its padded sizes follow, which no row of counts has.
            [b'b', b'l', b'm', b't', b' ', b'1'..=b'9', b' ', b' ', ..]
            | [
                b'Q',
                b'b',
                b'l',
                b'm',
                b't',
                b' ',
                b'1'..=b'9',
                b' ',
                b' ',
                ..,
            ] => "an IRSTLM binary model; convert it with compile-lm --text=yes FILE FILE.arpa",
            [0x80, 2..=5, ..] => "a Python pickle; write its counts or its texts as JSON",
            [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook; save the sheet as CSV",
            _ if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head[99] == 0 => {
                "a tar archive; unpack it first"
            }
            _ => return None,
        }))
    }
}

/// Whether text opens a JSON object or an array of texts, arrays or objects. A row's gram may start the
/// same way, but then the first line ends with a count.
pub fn is_json(text: &[u8]) -> bool {
    let text = &text[..text.len().min(LOOKED_AT)];
    let mut filled = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    let opens = matches!(
        [filled.next(), filled.next(), filled.next()],
        [Some(b'{'), Some(b'"'), _]
            | [Some(b'{'), Some(b'}'), None]
            | [Some(b'['), Some(b'[' | b'{'), Some(b'"')]
            | [Some(b'['), Some(b'"'), _]
    );
    let text = text.trim_ascii_start();
    let first_line =
        memchr::memchr2(b'\n', b'\r', text).map_or(&[][..], |end| text[..end].trim_ascii_end());
    opens && !first_line.last().is_some_and(u8::is_ascii_alphanumeric)
}

/// Whether the lines are what `uniq -c` writes: each starts with a count, set flush right.
pub fn is_padded_uniq<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let is_counted = |line: &[u8]| {
        let row = &line[line.iter().take_while(|&&byte| byte == b' ').count()..];
        let digits = row.iter().take_while(|byte| byte.is_ascii_digit()).count();
        digits > 0 && row.get(digits).is_none_or(|&byte| byte == b' ')
    };
    lines.clone().any(|line| line.starts_with(b" ")) && lines.all(is_counted)
}

/// Which of a file's first lines, numbered from 0, opens the header of an ARPA language model.
pub fn arpa_line<'a>(lines: impl Iterator<Item = (usize, &'a [u8])>) -> Option<usize> {
    let mut opening = lines.map(|(_, line)| line.trim_ascii());
    let line = opening.position(|line| line == br"\data\")?;
    // Otherwise it is one of the grams of a list.
    opening
        .find(|line| !line.is_empty())
        .is_none_or(|next| next.starts_with(b"ngram"))
        .then_some(line)
}
