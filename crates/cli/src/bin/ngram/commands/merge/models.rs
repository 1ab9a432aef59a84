//! The sum of some models. The server adds a model's chunks to another exactly, so they only need
//! passing on, in pieces small enough not to hold it up.

use anyhow::{Result, ensure};
use ngram_store::chunk::{Chunk, ChunkWriter};
use ngram_store::statistics::Statistics;

use crate::load::ChunkSource;
use crate::server::{Request, Server, Walk, command};
use crate::table::{Table, TableStats};

pub struct ModelDumps {
    /// Its own connections, since chunks are made on one thread and sent on another.
    server: Server,
    /// Those not yet read to their end, the current one last, with their tallies at the start.
    sources: Vec<(Table, TableStats)>,
    walk: Walk,
    /// The pieces of the latest chunk, the next one last.
    pieces: Vec<(Vec<u8>, usize)>,
    entries_read: u64,
    entries_expected: u64,
}

impl ModelDumps {
    pub fn new(server: &mut Server, sources: Vec<Table>) -> Result<Self> {
        let with_stats = |source: Table| {
            let stats = source.stats(server)?.unwrap_or_default();
            Ok((source, stats))
        };
        let sources: Vec<_> = sources.into_iter().map(with_stats).collect::<Result<_>>()?;
        Ok(Self {
            entries_expected: sources.iter().map(|(_, stats)| stats.entries).sum(),
            server: server.twin(server.timeout()),
            sources,
            walk: Walk::ordered(),
            pieces: Vec::new(),
            entries_read: 0,
        })
    }
}

impl ChunkSource for ModelDumps {
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>> {
        while let Some((source, before)) = self.sources.last().filter(|_| self.pieces.is_empty()) {
            let dump =
                |at: &[u8]| Request::repeatable(command("NGRAM.SCANDUMP", &source.key).arg(at));
            let Some(bytes) = self.walk.next_page::<Vec<u8>>(&mut self.server, dump)? else {
                // Statistics read partly before a write and partly after it are no model's.
                let after = source.stats(&mut self.server)?.unwrap_or_default();
                ensure!(
                    after.total == before.total,
                    "{source} changed while it was being read; merge a COPY of it"
                );
                self.sources.pop();
                self.walk = Walk::ordered();
                continue;
            };
            // A missing key dumps the settings of an empty table, so this catches that too.
            let chunk = Chunk::parse(&bytes)?;
            ensure!(
                chunk.schema() == source.schema,
                "{source} was removed or replaced while it was being read"
            );
            self.entries_read += chunk.len() as u64;
            self.pieces = cut(&chunk, most_entries)?;
            self.pieces.reverse();
        }
        Ok(self.pieces.pop())
    }

    fn fraction_done(&self) -> f64 {
        self.entries_read as f64 / self.entries_expected.max(1) as f64
    }

    fn repeats_grams(&self) -> bool {
        true
    }
}

fn cut(chunk: &Chunk, most_entries: usize) -> Result<Vec<(Vec<u8>, usize)>> {
    let (mut pieces, mut writer) = (Vec::new(), ChunkWriter::new(chunk.schema()));
    for (index, entry) in chunk.entries().enumerate() {
        let statistics = Statistics::read(&mut chunk.record(index).0);
        let statistics = statistics.expect("parsing the chunk checked its records");
        writer.push_statistics(entry.gram, &statistics)?;
        if writer.len() == most_entries || writer.is_full() || index + 1 == chunk.len() {
            let entries = writer.len();
            pieces.push((writer.finish(), entries));
        }
    }
    Ok(pieces)
}
