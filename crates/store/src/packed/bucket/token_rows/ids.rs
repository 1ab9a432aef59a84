//! The ids of a gram's tokens, which are what a search among token rows compares.

use std::ops::{Deref, Range};

use super::MAX_DEPTH;
use super::split::limbs;
use crate::Tokens;
use crate::bytes::Padded;
use crate::packed::lexicon::{Lookups, MOST_LOOKUPS, TokenId, UNKNOWN, Vocabulary};
use crate::packed::vector::{RowMask, Scans};

/// The id of each limb of a gram. That of a tail is [`UNKNOWN`].
#[derive(Clone, Copy, Default)]
pub struct TokenIds {
    ids: [TokenId; MAX_DEPTH],
    /// How many tokens were looked up.
    len: u8,
    has_tail: bool,
    /// The coding of the bucket that they were looked up for.
    pub coding: Option<u8>,
}

impl Deref for TokenIds {
    type Target = [TokenId];

    #[inline(always)]
    fn deref(&self) -> &[TokenId] {
        &self.ids[..usize::from(self.len) + usize::from(self.has_tail)]
    }
}

impl TokenIds {
    /// Looks up the tokens of the grams in `lanes`, which has a bit for each.
    #[inline(always)]
    pub fn look_up<const GRAMS: usize>(
        scans: impl Scans,
        (vocabulary, tokens): (&Vocabulary, Tokens),
        (grams, mut lanes): (&[Padded], RowMask),
        all: &mut [Self; GRAMS],
    ) {
        const { assert!(GRAMS * MAX_DEPTH <= MOST_LOOKUPS) };
        let mut lookups = Lookups::new(vocabulary);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            lanes &= lanes - 1;
            let (gram, ids) = (&grams[lane], &mut all[lane]);
            if tokens == Tokens::Chars && ids.take_characters(vocabulary, gram) {
                continue;
            }
            let (len, has_tail) = split(
                scans,
                tokens,
                gram,
                #[inline(always)]
                |depth, span| {
                    let start = gram.sixteen_at(span.start);
                    lookups.push(lane * MAX_DEPTH + depth, &gram[span], start);
                },
            );
            (ids.ids, ids.len, ids.has_tail) = ([UNKNOWN; _], len as u8, has_tail);
        }
        lookups.finish(|number, id| all[number / MAX_DEPTH].ids[number % MAX_DEPTH] = id);
    }

    /// The short way for most grams of Chinese and Japanese, whose characters all have three bytes.
    /// False if the gram is not one of them.
    #[inline(always)]
    fn take_characters(&mut self, vocabulary: &Vocabulary, gram: &[u8]) -> bool {
        let (mut characters, rest) = gram.as_chunks();
        // No character has more than four bytes, so what follows the seventh here is a tail.
        self.has_tail = gram.len() > 3 * (MAX_DEPTH - 1) + 4;
        if self.has_tail {
            (characters, self.ids[MAX_DEPTH - 1]) = (&characters[..MAX_DEPTH - 1], UNKNOWN);
        } else if !rest.is_empty() || characters.is_empty() {
            return false;
        }
        self.len = characters.len() as u8;
        (self.ids.iter_mut().zip(characters)).all(|(id, character)| {
            let found = vocabulary.id_of_character(character);
            found.map(|found| *id = found).is_some()
        })
    }

    #[inline(always)]
    pub fn has_unknown(&self) -> bool {
        // Testing every place is quicker than a loop whose length cannot be predicted.
        let places = self.ids.iter().enumerate();
        places.fold(false, |any, (place, &id)| {
            any | (place < self.len.into()) & (id == UNKNOWN)
        })
    }
}

/// Hands over the depth and the span of each of a gram's tokens. Returns how many those are, and
/// whether a tail follows.
#[inline(always)]
fn split(
    scans: impl Scans,
    tokens: Tokens,
    gram: &Padded,
    mut each: impl FnMut(usize, Range<usize>),
) -> (usize, bool) {
    let mut len = 0;
    if tokens == Tokens::Words
        && let Some(mut ends) = word_ends(scans, gram)
    {
        let mut start = 0;
        while ends != 0 {
            let end = ends.trailing_zeros() as usize;
            each(len, start..end);
            (len, start, ends) = (len + 1, end + 1, ends & (ends - 1));
        }
        return (len, false);
    }
    for limb in limbs(tokens, gram) {
        if limb.is_tail {
            return (len, true);
        }
        each(len, limb.token());
        len += 1;
    }
    (len, false)
}

/// A bit for each place where a word ends, if the gram is short and has no tail, as most are.
#[inline(always)]
fn word_ends(scans: impl Scans, gram: &Padded) -> Option<RowMask> {
    let end = RowMask::checked_shl(1, gram.len() as u32)?;
    let ends = scans.equal(gram.start(), 0xff, b' ') | end;
    let controls = !scans.at_least(gram.start(), 0xff, b' ') & (end - 1);
    (controls == 0 && ends.count_ones() as usize <= MAX_DEPTH).then_some(ends)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packed::vector::Portable;

    #[test]
    fn the_short_ways_give_the_ids_of_the_limbs() {
        let (mut rng, mut vocabulary) = (fastrand::Rng::with_seed(1), Vocabulary::new());
        let water = "水".as_bytes();
        let parts = [
            water,
            b" ",
            "火".as_bytes(),
            b"seaside",
            b"\t",
            b"\0",
            b"\xe7",
            b"\xc3\xa4",
        ];
        for _ in 0..50_000 {
            let kinds = rng.usize(1..=parts.len());
            let gram = (0..rng.usize(..24)).flat_map(|_| parts[rng.usize(..kinds)]);
            let gram: Vec<u8> = gram.copied().collect();
            for tokens in [Tokens::Chars, Tokens::Words] {
                let mut expected = Vec::new();
                for limb in limbs(tokens, &gram) {
                    let token = &gram[limb.token()];
                    if vocabulary.id(token) == UNKNOWN && rng.bool() {
                        vocabulary.add(token);
                    }
                    expected.push((!limb.is_tail).then_some(token));
                }
                let (mut ids, grams) = ([TokenIds::default()], [Padded::new(&gram)]);
                TokenIds::look_up(Portable, (&vocabulary, tokens), (&grams, 1), &mut ids);
                let id_of = |token: &Option<&[u8]>| token.map_or(UNKNOWN, |of| vocabulary.id(of));
                assert_eq!(
                    *ids[0],
                    Vec::from_iter(expected.iter().map(id_of)),
                    "{gram:?}"
                );
            }
        }
    }
}
