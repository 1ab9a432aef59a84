//! The second pass, over the reversed grams: it judges the candidates, and ranks those that pass.

use ngram_store::{Tokens, Value, ValueKind};

use super::lineage::{Finished, Lineage};
use super::{Background, Criteria, pack, rounded, spelling, unpack};
use crate::sort::{SortArgs, Sorted, Sorter};
use crate::{Result, Watch};

/// How many entries pass between two reports of progress.
const PROGRESS_STEP: u64 = 8192;

/// A gram that passed. Its figures are in bits, rounded to six places.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Word<'a> {
    pub gram: &'a [u8],
    pub count: i64,
    pub pmi: f64,
    pub left_entropy: f64,
    pub right_entropy: f64,
}

/// `backwards` has the reversed grams with their counts, and `candidates` has what the first pass
/// learnt of some of them. The ranking may hold `memory` MiB.
pub fn find(
    mut backwards: Sorted,
    candidates: Sorted,
    background: Background,
    criteria: &Criteria,
    memory: usize,
    watch: Watch,
) -> Result<Words> {
    let mut candidates = Lookup::new(candidates)?;
    let mut ranked = Sorter::new(ValueKind::Bytes, &SortArgs { memory });
    let mut judge = |finished: Finished<Vec<f64>>| match passes(&finished, background, criteria) {
        Some(figures) => {
            let key = ranking_key(background.tokens, &finished);
            ranked.push(&key, Value::Bytes(&pack(&figures)))
        }
        None => Ok(()),
    };
    let mut lineage = Lineage::new(background.tokens);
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
        let order = background.tokens.order(entry.gram);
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

/// The PMI and the left and right entropies of a reversed gram, if they are high enough.
fn passes(
    reversed: &Finished<Vec<f64>>,
    background: Background,
    criteria: &Criteria,
) -> Option<[f64; 3]> {
    let (&right_entropy, leading_counts) = reversed.note.split_first()?;
    // The leading parts of the reversed gram are the trailing parts of the gram.
    let splits = leading_counts
        .iter()
        .zip(reversed.leading_counts.iter().rev());
    let weakest = splits.map(|(left, right)| left * right).fold(0.0, f64::max);
    let pmi = rounded((reversed.count as f64 * background.total / weakest).log2());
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
