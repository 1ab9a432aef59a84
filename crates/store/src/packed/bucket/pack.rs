//! Making buckets, from a run of entries or by splitting one, each in the format that suits it.

use std::ops::Range;

use super::cost::{self, SAMPLED};
use super::run::{Item, Run};
use super::token_rows::SmallLen;
use super::{Bucket, Format, byte_rows, token_rows};
use crate::Tokens;
use crate::bytes::common_prefix;
use crate::packed::lexicon::{Lexicon, Lexicons, Training};
use crate::packed::record::Record;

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
    /// They are moving to a new lexicon, which learns from them but leaves its training for later.
    Renewed {
        /// Whether a survey that still holds has given it every token that deserves an id.
        is_seeded_fully: bool,
    },
}

pub(super) fn small_len_for(lexicons: &Lexicons) -> SmallLen {
    if lexicons.are_of_frozen_model {
        SmallLen::Three
    } else {
        SmallLen::One
    }
}

impl Run {
    /// Packs the run into one bucket or more, with the current lexicon.
    pub fn pack(&self, lexicons: &mut Lexicons, packing: Packing) -> Vec<Piece> {
        let (generation, small_len) = (lexicons.current, small_len_for(lexicons));
        let lexicon = lexicons.current_mut();
        let mut as_bytes = byte_rows::Packer::default();
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < self.len() || pieces.is_empty() {
            if packing == Packing::NewEntries {
                lexicon.shelf.train_if_due(Training::Thorough);
            }
            let share = self.share_from(start, token_rows::MAX_ROWS);
            let tokens = self.cheapest_tokens(lexicon, share.clone());
            // Token rows are chosen only where tokens have been coming again, which is the best sign
            // there is that new ones will. But a survey knows better which ones do.
            let id_for = match packing {
                Packing::Renewed {
                    is_seeded_fully: true,
                } => Lexicon::sight,
                _ => Lexicon::intern,
            };
            let packed = tokens.and_then(|tokens| {
                let is_last = share.end == self.len();
                let items = self.items(share);
                token_rows::pack(
                    lexicon,
                    (generation, small_len),
                    tokens,
                    items,
                    is_last,
                    id_for,
                )
            });
            let (block, taken) = packed.unwrap_or_else(|| {
                let share = self.share_from(start, byte_rows::MAX_ROWS);
                as_bytes.pack(&lexicon.shelf, generation, self, share)
            });
            if Format::of(&block) == Format::Bytes {
                let entries = start..start + taken;
                if packing != Packing::OldEntries {
                    (self.items(entries.clone())).for_each(|new| lexicon.shelf.observe(new.tail()));
                }
                self.sight_tokens(lexicon, entries);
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
            buckets @ 1..=3 if !self.is_continued => start..start + left.div_ceil(buckets),
            _ => start..start + left.min(most),
        }
    }

    /// Shows the lexicon the tokens of entries in byte rows, if ids for those would save room.
    fn sight_tokens(&self, lexicon: &mut Lexicon, entries: Range<usize>) {
        let Some(tokens) = cost::tokens_worth_ids(lexicon, self.sample(entries.clone())) else {
            return;
        };
        for item in self.items(entries) {
            for limb in cost::new_limbs(tokens, item).filter(|limb| !limb.is_tail) {
                lexicon.sight(&item.gram[limb.token()]);
            }
        }
    }

    fn sample(&self, entries: Range<usize>) -> impl ExactSizeIterator<Item = Item<'_>> + Clone {
        // An odd stride does not fall in step with the orders of the grams.
        let stride = (entries.len() / SAMPLED) | 1;
        (0..entries.len() / stride)
            .map(move |step| self.item(entries.start + step * stride + stride / 2))
    }

    fn cheapest_tokens(&self, lexicon: &Lexicon, entries: Range<usize>) -> Option<Tokens> {
        cost::cheapest_tokens(lexicon, self.sample(entries))
    }
}

impl Bucket {
    /// Appends all of the bucket to a run.
    pub fn unpack(&self, lexicons: &Lexicons, run: &mut Run) {
        self.read_all(lexicons, |gram, record| run.push(gram, record));
    }

    /// All of the bucket, with one entry added or overwritten.
    #[cold]
    pub fn unpacked_with(&self, lexicons: &Lexicons, gram: &[u8], record: Record) -> Run {
        let (mut run, mut new) = (Run::default(), Some(record));
        self.read_all(lexicons, |old_gram, old| {
            new.take_if(|_| gram <= old_gram)
                .inspect(|&new| run.push(gram, new));
            if gram != old_gram {
                run.push(old_gram, old);
            }
        });
        new.inspect(|&new| run.push(gram, new));
        run
    }

    /// Makes buckets within the limits out of one that is past them.
    pub fn split(&self, lexicons: &mut Lexicons) -> Vec<Piece> {
        let mut run = Run::default();
        // Cutting keeps the rows as they are coded, and is much quicker than packing them anew.
        let halves = match self.format() {
            Format::Tokens(_) => token_rows::cut_in_two(
                &self.0,
                lexicons.by_generation[self.generation()].vocabulary(),
            ),
            Format::Bytes => {
                self.unpack(lexicons, &mut run);
                lexicons
                    .current_mut()
                    .shelf
                    .train_if_due(Training::Thorough);
                run.sight_tokens(lexicons.current_mut(), 0..run.len());
                let tokens = run.cheapest_tokens(lexicons.current(), 0..run.len());
                let shelf = &lexicons.by_generation[self.generation()].shelf;
                tokens
                    .is_none()
                    .then(|| byte_rows::cut_in_two(&self.0, shelf, &run))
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
