//! Everything about `ngram` tables that needs no server: the packed table and its jobs, values,
//! the chunk format, bucket and integer ids, shard routing, tokens, scoring, decoding and segmenting.

mod bytes;
pub mod chunk;
pub mod decode;
mod error;
pub mod frozen;
pub mod ids;
pub mod job;
pub mod language;
pub mod limits;
pub mod model;
mod packed;
mod preparation;
mod schema;
mod segment;
pub mod shard;
pub mod statistics;
mod sum;
mod tokens;
mod value;
mod varint;

pub use bytes::common_prefix;
pub use error::{Error, Result};
pub use packed::{
    Effort, Merge, NO_CLOCK, NextQuery, OrderTally, PackedTable, Pattern, Pressure, Pruned,
    Ranking, Restorer, Select, Stats, Term, TopQuery,
};
pub use preparation::{Preparation, Step};
pub use schema::{ModelOrder, Schema};
pub use segment::Segments;
pub use sum::Clash;
pub use tokens::Tokens;
pub use value::{Entry, Value, ValueKind, parse_integer};
