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

/// `is_allowed` may rule the token out as one kind or the other.
pub fn fitness(token: &[u8], is_allowed: impl Fn(Tokens) -> bool) -> Fitness {
    [Tokens::Chars, Tokens::Words].map(|tokens| {
        // A word may be empty, as between two spaces.
        let (gram, whole) = ([token, tokens.joiner()].concat(), 0..token.len());
        spans(tokens, &gram).next() == Some(whole.clone())
            && is_fit(tokens, &gram, whole)
            && is_allowed(tokens)
    })
}

/// Appends a bucket as [`restore`] reads it: as it is, but for its generation and its spare room.
pub fn save(bucket: &[u8], out: &mut Vec<u8>) {
    out.push(Format::of(bucket).first_byte(0));
    out.extend_from_slice(&bucket[1..Extent::of(bucket).used_bytes()]);
}

/// Takes a bucket of generation 0 off the front of `input`, with its first and last gram. `None`
/// unless it is one that writes could have made. `fitness` has that of every token.
pub fn restore(
    input: &mut &[u8],
    vocabulary: &Vocabulary,
    fitness: &[Fitness],
) -> Option<(Block, [Vec<u8>; 2])> {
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
    let ends = columns_agree(&bucket).then(|| ends_of_trie(&bucket, vocabulary, fitness))??;
    (!ends[0].is_empty()).then_some((bucket, ends))
}

/// Whether each column is as long as the heads say, and each record is in its shortest form.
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
    let is_wide = |&len: &u8| match len & HAS_DEADLINE {
        0 => len != 1,
        _ => usize::from(len & WIDE_LEN) >= DEADLINE_BYTES,
    };
    counted == view.extent
        && lens.clone().all(is_wide)
        && !view.smalls()[..counted.smalls].contains(&1)
}

/// The first and last gram, if every row has a parent, a token that suits it and a place after its
/// elder sibling, and is an entry or leads to one.
fn ends_of_trie(
    bucket: &[u8],
    vocabulary: &Vocabulary,
    fitness: &[Fitness],
) -> Option<[Vec<u8>; 2]> {
    let tokens = tokens_of(bucket);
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
    for row in all_rows(bucket) {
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
