//! The stored form of token rows, version 3. docs/persistence-format.md gives its bytes.
//!
//! Files that hold it must always open, so it has its own constants and shares none with the rows in
//! memory, which may change. It has no literal rows: their entries are saved in chunks.

use crate::Tokens;
use crate::bytes::word_at;
use crate::packed::lexicon::TokenId;
use crate::packed::record::{NEVER, Record};

pub const MAX_ROWS: usize = 256;
pub const MAX_DEPTH: usize = 8;
const MAX_BYTES: usize = 2560;
const HEADER_BYTES: usize = 11;
const KINDS_OF_TOKENS: [Tokens; 2] = [Tokens::Chars, Tokens::Words];

/// The kinds of value.
const NONE: u8 = 0;
const ONE: u8 = 1;
const SMALL: u8 = 2;
const WIDE: u8 = 3;

const HAS_DEADLINE: u8 = 0x80;
const DEADLINE_BYTES: usize = 6;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub depth: usize,
    pub id: TokenId,
    pub record: Option<Record<'a>>,
}

/// The columns of a bucket that is being written.
#[derive(Default)]
pub struct Encoder {
    heads: Vec<u8>,
    lows: Vec<u8>,
    highs: Vec<u8>,
    smalls: Vec<u8>,
    wide_lens: Vec<u8>,
    wides: Vec<u8>,
}

impl Encoder {
    /// Whether one bucket can take this many rows, whose columns have this many bytes.
    pub fn can_hold(rows: usize, column_bytes: usize) -> bool {
        rows <= MAX_ROWS && HEADER_BYTES + column_bytes <= MAX_BYTES
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row) {
        let [low, second, third, _] = row.id.to_le_bytes();
        let (class, highs) = match (third, second) {
            (0, ..5) => (second, 0),
            (..2, _) => (5 + third, 1),
            _ => (7, 2),
        };
        self.highs.extend([second, third]);
        self.highs.truncate(self.highs.len() - 2 + highs);
        let kind = match row.record {
            None => NONE,
            Some(Record {
                value: &[byte],
                deadline: NEVER,
            }) => {
                self.smalls.push(byte);
                self.smalls
                    .truncate(self.smalls.len() - usize::from(byte == 1));
                if byte == 1 { ONE } else { SMALL }
            }
            Some(Record { value, deadline }) => {
                let deadline_len = usize::from(deadline != NEVER) * DEADLINE_BYTES;
                let flag = u8::from(deadline != NEVER) * HAS_DEADLINE;
                self.wide_lens
                    .push((value.len() + deadline_len) as u8 | flag);
                self.wides.extend_from_slice(value);
                self.wides
                    .extend_from_slice(&deadline.to_le_bytes()[..deadline_len]);
                WIDE
            }
        };
        self.heads.push((row.depth as u8) << 5 | kind << 3 | class);
        self.lows.push(low);
    }

    /// Appends the bucket, if it has any rows, and starts another.
    pub fn finish(&mut self, tokens: Tokens, out: &mut Vec<u8>) {
        if self.heads.is_empty() {
            return;
        }
        write(tokens, self.columns(), out);
        let Self {
            heads,
            lows,
            highs,
            smalls,
            wide_lens,
            wides,
        } = self;
        [heads, lows, highs, smalls, wide_lens, wides]
            .into_iter()
            .for_each(Vec::clear);
    }

    #[inline(always)]
    fn columns(&self) -> [&[u8]; 6] {
        [
            &self.heads,
            &self.lows,
            &self.highs,
            &self.smalls,
            &self.wide_lens,
            &self.wides,
        ]
    }
}

/// Appends a bucket with these columns.
pub fn write(tokens: Tokens, columns: [&[u8]; 6], out: &mut Vec<u8>) {
    let lens = columns.map(<[u8]>::len);
    assert!(Encoder::can_hold(lens[0], lens.iter().sum()));
    out.push(u8::from(tokens == KINDS_OF_TOKENS[1]));
    out.extend(lens[1..].iter().flat_map(|&len| (len as u16).to_le_bytes()));
    columns
        .iter()
        .for_each(|column| out.extend_from_slice(column));
}

/// Takes a bucket off the front of `input`, puts its rows in `rows`, and returns its columns. `None`
/// unless each column is as long as the heads say, and each id and record is in its shortest form.
#[inline(always)]
pub fn decode<'a>(
    input: &mut &'a [u8],
    rows: &mut Vec<Row<'a>>,
) -> Option<(Tokens, [&'a [u8]; 6])> {
    let header = input.split_off(..HEADER_BYTES)?;
    let tokens = *KINDS_OF_TOKENS.get(usize::from(header[0]))?;
    let [count, highs, smalls, wide_lens, wides] =
        [1, 3, 5, 7, 9].map(|at| usize::from(u16::from_le_bytes([header[at], header[at + 1]])));
    let lens = [count, count, highs, smalls, wide_lens, wides];
    let mut body = input.split_off(..lens.iter().sum())?;
    if !(1..=MAX_ROWS).contains(&count) || HEADER_BYTES + body.len() > MAX_BYTES {
        return None;
    }
    let columns = lens.map(|len| {
        body.split_off(..len)
            .expect("the body is as long as its columns")
    });
    let [heads, lows, highs, smalls, mut wide_lens, mut wides] = columns;
    let (mut high, mut small, mut are_ids_shortest) = (0, 0, true);
    rows.clear();
    for (&head, &low) in heads.iter().zip(lows) {
        // Classes and kinds come in no order, so they pick from tables: a branch would be mispredicted.
        const FROM_CLASS: [u32; 8] = [0, 1, 2, 3, 4, 0, 0x100, 0];
        const HIGHS: [usize; 8] = [0, 0, 0, 0, 0, 1, 1, 2];
        let (class, kind) = (usize::from(head & 7), head >> 3 & 3);
        let from_highs =
            word_at(highs, high.min(highs.len())) as u32 & ((1 << (8 * HIGHS[class])) - 1);
        high += HIGHS[class];
        const LEAST_HIGHS: [u32; 8] = [0, 0, 0, 0, 0, 5, 0, 0x200];
        are_ids_shortest &= from_highs >= LEAST_HIGHS[class];
        let record = match kind {
            NONE => None,
            WIDE => Some(decode_wide(*wide_lens.split_off_first()?, &mut wides)?),
            _ => {
                let stored = smalls.get(small..small + 1).unwrap_or(&[0]);
                small += usize::from(kind == SMALL);
                let value = std::hint::select_unpredictable(kind == SMALL, stored, &[1]);
                Some(Record {
                    value,
                    deadline: NEVER,
                })
            }
        };
        rows.push(Row {
            depth: usize::from(head >> 5),
            id: (FROM_CLASS[class] | from_highs) << 8 | u32::from(low),
            record,
        });
    }
    let is_used_up =
        (high, small) == (highs.len(), smalls.len()) && wide_lens.is_empty() && wides.is_empty();
    (is_used_up && are_ids_shortest && !smalls.contains(&1)).then_some((tokens, columns))
}

fn decode_wide<'a>(len: u8, wides: &mut &'a [u8]) -> Option<Record<'a>> {
    let bytes = wides.split_off(..usize::from(len & !HAS_DEADLINE))?;
    if len & HAS_DEADLINE == 0 {
        return (len != 1).then_some(Record {
            value: bytes,
            deadline: NEVER,
        });
    }
    let (value, deadline) = bytes.split_at(bytes.len().checked_sub(DEADLINE_BYTES)?);
    Some(Record {
        value,
        deadline: word_at(deadline, 0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_only_in_the_lowest_class_that_holds_it() {
        let id_in = |class: u8, highs: &[u8]| {
            let (mut bytes, mut rows) = (Vec::new(), Vec::new());
            write(
                Tokens::Words,
                [&[ONE << 3 | class], &[9], highs, &[], &[], &[]],
                &mut bytes,
            );
            decode(&mut &bytes[..], &mut rows).map(|_| rows[0].id)
        };
        assert_eq!(id_in(4, &[]), Some(0x409));
        assert_eq!(id_in(5, &[5]), Some(0x509));
        assert_eq!(id_in(6, &[0]), Some(0x1_0009));
        assert_eq!(id_in(7, &[0, 2]), Some(0x2_0009));
        for (class, highs) in [(5, &[4][..]), (7, &[5, 0]), (7, &[255, 1])] {
            assert_eq!(id_in(class, highs), None, "{class} {highs:?}");
        }
    }
}
