//! Finds the words and phrases in a table of counts, in bounded memory.
//!
//! A gram is probably a word if its parts stick together, which its pointwise mutual information
//! (PMI) measures, and if it is used freely, which the entropy of its neighbours measures.
//!
//! In byte order a gram comes after its leading parts, and just before the grams that add a token
//! on its right. One pass therefore gives half of what the tests need. With every gram's tokens
//! reversed and sorted again, the same pass gives the other half: the trailing parts, and the
//! neighbours on the left.

mod lineage;
mod spelling;

use ngram_store::limits::{MAX_GRAM_BYTES, MAX_ORDER};
use ngram_store::{Tokens, Value, ValueKind};

use self::lineage::{Finished, Lineage};
use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Result, Watch};

/// How many entries pass between two reports of progress.
const PROGRESS_STEP: u64 = 8192;

/// What a gram must reach to be reported.
#[derive(Debug, Clone, clap::Args)]
pub struct Criteria {
    /// Only grams seen at least N times
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(i64).range(0..))]
    pub min_count: i64,
    /// The least pointwise mutual information of a gram's weakest split, in bits
    #[arg(long, value_name = "X", default_value_t = 4.0)]
    #[arg(allow_negative_numbers = true, value_parser = finite)]
    pub min_pmi: f64,
    /// The least entropy of the tokens on each side of a gram, in bits
    #[arg(long, value_name = "X", default_value_t = 1.5, value_parser = finite)]
    pub min_entropy: f64,
    /// Also report grams with punctuation or symbols
    #[arg(long)]
    pub punctuation: bool,
}

/// Reads a flag's value as a number that is neither infinite nor NaN.
pub fn finite(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or("it must be a finite number, such as 0.5")
}

/// What the tests need to know of the table as a whole.
#[derive(Debug, Clone, Copy)]
pub struct Corpus {
    pub tokens: Tokens,
    /// Grams of this order only serve as the neighbours of shorter ones.
    pub highest_order: usize,
    /// The sum of the unigrams' counts.
    pub total: f64,
}

/// A gram that passed. Its figures are in bits, rounded to six places.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Word<'a> {
    pub gram: &'a [u8],
    pub count: i64,
    pub pmi: f64,
    pub left_entropy: f64,
    pub right_entropy: f64,
}

/// The first pass, which takes the table's entries.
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
    corpus: Corpus,
    criteria: Criteria,
}

impl Search {
    pub fn new(mut corpus: Corpus, criteria: Criteria, sort: &SortArgs) -> Self {
        corpus.highest_order = corpus.highest_order.min(MAX_ORDER);
        // Three sorts are open during the second pass, and this one is much the largest.
        let share = |parts: usize| SortArgs {
            memory: sort.memory / parts,
        };
        Self {
            lineage: Lineage::new(corpus.tokens),
            backwards: Sorter::new(ValueKind::Int, &share(2)),
            candidates: Candidates {
                sorter: Sorter::new(ValueKind::Bytes, &share(4)),
                corpus,
                criteria,
            },
            reversed: Vec::new(),
            memory: share(4).memory,
        }
    }

    /// Takes an entry. Those that start with the same token must come in byte order, as they do
    /// from a table or from one shard after another.
    pub fn push(&mut self, gram: &[u8], count: i64) -> Result<()> {
        let tokens = self.candidates.corpus.tokens;
        let order = tokens.order(gram);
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
        count >= self.criteria.min_count && (1..self.corpus.highest_order).contains(&order)
    }

    fn consider(&mut self, finished: &Finished<()>) -> Result<()> {
        let (tokens, gram) = (self.corpus.tokens, finished.gram);
        if finished.leading_counts.is_empty()
            || finished.entropy < self.criteria.min_entropy
            || (!self.criteria.punctuation && spelling::has_punctuation(tokens, gram))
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
        let tokens = candidates.corpus.tokens;
        let gram = spelling::listed_gram(tokens, line);
        if gram.len() <= MAX_GRAM_BYTES && spelling::reverse(tokens, &gram, reversed) {
            // Of two values under one key the sorter keeps the later, which is this one.
            candidates.sorter.push(reversed, Value::Bytes(b""))?;
        }
        Ok(())
    }

    /// The second pass. Its progress is in entries.
    pub fn rank(self, watch: Watch) -> Result<Words> {
        let Search {
            backwards,
            candidates,
            memory,
            ..
        } = self.0;
        let (corpus, criteria) = (candidates.corpus, candidates.criteria);
        let mut candidates = Lookup::new(candidates.sorter.finish()?)?;
        let mut backwards = backwards.finish()?;
        let mut ranked = Sorter::new(ValueKind::Bytes, &SortArgs { memory });
        let mut judge = |finished: Finished<Vec<f64>>| match passes(&finished, corpus, &criteria) {
            Some(figures) => {
                let key = ranking_key(corpus.tokens, &finished);
                ranked.push(&key, Value::Bytes(&pack(&figures)))
            }
            None => Ok(()),
        };
        let mut lineage = Lineage::new(corpus.tokens);
        let (mut seen, mut known) = (0u64, 0);
        while let Some(entry) = backwards.next_entry()? {
            let Value::Int(count) = entry.value else {
                unreachable!("counts are integers")
            };
            let mut first_half = None;
            if count >= criteria.min_count {
                let found = candidates.find(entry.gram)?;
                known += u64::from(found.as_ref().is_some_and(Vec::is_empty));
                first_half = Some(found.unwrap_or_default());
            }
            lineage.advance(entry.gram, &mut judge)?;
            let order = corpus.tokens.order(entry.gram);
            lineage.add(entry.gram, order, count, first_half);
            seen += 1;
            if seen % PROGRESS_STEP == 0 {
                watch.check()?;
                (watch.progress)(PROGRESS_STEP);
            }
        }
        lineage.advance(b"", &mut judge)?;
        let sorted = ranked.finish()?;
        Ok(Words { sorted, known })
    }
}

/// The PMI and the left and right entropies of a reversed gram, if they are high enough.
fn passes(reversed: &Finished<Vec<f64>>, corpus: Corpus, criteria: &Criteria) -> Option<[f64; 3]> {
    let (&right_entropy, leading_counts) = reversed.note.split_first()?;
    // The leading parts of the reversed gram are the trailing parts of the gram.
    let splits = leading_counts
        .iter()
        .zip(reversed.leading_counts.iter().rev());
    let weakest = splits.map(|(left, right)| left * right).fold(0.0, f64::max);
    let pmi = rounded((reversed.count as f64 * corpus.total / weakest).log2());
    let is_word = pmi >= criteria.min_pmi && reversed.entropy >= criteria.min_entropy;
    is_word.then_some([pmi, reversed.entropy, right_entropy])
}

/// A key that sorts by falling count, and then by the gram as it is written.
fn ranking_key(tokens: Tokens, reversed: &Finished<Vec<f64>>) -> Vec<u8> {
    let mut gram = Vec::new();
    spelling::reverse(tokens, reversed.gram, &mut gram);
    [&(!reversed.count).to_be_bytes()[..], &gram].concat()
}

/// Finds ascending grams among the sorted candidates.
struct Lookup {
    sorted: Sorted,
    /// The first candidate that has not been passed.
    ahead: Option<(Vec<u8>, Vec<f64>)>,
}

impl Lookup {
    fn new(sorted: Sorted) -> Result<Self> {
        let ahead = None;
        let mut lookup = Self { sorted, ahead };
        lookup.step()?;
        Ok(lookup)
    }

    fn find(&mut self, gram: &[u8]) -> Result<Option<Vec<f64>>> {
        while (self.ahead.as_ref()).is_some_and(|(next, _)| next[..] <= *gram) {
            if let Some((_, figures)) = self.step()?.filter(|(next, _)| next == gram) {
                return Ok(Some(figures));
            }
        }
        Ok(None)
    }

    /// Moves on, and returns the candidate that was ahead.
    fn step(&mut self) -> Result<Option<(Vec<u8>, Vec<f64>)>> {
        let next = (self.sorted.next_entry()?).map(|e| (e.gram.to_vec(), unpack(e.value)));
        Ok(std::mem::replace(&mut self.ahead, next))
    }
}

/// The words found, most frequent first, with ties in byte order.
pub struct Words {
    sorted: Sorted,
    /// How many of the excluded grams are frequent in the table.
    pub known: u64,
}

impl Words {
    pub fn next_word(&mut self) -> Result<Option<Word<'_>>> {
        Ok(self.sorted.next_entry()?.map(|entry| {
            let (count, gram) = (entry.gram.split_first_chunk()).expect("keys start with a count");
            let figures = unpack(entry.value);
            Word {
                gram,
                count: !i64::from_be_bytes(*count),
                pmi: figures[0],
                left_entropy: figures[1],
                right_entropy: figures[2],
            }
        }))
    }
}

/// Rounding keeps a figure that is exactly on its threshold from falling below it by the error of
/// a logarithm. Adding 0 turns -0 into 0.
fn rounded(bits: f64) -> f64 {
    (bits * 1e6).round() / 1e6 + 0.0
}

fn pack(figures: &[f64]) -> Vec<u8> {
    figures.iter().flat_map(|f| f.to_le_bytes()).collect()
}

fn unpack(value: Value) -> Vec<f64> {
    let Value::Bytes(bytes) = value else {
        unreachable!("figures are sorted as bytes")
    };
    let (figures, _) = bytes.as_chunks();
    figures.iter().copied().map(f64::from_le_bytes).collect()
}
