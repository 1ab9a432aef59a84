//! `ngram filter`: the documents whose perplexity is within bounds, byte for byte and in order.

mod judge;
mod windows;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanCount;
use ngram_cli::count::{DocumentArgs, Parcel, for_each_parcel};
use ngram_cli::discover::finite;
use ngram_cli::input::Inputs;

use self::judge::{Verdict, judge};
use super::scorer::{BULK_BATCH_BYTES, MethodArgs, ModelArgs, Scorer};
use crate::output::{Escaping, Output, note};
use crate::progress::Progress;
use crate::server::Server;

/// A server works on one command of a connection at a time, and has up to this many workers by default.
const MOST_CONNECTIONS: usize = 4;
/// So that a connection has its next parcel at hand.
const PARCELS_PER_CONNECTION: usize = 2;

#[derive(clap::Args)]
pub struct Filter {
    /// The key of a model, live or frozen
    model: OsString,
    /// Text files, a document a line or a row; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep the documents whose perplexity is at least X
    #[arg(long, value_name = "X", value_parser = finite)]
    min_perplexity: Option<f64>,
    /// Keep the documents whose perplexity is at most X
    #[arg(long, value_name = "X", value_parser = finite)]
    max_perplexity: Option<f64>,
    #[command(flatten)]
    documents: DocumentArgs,
    #[command(flatten)]
    method: ModelArgs,
}

/// One connection, with a thread that judges the parcels that it is sent.
struct Lane {
    parcels: Sender<Parcel>,
    verdicts: Receiver<Result<(Parcel, Vec<Verdict>)>>,
}

impl Filter {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        ensure!(
            !output.is_json(),
            "filter writes documents as their files have them; leave out --json"
        );
        let bounds =
            self.min_perplexity.unwrap_or(0.0)..=self.max_perplexity.unwrap_or(f64::INFINITY);
        ensure!(
            !bounds.is_empty(),
            "no perplexity is both at least --min-perplexity and at most --max-perplexity"
        );
        let (inputs, method) = (
            Inputs::open(&self.files)?,
            MethodArgs::from(self.method.clone()),
        );
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let mut lanes = Vec::new();
        for _ in 0..MOST_CONNECTIONS.min(cores + 1) {
            let mut scorer = Scorer::open_model(
                server,
                self.model.as_encoded_bytes(),
                &method,
                false,
                "filter",
            )?;
            let ((parcels, due), (done, verdicts)) = (mpsc::channel::<Parcel>(), mpsc::channel());
            let mut server = server.twin(server.timeout());
            thread::spawn(move || {
                due.into_iter().try_for_each(|parcel| {
                    let verdicts = judge(&mut server, &mut scorer, &parcel);
                    done.send(verdicts.map(|verdicts| (parcel, verdicts))).ok()
                })
            });
            lanes.push(Lane { parcels, verdicts });
        }

        let stdout = io::stdout().lock();
        let out: Box<dyn Write> = match stdout.is_terminal() {
            true => Box::new(Escaping::new(stdout)),
            false => Box::new(BufWriter::with_capacity(4 * BULK_BATCH_BYTES, stdout)),
        };
        let mut writer = Writer {
            out,
            bounds,
            skips_bad_lines: self.documents.decode.skip_bad_lines,
            owed: None,
            header: None,
            tally: Tally::default(),
        };
        let (mut turns, mut busy) = (lanes.iter().cycle(), VecDeque::new());
        let mut write_all_but = |busy: &mut VecDeque<&Lane>, left: usize| {
            while busy.len() > left {
                let judged = busy.pop_front().expect("it is not empty").verdicts.recv();
                let written = judged
                    .context("a thread ended early")
                    .and_then(|judged| writer.write(judged?));
                // Nothing that comes after a failure is written.
                written.inspect_err(|_| busy.clear())?;
            }
            anyhow::Ok(())
        };
        let read = Progress::bytes("filtering", inputs.total_bytes()).watch(|watch| {
            for_each_parcel(inputs, &self.documents, BULK_BATCH_BYTES, watch, |parcel| {
                let lane = turns.next().expect("there is a lane");
                lane.parcels
                    .send(parcel)
                    .ok()
                    .context("a thread ended early")?;
                busy.push_back(lane);
                write_all_but(&mut busy, PARCELS_PER_CONNECTION * lanes.len())
            })
        });
        write_all_but(&mut busy, 0).and(read)?;
        writer.finish()
    }
}

struct Writer {
    out: Box<dyn Write>,
    bounds: std::ops::RangeInclusive<f64>,
    skips_bad_lines: bool,
    /// What must come before the next record. `None` before the first, which follows the byte order mark.
    owed: Option<&'static [u8]>,
    /// The header of the tables, which is written once.
    header: Option<String>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    documents: u64,
    kept: u64,
    skipped: u64,
    first_skipped: Option<String>,
}

impl Writer {
    fn write(&mut self, (parcel, verdicts): (Parcel, Vec<Verdict>)) -> Result<()> {
        for (index, verdict) in verdicts.into_iter().enumerate() {
            let (record, tally) = (parcel.record(index), &mut self.tally);
            let is_written = match verdict {
                Verdict::Perplexity(perplexity) => {
                    let is_kept = self.bounds.contains(&perplexity);
                    (tally.documents, tally.kept) =
                        (tally.documents + 1, tally.kept + u64::from(is_kept));
                    is_kept
                }
                Verdict::Blank => false,
                Verdict::Title => self.header.is_none(),
                Verdict::Header(header) => match self.header.replace(header) {
                    first if first.is_none() || first == self.header => first.is_none(),
                    _ => bail!(parcel.refuse(
                        index,
                        "its header differs from that of the first file; filter it by itself"
                    )),
                },
                Verdict::Bad(cause) if self.skips_bad_lines => {
                    tally.skipped += 1;
                    tally
                        .first_skipped
                        .get_or_insert_with(|| parcel.refuse(index, cause).to_string());
                    false
                }
                Verdict::Bad(cause) => bail!(
                    "{}; --skip-bad-lines goes on past such lines",
                    parcel.refuse(index, cause)
                ),
            };
            if is_written {
                let owed = self.owed.replace(parcel.missing_end(record));
                self.out.write_all(owed.unwrap_or(parcel.mark()))?;
                self.out.write_all(record)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        // A terminal is shown only whole lines.
        if io::stdout().is_terminal() && self.owed.is_some_and(|end| !end.is_empty()) {
            self.out.write_all(b"\n")?;
        }
        self.out.flush()?;
        let [documents, kept, skipped] =
            [self.tally.documents, self.tally.kept, self.tally.skipped].map(HumanCount);
        if let Some(first) = self.tally.first_skipped {
            note(format_args!(
                "ngram: lines left out without a score: {skipped}; the first was {first}"
            ));
        }
        note(format_args!("Kept {kept} of {documents} documents."));
        Ok(())
    }
}
