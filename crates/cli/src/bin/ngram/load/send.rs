//! Chunks to staged tables, a few at a time, while another thread makes the next.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use anyhow::Result;
use ngram_store::chunk::{MAX_BYTES, MAX_ENTRIES};

use super::sink::Parcel;
use crate::server::{Pipeline, Request, Server, command, parse};
use crate::signals;

/// Enough that the server finds the next chunk waiting; so few that it soon turns to other clients.
const CHUNKS_IN_FLIGHT: usize = 4;
/// Chunks are made in bursts and answered in bursts, so without a queue each side waits for the other.
const CHUNKS_QUEUED: usize = 48;

/// Sends all that `make` puts in its queue. Returns how many entries each key should then have.
/// Only where the caller will check those counts may a chunk be sent again: a server that has
/// dropped the connection may also have restarted, and lost earlier chunks.
pub fn send(
    server: &mut Server,
    keys: &[Vec<u8>],
    may_repeat: bool,
    make: impl FnOnce(SyncSender<Parcel>) -> Result<()> + Send,
) -> Result<Vec<u64>> {
    let mut sender = Sender {
        keys,
        may_repeat,
        pipeline: Pipeline::new(server),
        weight_in_flight: 0,
        entries: vec![0; keys.len()],
    };
    let mut outcome = thread::scope(|scope| {
        let (queue, parcels) = mpsc::sync_channel(CHUNKS_QUEUED);
        let maker = scope.spawn(|| make(queue));
        let sent = (parcels.into_iter()).try_for_each(|parcel| sender.send(parcel));
        sent.and(maker.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    while sender.pipeline.in_flight() > 0 {
        outcome = outcome.and(sender.receive());
    }
    outcome.and(Ok(sender.entries))
}

struct Sender<'a> {
    keys: &'a [Vec<u8>],
    may_repeat: bool,
    /// Each request is labelled with its parcel, less the chunk, and its weight.
    pipeline: Pipeline<'a, (Parcel, usize)>,
    weight_in_flight: usize,
    entries: Vec<u64>,
}

impl Sender<'_> {
    fn send(&mut self, mut parcel: Parcel) -> Result<()> {
        // A chunk that is full, of entries or of bytes, weighs MAX_ENTRIES.
        let weight = (parcel.entries * MAX_ENTRIES / parcel.most_entries)
            .max(parcel.chunk.len() * MAX_ENTRIES / MAX_BYTES);
        while self.weight_in_flight + weight > CHUNKS_IN_FLIGHT * MAX_ENTRIES {
            self.receive()?;
        }
        signals::check()?;
        // XX, so that a key that has lapsed fails the load rather than starting afresh.
        let mut load = command("NGRAM.LOADCHUNK", &self.keys[parcel.part]);
        load.arg(std::mem::take(&mut parcel.chunk));
        load.arg((parcel.adds.then_some("ADD"), "XX"));
        let request = match self.may_repeat && !parcel.adds {
            true => Request::repeatable(&load),
            false => Request::once(&load),
        };
        self.pipeline.send(request, (parcel, weight));
        self.weight_in_flight += weight;
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        if let Some(((parcel, weight), reply)) = self.pipeline.receive() {
            self.weight_in_flight -= weight;
            // The reply counts the new entries, which are none when a chunk comes a second time.
            let new: u64 = parse(reply?)?;
            self.entries[parcel.part] += if parcel.adds {
                new
            } else {
                parcel.entries as u64
            };
        }
        Ok(())
    }
}
