//! `ngram load` against the recipe's Python script, `redis-cli --pipe` and the baseline.

use std::fs::{self, File};

use anyhow::Result;

use crate::corpus::{Entry, write_counts};
use crate::headline::Headline;
use crate::measure::{LONG_ROUNDS, medians, timed};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, page};
use crate::setup::{Setup, run as run_program};
use crate::store::{Grams, Scheme, Store};
use crate::subject::Subject;

/// The script's speed does not depend on how much it has loaded, so its first lines suffice.
pub const RECIPE_LINES: usize = 30_000;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&[
        "corpus",
        "into",
        "time",
        "peer",
        "ours, an entry",
        "the peer's",
        "speed-up",
    ]);
    let pipe_parts = setup.fewer_parts();
    for subject in subjects {
        let (corpus, language) = (&subject.corpus, subject.corpus.language);
        let (name, len) = (language.name, corpus.entries.len());
        let each = |seconds: f64, entries: usize| 1e9 * seconds / entries as f64;

        let mut packed = None;
        let [recipe, seconds] = medians(LONG_ROUNDS, || {
            let rate = recipe_rate(setup, &corpus.entries, language.separator, len as u64)?;
            let (store, seconds) = subject.load(setup, &[])?;
            packed = Some(store);
            Ok([1e9 / rate, seconds])
        })?;
        let piped = corpus.first_part(pipe_parts);
        let pipe = each(pipe_seconds(setup, piped)?, piped.len());
        let baseline = setup
            .baseline()
            .map(|baseline| subject.load(&baseline, &[]))
            .transpose()?;
        let baseline = baseline.map(|(_, seconds)| each(seconds, len));
        let (time, ours) = (figure(seconds, " s"), each(seconds, len));
        for (peer, theirs, target) in [
            ("the recipe's script", Some(recipe), Some(AtLeast(100.0))),
            ("`redis-cli --pipe` into one big hash", Some(pipe), None),
            ("the baseline", baseline, None),
        ] {
            table.gain(
                &[&name, &"PACKED", &time, &peer],
                figure(ours, " ns"),
                theirs,
                target,
            );
        }
        subject.note(Headline::TableLoad, ours);
        subject.note(Headline::HashLoad, pipe);
        subject.note(Headline::RecipeLoad, recipe);

        let packed = packed.expect("there is at least one round");
        packed.check_equals(&corpus.entries)?;
        subject.keep_loaded(packed);

        let some = corpus.first_part(setup.parts);
        let (hashes, seconds) = Store::loaded(setup, some, &["--layout", "hashes"])?;
        hashes.read(&some[..some.len() / 10])?;
        let ours = figure(each(seconds, some.len()), " ns");
        table.gain(
            &[&name, &"HASHES", &"", &"the recipe's script"],
            ours,
            Some(recipe),
            Some(AtLeast(5.0)),
        );
    }
    let method = format!(
        "Wall time of `ngram load` on the whole file, from start to exit, with every entry read \
         back. It takes turns with the recipe's script, and the median of {LONG_ROUNDS} is shown; \
         the others run once. The script loads the first {} lines, and its start-up is not counted. \
         The pipe sends an HSET an entry from a file that is already in the server's protocol, for \
         the first 1/{pipe_parts} of the entries. HASHES loads the first 1/{}.",
        grouped(setup.capped(RECIPE_LINES)),
        setup.parts
    );
    Ok(page("Loading a file", &method, &[&table]))
}

fn pipe_seconds(setup: &Setup, entries: &[Entry]) -> Result<f64> {
    let scratch = setup.scratch()?;
    let path = scratch.path().join("commands");
    fs::write(
        &path,
        Scheme::BigHash.single_writes(entries, Grams::New).encoded(),
    )?;
    let hash = Store::empty(setup, Scheme::BigHash)?;
    let mut client = setup.client();
    client.args([
        "-h",
        "127.0.0.1",
        "-p",
        &hash.server.port().to_string(),
        "--pipe",
    ]);
    client.stdin(File::open(&path)?);
    let (_, seconds) = timed(|| run_program(&mut client))?;
    hash.check_sample(entries)?;
    Ok(seconds)
}

/// The entries a second of the recipe's script on the first entries, in buckets sized for `capacity`.
pub fn recipe_rate(setup: &Setup, entries: &[Entry], separator: u8, capacity: u64) -> Result<f64> {
    let entries = &entries[..entries.len().min(RECIPE_LINES)];
    let scratch = setup.scratch()?;
    let path = scratch.path().join("recipe.counts");
    write_counts(&path, entries, separator)?;
    let bits = Scheme::recipe_bits(capacity)?;
    let store = Store::empty(setup, Scheme::Recipe(bits))?;
    let (separator, bits) = (char::from(separator).to_string(), bits.get().to_string());
    let measured = setup.peer(
        "recipe_peer.py",
        &[&store.server.url(), &path, &separator, &bits],
    )?;
    store.read(entries)?;
    Ok(entries.len() as f64 / measured.number("seconds")?)
}
