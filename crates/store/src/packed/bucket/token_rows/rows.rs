//! Writing token rows one after another.

use super::head::{self, HAS_DEADLINE, MAX_WIDE_BYTES, ONE, SMALL, SmallLen, WIDE};
use super::read::TokenRow;
use super::{COLUMNS, Extent, MAX_BYTES, MAX_DEPTH, MAX_ROWS};
use crate::bytes::array_at;
use crate::packed::block::Block;
use crate::packed::lexicon::TokenId;
use crate::packed::record::{DEADLINE_BYTES, NEVER, Record};

/// About what a row takes without its value, in sixteenths of a byte.
pub const ROW_COST: usize = 38;
/// What a literal row takes without its bytes and its value.
pub const LITERAL_ROW_COST: usize = 64;

/// What a record adds to its row, in sixteenths of a byte. `None` if it is too long for one.
#[inline(always)]
pub fn record_cost(record: Record) -> Option<usize> {
    match head::value_bits(Some(record), SmallLen::One) {
        ONE => Some(0),
        SMALL => Some(16),
        _ => {
            (head::wide_bytes(record) <= MAX_WIDE_BYTES).then(|| 16 + 16 * head::wide_bytes(record))
        }
    }
}

/// The bucket that has these columns.
pub fn join(first_byte: u8, small_len: SmallLen, columns: [&[u8]; COLUMNS]) -> Block {
    let extent = Extent::from_columns(columns.map(<[u8]>::len));
    let header = extent.header(first_byte, small_len);
    Block::joined(extent.least_len(), [&header[..]].into_iter().chain(columns))
}

/// Up to `ROWS` rows that are being written, with up to `WIDE_BYTES` of wide records.
pub struct Writer<const ROWS: usize, const WIDE_BYTES: usize> {
    pub(super) extent: Extent,
    small_len: SmallLen,
    heads: [u8; ROWS],
    lows: [u8; ROWS],
    highs: [[u8; 2]; ROWS],
    smalls: [[u8; SmallLen::Three as usize]; ROWS],
    wide_lens: [u8; ROWS],
    wides: [u8; WIDE_BYTES],
    literals: Vec<u8>,
}

/// Room for the rows of one gram.
pub type GramRows = Writer<MAX_DEPTH, MAX_WIDE_BYTES>;
/// Room for a bucket, and for the gram that takes it past its limits.
pub type Rows = Writer<{ MAX_ROWS + MAX_DEPTH }, { MAX_BYTES + MAX_WIDE_BYTES }>;

impl<const ROWS: usize, const WIDE_BYTES: usize> Writer<ROWS, WIDE_BYTES> {
    #[inline(always)]
    pub fn new(small_len: SmallLen) -> Self {
        Self {
            small_len,
            extent: Extent::default(),
            heads: [0; ROWS],
            lows: [0; ROWS],
            highs: [[0; 2]; ROWS],
            smalls: [[0; _]; ROWS],
            wide_lens: [0; ROWS],
            wides: [0; WIDE_BYTES],
            literals: Vec::new(),
        }
    }

    /// Appends a row. Its record must have a [`record_cost`].
    #[inline(always)]
    pub fn push(&mut self, depth: usize, id: TokenId, record: Option<Record>) {
        let (extent, value) = (&mut self.extent, head::value_bits(record, self.small_len));
        let head = head::depth_bits(depth) | value | head::class_of(id);
        let [low, highs @ .., _] = id.to_le_bytes();
        self.heads[extent.rows] = head;
        self.lows[extent.rows] = low;
        extent.rows += 1;
        // Bytes that the row has no use for are written all the same, and then not counted. That
        // is quicker than a branch which cannot be predicted.
        self.highs.as_flattened_mut()[extent.highs..][..2].copy_from_slice(&highs);
        extent.highs += head::highs_len(head);
        match record {
            Some(record) if value == WIDE => self.push_wide(record),
            Some(record) => {
                let smalls = &mut self.smalls.as_flattened_mut()[extent.small_bytes..];
                match *record.value {
                    [byte] => smalls[0] = byte,
                    _ => smalls[..record.value.len()].copy_from_slice(record.value),
                }
                extent.small_bytes += usize::from(value == SMALL) * record.value.len();
            }
            None => {}
        }
    }

    /// Appends a row that has these bytes in place of an id.
    pub(super) fn push_literal(&mut self, depth: usize, bytes: &[u8], record: Option<Record>) {
        self.literals.truncate(self.extent.literal_bytes);
        self.literals.extend_from_slice(bytes);
        self.extent.literal_bytes += bytes.len();
        self.push(depth, head::LITERAL + bytes.len() as TokenId, record);
    }

    /// Appends a row of another bucket.
    #[inline(always)]
    pub(super) fn push_row(&mut self, row: TokenRow) {
        match row.literal {
            Some(bytes) => self.push_literal(row.depth, bytes, row.record),
            None => self.push(row.depth, row.id, row.record),
        }
    }

    fn push_wide(&mut self, record: Record) {
        let len = head::wide_bytes(record);
        debug_assert!(len <= MAX_WIDE_BYTES);
        let bytes = &mut self.wides[self.extent.wide_bytes..][..len];
        let (value, deadline) = bytes.split_at_mut(record.value.len());
        value.copy_from_slice(record.value);
        self.wide_lens[self.extent.wide_rows] = len as u8;
        if record.deadline != NEVER {
            deadline.copy_from_slice(&record.deadline.to_le_bytes()[..DEADLINE_BYTES]);
            self.wide_lens[self.extent.wide_rows] |= HAS_DEADLINE;
        }
        self.extent.wide_rows += 1;
        self.extent.wide_bytes += len;
    }

    #[inline(always)]
    pub(super) fn columns(&self) -> [&[u8]; COLUMNS] {
        let extent = &self.extent;
        [
            &self.heads[..extent.rows],
            &self.lows[..extent.rows],
            &self.highs.as_flattened()[..extent.highs],
            &self.smalls.as_flattened()[..extent.small_bytes],
            &self.wide_lens[..extent.wide_rows],
            &self.wides[..extent.wide_bytes],
            &self.literals[..extent.literal_bytes],
        ]
    }

    pub(in crate::packed::bucket) fn to_block(&self, first_byte: u8) -> Block {
        join(first_byte, self.small_len, self.columns())
    }

    /// Takes back the last row.
    fn pop(&mut self) {
        let extent = &mut self.extent;
        extent.rows -= 1;
        let head = self.heads[extent.rows];
        extent.highs -= head::highs_len(head);
        let highs = array_at(self.highs.as_flattened(), extent.highs);
        let id = head::id_of(head, self.lows[extent.rows], highs);
        extent.literal_bytes -= head::literal_len(id).unwrap_or(0);
        extent.small_bytes -= usize::from(head & head::VALUE == SMALL) * self.small_len as usize;
        if head & head::VALUE == WIDE {
            extent.wide_rows -= 1;
            extent.wide_bytes -= usize::from(self.wide_lens[extent.wide_rows] & head::WIDE_LEN);
        }
    }

    /// Takes back the last entry, with the rows that only lead to it.
    pub(super) fn pop_entry(&mut self) {
        self.pop();
        self.pop_rows_without_value();
    }

    pub(super) fn pop_rows_without_value(&mut self) {
        while self.heads[..self.extent.rows]
            .last()
            .is_some_and(|head| head & head::VALUE == head::NO_VALUE)
        {
            self.pop();
        }
    }
}
