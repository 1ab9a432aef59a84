//! Commands that move a table's entries out and in.

use std::ops::ControlFlow;

use ngram_store::chunk::Chunk;
use ngram_store::limits::check_gram;
use ngram_store::{Merge, Value};

use super::args::{Args, once};
use super::syntax::{CURSOR, FIRST_RELEASE, KEY, SHARD, bytes, flag, integer};
use crate::cursor;
use crate::error::Result;
use crate::hashes::Walk;
use crate::host::{Access, Call, Command, Reply};
use crate::table::{Expect, Reader, View, read, write_even_to_model};
use crate::workers::{self, Allowance, Attempt};

const DEFAULT_SCAN_COUNT: u64 = 10;
/// `COUNT` is a hint. This bounds the time of one call.
const MAX_SCAN_COUNT: u64 = 100_000;
/// How many entries one `SCAN` visits on the main thread, which is under a millisecond's work.
const SHORT_SCAN: usize = 2048;
/// A page ends with the entry that takes its grams and values to this size.
const PAGE_BYTES: usize = 1 << 20;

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
        let number = match value {
            Value::Int(number) => Some(Value::Int(number)),
            Value::Float(number) => Some(Value::Float(number)),
            Value::Bytes(bytes) => {
                self.text.extend(bytes);
                None
            }
        };
        self.rows.push((gram_end, self.text.len(), number));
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
        integer(c"count").option(c"COUNT"),
    ],
    run: scan,
};

fn scan(call: &Call) -> Result<()> {
    let (mut args, mut prefix, mut count) = (Args::after(call, 2), None, None);
    while let Some(name) = args.option(&["PREFIX", "COUNT"])? {
        match name {
            "PREFIX" => once(&mut prefix, args.bytes(name)?, name)?,
            _ => once(&mut count, args.at_least(name, 1)?, name)?,
        }
    }
    let count = count.unwrap_or(DEFAULT_SCAN_COUNT).min(MAX_SCAN_COUNT) as usize;
    read(call, |table| {
        if prefix.is_some() && table.scope().schema.ids.is_some() {
            return Err(ngram_store::Error::NeedsExactGrams("PREFIX").into());
        }
        let (cursor, prefix) = (call.args[1].bytes(), prefix.unwrap_or_default());
        check_gram(prefix)?;
        match table {
            Reader::Packed(view) => {
                let inputs = [&cursor::to_gram(cursor)?, prefix];
                workers::answer(
                    call,
                    *view,
                    &inputs,
                    move |view, inputs, allowance, reply| {
                        Ok(scan_packed(
                            view, inputs[0], inputs[1], count, allowance, reply,
                        ))
                    },
                )
            }
            Reader::Hashes(_, hashes) => {
                let (mut walk, mut page) = (Walk::from_cursor(cursor)?, Page::default());
                hashes.scan(&mut walk, prefix, count, |gram, value| {
                    page.push(gram, value)
                })?;
                page.reply(walk.to_cursor(), call.reply);
                Ok(())
            }
        }
    })
}

fn scan_packed(
    view: View,
    from: &[u8],
    prefix: &[u8],
    count: usize,
    allowance: Allowance,
    reply: &Reply,
) -> Attempt {
    let allowed = match allowance {
        Allowance::Short => count.min(SHORT_SCAN),
        Allowance::Unlimited => count,
    };
    let mut page = Page::default();
    let next = (view.entries).scan(from, prefix, allowed, view.now, |entry| {
        page.push(entry.gram, entry.value)
    });
    if allowed < count && next.is_some() && !page.is_full() {
        return Attempt::TooLong;
    }
    page.reply(cursor::from_gram(next), reply);
    Attempt::Replied
}

pub const SCANDUMP: Command = Command {
    name: c"ngram.scandump",
    summary: c"Iterates over a table as chunks that NGRAM.LOADCHUNK takes.",
    complexity: c"O(log N + C) a call, for a chunk of C entries",
    since: FIRST_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[KEY, CURSOR],
    run: scandump,
};

fn scandump(call: &Call) -> Result<()> {
    let cursor = call.args[1].bytes();
    let (cursor, chunk) = read(call, |table| match table {
        Reader::Packed(view) => {
            let (chunk, next) = view.entries.dump(&cursor::to_gram(cursor)?, view.now);
            Ok((cursor::from_gram(next), chunk))
        }
        Reader::Hashes(_, hashes) => {
            let mut walk = Walk::from_cursor(cursor)?;
            let chunk = hashes.dump(&mut walk)?;
            Ok((walk.to_cursor(), chunk))
        }
    })?;
    call.reply.array(2);
    call.reply.bytes(cursor);
    call.reply.bytes(chunk);
    Ok(())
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
