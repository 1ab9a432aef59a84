//! Keys with nothing in common: random 10-digit ids, mapped to random 32-bit ids.

use std::collections::HashSet;

use anyhow::Result;
use fastrand::Rng;

use crate::corpus::{Entry, write_counts};
use crate::measure::together;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::{Layout, Store};
use crate::subject::fst_bytes;

const ENTRIES: usize = 10_000_000;
const DIGITS: usize = 10;

pub fn run(setup: &Setup) -> Result<String> {
    let len = setup.capped(ENTRIES);
    let mut rng = Rng::with_seed(1);
    let digits = distinct_ids(len, &mut rng);
    let entries: Vec<Entry> = (digits.chunks(DIGITS))
        .map(|gram| Entry {
            gram,
            count: rng.u32(..).into(),
        })
        .collect();

    let filled = |layout| {
        let store = Store::filled(setup, layout, &entries)?;
        store.read(&entries[..len / 10])?;
        Ok(store.server.growth_per(len)?.used)
    };
    let loaded = || {
        let scratch = setup.scratch()?;
        let path = scratch.path().join("ids.counts");
        write_counts(&path, &entries, b'\t')?;
        let (store, _) = Store::from_tool(setup, "load", &path, &[])?;
        store.check_len(len as u64)?;
        store.read(&entries[..len / 10])?;
        Ok(store.server.growth_per(len)?.used)
    };
    let (written, hash) = together(|| filled(Layout::Table), || filled(Layout::BigHash))?;
    let (loaded, fst) = together(loaded, || fst_bytes(&entries))?;

    let mut table = Table::of_targets(&["table", "bytes an entry", "one big hash", "`fst`"]);
    let (hash, fst) = (figure(hash, ""), figure(fst, ""));
    for (label, bytes) in [("from `ngram load`", loaded), ("from MSET", written)] {
        let bytes = figure(bytes, "");
        table.judge(&[&label, &bytes, &hash, &fst], bytes, AtMost(10.0));
    }
    let method = format!(
        "{} distinct random {DIGITS}-digit ids in random order, each with a random 32-bit value, as \
         ordinary grams of a packed table. A tenth of them are read back.",
        grouped(len)
    );
    Ok(page("Random ids", &method, &[&table]))
}

/// The ids' digits, end to end.
fn distinct_ids(len: usize, rng: &mut Rng) -> Vec<u8> {
    let mut taken = HashSet::with_capacity(len);
    let mut digits = Vec::with_capacity(len * DIGITS);
    while taken.len() < len {
        let id = rng.u64(1_000_000_000..10_000_000_000);
        if taken.insert(id) {
            digits.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
        }
    }
    digits
}
