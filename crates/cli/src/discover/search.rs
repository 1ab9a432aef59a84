//! The first pass, over the table as it is: it shortlists the grams whose right side is free.

use ngram_store::limits::{MAX_GRAM_BYTES, MAX_ORDER};
use ngram_store::{Value, ValueKind};

use super::lineage::{Finished, Lineage};
use super::words::{self, Words};
use super::{Background, Criteria, pack, spelling};
use crate::sort::{SortArgs, Sorter};
use crate::{Result, Watch};

/// Takes the table's entries.
pub struct Search {
    lineage: Lineage<()>,
    /// The reversed grams that the second pass needs, with their counts.
    backwards: Sorter,
    candidates: Candidates,
    reversed: Vec<u8>,
    memory: usize,
}

/// The grams that the first pass could not rule out, reversed. A value is the right entropy and
/// then the counts of the leading parts, as doubles. An empty value marks an excluded gram.
struct Candidates {
    sorter: Sorter,
    background: Background,
    criteria: Criteria,
}

impl Search {
    pub fn new(mut background: Background, criteria: Criteria, sort: &SortArgs) -> Self {
        background.highest_order = background.highest_order.min(MAX_ORDER);
        // Three sorts are open during the second pass, and this one is much the largest.
        let share = |parts: usize| SortArgs {
            memory: sort.memory / parts,
        };
        Self {
            lineage: Lineage::new(background.tokens),
            backwards: Sorter::new(ValueKind::Int, &share(2)),
            candidates: Candidates {
                sorter: Sorter::new(ValueKind::Bytes, &share(4)),
                background,
                criteria,
            },
            reversed: Vec::new(),
            memory: share(4).memory,
        }
    }

    /// Takes an entry. Those that start with the same token must come in byte order, as they do
    /// from a table or from one shard after another.
    pub fn push(&mut self, gram: &[u8], count: i64) -> Result<()> {
        let tokens = self.candidates.background.tokens;
        let order = tokens.order(gram);
        // A marker is no neighbour, so that a table gives the same words with markers as without.
        if spelling::has_marker(tokens, gram) {
            if order == 1 {
                self.candidates.background.total -= count as f64;
            }
            return Ok(());
        }
        let is_frequent = self.candidates.is_frequent(order, count);
        // No unigram is a candidate, so a bigram is nobody's neighbour.
        let is_needed = count > 0 && (is_frequent || order > 2);
        if !is_needed || !spelling::reverse(tokens, gram, &mut self.reversed) {
            return Ok(());
        }
        self.backwards.push(&self.reversed, Value::Int(count))?;
        (self.lineage).advance(gram, |finished| self.candidates.consider(&finished))?;
        (self.lineage).add(gram, order, count, is_frequent.then_some(()));
        Ok(())
    }

    /// Ends the first pass.
    pub fn finish(mut self) -> Result<Shortlist> {
        (self.lineage).advance(b"", |finished| self.candidates.consider(&finished))?;
        Ok(Shortlist(self))
    }
}

impl Candidates {
    /// Whether a gram can be a word or a part of one. A part is at least as frequent as the whole.
    fn is_frequent(&self, order: usize, count: i64) -> bool {
        count >= self.criteria.min_count && (1..self.background.highest_order).contains(&order)
    }

    fn consider(&mut self, finished: &Finished<()>) -> Result<()> {
        let (tokens, gram) = (self.background.tokens, finished.gram);
        if finished.leading_counts.is_empty()
            || finished.entropy < self.criteria.min_entropy
            || (!self.criteria.punctuation && spelling::has_punctuation(tokens, gram))
            || (!self.criteria.numbers && spelling::has_number(tokens, gram))
        {
            return Ok(());
        }
        let mut reversed = Vec::new();
        spelling::reverse(tokens, gram, &mut reversed);
        let figures = pack(&[&[finished.entropy], finished.leading_counts].concat());
        self.sorter.push(&reversed, Value::Bytes(&figures))
    }
}

/// The candidates between the two passes.
pub struct Shortlist(Search);

impl Shortlist {
    /// Rules out the gram at the start of a line of a word list. The gram ends at a tab or, under
    /// `CHARS`, at any whitespace, so that the line may go on with a count or a tag.
    pub fn exclude(&mut self, line: &[u8]) -> Result<()> {
        let Search {
            candidates,
            reversed,
            ..
        } = &mut self.0;
        let tokens = candidates.background.tokens;
        let gram = spelling::listed_gram(tokens, line);
        if gram.len() <= MAX_GRAM_BYTES && spelling::reverse(tokens, &gram, reversed) {
            // Of two values under one key the sorter keeps the later, which is this one.
            candidates.sorter.push(reversed, Value::Bytes(b""))?;
        }
        Ok(())
    }

    /// The second pass. Its progress is in entries.
    pub fn rank(self, watch: Watch) -> Result<Words> {
        let Candidates {
            sorter,
            background,
            criteria,
        } = self.0.candidates;
        let (backwards, candidates) = (self.0.backwards.finish()?, sorter.finish()?);
        words::find(
            backwards,
            candidates,
            background,
            &criteria,
            self.0.memory,
            watch,
        )
    }
}
