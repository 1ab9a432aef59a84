//! The probability of each token of some sentences.

use super::{Blend, Estimate, Kind, Mixture, Part, Smoothing, log10};
use crate::frozen::{UNITS, Weights};
use crate::language::{Scores, Texts};
use crate::limits::MAX_MODEL_ORDER;
use crate::statistics::Statistics;

impl Mixture<'_> {
    /// The log10 probability of every token of some texts. Its order is the highest in any model.
    pub fn score<'t>(&self, texts: &'t Texts) -> Scores<'t> {
        Scores::of_tokens(texts, self.score_tokens(texts))
    }

    /// The same, as that log10 and that order for each token, start markers included.
    pub fn score_tokens(&self, texts: &Texts) -> Vec<(f64, usize)> {
        if let [part] = &self.parts[..] {
            let mut scores = Vec::with_capacity(texts.len());
            part.each_estimate(texts, |_, estimate, order| {
                scores.push((estimate.log10(), order))
            });
            return scores;
        }
        let mut blends = vec![(Blend::default(), 0); texts.len()];
        for part in &self.parts {
            part.each_estimate(texts, |index, estimate, matched| {
                let (blend, order) = &mut blends[index];
                let is_known = part.knows(texts.gram(index, 1), matched);
                blend.add(part.weight, estimate.probability(), is_known);
                *order = matched.max(*order);
            });
        }
        Vec::from_iter(
            blends
                .into_iter()
                .map(|(blend, order)| (log10(blend.probability()), order)),
        )
    }
}

impl Part<'_> {
    /// Hands over each token's index and estimate, and the order of the longest known gram that ends
    /// with it, which is 0 for an unknown token.
    #[inline]
    fn each_estimate(&self, texts: &Texts, each: impl FnMut(usize, Estimate, usize)) {
        match self.kind {
            Kind::Live(ref smoothing) => self.interpolate(texts, smoothing, each),
            Kind::Frozen {
                unknown,
                has_unknown_in_grams,
            } => {
                let replaced = has_unknown_in_grams.then(|| self.with_unknown_token(texts));
                self.back_off(replaced.as_ref().unwrap_or(texts), unknown, each);
            }
        }
    }

    /// The texts with the unknown token in place of each that the model lacks.
    fn with_unknown_token(&self, texts: &Texts) -> Texts {
        let mut tokens = Vec::from_iter((0..texts.len()).map(|index| texts.gram(index, 1)));
        self.replace_unknown(&mut tokens);
        texts.respelled(self.tokens, &tokens)
    }

    /// Puts the unknown token in place of each of these that a frozen model lacks.
    pub(crate) fn replace_unknown(&self, tokens: &mut [&[u8]]) {
        let mut are_known = Vec::with_capacity(tokens.len());
        (self.table).get_records(tokens, |record| are_known.push(record.is_some()));
        for (token, _) in tokens
            .iter_mut()
            .zip(are_known)
            .filter(|(_, is_known)| !is_known)
        {
            *token = self.tokens.unknown();
        }
    }

    /// A token has the probability of the longest gram that ends with it, times the backoff of each
    /// longer context. Pruning may have taken any shorter gram away, except the gram's context.
    #[inline]
    fn back_off(
        &self,
        texts: &Texts,
        unknown: Weights,
        mut each: impl FnMut(usize, Estimate, usize),
    ) {
        let mut records = self.table.text_records(texts, self.order);
        // At each order, the backoff of the gram of that many tokens that ended at the token before.
        let mut backoffs = [0; MAX_MODEL_ORDER + 1];
        for last in 0..texts.len() {
            records.fetch_through(last);
            let unigram = records.record(last, 1).map_or(unknown, Weights::of);
            let (mut units, mut matched) = (i64::from(unigram.probability), 1);
            let mut of_context = std::mem::replace(&mut backoffs[1], unigram.backoff);
            let orders = 2..=texts.longest_order(last, self.order);
            for (order, backoff) in orders.zip(&mut backoffs[2..]) {
                let gram = records.record(last, order).map(Weights::of);
                (units, matched) = match gram {
                    Some(gram) => (gram.probability.into(), order),
                    None => (units + i64::from(of_context), matched),
                };
                of_context = std::mem::replace(backoff, gram.map_or(0, |gram| gram.backoff));
            }
            let is_known =
                records.record(last, 1).is_some() && self.knows(texts.gram(last, 1), matched);
            each(
                last,
                Estimate::Log10(units as f64 / UNITS),
                matched * usize::from(is_known),
            );
        }
    }

    #[inline]
    fn interpolate(
        &self,
        texts: &Texts,
        smoothing: &Smoothing,
        mut each: impl FnMut(usize, Estimate, usize),
    ) {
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
            each(last, Estimate::Probability(probability), matched);
        }
    }
}
