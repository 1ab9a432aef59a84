//! Counting a gram and its prefixes in one step, as running text needs.

use super::edit::{insert, set_value};
use super::head::RECORD_OF_ONE;
use super::search::follow;
use super::{MAX_DEPTH, View};
use crate::packed::block::Block;
use crate::packed::lexicon::{Lexicon, TokenId};
use crate::packed::record::{NEVER, Record, count_of, count_record};
use crate::packed::vector::{Kernel, Scans, dispatch};

/// See [`crate::packed::bucket::Bucket::count_prefixes`].
#[inline(always)]
pub fn count_prefixes(
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    (gram, ids): (&[u8], &[TokenId]),
    least: usize,
    counted: impl FnMut(usize, Option<i64>),
) {
    dispatch(Count {
        bucket,
        lexicon,
        gram,
        ids,
        least,
        counted,
    })
}

struct Count<'a, F> {
    bucket: &'a mut Block,
    lexicon: &'a mut Lexicon,
    gram: &'a [u8],
    ids: &'a [TokenId],
    least: usize,
    counted: F,
}

impl<F: FnMut(usize, Option<i64>)> Kernel for Count<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run(mut self, scans: impl Scans) {
        let mut rows = [0; MAX_DEPTH];
        let spot = follow(scans, (self.bucket, self.gram, self.ids), |depth, row| {
            rows[depth] = row
        });
        // New rows go after those that were found, which therefore keep their numbers.
        if !spot.is_whole {
            let new = (self.gram, self.ids);
            insert(
                scans,
                self.bucket,
                self.lexicon,
                &spot,
                new,
                self.least,
                RECORD_OF_ONE,
            );
            (spot.matched.max(self.least)..self.ids.len())
                .for_each(|depth| (self.counted)(depth + 1, None));
        }
        for (depth, &row) in rows[..spot.matched].iter().enumerate().skip(self.least) {
            let old = View::of(self.bucket).record_at(scans, row);
            let (count, deadline) = (
                old.map(|old| count_of(old.value)),
                old.map_or(NEVER, |old| old.deadline),
            );
            (self.counted)(depth + 1, count);
            let (bytes, len) = count_record(count.unwrap_or(0) + 1);
            let value = &bytes[..len];
            set_value(scans, self.bucket, row, Some(Record { value, deadline }));
        }
    }
}
