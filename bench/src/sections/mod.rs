//! The benchmark's sections. Each measures one topic and returns its page of Markdown.

mod commands;
mod count;
mod expiry;
mod ids;
mod language;
mod layouts;
mod load;
mod patterns;
mod published;
mod scale;
mod size;
mod worst_calls;

use anyhow::Result;
use clap::ValueEnum;

use crate::report::Report;
use crate::setup::Setup;
use crate::subject::Subjects;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Section {
    /// `ngram load` against the recipe's script, with every gram read back
    Load,
    /// Bytes an entry, however the table was filled, against the `fst` crate
    Size,
    /// Memory, write and read cost of every way to keep counts, with the chart
    Layouts,
    /// Each command against its match on one big hash
    Commands,
    /// Random 10-digit ids
    Ids,
    /// Sorted writes and a long common prefix
    Patterns,
    /// The cost of a TTL, and a million entries due at once
    Expiry,
    /// Published frequency files against their known totals
    Published,
    /// `ngram count` against Python's Counter
    Count,
    /// SCORE and NEXT
    Language,
    /// The slowest COUNT and SCORE calls that the limits allow
    WorstCalls,
    /// Generated tables of up to a billion entries
    Scale,
}

impl Section {
    /// What `make bench` runs.
    pub fn standard() -> Vec<Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(|&section| section != Self::Scale).collect()
    }

    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no section is hidden");
        value.get_name().to_owned()
    }

    pub fn run(self, setup: &Setup, subjects: &Subjects, report: &Report) -> Result<String> {
        match self {
            Self::Load => load::run(setup, subjects.get()?),
            Self::Size => size::run(setup, subjects.get()?),
            Self::Layouts => layouts::run(setup, subjects.get()?, report),
            Self::Commands => commands::run(subjects.get()?),
            Self::Ids => ids::run(setup),
            Self::Patterns => patterns::run(setup, subjects.get()?),
            Self::Expiry => expiry::run(setup, &subjects.get()?[0].corpus),
            Self::Published => published::run(setup),
            Self::Count => count::run(setup, subjects.get()?),
            Self::Language => language::run(setup, subjects.get()?),
            Self::WorstCalls => worst_calls::run(setup, subjects.get()?),
            Self::Scale => scale::run(setup, report),
        }
    }
}
