//! What a pass over grams in byte order learns of each one: the counts of its leading parts, and
//! the entropy of the tokens that follow it.
//!
//! ```text
//! 北      90   open
//! 北京    60   open: its leading part is 北
//! 北京人  20   a neighbour of 北京
//! 北京市  20   another
//! 北方    30   北京 is finished
//! ```
//!
//! That leaves 20 occurrences of 北京 with no recorded neighbour: they ended a line, or what followed
//! was rare and has been pruned. Nothing ties a gram to either, so each counts as a neighbour of its
//! own. The entropy is then that of 20, 20 and twenty 1s, which is 3.03 bits.

use ngram_store::Tokens;
use ngram_store::limits::MAX_ORDER;

use super::rounded;
use crate::Result;

/// The grams that later ones may still begin with. Each carries a `Note` of the caller's.
pub struct Lineage<Note> {
    tokens: Tokens,
    /// The longest open gram. The bytes of each of the others are a prefix of it.
    gram: Vec<u8>,
    open: Vec<Open<Note>>,
}

struct Open<Note> {
    len: usize,
    order: usize,
    count: i64,
    /// Over the counts `c` of its neighbours so far, the sums of `c` and of `c log2 c`.
    sum: f64,
    weighted_sum: f64,
    note: Note,
}

/// A gram whose neighbours have all passed.
pub struct Finished<'a, Note> {
    pub gram: &'a [u8],
    pub count: i64,
    pub entropy: f64,
    /// The counts of its first token, of its first two, and so on up to all but the last. A part
    /// that is missing or rarer than the gram, as in a pruned table, takes the gram's own count.
    pub leading_counts: &'a [f64],
    pub note: Note,
}

impl<Note> Lineage<Note> {
    pub fn new(tokens: Tokens) -> Self {
        Self {
            tokens,
            gram: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Finishes the open grams that `next` does not begin with. The empty gram finishes them all.
    #[inline]
    pub fn advance(
        &mut self,
        next: &[u8],
        mut each: impl FnMut(Finished<Note>) -> Result<()>,
    ) -> Result<()> {
        while let Some(done) = (self.open).pop_if(|open| !next.starts_with(&self.gram[..open.len]))
        {
            let gram = &self.gram[..done.len];
            let mut counts = [done.count as f64; MAX_ORDER];
            for part in (self.open.iter()).filter(|open| open.leads(self.tokens, gram)) {
                counts[part.order - 1] = part.count.max(done.count) as f64;
            }
            each(Finished {
                gram,
                count: done.count,
                entropy: done.entropy(),
                leading_counts: &counts[..done.order - 1],
                note: done.note,
            })?;
        }
        Ok(())
    }

    /// Counts the gram that was just advanced to as a neighbour. With a note, it also opens it.
    #[inline]
    pub fn add(&mut self, gram: &[u8], order: usize, count: i64, note: Option<Note>) {
        let is_parent =
            |open: &&mut Open<Note>| open.order + 1 == order && open.leads(self.tokens, gram);
        if let Some(parent) = self.open.iter_mut().rfind(is_parent) {
            parent.sum += count as f64;
            // Most counts are 1, whose logarithm is 0.
            if count > 1 {
                parent.weighted_sum += count as f64 * (count as f64).log2();
            }
        }
        if let Some(note) = note.filter(|_| order <= MAX_ORDER) {
            gram.clone_into(&mut self.gram);
            self.open.push(Open {
                len: gram.len(),
                order,
                count,
                sum: 0.0,
                weighted_sum: 0.0,
                note,
            });
        }
    }
}

impl<Note> Open<Note> {
    /// Whether this prefix of `gram` is whole tokens of it, as `the` is of `the cat` but not of
    /// `theme park`.
    fn leads(&self, tokens: Tokens, gram: &[u8]) -> bool {
        tokens == Tokens::Chars || gram.get(self.len) == Some(&b' ')
    }

    fn entropy(&self) -> f64 {
        // A neighbour that occurs once adds nothing to the weighted sum.
        let occurrences = self.sum.max(self.count as f64);
        rounded(occurrences.log2() - self.weighted_sum / occurrences)
    }
}
