//! The pages of some snapshots' parts. A thread of its own fetches them ahead of their reader.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ngram_store::ValueKind;
use ngram_store::chunk::{self, Chunk};

use super::snapshot::{Cursor, Snapshot};
use crate::server::{Request, Server, command};
use crate::signals;

/// A union holds a page of every part, so pages shrink when there are more than this many entries.
const ENTRIES_HELD: usize = 1 << 20;
/// A value of bytes can take as much room as this many numbers with their grams.
const BYTES_WEIGHT: usize = 16;
/// The most that is asked for at once, so that the server soon turns to other clients.
const ENTRIES_AT_ONCE: usize = 2 * chunk::MAX_ENTRIES;
/// Shared among the parts, though each has at least one.
const PAGES_AHEAD: usize = 8;
/// The server frees a snapshot that nobody has read for five minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

self_cell::self_cell!(
    /// A chunk's bytes, and its decoded entries, which borrow from them.
    pub struct Page {
        owner: Vec<u8>,
        #[covariant]
        dependent: Chunk,
    }
);

impl Page {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        Ok(Self::try_new(bytes, |bytes| Chunk::parse(bytes))?)
    }
}

/// Parts are numbered through all the snapshots, in order.
pub struct Pages {
    queues: Vec<Receiver<Option<Page>>>,
    /// The fetcher takes the numbers of the parts to fetch a page of, until this hangs up.
    fetcher: Option<(Sender<usize>, JoinHandle<Result<()>>)>,
}

impl Pages {
    pub fn fetch(server: &Server, mut snapshots: Vec<Snapshot>, most_entries: usize) -> Self {
        let parts: usize = snapshots.iter().map(|taken| taken.cursors.len()).sum();
        let has_bytes = (snapshots.iter()).any(|s| s.table.schema.values == ValueKind::Bytes);
        let weight = parts.max(1) * if has_bytes { BYTES_WEIGHT } else { 1 };
        let count = (ENTRIES_HELD / weight).clamp(1, most_entries);
        let (outlets, queues): (Vec<_>, _) = (0..parts).map(|_| mpsc::channel()).unzip();
        let (wanted, orders) = mpsc::channel();
        let mut server = server.twin(server.timeout());
        let fetcher = thread::spawn(move || {
            let cursors = snapshots.iter_mut().flat_map(|taken| &mut taken.cursors);
            fetch(&mut server, cursors.collect(), count, orders, &outlets)
        });
        let fetcher = Some((wanted, fetcher));
        Self { queues, fetcher }
    }

    /// A part's next page, which is not empty. There must be no call for it after a `None`.
    pub fn next(&mut self, part: usize) -> Result<Option<Page>> {
        while let (Ok(page), Some((wanted, _))) = (self.queues[part].recv(), &self.fetcher) {
            signals::check()?;
            // If the fetcher has failed, the next `recv` finds that out.
            let _ = wanted.send(part);
            if !page
                .as_ref()
                .is_some_and(|p| p.borrow_dependent().is_empty())
            {
                return Ok(page);
            }
        }
        self.stop().and(None.context("read past the last page"))
    }

    fn stop(&mut self) -> Result<()> {
        self.fetcher.take().map_or(Ok(()), |(wanted, fetcher)| {
            drop(wanted);
            fetcher.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}

impl Drop for Pages {
    /// Waits for the fetcher, which releases the snapshots as it ends.
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

fn fetch(
    server: &mut Server,
    mut cursors: Vec<&mut Cursor>,
    count: usize,
    orders: Receiver<usize>,
    outlets: &[Sender<Option<Page>>],
) -> Result<()> {
    let dump = |key: &[u8], at: &[u8], count: usize| {
        Request::repeatable(command("NGRAM.SCANDUMP", key).arg((at, "COUNT", count)))
    };
    let ahead = (0..cursors.len()).cycle();
    let mut due: VecDeque<usize> = ahead.take(PAGES_AHEAD.max(cursors.len())).collect();
    let mut kept_alive = Instant::now();
    loop {
        if kept_alive.elapsed() >= KEEP_ALIVE {
            let open = cursors.iter().filter(|cursor| cursor.next.is_some());
            server.call_each::<()>(open.map(|cursor| dump(&cursor.key, &cursor.start, 1)))?;
            kept_alive = Instant::now();
        }
        let patience = KEEP_ALIVE * u32::from(due.is_empty());
        match orders.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            first => due.extend(first.into_iter().chain(orders.try_iter())),
        }
        // A part's next cursor comes with its page, so a round has each part at most once.
        let (mut round, mut requests) = (Vec::new(), Vec::new());
        while let Some(&part) = due.front()
            && !round.contains(&part)
            && round.len() * count < ENTRIES_AT_ONCE
        {
            due.pop_front();
            if let Some(next) = &cursors[part].next {
                round.push(part);
                requests.push(dump(&cursors[part].key, next, count));
            }
        }
        let replies: Vec<(Vec<u8>, Vec<u8>)> = server.call_each(requests)?;
        for (part, (next, bytes)) in round.into_iter().zip(replies) {
            cursors[part].next = Some(next).filter(|next| next != b"0");
            outlets[part].send(Some(Page::parse(bytes)?))?;
            if cursors[part].next.is_none() {
                outlets[part].send(None)?;
            }
        }
    }
}
