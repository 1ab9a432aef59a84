//! The two marks that keep an export exact, for the code that writes them and that reads them.
//!
//! ```text
//! #ngram-export v1 values=int ids=10     only where plain rows would be read as something else
//! gram<TAB>value                         exactly as stored, backslashes and all
//! a\tb<TAB>value<TAB>#escaped            only for a row that cannot be written plainly
//! ```
//!
//! Each escaped row carries its own mark, so it survives `sort`, `grep` and `cat`.

use ngram_store::ids::Digits;
use ngram_store::{Schema, Tokens, ValueKind};

use crate::error::quote;

/// The third field of an escaped row.
pub const ESCAPED: &[u8] = b"#escaped";
const DECLARATION: &str = "#ngram-export";
const VERSION: &str = "v1";

/// An export's first line, without its line end.
pub fn declare(schema: Schema) -> String {
    let tokens = schema
        .tokens
        .map(|tokens| format!(" tokens={}", tokens.name()));
    let ids = schema.ids.map(|digits| format!(" ids={}", digits.get()));
    let rest = tokens.unwrap_or_default() + &ids.unwrap_or_default();
    format!(
        "{DECLARATION} {VERSION} values={}{rest}",
        schema.values.name()
    )
}

pub fn escape(field: &[u8], out: &mut Vec<u8>) {
    for chunk in field.utf8_chunks() {
        for char in chunk.valid().chars() {
            let mut bytes = [0; 4];
            let bytes = char.encode_utf8(&mut bytes).as_bytes();
            match char {
                '\0'..='\x1f' | '\x7f' | '\\' | '\u{feff}' => out.extend(bytes.escape_ascii()),
                _ => out.extend_from_slice(bytes),
            }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}

pub fn is_escaped(line: &[u8]) -> bool {
    let mut fields = line.trim_ascii_end().split(|&byte| byte == b'\t');
    fields.nth(2) == Some(ESCAPED) && fields.next().is_none()
}

pub fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let mut rest = field;
    loop {
        let (byte, len) = match rest {
            [] => return Ok(()),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', escape @ ..] => {
                let mut byte = [0];
                let digits = escape.strip_prefix(b"x").and_then(|digits| digits.get(..2));
                if digits.is_none_or(|digits| hex::decode_to_slice(digits, &mut byte).is_err()) {
                    let field = quote(field);
                    return Err(format!(
                        r"{field} has an escape other than \\, \t, \n, \r or \xHH"
                    ));
                }
                (byte[0], 4)
            }
            [byte, ..] => (*byte, 1),
        };
        out.push(byte);
        rest = &rest[len..];
    }
}

/// The settings that a line declares, if it is an export's first line. No row can be taken for
/// one, since a row has a tab.
pub fn declaration(line: &[u8]) -> Result<Option<Schema>, String> {
    let line = str::from_utf8(line.trim_ascii_end()).unwrap_or_default();
    let mut words = line.split(' ');
    if words.next() != Some(DECLARATION) || line.contains('\t') {
        return Ok(None);
    }
    let schema = (words.next() == Some(VERSION))
        .then(Schema::default)
        .and_then(|schema| {
            words.try_fold(schema, |mut schema, setting| {
                match setting.split_once('=')? {
                    ("values", name) => schema.values = ValueKind::from_name(name.as_bytes())?,
                    ("tokens", name) => schema.tokens = Some(Tokens::from_name(name.as_bytes())?),
                    ("ids", digits) => schema.ids = Some(Digits::new(digits.parse().ok()?).ok()?),
                    _ => return None,
                }
                Some(schema)
            })
        });
    let unknown = || {
        let line = quote(line.as_bytes());
        format!("{line} has a version or setting that this ngram does not know; upgrade it")
    };
    schema.map(Some).ok_or_else(unknown)
}
