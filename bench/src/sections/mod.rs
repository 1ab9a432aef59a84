//! The benchmark's sections. Each measures one topic and returns its page of Markdown.

mod changes;
mod commands;
mod completion;
mod count;
mod decoding;
mod expiry;
mod frozen;
mod holds;
mod ids;
mod jobs;
mod joined;
mod languages;
mod layouts;
mod learning;
mod load;
mod model;
mod patterns;
mod persistence;
mod published;
mod questions;
mod scale;
mod scoring;
mod size;
mod small;
mod wear;
mod worst_calls;

use anyhow::Result;
use clap::ValueEnum;

use crate::report::Report;
use crate::setup::Setup;
use crate::subject::Subjects;

/// They run in this order. Those that add to the shared tables come last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Section {
    /// `ngram load` against the recipe's script and `redis-cli --pipe`
    Load,
    /// Memory, write and read cost of every way to keep counts
    Layouts,
    /// Bytes an entry, however the table was filled, against `marisa-trie` and `fst`
    Size,
    /// Each command against its match on one big hash
    Commands,
    /// The joined forms from Python, and GRAMS, against one big hash
    Joined,
    /// A table of three entries
    Small,
    /// Memory after wasteful writes, and how compaction wins it back
    Wear,
    /// Random 10-digit ids
    Ids,
    /// Published frequency files against their known totals
    Published,
    /// German, Russian and Japanese
    Languages,
    /// Sorted writes and a long common prefix
    Patterns,
    /// The cost of a TTL, and many entries due at once
    Expiry,
    /// DUMP with RESTORE, BGSAVE and a reload
    Persistence,
    /// `ngram count` against Python's Counter
    Count,
    /// `ngram discover`, `merge`, `scale` and `prune`
    Jobs,
    /// `merge` and `--add` against the baseline, and how long a job's slices hold the server
    Changes,
    /// The server time of NEXT and TOP
    Questions,
    /// TOP by prefix against sorted sets
    Completion,
    /// How long the largest reads hold the main thread
    Holds,
    /// SCORE, and the main thread's share of it
    Scoring,
    /// The Kneser-Ney model against KenLM
    Model,
    /// ARPA files, `freeze` and `filter` against KenLM and IRSTLM
    Frozen,
    /// DECODE, MIX, UNCOUNT and SEGMENT against kenlm and jieba
    Decoding,
    /// COUNT
    Learning,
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
            Self::Small => small::run(setup),
            Self::Wear => wear::run(setup, &subjects.get()?[1]),
            Self::Joined => joined::run(setup, subjects.get()?),
            Self::Languages => languages::run(setup),
            Self::Persistence => persistence::run(setup, subjects.get()?),
            Self::Jobs => jobs::run(setup, &subjects.get()?[0].corpus),
            Self::Changes => changes::run(setup, subjects.get()?),
            Self::Questions => questions::run(setup, subjects.get()?),
            Self::Completion => completion::run(setup, subjects.get()?),
            Self::Holds => holds::run(setup, subjects.get()?),
            Self::Scoring => scoring::run(setup, subjects.get()?),
            Self::Model => model::run(setup, subjects.get()?),
            Self::Frozen => frozen::run(setup, subjects.get()?),
            Self::Decoding => decoding::run(setup, &subjects.get()?[0].corpus),
            Self::Learning => learning::run(setup, subjects.get()?),
            Self::WorstCalls => worst_calls::run(setup, subjects.get()?),
            Self::Scale => scale::run(setup, report),
        }
    }
}
