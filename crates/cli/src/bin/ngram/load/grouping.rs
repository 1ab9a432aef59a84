//! The order in which a hashes table is filled. In gram order every entry would touch a bucket that
//! has long left the server's cache, and grow it by one more reallocation; a few buckets at a time,
//! they stay hot.

use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use ngram_cli::sort::{SortArgs, Sorted, Sorter};
use ngram_store::ValueKind;
use ngram_store::ids::Bits;

use crate::progress::{PROGRESS_STEP, Progress};
use crate::signals;

/// Most groups then fit one chunk.
const ENTRIES_PER_GROUP: u64 = 384;

/// Sorts again, with each gram behind the number of its bucket's group. Within a group the grams
/// still ascend, as a chunk's must.
pub fn by_bucket(
    mut sorted: Sorted,
    entries: u64,
    bits: Bits,
    values: ValueKind,
    args: &SortArgs,
) -> Result<Sorted> {
    let progress = Progress::entries("grouping", Some(entries));
    let (groups, hasher) = (entries / ENTRIES_PER_GROUP + 1, RandomState::new());
    let mut sorter = Sorter::new(values, args);
    let (mut key, mut done) = (Vec::new(), 0u64);
    while let Some(entry) = sorted.next_entry()? {
        let group = hasher.hash_one(bits.bucket(entry.gram)) % groups;
        key.clear();
        key.extend((group as u32).to_be_bytes());
        key.extend(entry.gram);
        sorter.push(&key, entry.value)?;
        done += 1;
        if done % PROGRESS_STEP == 0 {
            signals::check()?;
            progress.advance(PROGRESS_STEP);
        }
    }
    drop(sorted);
    Ok(sorter.finish()?)
}

/// The group and the gram of a key that [`by_bucket`] made.
pub fn split(key: &[u8]) -> ([u8; 4], &[u8]) {
    let (group, gram) = key.split_first_chunk().expect("keys start with a group");
    (*group, gram)
}
