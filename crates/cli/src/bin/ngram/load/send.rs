//! Chunks to the server, a few at a time.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use indicatif::HumanCount;
use ngram_store::chunk;

use super::chunks::{Content, Destination, Parcel};
use crate::output::Entries;
use crate::server::{Pipeline, Request, Server, command, parse};
use crate::signals;

/// Enough that the server finds the next chunk waiting; so few that it soon turns to other clients.
const CHUNKS_IN_FLIGHT: usize = 4;
/// Chunks are made in bursts and answered in bursts, so without a queue each side waits for the other.
const CHUNKS_QUEUED: usize = 48;

/// What became of the entries that were sent.
#[derive(Default)]
pub struct Receipt {
    /// How many the server acknowledged.
    pub stored: u64,
    /// How many of those were new to each key.
    pub new: Vec<u64>,
    /// How many were in chunks whose reply never came.
    pub in_doubt: u64,
}

impl Receipt {
    /// How far a write in place got.
    pub fn so_far(&self, destination: &str) -> String {
        let stored = Entries(self.stored);
        match self.in_doubt {
            0 => format!("{stored} went into {destination}, and the rest did not"),
            unanswered => format!(
                "{stored} went into {destination}, another {} may have, and the rest did not",
                HumanCount(unanswered)
            ),
        }
    }
}

/// Sends every entry. The receipt is exact even after a failure.
pub fn send(server: &mut Server, to: &Destination, content: Content) -> (Receipt, Result<()>) {
    let mut sender = Sender {
        to,
        pipeline: Pipeline::new(server),
        weight_in_flight: 0,
        receipt: Receipt {
            new: vec![0; to.keys.len()],
            ..Receipt::default()
        },
    };
    let mut outcome = thread::scope(|scope| {
        let (queue, parcels) = mpsc::sync_channel(CHUNKS_QUEUED);
        let cutter = scope.spawn(|| content.cut(to, queue));
        let sent = parcels
            .into_iter()
            .try_for_each(|parcel| sender.send(parcel));
        sent.and(cutter.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    while sender.pipeline.in_flight() > 0 {
        outcome = outcome.and(sender.receive());
    }
    (sender.receipt, outcome)
}

struct Sender<'a> {
    to: &'a Destination<'a>,
    pipeline: Pipeline<'a, Batch>,
    weight_in_flight: usize,
    receipt: Receipt,
}

struct Batch {
    part: usize,
    entries: u64,
    /// What it counts for against the limit in flight: its entries, or more if they are large.
    weight: usize,
}

impl Sender<'_> {
    fn send(
        &mut self,
        Parcel {
            part,
            entries,
            chunk,
        }: Parcel,
    ) -> Result<()> {
        let full = self.to.pace.chunk_entries();
        let weight = (chunk.len() * chunk::MAX_ENTRIES / chunk::MAX_BYTES).clamp(entries, full);
        while self.weight_in_flight + weight > CHUNKS_IN_FLIGHT * full {
            self.receive()?;
        }
        signals::check()?;
        // XX, so that a key that has lapsed fails the load rather than starting afresh.
        let mut load = command("NGRAM.LOADCHUNK", &self.to.keys[part]);
        load.arg(chunk).arg(self.to.add.then_some("ADD")).arg("XX");
        load.arg(
            self.to
                .names_shards
                .then_some(("SHARD", part, self.to.keys.len())),
        );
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
        self.receipt.new[batch.part] += parse::<u64>(reply?)?;
        self.receipt.stored += batch.entries;
        Ok(())
    }
}
