//! Checks that rows from bytes that may be anything form a trie that writes could have made.

use super::rows::{MAX_DEPTH, MAX_ROWS, Row};
use crate::Tokens;
use crate::bytes::end_of_word;
use crate::packed::lexicon::{TokenId, Vocabulary};
use crate::tokens::char_len;

/// Whether a token can stand in rows of characters, and in rows of words.
pub type Fitness = [bool; 2];

/// `is_allowed` may rule the token out as one kind or the other.
pub fn fitness(token: &[u8], is_allowed: impl Fn(Tokens) -> bool) -> Fitness {
    let is_character = token
        .first()
        .is_some_and(|&lead| char_len(lead) == token.len());
    // A word may be empty, as between two spaces.
    let is_word = end_of_word(token, 0) == token.len();
    [
        is_character && is_allowed(Tokens::Chars),
        is_word && is_allowed(Tokens::Words),
    ]
}

/// The first and last gram, if every row has a parent, a token that suits it and a place after its
/// elder sibling, and is an entry or leads to one. `fitness` has that of every token.
pub fn ends_of(
    rows: &[Row],
    tokens: Tokens,
    vocabulary: &Vocabulary,
    fitness: &[Fitness],
) -> Option<[Vec<u8>; 2]> {
    let kind = usize::from(tokens == Tokens::Words);
    let spell = |ids: &[TokenId]| {
        ids.iter()
            .map(|&id| vocabulary.token(id))
            .collect::<Vec<_>>()
            .join(tokens.joiner())
    };
    // The rows that have an elder sibling are gathered first, so that their tokens can be fetched
    // together.
    let (mut pairs, mut paired, mut first) = ([(0, 0); MAX_ROWS], 0, None);
    let (mut branch, mut depth, mut needs_child) = ([0; MAX_DEPTH], 0, true);
    for row in rows {
        let has_sibling = row.depth < depth;
        if row.depth > depth || (has_sibling & needs_child) || !fitness.get(row.id as usize)?[kind]
        {
            return None;
        }
        pairs[paired] = (branch[row.depth], row.id);
        paired += usize::from(has_sibling);
        (branch[row.depth], depth, needs_child) = (row.id, row.depth + 1, row.record.is_none());
        if first.is_none() && !needs_child {
            first = Some(spell(&branch[..depth]));
        }
    }
    for &(elder, younger) in &pairs[..paired] {
        vocabulary.prefetch(elder);
        vocabulary.prefetch(younger);
    }
    let is_sorted = pairs[..paired]
        .iter()
        .all(|&(elder, younger)| vocabulary.are_in_order(elder, younger));
    (is_sorted && !needs_child).then_some([first?, spell(&branch[..depth])])
}
