//! Commands that move a table's entries out and in.

use std::ops::ControlFlow;

use ngram_store::chunk::{Chunk, MAX_ENTRIES};
use ngram_store::limits::check_gram;
use ngram_store::{Merge, Tokens, Value, shard};

use super::args::{Args, once};
use super::fields::Field;
use super::syntax::{CURSOR, FIRST_RELEASE, KEY, SHARD, block, bytes, flag, integer, one_of};
use crate::cursor::{self, SnapshotId};
use crate::error::{Error, Result};
use crate::hashes::{Hashes, Walk};
use crate::host::{Access, Argument, Call, Command, Reply};
use crate::table::{Expect, Reader, View, cursors, read, write_even_to_model};
use crate::workers::{self, Allowance, Attempt};

const DEFAULT_SCAN_COUNT: u64 = 10;
/// `COUNT` is a hint. This bounds the time of one call.
const MAX_SCAN_COUNT: u64 = 100_000;
/// How many entries one `SCAN` visits on the main thread, which is under a millisecond's work.
const SHORT_SCAN: usize = 2048;
/// A page ends with the entry that takes its grams and values to this size.
const PAGE_BYTES: usize = 1 << 20;

const COUNT: Argument = integer(c"count").option(c"COUNT");

/// What the pages of a packed table's scan are read from.
#[derive(Clone, Copy)]
enum Source {
    Table,
    Snapshot(SnapshotId),
}

impl Source {
    /// The cursor of the next page. A snapshot goes with its last one.
    fn cursor(self, next: Option<Vec<u8>>) -> String {
        match (self, next) {
            (Self::Snapshot(id), Some(gram)) => cursor::in_snapshot(id, &gram),
            (Self::Snapshot(id), None) => {
                cursors::release(id);
                cursor::ENDS.into()
            }
            (Self::Table, next) => cursor::from_gram(next),
        }
    }
}

/// Where the call's cursor leads.
enum Place<'a> {
    Packed(View<'a>, Source, Vec<u8>),
    Hashes(&'a Hashes<'a>, Walk),
}

/// Opens what the call's cursor reads, unless `check` refuses that. Cursor 0 takes a snapshot of a
/// packed table if `wants_snapshot`.
fn read_page(
    call: &Call,
    wants_snapshot: bool,
    check: impl FnOnce(&Reader) -> Result<()>,
    body: impl FnOnce(Place) -> Result<()>,
) -> Result<()> {
    let (ctx, name, cursor) = (call.ctx, call.key().bytes(), call.args[1].bytes());
    if let Some((id, from)) = cursor::to_snapshot(cursor) {
        return cursors::read(ctx, name, id, |view| {
            check(&Reader::Packed(view))?;
            body(Place::Packed(view, Source::Snapshot(id), from))
        });
    }
    read(call, |table| {
        check(table)?;
        match table {
            Reader::Packed(view) => {
                let source = match wants_snapshot && cursor == cursor::ENDS.as_bytes() {
                    true => Source::Snapshot(cursors::open(ctx, name, *view)),
                    false => Source::Table,
                };
                body(Place::Packed(*view, source, cursor::to_gram(cursor)?))
            }
            Reader::Hashes(_, hashes) => body(Place::Hashes(hashes, Walk::from_cursor(cursor)?)),
        }
    })
}

/// The entries of one `NGRAM.SCAN`, kept until the cursor that comes before them is known.
#[derive(Default)]
struct Page {
    /// Each gram, and after it a value of bytes.
    text: Vec<u8>,
    /// Where the gram and the value end in `text`, and the value if it is a number.
    rows: Vec<(usize, usize, Option<Value<'static>>)>,
}

impl Page {
    /// Breaks once the page is full.
    fn push(&mut self, gram: &[u8], value: Value) -> ControlFlow<()> {
        self.text.extend(gram);
        let gram_end = self.text.len();
        if let Value::Bytes(bytes) = value {
            self.text.extend(bytes);
        }
        self.rows
            .push((gram_end, self.text.len(), value.as_number()));
        match self.is_full() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn is_full(&self) -> bool {
        self.text.len() >= PAGE_BYTES
    }

    fn reply(&self, cursor: String, reply: &Reply) {
        reply.array(2);
        reply.bytes(cursor);
        reply.array(self.rows.len() * 2);
        let mut start = 0;
        for &(gram_end, end, number) in &self.rows {
            reply.bytes(&self.text[start..gram_end]);
            reply.value(number.or(Some(Value::Bytes(&self.text[gram_end..end]))));
            start = end;
        }
    }
}

pub const SCAN: Command = Command {
    name: c"ngram.scan",
    summary: c"Iterates over a table's entries.",
    complexity: c"O(log N + COUNT) a call",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        CURSOR,
        bytes(c"prefix").option(c"PREFIX"),
        COUNT,
        flag(c"SNAPSHOT").optional(),
    ],
    run: scan,
};

fn scan(call: &Call) -> Result<()> {
    let (mut args, mut prefix, mut count) = (Args::after(call, 2), None, None);
    let mut wants_snapshot = false;
    while let Some(name) = args.option(&["PREFIX", "COUNT", "SNAPSHOT"])? {
        match name {
            "PREFIX" => once(&mut prefix, args.bytes(name)?, name)?,
            "COUNT" => once(&mut count, args.at_least(name, 1)?, name)?,
            _ => wants_snapshot = true,
        }
    }
    let count = count.unwrap_or(DEFAULT_SCAN_COUNT).min(MAX_SCAN_COUNT) as usize;
    let check = |table: &Reader| match (table, prefix) {
        (_, Some(_)) if table.scope().schema.ids.is_some() => {
            Err(ngram_store::Error::NeedsExactGrams("PREFIX").into())
        }
        (Reader::Hashes(..), _) if wants_snapshot => Err(Error::new(
            "a HASHES table's buckets are keys of their own, which no snapshot holds still; leave \
             out SNAPSHOT",
        )),
        _ => Ok(check_gram(prefix.unwrap_or_default())?),
    };
    let prefix = prefix.unwrap_or_default();
    read_page(call, wants_snapshot, check, |place| match place {
        Place::Packed(view, source, from) => workers::answer(
            call,
            view,
            &[&from, prefix],
            move |view, inputs, allowance, reply| {
                Ok(scan_packed(view, source, inputs, count, allowance, reply))
            },
        ),
        Place::Hashes(hashes, mut walk) => {
            let mut page = Page::default();
            hashes.scan(&mut walk, prefix, count, |gram, value| {
                page.push(gram, value)
            })?;
            page.reply(walk.to_cursor(), call.reply);
            Ok(())
        }
    })
}

/// `inputs` are the first gram and the prefix.
fn scan_packed(
    view: View,
    source: Source,
    inputs: &[&[u8]],
    count: usize,
    allowance: Allowance,
    reply: &Reply,
) -> Attempt {
    let allowed = match allowance {
        Allowance::Short => count.min(SHORT_SCAN),
        Allowance::Unlimited => count,
    };
    let mut page = Page::default();
    let next = view
        .outlook()
        .scan(inputs[0], inputs[1], allowed, view.now, |entry| {
            page.push(entry.gram, entry.value)
        });
    if allowed < count && next.is_some() && !page.is_full() {
        return Attempt::TooLong;
    }
    page.reply(source.cursor(next), reply);
    Attempt::Replied
}

pub const SCANDUMP: Command = Command {
    name: c"ngram.scandump",
    summary: c"Iterates over a table as chunks that NGRAM.LOADCHUNK takes.",
    complexity: c"O(log N + C) a call, for a chunk of C entries",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        CURSOR,
        COUNT,
        block(
            c"split",
            &[
                integer(c"shards"),
                one_of(c"tokens", &[flag(c"NONE"), flag(c"CHARS"), flag(c"WORDS")]),
            ],
        )
        .option(c"SPLIT"),
        flag(c"RELEASE").optional(),
    ],
    run: scandump,
};

fn scandump(call: &Call) -> Result<()> {
    let (mut args, mut count, mut split) = (Args::after(call, 2), None, None);
    let mut releases = false;
    while let Some(name) = args.option(&["COUNT", "SPLIT", "RELEASE"])? {
        match name {
            "COUNT" => once(&mut count, args.at_least(name, 1)?, name)?,
            "SPLIT" => once(&mut split, read_split(&mut args)?, name)?,
            _ => releases = true,
        }
    }
    if releases {
        let id = cursor::to_snapshot(call.args[1].bytes()).map(|(id, _)| id);
        let id = id.filter(|&id| cursors::is_open(call.ctx, call.key().bytes(), id));
        id.into_iter().for_each(cursors::release);
        call.reply.ok();
        return Ok(());
    }
    let count = count.map_or(MAX_ENTRIES, |count| count.min(MAX_ENTRIES as u64) as usize);
    let dump = |place: Place| {
        let (cursor, chunk) = match place {
            Place::Packed(view, source, from) => {
                let (chunk, next) = view.outlook().dump(&from, count, view.now);
                (source.cursor(next), chunk)
            }
            Place::Hashes(hashes, mut walk) => {
                let chunk = hashes.dump(&mut walk)?;
                (walk.to_cursor(), chunk)
            }
        };
        let page = match split {
            None => Field::Text(chunk),
            Some((shards, tokens)) => {
                let parts = Chunk::parse(&chunk)?.split(shards, tokens).into_iter();
                Field::List(
                    parts
                        .map(|part| part.map_or(Field::Nothing, Field::Text))
                        .collect(),
                )
            }
        };
        Field::List(vec![Field::text(cursor), page]).reply(call.reply);
        Ok(())
    };
    read_page(call, true, |_| Ok(()), dump)
}

/// The shards and the tokens of the table that chunks are split for.
fn read_split(args: &mut Args) -> Result<(u16, Option<Tokens>)> {
    let tokens = |name: &[u8]| match name.eq_ignore_ascii_case(b"NONE") {
        true => Some(None),
        false => Tokens::from_name(name).map(Some),
    };
    let shards = shard::check_count(args.integer("SPLIT")?)?;
    Ok((
        shards,
        args.choice("SPLIT's tokens", "NONE, CHARS or WORDS", tokens)?,
    ))
}

pub const LOADCHUNK: Command = Command {
    name: c"ngram.loadchunk",
    summary: c"Loads a chunk of entries.",
    complexity: c"O(C log N) for a chunk of C entries",
    since: FIRST_RELEASE,
    access: Access::Store,
    fast: false,
    arguments: &[
        KEY,
        bytes(c"chunk"),
        flag(c"ADD").optional(),
        flag(c"XX").optional(),
        SHARD.optional(),
    ],
    run: loadchunk,
};

fn loadchunk(call: &Call) -> Result<()> {
    let (mut args, mut merge, mut may_create, mut shard) =
        (Args::after(call, 2), Merge::Overwrite, true, None);
    while let Some(name) = args.option(&["ADD", "XX", "SHARD"])? {
        match name {
            "ADD" => merge = Merge::Add,
            "XX" => may_create = false,
            _ => once(&mut shard, args.shard()?, name)?,
        }
    }
    let chunk = Chunk::parse(call.args[1].bytes())?;
    let expect = match shard {
        Some(shard) => Expect::Shard(shard),
        None if may_create => Expect::TableOrNew(chunk.schema()),
        None => Expect::Table,
    };
    let new = write_even_to_model(call, expect, |table| table.load(chunk, merge))?;
    call.reply.count(new);
    Ok(())
}
