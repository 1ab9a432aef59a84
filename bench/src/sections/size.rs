//! A packed table's memory, however it was filled.

use anyhow::Result;

use crate::corpus::Entry;
use crate::measure::together;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, page, ratio};
use crate::requests::{Reply, Requests};
use crate::server::Memory;
use crate::setup::Setup;
use crate::store::{BATCH, Layout, Store, TABLE};
use crate::subject::{Subject, fst_bytes};

const LOADED: &str = "from `ngram load`";
const SHUFFLED: &str = "from MSET, shuffled";
const THINNED: &str = "after deleting a random 80%";

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut sizes = Table::of_targets(&["corpus", "table", "bytes an entry", "against", "ratio"]);
    let mut resident = Table::of_targets(&["corpus", "table", "`used_memory`", "RSS", "ratio"]);
    for subject in subjects {
        let (corpus, language) = (&subject.corpus, subject.corpus.language);
        let (name, len) = (language.name, corpus.entries.len());
        let loaded = subject.loaded()?.server.growth_per(len)?;
        let (shuffled, (fst, (thinned, thinned_fst))) = together(
            || {
                let store = Store::filled(setup, Layout::Table, corpus.shuffled())?;
                store.server.growth_per(len)
            },
            || Ok((subject.fst_bytes()?, thinned(setup, subject)?)),
        )?;

        let (bytes, gain) = (figure(loaded.used, ""), ratio(loaded.used, fst));
        let peer = format!("read-only `fst`, {}", figure(fst, ""));
        let target = AtMost(language.loader_target);
        sizes.judge(&[&name, &LOADED, &bytes, &peer, &gain], bytes, target);
        for (table, memory, allowed) in [(SHUFFLED, shuffled, 1.25), (THINNED, thinned, 1.5)] {
            for (base_name, base) in [
                ("the loader's figure", loaded.used),
                ("the loader's target", language.loader_target),
            ] {
                let (bytes, excess) = (figure(memory.used, ""), ratio(memory.used, base));
                let base = format!("{base_name}, {}", figure(base, ""));
                sizes.judge(
                    &[&name, &table, &bytes, &base, &excess],
                    excess,
                    AtMost(allowed),
                );
            }
        }
        let (bytes, gain) = (figure(thinned.used, ""), ratio(thinned.used, thinned_fst));
        let peer = format!("`fst` of those, {}", figure(thinned_fst, ""));
        sizes.show(&[&name, &THINNED, &bytes, &peer, &gain]);

        for (table, memory, target) in [
            (LOADED, loaded, Some(AtMost(1.2))),
            (SHUFFLED, shuffled, Some(AtMost(1.2))),
            // Freed pages go back to the system only by active defragmentation, which is off.
            (THINNED, thinned, None),
        ] {
            let (used, rss) = (figure(memory.used, ""), figure(memory.resident, ""));
            let excess = ratio(memory.resident, memory.used);
            resident.judge_if(&[&name, &table, &used, &rss, &excess], excess, target);
        }
    }
    let method = "Growth of `used_memory` in a fresh server, divided by the entries in the table, \
        and then the growth of RSS beside it, after `MEMORY PURGE` and with no defragmentation. The \
        deletions are from a table that the loader made, in random order. The entries that remain \
        share less with their neighbours, so they are also shown against an `fst` of just those.";
    Ok(page("Size of a packed table", method, &[&sizes, &resident]))
}

/// The memory of the entries that remain, and their bytes an entry in an `fst`.
fn thinned(setup: &Setup, subject: &Subject) -> Result<(Memory, f64)> {
    let corpus = &subject.corpus;
    let (store, _) = Store::from_tool(setup, "load", &corpus.counts_path, &[])?;
    let (kept, deleted) = corpus.shuffled().split_at(corpus.entries.len() / 5);
    for slice in deleted.chunks(1000 * BATCH) {
        store.server.replay(&deletions(slice))?;
    }
    store.check_equals(kept)?;
    let mut absent = Requests::default();
    for entry in deleted.iter().step_by(100) {
        Layout::Table.address(&mut absent, "GET", entry.gram, 0);
        absent.expect(Reply::Nil);
    }
    store.server.replay(&absent)?;
    Ok((store.server.growth_per(kept.len())?, fst_bytes(kept)?))
}

fn deletions(entries: &[Entry]) -> Requests {
    let mut requests = Requests::default();
    for batch in entries.chunks(BATCH) {
        requests.command(&["NGRAM.DEL", TABLE], batch.len());
        for entry in batch {
            requests.bytes(entry.gram);
        }
        requests.expect(Reply::Integer(batch.len() as i64));
    }
    requests
}
