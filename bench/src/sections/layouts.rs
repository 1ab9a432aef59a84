//! Memory, write cost and read cost of every way to keep the counts.

use std::fs;

use anyhow::Result;
use fastrand::Rng;
use ngram_store::ids::Bits;
use redis::cmd;

use crate::chart;
use crate::corpus::{Entry, sample};
use crate::headline::Headline;
use crate::measure::{ROUND_ENTRIES, SHORT_ROUNDS, medians};
use crate::report::Target::AtLeast;
use crate::report::{Report, Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::{BATCH, Scheme, Store, TABLE, fill_together};
use crate::subject::Subject;

const STORES: [&str; 6] = [
    "one key per gram",
    "one big hash",
    "the md5 recipe",
    "HASHES",
    "PACKED, by MSET",
    "PACKED, by the loader",
];

#[derive(Clone, Copy)]
struct Costs {
    bytes: f64,
    write: Option<f64>,
    read: f64,
}

pub fn run(setup: &Setup, subjects: &[Subject; 2], report: &Report) -> Result<String> {
    let mut targets = Table::of_targets(&["corpus", "MSET of new entries", "HSET", "throughput"]);
    let zh = measure(setup, &subjects[0], &mut targets)?;
    let en = measure(setup, &subjects[1], &mut targets)?;

    let mut table = Table::new(&[
        "store",
        "bytes an entry, zh / en",
        "write ns, zh / en",
        "read ns, zh / en",
    ]);
    let mut bars = Vec::new();
    for (index, label) in STORES.into_iter().enumerate() {
        let values = [zh[index], en[index]].map(|of| [Some(of.bytes), of.write, Some(of.read)]);
        let cells = [0, 1, 2].map(|column| match values.map(|of| of[column]) {
            [Some(zh), Some(en)] => format!("{} / {}", figure(zh, ""), figure(en, "")),
            _ => String::new(),
        });
        table.row([label.to_owned()].into_iter().chain(cells));
        bars.push(chart::Row { label, values });
    }
    let title = format!(
        "Cost of one entry in {} (less is better)",
        report.server_name
    );
    let panels = ["memory, bytes", "write, ns of CPU", "read, ns of CPU"];
    let svg = chart::draw(&title, panels, &bars);
    fs::write(report.folder().join("layouts.svg"), svg)?;

    let mut method = format!(
        "Each store has a fresh server. Memory is the growth of `used_memory`; times are server CPU \
         an entry, at {BATCH} entries a command (the recipe pipelines one HSET or HGET an entry). \
         Writes are the whole corpus in file order, the stores taking short turns. Reads are \
         uniformly random: the median of {SHORT_ROUNDS} rounds of {}. The recipe is sized by its \
         own rule and HASHES by `CAPACITY`.",
        grouped(setup.capped(ROUND_ENTRIES))
    );
    if setup.parts > 1 {
        method += &format!(
            " Those two, and one key per gram, get the entries of one md5 bucket in {}, which leaves \
             buckets and hash tables as full as the whole corpus would, and spares them some cache \
             misses.",
            setup.parts
        );
    }
    Ok(page("Layouts side by side", &method, &[&table, &targets]))
}

/// The costs of `STORES`.
fn measure(setup: &Setup, subject: &Subject, targets: &mut Table) -> Result<Vec<Costs>> {
    let (corpus, language) = (&subject.corpus, subject.corpus.language);
    let (all, all_shuffled) = (&corpus.entries[..], corpus.shuffled());
    let some = whole_buckets(all, setup.parts)?;
    let mut rng = Rng::with_seed(1);
    let mut some_shuffled = some.clone();
    rng.shuffle(&mut some_shuffled);

    let keys = Store::empty(setup, Scheme::KeyPerGram)?;
    let hash = Store::empty(setup, Scheme::BigHash)?;
    let recipe_bits = Scheme::recipe_bits(all.len() as u64)?;
    let recipe = Store::empty(setup, Scheme::Recipe(recipe_bits))?;
    let hashes = Store::empty(setup, Scheme::Table)?;
    let mut create = cmd("NGRAM.CREATE");
    create.arg((TABLE, "LAYOUT", "HASHES", "CAPACITY", all.len()));
    hashes.server.query::<()>(&create)?;
    let packed = Store::empty(setup, Scheme::Table)?;
    let writes = fill_together(&[
        (&keys, &some[..]),
        (&hash, all),
        (&recipe, &some),
        (&hashes, &some),
        (&packed, all),
    ])?;

    let stores = [
        (&keys, &some_shuffled[..]),
        (&hash, all_shuffled),
        (&recipe, &some_shuffled),
        (&hashes, &some_shuffled),
        (&packed, all_shuffled),
        (subject.loaded()?, all_shuffled),
    ];
    let reads = medians(SHORT_ROUNDS, || {
        let mut round = [0.0; 6];
        for ((store, shuffled), cost) in stores.iter().zip(&mut round) {
            *cost = store.read(sample(shuffled, ROUND_ENTRIES, &mut rng))?;
        }
        Ok(round)
    })?;
    // Memory comes last, so that the peers have had time to finish rehashing.
    let mut costs = Vec::new();
    for (index, (store, entries)) in stores.iter().enumerate() {
        costs.push(Costs {
            bytes: store.server.growth_per(entries.len())?.used,
            write: writes.get(index).copied(),
            read: reads[index],
        });
    }

    let [_, hash_write, _, _, packed_write] = writes;
    targets.gain(
        &[&language.name],
        figure(packed_write, " ns"),
        Some(hash_write),
        Some(AtLeast(1.5)),
    );
    if let [_, hash, recipe, _, _, loaded] = costs[..] {
        for (headline, value) in [
            (Headline::TableBytes, loaded.bytes),
            (Headline::TableRead, loaded.read),
            (Headline::HashBytes, hash.bytes),
            (Headline::HashRead, hash.read),
            (Headline::RecipeBytes, recipe.bytes),
            (Headline::RecipeRead, recipe.read),
        ] {
            subject.note(headline, value);
        }
    }
    subject.keep_filled(hash, packed);
    Ok(costs)
}

/// The entries of one md5 bucket in `parts`, whatever the number of bits.
fn whole_buckets<'a>(entries: &[Entry<'a>], parts: usize) -> Result<Vec<Entry<'a>>> {
    // Ids of every width keep these bits of the digest's first byte; short ones drop its lowest.
    let bits = Bits::new(8)?;
    let chosen = |entry: &Entry| usize::from(bits.bucket(entry.gram).as_ref()[0] >> 1) % parts == 0;
    Ok(entries.iter().copied().filter(chosen).collect())
}
