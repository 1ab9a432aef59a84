//! Making a table from the parts of its image.

use std::ops::ControlFlow;

use super::rows::{self, Row};
use super::trie::{self, Fitness, fitness};
use super::{ROWS_PART, TOKENS_PART};
use crate::bytes::common_prefix;
use crate::chunk::Chunk;
use crate::limits::check_deadline;
use crate::packed::bucket::{Bucket, Format, Piece};
use crate::packed::lexicon::UNKNOWN;
use crate::packed::record::{Codec, NEVER, Record};
use crate::packed::tally::Tally;
use crate::statistics::{Statistics, Totals};
use crate::{Error, Merge, PackedTable, Result, Schema, Tokens, frozen, shard};

const NOT_OF_A_MODEL: Error = Error::BadImage("an entry is not one of a model");

/// Takes the parts of an image. They may be any bytes, since `RESTORE` has them from a client, so
/// every row is checked as a chunk's entries are.
pub struct Restorer {
    table: PackedTable,
    /// The table's index among the shards of a larger one, and how many those are.
    shard: Option<(u16, u16)>,
    /// That of each token of the image.
    fitness: Vec<Fitness>,
    /// The highest gram so far.
    last: Option<Vec<u8>>,
}

/// What a table's entries add up to.
struct Sums {
    schema: Schema,
    tally: Tally,
    totals: Totals,
}

impl Restorer {
    /// With `shard`, an index and a count, it refuses the grams of the other shards.
    pub fn new(schema: Schema, shard: Option<(u16, u16)>) -> Self {
        Self {
            table: PackedTable::new(schema),
            shard,
            fitness: Vec::new(),
            last: None,
        }
    }

    /// Adds the next part.
    pub fn with_part(mut self, part: &[u8]) -> Result<Self> {
        match part.split_first_chunk() {
            Some((TOKENS_PART, tokens)) => self.add_tokens(tokens)?,
            Some((ROWS_PART, buckets)) => self.add_rows(buckets)?,
            _ => self.add_chunk(&Chunk::parse(part)?)?,
        }
        Ok(self)
    }

    /// The table.
    pub fn finish(self) -> PackedTable {
        self.table
    }

    fn add_chunk(&mut self, chunk: &Chunk) -> Result<()> {
        chunk
            .entries()
            .try_for_each(|entry| self.check_route(entry.gram))?;
        self.table.load(chunk, Merge::Overwrite)?;
        let highest = chunk
            .len()
            .checked_sub(1)
            .map(|index| chunk.entry(index).gram.to_vec());
        self.last = self.last.take().max(highest);
        Ok(())
    }

    fn add_tokens(&mut self, mut input: &[u8]) -> Result<()> {
        const BAD_TOKEN: Error = Error::BadImage("a token is cut short, repeated or too long");
        if self.last.is_some() || input.is_empty() {
            return Err(Error::BadImage(
                "its tokens are missing, or come after entries",
            ));
        }
        let Schema { model, tokens, .. } = self.table.schema();
        self.table.tree.edit(|editor| {
            let lexicon = editor.lexicon();
            while let Some(&len) = input.split_off_first() {
                let is_new = |token: &&[u8]| lexicon.vocabulary().id(token) == UNKNOWN;
                let token = input
                    .split_off(..usize::from(len))
                    .filter(is_new)
                    .ok_or(BAD_TOKEN)?;
                lexicon.intern(token).ok_or(BAD_TOKEN)?;
                // A model has only such tokens as a text splits into.
                let is_allowed = |kind: Tokens| {
                    model.is_none() || tokens != Some(kind) || kind.is_joined(token, 0)
                };
                self.fitness.push(fitness(token, is_allowed));
            }
            Ok(())
        })
    }

    fn add_rows(&mut self, mut input: &[u8]) -> Result<()> {
        let mut sums = Sums {
            schema: self.table.schema(),
            tally: self.table.tree.tally().into_owned(),
            totals: self.table.model_totals().into_owned(),
        };
        let (mut pieces, mut rows) = (Vec::new(), Vec::with_capacity(rows::MAX_ROWS));
        let lexicons = self.table.tree.lexicons();
        while !input.is_empty() {
            const MALFORMED: Error = Error::BadImage("its token rows are malformed");
            let (tokens, columns) = rows::decode(&mut input, &mut rows).ok_or(MALFORMED)?;
            let ends = trie::ends_of(
                &rows,
                tokens,
                lexicons.current().vocabulary(),
                &self.fitness,
            );
            let [mut separator, last] = ends.filter(|ends| !ends[0].is_empty()).ok_or(MALFORMED)?;
            let in_memory = rows.iter().map(|row| (row.depth, row.id, row.record));
            let bucket = Bucket::of_token_rows(tokens, lexicons, in_memory, columns);
            if let Some(before) = self.last.replace(last) {
                if before >= separator {
                    return Err(Error::BadImage(
                        "its grams are not in strictly ascending order",
                    ));
                }
                separator.truncate(common_prefix(&before, &separator) + 1);
            }
            self.add_entries(&bucket, &rows, &mut sums)?;
            pieces.push(Piece { separator, bucket });
        }
        self.table
            .tree
            .edit(|editor| editor.append(pieces, sums.tally));
        if Codec::of(&sums.schema) == Codec::Statistics {
            *self.table.model_totals_mut() = sums.totals;
        }
        Ok(())
    }

    /// Checks a bucket's entries and adds them up. Grams are spelled out only if that needs them.
    fn add_entries(&self, bucket: &Bucket, rows: &[Row], sums: &mut Sums) -> Result<()> {
        let Schema {
            tokens, ids, model, ..
        } = sums.schema;
        let lexicons = self.table.tree.lexicons();
        let depth_is_order = tokens.is_none_or(|tokens| bucket.format() == Format::Tokens(tokens));
        if depth_is_order && ids.is_none() && self.shard.is_none() {
            let vocabulary = lexicons.current().vocabulary();
            let unknown = tokens.map_or(UNKNOWN, |tokens| vocabulary.id(tokens.unknown()));
            return rows.iter().try_for_each(|row| match row.record {
                Some(record) => {
                    sums.add(row.depth + 1, (row.depth, row.id) == (0, unknown), record)
                }
                None => Ok(()),
            });
        }
        let add = |sums: &mut Sums, gram: &[u8], record| {
            if ids.is_some_and(|digits| !digits.is_id(gram)) {
                return Err(Error::BadImage("it has IDS, and a gram that is no such id"));
            } else if model
                .and(tokens)
                .is_some_and(|tokens| !tokens.is_joined(gram, 0))
            {
                return Err(NOT_OF_A_MODEL);
            }
            self.check_route(gram)?;
            let is_unknown = tokens.is_some_and(|tokens| gram == tokens.unknown());
            sums.add(
                tokens.map_or(0, |tokens| tokens.order(gram)),
                is_unknown,
                record,
            )
        };
        bucket.prefetch_tokens(lexicons);
        let flow = bucket.read(
            lexicons,
            &mut Vec::new(),
            sums,
            |_, _| true,
            |sums, gram, record| {
                add(sums, gram, record).map_or_else(ControlFlow::Break, ControlFlow::Continue)
            },
        );
        flow.break_value().map_or(Ok(()), Err)
    }

    #[inline]
    fn check_route(&self, gram: &[u8]) -> Result<()> {
        match self.shard {
            Some((index, count)) if shard::route(&self.table.schema(), gram, count) != index => {
                Err(Error::BadImage(
                    "WRONGSHARD, it has a gram that belongs to another shard",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl Sums {
    /// Refuses a record that the table could not have been given.
    #[inline(always)]
    fn add(&mut self, order: usize, is_unknown_token: bool, record: Record) -> Result<()> {
        let codec = Codec::of(&self.schema);
        if let Some(model) = self.schema.model {
            if record.deadline != NEVER || !(1..=model.get()).contains(&order) {
                return Err(NOT_OF_A_MODEL);
            } else if self.schema.is_frozen {
                frozen::check_record(record.value, is_unknown_token).or(Err(NOT_OF_A_MODEL))?;
            } else {
                let mut rest = record.value;
                let statistics = Statistics::read(&mut rest).filter(|_| rest.is_empty());
                self.totals
                    .replace(order, 0, statistics.ok_or(NOT_OF_A_MODEL)?.adjusted);
            }
        } else if record.value.len() > 1 {
            // Any one byte is a valid value of every kind.
            if codec != Codec::Bytes && record.value.len() > 8 {
                return Err(Error::BadImage("a number is too long"));
            }
            self.schema.values.check(codec.value(record.value))?;
        }
        if record.deadline != NEVER {
            check_deadline(record.deadline)?;
        }
        self.tally.replace_of_order(order, None, Some(record));
        Ok(())
    }
}
