//! Frequency files exactly as their authors ship them, against their known entries and totals.

use anyhow::{Result, ensure};

use super::size::BASELINE_ALLOWANCE;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::Store;

/// Each file, its distinct grams, and the sum of its counts. One has weights, and so no total.
const FILES: [(&str, u64, Option<u64>); 7] = [
    ("jieba-dict.txt", 349_045, Some(60_101_967)),
    ("rime-essay.txt", 313_021, Some(204_376_829)),
    ("symspell-unigrams.txt", 82_834, Some(541_808_760_578)),
    ("symspell-bigrams.txt", 242_342, Some(12_404_830_571_200)),
    ("web1t-unigrams.txt", 333_213, Some(588_117_981_387)),
    ("web1t-bigrams.txt", 258_437, Some(225_955_251_755)),
    ("jieba-idf.txt", 270_132, None),
];

pub fn run(setup: &Setup) -> Result<String> {
    let mut table = Table::of_targets(&[
        "file",
        "entries",
        "total",
        "bytes an entry",
        "the baseline",
        "ratio",
    ]);
    for (name, entries, total) in FILES {
        let path = setup.corpora.join("published").join(name);
        let flags: &[&str] = total.map_or(&["--values", "float"], |_| &[]);
        let (ours, baseline) = setup.both_builds_at_once(|setup| {
            let (store, _) = Store::from_tool(setup, "load", &path, flags)?;
            let found = (
                store.len()?,
                total.map(|_| store.table_info("total")).transpose()?,
            );
            let expected = (entries, total);
            ensure!(
                found == expected,
                "{name}: entries and total are {found:?}, expected {expected:?}"
            );
            store.bytes_an_entry()
        })?;
        let total = total.map_or("(`--values float`)".into(), grouped);
        table.excess(
            &[&name, &grouped(entries), &total],
            figure(ours, ""),
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
    }
    let method = "Each file is loaded as published, with no flag but the one shown. The entries and \
        totals are the table's own, and equal the file's known ones.";
    Ok(page("Published files", method, &[&table]))
}
