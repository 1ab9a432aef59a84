//! The language commands on a packed table: `COUNT`, `NEXT`, `SCORE` and `PRUNE`.

use std::borrow::Cow;

use super::{PackedTable, is_live};
use crate::language::{Backoff, ScoreOptions, Scores, TextGrams, Texts, context_gram, rank};
use crate::{Entry, Error, Result, Tokens, Value, ValueKind};

/// How many entries one slice of a pruning visits: about a millisecond's work.
const PRUNE_SLICE: usize = 4096;

/// The grams that a slice of a pruning removed, and the gram that the next one starts from.
pub type Pruned = (Vec<Vec<u8>>, Option<Vec<u8>>);

impl PackedTable {
    /// The table's tokens, if it is one that the language commands work on.
    pub fn tokens(&self) -> Result<Tokens> {
        let has_counts = self.schema.values == ValueKind::Int;
        (self.schema.tokens.filter(|_| has_counts)).ok_or(Error::NeedsTokens)
    }

    /// Adds 1 to each gram, or under `IDS` to its id.
    pub fn count(&mut self, grams: &TextGrams) -> Result<()> {
        self.tokens()?;
        let stored: Vec<Cow<[u8]>> = grams.iter().map(|gram| self.schema.stored(gram)).collect();
        self.increment_each(stored.len(), |index| (&stored[index], Value::Int(1)))?;
        Ok(())
    }

    /// The `top` most frequent tokens (all, for 0) that follow `context` and start with `partial`.
    pub fn next(
        &self,
        context: &[u8],
        partial: &[u8],
        top: usize,
        now: u64,
    ) -> Result<Vec<(Vec<u8>, i64)>> {
        let tokens = self.tokens()?;
        self.need_exact_grams("NEXT")?;
        let mut prefix = context_gram(tokens, context)?;
        if !prefix.is_empty() {
            prefix.extend(tokens.joiner());
        }
        let token_start = prefix.len();
        prefix.extend(partial);

        let (mut best, mut to_beat) = (Vec::new(), None);
        let mut cursor = self.tree.cursor(prefix.clone());
        while let Some(entry) = cursor.next().filter(|e| e.gram.starts_with(&prefix)) {
            let token = tokens.first(&entry.gram[token_start..]);
            let token_end = token_start + token.len();
            if token.len() < partial.len() {
                break;
            } else if token_end < entry.gram.len() {
                cursor.skip_sharing(token_end + tokens.joiner().len());
            } else if !token.is_empty() && is_live(&entry, now) && Some(count(&entry)) > to_beat {
                best.push((token.to_vec(), count(&entry)));
                // Tokens come in byte order, so a later one must beat the last kept, not tie it.
                if top > 0 && best.len() / 2 >= top {
                    rank(&mut best, top);
                    to_beat = best.last().map(|&(_, count)| count);
                }
            }
        }
        rank(&mut best, top);
        Ok(best)
    }

    /// The Stupid Backoff score of every token of the texts.
    pub fn score<'t>(
        &self,
        texts: &'t Texts,
        options: &ScoreOptions,
        now: u64,
    ) -> Result<Scores<'t>> {
        self.tokens()?;
        if options.order.is_none() || options.total.is_none() {
            self.need_exact_grams("SCORE without ORDER and TOTAL")?;
        }
        Backoff::new(options, &self.orders())?.score(texts, |grams| {
            let mut counts = Vec::with_capacity(grams.len());
            let each = |entry: Option<Entry>| counts.push(entry.as_ref().map_or(0, count));
            if self.schema.ids.is_none() {
                self.get_many(grams, now, each);
            } else {
                let ids: Vec<_> = grams.iter().map(|gram| self.schema.stored(gram)).collect();
                self.get_many(&ids.iter().map(|id| &**id).collect::<Vec<_>>(), now, each);
            }
            Ok(counts)
        })
    }

    /// Removes the live counts below `min`, of one order or of all, in one slice from `from` on.
    pub fn prune(
        &mut self,
        from: &[u8],
        min: i64,
        order: Option<usize>,
        now: u64,
    ) -> Result<Pruned> {
        let tokens = self.tokens()?;
        if order.is_some() {
            self.need_exact_grams("PRUNE with ORDER")?;
        }
        let mut rare = Vec::new();
        let resume = self.scan(from, b"", PRUNE_SLICE, now, |entry| {
            if count(&entry) < min && order.is_none_or(|order| tokens.order(entry.gram) == order) {
                rare.push(entry.gram.to_vec());
            }
        });
        self.remove_all(&rare);
        Ok((rare, resume))
    }

    fn need_exact_grams(&self, what: &'static str) -> Result<()> {
        match self.schema.ids {
            None => Ok(()),
            Some(_) => Err(Error::NeedsExactGrams(what)),
        }
    }
}

fn count(entry: &Entry) -> i64 {
    match entry.value {
        Value::Int(count) => count,
        _ => 0,
    }
}
