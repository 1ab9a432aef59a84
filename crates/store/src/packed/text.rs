//! Counting and scoring running text: `COUNT`, `UNCOUNT`, `GRAMS`, and `SCORE` by Stupid Backoff.

use std::borrow::Cow;

use super::record::Codec;
use super::tree::TextRecords;
use super::{PackedTable, Revision, Term};
use crate::language::{Backoff, Scores, TextGrams, TextSpans, Texts, count_of};
use crate::{Error, Result, Tokens, Value, ValueKind};

const ONE: Value = Value::Int(1);

impl PackedTable {
    /// The table's tokens, if it has counts too, as the command `what` needs.
    pub fn tokens_of_counts(&self, what: &'static str) -> Result<Tokens> {
        self.schema().check_not_frozen()?;
        match self.schema().values {
            ValueKind::Int => self.need_tokens(),
            _ => Err(Error::NeedsCounts(what)),
        }
    }

    /// Adds 1 to each gram, or under `IDS` to its id. A model learns them.
    pub fn count(&mut self, grams: &TextGrams) -> Result<()> {
        let (tokens, schema) = (self.tokens_of_counts("COUNT")?, self.schema());
        if schema.model.is_some() {
            return self.learn_grams(grams);
        }
        if schema.ids.is_some() {
            let ids: Vec<Cow<[u8]>> = grams.iter().map(|gram| schema.stored(gram)).collect();
            let pairs: Vec<_> = ids.iter().map(|id| (&**id, ONE)).collect();
            return self.increment_many(&pairs).map(drop);
        }
        if !self.has_room_for(grams.len() as f64) {
            self.check_sums(grams.iter().map(|gram| (gram, ONE)))?;
        }
        (self.tree).edit(|editor| editor.count_text(&grams.texts, tokens, grams.order));
        Ok(())
    }

    /// The reverse of [`Self::count`]. An entry whose count comes to 0 is removed.
    pub fn uncount(&mut self, grams: &TextGrams) -> Result<()> {
        let (_, schema) = (self.tokens_of_counts("UNCOUNT")?, self.schema());
        if schema.model.is_some() {
            return self.forget_grams(grams);
        }
        let mut stored: Vec<Cow<[u8]>> = grams.iter().map(|gram| schema.stored(gram)).collect();
        stored.sort_unstable();
        let (grams, times): (Vec<&[u8]>, Vec<i64>) = (stored
            .chunk_by(|a, b| a == b)
            .map(|same| (&*same[0], same.len() as i64)))
        .unzip();
        let mut left = self.terms(&grams);
        for (term, times) in left.iter_mut().zip(times) {
            let count = count_of(term.map(|term| term.value));
            let rest = count
                .checked_sub(times)
                .filter(|&rest| rest >= 0)
                .ok_or(Error::NotCounted)?;
            *term = term.filter(|_| rest > 0).map(|term| Term {
                value: Value::Int(rest),
                ..term
            });
        }
        self.revise(
            grams.len(),
            |index| grams[index],
            |index, _| left[index].map_or(Revision::Remove, Revision::Put),
        );
        Ok(())
    }

    /// Hands over a text's index, and the length and the count of a live entry that it starts with, in
    /// no order. Only lengths that are `wanted` of that text count, and a character must end at those.
    #[inline]
    pub(crate) fn for_each_prefix(
        &self,
        texts: &[&[u8]],
        now: u64,
        wanted: impl Fn(usize, usize) -> bool,
        mut each: impl FnMut(usize, usize, i64),
    ) {
        let codec = self.tree.codec();
        self.tree
            .for_each_prefix(texts, wanted, |index, len, record| {
                if record.is_live(now) {
                    each(index, len, count_of(codec.number(record.value)));
                }
            });
    }

    /// A reader that gives, for each token in turn, the values of the grams that start there. The
    /// table must store grams, and not their ids.
    pub fn span_reader<'a>(&'a self, spans: &'a TextSpans, now: u64) -> Result<SpanReader<'a>> {
        let tokens = self.need_tokens()?;
        Ok(SpanReader {
            records: TextRecords::new(&self.tree, &spans.texts, tokens, spans.order, now),
            spans,
            codec: self.tree.codec(),
        })
    }

    /// The Stupid Backoff score of every token of the texts. The table must store grams, and not their ids.
    pub(crate) fn score<'t>(
        &self,
        texts: &'t Texts,
        backoff: &Backoff,
        now: u64,
    ) -> Result<Scores<'t>> {
        let (tokens, codec) = (self.tokens_of_counts("SCORE")?, self.tree.codec());
        let mut records = TextRecords::new(&self.tree, texts, tokens, backoff.order(), now);
        backoff.score_by_position(texts, |lasts, order| {
            records.fetch(lasts.iter().map(|last| (last + 1 - order, order)));
            let values = lasts.iter().map(|&last| records.record(last, order));
            Ok(values
                .map(|value| count_of(value.map(|value| codec.value(value))))
                .collect())
        })
    }
}

/// See [`PackedTable::span_reader`].
pub struct SpanReader<'a> {
    records: TextRecords<'a>,
    spans: &'a TextSpans,
    codec: Codec,
}

impl<'a> SpanReader<'a> {
    /// The values of [`TextSpans::grams_from`].
    #[inline]
    pub fn values_from(
        &mut self,
        first: usize,
    ) -> impl ExactSizeIterator<Item = Option<Value<'a>>> {
        self.records.fetch_through(first);
        (1..self.spans.grams_from(first).len() + 1).map(move |order| {
            let value = self.records.record(first + order - 1, order);
            value.map(|value| self.codec.value(value))
        })
    }
}
