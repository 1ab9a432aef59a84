//! Counting a gram and its prefixes in one step, as running text needs.

use super::edit::{insert, set_value};
use super::head::RECORD_OF_ONE;
use super::search::follow;
use super::{MAX_DEPTH, View};
use crate::packed::block::Block;
use crate::packed::lexicon::{Lexicon, TokenId};
use crate::packed::record::{NEVER, Record, count_of, count_record};
use crate::packed::vector::Scans;

/// See [`crate::packed::bucket::Bucket::count_prefixes`].
#[inline(always)]
pub fn count_prefixes(
    scans: impl Scans,
    bucket: &mut Block,
    lexicon: &mut Lexicon,
    (gram, ids): (&[u8], &[TokenId]),
    least: usize,
    mut counted: impl FnMut(usize, Option<i64>),
) {
    let mut rows = [0; MAX_DEPTH];
    let spot = follow(scans, (bucket, gram, ids), |depth, row| rows[depth] = row);
    // New rows go after those that were found, which therefore keep their numbers.
    if !spot.is_whole {
        let new = (gram, ids);
        insert(scans, bucket, lexicon, &spot, new, least, RECORD_OF_ONE);
        (spot.matched.max(least)..ids.len()).for_each(|depth| counted(depth + 1, None));
    }
    for (depth, &row) in rows[..spot.matched].iter().enumerate().skip(least) {
        let old = View::of(bucket).record_at(scans, row);
        let (count, deadline) = (
            old.map(|old| count_of(old.value)),
            old.map_or(NEVER, |old| old.deadline),
        );
        counted(depth + 1, count);
        let (bytes, len) = count_record(count.unwrap_or(0) + 1);
        let value = &bytes[..len];
        set_value(scans, bucket, row, Some(Record { value, deadline }));
    }
}
