//! Documents as JSON objects, one on each line.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::error::{quote, quote_first};
use crate::input::lines;

/// An object's fields, unparsed, so that the ones that nobody wants cost no memory.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// The string that a line has in the field `path`.
pub fn field(line: &str, path: &str) -> Result<String, String> {
    let object: Object = serde_json::from_str(line).map_err(|error| no_object(line, &error))?;
    let name = || quote(path.as_bytes());
    let value = find(&object, path).ok_or_else(|| {
        let names = quote_first(object.keys());
        format!("there is no field {}, only {names}", name())
    })?;
    serde_json::from_str(value.get()).map_err(|_| {
        let value = quote(value.get().as_bytes());
        format!(
            "the field {} holds {value}, which is not valid text",
            name()
        )
    })
}

/// A name may hold dots of its own, so it is tried whole before it is taken for a path.
fn find<'a>(object: &Object<'a>, path: &str) -> Option<&'a RawValue> {
    object.get(path).copied().or_else(|| {
        let (outer, inner) = path.split_once('.')?;
        find(&serde_json::from_str(object.get(outer)?.get()).ok()?, inner)
    })
}

fn no_object(line: &str, error: &serde_json::Error) -> String {
    let (shown, column) = (quote(line.as_bytes()), error.column());
    let rest = line.get(column.saturating_sub(1)..).unwrap_or_default();
    let mut words = ["NaN", "Infinity"].into_iter();
    match words.find(|word| column > 1 && rest.starts_with(word)) {
        Some(word) => format!(
            "{shown} has {word} at column {column}, which Python writes and JSON does not allow; \
             pipe the file in with jq -c . FILE"
        ),
        None => format!(
            "{shown} is not a JSON object (see column {column}); --field needs one on each line"
        ),
    }
}

/// What to do about a file in which most of the first lines are objects.
pub fn advice(start: &[u8]) -> Option<String> {
    let filled = lines::sample(start).map(|(_, line)| line.trim_ascii());
    let filled: Vec<_> = filled.filter(|line| !line.is_empty()).collect();
    // An object need not parse: it may hold a NaN, or be cut off where `start` ends.
    let is_object = |line: &&&[u8]| {
        let inside = line.strip_prefix(b"{").unwrap_or_default();
        inside.trim_ascii_start().starts_with(b"\"") && line.windows(2).any(|pair| pair == b"\":")
            || serde_json::from_slice::<Object>(line).is_ok()
    };
    let objects: Vec<_> = filled.iter().filter(is_object).collect();
    let first = (objects.iter()).find_map(|line| serde_json::from_slice::<Object>(line).ok());
    let names = first.map(|object| format!(", one of {}", quote_first(object.keys())));
    (!objects.is_empty() && 2 * objects.len() >= filled.len()).then(|| {
        let names = names.unwrap_or_default();
        format!("this is JSON Lines; name the text's field with --field{names}")
    })
}

/// What to do about a file that is one array, or one object of several lines.
pub fn advice_on_document(start: &[u8]) -> Option<&'static str> {
    let start = start.trim_ascii_start();
    let is_json = serde_json::from_slice::<IgnoredAny>(start).map_or_else(|e| e.is_eof(), |_| true);
    let advice = match start[..lines::end(start, 0)].trim_ascii_end() {
        [b'[', rest @ ..] if rest.is_empty() || rest.contains(&b'"') => {
            match start[1..].trim_ascii_start().starts_with(b"\"") {
                true => "this is a JSON array of texts; pipe them in with jq -r '.[]' FILE",
                false => {
                    "this is a JSON array; pipe its items in with jq -c '.[]' FILE, and name their \
                     text with --field"
                }
            }
        }
        b"{" => {
            "this is indented JSON; pipe it in with jq -c . FILE, and name its text with --field"
        }
        _ => return None,
    };
    (is_json && start.contains(&b'"')).then_some(advice)
}
