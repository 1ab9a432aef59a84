//! Keys with nothing in common: random 10-digit ids, mapped to random 32-bit ids.

use std::collections::HashSet;

use anyhow::Result;
use fastrand::Rng;

use super::size::BASELINE_ALLOWANCE;
use crate::corpus::Entry;
use crate::measure::together;
use crate::readonly::fst_bytes;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::{Scheme, Store};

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

    let bytes = |store: Store, entries: &[Entry]| {
        store.check_sample(entries)?;
        store.bytes_an_entry()
    };
    let loaded = setup
        .both_builds_at_once(|setup| bytes(Store::loaded(setup, &entries, &[])?.0, &entries))?;
    let some = &entries[..len / setup.fewer_parts()];
    let written = setup
        .both_builds_at_once(|setup| bytes(Store::filled(setup, Scheme::Table, some)?, some))?;
    let (hash, fst) = together(
        || bytes(Store::filled(setup, Scheme::BigHash, some)?, some),
        || fst_bytes(&entries),
    )?;

    let mut table = Table::of_targets(&[
        "table",
        "one big hash",
        "`fst`",
        "bytes an entry",
        "the baseline",
        "ratio",
    ]);
    let (hash, fst) = (figure(hash, ""), figure(fst, ""));
    for (label, (ours, baseline)) in [("from `ngram load`", loaded), ("from MSET", written)] {
        table.excess(
            &[&label, &hash, &fst],
            figure(ours, ""),
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
    }
    let method = format!(
        "{} distinct random {DIGITS}-digit ids in random order, each with a random 32-bit value, as \
         ordinary grams of a packed table. The hash, and the table from MSET, hold 1/{} of them.",
        grouped(len),
        setup.fewer_parts()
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
