//! The probability of each token of some sentences.

use super::{Model, Smoothing, log10};
use crate::language::{Scores, Texts, TokenScore};
use crate::limits::MAX_MODEL_ORDER;
use crate::statistics::Statistics;
use crate::{PackedTable, Result};

impl PackedTable {
    /// A model's log10 probability of every token of some texts.
    pub fn score_sentences<'t>(&self, texts: &'t Texts) -> Result<Scores<'t>> {
        let model = Model::of(self.schema())?;
        let smoothing = Smoothing::new(&self.model_totals());
        let mut records = self.text_records(texts, model.order);

        // The grams that end at one token are the contexts of those that end at the next. So
        // `contexts[k]` is that of `k` tokens, and the table has the first `known` of them.
        let (mut contexts, mut known) = ([smoothing.unigrams; MAX_MODEL_ORDER + 1], 1);
        let score = |last| {
            records.fetch_through(last);
            let orders = texts.longest_order(last, model.order).min(known);
            let (mut context, mut probability, mut matched) = (contexts[0], smoothing.uniform, 0);
            known = 1;
            for (order, longer_context) in (1..=orders).zip(&mut contexts[1..]) {
                let gram = records.record(last, order).map(Statistics::of);
                let adjusted = gram.map_or(0, |gram| gram.adjusted);
                probability = smoothing.probability(order, &context, adjusted, probability);
                context = *longer_context;
                if let Some(gram) = gram.filter(|_| known == order) {
                    *longer_context = gram.continuations;
                    (known, matched) = (order + 1, order);
                }
            }
            TokenScore {
                token: texts.gram(last, 1),
                log10: log10(probability),
                order: matched,
            }
        };
        let tokens = (0..texts.len()).map(score).collect();
        Ok(Scores::new(texts, tokens))
    }
}
