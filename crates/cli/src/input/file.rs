//! Reads count files into a sorter: settles each one's dialect, then has its blocks read.

use std::mem;

use ngram_store::{Schema, Value, ValueKind};

use super::args::ReadArgs;
use super::blocks::{Block, Blocks};
use super::dialect::Dialect;
use super::fields::{self, Quoting};
use super::lines::{self, MAX_LINE_BYTES};
use super::oddity::Oddity;
use super::padding::Padding;
use super::report::{Findings, Ledger, Report, undecodable};
use super::rime::Rime;
use super::rows::{self, RowReader};
use super::shape::{Columns, Format, Shape};
use super::summary::Summary;
use super::{detect, json};
use crate::error::several;
use crate::export::unfinished::{self, CUT_SHORT, EMPTY_PIPE};
use crate::sort::{Next, SortArgs, Sorted, Sorter};
use crate::{Error, Result, Watch, signature};

/// The count files of one command, as far as they have been read.
pub struct Loader<'a> {
    schema: Schema,
    args: &'a ReadArgs,
    default_count: Option<Value<'a>>,
    watch: Watch<'a>,
    sorter: Sorter,
    padding: Padding,
    report: Report,
}

impl<'a> Loader<'a> {
    pub fn new(
        schema: Schema,
        args: &'a ReadArgs,
        sort: &SortArgs,
        watch: Watch<'a>,
    ) -> Result<Self> {
        let default_count = args.default_count.as_ref().map(|count| {
            let count = schema.values.parse(count.as_bytes()).ok();
            (count.filter(|_| schema.values != ValueKind::Bytes)).ok_or(Error::Flags(
                "--default-count needs a whole number, or any number with --values float",
            ))
        });
        let sorter = Sorter::new(schema.values, sort);
        Ok(Self {
            schema,
            args,
            default_count: default_count.transpose()?,
            watch,
            padding: Padding::new(&sorter, schema),
            sorter,
            report: Report::default(),
        })
    }

    pub fn read(&mut self, mut blocks: Blocks) -> Result<()> {
        let (args, watch) = (self.args, self.watch);
        let mut ledger = Ledger::new(&blocks.name, args.decode.skip_bad_lines);
        if blocks.is_pipe && unfinished::is_empty(blocks.peek(watch)?) {
            return Err(Error::file(&blocks.name, EMPTY_PIPE));
        }
        let skipped = args.skip_lines.unwrap_or(0);
        skip_lines(&mut blocks, skipped, &mut ledger, watch)?;
        let is_json = match args.format {
            None => args.columns.is_empty() && signature::is_json(blocks.peek(watch)?),
            Some(format) => format == Format::Json,
        };
        let shape = if is_json {
            let sorter = &mut self.sorter;
            json::read(blocks, self.schema, args, sorter, &mut ledger, watch)?;
            "JSON".to_owned()
        } else if let Some(first) = first_rows(&mut blocks, &mut ledger, watch)? {
            let rime = Rime::of(&first.text, &args.columns).filter(|_| args.skip_lines.is_none());
            let (is_rime, dialect) = match rime {
                Some(_) => (true, Dialect::known(Columns::plain(), None, args)),
                None => (false, self.settle(&first.text, &blocks, &ledger)?),
            };
            blocks.put_back(first);
            self.read_rows(blocks, &dialect, rime, &mut ledger)?;
            match self.schema.values {
                _ if is_rime => "a Rime dictionary".to_owned(),
                ValueKind::Int => dialect.shape.to_string(),
                _ => dialect.shape.to_string().replace("count", "value"),
            }
        } else {
            String::new()
        };
        ledger.close(shape, &mut self.report)
    }

    pub fn finish(mut self) -> Result<(Sorted, Report)> {
        let sorted = (self.padding).finish(self.sorter, &mut self.report, self.watch)?;
        Ok((sorted, self.report))
    }

    fn settle(&self, text: &[u8], blocks: &Blocks, ledger: &Ledger) -> Result<Dialect> {
        let settled = detect::settle(text, blocks.csv_export, self.schema.values, self.args);
        let dialect = settled.map_err(|refusal| {
            // Whatever seems wrong with text in another encoding, that is the cause to name.
            let undecoded = lines::sample(text).position(|(_, line)| str::from_utf8(line).is_err());
            let undecoded = undecoded.filter(|_| !self.args.decode.skip_bad_lines);
            let (line, cause) =
                undecoded.map_or(refusal, |line| (line, undecodable(blocks.encoding)));
            ledger.refuse(ledger.line + line as u64, cause)
        })?;
        if let Some(digits) = dialect.declared.and_then(|declared| declared.ids)
            && self.schema.ids != Some(digits)
        {
            let digits = digits.get();
            let cause =
                format!("this export holds ids, so it only loads into a table with --ids {digits}");
            return Err(Error::file(&blocks.name, cause));
        }
        Ok(dialect)
    }

    fn read_rows(
        &mut self,
        blocks: Blocks,
        dialect: &Dialect,
        rime: Option<Rime>,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let reader = RowReader {
            dialect,
            schema: self.schema,
            encoding: blocks.encoding,
            args: self.args,
            default_count: self.default_count,
        };
        let spare = blocks.spare.clone();
        let mut rows = WholeRows {
            blocks,
            rime,
            start: dialect.start,
            held: Vec::new(),
        };
        let (mut summary, mut set_aside) =
            (Summary::new(dialect, ledger.line), self.sorter.small());
        let watch = self.watch;
        self.sorter.feed(
            watch,
            || rows.next(dialect, watch),
            |(text, start), batch| {
                let outcome = reader.read(&text, start, batch);
                // Nobody takes it once the file has ended.
                let _ = spare.send(text);
                outcome
            },
            |mut outcome| {
                if let Some(batch) = outcome.set_aside.take() {
                    set_aside.add(batch, watch)?;
                }
                summary.add(outcome, ledger)
            },
        )?;
        if let Some(padded) = ledger.oddities.remove(&Oddity::Undecided) {
            let sorted = set_aside.finish_watched(watch)?;
            let file = (self.report.files.len(), ledger.rows);
            (self.padding).add(sorted, padded, file, &mut self.sorter, watch)?;
        }
        summary.close(ledger)
    }
}

/// Carries out `--skip-lines`.
fn skip_lines(blocks: &mut Blocks, count: u64, ledger: &mut Ledger, watch: Watch) -> Result<()> {
    while ledger.heading_lines < count
        && let Some(mut block) = blocks.wait(watch)?
    {
        let mut at = 0;
        while ledger.heading_lines < count && at < block.text.len() {
            let end = lines::end(&block.text, at);
            ledger.heading_lines += u64::from(end < block.text.len() || !block.unfinished);
            at = lines::after(&block.text, end);
        }
        block.text.drain(..at);
        if ledger.heading_lines == count {
            // The shape is settled from one block, so the rest of this one joins the next.
            if let Some(next) = blocks.wait(watch)? {
                block.text.extend(next.text);
                block.unfinished = next.unfinished;
            }
            blocks.put_back(block);
        }
    }
    if ledger.heading_lines > 0 {
        ledger.line += ledger.heading_lines;
        let lines = several(ledger.heading_lines, "line");
        (ledger.notes).push(format!("passed over {lines} for --skip-lines"));
    }
    Ok(())
}

/// The first block with anything to tell the shape from, less the blank or overlong lines above.
fn first_rows(blocks: &mut Blocks, ledger: &mut Ledger, watch: Watch) -> Result<Option<Block>> {
    blocks.drops_cut_lines = true;
    while let Some(mut block) = blocks.wait(watch)? {
        let (mut findings, mut first) = (Findings::default(), None);
        for (start, line) in lines::split(&block.text) {
            if line.len() > MAX_LINE_BYTES {
                findings.refuse_line(rows::too_long());
            } else if !line.trim_ascii().is_empty() {
                first = Some(start);
                break;
            }
            findings.line += u64::from(start + line.len() < block.text.len());
        }
        ledger.add(findings)?;
        if let Some(first) = first {
            block.text.drain(..first);
            return Ok(Some(block));
        }
    }
    Ok(None)
}

/// Blocks that no row reaches across, each with the place where its rows start.
struct WholeRows {
    blocks: Blocks,
    rime: Option<Rime>,
    start: usize,
    /// The start of a row with a line break in quotes, held back for the next block.
    held: Vec<u8>,
}

impl WholeRows {
    fn next(&mut self, dialect: &Dialect, watch: Watch) -> Result<Next<(Vec<u8>, usize)>> {
        let mut block = match self.blocks.next(watch)? {
            Next::Ready(block) => block,
            Next::Idle => return Ok(Next::Idle),
            Next::End if self.held.is_empty() => return Ok(Next::End),
            Next::End => return Ok(Next::Ready((mem::take(&mut self.held), 0))),
        };
        let (text, start) = (&mut block.text, mem::take(&mut self.start));
        let (unended, separator) = (&text[lines::last_start(text)..], dialect.shape.separator());
        let is_cut_short = dialect.declared.is_some() && !unended.is_empty()
            || self.blocks.is_pipe && unfinished::lacks_value(unended, separator);
        if let Some(rime) = &mut self.rime {
            *text = rime.rewrite(text);
        } else if is_cut_short && !block.unfinished {
            return Err(Error::file(&self.blocks.name, CUT_SHORT));
        } else if matches!(&dialect.shape, Shape::Columns(table) if table.quoting == Quoting::Csv) {
            text.splice(..0, self.held.drain(..));
            if !block.unfinished {
                self.held = text.split_off(start + fields::whole_rows(&text[start..], separator));
            }
        }
        Ok(Next::Ready((block.text, start)))
    }
}
