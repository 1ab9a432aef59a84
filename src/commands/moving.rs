//! Commands that move a table's entries out and in.

use ngram_store::chunk::Chunk;
use ngram_store::limits::check_gram;
use ngram_store::{Merge, Value};

use super::args::{Args, once};
use crate::error::Result;
use crate::host::Call;
use crate::table::{read, write_with_schema};

const DEFAULT_SCAN_COUNT: u64 = 10;
/// `COUNT` is a hint. This bounds the time and memory of one call.
const MAX_SCAN_COUNT: u64 = 100_000;

/// The entries of one `NGRAM.SCAN`, kept until the cursor that comes before them is known.
#[derive(Default)]
struct Page {
    /// Each gram, and after it a value of bytes.
    text: Vec<u8>,
    /// Where the gram and the value end in `text`, and the value if it is a number.
    rows: Vec<(usize, usize, Option<Value<'static>>)>,
}

impl Page {
    fn push(&mut self, gram: &[u8], value: Value) {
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
    }

    fn reply(&self, call: &Call) {
        call.ctx.reply_array(self.rows.len() * 2);
        let mut start = 0;
        for &(gram_end, end, number) in &self.rows {
            call.ctx.reply_bytes(&self.text[start..gram_end]);
            call.ctx
                .reply_value(number.or(Some(Value::Bytes(&self.text[gram_end..end]))));
            start = end;
        }
    }
}

pub fn scan(call: &Call) -> Result<()> {
    let (mut args, mut prefix, mut count) = (Args::after(call, 2), None, None);
    while let Some(name) = args.option(&["PREFIX", "COUNT"])? {
        match name {
            "PREFIX" => once(&mut prefix, args.bytes(name)?, name)?,
            _ => once(&mut count, args.at_least(name, 1)?, name)?,
        }
    }
    let count = count.unwrap_or(DEFAULT_SCAN_COUNT).min(MAX_SCAN_COUNT) as usize;
    let mut page = Page::default();
    let cursor = read(call, |table| {
        if prefix.is_some() && table.scope.schema.ids.is_some() {
            return Err(ngram_store::Error::NeedsExactGrams("PREFIX").into());
        }
        let prefix = prefix.unwrap_or_default();
        check_gram(prefix)?;
        table.scan(call.args[1].bytes(), prefix, count, |gram, value| {
            page.push(gram, value)
        })
    })?;
    call.ctx.reply_array(2);
    call.ctx.reply_bytes(cursor);
    page.reply(call);
    Ok(())
}

pub fn scandump(call: &Call) -> Result<()> {
    let (cursor, chunk) = read(call, |table| table.dump(call.args[1].bytes()))?;
    call.ctx.reply_array(2);
    call.ctx.reply_bytes(cursor);
    call.ctx.reply_bytes(chunk);
    Ok(())
}

pub fn loadchunk(call: &Call) -> Result<()> {
    let (mut args, mut merge, mut may_create) = (Args::after(call, 2), Merge::Overwrite, true);
    while let Some(name) = args.option(&["ADD", "XX"])? {
        match name {
            "ADD" => merge = Merge::Add,
            _ => may_create = false,
        }
    }
    let chunk = Chunk::parse(call.args[1].bytes())?;
    let new = write_with_schema(call, may_create.then(|| chunk.schema()), |table| {
        table.load(&chunk, merge)
    })?;
    call.ctx.reply_count(new);
    Ok(())
}
