//! Taking a bucket of token rows from bytes that may be anything.

use super::head::{self, HAS_DEADLINE, SMALL, VALUE, WIDE, WIDE_LEN};
use super::read::all_rows;
use super::split::{is_fit, spans};
use super::{Extent, Format, HEADER_BYTES, MAX_BYTES, MAX_DEPTH, MAX_ROWS, View, tokens_of};
use crate::Tokens;
use crate::packed::block::Block;
use crate::packed::lexicon::{TokenId, Vocabulary};
use crate::packed::record::DEADLINE_BYTES;

/// Whether a token can stand in rows of characters, and in rows of words.
pub type Fitness = [bool; 2];

pub fn fitness(token: &[u8]) -> Fitness {
    [Tokens::Chars, Tokens::Words].map(|tokens| {
        let whole = 0..token.len();
        spans(tokens, token).next() == Some(whole.clone()) && is_fit(tokens, token, whole)
    })
}

/// Appends a bucket as [`restore`] reads it: as it is, but for its generation and its spare room.
pub fn save(bucket: &[u8], out: &mut Vec<u8>) {
    out.push(Format::of(bucket).first_byte(0));
    out.extend_from_slice(&bucket[1..Extent::of(bucket).used_bytes()]);
}

/// Takes a bucket of generation 0 off the front of `input`. `None` unless it is one that writes
/// could have made. `fitness` has that of every token in the vocabulary.
pub fn restore(input: &mut &[u8], vocabulary: &Vocabulary, fitness: &[Fitness]) -> Option<Block> {
    let header = input.get(..HEADER_BYTES)?;
    let (extent, format) = (Extent::of(header), Format::of(header));
    let is_in_limits = (1..=MAX_ROWS).contains(&extent.rows) && extent.used_bytes() <= MAX_BYTES;
    if !is_in_limits || format == Format::Bytes || header[0] != format.first_byte(0) {
        return None;
    }
    let bucket = Block::joined(
        extent.least_len(),
        [input.split_off(..extent.used_bytes())?],
    );
    (columns_agree(&bucket) && rows_are_a_trie(&bucket, vocabulary, fitness)).then_some(bucket)
}

/// Whether each column is as long as the heads say.
fn columns_agree(bucket: &[u8]) -> bool {
    let view = View::of(bucket);
    let heads = view.heads[..view.extent.rows].iter();
    let lens = view.wide_lens()[..view.extent.wide_rows].iter();
    let counted = Extent {
        rows: view.extent.rows,
        highs: heads
            .clone()
            .map(|&head| head::highs_len(head) as u16)
            .sum::<u16>()
            .into(),
        smalls: heads
            .clone()
            .map(|&head| u16::from(head & VALUE == SMALL))
            .sum::<u16>()
            .into(),
        wide_rows: heads
            .map(|&head| u16::from(head & VALUE == WIDE))
            .sum::<u16>()
            .into(),
        wide_bytes: lens.clone().map(|&len| usize::from(len & WIDE_LEN)).sum(),
    };
    let has_room =
        |&len: &u8| len & HAS_DEADLINE == 0 || usize::from(len & WIDE_LEN) >= DEADLINE_BYTES;
    counted == view.extent && lens.clone().all(has_room)
}

/// Whether every row has a parent, a token that suits it, and a place after its elder sibling,
/// and is an entry or leads to one.
fn rows_are_a_trie(bucket: &[u8], vocabulary: &Vocabulary, fitness: &[Fitness]) -> bool {
    let kind = usize::from(tokens_of(bucket) == Tokens::Words);
    // The rows that have an elder sibling are gathered first, so that their tokens can be fetched
    // together.
    let (mut pairs, mut paired) = ([(0, 0); MAX_ROWS], 0);
    let (mut branch, mut depth, mut needs_child) = ([0 as TokenId; MAX_DEPTH], 0, true);
    for row in all_rows(bucket) {
        let has_sibling = row.depth < depth;
        if row.depth > depth
            || (has_sibling & needs_child)
            || !fitness.get(row.id as usize).is_some_and(|fits| fits[kind])
        {
            return false;
        }
        vocabulary.prefetch(row.id);
        pairs[paired] = (branch[row.depth], row.id);
        paired += usize::from(has_sibling);
        (branch[row.depth], depth, needs_child) = (row.id, row.depth + 1, row.record.is_none());
    }
    !needs_child
        && pairs[..paired]
            .iter()
            .all(|&(elder, id)| vocabulary.sorts_before(elder, vocabulary.token(id)))
}
