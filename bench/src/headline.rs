//! The README's chart, which gathers figures from several sections.
//!
//! The figures are kept in a file, so that running one section again redraws only its own bars.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use self::Headline::*;
use crate::chart;
use crate::corpus::LANGUAGES;
use crate::report::Report;

/// A cost for one entry: in bytes, or in nanoseconds to read or to load it.
#[derive(Clone, Copy, Debug)]
pub enum Headline {
    TableBytes,
    TableRead,
    TableLoad,
    HashBytes,
    HashRead,
    HashLoad,
    RecipeBytes,
    RecipeRead,
    RecipeLoad,
    ModelBytes,
    KenlmTrieBytes,
    KenlmProbingBytes,
}

pub struct Noted {
    pub corpus: &'static str,
    pub headline: Headline,
    pub value: f64,
}

const PANELS: [&str; 3] = [
    "memory, bytes",
    "read, ns of server CPU",
    "load from a file, ns",
];
const ROWS: [(&str, &[Headline]); 6] = [
    ("ngram", &[TableBytes, TableRead, TableLoad]),
    ("one big hash", &[HashBytes, HashRead, HashLoad]),
    ("the md5 recipe", &[RecipeBytes, RecipeRead, RecipeLoad]),
    ("ngram, as a model", &[ModelBytes]),
    ("KenLM, trie", &[KenlmTrieBytes]),
    ("KenLM, probing", &[KenlmProbingBytes]),
];

/// Adds the figures to those already saved, and draws `headline.svg` of them all.
pub fn publish(report: &Report, noted: Vec<Noted>) -> Result<()> {
    if noted.is_empty() {
        return Ok(());
    }
    let path = report.folder().join("headline.json");
    let mut figures = BTreeMap::new();
    if path.exists() {
        figures = serde_json::from_slice(&fs::read(&path)?)?;
    }
    figures.extend(
        noted
            .iter()
            .map(|of| (key(of.corpus, of.headline), of.value)),
    );
    fs::write(&path, serde_json::to_string_pretty(&figures)?)?;

    let rows = ROWS.iter().map(|&(label, headlines)| {
        let values = LANGUAGES.map(|language| {
            std::array::from_fn(|panel| {
                figures
                    .get(&key(language.name, *headlines.get(panel)?))
                    .copied()
            })
        });
        chart::Row { label, values }
    });
    let measured = |row: &chart::Row<3>| row.values.as_flattened().iter().any(Option::is_some);
    let rows: Vec<_> = rows.filter(measured).collect();
    let title = format!(
        "Cost of one n-gram, on {} (less is better)",
        report.server_name
    );
    Ok(fs::write(
        report.folder().join("headline.svg"),
        chart::draw(&title, PANELS, &rows),
    )?)
}

fn key(corpus: &str, headline: Headline) -> String {
    format!("{corpus} {headline:?}")
}
