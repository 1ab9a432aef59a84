//! The reply to `NGRAM.INFO`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use ngram_store::ids::{Bits, Digits};
use ngram_store::{ModelOrder, Preparation, Schema, Step, Tokens, ValueKind};
use redis::{FromRedisValue, Value};

use crate::server::parse;

pub type Fields = HashMap<String, Value>;

/// Where a table keeps its entries.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    Packed,
    /// One packed part of a sharded table.
    Shard {
        index: u16,
        count: u16,
    },
    Hashes {
        bits: Bits,
        prefix: Vec<u8>,
        owns_buckets: bool,
    },
    Sharded {
        keys: Vec<Vec<u8>>,
    },
}

impl Placement {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Packed | Self::Shard { .. } => "packed",
            Self::Hashes { .. } => "hashes",
            Self::Sharded { .. } => "sharded",
        }
    }

    pub fn borrows_buckets(&self) -> bool {
        matches!(self, Self::Hashes { owns_buckets, .. } if !owns_buckets)
    }
}

/// What packed tables know of their entries, summed over any number of them.
#[derive(Debug, Clone, Default)]
pub struct TableStats {
    pub entries: u64,
    pub bytes: u64,
    pub buckets: u64,
    pub expiring: u64,
    pub total: i128,
    /// Entries and their total, by order.
    pub orders: BTreeMap<usize, (u64, i128)>,
    /// The index and the bytes of the largest of them.
    pub largest_part: (usize, u64),
}

impl TableStats {
    pub fn add(&mut self, part: usize, fields: &Fields) -> Result<()> {
        let count = |name| field::<u64>(fields, name);
        self.entries += count("entries")?;
        self.bytes += count("bytes")?;
        if count("bytes")? > self.largest_part.1 {
            self.largest_part = (part, count("bytes")?);
        }
        self.buckets += count("buckets")?;
        self.expiring += count("expiring")?;
        self.total += field::<Option<i128>>(fields, "total")?.unwrap_or(0);
        for row in field::<Option<Vec<Value>>>(fields, "orders")?.unwrap_or_default() {
            let (order, entries, total): (usize, u64, i128) = parse(row)?;
            let sums = self.orders.entry(order).or_default();
            *sums = (sums.0 + entries, sums.1 + total);
        }
        Ok(())
    }
}

pub fn schema(fields: &Fields) -> Result<Schema> {
    let values: Vec<u8> = field(fields, "values")?;
    let tokens: Option<Vec<u8>> = field(fields, "tokens")?;
    let ids: Option<i64> = field(fields, "ids")?;
    let model: Option<i64> = field(fields, "model")?;
    let unknown = "the table has settings that this version does not know; upgrade ngram";
    let mut preparation = Preparation::default();
    for name in field::<Vec<String>>(fields, "preparation")? {
        preparation = preparation.with(Step::from_name(name.as_bytes()).context(unknown)?);
    }
    if let Some(order) = field(fields, "order")? {
        preparation = preparation.with_order(order)?;
    }
    Ok(Schema {
        values: ValueKind::from_name(&values).context(unknown)?,
        tokens: (tokens.map(|name| Tokens::from_name(&name).context(unknown))).transpose()?,
        ids: ids.map(Digits::new).transpose()?,
        model: model.map(ModelOrder::new).transpose()?,
        preparation,
    })
}

pub fn layout(fields: &Fields) -> Result<Placement> {
    Ok(match field::<String>(fields, "layout")?.as_str() {
        "packed" => match field(fields, "shard")? {
            None => Placement::Packed,
            Some(index) => Placement::Shard {
                index,
                count: field(fields, "shards")?,
            },
        },
        "hashes" => Placement::Hashes {
            bits: Bits::new(field(fields, "bits")?)?,
            prefix: field(fields, "prefix")?,
            owns_buckets: field(fields, "owns-buckets")?,
        },
        "sharded" => Placement::Sharded {
            keys: field(fields, "shard-keys")?,
        },
        other => bail!("this version does not know the layout {other}; upgrade ngram"),
    })
}

/// An absent field reads as nil.
fn field<T: FromRedisValue>(fields: &Fields, name: &str) -> Result<T> {
    parse(fields.get(name).cloned().unwrap_or_default())
}
