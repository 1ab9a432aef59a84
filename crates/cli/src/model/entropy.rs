//! Keeping the grams that matter most (Stolcke 1998, "Entropy-based Pruning of Backoff Language
//! Models").
//!
//! A gram's *loss* is how far the model's relative entropy would rise without that gram alone. The
//! paper takes a context's probability from the model, whose lower orders Kneser-Ney has made unlike
//! the text (Chelba et al. 2010). Here it is the context's count.
//!
//! A gram that is kept keeps every shorter gram within it. Readers need its context, and KenLM's
//! probing table has little room for missing suffixes. So each gram takes the highest loss of any that
//! it is part of: first of those that start with it, and then of those that end with it. Each step is
//! one pass over a sort, and one threshold then picks the grams.

use ngram_store::frozen::Weights;
use ngram_store::limits::MAX_MODEL_ORDER;
use ngram_store::model::{Model, log10};
use ngram_store::{Value, ValueKind};

use super::estimate::Estimator;
use super::families::{Children, Families, Prefixes, reverse_into};
use super::frozen::push_weights;
use crate::sort::{SortArgs, Sorter};
use crate::{Error, Result, Watch};

/// How many times each gram is read back from a sort.
pub const PASSES: u64 = 4;
/// A longer gram takes more places, since it brings its parts along. So its loss is multiplied by this
/// for each token of its context. Against 1, that moves held-out perplexity by -5% to +3%.
const WORTH_PER_TOKEN: f64 = 0.6;
/// Losses are compared in this many steps, each 0.4% above the one before.
const GRADES: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Gram {
    probability: f64,
    /// That of its suffix.
    lower: f64,
    backoff: f32,
    count: f32,
    /// The step of its loss.
    grade: u16,
}

/// The weights of the `entries` most useful grams, or of all if there are no more.
pub fn keep_best(
    estimator: Estimator,
    model: Model,
    entries: u64,
    sort: &SortArgs,
    watch: Watch,
) -> Result<Sorter> {
    let mut forward = Sorter::new(ValueKind::Bytes, sort);
    estimator.finish(watch, |estimate| {
        let gram = Gram {
            probability: estimate.probability,
            lower: estimate.lower,
            backoff: estimate.backoff.unwrap_or(1.0) as f32,
            count: estimate.count as f32,
            grade: 0,
        };
        gram.push(estimate.gram, &mut forward)
    })?;
    let reversed = grade(forward, model, sort, watch)?;
    let (forward, census) = raise_suffixes(reversed, model, sort, watch)?;
    weigh(forward, model, Cut::keeping(entries, &census)?, sort, watch)
}

/// Grades each gram, raises its context to that, and sorts the grams with their bytes reversed.
fn grade(forward: Sorter, model: Model, sort: &SortArgs, watch: Watch) -> Result<Sorter> {
    let (mut families, mut reversed) = (Families::new(model), Sorter::new(ValueKind::Bytes, sort));
    let mut key = Vec::new();
    let mut push = |spelled: &[u8], gram: &Gram| {
        // From here on they are not needed, and zeros take no room.
        Gram {
            backoff: 0.0,
            count: 0.0,
            ..*gram
        }
        .push(reverse_into(spelled, &mut key), &mut reversed)
    };
    let mut close = |spelled: &[u8], context: &mut Gram, children: &mut Children<Gram>| {
        let lower_left = left_by(children.values.iter().map(|child| child.lower));
        let worth = WORTH_PER_TOKEN.powi(model.tokens.order(spelled) as i32);
        for child in &mut children.values {
            child.grade = child
                .grade
                .max(grade_of(child.loss(context, lower_left) * worth));
            context.grade = context.grade.max(child.grade);
        }
        children.try_for_each(spelled, &mut push)
    };
    (forward.finish_watched(watch)?).for_each_bytes(watch, |gram, bytes| {
        families.push(gram, Gram::read(bytes), &mut close)
    })?;
    families.finish(close)?.try_for_each(b"", push)?;
    Ok(reversed)
}

/// How many grams there are of each grade and order.
type Census = Vec<[u64; MAX_MODEL_ORDER]>;

/// Raises each gram's suffix to its grade, and sorts the grams again as they are spelled.
fn raise_suffixes(
    reversed: Sorter,
    model: Model,
    sort: &SortArgs,
    watch: Watch,
) -> Result<(Sorter, Census)> {
    let (mut forward, mut census) = (Sorter::new(ValueKind::Bytes, sort), vec![[0; _]; GRADES]);
    let (mut open, mut spelled) = (Prefixes::<Gram>::default(), Vec::new());
    let mut close_longer_than = |open: &mut Prefixes<Gram>, shared| {
        while let Some((len, gram)) = open.pop_longer_than(shared) {
            let spelled = reverse_into(&open.key()[..len], &mut spelled);
            let order = model.tokens.order(spelled);
            if order > 1
                && let Some(suffix) = open.get(model.suffix(spelled).len())
            {
                suffix.grade = suffix.grade.max(gram.grade);
            }
            census[usize::from(gram.grade)][order - 1] += 1;
            gram.push(spelled, &mut forward)?;
        }
        Ok::<_, Error>(())
    };
    reversed
        .finish_watched(watch)?
        .for_each_bytes(watch, |key, bytes| {
            let shared = open.shared_with(key);
            close_longer_than(&mut open, shared)?;
            open.move_to(key);
            open.keep(Gram::read(bytes));
            Ok(())
        })?;
    close_longer_than(&mut open, 0)?;
    Ok((forward, census))
}

/// Every unigram is kept. The others go by grade, and within a grade the shorter first, so that none
/// comes before a part of itself.
struct Cut {
    /// The place in that ranking at which the grams run out.
    grade: u16,
    order: usize,
    /// How many more are kept of those in just that place.
    left: u64,
}

impl Cut {
    fn keeping(entries: u64, census: &Census) -> Result<Self> {
        let unigrams: u64 = census.iter().map(|orders| orders[0]).sum();
        let mut left = entries.checked_sub(unigrams).ok_or_else(|| {
            Error::Model(format!(
                "--entries keeps every unigram, and the model has {unigrams}; ask for at least that \
                 many, or use --prune, whose first threshold drops rare tokens"
            ))
        })?;
        for (grade, orders) in (0..=u16::MAX).zip(census).rev() {
            for (order, &grams) in (1..).zip(orders).skip(1) {
                if grams > left {
                    return Ok(Self { grade, order, left });
                }
                left -= grams;
            }
        }
        Ok(Self {
            grade: 0,
            order: usize::MAX,
            left,
        })
    }

    fn keeps(&mut self, grade: u16, order: usize) -> bool {
        if (grade, order) == (self.grade, self.order) && self.left > 0 {
            self.left -= 1;
            return true;
        }
        order == 1 || grade > self.grade || grade == self.grade && order < self.order
    }
}

/// Gives each context the backoff with which its probabilities sum to 1 again.
fn weigh(
    forward: Sorter,
    model: Model,
    mut cut: Cut,
    sort: &SortArgs,
    watch: Watch,
) -> Result<Sorter> {
    let (mut families, mut kept) = (Families::new(model), Sorter::new(ValueKind::Int, sort));
    let mut close = |spelled: &[u8], context: &mut Gram, children: &mut Children<Gram>| {
        let left = left_by(children.values.iter().map(|child| child.probability));
        let lower_left = left_by(children.values.iter().map(|child| child.lower));
        let weights = Weights::nearest(log10(context.probability), log10(left / lower_left));
        push_weights(&mut kept, spelled, weights)
    };
    forward
        .finish_watched(watch)?
        .for_each_bytes(watch, |spelled, bytes| {
            let gram = Gram::read(bytes);
            match cut.keeps(gram.grade, model.tokens.order(spelled)) {
                true => families.push(spelled, gram, &mut close),
                false => Ok(()),
            }
        })?;
    families.finish(close)?;
    Ok(kept)
}

/// What some probabilities leave of 1. The unknown token has a share, so only rounding leaves nothing.
fn left_by(probabilities: impl Iterator<Item = f64>) -> f64 {
    (1.0 - probabilities.sum::<f64>()).max(f64::EPSILON)
}

/// A positive float's bits rise with it, and these are its exponent and the first eight of the rest.
fn grade_of(loss: f64) -> u16 {
    ((loss as f32).max(0.0).abs().to_bits() >> 15) as u16
}

impl Gram {
    /// `lower_left` is what the context's continuations leave of the order below.
    #[inline]
    fn loss(&self, context: &Self, lower_left: f64) -> f64 {
        let backoff = f64::from(context.backoff).max(f64::EPSILON);
        let left = backoff * lower_left;
        let new_backoff = (left + self.probability) / (lower_left + self.lower);
        let of_gram = self.probability * (self.probability / (new_backoff * self.lower)).ln();
        f64::from(context.count) * (of_gram + left * (backoff / new_backoff).ln())
    }

    #[inline]
    fn push(&self, key: &[u8], sorter: &mut Sorter) -> Result<()> {
        let mut bytes = [0; 26];
        bytes[..8].copy_from_slice(&self.probability.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.lower.to_le_bytes());
        bytes[16..18].copy_from_slice(&self.grade.to_le_bytes());
        bytes[18..22].copy_from_slice(&self.backoff.to_le_bytes());
        bytes[22..].copy_from_slice(&self.count.to_le_bytes());
        let len = bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        sorter.push(key, Value::Bytes(&bytes[..len]))
    }

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        fn at<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes.get(start + index).copied().unwrap_or(0))
        }
        Self {
            probability: f64::from_le_bytes(at(bytes, 0)),
            lower: f64::from_le_bytes(at(bytes, 8)),
            grade: u16::from_le_bytes(at(bytes, 16)),
            backoff: f32::from_le_bytes(at(bytes, 18)),
            count: f32::from_le_bytes(at(bytes, 22)),
        }
    }
}
