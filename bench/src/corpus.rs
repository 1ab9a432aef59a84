//! The real count files and texts, held in memory.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ngram_store::{Tokens, parse_integer};
use tempfile::TempDir;

use crate::setup::Setup;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub gram: &'a [u8],
    pub count: i64,
}

/// What differs between the corpora.
pub struct Language {
    pub name: &'static str,
    pub tokens: Tokens,
    /// What stands between a gram and its count.
    pub separator: u8,
}

/// The two corpora that the targets are stated on.
pub const LANGUAGES: [Language; 2] = [
    Language::new("zh", Tokens::Chars, b' '),
    Language::new("en", Tokens::Words, b'\t'),
];

/// Smaller texts, which show whether a gain holds beyond those two.
pub const OTHER_LANGUAGES: [Language; 3] = [
    Language::new("de", Tokens::Words, b'\t'),
    Language::new("ru", Tokens::Words, b'\t'),
    Language::new("ja", Tokens::Chars, b'\t'),
];

impl Language {
    const fn new(name: &'static str, tokens: Tokens, separator: u8) -> Self {
        Self {
            name,
            tokens,
            separator,
        }
    }

    /// What `ngram load` calls the shape of the count file.
    pub fn format(&self) -> &'static str {
        if self.separator == b' ' {
            "space"
        } else {
            "tab"
        }
    }

    pub fn split<'a>(&self, line: &'a str) -> Vec<&'a str> {
        match self.tokens {
            Tokens::Chars => line.matches(|_| true).collect(),
            Tokens::Words => line.split_ascii_whitespace().collect(),
        }
    }

    /// A gram's context and its last token.
    pub fn split_last<'a>(&self, gram: &'a str) -> (&'a str, &'a str) {
        match self.tokens {
            Tokens::Chars => gram.split_at(gram.char_indices().last().map_or(0, |(at, _)| at)),
            Tokens::Words => gram.rsplit_once(' ').unwrap_or(("", gram)),
        }
    }

    pub fn joiner(&self) -> &'static str {
        str::from_utf8(self.tokens.joiner()).expect("a joiner is ASCII")
    }
}

pub struct Corpus {
    pub language: &'static Language,
    /// Distinct entries, in file order.
    pub entries: Vec<Entry<'static>>,
    /// A file of just those entries.
    pub counts_path: PathBuf,
    pub text_path: PathBuf,
    shuffled: OnceLock<Vec<Entry<'static>>>,
    _scratch: TempDir,
}

impl Corpus {
    pub fn open(setup: &Setup, language: &'static Language) -> Result<Self> {
        let mut counts_path = setup.corpora.join(format!("{}.counts", language.name));
        let text_path = counts_path.with_extension("txt");
        // The entries are in use until the process ends.
        let bytes = read(&counts_path)?.leak();
        let entries = parse_counts(bytes, language.separator)
            .take(setup.capped(usize::MAX))
            .collect::<Result<Vec<_>>>()?;
        ensure!(!entries.is_empty(), "{} is empty", counts_path.display());
        let scratch = setup.scratch()?;
        if setup.entries.is_some() {
            counts_path = scratch.path().join("capped.counts");
            write_counts(&counts_path, &entries, language.separator)?;
        }
        Ok(Self {
            language,
            entries,
            counts_path,
            text_path,
            shuffled: OnceLock::new(),
            _scratch: scratch,
        })
    }

    pub fn shuffled(&self) -> &[Entry<'static>] {
        self.shuffled.get_or_init(|| {
            let mut entries = self.entries.clone();
            Rng::with_seed(1).shuffle(&mut entries);
            entries
        })
    }

    /// The first of `parts` equal parts of the entries.
    pub fn first_part(&self, parts: usize) -> &[Entry<'static>] {
        &self.entries[..self.entries.len() / parts]
    }

    /// The entries with the highest counts, ties in byte order, of those that `keep` accepts.
    pub fn top(&self, count: usize, keep: impl Fn(&[u8]) -> bool) -> Vec<Entry<'static>> {
        let kept = self.entries.iter().filter(|entry| keep(entry.gram));
        ranked(kept.copied().collect(), count)
    }

    /// The running text; on a quick look, about as much as yields the entries allowed.
    pub fn text(&self, setup: &Setup) -> Result<String> {
        let text = String::from_utf8(read(&self.text_path)?)?;
        Ok(first_lines(&text, setup.capped(usize::MAX)).to_owned())
    }
}

/// The `count` highest entries, ties in byte order.
pub fn ranked(mut entries: Vec<Entry>, count: usize) -> Vec<Entry> {
    let order = |a: &Entry, b: &Entry| (b.count, a.gram).cmp(&(a.count, b.gram));
    if count < entries.len() {
        entries.select_nth_unstable_by(count, order);
        entries.truncate(count);
        entries.shrink_to_fit();
    }
    entries.sort_unstable_by(order);
    entries
}

/// Up to `len` distinct entries in random order, out of entries that are already shuffled.
pub fn sample<'a, 'g>(shuffled: &'a [Entry<'g>], len: usize, rng: &mut Rng) -> &'a [Entry<'g>] {
    let len = len.min(shuffled.len());
    &shuffled[rng.usize(..=shuffled.len() - len)..][..len]
}

/// The fewest whole lines that hold `bytes` bytes, or all of them.
pub fn first_lines(text: &str, bytes: usize) -> &str {
    let mut ends = text.match_indices('\n').map(|(at, _)| at + 1);
    &text[..ends.find(|&end| end >= bytes).unwrap_or(text.len())]
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| {
        let path = path.display();
        format!("cannot read {path} (bench/make-corpora builds the corpora)")
    })
}

pub fn parse_counts(bytes: &[u8], separator: u8) -> impl Iterator<Item = Result<Entry<'_>>> {
    let lines = bytes.split(|&byte| byte == b'\n');
    lines.filter(|line| !line.is_empty()).map(move |line| {
        let entry = line
            .iter()
            .rposition(|&byte| byte == separator)
            .and_then(|at| {
                let count = parse_integer(&line[at + 1..])?;
                let gram = &line[..at];
                Some(Entry { gram, count })
            });
        entry.with_context(|| format!("no count in {}", String::from_utf8_lossy(line)))
    })
}

pub fn write_counts(path: &Path, entries: &[Entry], separator: u8) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for entry in entries {
        file.write_all(entry.gram)?;
        writeln!(file, "{}{}", char::from(separator), entry.count)?;
    }
    Ok(file.flush()?)
}
