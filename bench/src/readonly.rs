//! The sizes of two read-only structures, outside any server.

use std::path::Path;

use anyhow::Result;

use crate::corpus::Entry;
use crate::setup::Setup;

/// Bytes an entry in a map of the `fst` crate.
pub fn fst_bytes(entries: &[Entry]) -> Result<f64> {
    let mut sorted = entries.to_vec();
    sorted.sort_unstable_by_key(|entry| entry.gram);
    let map = fst::Map::from_iter(sorted.iter().map(|entry| (entry.gram, entry.count as u64)))?;
    Ok(map.as_fst().size() as f64 / entries.len() as f64)
}

/// Bytes an entry in a `marisa-trie` of a count file's grams, with one byte more for each count.
pub fn marisa_bytes(setup: &Setup, counts: &Path, separator: u8) -> Result<f64> {
    let separator = char::from(separator).to_string();
    let measured = setup.peer("marisa_peer.py", &[&counts, &separator])?;
    Ok(measured.number("bytes")? / measured.number("grams")? + 1.0)
}
