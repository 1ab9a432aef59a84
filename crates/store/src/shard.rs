//! Sharded tables: which shard holds a gram, and what the shards' keys are called.

use std::sync::LazyLock;

use crate::limits::{MAX_SHARDS, check_range};
use crate::{Error, Result, Schema};

/// How many hash slots Redis Cluster has.
pub const SLOTS: usize = 16384;

/// Refuses a shard count outside `1..=MAX_SHARDS`.
pub fn check_count(shards: i64) -> Result<u16> {
    check_range("shards", shards, MAX_SHARDS.into()).map(|shards| shards as u16)
}

/// The shard of a stored gram: CRC-32 of its first token, modulo the count.
///
/// All of the gram counts where the table has no tokens, and all of the decimal id under `IDS`.
#[inline]
pub fn route(schema: &Schema, stored: &[u8], shards: u16) -> u16 {
    let routed = match (schema.tokens, schema.ids) {
        (Some(tokens), None) => tokens.first(stored),
        _ => stored,
    };
    (crc32fast::hash(routed) % u32::from(shards)) as u16
}

/// The keys of a table's shards, `table:index{tag}`, in slots spaced evenly from the table's own.
pub fn keys(table: &[u8], shards: u16) -> Result<Vec<Vec<u8>>> {
    if table.contains(&b'{') {
        return Err(Error::BraceInShardedName);
    }
    let (origin, shards) = (usize::from(slot(table)), usize::from(shards));
    let key = |index| {
        let tag = tag(((origin + index * SLOTS / shards) % SLOTS) as u16);
        [table, format!(":{index}{{{tag}}}").as_bytes()].concat()
    };
    Ok((0..shards).map(key).collect())
}

/// A key's cluster slot, hash tags included.
pub fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let inside = &key[open + 1..];
        let close = inside.iter().position(|&byte| byte == b'}')?;
        (close > 0).then(|| &inside[..close])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS as u16
}

/// The least number that, as a hash tag, puts a key in the given slot.
pub fn tag(slot_number: u16) -> u32 {
    /// Every slot is reached by a number up to this one.
    const HIGHEST_TAG: u32 = 109_757;
    static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let mut tags = vec![0; SLOTS];
        for tag in (0..=HIGHEST_TAG).rev() {
            tags[usize::from(slot(itoa::Buffer::new().format(tag).as_bytes()))] = tag;
        }
        tags
    });
    TAGS[usize::from(slot_number) % SLOTS]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_a_tag() {
        assert_eq!(slot(b"123456789"), 0x31c3);
        for number in 0..SLOTS as u16 {
            assert_eq!(slot(format!("a{{{}}}", tag(number)).as_bytes()), number);
        }
    }

    #[test]
    fn shards_are_spaced_evenly() {
        let slots: Vec<u16> = keys(b"zh", 4).unwrap().iter().map(|k| slot(k)).collect();
        let expected = [0, 4096, 8192, 12288].map(|step| (slot(b"zh") + step) % 16384);
        assert_eq!(slots, expected);
        assert_eq!(keys(b"{zh}", 4), Err(Error::BraceInShardedName));
    }
}
