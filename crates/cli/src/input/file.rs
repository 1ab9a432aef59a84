//! Reads one count file into a sorter: settles its layout, then has its blocks read.

use std::collections::BTreeMap;
use std::mem;

use ngram_store::{Schema, ValueKind};

use super::blocks::{Block, Blocks};
use super::detect::{self, Layout, Unsettled};
use super::fields::{self, Quoting};
use super::lines::{self, MAX_LINE_BYTES};
use super::report::{Findings, Ledger, Report, several, undecodable};
use super::rows::{self, Oddity, Outcome, RowReader};
use super::shape::Shape;
use super::{ReadArgs, totals};
use crate::error::quote;
use crate::sort::{Next, Sorter};
use crate::{Error, Result, Watch};

pub fn read(
    blocks: Blocks,
    schema: Schema,
    args: &ReadArgs,
    sorter: &mut Sorter,
    report: &mut Report,
    watch: Watch,
) -> Result<()> {
    let skip_bad_lines = args.decode.skip_bad_lines;
    let mut ledger = Ledger::new(&blocks.name, skip_bad_lines);
    let mut rows = WholeRows {
        blocks,
        in_long_line: false,
        held: Vec::new(),
    };
    let Some((layout, first)) = settle(&mut rows, schema.values, args, &mut ledger, watch)? else {
        return ledger.close(String::new(), report);
    };
    if let Some(digits) = layout.declared.and_then(|declared| declared.ids)
        && schema.ids != Some(digits)
    {
        let digits = digits.get();
        let cause =
            format!("this export holds ids, so it only loads into a table with --ids {digits}");
        return Err(Error::file(&rows.blocks.name, cause));
    }
    let reader = RowReader {
        layout: &layout,
        schema,
        encoding: rows.blocks.encoding,
        skip_bad_lines,
    };
    let mut summary = Summary::new(&layout, ledger.line);
    let mut first = Some(first);
    let next = || match first.take() {
        Some(block) => Ok(Next::Ready((
            rows.complete(block, &layout.shape, layout.start),
            layout.start,
        ))),
        None => Ok(rows.next(&layout.shape, watch)?.map(|text| (text, 0))),
    };
    sorter.feed(
        watch,
        next,
        |(text, start), batch| reader.read(&text, start, batch),
        |outcome| summary.add(outcome, &mut ledger),
    )?;
    summary.refuse_totals(&ledger)?;
    let (shape, notes) = summary.describe(ledger.rows, schema.values);
    ledger.notes = notes;
    ledger.close(shape, report)
}

/// The layout and the first block with rows, unless the file has none.
fn settle(
    rows: &mut WholeRows,
    kind: ValueKind,
    args: &ReadArgs,
    ledger: &mut Ledger,
    watch: Watch,
) -> Result<Option<(Layout, Block)>> {
    loop {
        let mut block = match rows.next_block(watch)? {
            Next::Ready(block) => block,
            Next::Idle => continue,
            Next::End => return Ok(None),
        };
        pass_empty_lines(&mut block.text, ledger)?;
        let (line, cause) = match detect::settle(&block.text, kind, args) {
            Ok(layout) => return Ok(Some((layout, block))),
            Err(Unsettled::Blank) => continue,
            Err(Unsettled::Undecodable(line)) => (line, undecodable(rows.blocks.encoding)),
            Err(Unsettled::Refused(line, cause)) => (line, cause),
        };
        return Err(ledger.refuse(ledger.line + line as u64, cause));
    }
}

/// Removes leading lines that say nothing of the shape, being blank or too long.
fn pass_empty_lines(text: &mut Vec<u8>, ledger: &mut Ledger) -> Result<()> {
    let (mut findings, mut at) = (Findings::default(), 0);
    while at < text.len() {
        let end = lines::end(text, at);
        if end - at > MAX_LINE_BYTES {
            findings.refuse_line(rows::too_long());
        } else if !text[at..end].trim_ascii().is_empty() {
            break;
        }
        findings.line += u64::from(end < text.len());
        at = lines::after(text, end);
    }
    text.drain(..at);
    ledger.add(findings)
}

/// Blocks that no row reaches across.
struct WholeRows {
    blocks: Blocks,
    /// Whether the last block ended inside a line, which it refused.
    in_long_line: bool,
    /// The start of a row with a line break in quotes.
    held: Vec<u8>,
}

impl WholeRows {
    fn next_block(&mut self, watch: Watch) -> Result<Next<Block>> {
        Ok(self.blocks.next(watch)?.map(|mut block| {
            if mem::replace(&mut self.in_long_line, block.unfinished) {
                block.text.drain(..lines::end(&block.text, 0));
            }
            block
        }))
    }

    fn next(&mut self, shape: &Shape, watch: Watch) -> Result<Next<Vec<u8>>> {
        Ok(match self.next_block(watch)? {
            Next::End if !self.held.is_empty() => Next::Ready(mem::take(&mut self.held)),
            next => next.map(|block| self.complete(block, shape, 0)),
        })
    }

    /// Adds what was held back from the last block, and holds back this one's unfinished row.
    fn complete(&mut self, block: Block, shape: &Shape, start: usize) -> Vec<u8> {
        let mut text = block.text;
        if let Shape::Table(table) = shape
            && table.quoting == Quoting::Csv
        {
            text.splice(..0, self.held.drain(..));
            if !block.unfinished {
                self.held =
                    text.split_off(start + fields::whole_rows(&text[start..], table.separator));
            }
        }
        text
    }
}

/// What the blocks held, beyond what the ledger keeps.
struct Summary<'a> {
    layout: &'a Layout,
    /// The number of the line that the layout's are counted from.
    first_line: u64,
    /// The first line with each, and how many rows have it.
    oddities: BTreeMap<Oddity, (u64, u64)>,
    sum: f64,
    last_row: Option<(u64, Vec<u8>, f64)>,
}

impl<'a> Summary<'a> {
    fn new(layout: &'a Layout, first_line: u64) -> Self {
        Self {
            layout,
            first_line,
            oddities: BTreeMap::new(),
            sum: 0.0,
            last_row: None,
        }
    }

    fn add(&mut self, outcome: Outcome, ledger: &mut Ledger) -> Result<()> {
        for (oddity, line, rows) in outcome.oddities {
            self.oddities
                .entry(oddity)
                .or_insert((ledger.line + line, 0))
                .1 += rows;
        }
        self.sum += outcome.sum;
        if outcome.findings.rows > 0 {
            self.last_row =
                (outcome.last_row).map(|(line, gram, amount)| (ledger.line + line, gram, amount));
        }
        ledger.add(outcome.findings)
    }

    fn refuse_totals(&self, ledger: &Ledger) -> Result<()> {
        match &self.last_row {
            Some((line, gram, amount))
                if !self.layout.certain
                    && totals::is_total(gram, *amount, self.sum - amount, ledger.rows - 1) =>
            {
                let cause = format!(
                    "{} holds the sum of the rows above it, so it looks like a row of totals; \
                     remove it, or pass {} to load it as a gram",
                    quote(gram),
                    self.layout.shape.format()
                );
                Err(ledger.refuse(*line, cause))
            }
            _ => Ok(()),
        }
    }

    /// The shape in words, and the notes.
    fn describe(&self, rows: u64, kind: ValueKind) -> (String, Vec<String>) {
        let Layout { shape, heading, .. } = self.layout;
        let mut notes = Vec::new();
        match (self.layout.announced_rows(), &heading[..]) {
            (Some(announced), _) if announced == rows => {}
            (Some(announced), _) => {
                notes.push(format!(
                    "its first line announces {announced} rows, but it has {rows}"
                ));
            }
            (None, []) => {}
            (None, [(line, text)]) => {
                let (line, text) = (self.first_line + *line as u64, quote(text));
                notes.push(format!("took line {line} for a heading: {text}"));
            }
            (None, [.., (line, text)]) => {
                let (line, text) = (self.first_line + *line as u64, quote(text));
                notes.push(format!(
                    "took all up to line {line} for a heading, the last being {text}"
                ));
            }
        }
        for (oddity, (line, rows)) in &self.oddities {
            let (verb, what) = match oddity {
                Oddity::Trimmed => ("trimmed", "with spaces at either end"),
                Oddity::Padded => ("kept", "with spaces at either end as written"),
                Oddity::Empty => ("kept", "of no bytes at all"),
                Oddity::LineBreak => ("kept", "with a line break in quotes"),
                Oddity::Control => ("kept", "with a control character at either end"),
                Oddity::Quoted => (
                    "kept",
                    "with quotes as written (if they are CSV's, pass --format csv)",
                ),
            };
            notes.push(format!(
                "{verb} {} {what}, first on line {line}",
                several(*rows, "gram")
            ));
        }
        let shape = match kind {
            ValueKind::Int => shape.to_string(),
            _ => shape.to_string().replace("count", "value"),
        };
        (shape, notes)
    }
}
