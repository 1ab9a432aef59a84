//! A packed table's cursor. It ends with the gram to resume from, in hexadecimal, and holds no
//! position in memory, so it stays right whatever is written between two calls.
//!
//! ```text
//! g<gram>                 reads the table as it is at each call
//! s<snapshot's id><gram>  reads one snapshot
//! ```

use crate::error::{Error, Result};

/// The cursor at the start and at the end of every scan.
pub const ENDS: &str = "0";

/// Random hexadecimal digits, so that no other server, and no later run of this one, has the same.
pub type SnapshotId = [u8; 16];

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

pub fn in_snapshot(id: SnapshotId, gram: &[u8]) -> String {
    format!("s{}{}", id.escape_ascii(), hex::encode(gram))
}

/// The snapshot and the gram of a cursor that reads a snapshot.
pub fn to_snapshot(cursor: &[u8]) -> Option<(SnapshotId, Vec<u8>)> {
    let (&id, gram) = cursor.strip_prefix(b"s")?.split_first_chunk()?;
    Some((id, hex::decode(gram).ok()?))
}

pub fn invalid() -> Error {
    Error::new("invalid cursor; start with 0, then pass the cursor of the last reply")
}
