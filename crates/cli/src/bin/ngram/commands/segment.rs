//! `ngram segment`: texts in, in batches, and the pieces of each out.

use std::ffi::OsString;
use std::io;

use anyhow::{Context, Result};
use ngram_store::Segments;
use serde_json::json;

use super::lines::{Records, TextArgs};
use crate::output::{Output, Text};
use crate::server::{Request, Server, command};
use crate::table::Table;

/// The text in one `NGRAM.SEGMENT`, unless one line is longer: a few milliseconds of a worker's time.
const BATCH_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Segment {
    /// The key of a table of words and their counts
    table: OsString,
    #[command(flatten)]
    input: TextArgs,
    /// Put this between the pieces, and keep those that are whitespace [default: one space]
    #[arg(long, value_name = "TEXT")]
    separator: Option<String>,
}

impl Segment {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let given = self.input.given()?;
        // A table that cannot be used is refused before any input is waited for.
        self.cut(server, &[Vec::new()])?;
        output.start_list();
        if let Some(mut texts) = given {
            return self.flush(server, output, &mut texts);
        }
        let mut records = self.input.fields.records()?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        loop {
            // Whoever writes a line may be waiting for its pieces before writing the next.
            if !records.has_line() {
                self.flush(server, output, &mut batch)?;
                bytes = 0;
            }
            let text = match next_text(&mut records) {
                Ok(Some(text)) => text,
                end => return self.flush(server, output, &mut batch).and(end.map(drop)),
            };
            bytes += text.len() + 1;
            if bytes > BATCH_BYTES {
                self.flush(server, output, &mut batch)?;
                bytes = text.len() + 1;
            }
            batch.push(text);
        }
    }

    fn flush(
        &self,
        server: &mut Server,
        output: &mut Output,
        texts: &mut Vec<Vec<u8>>,
    ) -> Result<()> {
        if texts.is_empty() {
            return Ok(());
        }
        for pieces in self.cut(server, &std::mem::take(texts))? {
            let is_shown =
                |piece: &&Vec<u8>| self.separator.is_some() || !piece.trim_ascii().is_empty();
            let shown = Vec::from_iter(
                pieces
                    .iter()
                    .filter(is_shown)
                    .map(|piece| Text(piece).to_string()),
            );
            output.row(shown.join(self.separator.as_deref().unwrap_or(" ")), || {
                json!(Vec::from_iter(
                    pieces.iter().map(|piece| Text(piece).json())
                ))
            })?;
        }
        Ok(output.flush()?)
    }

    fn cut(&self, server: &mut Server, texts: &[Vec<u8>]) -> Result<Vec<Vec<Vec<u8>>>> {
        Table::read(server, self.table.as_encoded_bytes(), |server, table| {
            let pieces = server.call(Request::repeatable(
                command("NGRAM.SEGMENT", &table.key).arg(texts),
            ));
            // A missing key would cut every text into single characters.
            table.check_present(server, [0])?;
            pieces
        })
    }
}

/// The next document's text, or `None` at the end of the input.
fn next_text(records: &mut Records<io::Stdin>) -> Result<Option<Vec<u8>>> {
    while let Some(record) = records.next()? {
        let place = || format!("standard input, line {}", record.first_line);
        if let Some(document) = record.document.with_context(place)? {
            Segments::check_size(&[&document.text]).with_context(place)?;
            return Ok(Some(document.text));
        }
    }
    Ok(None)
}
