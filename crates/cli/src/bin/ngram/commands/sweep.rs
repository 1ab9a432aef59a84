//! `ngram scale` and `ngram prune`, which change a table in place, a slice a call.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use ngram_cli::discover::finite;
use ngram_store::Error;
use ngram_store::limits::MAX_ORDER;
use serde_json::json;

use super::threshold;
use crate::output::{Entries, Output, Text, value_text};
use crate::progress::Progress;
use crate::safety::Baseline;
use crate::server::{Failure, Request, Server, command, failure};
use crate::signals;
use crate::table::Table;

const START: &str = "0";

#[derive(clap::Args)]
pub struct Scale {
    /// The table's key
    table: OsString,
    /// What to multiply every value by; counts round toward zero
    #[arg(allow_negative_numbers = true, value_parser = finite)]
    factor: f64,
    /// Remove the entries that end up below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: Option<String>,
    /// Go on from where an earlier run stopped, as its error gave it
    #[arg(long, value_name = "PLACE")]
    resume: Option<Bookmark>,
}

impl Scale {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = open(server, &self.table, "scale")?;
        let min = (self.min.as_deref()).map(|min| threshold(table.schema.values, min));
        let min = min.transpose()?.map(|min| ("MIN", value_text(min)));
        let mut sweep = Sweep::new(server, &table, self.resume.unwrap_or_default())?;
        let first = sweep.place.clone();
        let swept = sweep.run(server, "scaling", |key, cursor| {
            Request::once(command("NGRAM.SCALE", key).arg((cursor, self.factor, &min)))
        });
        if let Err(error) = swept {
            let place = &sweep.place;
            let state = match sweep.is_in_doubt {
                false if *place == first => format!("this run has not changed {table}"),
                false => format!("{table} is partly scaled; to finish, add --resume {place}"),
                true => format!(
                    "{table} is scaled up to {place}, and one slice from there may be too; \
                     --resume {place} finishes, but may scale that slice twice"
                ),
            };
            return Err(anyhow!("{error:#}; {state}"));
        }
        sweep.finish(server, output, "Scaled")
    }
}

#[derive(clap::Args)]
pub struct Prune {
    /// The table's key
    table: OsString,
    /// Remove the entries below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min: String,
    /// Only grams of N tokens
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_ORDER as i64))]
    order: Option<u8>,
}

impl Prune {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = open(server, &self.table, "prune")?;
        let min = value_text(threshold(table.schema.values, &self.min)?);
        let order = self.order.map(|order| ("ORDER", order));
        if order.is_some() {
            table.tokens()?;
            ensure!(
                table.schema.ids.is_none(),
                Error::NeedsExactGrams("--order")
            );
        }
        let mut sweep = Sweep::new(server, &table, Bookmark::default())?;
        let swept = sweep.run(server, "pruning", |key, cursor| {
            Request::repeatable(command("NGRAM.PRUNE", key).arg((cursor, "MIN", &min, order)))
        });
        swept.map_err(|error| {
            let removed = Entries(sweep.removed);
            anyhow!("{error:#}; removed {removed} of {table} so far, and it is safe to run again")
        })?;
        sweep.finish(server, output, "Pruned")
    }
}

fn open(server: &mut Server, name: &OsString, action: &str) -> Result<Table> {
    let table = Table::open(server, name.as_encoded_bytes())?;
    table.check_has_numbers(action)?;
    ensure!(
        table.schema.model.is_none(),
        "{table} is a model, whose statistics hold only while its counts are exact; to {action} its \
         plain counts, copy them with `ngram merge COPY MODEL --weights 1`"
    );
    Ok(table)
}

/// Where the next slice starts, written as `part:cursor`.
#[derive(Clone, PartialEq, Eq)]
struct Bookmark {
    part: usize,
    cursor: String,
}

impl Default for Bookmark {
    fn default() -> Self {
        let cursor = START.to_owned();
        Self { part: 0, cursor }
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.part, Text(self.cursor.as_bytes()))
    }
}

impl FromStr for Bookmark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let place = text.split_once(':').and_then(|(part, cursor)| {
            let (part, cursor) = (part.parse().ok()?, cursor.to_owned());
            Some(Self { part, cursor })
        });
        place.ok_or("copy it from the error of the run that stopped")
    }
}

/// One pass of a cursor over each part of a table.
struct Sweep<'t> {
    table: &'t Table,
    baseline: Baseline,
    started: Instant,
    place: Bookmark,
    removed: u64,
    /// Whether the slice at `place` was sent and got no reply.
    is_in_doubt: bool,
}

impl<'t> Sweep<'t> {
    fn new(server: &mut Server, table: &'t Table, place: Bookmark) -> Result<Self> {
        ensure!(
            place.part < table.parts().len(),
            "{place} is no place in {table}"
        );
        table.inspect_all(server)?;
        Ok(Self {
            table,
            baseline: Baseline::take(server, table.parts())?,
            started: Instant::now(),
            place,
            removed: 0,
            is_in_doubt: false,
        })
    }

    fn run(
        &mut self,
        server: &mut Server,
        action: &'static str,
        slice: impl Fn(&[u8], &str) -> Request,
    ) -> Result<()> {
        signals::defer()?;
        let (progress, parts) = (Progress::slices(action), self.table.parts());
        while let Some(key) = parts.get(self.place.part) {
            signals::check()?;
            let reply = server.call(slice(key, &self.place.cursor));
            self.is_in_doubt =
                (reply.as_ref().err().and_then(failure)).is_some_and(Failure::may_have_run);
            let (cursor, removed): (String, u64) = reply?;
            self.removed += removed;
            self.place.part += usize::from(cursor == START);
            self.place.cursor = cursor;
            progress.advance(1);
            progress.describe(format!(
                "{} of {} keys done, {} removed",
                self.place.part,
                parts.len(),
                Entries(self.removed)
            ));
        }
        Ok(())
    }

    fn finish(self, server: &mut Server, output: &mut Output, did: &str) -> Result<()> {
        let table = self.table;
        let done = format!("{} {table}", did.to_lowercase());
        // A key that went away meanwhile read as empty, and ended its pass early.
        let left = (table.check_present(server, 0..table.parts().len()))
            .and_then(|()| table.stats(server))
            .map_err(|error| anyhow!("{done}, but then: {error:#}"))?;
        self.baseline.confirm(server, done)?;
        let left = left.unwrap_or_default().entries;
        let seconds = self.started.elapsed().as_secs_f64();
        let text = format!(
            "{did} {table} in {seconds:.2} s: removed {}, and left {}.",
            Entries(self.removed),
            Entries(left)
        );
        let json = json!({
            "table": Text(&table.key).json(),
            "removed": self.removed,
            "entries": left,
            "seconds": seconds,
        });
        Ok(output.record(text, json)?)
    }
}
