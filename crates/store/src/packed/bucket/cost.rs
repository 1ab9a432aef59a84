//! Which format suits some entries.
//!
//! No setting says whether a table holds words, characters or neither. A few entries of each new
//! bucket are costed in all three forms, and the cheapest form is used. A token with no id is costed
//! as a literal, unless the entries around it look like the n-grams of a text.
//!
//! A table therefore starts in byte rows. Where token rows would win if the tokens had ids, those are
//! sighted, and the ones that come again get ids. With text that soon tips the balance. With keys
//! that never repeat, it never does.
//!
//! Costs are in sixteenths of a byte.

use super::byte_rows;
use super::run::Item;
use super::token_rows::{self, LITERAL_ROW_COST, Limb, ROW_COST};
use crate::Tokens;
use crate::packed::lexicon::{Lexicon, UNKNOWN, Vocabulary};

/// About how many entries of a bucket are costed. With too few to go by, it has byte rows.
pub const SAMPLED: usize = 12;
const LEAST_SAMPLED: usize = 8;
/// From this size, any saving on each row pays for a vocabulary. Before, it must be an eighth of
/// what the grams take.
const LARGE_ENTRIES: u64 = 1 << 20;
/// With fewer entries for each token, a vocabulary is too dear for new tokens to be taken on trust.
const ENTRIES_PER_TOKEN: u64 = 2;

/// The tokens in which these entries cost least, unless they cost less as bytes.
pub fn cheapest_tokens<'a>(
    lexicon: &Lexicon,
    sample: impl ExactSizeIterator<Item = Item<'a>> + Clone,
) -> Option<Tokens> {
    let vocabulary = lexicon.vocabulary();
    if sample.len() < LEAST_SAMPLED || vocabulary.len() == 0 {
        return None;
    }
    let tokens_recur = lexicon.entries() >= ENTRIES_PER_TOKEN * vocabulary.len() as u64;
    cheapest_below(as_bytes(sample.clone()), |tokens, limit| {
        let cost = Cost::of(tokens, sample.clone(), limit, |_, token| {
            vocabulary.id(token) != UNKNOWN
        })?;
        // Keys that never repeat have many entries for each token too, but none of theirs has an id.
        let is_text = tokens_recur && 4 * cost.rows_with_ids >= cost.new_tokens;
        Some(
            cost.sure
                + if is_text {
                    cost.if_text
                } else {
                    cost.if_literal
                },
        )
    })
}

/// The same if every token had an id, and only where that would pay for a vocabulary.
pub fn tokens_worth_ids<'a>(
    lexicon: &Lexicon,
    sample: impl ExactSizeIterator<Item = Item<'a>> + Clone,
) -> Option<Tokens> {
    if sample.len() < LEAST_SAMPLED || !lexicon.may_have_ids() {
        return None;
    }
    let margin = match lexicon.entries() < LARGE_ENTRIES {
        true => (sample.clone().map(|item| byte_rows::gram_cost(item.tail()))).sum::<usize>() / 8,
        false => 0,
    };
    cheapest_below(as_bytes(sample.clone()) - margin, |tokens, limit| {
        // Any gram without a space would be cheapest as one word, which no other gram shares.
        let cost = Cost::of(tokens, sample.clone(), limit, |gram, token| {
            token.len() < gram.len()
        })?;
        Some(cost.sure + cost.if_literal)
    })
}

/// The limbs of a gram that the gram before it does not have.
pub fn new_limbs(tokens: Tokens, item: Item) -> impl Iterator<Item = Limb> {
    token_rows::limbs(tokens, item.gram).filter(move |limb| limb.end > item.shared)
}

fn as_bytes<'a>(sample: impl Iterator<Item = Item<'a>>) -> usize {
    sample
        .map(|item| byte_rows::cost(item.tail(), item.record))
        .sum()
}

/// `cost` is given the cost to beat, and may give up at it.
fn cheapest_below(
    mut limit: usize,
    cost: impl Fn(Tokens, usize) -> Option<usize>,
) -> Option<Tokens> {
    let mut cheapest = None;
    for tokens in [Tokens::Words, Tokens::Chars] {
        if let Some(cost) = cost(tokens, limit).filter(|&cost| cost < limit) {
            (cheapest, limit) = (Some(tokens), cost);
        }
    }
    cheapest
}

/// What some entries would take as token rows.
#[derive(Default)]
struct Cost {
    /// That of the values, the tails and the rows with ids.
    sure: usize,
    /// That of the rows of new tokens: as literals, and if the tokens recur as they do in text.
    if_literal: usize,
    if_text: usize,
    rows_with_ids: usize,
    new_tokens: usize,
}

impl Cost {
    /// `None` if a value is too long, or once the cost is sure to reach `limit`.
    fn of<'a>(
        tokens: Tokens,
        sample: impl Iterator<Item = Item<'a>>,
        limit: usize,
        has_id: impl Fn(&[u8], &[u8]) -> bool,
    ) -> Option<Self> {
        let mut cost = Self::default();
        for item in sample {
            cost.sure += token_rows::record_cost(item.record)?;
            let mut is_first = true;
            for limb in token_rows::limbs(tokens, item.gram) {
                if limb.end <= item.shared {
                    continue;
                }
                let is_only_row = std::mem::take(&mut is_first) && limb.end == item.gram.len();
                let (token, literal) = (&item.gram[limb.token()], limb.literal(item.gram));
                let as_literal = LITERAL_ROW_COST + 16 * literal.len();
                if limb.is_tail {
                    cost.sure += as_literal;
                } else if has_id(item.gram, token) {
                    cost.sure += ROW_COST;
                    cost.rows_with_ids += 1;
                } else {
                    // A table that has `a b` and `a b c` will have `b c` and `c` too, and mostly some
                    // `x a b c`. All those rows share the price of an id for `c`.
                    let rows = if is_only_row {
                        usize::from(limb.depth) + 2
                    } else {
                        1
                    };
                    cost.if_text +=
                        as_literal.min(ROW_COST + 16 * Vocabulary::cost_of(token) / rows);
                    cost.if_literal += as_literal;
                    cost.new_tokens += 1;
                }
            }
            if cost.sure + cost.if_text >= limit {
                return None;
            }
        }
        Some(cost)
    }
}
