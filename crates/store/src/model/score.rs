//! The probability of each token of some sentences.

use super::{Blend, Mixture, Part, log10};
use crate::language::{Scores, Texts, TokenScore};
use crate::limits::MAX_MODEL_ORDER;
use crate::statistics::Statistics;

impl Mixture<'_> {
    /// The log10 probability of every token of some texts. Its order is the highest in any model.
    pub fn score<'t>(&self, texts: &'t Texts) -> Scores<'t> {
        let mut blends = vec![(Blend::default(), 0); texts.len()];
        for part in &self.parts {
            let end_marker = part.table.schema().tokens.map(|tokens| tokens.end_marker());
            part.each_probability(texts, |index, probability, matched| {
                let (blend, order) = &mut blends[index];
                // Even a model that has learnt nothing has a share for the end marker.
                let is_known = matched > 0 || Some(texts.gram(index, 1)) == end_marker;
                blend.add(part.weight, probability, is_known);
                *order = matched.max(*order);
            });
        }
        let score = |(index, (blend, order)): (usize, (Blend, usize))| TokenScore {
            token: texts.gram(index, 1),
            log10: log10(blend.probability()),
            order,
        };
        Scores::new(texts, blends.into_iter().enumerate().map(score).collect())
    }
}

impl Part<'_> {
    /// Hands over each token's index and probability, and the order of the longest known gram that
    /// ends with it.
    #[inline]
    fn each_probability(&self, texts: &Texts, mut each: impl FnMut(usize, f64, usize)) {
        let smoothing = &self.smoothing;
        let mut records = self.table.text_records(texts, self.order);

        // The grams that end at one token are the contexts of those that end at the next. So
        // `contexts[k]` is that of `k` tokens, and the table has the first `known` of them.
        let (mut contexts, mut known) = ([smoothing.unigrams; MAX_MODEL_ORDER + 1], 1);
        for last in 0..texts.len() {
            records.fetch_through(last);
            let orders = texts.longest_order(last, self.order).min(known);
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
            each(last, probability, matched);
        }
    }
}
