//! Changing entries one at a time.

use std::ops::Range;

use super::change::Outcome;
use super::group::Group;
use super::ledger::Ledger;
use super::node::Child;
use super::path::Path;
use crate::bytes::Padded;
use crate::packed::bucket::{GROUP, Packing, TokenIds};
use crate::packed::lexicon::Lexicon;
use crate::packed::record::{Codec, Record};

/// What to do with a gram, decided with its present record in view.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Keep,
    /// Store the value that has been written to the buffer, with this deadline.
    Put(u64),
    Remove,
}

/// A tree that is open for writing.
pub struct Editor<'a> {
    pub(super) root: &'a mut Child,
    pub(super) ledger: &'a mut Ledger,
    pub(super) codec: Codec,
    /// Where a decision writes its value.
    pub(super) buffer: Vec<u8>,
}

/// Says that buckets have split or merged: a path that starts with this many of the same slots as
/// the edited bucket's may lead elsewhere now.
pub(super) struct Moved(pub usize);

impl<'a> Editor<'a> {
    #[inline(always)]
    pub(super) fn new(root: &'a mut Child, ledger: &'a mut Ledger, codec: Codec) -> Self {
        Self {
            root,
            ledger,
            codec,
            buffer: Vec::new(),
        }
    }

    /// Changes one gram. `decide` gets its record and an empty buffer.
    #[inline]
    pub fn edit(
        &mut self,
        gram: &[u8],
        mut decide: impl FnMut(Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let gram = Padded::new(gram);
        let (path, _) = self.root.locate_padded(&gram);
        self.edit_spelled(
            &path,
            &gram,
            &mut self.ledger.likely_ids(&gram),
            &mut decide,
        );
    }

    /// Changes the grams at `indices`, in order, so that each decision sees the ones before it.
    #[inline]
    pub fn edit_each<'g>(
        &mut self,
        indices: Range<usize>,
        gram_at: impl Fn(usize) -> &'g [u8],
        mut decide: impl FnMut(usize, Option<Record>, &mut Vec<u8>) -> Change,
    ) {
        let (mut group, mut ids) = (Group::new(), [TokenIds::default(); GROUP]);
        for start in indices.clone().step_by(GROUP) {
            group.fill((start..indices.end.min(start + GROUP)).map(&gram_at));
            let (paths, _, fetcher) =
                self.root
                    .locate_with_ids(&self.ledger.lexicons, &group, &mut ids);
            self.edit_group(&group, paths, |editor, lane, path| {
                fetcher.reach(lane);
                editor.edit_spelled(path, &group[lane], &mut ids[lane], |old, buffer| {
                    decide(start + lane, old, buffer)
                })
            });
        }
    }

    /// Has `edit` work on each of some grams in turn, and keeps their paths right meanwhile.
    #[inline(always)]
    pub(super) fn edit_group(
        &mut self,
        grams: &[Padded],
        mut paths: [Path; GROUP],
        mut edit: impl FnMut(&mut Self, usize, &Path) -> Option<Moved>,
    ) {
        for lane in 0..grams.len() {
            let path = paths[lane];
            if let Some(Moved(depth)) = edit(self, lane, &path) {
                for later in lane + 1..grams.len() {
                    if paths[later][..depth] == path[..depth] {
                        paths[later] = self.root.locate(&grams[later]).0;
                    }
                }
            }
        }
    }

    /// Changes a gram in the bucket at `path`. `ids` may be missing, or out of date.
    #[inline(always)]
    pub(super) fn edit_spelled(
        &mut self,
        path: &Path,
        gram: &Padded,
        ids: &mut TokenIds,
        decide: impl FnOnce(Option<Record>, &mut Vec<u8>) -> Change,
    ) -> Option<Moved> {
        self.change_bucket(
            path,
            #[inline(always)]
            |open| {
                let (bucket, lexicons) = (&mut *open.bucket, &mut *open.lexicons);
                let (spot, old) = bucket.find(lexicons, gram, ids);
                open.buffer.clear();
                match decide(old, open.buffer) {
                    Change::Put(deadline) => {
                        let new = Record {
                            value: open.buffer,
                            deadline,
                        };
                        open.accounts.replace(gram, old, Some(new));
                        if bucket.put(lexicons, &spot, gram, ids, new).is_err() {
                            let run = bucket.unpacked_with(lexicons, gram, new);
                            return Outcome::Anew(run, Packing::OldEntries);
                        }
                    }
                    Change::Remove if old.is_some() => {
                        open.accounts.replace(gram, old, None);
                        bucket.remove(lexicons, &spot, gram);
                    }
                    Change::Keep | Change::Remove => {}
                }
                Outcome::InPlace
            },
        )
    }

    /// The lexicon that new buckets are written with.
    pub fn lexicon(&mut self) -> &mut Lexicon {
        self.ledger.lexicons.current_mut()
    }
}
