//! A packed table's cursor: `g` and, in hexadecimal, the gram to resume from. It holds no position
//! in memory, so it stays right whatever is written between two calls.

use crate::error::{Error, Result};

/// The cursor at the start and at the end of every scan.
pub const ENDS: &str = "0";

pub fn from_gram(next: Option<Vec<u8>>) -> String {
    next.map_or(ENDS.into(), |gram| format!("g{}", hex::encode(gram)))
}

pub fn to_gram(cursor: &[u8]) -> Result<Vec<u8>> {
    if cursor == ENDS.as_bytes() {
        return Ok(Vec::new());
    }
    (cursor
        .strip_prefix(b"g")
        .and_then(|gram| hex::decode(gram).ok()))
    .ok_or_else(invalid)
}

pub fn invalid() -> Error {
    Error::new("invalid cursor; start with 0, then pass the cursor of the last reply")
}
