//! Visiting every bucket of a table, a bounded step at a time.
//!
//! A removal follows the table's roster where there is one. Any other walk tries every possible id
//! where there are few beside the database's keys, and otherwise scans those keys. A stranger's key
//! can look like a bucket, so only fields whose bucket id is the hash's name count.
//!
//! ```text
//! cursor: i<next index>, k<SCAN cursor> or e . HSCAN cursor . least field . pending ids
//! ```

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use ngram_store::chunk::{self, ChunkWriter};
use ngram_store::{Entry, Value};

use super::permission::Reach;
use super::roster::Roster;
use super::{Claim, Field, Hashes};
use crate::cursor;
use crate::error::{Error, Result};
use crate::host::OwnedStr;

/// Trying an id costs about as much as scanning a key, and never meets a bucket twice.
const IDS_TRIED_PER_KEY: u128 = 4;
const KEYS_PER_SCAN: usize = 32;
/// This many of the largest entries still fit in a chunk.
const FIELDS_PER_PAGE: usize = 64;
/// Keys and fields looked at for one page or chunk, which is a millisecond or two of work.
const READ_EFFORT: usize = 2048;
/// What a chunk can take beyond its fields' and values' own bytes: for each entry, and once.
const ENTRY_OVERHEAD: usize = 24;
const CHUNK_OVERHEAD: usize = 8192;

/// How far a walk has come.
#[derive(Default)]
pub struct Walk {
    listing: Listing,
    /// While the walk follows a roster: that, and the id to go on from.
    roster: Option<(Arc<Roster>, Vec<u8>)>,
    /// Ids of buckets that are listed and not finished. The last is being read.
    pending: Vec<Vec<u8>>,
    field_cursor: u64,
    /// Fields before this one are done, in a bucket that one chunk could not hold.
    least_field: Vec<u8>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Listing {
    #[default]
    Start,
    Ids(u64),
    Keys(u64),
    End,
}

/// What one `HSCAN` gave of the table's entries.
struct Page {
    fields: Vec<(Vec<u8>, Field)>,
    next: u64,
}

impl Walk {
    /// A walk that follows the table's roster. It has no cursor.
    pub fn over(claim: &Claim) -> Self {
        Self {
            roster: claim.roster.clone().map(|roster| (roster, Vec::new())),
            ..Self::default()
        }
    }

    pub fn from_cursor(cursor: &[u8]) -> Result<Self> {
        Self::parse(cursor).ok_or_else(cursor::invalid)
    }

    fn parse(cursor: &[u8]) -> Option<Self> {
        let cursor = str::from_utf8(cursor).ok()?;
        if cursor == cursor::ENDS {
            return Some(Self::default());
        }
        let mut parts = cursor.split('.');
        Some(Self {
            roster: None,
            listing: match parts.next()?.split_at_checked(1)? {
                ("i", index) => Listing::Ids(index.parse().ok()?),
                ("k", position) => Listing::Keys(position.parse().ok()?),
                ("e", "") => Listing::End,
                _ => return None,
            },
            field_cursor: parts.next()?.parse().ok()?,
            least_field: hex::decode(parts.next()?).ok()?,
            pending: parts
                .map(|id| hex::decode(id).ok())
                .collect::<Option<_>>()?,
        })
    }

    pub fn to_cursor(&self) -> String {
        let listing = match self.listing {
            Listing::Ids(index) => format!("i{index}"),
            Listing::Keys(position) => format!("k{position}"),
            _ if self.pending.is_empty() => return cursor::ENDS.into(),
            _ => "e".into(),
        };
        let bytes = [&self.least_field].into_iter().chain(&self.pending);
        let bytes: Vec<_> = bytes.map(hex::encode).collect();
        format!("{listing}.{}.{}", self.field_cursor, bytes.join("."))
    }

    pub fn is_done(&self) -> bool {
        self.listing == Listing::End && self.pending.is_empty()
    }

    /// Moves on to the current bucket's next page, or with 0 to the next bucket.
    fn advance(&mut self, field_cursor: u64) {
        self.field_cursor = field_cursor;
        if field_cursor == 0 {
            self.pending.pop();
            self.least_field.clear();
        }
    }
}

impl Hashes<'_> {
    /// Visits about `count` entries, and passes on those that start with `prefix`. If `each` has had
    /// enough, it still gets the rest of one `HSCAN`, within which no cursor can point.
    pub fn scan(
        &self,
        walk: &mut Walk,
        prefix: &[u8],
        count: usize,
        mut each: impl FnMut(&[u8], Value) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut effort, mut left) = (READ_EFFORT, count);
        while left > 0
            && let Some(name) = self.next_bucket(walk, &mut effort)?
        {
            let page = self.read_page(walk, &name, &mut effort)?;
            for (gram, field) in page
                .fields
                .iter()
                .filter(|(gram, _)| gram.starts_with(prefix))
            {
                if each(gram, field.value(self.buckets.schema.values, gram)?).is_break() {
                    left = 0;
                }
            }
            left = left.saturating_sub(page.fields.len());
            walk.advance(page.next);
        }
        Ok(())
    }

    /// The walk's next entries, as one chunk.
    pub fn dump(&self, walk: &mut Walk) -> Result<Vec<u8>> {
        let (mut effort, mut fields) = (READ_EFFORT, BTreeMap::new());
        let mut room = chunk::MAX_BYTES - CHUNK_OVERHEAD;
        while let Some(name) = self.next_bucket(walk, &mut effort)? {
            let mut page = self.read_page(walk, &name, &mut effort)?;
            self.add_deadlines(&name, &mut page)?;
            page.fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            let mut fitting = 0;
            for (gram, field) in page.fields.iter().take(chunk::MAX_ENTRIES - fields.len()) {
                ngram_store::limits::check_gram(gram)?;
                field.value(self.buckets.schema.values, gram)?;
                let Some(left) = room.checked_sub(gram.len() + field.text.len() + ENTRY_OVERHEAD)
                else {
                    break;
                };
                (room, fitting) = (left, fitting + 1);
            }
            if fitting == page.fields.len() {
                fields.extend(page.fields);
                walk.advance(page.next);
                continue;
            }
            // A listpack comes whole, however large the server lets it grow, and is split by its
            // fields' order. Any other page waits for the next chunk.
            if walk.field_cursor == 0 && page.next == 0 {
                walk.least_field = page.fields[fitting].0.clone();
                fields.extend(page.fields.drain(..fitting));
            } else if fields.is_empty() {
                return Err(Error::new("one page of a bucket is too large for a chunk"));
            }
            break;
        }
        let mut writer = ChunkWriter::new(self.buckets.schema);
        for (gram, field) in &fields {
            let value = field.value(self.buckets.schema.values, gram)?;
            writer.push(Entry {
                gram,
                value,
                deadline: field.deadline,
            })?;
        }
        Ok(writer.finish())
    }

    /// Checks the user's permission for the walk's next buckets.
    pub fn check_some(&self, walk: &mut Walk, mut effort: usize) -> Result<()> {
        while self.next_bucket(walk, &mut effort)?.is_some() {
            walk.advance(0);
        }
        Ok(())
    }

    /// Removes the walk's next entries, here and on replicas.
    pub fn remove_some(&self, walk: &mut Walk, mut effort: usize) -> Result<()> {
        let mut owned = Vec::new();
        while let Some(name) = self.next_bucket(walk, &mut effort)? {
            if self.buckets.owned {
                owned.push(name);
                walk.advance(0);
                continue;
            }
            let page = self.read_page(walk, &name, &mut effort)?;
            if !page.fields.is_empty() {
                let grams = page.fields.iter().map(|(gram, _)| gram);
                self.ctx
                    .call_replicated(c"HDEL", [&name].into_iter().chain(grams))?;
            }
            walk.advance(page.next);
        }
        if !owned.is_empty() {
            self.ctx.call_replicated(c"UNLINK", owned)?;
        }
        Ok(())
    }

    /// The name of the bucket that the walk is at; `None` at the end, or once the effort is spent.
    fn next_bucket(&self, walk: &mut Walk, effort: &mut usize) -> Result<Option<Vec<u8>>> {
        while *effort > 0 && !walk.is_done() {
            *effort -= 1;
            let Some(id) = walk.pending.last() else {
                self.list_more(walk, effort)?;
                continue;
            };
            let name = self.buckets.name(id);
            let string = OwnedStr::new(&name);
            if self.is_id(id) && self.ctx.open_quietly(&string).is_hash() {
                self.check_permission(&string, Reach::AllFields)?;
                return Ok(Some(name));
            }
            walk.advance(0);
        }
        Ok(None)
    }

    fn is_id(&self, id: &[u8]) -> bool {
        let bits = self.buckets.bits;
        id.len() == bits.id_len() && id[id.len() - 1] & !bits.last_byte_mask() == 0
    }

    fn list_more(&self, walk: &mut Walk, effort: &mut usize) -> Result<()> {
        if let Some((roster, from)) = walk.roster.take() {
            match roster.list(&from, KEYS_PER_SCAN, &mut walk.pending) {
                Some(Some(next)) => walk.roster = Some((roster, next)),
                Some(None) => walk.listing = Listing::End,
                // The listing is still at its start, and goes on without the roster.
                None => {}
            }
            return Ok(());
        }
        let bits = self.buckets.bits;
        let possible_ids = 1u128 << bits.width();
        walk.listing = match walk.listing {
            Listing::Start
                if possible_ids <= IDS_TRIED_PER_KEY * u128::from(self.ctx.db_size()) =>
            {
                Listing::Ids(0)
            }
            Listing::Start => Listing::Keys(0),
            Listing::Ids(index) if u128::from(index) < possible_ids => {
                let mut id = u128::from(index).to_le_bytes()[..bits.id_len()].to_vec();
                id[bits.id_len() - 1] <<= bits.last_byte_mask().trailing_zeros() % 8;
                walk.pending.push(id);
                index.checked_add(1).map_or(Listing::End, Listing::Ids)
            }
            Listing::Keys(position) => {
                let args = [
                    position.to_string(),
                    "COUNT".into(),
                    KEYS_PER_SCAN.to_string(),
                ];
                let reply = self.ctx.call(c"SCAN", args)?;
                let (next, names) = reply.page();
                let ids = names
                    .iter()
                    .filter_map(|name| name.strip_prefix(&*self.buckets.prefix));
                walk.pending
                    .extend(ids.filter(|id| self.is_id(id)).map(Vec::from));
                *effort = effort.saturating_sub(KEYS_PER_SCAN);
                if next == 0 {
                    Listing::End
                } else {
                    Listing::Keys(next)
                }
            }
            Listing::Ids(_) | Listing::End => Listing::End,
        };
        Ok(())
    }

    fn read_page(&self, walk: &Walk, name: &[u8], effort: &mut usize) -> Result<Page> {
        let (position, count) = (walk.field_cursor.to_string(), FIELDS_PER_PAGE.to_string());
        let reply = self.ctx.call(
            c"HSCAN",
            [name, position.as_bytes(), b"COUNT", count.as_bytes()],
        )?;
        let (next, items) = reply.page();
        *effort = effort.saturating_sub(items.len() / 2);
        let (id, ids) = (&name[self.buckets.prefix.len()..], self.buckets.schema.ids);
        let is_entry = |gram: &[u8]| {
            self.buckets.bits.bucket(gram).as_ref() == id
                && ids.is_none_or(|digits| digits.is_id(gram))
        };
        let fields = (items.chunks_exact(2))
            .filter(|pair| pair[0] >= &walk.least_field[..] && is_entry(pair[0]))
            .map(|pair| {
                (
                    pair[0].to_vec(),
                    Field {
                        text: pair[1].to_vec(),
                        deadline: None,
                    },
                )
            });
        Ok(Page {
            fields: fields.collect(),
            next,
        })
    }

    fn add_deadlines(&self, name: &[u8], page: &mut Page) -> Result<()> {
        if self.may_have_deadlines(&self.ctx.open_quietly(&OwnedStr::new(name))) {
            let grams: Vec<_> = page.fields.iter().map(|(gram, _)| &gram[..]).collect();
            let deadlines = self.deadlines(name, &grams)?;
            for ((_, field), deadline) in page.fields.iter_mut().zip(deadlines) {
                // Valkey takes later deadlines than a chunk holds, which ends in the year 4199.
                field.deadline = deadline.map(|time| time.min(ngram_store::limits::MAX_DEADLINE));
            }
        }
        Ok(())
    }
}
