//! What a load writes, cut into chunks for one key or for each shard.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::SyncSender;

use anyhow::Result;
use ngram_cli::model::ChunkSource;
use ngram_cli::sort::{Distinct, SortArgs, Sorted};
use ngram_store::chunk::{self, ChunkWriter};
use ngram_store::ids::Bits;
use ngram_store::{Entry, Schema, Value, shard};

use crate::progress::{PROGRESS_STEP, Progress};
use crate::signals;

/// The grams and values in unfinished chunks, over all the shards.
const PENDING_BYTES: usize = 32 << 20;
/// So many entries take the server about a millisecond, as a full chunk does a new packed table.
const HASHES_CHUNK_ENTRIES: usize = 512;
pub const ADDED_CHUNK_ENTRIES: usize = 1024;
/// Most groups of buckets then fit one chunk.
const ENTRIES_PER_GROUP: u64 = 384;

pub struct Parcel {
    /// Which of the staged keys it is for.
    pub part: usize,
    pub chunk: Vec<u8>,
    pub entries: usize,
    /// How many entries a chunk like it has when it is full.
    pub most_entries: usize,
    /// Whether the server is to add it to what is there.
    pub adds: bool,
}

/// Fails as soon as nobody takes from its queue.
pub struct Sink {
    schema: Schema,
    most_entries: usize,
    /// Each key's unfinished chunk, and the bytes that have gone into it.
    unfinished: Vec<(ChunkWriter, usize)>,
    grouping: Option<Grouping>,
    queue: SyncSender<Parcel>,
}

/// The order in which a hashes table is filled. In gram order every entry would touch a bucket that
/// has long left the server's cache, and grow it by one more reallocation; a few buckets at a time,
/// they stay hot. So entries are sorted again, each gram behind the number of its bucket's group.
pub struct Grouping {
    bits: Bits,
    size: u64,
    hasher: RandomState,
    entries: Distinct,
    key: Vec<u8>,
}

impl Grouping {
    pub fn new(schema: Schema, bits: Bits, size: u64, sort: &SortArgs) -> Self {
        Self {
            bits,
            size,
            hasher: RandomState::new(),
            entries: Distinct::new(schema.values, sort),
            key: Vec::new(),
        }
    }

    fn push(&mut self, entry: Entry) -> Result<()> {
        let groups = self.size / ENTRIES_PER_GROUP + 1;
        let group = self.hasher.hash_one(self.bits.bucket(entry.gram)) % groups;
        self.key.clear();
        self.key.extend((group as u32).to_be_bytes());
        self.key.extend(entry.gram);
        let gram = &self.key;
        signals::check()?;
        Ok(self.entries.push(Entry { gram, ..entry })?)
    }
}

impl Sink {
    pub fn new(
        schema: Schema,
        parts: usize,
        is_hashes: bool,
        grouping: Option<Grouping>,
        queue: SyncSender<Parcel>,
    ) -> Self {
        Self {
            schema,
            most_entries: match is_hashes {
                true => HASHES_CHUNK_ENTRIES,
                false => chunk::MAX_ENTRIES,
            },
            unfinished: (0..parts).map(|_| (ChunkWriter::new(schema), 0)).collect(),
            grouping,
            queue,
        }
    }

    /// Takes each gram once. They need not ascend, but the chunks are fuller if they do.
    #[inline]
    pub fn entry(&mut self, entry: Entry) -> Result<()> {
        if let Some(grouping) = &mut self.grouping {
            return grouping.push(entry);
        }
        let parts = self.unfinished.len();
        let part = match parts {
            1 => 0,
            _ => shard::route(&self.schema, entry.gram, parts as u16).into(),
        };
        // A chunk refuses an entry when it is full, or if the gram is below its last one.
        if self.unfinished[part].0.push(entry).is_err() {
            self.flush(part)?;
            self.unfinished[part].0.push(entry)?;
        }
        let (writer, bytes) = &mut self.unfinished[part];
        *bytes += match entry.value {
            Value::Bytes(value) => entry.gram.len() + value.len() + 4,
            _ => entry.gram.len() + 8,
        };
        if writer.len() == self.most_entries || *bytes * parts >= PENDING_BYTES {
            self.flush(part)?;
        }
        Ok(())
    }

    /// Takes a finished chunk for a table of one key, such as a model's, which carries statistics
    /// that entries cannot.
    pub fn chunk(&mut self, chunk: Vec<u8>, entries: usize, adds: bool) -> Result<()> {
        Ok(self.queue.send(Parcel {
            part: 0,
            chunk,
            entries,
            most_entries: if adds {
                ADDED_CHUNK_ENTRIES
            } else {
                self.most_entries
            },
            adds,
        })?)
    }

    pub fn sorted(&mut self, mut sorted: Sorted) -> Result<()> {
        let action = self.grouping.as_ref().map_or("writing", |_| "grouping");
        let (progress, mut taken) = (Progress::entries(action, Some(1)), 0);
        // For one key the sort writes the chunks itself, which is quicker.
        while self.unfinished.len() == 1 && self.grouping.is_none() {
            let writer = &mut self.unfinished[0].0;
            sorted.fill_chunk(writer, self.most_entries)?;
            if writer.is_empty() {
                return Ok(());
            }
            taken += writer.len() as u64;
            self.flush(0)?;
            progress.estimate(taken, sorted.fraction_done());
        }
        while let Some(entry) = sorted.next_entry()? {
            self.entry(entry)?;
            taken += 1;
            if taken % PROGRESS_STEP == 0 {
                progress.estimate(taken, sorted.fraction_done());
            }
        }
        Ok(())
    }

    pub fn model(&mut self, chunks: &mut impl ChunkSource) -> Result<()> {
        let (progress, mut taken) = (Progress::entries("writing", Some(1)), 0);
        while let Some((chunk, entries)) = chunks.next_chunk(self.most_entries)? {
            self.chunk(chunk, entries, false)?;
            taken += entries as u64;
            progress.estimate(taken, chunks.fraction_done());
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        if let Some(grouping) = self.grouping.take() {
            let progress = Progress::entries("writing", Some(grouping.size));
            let mut grouped = grouping.entries.finish()?;
            while let Some(entry) = grouped.next_entry()? {
                let gram = &entry.gram[size_of::<u32>()..];
                self.entry(Entry { gram, ..entry })?;
                progress.advance(1);
            }
        }
        (0..self.unfinished.len()).try_for_each(|part| self.flush(part))
    }

    fn flush(&mut self, part: usize) -> Result<()> {
        let (writer, bytes) = &mut self.unfinished[part];
        if !writer.is_empty() {
            *bytes = 0;
            self.queue.send(Parcel {
                part,
                entries: writer.len(),
                chunk: writer.finish(),
                most_entries: self.most_entries,
                adds: false,
            })?;
        }
        Ok(())
    }
}
