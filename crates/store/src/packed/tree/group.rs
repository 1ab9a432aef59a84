//! Grams that are looked up together.
//!
//! Cache misses are most of a lookup's cost. So a group's grams walk down the tree a level at a
//! time, each asking for its next node while the others search theirs, and each bucket is asked for
//! a few grams ahead of its search.

use std::ops::Deref;

use super::node::Child;
use super::path::Path;
use crate::bytes::Padded;
use crate::packed::bucket::{Address, Bucket, GROUP, TokenIds};
use crate::packed::lexicon::Lexicons;
use crate::packed::vector::with_scans;

/// How many grams ahead of its search a bucket is fetched.
const LOOKAHEAD: usize = 4;

pub struct Group<'g> {
    grams: [Padded<'g>; GROUP],
    len: usize,
}

impl<'g> Group<'g> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            grams: [Padded::new(&[]); GROUP],
            len: 0,
        }
    }

    /// Takes up to [`GROUP`] grams in place of those that it has.
    #[inline(always)]
    pub fn fill(&mut self, grams: impl ExactSizeIterator<Item = &'g [u8]>) {
        self.len = grams.len();
        (self.grams.iter_mut().zip(grams)).for_each(|(padded, gram)| padded.set(gram));
    }
}

impl<'g> Deref for Group<'g> {
    type Target = [Padded<'g>];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.grams[..self.len]
    }
}

impl Child {
    /// The bucket of each of a group's grams, and in `ids` what its tokens are called there.
    pub fn locate_with_ids(
        &self,
        lexicons: &Lexicons,
        group: &Group,
        ids: &mut [TokenIds; GROUP],
    ) -> ([Path; GROUP], [&Bucket; GROUP], Fetcher) {
        with_scans!(|scans| {
            let (paths, buckets) = self.locate_group(group);
            Bucket::look_up_tokens_of_all(scans, &buckets, lexicons, group, ids);
            (paths, buckets, Fetcher::start(&buckets))
        })
    }
}

/// Where the buckets of a group are. A write may move one, and the wrong place is then fetched.
pub struct Fetcher([Address; GROUP + LOOKAHEAD]);

impl Fetcher {
    /// Asks for the buckets that are searched first.
    #[inline(always)]
    pub fn start(buckets: &[&Bucket; GROUP]) -> Self {
        // Lanes that are not in use have the first lane's bucket, which costs nothing to fetch again.
        let addresses: [_; _] =
            std::array::from_fn(|lane| buckets.get(lane).unwrap_or(&buckets[0]).address());
        addresses[..LOOKAHEAD]
            .iter()
            .for_each(|address| address.prefetch());
        Self(addresses)
    }

    /// Asks for the next bucket, as the search for the gram in `lane` begins.
    #[inline(always)]
    pub fn reach(&self, lane: usize) {
        self.0[lane + LOOKAHEAD].prefetch();
    }
}
