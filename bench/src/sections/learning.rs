//! COUNT against the baseline. It adds to the shared tables, so it runs after all that read them.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::scoring::{ROUND_SENTENCES, SENTENCES_A_CALL};
use crate::corpus::Language;
use crate::measure::{SHORT_ROUNDS, in_turns, nanoseconds_per};
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, grouped, page};
use crate::requests::{Reply, Requests};
use crate::sentences::Sentences;
use crate::setup::Setup;
use crate::store::{Store, TABLE};
use crate::subject::Subject;

const ORDER: usize = 5;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table =
        Table::of_targets(&["corpus", "into", "COUNT, a token", "the baseline", "gain"]);
    for subject in subjects {
        let language = subject.corpus.language;
        let text = subject.corpus.text(setup)?;
        let sentences = Sentences::of(&text, language);
        let (empty, empty_baseline) =
            setup.both_builds(|setup| Store::with_tokens(setup, language.tokens))?;
        let empty: Vec<&Store> = [&empty].into_iter().chain(&empty_baseline).collect();
        for (label, stores) in [
            ("an empty table", empty),
            ("the corpus's table", subject.both_builds()?),
        ] {
            let mut rng = Rng::with_seed(1);
            let draw = || {
                let (texts, tokens) = sentences.draw(ROUND_SENTENCES, &mut rng);
                Ok((counts(language, &texts), tokens))
            };
            let costs = in_turns(SHORT_ROUNDS, &stores, draw, |store, (requests, tokens)| {
                Ok(nanoseconds_per(*tokens, store.server.replay(requests)?))
            })?;
            if let [ours, baseline] = stores[..] {
                ours.check_len(baseline.len()?)?;
                let [ours, theirs] = [ours, baseline].map(|store| store.table_info::<u64>("total"));
                ensure!(ours? == theirs?, "the total differs from the baseline's");
            }
            table.gain(
                &[&language.name, &label],
                figure(costs[0], " ns"),
                costs.get(1).copied(),
                Some(AtLeast(1.0)),
            );
        }
    }
    let method = format!(
        "Server CPU to count the 1..{ORDER}-grams of the sentences that SCORE is measured on, \
         {SENTENCES_A_CALL} a call: the median of {SHORT_ROUNDS} rounds of {}. Both builds must end \
         with the same entries and total.",
        grouped(ROUND_SENTENCES)
    );
    Ok(page("Counting in the server", &method, &[&table]))
}

fn counts(language: &Language, texts: &[String]) -> Requests {
    let mut requests = Requests::default();
    for call in texts.chunks(SENTENCES_A_CALL) {
        requests.command(&["NGRAM.COUNT", TABLE, &ORDER.to_string()], call.len());
        let mut grams = 0;
        for text in call {
            requests.bytes(text.as_bytes());
            let tokens = language.split(text).len();
            grams += (0..ORDER)
                .map(|shorter| tokens.saturating_sub(shorter))
                .sum::<usize>();
        }
        requests.expect(Reply::Integer(grams as i64));
    }
    requests
}
