//! Writes that are hard on a sorted store: in order, in reverse, and behind a long common prefix.

use anyhow::Result;

use crate::corpus::Entry;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page, ratio};
use crate::setup::Setup;
use crate::store::{BATCH, Scheme, Store, fill_together};
use crate::subject::Subject;

const ENTRIES: usize = 250_000;
const PREFIX_BYTES: usize = 200;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "corpus",
        "grams",
        "PACKED",
        "one big hash",
        "against file order",
    ]);
    for Subject { corpus, .. } in subjects {
        let name = corpus.language.name;
        let usual = &corpus.entries[..corpus.entries.len().min(ENTRIES)];
        let mut ascending = usual.to_vec();
        ascending.sort_unstable_by_key(|entry| entry.gram);
        let descending: Vec<Entry> = ascending.iter().rev().copied().collect();
        let prefix: Vec<u8> = (b'a'..=b'z').cycle().take(PREFIX_BYTES).collect();
        let long_grams: Vec<Vec<u8>> = (usual.iter())
            .map(|entry| [&prefix, entry.gram].concat())
            .collect();
        let prefixed: Vec<Entry> = (long_grams.iter().zip(usual))
            .map(|(gram, &Entry { count, .. })| Entry { gram, count })
            .collect();

        let patterns = [
            ("in file order", usual),
            ("ascending", &ascending),
            ("descending", &descending),
            ("in file order, behind a common prefix", &prefixed),
        ];
        let mut stores = Vec::new();
        for (_, entries) in patterns {
            stores.push((Store::empty(setup, Scheme::Table)?, entries));
            stores.push((Store::empty(setup, Scheme::BigHash)?, entries));
        }
        let fills: [_; 8] = std::array::from_fn(|index| (&stores[index].0, stores[index].1));
        let costs = fill_together(&fills)?;

        for (index, (label, entries)) in patterns.into_iter().enumerate() {
            stores[2 * index].0.check_equals(entries)?;
            let (ours, theirs) = (costs[2 * index], costs[2 * index + 1]);
            let excess = ratio(ours, costs[0]);
            let (ours, theirs) = (figure(ours, " ns"), figure(theirs, " ns"));
            let target = (index > 0).then_some(AtMost(2.0));
            table.judge_if(&[&name, &label, &ours, &theirs, &excess], excess, target);
        }
    }
    let method = format!(
        "Server CPU an entry to write a corpus's first {} entries into an empty table, {BATCH} a \
         command, the stores taking short turns. The common prefix has {PREFIX_BYTES} bytes.",
        grouped(setup.capped(ENTRIES))
    );
    Ok(page("Awkward writes", &method, &[&table]))
}
