//! A table's image: what an RDB file or a `DUMP` holds of it, as a series of parts.
//!
//! Chunks spell every gram out, which costs more time than all the rest of saving and loading, and
//! about doubles the size. So a table with a vocabulary saves that first, and then its token
//! rows, in the form of [`rows`]. Byte rows and literal rows go into chunks, as does all of a table that has
//! no vocabulary. docs/persistence-format.md gives the bytes.
//!
//! ```text
//! part: a chunk, or "NG" | version: 3 | "T" | (length: u8 | token)...
//!                or "NG" | version: 3 | "R" | bucket of token rows...
//! ```

mod restorer;
mod rows;
mod trie;

use std::ops::ControlFlow;

pub use restorer::Restorer;

use self::rows::{Encoder, Row};
use super::PackedTable;
use super::bucket::{Bucket, Format, MAX_DEPTH};
use super::lexicon::Lexicons;
use super::record::{Codec, Record};
use crate::Tokens;
use crate::chunk::ChunkWriter;

const TOKENS_PART: &[u8; 4] = b"NG\x03T";
const ROWS_PART: &[u8; 4] = b"NG\x03R";
/// A part ends once it has this many bytes.
const PART_BYTES: usize = 64 << 10;

impl PackedTable {
    /// Hands over the parts of the table's image, none of them empty, until `emit` breaks. Expired
    /// entries are in it too.
    pub fn save(&self, emit: impl FnMut(&[u8]) -> ControlFlow<()>) {
        let mut saver = Saver {
            lexicons: self.tree.lexicons(),
            codec: self.tree.codec(),
            part: Vec::new(),
            encoder: Encoder::default(),
            chunk: ChunkWriter::new(self.schema()),
            full_chunks: Vec::new(),
            emit,
        };
        let _ = saver.save(self);
    }
}

/// Holds what has not been emitted yet. Rows may not come before a gram that a reader has had, so
/// `part` goes out before the chunks, whose grams lie among its own or after them.
struct Saver<'a, F> {
    lexicons: &'a Lexicons,
    codec: Codec,
    part: Vec<u8>,
    encoder: Encoder,
    chunk: ChunkWriter,
    full_chunks: Vec<Vec<u8>>,
    emit: F,
}

impl<F: FnMut(&[u8]) -> ControlFlow<()>> Saver<'_, F> {
    fn save(&mut self, table: &PackedTable) -> ControlFlow<()> {
        let vocabulary = self.lexicons.current().vocabulary();
        for token in (0..vocabulary.len()).map(|id| vocabulary.token(id as _)) {
            self.begin_part(TOKENS_PART)?;
            self.part.push(token.len() as u8);
            self.part.extend_from_slice(token);
        }
        // Stored rows cannot hold the empty gram, which can only be in the first bucket.
        let mut has_empty_gram = table.tree.get(b"").is_some();
        for bucket in table.tree.buckets_from(&[]) {
            match bucket.format() {
                Format::Tokens(tokens)
                    if bucket.generation() == self.lexicons.current
                        && Encoder::can_hold(bucket.rows(), bucket.column_bytes(self.lexicons))
                        && !has_empty_gram =>
                {
                    self.begin_part(ROWS_PART)?;
                    self.save_rows(bucket, tokens);
                }
                _ => bucket.read_all(self.lexicons, |gram, record| self.save_entry(gram, record)),
            }
            has_empty_gram = false;
            if !self.full_chunks.is_empty() {
                self.flush_full()?;
            }
        }
        self.flush()
    }

    /// Saves the rows that have ids. The entries in literal rows and under them are spelled out.
    fn save_rows(&mut self, bucket: &Bucket, tokens: Tokens) {
        // Today the columns of a bucket without literals have the stored form already.
        if let Some(columns) = bucket.columns_if_all_have_ids() {
            return rows::write(tokens, columns, &mut self.part);
        }
        let mut branch = [Default::default(); MAX_DEPTH];
        // How many rows of the branch the encoder has, and how many come before its first literal.
        let (mut encoded, mut with_ids) = (0, MAX_DEPTH);
        for row in bucket.token_rows() {
            branch[row.depth] = (row.id, row.literal);
            encoded = row.depth.min(encoded);
            if row.depth <= with_ids {
                with_ids = row.literal.map_or(MAX_DEPTH, |_| row.depth);
            }
            let Some(record) = row.record else { continue };
            if with_ids <= row.depth {
                let mut gram = Vec::new();
                for (depth, &(id, literal)) in branch[..=row.depth].iter().enumerate() {
                    gram.extend(
                        tokens
                            .joiner()
                            .iter()
                            .filter(|_| depth > 0 && literal.is_none()),
                    );
                    gram.extend(
                        literal.unwrap_or_else(|| self.lexicons.current().vocabulary().token(id)),
                    );
                }
                self.save_entry(&gram, record);
                continue;
            }
            for (depth, &(id, _)) in branch[..=row.depth].iter().enumerate().skip(encoded) {
                let record = (depth == row.depth).then_some(record);
                self.encoder.push(Row { depth, id, record });
            }
            encoded = row.depth + 1;
        }
        self.encoder.finish(tokens, &mut self.part);
    }

    #[inline(always)]
    fn save_entry(&mut self, gram: &[u8], record: Record) {
        if self.chunk.is_full() {
            self.full_chunks.push(self.chunk.finish());
        }
        self.codec.push(&mut self.chunk, gram, record);
    }

    /// Makes `part` one of this kind that has room for more.
    fn begin_part(&mut self, kind: &[u8; 4]) -> ControlFlow<()> {
        if !self.part.starts_with(kind) || self.part.len() >= PART_BYTES {
            self.flush()?;
            self.part.extend(kind);
        }
        ControlFlow::Continue(())
    }

    fn flush_full(&mut self) -> ControlFlow<()> {
        if self.part.len() > ROWS_PART.len() {
            (self.emit)(&self.part)?;
        }
        self.part.clear();
        (self.full_chunks.drain(..)).try_for_each(|chunk| (self.emit)(&chunk))
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if !self.chunk.is_empty() {
            self.full_chunks.push(self.chunk.finish());
        }
        self.flush_full()
    }
}
