//! Keeps runs in memory up to the budget, and past it merges them into temporary files.

use std::io::Write;
use std::mem;
use std::sync::{Arc, mpsc};
use std::thread;

use ngram_store::ValueKind;

use super::merge::Merge;
use super::run::{self, Run};
use crate::{Error, Result, Watch};

/// What merging a run costs in memory, however short it is.
const CURSOR_BYTES: usize = 12 * 1024;
/// Past this many runs in memory, their cursors no longer fit the cache.
const MAX_HELD_RUNS: usize = 2048;
/// This many files of one generation are merged into one of the next, which bounds open files
/// and read buffers.
const FILES_PER_GENERATION: usize = 128;
const WRITE_BYTES: usize = 256 * 1024;

/// Runs in files, oldest first, each with how many times it has been merged from other files.
type Files = Vec<(Run, u32)>;

/// All the runs of one sort, in the order of their input.
pub struct Runs {
    kind: ValueKind,
    budget: usize,
    files: Files,
    /// A spill under way on its own thread, which has `files` meanwhile, and the bytes it holds.
    spilling: Option<(mpsc::Receiver<Result<Files>>, usize)>,
    held: Vec<Run>,
    held_bytes: usize,
}

impl Runs {
    pub fn new(kind: ValueKind, budget: usize) -> Self {
        Self {
            kind,
            budget,
            files: Vec::new(),
            spilling: None,
            held: Vec::new(),
            held_bytes: 0,
        }
    }

    pub fn kind(&self) -> ValueKind {
        self.kind
    }

    /// Takes a run that is in memory. Waits if the disk has fallen behind.
    pub fn add(&mut self, run: Run, watch: Watch) -> Result<()> {
        self.held_bytes += run.bytes() as usize + CURSOR_BYTES;
        self.held.push(run);
        let spilling_bytes = self.spilling.as_ref().map_or(0, |(_, bytes)| *bytes);
        if self.held_bytes + spilling_bytes > self.budget {
            self.await_spill(watch)?;
        }
        // Spilling early leaves a third of the budget for reading to go on in.
        if self.held_bytes > self.budget / 3 * 2 || self.held.len() >= MAX_HELD_RUNS {
            self.await_spill(watch)?;
            let (files, held) = (mem::take(&mut self.files), mem::take(&mut self.held));
            let (sender, receiver) = mpsc::channel();
            let kind = self.kind;
            thread::spawn(move || sender.send(spill(files, held, kind)).is_ok());
            self.spilling = Some((receiver, mem::take(&mut self.held_bytes)));
        }
        Ok(())
    }

    pub fn finish(mut self, watch: Watch) -> Result<Vec<Run>> {
        self.await_spill(watch)?;
        let files = self.files.into_iter().map(|(run, _)| run);
        Ok(files.chain(self.held).collect())
    }

    fn await_spill(&mut self, watch: Watch) -> Result<()> {
        while let Some((receiver, _)) = &self.spilling {
            if let Some(files) = watch.receive(receiver)? {
                self.spilling = None;
                self.files = files?;
            }
        }
        Ok(())
    }
}

fn spill(mut files: Files, held: Vec<Run>, kind: ValueKind) -> Result<Files> {
    files.push((merge_to_file(held, kind)?, 0));
    while let Some(first) = files.len().checked_sub(FILES_PER_GENERATION)
        && let generation = files[first].1
        && files[first..].iter().all(|file| file.1 == generation)
    {
        let runs = files.drain(first..).map(|(run, _)| run).collect();
        files.push((merge_to_file(runs, kind)?, generation + 1));
    }
    Ok(files)
}

/// The file has no name, so nothing is left behind however the process ends.
fn merge_to_file(runs: Vec<Run>, kind: ValueKind) -> Result<Run> {
    let mut file = tempfile::tempfile().map_err(Error::spill)?;
    let mut merge = Merge::new(&runs, kind)?;
    let (mut buffer, mut len) = (Vec::new(), 0);
    loop {
        while buffer.len() < WRITE_BYTES && merge.advance()? {
            run::write_entry(&mut buffer, merge.gram(), merge.shared(), merge.value());
        }
        if buffer.is_empty() {
            let file = Arc::new(file);
            return Ok(Run::File { file, len });
        }
        file.write_all(&buffer).map_err(Error::spill)?;
        len += buffer.len() as u64;
        buffer.clear();
    }
}
