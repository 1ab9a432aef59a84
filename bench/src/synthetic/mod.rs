//! Seeded word 1..5-gram counts of any size, with no file and little memory.
//!
//! The entries form a tree, as real counts do: a gram's prefix is an entry, a frequent context has
//! many continuations with Zipf counts, and a gram seen once has one. `shape` numbers the tree's
//! nodes, so that any entry can be computed from its number alone, and `vocabulary` picks and
//! spells the words. Nothing repeats, since a context's continuations get different words.

mod shape;
mod vocabulary;

use std::io::{self, Write};

use self::shape::{MAX_ORDER, Shape};
use self::vocabulary::{MAX_SPELLING_BYTES, Spelling, Vocabulary};

/// The seed of every benchmark run.
pub const SEED: u64 = 1;
/// The stream takes this many numbers in a row before it jumps. They are grams of one order, as in
/// a file counted sentence by sentence, and share their family's cache misses.
const RUN_LINES: u64 = 32;
/// Each word with its separator, a count, and the newline.
const MAX_LINE_BYTES: usize = MAX_ORDER * MAX_SPELLING_BYTES + 21;
const WRITE_BYTES: usize = 1 << 16;

pub struct Generator {
    seed: u64,
    entries: u64,
    shape: Shape,
    vocabulary: Vocabulary,
}

impl Generator {
    pub fn new(entries: u64, seed: u64) -> Self {
        let shape = Shape::with_at_least(entries);
        let vocabulary = Vocabulary::new(shape.words(), seed);
        Self {
            seed,
            entries,
            shape,
            vocabulary,
        }
    }

    /// The `gram<TAB>count` lines of the entries with these numbers.
    pub fn lines(&self, numbers: impl Iterator<Item = u64>) -> Vec<u8> {
        let (mut lines, mut line) = (Vec::new(), [0; MAX_LINE_BYTES]);
        for number in numbers {
            let (len, _) = self.write_line(number, &mut line);
            lines.extend_from_slice(&line[..len]);
        }
        lines
    }

    /// Writes every entry, unsorted, and returns the sum of the counts.
    pub fn stream(&self, mut out: impl Write) -> io::Result<u64> {
        let mut lines = vec![0; WRITE_BYTES + MAX_LINE_BYTES];
        let (mut filled, mut total) = (0, 0);
        for run in scattered(self.entries.div_ceil(RUN_LINES)) {
            for number in run * RUN_LINES..self.entries.min((run + 1) * RUN_LINES) {
                let (len, count) = self.write_line(number, &mut lines[filled..]);
                (filled, total) = (filled + len, total + count);
                if filled >= WRITE_BYTES {
                    out.write_all(&lines[..filled])?;
                    filled = 0;
                }
            }
        }
        out.write_all(&lines[..filled])?;
        Ok(total)
    }

    /// Returns the line's length and its count. What lies past the line is scribbled on.
    fn write_line(&self, number: u64, out: &mut [u8]) -> (usize, u64) {
        let (family, mut member) = self.shape.locate(number);
        // A hash of the places so far: grams with the same prefix pick the same words for it.
        let mut path = self.seed;
        let mut words = [Spelling::default(); MAX_ORDER];
        for (word, band) in words.iter_mut().zip(&family.bands[..family.order]) {
            let place = band.first + (member % u64::from(band.len)) as u32;
            member /= u64::from(band.len);
            path = mix(path ^ u64::from(place));
            *word = self
                .vocabulary
                .spell(self.vocabulary.pick(place, band, path as u32));
        }
        let mut len = 0;
        for word in &words[..family.order] {
            len += word.write(&mut out[len..]);
        }
        out[len - 1] = b'\t';

        // Members of a family differ by up to a quarter, so that large counts do not repeat.
        let count = family.count - family.count / 4 + (((path >> 32) * (family.count / 2)) >> 32);
        let digits = if count < 10 {
            1
        } else {
            count.ilog10() as usize + 1
        };
        let mut rest = count;
        for digit in out[len..][..digits].iter_mut().rev() {
            (*digit, rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        out[len + digits] = b'\n';
        (len + digits + 1, count)
    }
}

/// Every number below `len` once, with neighbours far apart.
fn scattered(len: u64) -> impl Iterator<Item = u64> {
    let golden_section = (len as f64 * 0.618_033_988_749_895) as u64;
    let stride = (golden_section..)
        .find(|&stride| coprime(stride, len))
        .expect("len + 1 is coprime to len");
    (0..len).scan(0, move |number, _| {
        *number = (*number + stride) % len;
        Some(*number)
    })
}

fn mix(value: u64) -> u64 {
    let product = u128::from(value ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

fn coprime(a: u64, b: u64) -> bool {
    if b == 0 { a == 1 } else { coprime(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::corpus::parse_counts;

    fn streamed(entries: u64, seed: u64) -> (Vec<u8>, u64) {
        let mut lines = Vec::new();
        let total = Generator::new(entries, seed).stream(&mut lines).unwrap();
        (lines, total)
    }

    fn table(lines: &[u8]) -> HashMap<&[u8], i64> {
        let entries = parse_counts(lines, b'\t').map(Result::unwrap);
        entries.map(|entry| (entry.gram, entry.count)).collect()
    }

    #[test]
    fn entries_are_distinct_and_exactly_as_many_as_asked() {
        for entries in [1, 2, 17, 10_000, 65_536, 300_001] {
            let (lines, total) = streamed(entries, 7);
            assert_eq!(parse_counts(&lines, b'\t').count() as u64, entries);
            assert_eq!(table(&lines).len() as u64, entries);
            assert_eq!(table(&lines).values().sum::<i64>() as u64, total);
        }
    }

    #[test]
    fn any_entry_can_be_computed_again() {
        let (lines, _) = streamed(50_000, 7);
        let streamed = table(&lines);
        let again = Generator::new(50_000, 7).lines((0..50_000).step_by(50));
        assert_eq!(table(&again).len(), 1000);
        for (gram, count) in table(&again) {
            assert_eq!(streamed[gram], count);
        }
    }

    #[test]
    fn the_seed_decides_the_entries() {
        assert_eq!(streamed(1000, 1), streamed(1000, 1));
        assert_ne!(streamed(1000, 1), streamed(1000, 2));
    }

    #[test]
    fn entries_look_like_real_counts() {
        let (lines, _) = streamed(200_000, 7);
        let table = table(&lines);
        for gram in table.keys() {
            let last_space = gram.iter().rposition(|&byte| byte == b' ');
            assert!(last_space.is_none_or(|at| table.contains_key(&gram[..at])));
        }
        let ones = table.values().filter(|&&count| count == 1).count();
        assert!((160_000..190_000).contains(&ones), "{ones} counts of 1");

        let entries = parse_counts(&lines, b'\t').map(Result::unwrap);
        let grams: Vec<_> = entries.map(|entry| entry.gram).collect();
        let rises = grams.windows(2).filter(|pair| pair[0] < pair[1]).count();
        assert!((90_000..110_000).contains(&rises), "{rises} lines ascend");
    }
}
