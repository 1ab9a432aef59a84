//! Scanning a table of the hashes layout, which cannot be held still.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use anyhow::{Result, ensure};
use ngram_store::Value;
use ngram_store::chunk::Chunk;
use ngram_store::ids::Bits;

use super::{Replaced, Table, TableStats};
use crate::progress::Progress;
use crate::server::{Request, Server, Walk, command};

/// The server makes the next chunks while the caller works on one, or stops to sort a batch.
const CHUNKS_AHEAD: usize = 8;

impl Table {
    /// Hands over every chunk, and whether it is the first. A gram can come twice, and the scan can
    /// start over.
    pub(super) fn scan(
        &self,
        server: &mut Server,
        mut each: impl FnMut(&Chunk, bool) -> Result<()>,
    ) -> Result<()> {
        thread::scope(|scope| {
            let (queue, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
            let fetcher = scope.spawn(|| self.fetch(server, queue));
            let taken = chunks.into_iter().try_for_each(|(bytes, is_first)| {
                let chunk = Chunk::parse(&bytes)?;
                let is_same = self.schema.check_accepts(&chunk.schema()).is_ok();
                ensure!(is_same, Replaced(self.to_string()));
                each(&chunk, is_first)
            });
            taken.and(fetcher.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    /// Fails as soon as nobody takes from `queue`.
    fn fetch(&self, server: &mut Server, queue: SyncSender<(Vec<u8>, bool)>) -> Result<()> {
        let mut walk = Walk::new();
        let dump = |at: &[u8]| Request::repeatable(command("NGRAM.SCANDUMP", &self.key).arg(at));
        let mut fetch_all = || {
            while let Some(bytes) = walk.next_page(server, dump)? {
                queue.send((bytes, walk.has_just_started()))?;
            }
            Ok(())
        };
        let fetched = fetch_all();
        // Another table under the key may also be why a cursor was refused.
        self.check_present(server, [0]).and(fetched)
    }

    pub fn count_by_scanning(&self, server: &mut Server) -> Result<TableStats> {
        let progress = Progress::entries("scanning", None);
        let mut stats = TableStats::default();
        self.scan(server, |chunk, is_first| {
            if is_first {
                stats = TableStats::default();
            }
            for entry in chunk.entries() {
                stats.entries += 1;
                stats.expiring += u64::from(entry.deadline.is_some());
                if let Value::Int(count) = entry.value {
                    stats.total += i128::from(count);
                }
            }
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
        Ok(stats)
    }
}

/// The `SCAN` pattern of the keys that can be buckets under a prefix.
pub fn bucket_pattern(prefix: &[u8], bits: Bits) -> Vec<u8> {
    let mut pattern: Vec<u8> = prefix.iter().flat_map(|&byte| [b'\\', byte]).collect();
    pattern.resize(pattern.len() + bits.id_len(), b'?');
    pattern
}
