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
        origin: Vec<u8>,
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
    /// The jobs that some of them are working off. The figures above are then partway.
    pub jobs: Vec<JobStatus>,
}

impl TableStats {
    pub fn of(parts: &[Fields]) -> Result<Self> {
        let mut stats = Self::default();
        for (part, fields) in parts.iter().enumerate() {
            stats.add(part, fields)?;
        }
        Ok(stats)
    }

    fn add(&mut self, part: usize, fields: &Fields) -> Result<()> {
        self.jobs.extend(JobStatus::of(fields)?);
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

/// A job, as its table tells of it.
#[derive(Debug, Clone)]
pub struct JobStatus {
    pub id: Vec<u8>,
    /// `running` and then `done`. A descriptor's is `checking`, `committed` and then `done`.
    pub state: String,
    pub new: u64,
    pub removed: u64,
    /// How many entries it has been through, of `total`.
    pub done: u64,
    pub total: u64,
    /// Why it cannot go on for now.
    pub error: Option<Vec<u8>>,
    /// A descriptor's job is `NGRAM.APPLY shard options ADD shard+suffix` on each shard.
    pub options: Vec<Vec<u8>>,
    pub suffix: Option<Vec<u8>>,
}

impl JobStatus {
    pub fn parse(fields: Fields) -> Result<Self> {
        let count = |name| field::<Option<u64>>(&fields, name).map(Option::unwrap_or_default);
        Ok(Self {
            id: field(&fields, "id")?,
            state: field(&fields, "state")?,
            new: count("new")?,
            removed: count("removed")?,
            done: count("done")?,
            total: count("total")?,
            error: field(&fields, "error")?,
            options: field(&fields, "options")?,
            suffix: field(&fields, "suffix")?,
        })
    }

    /// The current job in a table's `NGRAM.INFO`.
    pub fn of(info: &Fields) -> Result<Option<Self>> {
        (field::<Option<Fields>>(info, "job")?.map(Self::parse)).transpose()
    }

    pub fn is_done(&self) -> bool {
        self.state == "done"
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
        is_frozen: field::<Option<bool>>(fields, "frozen")?.unwrap_or(false),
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
            origin: field(fields, "origin")?,
        },
        other => bail!("this version does not know the layout {other}; upgrade ngram"),
    })
}

/// An absent field reads as nil.
pub fn field<T: FromRedisValue>(fields: &Fields, name: &str) -> Result<T> {
    parse(fields.get(name).cloned().unwrap_or_default())
}
