//! The product's stated limits.

use crate::{Error, Result};

/// The longest gram, in bytes.
pub const MAX_GRAM_BYTES: usize = 1024;
/// The longest value of a `BYTES` table.
pub const MAX_VALUE_BYTES: usize = 4096;
/// The most tokens in all the texts of one call.
pub const MAX_TEXT_TOKENS: usize = 100_000;
/// The most grams that one argument may join.
pub const MAX_JOINED_GRAMS: usize = 1_000_000;
/// The highest order of a gram that is counted, scored or tallied.
pub const MAX_ORDER: usize = 16;
/// The highest order of a model.
pub const MAX_MODEL_ORDER: usize = 8;
/// The most models of one mixture, the first included.
pub const MAX_MIXED_MODELS: usize = 8;
/// The most slots of one `DECODE`.
pub const MAX_SLOTS: usize = 10_000;
/// The most edges of one `DECODE`.
pub const MAX_EDGES: usize = 50_000;
/// The most tokens in its candidates and its context.
pub const MAX_DECODE_TOKENS: usize = 50_000;
/// The widest beam.
pub const MAX_BEAM: usize = 10_000;
/// The most texts that one `DECODE` gives.
pub const MAX_NBEST: usize = 1000;
/// The limit on its candidates' tokens times its beam, its texts and its models.
pub const MAX_DECODE_WORK: u64 = 5_000_000;
/// The most bytes in all the texts of one `SEGMENT`.
pub const MAX_SEGMENT_BYTES: usize = 4 << 20;
/// The latest deadline, in Unix milliseconds. Redis sets the same limit on hash fields.
pub const MAX_DEADLINE: u64 = (1 << 46) - 1;
/// The most entries that `TOP` ranks.
pub const MAX_TOP: usize = 100_000;
/// The most shards of one table.
pub const MAX_SHARDS: u16 = 4096;

/// Refuses a gram past [`MAX_GRAM_BYTES`].
#[inline]
pub fn check_gram(gram: &[u8]) -> Result<()> {
    if gram.len() > MAX_GRAM_BYTES {
        return Err(Error::GramTooLong(gram.len()));
    }
    Ok(())
}

/// Refuses an order outside `1..=MAX_ORDER`.
pub fn check_order(order: i64) -> Result<usize> {
    check_range("order", order, MAX_ORDER as i64).map(|order| order as usize)
}

/// Refuses a deadline past [`MAX_DEADLINE`].
pub fn check_deadline(deadline: u64) -> Result<()> {
    if deadline > MAX_DEADLINE {
        return Err(Error::DeadlineTooLate);
    }
    Ok(())
}

/// Refuses a number outside `1..=max`.
pub fn check_range(name: &'static str, found: i64, max: i64) -> Result<i64> {
    if !(1..=max).contains(&found) {
        return Err(Error::OutOfRange { name, found, max });
    }
    Ok(found)
}
