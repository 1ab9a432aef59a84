//! A table whose vocabulary keeps changing, against a reloaded copy that has no past.

use std::collections::HashSet;

use anyhow::Result;
use fastrand::Rng;
use redis::cmd;

use crate::corpus::{Corpus, Entry};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::{Scheme, Store, TABLE, fill_together};

const ENTRIES: usize = 100_000;
const CHANGES: usize = 20;

pub fn run(setup: &Setup, english: &Corpus) -> Result<String> {
    let entries = &english.entries[..english.entries.len().min(ENTRIES)];
    let (ours, baseline) = setup.both_builds_at_once(|setup| measure(setup, entries))?;
    let mut table = Table::of_targets(&["build", "bytes an entry", "a reloaded copy", "ratio"]);
    table.excess(
        &[&"ours"],
        figure(ours[0], ""),
        Some(ours[1]),
        Some(AtMost(1.25)),
    );
    if let Some([changed, reloaded]) = baseline {
        table.excess(
            &[&"the baseline"],
            figure(changed, ""),
            Some(reloaded),
            None,
        );
    }
    let method = format!(
        "The table holds en's first {} entries, spelled in a random alphabet. {CHANGES} times over, \
         MSET writes them in a new alphabet and the old ones are deleted. The copy is made by \
         SCANDUMP and LOADCHUNK.",
        grouped(entries.len())
    );
    Ok(page("A changing vocabulary", &method, &[&table]))
}

/// Bytes an entry after all the changes, and after a reload.
fn measure(setup: &Setup, english: &[Entry]) -> Result<[f64; 2]> {
    let store = Store::empty(setup, Scheme::Table)?;
    let mut rng = Rng::with_seed(1);
    let mut stored = Vec::new();
    for _ in 0..=CHANGES {
        let new = respelled(english, &stored, &mut rng);
        fill_together(&[(&store, &entries_of(&new)[..])])?;
        if !stored.is_empty() {
            store.delete(&entries_of(&stored))?;
        }
        stored = new;
    }
    let changed = store.bytes_an_entry()?;
    let reloaded = copy_by_chunks(setup, &store)?;
    for store in [&store, &reloaded] {
        store.check_equals(&entries_of(&stored))?;
    }
    Ok([changed, reloaded.bytes_an_entry()?])
}

/// Chunks hold nothing but entries, whereas an RDB file would bring the vocabulary along.
fn copy_by_chunks(setup: &Setup, from: &Store) -> Result<Store> {
    let copy = Store::empty(setup, Scheme::Table)?;
    let mut cursor = String::from("0");
    loop {
        let chunk: Vec<u8>;
        (cursor, chunk) = from
            .server
            .query(cmd("NGRAM.SCANDUMP").arg(TABLE).arg(&cursor))?;
        copy.server
            .query::<()>(cmd("NGRAM.LOADCHUNK").arg(TABLE).arg(chunk))?;
        if cursor == "0" {
            return Ok(copy);
        }
    }
}

type Spelled = (Vec<u8>, i64);

/// The entries with their letters replaced, less the few that then equal one of `stored`.
fn respelled(english: &[Entry], stored: &[Spelled], rng: &mut Rng) -> Vec<Spelled> {
    let mut alphabet: Vec<u8> = (0..=u8::MAX).filter(u8::is_ascii_alphanumeric).collect();
    rng.shuffle(&mut alphabet);
    let respell = |&byte: &u8| match byte {
        b'a'..=b'z' => alphabet[usize::from(byte - b'a')],
        _ => byte,
    };
    let taken: HashSet<&Vec<u8>> = stored.iter().map(|(gram, _)| gram).collect();
    let entries = english
        .iter()
        .map(|entry| (entry.gram.iter().map(respell).collect(), entry.count));
    entries.filter(|(gram, _)| !taken.contains(gram)).collect()
}

fn entries_of(spelled: &[Spelled]) -> Vec<Entry<'_>> {
    spelled
        .iter()
        .map(|(gram, count)| Entry {
            gram,
            count: *count,
        })
        .collect()
}
