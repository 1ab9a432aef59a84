//! Making buckets, from a run of entries or by splitting one, each in the format that suits it.
//!
//! No setting says whether a table holds words, characters or neither. A few entries of each new
//! bucket are costed in all three forms, and the cheapest form is used.

use std::ops::Range;

use super::run::{Item, Run};
use super::{Bucket, Format, byte_rows, token_rows};
use crate::Tokens;
use crate::bytes::common_prefix;
use crate::packed::block::Block;
use crate::packed::lexicon::{Lexicon, Lexicons, UNKNOWN, Vocabulary};

/// How many entries of a bucket are costed.
const SAMPLED: usize = 12;

/// A new bucket, with a shortest string that parts it from the bucket made before it.
pub struct Piece {
    pub separator: Vec<u8>,
    pub bucket: Bucket,
}

/// Why a run is being packed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Its entries are new to the current lexicon, which may learn from them.
    NewEntries,
    /// Its entries come from buckets that were split or merged.
    OldEntries,
    /// The same, but token rows are not to be considered.
    OldEntriesAsBytes,
}

impl Run {
    /// Packs the run into one bucket or more, with the current lexicon.
    pub fn pack(&self, lexicons: &mut Lexicons, packing: Packing) -> Vec<Piece> {
        let generation = lexicons.current;
        let lexicon = lexicons.current_mut();
        let mut as_bytes = byte_rows::Packer::default();
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < self.len() || pieces.is_empty() {
            let share = self.share_from(start, token_rows::MAX_ROWS);
            let tokens = match packing {
                Packing::OldEntriesAsBytes => None,
                _ => self.cheapest_tokens(lexicon, share.clone()),
            };
            let packed = tokens.and_then(|tokens| {
                let is_last = share.end == self.len();
                token_rows::pack(lexicon, generation, tokens, self.items(share), is_last)
            });
            let (block, taken) = packed.unwrap_or_else(|| {
                let share = self.share_from(start, byte_rows::MAX_ROWS);
                as_bytes.pack(&lexicon.shelf, generation, self, share)
            });
            if packing == Packing::NewEntries {
                self.teach(lexicon, start..start + taken, &block);
            }
            let first = self.items(start..self.len()).next().filter(|_| start > 0);
            pieces.push(Piece {
                separator: first.map_or(Vec::new(), |first| first.gram[..=first.shared].to_vec()),
                bucket: Bucket(block),
            });
            start += taken;
        }
        pieces
    }

    /// The entries on offer to the next bucket, which takes up to `most`. The last few buckets share
    /// theirs evenly, so that the very last is not left nearly empty.
    fn share_from(&self, start: usize, most: usize) -> Range<usize> {
        let left = self.len() - start;
        match left.div_ceil(most) {
            buckets @ 1..=3 => start..start + left.div_ceil(buckets),
            _ => start..start + left.min(most),
        }
    }

    /// Lets the lexicon learn from entries that have just been packed into `block`.
    fn teach(&self, lexicon: &mut Lexicon, entries: Range<usize>, block: &Block) {
        if Format::of(block) == Format::Bytes {
            (self.items(entries)).for_each(|item| lexicon.shelf.observe(item.tail()));
            lexicon.stake_on(block.heap_bytes());
        } else {
            let sample = self.sample(entries.clone());
            let sampled = sample.clone().count().max(1);
            let costs = sample.map(|item| byte_rows::cost(item.tail(), item.record));
            let as_bytes = costs.sum::<usize>() * entries.len() / sampled / 16;
            lexicon.earn(as_bytes as isize - block.heap_bytes() as isize);
        }
    }

    fn sample(&self, entries: Range<usize>) -> impl Iterator<Item = Item<'_>> + Clone {
        // An odd stride does not fall in step with the orders of the grams.
        let stride = (entries.len() / SAMPLED) | 1;
        (0..entries.len() / stride)
            .map(move |step| self.item(entries.start + step * stride + stride / 2))
    }

    /// The tokens in which these entries cost least, unless they cost less as bytes.
    fn cheapest_tokens(&self, lexicon: &Lexicon, entries: Range<usize>) -> Option<Tokens> {
        if entries.len() < SAMPLED || !lexicon.has_or_affords_vocabulary() {
            return None;
        }
        let sample = self.sample(entries);
        let as_bytes = (sample.clone()).map(|item| byte_rows::cost(item.tail(), item.record));
        let as_bytes = as_bytes.sum::<usize>();
        let (mut cheapest, mut to_beat) = (None, as_bytes);
        for tokens in [Tokens::Chars, Tokens::Words] {
            let rows = sample.clone().try_fold(0, |sum, item| {
                Some(sum + cost_of_rows(tokens, item)?).filter(|&sum| sum < to_beat)
            });
            let Some(rows) = rows else { continue };
            let is_clear_gain = lexicon.is_clear_gain(rows, as_bytes);
            let new_tokens = sample.clone().map(|item| {
                // A table of single words uses each once, however long it grows.
                let may_recur = tokens == Tokens::Chars || item.gram.contains(&b' ');
                let cost = || cost_of_new_tokens(lexicon.vocabulary(), tokens, item);
                match is_clear_gain && may_recur {
                    true if lexicon.has_credit() => 0,
                    true if !lexicon.is_deep_in_debt() => cost() / 2,
                    _ => cost(),
                }
            });
            let cost = rows + new_tokens.sum::<usize>();
            if cost < to_beat {
                (cheapest, to_beat) = (Some(tokens), cost);
            }
        }
        cheapest
    }
}

/// What an entry would add to token rows, in sixteenths of a byte. `None` if it is too deep or too
/// long for them.
fn cost_of_rows(tokens: Tokens, item: Item) -> Option<usize> {
    let mut cost = token_rows::record_cost(item.record)?;
    for (depth, span) in token_rows::spans(tokens, item.gram).enumerate() {
        if depth == token_rows::MAX_DEPTH {
            return None;
        }
        cost += usize::from(span.end > item.shared) * token_rows::ROW_COST;
    }
    Some(cost)
}

/// What an entry would add to the vocabulary, in sixteenths of a byte.
fn cost_of_new_tokens(vocabulary: &Vocabulary, tokens: Tokens, item: Item) -> usize {
    let with_rows = token_rows::spans(tokens, item.gram).filter(|span| span.end > item.shared);
    let new = (with_rows.filter_map(|span| item.gram.get(span)))
        .filter(|token| vocabulary.id(token) == UNKNOWN);
    new.map(|token| 16 * Vocabulary::cost_of(token)).sum()
}

impl Bucket {
    /// Appends all of the bucket to a run.
    pub fn unpack(&self, lexicons: &Lexicons, run: &mut Run) {
        self.read_all(lexicons, |gram, record| run.push(gram, record));
    }

    /// Makes buckets within the limits out of one that is past them.
    pub fn split(&self, lexicons: &mut Lexicons) -> Vec<Piece> {
        let lexicon = &lexicons.by_generation[self.generation()];
        let mut run = Run::default();
        // Cutting keeps the rows as they are coded, and is much quicker than packing them anew.
        let halves = match self.format() {
            Format::Tokens(_) => token_rows::cut_in_two(&self.0, lexicon.vocabulary()),
            Format::Bytes => {
                self.unpack(lexicons, &mut run);
                let stays_bytes = run
                    .cheapest_tokens(lexicons.current(), 0..run.len())
                    .is_none();
                stays_bytes
                    .then(|| byte_rows::cut_in_two(&self.0, &lexicon.shelf, &run))
                    .flatten()
            }
        };
        if let Some([(last_gram, lower), (first_gram, upper)]) = halves {
            let separator = first_gram[..=common_prefix(&last_gram, &first_gram)].to_vec();
            let pieces =
                [(Vec::new(), lower), (separator, upper)].map(|(separator, block)| Piece {
                    separator,
                    bucket: Bucket(block),
                });
            if !pieces.iter().any(|piece| piece.bucket.is_overfull()) {
                return pieces.into();
            }
        }
        if run.len() == 0 {
            self.unpack(lexicons, &mut run);
        }
        run.pack(lexicons, Packing::OldEntries)
    }
}
