//! Parses and sorts blocks of input on every core, with the same outcome as on one.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};

use super::{Batch, Sorter};
use crate::{Error, Result, Watch};

/// What a source of blocks has for now.
pub enum Next<T> {
    Ready(T),
    /// Nothing came for a while, as from a slow pipe.
    Idle,
    End,
}

impl<T> Next<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Next<U> {
        match self {
            Self::Ready(item) => Next::Ready(change(item)),
            Self::Idle => Next::Idle,
            Self::End => Next::End,
        }
    }
}

impl Sorter {
    /// Has `parse` turn each block into entries, and gives `collect` its outcomes in block order.
    pub(crate) fn feed<Block: Send, Outcome: Send>(
        &mut self,
        watch: Watch,
        mut next: impl FnMut() -> Result<Next<Block>>,
        parse: impl Fn(Block, &mut Batch) -> Result<Outcome> + Sync,
        mut collect: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        self.flush(watch)?;
        thread::scope(|scope| {
            let mut busy = VecDeque::<ScopedJoinHandle<Result<(Outcome, Batch)>>>::new();
            loop {
                let (allowed_busy, end) = match next() {
                    Ok(Next::Ready(block)) => {
                        let fresh = || Batch::new(self.runs.kind(), self.budget.batch_bytes);
                        let mut batch = self.idle.pop().unwrap_or_else(fresh);
                        let parse = &parse;
                        busy.push_back(scope.spawn(move || {
                            let outcome = parse(block, &mut batch)?;
                            batch.seal()?;
                            Ok((outcome, batch))
                        }));
                        (self.budget.workers - 1, None)
                    }
                    Ok(Next::Idle) => (0, None),
                    Ok(Next::End) => (0, Some(Ok(()))),
                    Err(Error::Cancelled) => return Err(Error::Cancelled),
                    // A bad line that came before this failure is reported instead.
                    Err(error) => (0, Some(Err(error))),
                };
                for worker in busy.drain(..busy.len().saturating_sub(allowed_busy)) {
                    let (outcome, mut batch) =
                        worker.join().unwrap_or_else(|e| resume_unwind(e))?;
                    collect(outcome)?;
                    (batch.take_runs()).try_for_each(|run| self.runs.add(run, watch))?;
                    self.idle.push(batch);
                }
                if let Some(result) = end {
                    return result;
                }
            }
        })
    }
}
