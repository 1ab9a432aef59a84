//! Counting the grams of running text, all those that start at one token in one step. [`super::stretch`]
//! says why that works.

use super::change::Outcome;
use super::editor::{Change, Editor, Moved};
use super::group::{Fetcher, Group};
use super::path::Path;
use super::stretch::{Stretch, TextIds, gram_of, orders_elsewhere, refresh};
use crate::bytes::Padded;
use crate::language::Texts;
use crate::packed::bucket::{Format, GROUP, MAX_DEPTH, TokenIds};
use crate::packed::record::{NEVER, Record, count_of, write_value};
use crate::{Tokens, Value};

impl Editor<'_> {
    /// Adds 1 to every gram of the texts up to `max_order`, as often as it occurs. The texts must
    /// have been split into these tokens, and no count may overflow.
    pub fn count_text(&mut self, texts: &Texts, tokens: Tokens, max_order: usize) {
        let mut ids = TextIds::new(texts, tokens, &self.ledger.lexicons);
        let longest = |first| (first, texts.longest_from(first, max_order));
        // For each token, the longest of the grams that start there and are still to be counted.
        let mut left: Vec<Stretch> = (0..texts.len()).map(longest).collect();
        let mut grams = Group::new();
        while !left.is_empty() {
            for group in left.chunks_mut(GROUP) {
                grams.fill(group.iter().map(|&stretch| gram_of(texts, stretch)));
                let (paths, buckets) = self.root.locate_group(&grams);
                let fetcher = Fetcher::start(&buckets);
                self.edit_group(&grams, paths, |editor, lane, path| {
                    fetcher.reach(lane);
                    editor.count_some(path, &grams[lane], texts, &mut ids, &mut group[lane])
                });
            }
            left.retain(|&(_, order)| order > 0);
        }
    }

    /// Counts a gram in the bucket at `path`, with as many of its prefixes as can be counted along
    /// with it. Then shortens it to the longest prefix that is left.
    #[inline(always)]
    fn count_some(
        &mut self,
        path: &Path,
        gram: &Padded,
        texts: &Texts,
        ids: &mut TextIds,
        stretch: &mut Stretch,
    ) -> Option<Moved> {
        let (first, order) = *stretch;
        let bucket = self.root.at(path).bucket();
        let (elsewhere, has_tail) = (
            orders_elsewhere(self.root, path, gram, texts, *stretch),
            ids.has_tail_in(bucket, order),
        );
        let ids = ids.in_bucket(bucket, *stretch);
        if has_tail {
            return self.count_tails(path, texts, stretch, elsewhere.max(MAX_DEPTH));
        } else if ids.is_none() && bucket.format() != Format::Bytes {
            stretch.1 -= 1;
            return self.edit_spelled(path, gram, &mut TokenIds::default(), add_one);
        }
        stretch.1 = elsewhere;
        self.change_bucket(path, |open| {
            let counted = |order, old| open.accounts.count(order, old);
            let lexicon = &mut open.lexicons.by_generation[open.bucket.generation()];
            if let Some(ids) = ids {
                refresh(ids, texts, first, lexicon.vocabulary());
                (open.bucket).count_tokens(lexicon, (gram, ids), elsewhere, counted);
            } else {
                let prefix = |order| gram_of(texts, (first, order));
                (open.bucket).count_bytes(lexicon, elsewhere + 1..order + 1, prefix, counted);
            }
            Outcome::InPlace
        })
    }

    /// Counts a gram and its prefixes of more than `least` tokens, or stops where the bucket splits.
    /// They differ only in their tails, so they have the same ids.
    fn count_tails(
        &mut self,
        path: &Path,
        texts: &Texts,
        stretch: &mut Stretch,
        least: usize,
    ) -> Option<Moved> {
        let (mut ids, mut moved) = (TokenIds::default(), None);
        while stretch.1 > least && moved.is_none() {
            let gram = Padded::new(gram_of(texts, *stretch));
            stretch.1 -= 1;
            moved = self.edit_spelled(path, &gram, &mut ids, add_one);
        }
        moved
    }
}

fn add_one(old: Option<Record>, buffer: &mut Vec<u8>) -> Change {
    let count = old.map_or(0, |old| count_of(old.value));
    write_value(Value::Int(count + 1), buffer);
    Change::Put(old.map_or(NEVER, |old| old.deadline))
}
