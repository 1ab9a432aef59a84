//! A table's image: what an RDB file or a `DUMP` holds of it, as a series of parts.
//!
//! Chunks spell every gram out, which costs more time than all the rest of saving and loading, and
//! about doubles the size. So a table with a vocabulary saves that first, and then its token
//! rows as they are. Whatever is not in token rows goes into chunks, as does all of a table that has
//! no vocabulary. docs/persistence-format.md gives the bytes.
//!
//! ```text
//! part: a chunk, or "NG" | version: 3 | "T" | (length: u8 | token)...
//!                or "NG" | version: 3 | "R" | bucket of token rows...
//! ```

mod restorer;

use std::ops::ControlFlow;

pub use restorer::Restorer;

use super::PackedTable;
use super::bucket::Format;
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
            part: Vec::new(),
            chunk: ChunkWriter::new(self.schema()),
            emit,
        };
        let _ = saver.save(self);
    }
}

/// Holds what has not been emitted yet, in `part` or in `chunk` but never in both.
struct Saver<F> {
    part: Vec<u8>,
    chunk: ChunkWriter,
    emit: F,
}

impl<F: FnMut(&[u8]) -> ControlFlow<()>> Saver<F> {
    fn save(&mut self, table: &PackedTable) -> ControlFlow<()> {
        let (lexicons, codec) = (table.tree.lexicons(), table.tree.codec());
        let vocabulary = lexicons.current().vocabulary();
        for token in (0..vocabulary.len()).map(|id| vocabulary.token(id as _)) {
            let part = self.part_of(TOKENS_PART)?;
            part.push(token.len() as u8);
            part.extend_from_slice(token);
        }
        let mut gram = Vec::new();
        for bucket in table
            .tree
            .buckets_from(&[])
            .filter(|bucket| bucket.rows() > 0)
        {
            if bucket.format() != Format::Bytes && bucket.generation() == lexicons.current {
                bucket.save(self.part_of(ROWS_PART)?);
                continue;
            }
            if !self.part.is_empty() {
                self.flush()?;
            }
            bucket.read(
                lexicons,
                &mut gram,
                self,
                |_, _| true,
                |saver, gram, record| {
                    if saver.chunk.is_full() {
                        saver.flush()?;
                    }
                    codec.push(&mut saver.chunk, gram, record);
                    ControlFlow::Continue(())
                },
            )?;
        }
        self.flush()
    }

    /// A part of this kind that has room for more.
    fn part_of(&mut self, kind: &[u8; 4]) -> ControlFlow<(), &mut Vec<u8>> {
        if !self.part.starts_with(kind) || self.part.len() >= PART_BYTES {
            self.flush()?;
            self.part.extend(kind);
        }
        ControlFlow::Continue(&mut self.part)
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if !self.chunk.is_empty() {
            (self.emit)(&self.chunk.finish())?;
        } else if !self.part.is_empty() {
            (self.emit)(&self.part)?;
            self.part.clear();
        }
        ControlFlow::Continue(())
    }
}
