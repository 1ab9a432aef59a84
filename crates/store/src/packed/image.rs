//! A table's image: what an RDB file or a `DUMP` holds of it, as a series of parts.
//!
//! Chunks spell every gram out, which costs more time than all the rest of saving and loading, and
//! more than doubles the size. So a table with a vocabulary saves that first, and then its token
//! rows as they are. Whatever is not in token rows goes into chunks, as does all of a table that has
//! no vocabulary. docs/persistence-format.md gives the bytes.
//!
//! ```text
//! part: a chunk, or "NG" | version: 3 | "T" | (length: u8 | token)...
//!                or "NG" | version: 3 | "R" | bucket of token rows...
//! ```

use std::mem::take;
use std::ops::ControlFlow;

use super::PackedTable;
use super::bucket::{Bucket, Fitness, Format, Piece, fitness};
use super::lexicon::UNKNOWN;
use super::record::{Codec, NEVER, Record};
use crate::bytes::common_prefix;
use crate::chunk::{Chunk, ChunkWriter};
use crate::limits::check_deadline;
use crate::statistics::{Statistics, Totals};
use crate::{Error, Merge, Result, Schema};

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

/// Makes a table from the parts of an image. They may be any bytes, since `RESTORE` takes them from
/// a client, so every row is checked as a chunk's entries are.
pub struct Restorer {
    table: PackedTable,
    /// That of each token of the image.
    fitness: Vec<Fitness>,
    /// The highest gram so far.
    last: Option<Vec<u8>>,
}

impl Restorer {
    pub fn new(schema: Schema) -> Self {
        Self {
            table: PackedTable::new(schema),
            fitness: Vec::new(),
            last: None,
        }
    }

    /// Adds the next part, and has `admit` check each of its grams. After an error the table may be
    /// half made, and the restorer must be dropped.
    pub fn add<E: From<Error>>(
        &mut self,
        part: &[u8],
        mut admit: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        match part.split_first_chunk() {
            Some((TOKENS_PART, tokens)) => Ok(self.add_tokens(tokens)?),
            Some((ROWS_PART, buckets)) => self.add_rows(buckets, admit),
            _ => {
                let chunk = Chunk::parse(part)?;
                chunk.entries().try_for_each(|entry| admit(entry.gram))?;
                self.table.load(&chunk, Merge::Overwrite)?;
                let highest = chunk
                    .len()
                    .checked_sub(1)
                    .map(|index| chunk.entry(index).gram.to_vec());
                self.last = take(&mut self.last).max(highest);
                Ok(())
            }
        }
    }

    pub fn finish(mut self) -> PackedTable {
        if !self.fitness.is_empty() {
            self.table.tree.edit(|editor| editor.release_ids());
        }
        self.table
    }

    fn add_tokens(&mut self, mut input: &[u8]) -> Result<()> {
        if self.last.is_some() {
            return Err(Error::BadImage("tokens come after entries"));
        }
        self.table.tree.edit(|editor| {
            let lexicon = editor.hold_ids();
            while let Some(&len) = input.split_off_first() {
                let is_new = |token: &&[u8]| lexicon.vocabulary().id(token) == UNKNOWN;
                let token = input.split_off(..usize::from(len)).filter(is_new);
                let token = token.filter(|token| lexicon.adopt(token).is_some());
                self.fitness.push(fitness(token.ok_or(Error::BadImage(
                    "a token is cut short, repeated or too long",
                ))?));
            }
            Ok(())
        })
    }

    fn add_rows<E: From<Error>>(
        &mut self,
        mut input: &[u8],
        mut admit: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (schema, codec) = (self.table.schema(), self.table.tree.codec());
        let (mut tally, mut totals) = (
            self.table.tree.tally().into_owned(),
            self.table.model_totals().into_owned(),
        );
        let (lexicons, mut pieces) = (self.table.tree.lexicons(), Vec::new());
        while !input.is_empty() {
            let bucket = Bucket::restore(&mut input, lexicons, &self.fitness);
            let bucket = bucket.ok_or(Error::BadImage("its token rows are malformed"))?;
            let (mut gram, mut first) = (Vec::with_capacity(64), None);
            let flow = bucket.read(
                lexicons,
                &mut gram,
                &mut first,
                |_, _| true,
                |first, gram, record| {
                    first.get_or_insert_with(|| gram.to_vec());
                    if let Err(error) = check_entry(&schema, codec, gram, record, &mut totals)
                        .map_err(E::from)
                        .and_then(|()| admit(gram))
                    {
                        return ControlFlow::Break(error);
                    }
                    tally.replace(gram, None, Some(record));
                    ControlFlow::Continue(())
                },
            );
            flow.break_value().map_or(Ok(()), Err)?;
            if first <= self.last {
                return Err(
                    Error::BadImage("its grams are not in strictly ascending order").into(),
                );
            }
            let mut separator = first.unwrap_or_default();
            separator.truncate(
                self.last
                    .replace(gram)
                    .map_or(0, |last| common_prefix(&last, &separator) + 1),
            );
            pieces.push(Piece { separator, bucket });
        }
        self.table.tree.edit(|editor| editor.append(pieces, tally));
        if schema.model.is_some() {
            *self.table.model_totals_mut() = totals;
        }
        Ok(())
    }
}

/// Refuses an entry that the table could not have been given, and adds a model's to its totals.
#[inline(always)]
fn check_entry(
    schema: &Schema,
    codec: Codec,
    gram: &[u8],
    record: Record,
    totals: &mut Totals,
) -> Result<()> {
    if let (Some(model), Some(tokens)) = (schema.model, schema.tokens) {
        let (order, mut rest) = (tokens.order(gram), record.value);
        let statistics =
            Statistics::read(&mut rest).filter(|_| rest.is_empty() && record.deadline == NEVER);
        let statistics = statistics.filter(|_| (1..=model.get()).contains(&order));
        let statistics = statistics.ok_or(Error::BadImage("an entry is not one of a model"))?;
        totals.replace(order, 0, statistics.adjusted);
        return Ok(());
    }
    if (codec != Codec::Bytes && record.value.len() > 8)
        || schema.ids.is_some_and(|digits| !digits.is_id(gram))
    {
        return Err(Error::BadImage(
            "an entry does not go with the table's VALUES or IDS",
        ));
    } else if record.deadline != NEVER {
        check_deadline(record.deadline)?;
    }
    schema.values.check(codec.value(record.value))
}
