//! The chunk: a bounded, checksummed run of sorted entries. It carries entries through RDB, AOF,
//! `SCANDUMP`, `LOADCHUNK` and the loader, and knows nothing of any layout in memory.
//!
//! ```text
//! "NG" | version | schema | count: u16 | entries | CRC-32 of all before: u32
//!
//! entry: shared: varint | rest length * 2 + has deadline: varint | rest | value | [deadline: varint]
//! value: INT zigzag varint, FLOAT 8 bytes, BYTES varint length and bytes
//! ```
//!
//! A gram is the first `shared` bytes of the one before, then `rest`. Fixed-size numbers are
//! little-endian. A model's entry has a record of statistics for a value, and a frozen model's the
//! length of a record of weights, in one byte, and that record. The version says how long
//! the schema is: three bytes in version 1, and four in version 2, which is a model's. Version 4 is
//! for any longer schema, and has its length in one byte before it.

use crate::bytes::common_prefix;
use crate::frozen::{self, Summary, Weights};
use crate::limits::{MAX_GRAM_BYTES, MAX_VALUE_BYTES, check_deadline, check_gram};
use crate::statistics::Statistics;
use crate::{Entry, Error, Result, Schema, Tokens, Value, ValueKind, shard, varint};

/// The most entries in a chunk.
pub const MAX_ENTRIES: usize = 8192;
/// The most bytes in a chunk.
pub const MAX_BYTES: usize = 512 * 1024;

const MAGIC: [u8; 2] = *b"NG";
const PLAIN_VERSION: u8 = 1;
const MODEL_VERSION: u8 = 2;
const LONG_SCHEMA_VERSION: u8 = 4;
const CHECKSUM_BYTES: usize = 4;
/// The longest gram and value, with room for their four varints.
const MAX_ENTRY_BYTES: usize = MAX_GRAM_BYTES + MAX_VALUE_BYTES + 16;

/// Writes entries, in strictly ascending byte order, into one chunk after another.
#[derive(Debug)]
pub struct ChunkWriter {
    schema: Schema,
    bytes: Vec<u8>,
    /// Where in the header the number of entries goes.
    count_at: usize,
    previous: Vec<u8>,
    count: usize,
}

impl ChunkWriter {
    /// Starts an empty chunk.
    pub fn new(schema: Schema) -> Self {
        let settings = schema.to_bytes();
        let version: &[u8] = match settings.len() {
            3 => &[PLAIN_VERSION],
            4 => &[MODEL_VERSION],
            len => &[LONG_SCHEMA_VERSION, len as u8],
        };
        let bytes = [&MAGIC[..], version, &settings, &[0, 0]].concat();
        Self {
            schema,
            count_at: bytes.len() - 2,
            bytes,
            previous: Vec::new(),
            count: 0,
        }
    }

    /// How many entries the current chunk has.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether the current chunk has no entry.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether [`Self::finish`] must come before the next [`Self::push`].
    #[inline]
    pub fn is_full(&self) -> bool {
        self.count == MAX_ENTRIES || self.bytes.len() + MAX_ENTRY_BYTES + CHECKSUM_BYTES > MAX_BYTES
    }

    /// Appends an entry to a chunk that is not a model's. A refused one leaves the chunk as it was.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.schema.check_editable()?;
        self.schema.values.check(entry.value)?;
        entry.deadline.map_or(Ok(()), check_deadline)?;
        self.push_gram(entry.gram, entry.deadline.is_some())?;
        write_value(&mut self.bytes, entry.value);
        if let Some(deadline) = entry.deadline {
            varint::write(&mut self.bytes, deadline);
        }
        Ok(())
    }

    /// As [`Self::push`], for a writer that knows how many bytes the gram shares with the last.
    /// The gram goes on with the first `len` bytes of `rest`, and is copied faster if more follow.
    #[inline(always)]
    pub fn push_suffix(
        &mut self,
        shared: usize,
        rest: &[u8],
        len: usize,
        value: Value,
    ) -> Result<()> {
        self.schema.check_editable()?;
        self.schema.values.check(value)?;
        self.push_rest(shared, rest, len, false)?;
        write_value(&mut self.bytes, value);
        Ok(())
    }

    /// Appends an entry to a model's chunk. A refused one leaves the chunk as it was.
    #[inline]
    pub fn push_statistics(&mut self, gram: &[u8], statistics: &Statistics) -> Result<()> {
        if self.schema.model.is_none() || self.schema.is_frozen || !statistics.is_within_limits() {
            return Err(BAD_STATISTICS);
        }
        self.push_gram(gram, false)?;
        statistics.write(&mut self.bytes);
        Ok(())
    }

    /// Appends an entry to a frozen model's chunk. A refused one leaves the chunk as it was.
    #[inline]
    pub fn push_weights(
        &mut self,
        gram: &[u8],
        weights: Weights,
        summary: Option<Summary>,
    ) -> Result<()> {
        if !self.schema.is_frozen {
            return Err(Error::BadChunk("it is not a frozen model's"));
        }
        self.push_gram(gram, false)?;
        let len_at = self.bytes.len();
        self.bytes.push(0);
        weights.write(summary, &mut self.bytes);
        self.bytes[len_at] = (self.bytes.len() - len_at - 1) as u8;
        Ok(())
    }

    /// Starts an entry, whose value must follow.
    #[inline(always)]
    fn push_gram(&mut self, gram: &[u8], has_deadline: bool) -> Result<()> {
        let shared = common_prefix(&self.previous, gram);
        self.push_rest(shared, &gram[shared..], gram.len() - shared, has_deadline)
    }

    #[inline(always)]
    fn push_rest(
        &mut self,
        shared: usize,
        rest: &[u8],
        len: usize,
        has_deadline: bool,
    ) -> Result<()> {
        if shared + len > MAX_GRAM_BYTES {
            return Err(Error::GramTooLong(shared + len));
        }
        if self.is_full() {
            return Err(Error::BadChunk("it is full"));
        }
        let ascends = self.count == 0 || rest[..len].first() > self.previous.get(shared);
        if !ascends || shared > self.previous.len() {
            return Err(OUT_OF_ORDER);
        }
        varint::write(&mut self.bytes, shared as u64);
        varint::write(&mut self.bytes, (len as u64) << 1 | u64::from(has_deadline));
        self.previous.truncate(shared);
        for out in [&mut self.bytes, &mut self.previous] {
            // A copy of fixed size needs no call, and so is quicker although it copies too much.
            let end = out.len() + len;
            let mut copied = 0;
            if let Some(window) = rest.first_chunk::<32>() {
                out.extend_from_slice(window);
                copied = window.len();
            }
            if len > copied {
                out.extend_from_slice(&rest[copied..len]);
            }
            out.truncate(end);
        }
        self.count += 1;
        Ok(())
    }

    /// Seals and returns the current chunk, even an empty one, and starts the next.
    pub fn finish(&mut self) -> Vec<u8> {
        let mut done = std::mem::replace(self, Self::new(self.schema));
        let count = (done.count as u16).to_le_bytes();
        done.bytes[done.count_at..][..2].copy_from_slice(&count);
        let checksum = crc32fast::hash(&done.bytes);
        done.bytes.extend(checksum.to_le_bytes());
        done.bytes
    }
}

#[inline(always)]
fn write_value(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Int(number) => varint::write(out, (number << 1 ^ number >> 63) as u64),
        Value::Float(number) => out.extend(number.to_le_bytes()),
        Value::Bytes(bytes) => {
            varint::write(out, bytes.len() as u64);
            out.extend_from_slice(bytes);
        }
    }
}

const OUT_OF_ORDER: Error = Error::BadChunk("its grams are not in strictly ascending order");
const CUT_SHORT: Error = Error::BadChunk("it is cut short");
const BAD_STATISTICS: Error = Error::BadChunk("an entry's statistics are not those of a model");

/// A decoded chunk. Every entry in it has been checked, so applying it cannot fail half-way.
#[derive(Debug)]
pub struct Chunk<'a> {
    schema: Schema,
    grams: Vec<u8>,
    entries: Vec<Decoded<'a>>,
    /// For each entry of a model's chunk, its record and its gram's order.
    records: Vec<(&'a [u8], u8)>,
}

/// An entry, with its gram as a place in the chunk's `grams`.
#[derive(Debug)]
struct Decoded<'a> {
    gram: std::ops::Range<u32>,
    value: Value<'a>,
    deadline: Option<u64>,
}

impl<'a> Chunk<'a> {
    /// Decodes bytes from anywhere.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (schema, count, mut input) = open(bytes)?;
        let mut chunk = Self {
            schema,
            grams: Vec::with_capacity(bytes.len() * 4),
            entries: Vec::with_capacity(count.min(input.len())),
            records: Vec::with_capacity(schema.model.map_or(0, |_| count.min(input.len()))),
        };
        for _ in 0..count {
            chunk.read_entry(&mut input)?;
        }
        if !input.is_empty() {
            return Err(Error::BadChunk("bytes follow its last entry"));
        }
        Ok(chunk)
    }

    /// The settings of the table that the chunk came from.
    pub fn schema(&self) -> Schema {
        self.schema
    }

    /// How many entries the chunk has.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the chunk has no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entry at `index`, which must be below [`Self::len`]. A model's has its plain count,
    /// or its log10 probability if the model is frozen.
    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        let decoded = &self.entries[index];
        Entry {
            gram: &self.grams[decoded.gram.start as usize..decoded.gram.end as usize],
            value: decoded.value,
            deadline: decoded.deadline,
        }
    }

    /// The entries, in ascending order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> + Clone {
        (0..self.len()).map(|index| self.entry(index))
    }

    /// The record of the entry at `index` of a model's chunk, and the order of its gram.
    #[inline]
    pub fn record(&self, index: usize) -> (&'a [u8], usize) {
        let (record, order) = self.records[index];
        (record, order.into())
    }

    /// Turns counts into floats, so that a `FLOAT` table takes the chunk.
    pub fn widen(&mut self) {
        if self.schema.values == ValueKind::Int {
            (self.schema.values, self.schema.model) = (ValueKind::Float, None);
            self.records.clear();
            for entry in &mut self.entries {
                if let Value::Int(count) = entry.value {
                    entry.value = Value::Float(count as f64);
                }
            }
        }
    }

    /// One chunk for each shard of a table with these tokens, or `None` where it would be empty.
    /// Those of a model's chunk have its plain counts.
    pub fn split(&self, shards: u16, tokens: Option<Tokens>) -> Vec<Option<Vec<u8>>> {
        let plain = Schema {
            model: None,
            is_frozen: false,
            ..self.schema
        };
        let mut writers: Vec<Option<ChunkWriter>> = (0..shards).map(|_| None).collect();
        for entry in self.entries() {
            let index = shard::route(&Schema { tokens, ..plain }, entry.gram, shards);
            let writer = writers[usize::from(index)].get_or_insert_with(|| ChunkWriter::new(plain));
            writer.push(entry).expect("a part of a chunk fits a chunk");
        }
        let finish = |writer: Option<ChunkWriter>| Some(writer?.finish());
        writers.into_iter().map(finish).collect()
    }

    /// Keeps only the entries that `keep` accepts.
    pub fn retain(&mut self, keep: impl FnMut(Entry) -> bool) {
        let verdicts: Vec<bool> = self.entries().map(keep).collect();
        let (mut of_entries, mut of_records) = (verdicts.iter(), verdicts.iter());
        self.entries.retain(|_| of_entries.next() == Some(&true));
        self.records.retain(|_| of_records.next() == Some(&true));
    }

    #[inline]
    fn read_entry(&mut self, input: &mut &'a [u8]) -> Result<()> {
        let shared = varint::read(input).ok_or(CUT_SHORT)?;
        let flagged_len = varint::read(input).ok_or(CUT_SHORT)?;
        let rest = take(input, flagged_len >> 1)?;
        let start = self.grams.len();
        let previous = self
            .entries
            .last()
            .map_or(0, |last| last.gram.start as usize);
        if shared > (start - previous) as u64 {
            return Err(Error::BadChunk(
                "a gram shares more than the one before it has",
            ));
        }
        let shared_end = previous + shared as usize;
        if !self.entries.is_empty() && rest.first() <= self.grams.get(shared_end) {
            return Err(OUT_OF_ORDER);
        }
        self.grams.extend_from_within(previous..shared_end);
        self.grams.extend_from_slice(rest);
        let gram = &self.grams[start..];
        check_gram(gram)?;
        if self.schema.ids.is_some_and(|digits| !digits.is_id(gram)) {
            return Err(Error::BadChunk("it has IDS, and a gram that is no such id"));
        }
        let value = match self.schema.model.zip(self.schema.tokens) {
            None => read_value(self.schema.values, input)?,
            Some((model, tokens)) => {
                let (order, start) = (tokens.order(gram), *input);
                let is_gram = tokens.is_joined(gram, shared as usize) && order <= model.get();
                if !is_gram || flagged_len & 1 == 1 {
                    return Err(Error::BadChunk(
                        "it is a model's, and has a deadline or a gram that the model cannot have",
                    ));
                }
                let (record, value) = if self.schema.is_frozen {
                    let len = take(input, 1)?[0];
                    let record = take(input, len.into())?;
                    let weights = frozen::check_record(record, gram == tokens.unknown())?;
                    (record, Value::Float(weights.log10()))
                } else {
                    let statistics = Statistics::read(input).ok_or(BAD_STATISTICS)?;
                    (
                        &start[..start.len() - input.len()],
                        Value::Int(statistics.count as i64),
                    )
                };
                self.records.push((record, order as u8));
                value
            }
        };
        let mut deadline = None;
        if flagged_len & 1 == 1 {
            check_deadline(*deadline.insert(varint::read(input).ok_or(CUT_SHORT)?))?;
        }
        self.entries.push(Decoded {
            gram: start as u32..self.grams.len() as u32,
            value,
            deadline,
        });
        Ok(())
    }
}

/// Checks the envelope, and returns the schema, the number of entries and their bytes.
fn open(bytes: &[u8]) -> Result<(Schema, usize, &[u8])> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::BadChunk("it is larger than the limit of 512 KiB"));
    }
    let (version_bytes, schema_bytes) = match bytes.strip_prefix(&MAGIC) {
        None => return Err(Error::BadChunk("it does not start as NGRAM.SCANDUMP's do")),
        Some([] | [LONG_SCHEMA_VERSION]) => return Err(CUT_SHORT),
        Some([PLAIN_VERSION, ..]) => (1, 3),
        Some([MODEL_VERSION, ..]) => (1, 4),
        Some(&[LONG_SCHEMA_VERSION, len, ..]) => (2, len.into()),
        Some(&[version, ..]) => return Err(Error::ChunkVersion(version)),
    };
    let (body, checksum) = bytes.split_last_chunk().ok_or(CUT_SHORT)?;
    let mut rest = body.get(MAGIC.len() + version_bytes..).ok_or(CUT_SHORT)?;
    let schema = take(&mut rest, schema_bytes)?;
    let (&count, entries) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(Error::BadChunk("its checksum does not match"));
    }
    let schema = Schema::from_bytes(schema).ok_or(Error::BadChunk(
        "its VALUES, TOKENS, IDS or MODEL are unknown",
    ))?;
    let count = usize::from(u16::from_le_bytes(count));
    if count > MAX_ENTRIES {
        return Err(Error::BadChunk(
            "it has more than the limit of 8192 entries",
        ));
    }
    Ok((schema, count, entries))
}

#[inline]
fn read_value<'a>(kind: ValueKind, input: &mut &'a [u8]) -> Result<Value<'a>> {
    let value = match kind {
        ValueKind::Int => {
            let zigzag = varint::read(input).ok_or(CUT_SHORT)?;
            Value::Int((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
        }
        ValueKind::Float => {
            let (bytes, rest) = input.split_first_chunk().ok_or(CUT_SHORT)?;
            *input = rest;
            Value::Float(f64::from_le_bytes(*bytes))
        }
        ValueKind::Bytes => {
            let len = varint::read(input).ok_or(CUT_SHORT)?;
            Value::Bytes(take(input, len)?)
        }
    };
    kind.check(value).map(|()| value)
}

#[inline]
fn take<'a>(input: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let len = usize::try_from(len).map_err(|_| CUT_SHORT)?;
    input.split_off(..len).ok_or(CUT_SHORT)
}
