//! The `.ngram` file: a whole table, with its settings, deadlines and a model's statistics.
//!
//! ```text
//! header    magic | version | layout | size: u16 | is ordered | schema length | schema | CRC-32
//! record    number: u32 | length: u32 | chunk               once for each chunk, numbered from 0
//! end mark  number: u32 | 0: u32 | entries: u64 | CRC-32 of the checksums above: u32
//! ```
//!
//! Numbers are little-endian. The last CRC-32 covers only the checksums of the header and of the
//! chunks. One over all the bytes would prove less: any bytes followed by their own CRC-32 have the
//! same effect on it, so it would miss one chunk put in the place of another of its length.

use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use ngram_store::chunk::{self, Chunk};
use ngram_store::ids::Bits;
use ngram_store::{Schema, shard};

use crate::signature::ARCHIVE_MAGIC;
use crate::{Error, Result, Watch};

const VERSION: u8 = 4;
const CHUNKS_AHEAD: usize = 4;

/// How the exported table kept its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArchiveLayout {
    Packed,
    /// With its number of shards.
    Sharded(u16),
    Hashes(Bits),
}

/// What a load needs to make the same table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ArchiveHeader {
    pub schema: Schema,
    pub layout: ArchiveLayout,
    /// Whether each chunk's grams come after those of the chunk before. No gram comes twice in
    /// either case.
    pub is_ordered: bool,
}

impl ArchiveHeader {
    /// All of the header but its checksum.
    fn to_bytes(self) -> Vec<u8> {
        let (layout, size) = match self.layout {
            ArchiveLayout::Packed => (0, 0),
            ArchiveLayout::Sharded(shards) => (1, shards),
            ArchiveLayout::Hashes(bits) => (2, bits.get().into()),
        };
        let ([low, high], schema) = (size.to_le_bytes(), self.schema.to_bytes());
        let (is_ordered, schema_len) = (self.is_ordered.into(), schema.len() as u8);
        let fields = [VERSION, layout, low, high, is_ordered, schema_len];
        [ARCHIVE_MAGIC, &fields, &schema].concat()
    }

    fn read(input: &mut impl Read) -> std::result::Result<Self, Fault> {
        let start: [u8; ARCHIVE_MAGIC.len() + 1] = take(input)?;
        match start[ARCHIVE_MAGIC.len()] {
            VERSION => {}
            version @ VERSION.. => return Err(Fault::Version(version)),
            _ => return Err(Fault::Header),
        }
        let fields @ [layout, low, high, is_ordered, schema_len] = take(input)?;
        let mut schema = vec![0; schema_len.into()];
        input.read_exact(&mut schema)?;
        let checksum = crc32fast::hash(&[&start[..], &fields, &schema].concat());
        if take(input)? != checksum.to_le_bytes() {
            return Err(Fault::Header);
        }
        let layout = match (layout, i64::from(u16::from_le_bytes([low, high]))) {
            (0, 0) => Some(ArchiveLayout::Packed),
            (1, shards) => shard::check_count(shards).ok().map(ArchiveLayout::Sharded),
            (2, bits) => Bits::new(bits).ok().map(ArchiveLayout::Hashes),
            _ => None,
        };
        match (Schema::from_bytes(&schema), layout, is_ordered) {
            (Some(schema), Some(layout), 0 | 1) => Ok(Self {
                schema,
                layout,
                is_ordered: is_ordered == 1,
            }),
            _ => Err(Fault::Settings),
        }
    }
}

/// Why a file is refused. Chunks are numbered from 1 here.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("this .ngram file is cut short: it ends before its end mark")]
    CutShort,
    #[error("this .ngram file has format version {0}, and this ngram reads {VERSION}; upgrade it")]
    Version(u8),
    #[error("this .ngram file has settings that this ngram does not know; upgrade it")]
    Settings,
    #[error("this .ngram file is damaged in its header")]
    Header,
    #[error("this .ngram file is damaged in chunk {0}: {1}")]
    Chunk(u64, String),
    #[error("this .ngram file is damaged: chunk {0} is missing or out of place")]
    Misplaced(u64),
    #[error("this .ngram file is damaged: its end mark does not match its chunks")]
    EndMark,
    #[error("bytes follow the end mark of this .ngram file")]
    Trailing,
    #[error(transparent)]
    Read(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CutShort,
            _ => Self::Read(error),
        }
    }
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// The chunks so far. The writer and the reader both check each chunk with it, so nothing is
/// written that would not be read.
struct Tally {
    header: ArchiveHeader,
    chunks: u32,
    entries: u64,
    checksums: crc32fast::Hasher,
    last_gram: Option<Vec<u8>>,
}

impl Tally {
    fn new(header: ArchiveHeader) -> Self {
        let mut checksums = crc32fast::Hasher::new();
        checksums.update(&crc32fast::hash(&header.to_bytes()).to_le_bytes());
        Self {
            header,
            chunks: 0,
            entries: 0,
            checksums,
            last_gram: None,
        }
    }

    fn add(&mut self, bytes: &[u8]) -> std::result::Result<(), Fault> {
        let chunk = Chunk::parse(bytes).map_err(|error| self.bad_chunk(error))?;
        if chunk.schema() != self.header.schema {
            return Err(self.bad_chunk("its settings are not the file's"));
        }
        if self.header.is_ordered && !chunk.is_empty() {
            if Some(chunk.entry(0).gram) <= self.last_gram.as_deref() {
                return Err(self.misplaced());
            }
            self.last_gram = Some(chunk.entry(chunk.len() - 1).gram.to_vec());
        }
        self.checksums.update(&bytes[bytes.len() - 4..]);
        self.chunks = self.chunks.wrapping_add(1);
        self.entries += chunk.len() as u64;
        Ok(())
    }

    fn bad_chunk(&self, cause: impl ToString) -> Fault {
        Fault::Chunk(u64::from(self.chunks) + 1, cause.to_string())
    }

    fn misplaced(&self) -> Fault {
        Fault::Misplaced(u64::from(self.chunks) + 1)
    }

    /// What follows the number and the zero length of the end mark.
    fn end(&self) -> Vec<u8> {
        let checksum = self.checksums.clone().finalize();
        [&self.entries.to_le_bytes()[..], &checksum.to_le_bytes()].concat()
    }
}

/// Writes a table's chunks as they come. The file is whole only after [`ArchiveWriter::finish`].
pub struct ArchiveWriter<W: Write> {
    out: W,
    tally: Tally,
}

impl<W: Write> ArchiveWriter<W> {
    pub fn new(mut out: W, header: ArchiveHeader) -> io::Result<Self> {
        let mut bytes = header.to_bytes();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        out.write_all(&bytes)?;
        let tally = Tally::new(header);
        Ok(Self { out, tally })
    }

    /// Takes a chunk with the header's schema.
    pub fn write(&mut self, chunk: &[u8]) -> io::Result<()> {
        let number = self.tally.chunks;
        self.tally.add(chunk).map_err(io::Error::other)?;
        self.write_record(number, chunk.len() as u32, chunk)
    }

    /// Writes the end mark, and returns how many entries the file has.
    pub fn finish(mut self) -> io::Result<u64> {
        self.write_record(self.tally.chunks, 0, &self.tally.end())?;
        self.out.flush()?;
        Ok(self.tally.entries)
    }

    fn write_record(&mut self, number: u32, length: u32, body: &[u8]) -> io::Result<()> {
        (self.out).write_all([number, length].map(u32::to_le_bytes).as_flattened())?;
        self.out.write_all(body)
    }
}

/// Reads and checks a file's chunks, on a thread of its own so that a stalled pipe cannot delay a
/// cancel. [`crate::input::Inputs::archive`] opens one.
pub struct ArchiveReader {
    name: String,
    header: ArchiveHeader,
    chunks: mpsc::Receiver<std::result::Result<Option<Vec<u8>>, Fault>>,
    bytes_read: Arc<AtomicU64>,
}

impl ArchiveReader {
    /// `input` starts with the magic. `bytes_read` counts what it takes from the file itself.
    pub(crate) fn new(
        name: String,
        input: impl Read + Send + 'static,
        bytes_read: Arc<AtomicU64>,
    ) -> Result<Self> {
        let mut input = BufReader::new(input);
        let header = ArchiveHeader::read(&mut input).map_err(|fault| Error::file(&name, fault))?;
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        // Never joined: it may be stuck in a read when the job ends.
        thread::spawn(move || {
            let mut tally = Tally::new(header);
            loop {
                let next = read_record(&mut input, &mut tally);
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    return;
                }
            }
        });
        Ok(Self {
            name,
            header,
            chunks,
            bytes_read,
        })
    }

    pub fn header(&self) -> ArchiveHeader {
        self.header
    }

    /// Gives `take` the bytes of each chunk, which are sure to parse. Only success shows that they
    /// were the whole table, so nothing may be made of them before this returns.
    pub fn for_each_chunk<E: From<Error>>(
        self,
        watch: Watch,
        mut take: impl FnMut(Vec<u8>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        loop {
            let message = watch.receive(&self.chunks)?;
            (watch.progress)(self.bytes_read.swap(0, Ordering::Relaxed));
            // The signal that cancels a job may also have ended the program that was feeding it.
            watch.check()?;
            match message {
                None => {}
                Some(Ok(Some(chunk))) => take(chunk)?,
                Some(Ok(None)) => return Ok(()),
                Some(Err(fault)) => return Err(Error::file(&self.name, fault).into()),
            }
        }
    }
}

/// The next chunk, or `None` at an end mark that proves the file whole.
fn read_record(
    input: &mut impl Read,
    tally: &mut Tally,
) -> std::result::Result<Option<Vec<u8>>, Fault> {
    if u32::from_le_bytes(take(input)?) != tally.chunks {
        return Err(tally.misplaced());
    }
    match u32::from_le_bytes(take(input)?) as usize {
        0 if take::<12>(input)?[..] != tally.end() => Err(Fault::EndMark),
        0 if io::copy(&mut input.take(1), &mut io::sink())? > 0 => Err(Fault::Trailing),
        0 => Ok(None),
        length @ ..=chunk::MAX_BYTES => {
            let mut bytes = vec![0; length];
            input.read_exact(&mut bytes)?;
            tally.add(&bytes)?;
            Ok(Some(bytes))
        }
        _ => Err(tally.bad_chunk("its length is past the limit")),
    }
}
