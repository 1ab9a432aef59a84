//! Sorted entries to chunks, and chunks to the server, a few at a time.

use anyhow::Result;
use ngram_cli::sort::Sorted;
use ngram_store::chunk::{self, ChunkWriter};
use ngram_store::{Entry, Schema, Value, shard};

use crate::progress::Progress;
use crate::server::{Pipeline, Request, Server, command, parse};
use crate::signals;

/// Enough that the server finds the next chunk waiting; so few that it soon turns to other clients.
const CHUNKS_IN_FLIGHT: usize = 4;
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
}

impl Pace {
    fn chunk_entries(self) -> usize {
        match self {
            Self::Append => chunk::MAX_ENTRIES,
            Self::Merge => 2048,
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
}

/// What became of the entries that were sent.
#[derive(Default)]
pub struct Receipt {
    /// How many each key acknowledged.
    pub stored: Vec<u64>,
    pub new: u64,
    /// How many were in chunks whose reply never came.
    pub in_doubt: u64,
}

impl Receipt {
    pub fn entries(&self) -> u64 {
        self.stored.iter().sum()
    }
}

/// Sends every entry. The receipt is exact even after a failure.
pub fn send(server: &mut Server, to: &Destination, sorted: &mut Sorted) -> (Receipt, Result<()>) {
    let writers = to.keys.iter().map(|_| (ChunkWriter::new(to.schema), 0));
    let mut sender = Sender {
        to,
        pipeline: Pipeline::new(server),
        writers: writers.collect(),
        weight_in_flight: 0,
        receipt: Receipt {
            stored: vec![0; to.keys.len()],
            ..Receipt::default()
        },
    };
    let mut outcome = sender.send_all(sorted);
    while sender.pipeline.in_flight() > 0 {
        outcome = outcome.and(sender.receive());
    }
    (sender.receipt, outcome)
}

struct Sender<'a> {
    to: &'a Destination<'a>,
    pipeline: Pipeline<'a, Batch>,
    /// Each key's unfinished chunk, and the bytes that have gone into it.
    writers: Vec<(ChunkWriter, usize)>,
    weight_in_flight: usize,
    receipt: Receipt,
}

struct Batch {
    part: usize,
    entries: u64,
    /// Its entries, or more if they are large.
    weight: usize,
}

impl Sender<'_> {
    fn send_all(&mut self, sorted: &mut Sorted) -> Result<()> {
        let Destination { schema, pace, .. } = *self.to;
        let parts = self.writers.len();
        let (most_entries, most_bytes) = (pace.chunk_entries(), PENDING_BYTES / parts);
        let progress = Progress::entries("writing", Some(1));
        let (mut taken, mut group) = (0u64, [0; 4]);
        while let Some(mut entry) = sorted.next_entry()? {
            if pace == Pace::Buckets {
                let (next_group, gram) = super::grouping::split(entry.gram);
                if std::mem::replace(&mut group, next_group) != next_group {
                    self.flush(0)?;
                }
                entry.gram = gram;
            }
            let part = match parts {
                1 => 0,
                _ => shard::route(&schema, entry.gram, parts as u16).into(),
            };
            let (writer, bytes) = &mut self.writers[part];
            writer.push(entry)?;
            *bytes += size(entry);
            if writer.len() == most_entries || writer.is_full() || *bytes >= most_bytes {
                self.flush(part)?;
            }
            taken += 1;
            if taken % 8192 == 0 {
                progress.estimate(taken, sorted.fraction_done());
            }
        }
        (0..parts).try_for_each(|part| self.flush(part))
    }

    fn flush(&mut self, part: usize) -> Result<()> {
        let (writer, bytes) = &mut self.writers[part];
        if writer.is_empty() {
            return Ok(());
        }
        *bytes = 0;
        let (entries, chunk) = (writer.len(), writer.finish());
        let full = self.to.pace.chunk_entries();
        let weight = (chunk.len() * chunk::MAX_ENTRIES / chunk::MAX_BYTES).clamp(entries, full);
        while self.weight_in_flight + weight > CHUNKS_IN_FLIGHT * full {
            self.receive()?;
        }
        signals::check()?;
        // XX, so that a key that has lapsed fails the load rather than starting afresh.
        let mut load = command("NGRAM.LOADCHUNK", &self.to.keys[part]);
        load.arg(chunk).arg(self.to.add.then_some("ADD")).arg("XX");
        let batch = Batch {
            part,
            entries: entries as u64,
            weight,
        };
        self.pipeline.send(Request::once(&load), batch);
        self.weight_in_flight += weight;
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let Some((batch, reply)) = self.pipeline.receive() else {
            return Ok(());
        };
        self.weight_in_flight -= batch.weight;
        if reply.as_ref().is_err_and(|failure| failure.may_have_run()) {
            self.receipt.in_doubt += batch.entries;
        }
        self.receipt.new += parse::<u64>(reply?)?;
        self.receipt.stored[batch.part] += batch.entries;
        Ok(())
    }
}

fn size(entry: Entry) -> usize {
    match entry.value {
        Value::Bytes(value) => entry.gram.len() + value.len() + 4,
        _ => entry.gram.len() + 8,
    }
}
