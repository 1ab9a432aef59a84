//! A corpus with the stores of it that several sections use, each built at most once.

use std::sync::OnceLock;

use anyhow::Result;

use crate::corpus::{Corpus, Entry, LANGUAGES};
use crate::setup::Setup;
use crate::store::{Layout, Store};

/// Both corpora, read when a section first asks for them.
pub struct Subjects<'a> {
    setup: &'a Setup,
    opened: OnceLock<[Subject<'a>; 2]>,
}

impl<'a> Subjects<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let opened = OnceLock::new();
        Self { setup, opened }
    }

    pub fn get(&self) -> Result<&[Subject<'a>; 2]> {
        let open = |language| -> Result<Subject> {
            Ok(Subject {
                setup: self.setup,
                corpus: Corpus::open(self.setup, language)?,
                hash: OnceLock::new(),
                loaded: OnceLock::new(),
                with_tokens: OnceLock::new(),
                fst_bytes: OnceLock::new(),
            })
        };
        let [zh, en] = &LANGUAGES;
        cached(&self.opened, || Ok([open(zh)?, open(en)?]))
    }
}

pub struct Subject<'a> {
    setup: &'a Setup,
    pub corpus: Corpus,
    hash: OnceLock<Store>,
    loaded: OnceLock<Store>,
    with_tokens: OnceLock<Store>,
    fst_bytes: OnceLock<f64>,
}

impl Subject<'_> {
    /// The corpus in one big hash. Whoever changes a count puts it back.
    pub fn hash(&self) -> Result<&Store> {
        cached(&self.hash, || {
            Store::filled(self.setup, Layout::BigHash, &self.corpus.entries)
        })
    }

    /// The corpus as `ngram load` stores it by default. Whoever changes a count puts it back.
    pub fn loaded(&self) -> Result<&Store> {
        cached(&self.loaded, || {
            Ok(Store::from_tool(self.setup, "load", &self.corpus.counts_path, &[])?.0)
        })
    }

    /// The corpus in a table that answers the language commands. The last section adds to it.
    pub fn with_tokens(&self) -> Result<&Store> {
        let flags = ["--tokens", self.corpus.language.tokens.name()];
        cached(&self.with_tokens, || {
            Ok(Store::from_tool(self.setup, "load", &self.corpus.counts_path, &flags)?.0)
        })
    }

    /// Saves later sections from filling a big hash again.
    pub fn keep_hash(&self, store: Store) {
        self.hash.get_or_init(|| store);
    }

    /// Saves later sections from loading the corpus again.
    pub fn keep_loaded(&self, store: Store) {
        self.loaded.get_or_init(|| store);
    }

    /// Bytes an entry in a read-only map of the `fst` crate.
    pub fn fst_bytes(&self) -> Result<f64> {
        cached(&self.fst_bytes, || fst_bytes(&self.corpus.entries)).copied()
    }
}

/// Bytes an entry in a read-only map of the `fst` crate.
pub fn fst_bytes(entries: &[Entry]) -> Result<f64> {
    let mut sorted = entries.to_vec();
    sorted.sort_unstable_by_key(|entry| entry.gram);
    let map = fst::Map::from_iter(sorted.iter().map(|entry| (entry.gram, entry.count as u64)))?;
    Ok(map.as_fst().size() as f64 / entries.len() as f64)
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
