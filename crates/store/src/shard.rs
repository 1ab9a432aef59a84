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

/// The longest name of a generation.
pub const MAX_GENERATION_BYTES: usize = 32;

/// What a table's shards are named after: `origin:index:generation{tag}`, or with no generation
/// `origin:index{tag}`. The tags put them in slots spaced evenly from that of `origin`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Naming {
    origin: Vec<u8>,
    generation: Vec<u8>,
}

impl Naming {
    /// An empty `generation` is none.
    pub fn new(origin: &[u8], generation: &[u8]) -> Result<Self> {
        if origin.contains(&b'{') {
            return Err(Error::BraceInShardedName);
        }
        let is_plain = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_lowercase();
        if generation.len() > MAX_GENERATION_BYTES || !generation.iter().all(is_plain) {
            return Err(Error::Settings(
                "GENERATION must be at most 32 digits and lower-case letters",
            ));
        }
        let (origin, generation) = (origin.into(), generation.into());
        Ok(Self { origin, generation })
    }

    /// The naming by which `key` starts with the key of this shard of `origin`, and the rest of it.
    pub fn of_key<'k>(
        origin: &[u8],
        key: &'k [u8],
        index: u16,
        shards: u16,
    ) -> Option<(Self, &'k [u8])> {
        let after_origin = key.strip_prefix(origin)?;
        let before_tag = after_origin.split(|&byte| byte == b'{').next()?;
        let generation = before_tag.split(|&byte| byte == b':').nth(2);
        let naming = Self::new(origin, generation.unwrap_or_default()).ok()?;
        let rest = key.strip_prefix(&naming.key(index, shards)[..])?;
        Some((naming, rest))
    }

    /// The name that every key starts with.
    pub fn origin(&self) -> &[u8] {
        &self.origin
    }

    /// Empty if there is none.
    pub fn generation(&self) -> &[u8] {
        &self.generation
    }

    /// The key of one shard.
    pub fn key(&self, index: u16, shards: u16) -> Vec<u8> {
        let step = usize::from(index) * SLOTS / usize::from(shards);
        let tag = tag(((usize::from(slot(&self.origin)) + step) % SLOTS) as u16);
        let colon = if self.generation.is_empty() { "" } else { ":" };
        let (index, tag) = (format!(":{index}{colon}"), format!("{{{tag}}}"));
        [
            &self.origin,
            index.as_bytes(),
            &self.generation,
            tag.as_bytes(),
        ]
        .concat()
    }

    /// The keys of all the shards.
    pub fn keys(&self, shards: u16) -> Vec<Vec<u8>> {
        (0..shards).map(|index| self.key(index, shards)).collect()
    }
}

/// The keys of the shards of a table that has this name and no generation.
pub fn keys(table: &[u8], shards: u16) -> Result<Vec<Vec<u8>>> {
    Ok(Naming::new(table, b"")?.keys(shards))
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

    #[test]
    fn a_key_tells_its_naming() {
        for generation in ["", "0", "k3x"] {
            let naming = Naming::new(b"a:1", generation.as_bytes()).unwrap();
            let key = [naming.key(2, 4), b":add".into()].concat();
            let found = |origin, index| Naming::of_key(origin, &key, index, 4);
            assert_eq!(found(b"a:1", 2), Some((naming.clone(), &b":add"[..])));
            assert_eq!(found(b"a:1", 1), None);
            assert_eq!(found(b"a", 2), None);
        }
    }
}
