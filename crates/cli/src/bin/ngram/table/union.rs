//! Reading snapshots, as chunks or as entries in byte order. Packed parts are sorted already, so
//! their union takes no sort, and only a page of each in memory.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use anyhow::Result;
use ngram_cli::sort::{Distinct, DistinctEntries, SortArgs};
use ngram_store::Entry;
use ngram_store::chunk::{self, Chunk, ChunkWriter};

use super::pages::{Page, Pages};
use super::{Snapshot, Table};
use crate::output::note;
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;

impl Snapshot {
    /// Gives `each` every chunk, decoded and as bytes. Each gram is in one. The chunks ascend,
    /// except that a sharded table's come shard after shard. Only a hashes table needs `sort`.
    pub fn for_each_chunk(
        self,
        server: &Server,
        sort: &SortArgs,
        each: impl FnMut(&Chunk, &[u8]) -> Result<()>,
    ) -> Result<()> {
        Union::new(server, vec![self], sort, chunk::MAX_ENTRIES)?.for_each_chunk(each)
    }

    /// Gives `each` every entry once, in byte order.
    pub fn for_each_entry(
        self,
        server: &Server,
        sort: &SortArgs,
        mut each: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let union = Union::new(server, vec![self], sort, chunk::MAX_ENTRIES)?;
        union.for_each_entry(|_, entry| each(entry))
    }
}

pub struct Union {
    pages: Pages,
    /// With the index of the snapshot that each belongs to.
    inputs: Vec<(usize, Input)>,
    /// How many entries the snapshots have together, roughly.
    pub size: u64,
}

/// Ascending pages.
enum Input {
    Part(usize),
    Hashes(Box<DistinctEntries>, ChunkWriter),
}

impl Union {
    /// A packed part's pages have at most `page_entries`.
    pub fn new(
        server: &Server,
        snapshots: Vec<Snapshot>,
        sort: &SortArgs,
        page_entries: usize,
    ) -> Result<Self> {
        let (mut inputs, mut hashes, mut size) = (Vec::new(), Vec::new(), 0);
        for (source, snapshot) in snapshots.iter().enumerate() {
            for _ in &snapshot.cursors {
                inputs.push((source, Input::Part(inputs.len())));
            }
            match &snapshot.stats {
                Some(stats) => size += stats.entries,
                None => hashes.push((source, snapshot.table.clone())),
            }
        }
        let pages = Pages::fetch(server, snapshots, page_entries);
        for (source, table) in &hashes {
            let memory = sort.memory / hashes.len();
            let entries = sort_hashes(server, table, &SortArgs { memory }, &mut size)?;
            let writer = ChunkWriter::new(table.schema);
            inputs.push((*source, Input::Hashes(Box::new(entries), writer)));
        }
        Ok(Self {
            pages,
            inputs,
            size,
        })
    }

    /// One part after another.
    pub fn for_each_chunk(
        mut self,
        mut each: impl FnMut(&Chunk, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for input in 0..self.inputs.len() {
            while let Some(page) = self.next_page(input)? {
                each(page.borrow_dependent(), page.borrow_owner())?;
            }
        }
        Ok(())
    }

    /// Gives `each` the entries by gram and then by snapshot, with that snapshot's index.
    pub fn for_each_entry(
        mut self,
        mut each: impl FnMut(usize, Entry) -> Result<()>,
    ) -> Result<()> {
        let mut heads = BinaryHeap::new();
        for input in 0..self.inputs.len() {
            let source = self.inputs[input].0;
            heads.extend(self.next_page(input)?.map(|page| Head {
                page,
                at: 0,
                input,
                source,
            }));
        }
        while let Some(mut head) = heads.peek_mut() {
            each(head.source, head.entry())?;
            head.at += 1;
            if head.at == head.page.borrow_dependent().len() {
                match self.next_page(head.input)? {
                    Some(page) => (head.page, head.at) = (page, 0),
                    None => drop(PeekMut::pop(head)),
                }
            }
        }
        Ok(())
    }

    fn next_page(&mut self, input: usize) -> Result<Option<Page>> {
        let (entries, writer) = match &mut self.inputs[input].1 {
            Input::Part(part) => return self.pages.next(*part),
            Input::Hashes(entries, writer) => (entries, writer),
        };
        signals::check()?;
        while !writer.is_full()
            && let Some(entry) = entries.next_entry()?
        {
            writer.push(entry)?;
        }
        let page = (!writer.is_empty()).then(|| Page::parse(writer.finish()));
        page.transpose()
    }
}

/// A scan of buckets is in no order, and can give an entry twice.
fn sort_hashes(
    server: &Server,
    table: &Table,
    sort: &SortArgs,
    size: &mut u64,
) -> Result<DistinctEntries> {
    note(format_args!(
        "ngram: {table} has the hashes layout, which cannot be held still, so writes made while \
         it is read may show in part"
    ));
    let progress = Progress::entries("scanning", None);
    let mut entries = Distinct::new(table.schema.values, sort);
    table.scan(&mut server.twin(server.timeout()), |chunk, _| {
        *size += chunk.len() as u64;
        progress.advance(chunk.len() as u64);
        Ok(chunk.entries().try_for_each(|entry| entries.push(entry))?)
    })?;
    Ok(entries.finish()?)
}

/// An input's next entry. The lowest gram is the greatest, since a `BinaryHeap` gives that first.
struct Head {
    page: Page,
    at: usize,
    input: usize,
    source: usize,
}

impl Head {
    fn entry(&self) -> Entry<'_> {
        self.page.borrow_dependent().entry(self.at)
    }
}

impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.entry().gram, other.source).cmp(&(self.entry().gram, self.source))
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}
