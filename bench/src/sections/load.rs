//! `ngram load` against the recipe's Python script.

use anyhow::Result;
use fastrand::Rng;

use crate::corpus::{Entry, sample, write_counts};
use crate::measure::{LONG_ROUNDS, ROUND_ENTRIES, medians};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, figure, grouped, page, ratio};
use crate::setup::Setup;
use crate::store::{Layout, Store};
use crate::subject::Subject;

/// The script's speed does not depend on how much it has loaded, so its first lines suffice.
pub const RECIPE_LINES: usize = 50_000;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut speed = Table::of_targets(&[
        "corpus",
        "into",
        "time",
        "entries a second",
        "the recipe's script",
        "speed-up",
    ]);
    let mut checks = Table::of_targets(&["corpus", "into", "read back right", "bytes an entry"]);
    for subject in subjects {
        let (corpus, language) = (&subject.corpus, subject.corpus.language);
        let (name, len) = (language.name, corpus.entries.len());
        let load = |flags| Store::from_tool(setup, "load", &corpus.counts_path, flags);

        let mut packed = None;
        let [recipe_rate, packed_seconds] = medians(LONG_ROUNDS, || {
            let rate = recipe_rate(setup, &corpus.entries, language.separator, len as u64)?;
            let (store, seconds) = load(&[])?;
            packed = Some(store);
            Ok([rate, seconds])
        })?;
        let packed = packed.expect("there is at least one round");
        let (hashes, hashes_seconds) = load(&["--layout", "hashes"])?;
        let peer = figure(recipe_rate, "");
        for (layout, seconds, target) in [
            ("PACKED", packed_seconds, 50.0),
            ("HASHES", hashes_seconds, 5.0),
        ] {
            let rate = len as f64 / seconds;
            let (time, gain) = (figure(seconds, " s"), ratio(rate, recipe_rate));
            let rate = figure(rate, "");
            speed.judge(
                &[&name, &layout, &time, &rate, &peer, &gain],
                gain,
                AtLeast(target),
            );
        }

        packed.check_equals(&corpus.entries)?;
        let bytes = figure(packed.server.growth_per(len)?.used, "");
        let all = format!("all {}", grouped(len));
        let ceiling = AtMost(language.packed_ceiling);
        checks.judge(&[&name, &"PACKED", &all, &bytes], bytes, ceiling);
        subject.keep_loaded(packed);

        let sampled = match setup.parts {
            1 => corpus.shuffled(),
            _ => sample(
                corpus.shuffled(),
                10 * ROUND_ENTRIES,
                &mut Rng::with_seed(1),
            ),
        };
        hashes.read(sampled)?;
        let bytes = figure(hashes.server.growth_per(len)?.used, "");
        let layout = format!("HASHES, `BITS {}`", hashes.table_info::<u8>("bits")?);
        let some = format!("a random {}", grouped(sampled.len()));
        let target = language.hashes_target.map(AtMost);
        checks.judge_if(&[&name, &layout, &some, &bytes], bytes, target);
    }
    let method = format!(
        "Wall time of `ngram load` on the whole file, from start to exit. The recipe's script loads \
         the first {} lines, and its start-up is not counted. It and PACKED take turns, and the \
         median of {LONG_ROUNDS} is shown; HASHES is loaded once.",
        grouped(setup.capped(RECIPE_LINES))
    );
    Ok(page("Loading a file", &method, &[&speed, &checks]))
}

/// The entries a second of the recipe's script on the first entries, in buckets sized for `capacity`.
pub fn recipe_rate(setup: &Setup, entries: &[Entry], separator: u8, capacity: u64) -> Result<f64> {
    let entries = &entries[..entries.len().min(RECIPE_LINES)];
    let scratch = setup.scratch()?;
    let path = scratch.path().join("recipe.counts");
    write_counts(&path, entries, separator)?;
    let bits = Layout::recipe_bits(capacity)?;
    let store = Store::empty(setup, Layout::Recipe(bits))?;
    let (separator, bits) = (char::from(separator).to_string(), bits.get().to_string());
    let measured = setup.peer(
        "recipe_peer.py",
        &[&store.server.url(), &path, &separator, &bits],
    )?;
    store.read(entries)?;
    Ok(entries.len() as f64 / measured.number("seconds")?)
}
