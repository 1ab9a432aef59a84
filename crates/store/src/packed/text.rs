//! Counting and scoring running text: `COUNT`, `GRAMS`, and `SCORE` by Stupid Backoff.

use std::borrow::Cow;

use super::PackedTable;
use super::record::Codec;
use super::tree::TextRecords;
use crate::language::{Backoff, Scores, TextGrams, TextSpans, Texts, count_of};
use crate::{Error, Result, Tokens, Value, ValueKind};

const ONE: Value = Value::Int(1);

impl PackedTable {
    /// The table's tokens, if it has counts too, as the command `what` needs.
    pub fn tokens_of_counts(&self, what: &'static str) -> Result<Tokens> {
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

    /// The Stupid Backoff score of every token of the texts.
    pub fn score<'t>(&self, texts: &'t Texts, backoff: &Backoff, now: u64) -> Result<Scores<'t>> {
        let (tokens, schema, codec) = (
            self.tokens_of_counts("SCORE")?,
            self.schema(),
            self.tree.codec(),
        );
        if schema.ids.is_some() {
            return backoff
                .score_entries(schema, texts, |grams, each| self.get_many(grams, now, each));
        }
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
