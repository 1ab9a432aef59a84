//! What a load writes, as chunks for one key or for each shard.

use std::mem;
use std::sync::mpsc::SyncSender;

use anyhow::Result;
use ngram_cli::model::ModelChunks;
use ngram_cli::sort::Sorted;
use ngram_store::chunk::{self, ChunkWriter};
use ngram_store::{Entry, Schema, Value, shard};

use crate::progress::{PROGRESS_STEP, Progress};

/// The grams and values in unfinished chunks, over all the shards.
const PENDING_BYTES: usize = 32 << 20;

/// What an entry costs the server, which sets the size of a chunk that takes it about a millisecond.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Onto the end of a new packed table.
    Append,
    /// In among the entries of a packed table.
    Merge,
    /// Into hashes. The stream is that of [`super::grouping::by_bucket`].
    Buckets,
    /// Into the statistics of a model that already has some.
    Learn,
}

impl Pace {
    pub fn chunk_entries(self) -> usize {
        match self {
            Self::Append => chunk::MAX_ENTRIES,
            Self::Merge => 2048,
            Self::Learn => 1024,
            Self::Buckets => 512,
        }
    }
}

pub struct Destination<'a> {
    /// One key, or one a shard.
    pub keys: &'a [Vec<u8>],
    pub schema: Schema,
    pub pace: Pace,
    pub add: bool,
    /// Whether each chunk names its shard, so that the server refuses it for any other table.
    pub names_shards: bool,
}

pub struct Parcel {
    /// Which of the destination's keys it is for.
    pub part: usize,
    pub entries: usize,
    pub chunk: Vec<u8>,
}

/// Finished chunks for one key, such as a model's, which carry statistics that entries cannot.
pub trait ChunkSource: Send {
    /// The next chunk, and how many entries it has.
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>>;

    /// From 0 to 1.
    fn fraction_done(&self) -> f64;

    /// Whether a gram can come in several chunks, which the server must then add up.
    fn repeats_grams(&self) -> bool {
        false
    }
}

impl ChunkSource for ModelChunks {
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>> {
        Ok(ModelChunks::next_chunk(self, most_entries)?)
    }

    fn fraction_done(&self) -> f64 {
        ModelChunks::fraction_done(self)
    }
}

pub enum Content<'a> {
    Entries(&'a mut Sorted),
    Model(&'a mut dyn ChunkSource),
}

impl Content<'_> {
    pub fn repeats_grams(&self) -> bool {
        matches!(self, Self::Model(source) if source.repeats_grams())
    }

    /// Puts all of it into chunks for `queue`. Fails as soon as nobody takes from that.
    pub fn cut(self, to: &Destination, queue: SyncSender<Parcel>) -> Result<()> {
        match self {
            Self::Entries(sorted) if to.keys.len() == 1 && to.pace != Pace::Buckets => {
                let chunk = ChunkWriter::new(to.schema);
                pass_on(to, &mut InOrder { sorted, chunk }, queue)
            }
            Self::Entries(sorted) => cut_entries(to, sorted, queue),
            Self::Model(source) => pass_on(to, source, queue),
        }
    }
}

/// Entries that all go to one key as they come, so that the sort can write their chunks itself.
struct InOrder<'a> {
    sorted: &'a mut Sorted,
    chunk: ChunkWriter,
}

impl ChunkSource for InOrder<'_> {
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>> {
        self.sorted.fill_chunk(&mut self.chunk, most_entries)?;
        let entries = self.chunk.len();
        Ok((entries > 0).then(|| (self.chunk.finish(), entries)))
    }

    fn fraction_done(&self) -> f64 {
        self.sorted.fraction_done()
    }
}

fn pass_on(
    to: &Destination,
    source: &mut dyn ChunkSource,
    queue: SyncSender<Parcel>,
) -> Result<()> {
    let (progress, mut taken) = (Progress::entries("writing", Some(1)), 0);
    while let Some((chunk, entries)) = source.next_chunk(to.pace.chunk_entries())? {
        queue.send(Parcel {
            part: 0,
            entries,
            chunk,
        })?;
        taken += entries as u64;
        progress.estimate(taken, source.fraction_done());
    }
    Ok(())
}

fn cut_entries(to: &Destination, sorted: &mut Sorted, queue: SyncSender<Parcel>) -> Result<()> {
    let Destination { schema, pace, .. } = *to;
    let parts = to.keys.len();
    let (most_entries, most_bytes) = (pace.chunk_entries(), PENDING_BYTES / parts);
    // Each key's unfinished chunk, and the bytes that have gone into it.
    let mut unfinished: Vec<_> = (0..parts).map(|_| (ChunkWriter::new(schema), 0)).collect();
    let flush = |part, (writer, bytes): &mut (ChunkWriter, usize)| -> Result<()> {
        if !writer.is_empty() {
            *bytes = 0;
            let (entries, chunk) = (writer.len(), writer.finish());
            queue.send(Parcel {
                part,
                entries,
                chunk,
            })?;
        }
        Ok(())
    };
    let progress = Progress::entries("writing", Some(1));
    let (mut taken, mut group) = (0u64, [0; 4]);
    while let Some(mut entry) = sorted.next_entry()? {
        if pace == Pace::Buckets {
            let (next_group, gram) = super::grouping::split(entry.gram);
            if mem::replace(&mut group, next_group) != next_group {
                flush(0, &mut unfinished[0])?;
            }
            entry.gram = gram;
        }
        let part = match parts {
            1 => 0,
            _ => shard::route(&schema, entry.gram, parts as u16).into(),
        };
        let (writer, bytes) = &mut unfinished[part];
        writer.push(entry)?;
        *bytes += size(entry);
        if writer.len() == most_entries || writer.is_full() || *bytes >= most_bytes {
            flush(part, &mut unfinished[part])?;
        }
        taken += 1;
        if taken % PROGRESS_STEP == 0 {
            progress.estimate(taken, sorted.fraction_done());
        }
    }
    (0..parts).try_for_each(|part| flush(part, &mut unfinished[part]))
}

fn size(entry: Entry) -> usize {
    match entry.value {
        Value::Bytes(value) => entry.gram.len() + value.len() + 4,
        _ => entry.gram.len() + 8,
    }
}
