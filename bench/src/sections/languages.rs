//! Size and speed on German, Russian and Japanese, which nothing was tuned on.

use anyhow::Result;

use super::commands::{self, Operation};
use super::size::BASELINE_ALLOWANCE;
use crate::corpus::OTHER_LANGUAGES;
use crate::measure::together;
use crate::readonly::marisa_bytes;
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::setup::Setup;
use crate::store::Store;
use crate::subject::Subject;

pub fn run(setup: &Setup) -> Result<String> {
    let mut sizes = Table::of_targets(&[
        "corpus",
        "entries",
        "one big hash",
        "`marisa-trie`",
        "from MSET, shuffled",
        "from `ngram load`",
        "the baseline's loader",
        "ratio",
    ]);
    let mut speeds = Table::of_targets(&commands::HEADER);
    for language in &OTHER_LANGUAGES {
        let subject = Subject::open(setup, language)?;
        let corpus = &subject.corpus;
        let bytes = |store: &Store| {
            store.check_sample(&corpus.entries)?;
            store.bytes_an_entry()
        };
        let ([marisa, shuffled], (hash, loaded, baseline)) = together(
            || {
                Ok([
                    marisa_bytes(setup, &corpus.counts_path, language.separator)?,
                    bytes(subject.shuffled()?)?,
                ])
            },
            || {
                Ok((
                    bytes(subject.hash()?)?,
                    bytes(subject.loaded()?)?,
                    subject.baseline()?.map(bytes).transpose()?,
                ))
            },
        )?;
        let [hash, marisa, shuffled, loaded] =
            [hash, marisa, shuffled, loaded].map(|of| figure(of, ""));
        let entries = grouped(corpus.entries.len());
        sizes.excess(
            &[&language.name, &entries, &hash, &marisa, &shuffled],
            loaded,
            baseline,
            Some(AtMost(BASELINE_ALLOWANCE)),
        );
        for operation in [Operation::ReadMany, Operation::WriteMany] {
            commands::compare(
                &subject,
                operation,
                &[("the loader", subject.loaded()?)],
                &mut speeds,
            )?;
        }
    }
    let method = "Bytes an entry, and server CPU an entry, measured as for the two corpora. de and ru \
        are the word 1..5-grams of Debian's fortunes in those languages, with case and punctuation \
        kept. ja is the character 1..5-grams of the Japanese Debian Reference.";
    Ok(page("Other languages", method, &[&sizes, &speeds]))
}
