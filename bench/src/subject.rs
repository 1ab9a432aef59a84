//! A corpus with the stores of it that several sections use, each built at most once.
//!
//! A section that changes a count in one of them puts it back, or runs after all that read it.

use std::mem;
use std::sync::{Mutex, OnceLock};

use anyhow::Result;

use crate::corpus::{Corpus, LANGUAGES, Language};
use crate::headline::{Headline, Noted};
use crate::setup::Setup;
use crate::store::{Scheme, Store, fill_together};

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
        let [zh, en] = &LANGUAGES;
        let open = |language| Subject::open(self.setup, language);
        cached(&self.opened, || Ok([open(zh)?, open(en)?]))
    }

    /// Ends the shared servers. The next section that needs one builds it again.
    pub fn forget_stores(&mut self) {
        for subject in self.opened.get_mut().into_iter().flatten() {
            subject.stores = Stores::default();
        }
    }

    /// The figures that sections have noted since the last call.
    pub fn take_headlines(&self) -> Vec<Noted> {
        let subjects = self.opened.get().into_iter().flatten();
        subjects
            .flat_map(|of| mem::take(&mut *of.noted.lock().expect("noting never panics")))
            .collect()
    }
}

pub struct Subject<'a> {
    setup: &'a Setup,
    pub corpus: Corpus,
    stores: Stores,
    noted: Mutex<Vec<Noted>>,
}

#[derive(Default)]
struct Stores {
    hash: OnceLock<Store>,
    loaded: OnceLock<Store>,
    with_tokens: OnceLock<Store>,
    written: OnceLock<Store>,
    shuffled: OnceLock<Store>,
    baseline: OnceLock<Store>,
}

impl<'a> Subject<'a> {
    pub fn open(setup: &'a Setup, language: &'static Language) -> Result<Self> {
        Ok(Self {
            setup,
            corpus: Corpus::open(setup, language)?,
            stores: Stores::default(),
            noted: Mutex::default(),
        })
    }

    /// The corpus in one big hash.
    pub fn hash(&self) -> Result<&Store> {
        cached(&self.stores.hash, || {
            Store::filled(self.setup, Scheme::BigHash, &self.corpus.entries)
        })
    }

    /// The corpus as `ngram load` stores it by default.
    pub fn loaded(&self) -> Result<&Store> {
        settled(&self.stores.loaded, || Ok(self.load(self.setup, &[])?.0))
    }

    /// The corpus in a table that answers the language commands.
    pub fn with_tokens(&self) -> Result<&Store> {
        settled(&self.stores.with_tokens, || {
            self.load_with_tokens(self.setup)
        })
    }

    /// The same in the baseline's module, if there is a baseline.
    pub fn baseline(&self) -> Result<Option<&Store>> {
        let load = |setup| cached(&self.stores.baseline, || self.load_with_tokens(&setup));
        self.setup.baseline().map(load).transpose()
    }

    /// The table with `TOKENS`, and then the baseline's if there is one.
    pub fn both_builds(&self) -> Result<Vec<&Store>> {
        Ok([self.with_tokens()?]
            .into_iter()
            .chain(self.baseline()?)
            .collect())
    }

    /// The corpus as MSET stores it, in file order.
    pub fn written(&self) -> Result<&Store> {
        settled(&self.stores.written, || {
            Store::filled(self.setup, Scheme::Table, &self.corpus.entries)
        })
    }

    /// The corpus as MSET stores it, in random order, in a table with `TOKENS`.
    pub fn shuffled(&self) -> Result<&Store> {
        settled(&self.stores.shuffled, || {
            let store = Store::with_tokens(self.setup, self.corpus.language.tokens)?;
            fill_together(&[(&store, self.corpus.shuffled())])?;
            Ok(store)
        })
    }

    /// A new table of the corpus from `ngram load`, and the seconds that it took.
    pub fn load(&self, setup: &Setup, flags: &[&str]) -> Result<(Store, f64)> {
        let flags = [&["--format", self.corpus.language.format()], flags].concat();
        Store::from_tool(setup, "load", &self.corpus.counts_path, &flags)
    }

    fn load_with_tokens(&self, setup: &Setup) -> Result<Store> {
        Ok(self
            .load(setup, &["--tokens", self.corpus.language.tokens.name()])?
            .0)
    }

    /// Saves later sections from filling a big hash and a table again.
    pub fn keep_filled(&self, hash: Store, written: Store) {
        self.stores.hash.get_or_init(|| hash);
        self.stores.written.get_or_init(|| written);
    }

    /// Saves later sections from loading the corpus again.
    pub fn keep_loaded(&self, store: Store) {
        self.stores.loaded.get_or_init(|| store);
    }

    /// Hands a figure to the README's chart.
    pub fn note(&self, headline: Headline, value: f64) {
        let corpus = self.corpus.language.name;
        let mut noted = self.noted.lock().expect("noting never panics");
        noted.push(Noted {
            corpus,
            headline,
            value,
        });
    }
}

/// A store that is at rest, so that no section pays for the compaction after another's writes.
fn settled(cell: &OnceLock<Store>, make: impl FnOnce() -> Result<Store>) -> Result<&Store> {
    let store = cached(cell, make)?;
    store.server.wait_for_compaction()?;
    Ok(store)
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
