//! What can go wrong, worded for the person who sent the command.

use crate::ValueKind;
use crate::limits::{
    MAX_DEADLINE, MAX_GRAM_BYTES, MAX_SEGMENT_BYTES, MAX_TEXT_TOKENS, MAX_VALUE_BYTES,
};

/// The result of an operation that changes nothing when it fails.
pub type Result<T> = std::result::Result<T, Error>;

/// A refusal. No message holds a user's bytes, so each is safe in a RESP error line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("gram is {0} bytes long; the limit is {MAX_GRAM_BYTES}")]
    GramTooLong(usize),
    #[error("value is {0} bytes long; the limit is {MAX_VALUE_BYTES}")]
    ValueTooLong(usize),
    #[error("{name} must be from 1 to {max}, not {found}")]
    OutOfRange {
        name: &'static str,
        found: i64,
        max: i64,
    },
    #[error("invalid expire time: the latest deadline is {MAX_DEADLINE} (Unix milliseconds)")]
    DeadlineTooLate,
    #[error(
        "value is not an integer or out of range; this table holds signed 64-bit integers \
         (create one with VALUES FLOAT or VALUES BYTES for others)"
    )]
    NotAnInteger,
    #[error("value is not a valid float; this table holds finite numbers such as 0.25 or -1e9")]
    NotAFloat,
    #[error("increment or decrement would overflow the table's {0} values")]
    Overflow(ValueKind),
    #[error("a BYTES table cannot be incremented; create one with VALUES INT or VALUES FLOAT")]
    NotNumeric,
    #[error("the table has VALUES {expected}, but was given {found}")]
    WrongValueKind {
        expected: ValueKind,
        found: ValueKind,
    },
    #[error("the table has IDS {expected}, but the chunk has IDS {found} (0 is exact grams)")]
    WrongIds { expected: u8, found: u8 },
    #[error("MODEL's order must be from 2 to 8, not {0}")]
    BadModelOrder(i64),
    #[error(
        "the table is a model of order {expected}, and counts no other; the order given was {found}"
    )]
    WrongModelOrder { expected: usize, found: usize },
    #[error(
        "the table is a model, whose statistics must agree with its counts, so only NGRAM.COUNT, \
         NGRAM.UNCOUNT and ngram count --model --add can change its entries"
    )]
    ModelIsNotEditable,
    #[error(
        "the table is a frozen model, which has no counts and never changes; let a live model \
         learn, and MIX the two"
    )]
    Frozen,
    #[error("{0}")]
    Settings(&'static str),
    #[error("{0}")]
    Model(&'static str),
    #[error("invalid table image: {0}")]
    BadImage(&'static str),
    #[error("invalid chunk: {0}")]
    BadChunk(&'static str),
    #[error("the chunk has format version {0}; upgrade ngram to read it")]
    ChunkVersion(u8),
    #[error(
        "this needs a table with TOKENS, and this one has none; create one with \
         NGRAM.CREATE key LAYOUT PACKED TOKENS CHARS|WORDS, or ngram load --tokens chars|words"
    )]
    NeedsTokens,
    #[error("{0} works on counts, so it needs a table with VALUES INT, not FLOAT or BYTES")]
    NeedsCounts(&'static str),
    #[error("{0} works on numbers, so it needs a table with VALUES INT or FLOAT, not BYTES")]
    NeedsNumbers(&'static str),
    #[error("invalid pattern: {0}")]
    BadPattern(&'static str),
    #[error("{0} needs the grams themselves, and a table with IDS keeps only their ids")]
    NeedsExactGrams(&'static str),
    #[error("the texts hold more than {MAX_TEXT_TOKENS} tokens, the limit for one call")]
    TooManyTokens,
    #[error("the texts hold more than {MAX_SEGMENT_BYTES} bytes, the limit for one call")]
    TooMuchText,
    #[error("a count would go below 0, so these texts were not all counted; nothing was changed")]
    NotCounted,
    #[error("text is not valid UTF-8, which a table with TOKENS CHARS needs")]
    NotUtf8,
    #[error("{0}")]
    BadScoring(&'static str),
    #[error("a sharded table's name cannot hold '{{', which would put every shard in one slot")]
    BraceInShardedName,
}
