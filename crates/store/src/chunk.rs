//! The chunk: a bounded, checksummed run of sorted entries. It carries entries through RDB, AOF,
//! `SCANDUMP`, `LOADCHUNK` and the loader, and knows nothing of any layout in memory.
//!
//! ```text
//! "NG" | version | values | tokens | ids | count: u16 | entries | CRC-32 of all before: u32
//!
//! entry: shared: varint | rest length * 2 + has deadline: varint | rest | value | [deadline: varint]
//! value: INT zigzag varint, FLOAT 8 bytes, BYTES varint length and bytes
//! ```
//!
//! A gram is the first `shared` bytes of the one before, then `rest`. Fixed-size numbers are
//! little-endian.

use crate::bytes::common_prefix;
use crate::limits::{MAX_GRAM_BYTES, MAX_VALUE_BYTES, check_deadline, check_gram};
use crate::{Entry, Error, Result, Schema, Value, ValueKind, varint};

/// The most entries in a chunk.
pub const MAX_ENTRIES: usize = 8192;
/// The most bytes in a chunk.
pub const MAX_BYTES: usize = 512 * 1024;

const MAGIC: [u8; 2] = *b"NG";
const VERSION: u8 = 1;
const HEADER_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
/// The longest gram and value, with room for their four varints.
const MAX_ENTRY_BYTES: usize = MAX_GRAM_BYTES + MAX_VALUE_BYTES + 16;

/// Writes entries, in strictly ascending byte order, into one chunk after another.
#[derive(Debug)]
pub struct ChunkWriter {
    schema: Schema,
    bytes: Vec<u8>,
    previous: Vec<u8>,
    count: usize,
}

impl ChunkWriter {
    /// Starts an empty chunk.
    pub fn new(schema: Schema) -> Self {
        Self {
            schema,
            bytes: [&MAGIC[..], &[VERSION], &schema.to_bytes(), &[0, 0]].concat(),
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

    /// Appends an entry. A refused one leaves the chunk as it was.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        check_gram(entry.gram)?;
        self.schema.values.check(entry.value)?;
        entry.deadline.map_or(Ok(()), check_deadline)?;
        if self.is_full() {
            return Err(Error::BadChunk("it is full"));
        }
        let shared = common_prefix(&self.previous, entry.gram);
        let rest = &entry.gram[shared..];
        if self.count > 0 && rest.first() <= self.previous.get(shared) {
            return Err(OUT_OF_ORDER);
        }
        let out = &mut self.bytes;
        let flagged_len = (rest.len() as u64) << 1 | u64::from(entry.deadline.is_some());
        varint::write(out, shared as u64);
        varint::write(out, flagged_len);
        out.extend_from_slice(rest);
        match entry.value {
            Value::Int(number) => varint::write(out, (number << 1 ^ number >> 63) as u64),
            Value::Float(number) => out.extend(number.to_le_bytes()),
            Value::Bytes(bytes) => {
                varint::write(out, bytes.len() as u64);
                out.extend_from_slice(bytes);
            }
        }
        if let Some(deadline) = entry.deadline {
            varint::write(out, deadline);
        }
        self.previous.truncate(shared);
        self.previous.extend_from_slice(rest);
        self.count += 1;
        Ok(())
    }

    /// Seals and returns the current chunk, even an empty one, and starts the next.
    pub fn finish(&mut self) -> Vec<u8> {
        let mut done = std::mem::replace(self, Self::new(self.schema));
        let count = (done.count as u16).to_le_bytes();
        done.bytes[HEADER_BYTES - 2..HEADER_BYTES].copy_from_slice(&count);
        let checksum = crc32fast::hash(&done.bytes);
        done.bytes.extend(checksum.to_le_bytes());
        done.bytes
    }
}

const OUT_OF_ORDER: Error = Error::BadChunk("its grams are not in strictly ascending order");
const CUT_SHORT: Error = Error::BadChunk("it is cut short");

/// A decoded chunk. Every entry in it has been checked, so applying it cannot fail half-way.
#[derive(Debug)]
pub struct Chunk<'a> {
    schema: Schema,
    grams: Vec<u8>,
    rows: Vec<Row<'a>>,
}

#[derive(Debug)]
struct Row<'a> {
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
            rows: Vec::with_capacity(count.min(input.len())),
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
        self.rows.len()
    }

    /// Whether the chunk has no entry.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The entry at `index`, which must be below [`Self::len`].
    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        let row = &self.rows[index];
        Entry {
            gram: &self.grams[row.gram.start as usize..row.gram.end as usize],
            value: row.value,
            deadline: row.deadline,
        }
    }

    /// The entries, in ascending order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> + Clone {
        (0..self.len()).map(|index| self.entry(index))
    }

    #[inline]
    fn read_entry(&mut self, input: &mut &'a [u8]) -> Result<()> {
        let shared = varint::read(input).ok_or(CUT_SHORT)?;
        let flagged_len = varint::read(input).ok_or(CUT_SHORT)?;
        let rest = take(input, flagged_len >> 1)?;
        let start = self.grams.len();
        let previous = self.rows.last().map_or(0, |row| row.gram.start as usize);
        if shared > (start - previous) as u64 {
            return Err(Error::BadChunk(
                "a gram shares more than the one before it has",
            ));
        }
        let shared_end = previous + shared as usize;
        if !self.rows.is_empty() && rest.first() <= self.grams.get(shared_end) {
            return Err(OUT_OF_ORDER);
        }
        self.grams.extend_from_within(previous..shared_end);
        self.grams.extend_from_slice(rest);
        let gram = &self.grams[start..];
        check_gram(gram)?;
        if self.schema.ids.is_some_and(|digits| !digits.is_id(gram)) {
            return Err(Error::BadChunk("it has IDS, and a gram that is no such id"));
        }
        let value = read_value(self.schema.values, input)?;
        let mut deadline = None;
        if flagged_len & 1 == 1 {
            check_deadline(*deadline.insert(varint::read(input).ok_or(CUT_SHORT)?))?;
        }
        self.rows.push(Row {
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
    match bytes.strip_prefix(&MAGIC) {
        None => return Err(Error::BadChunk("it does not start as NGRAM.SCANDUMP's do")),
        Some(&[version, ..]) if version != VERSION => return Err(Error::ChunkVersion(version)),
        Some(_) => {}
    }
    let (body, checksum) = bytes.split_last_chunk().ok_or(CUT_SHORT)?;
    let (header, entries) = body.split_first_chunk::<HEADER_BYTES>().ok_or(CUT_SHORT)?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(Error::BadChunk("its checksum does not match"));
    }
    let [_, _, _, values, tokens, ids, count @ ..] = *header;
    let schema = Schema::from_bytes([values, tokens, ids])
        .ok_or(Error::BadChunk("its VALUES, TOKENS or IDS are unknown"))?;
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
