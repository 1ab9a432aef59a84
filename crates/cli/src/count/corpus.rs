//! Files of running text, as a stream of prepared sentences.

use std::mem;

use encoding_rs::Encoding;
use ngram_store::language::TextRules;
use ngram_store::{Schema, Step, Tokens};

use super::args::TextArgs;
use super::documents::Documents;
use crate::input::blocks::Blocks;
use crate::input::fields::BadQuote;
use crate::input::lines;
use crate::input::report::{Findings, Ledger, undecodable};
use crate::input::{Inputs, Report};
use crate::sort::{Batch, Next, Sorter};
use crate::{Error, Result, Watch};

/// The longest line that is read whole, which leaves room for a book in one line of JSON.
const MAX_WHOLE_LINE_BYTES: usize = 64 << 20;

/// The text of some files.
///
/// A sentence is valid UTF-8, and is a line unless the table's rules break lines further. Code that
/// takes sentences can fail with [`Error::Sentence`] or [`Error::Store`] to make the sentence's
/// line a bad line.
pub struct Corpus<'a> {
    inputs: Inputs,
    args: &'a TextArgs,
    pub(super) rules: TextRules,
    ignores_spaces: bool,
    pub(super) watch: Watch<'a>,
    notes_spaces: bool,
}

impl<'a> Corpus<'a> {
    /// The text as a table with this schema prepares it, with any steps that the flags add.
    pub fn new(
        inputs: Inputs,
        schema: Schema,
        args: &'a TextArgs,
        watch: Watch<'a>,
    ) -> Result<Self> {
        let preparation = args.over(schema.preparation);
        Ok(Self {
            inputs,
            args,
            rules: TextRules::of(Schema {
                preparation,
                ..schema
            })?,
            ignores_spaces: preparation.has(Step::IgnoreSpaces),
            watch,
            notes_spaces: false,
        })
    }

    /// Whether to warn of text in which spaces keep most characters from forming grams.
    pub(super) fn noting_spaces(mut self, notes_spaces: bool) -> Self {
        self.notes_spaces = notes_spaces;
        self
    }

    /// Has `take` turn every sentence into entries of the sorter, on every core. The sentences
    /// of one block share a `Scratch`.
    pub(crate) fn sort_sentences<Scratch: Default>(
        self,
        sorter: &mut Sorter,
        take: impl Fn(&mut Scratch, &[u8], &mut Batch) -> Result<()> + Sync,
    ) -> Result<Report> {
        let (args, rules, watch) = (self.args, self.rules, self.watch);
        self.each_file(
            sorter.budget().text_block_bytes,
            MAX_WHOLE_LINE_BYTES,
            |blocks, documents, ledger| {
                let (encoding, mut open) = (blocks.encoding, OpenRecord::default());
                blocks.drops_cut_lines = true;
                sorter.feed(
                    watch,
                    || match open.0.len() > MAX_WHOLE_LINE_BYTES {
                        true => Ok(Next::End),
                        false => Ok((blocks.next(watch)?)
                            .map(|block| open.whole_records(block.text, documents))),
                    },
                    |block, batch| {
                        let mut scratch = Scratch::default();
                        read(&block, encoding, documents, args, rules, |sentence| {
                            take(&mut scratch, sentence, batch)
                        })
                    },
                    |findings| ledger.add(findings),
                )?;
                // Skipping this record would skip all the rest of the file.
                match open.0.is_empty() {
                    true => Ok(()),
                    false => Err(ledger.refuse(ledger.line, BadQuote::Unclosed.to_string())),
                }
            },
        )
    }

    /// Opens each file, checks that it is the kind of text that was asked for, and has it read.
    pub(super) fn each_file(
        self,
        block_bytes: usize,
        whole_line_bytes: usize,
        mut read: impl FnMut(&mut Blocks, &Documents, &mut Ledger) -> Result<()>,
    ) -> Result<Report> {
        let (args, mut report) = (&self.args.documents, Report::default());
        for blocks in self
            .inputs
            .files(&args.decode, block_bytes, whole_line_bytes)
        {
            let mut blocks = blocks?;
            let name = blocks.name.clone();
            let mut ledger = Ledger::new(&name, args.decode.skip_bad_lines);
            let start = blocks.peek(self.watch)?;
            let documents = Documents::new(start, args.field.as_deref(), args.plain)
                .map_err(|cause| Error::file(&name, cause))?;
            if self.notes_spaces && !self.ignores_spaces && is_spaced_out(start, &documents) {
                let note = "spaces stand between its characters, and no gram crosses a space; \
                            pass --ignore-spaces to count across them";
                ledger.notes.push(note.to_owned());
            }
            read(&mut blocks, &documents, &mut ledger)?;
            ledger.close(documents.name().to_owned(), &mut report)?;
        }
        Ok(report)
    }
}

/// The start of a record whose quoted cell goes on in a later block.
#[derive(Default)]
struct OpenRecord(Vec<u8>);

impl OpenRecord {
    /// The records that end in this block. What follows them is held for the next.
    fn whole_records(&mut self, mut block: Vec<u8>, documents: &Documents) -> Vec<u8> {
        if !documents.may_span_lines() {
            return block;
        }
        let (mut is_open, mut whole) = (!self.0.is_empty(), 0);
        for (start, line) in lines::split(&block) {
            is_open = documents.is_open_after(line, is_open);
            if !is_open {
                whole = lines::after(&block, start + line.len());
            }
        }
        if whole == 0 {
            self.0.append(&mut block);
            return block;
        }
        let held = mem::replace(&mut self.0, block.split_off(whole));
        block.splice(..0, held);
        block
    }
}

/// Reads a block of whole records. A bad one is noted, and is the last unless they are skipped.
fn read(
    block: &[u8],
    encoding: &'static Encoding,
    documents: &Documents,
    args: &TextArgs,
    rules: TextRules,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Findings> {
    let mut findings = Findings::default();
    for (start, record) in documents.records(block) {
        let mut take_line = |line: &str| {
            rules.each_sentence(line.as_bytes(), |sentence| {
                findings.find_odd_spaces(sentence.text, rules.tokens == Tokens::Words);
                take(sentence.text)
            })
        };
        let outcome = decode(record, encoding).and_then(|record| match documents.text(record)? {
            None => Ok(false),
            Some(line) if documents.are_lines() => take_line(&line).map(|()| true),
            Some(text) => filled_lines(&text).try_for_each(take_line).map(|()| true),
        });
        match outcome {
            Ok(is_text) => findings.rows += u64::from(is_text && !record.trim_ascii().is_empty()),
            Err(error @ (Error::Sentence(_) | Error::Store(_))) => {
                findings.refuse_line(error.to_string());
                if !args.documents.decode.skip_bad_lines {
                    break;
                }
            }
            Err(error) => return Err(error),
        }
        if documents.may_span_lines() {
            findings.line += lines::count_ends(record);
        }
        findings.line += u64::from(start + record.len() < block.len());
    }
    Ok(findings)
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    (text.split(['\n', '\r']).map(str::trim_ascii)).filter(|line| !line.is_empty())
}

fn decode<'a>(line: &'a [u8], encoding: &'static Encoding) -> Result<&'a str> {
    if line.len() > MAX_WHOLE_LINE_BYTES {
        let limit = MAX_WHOLE_LINE_BYTES >> 20;
        return Err(Error::Sentence(format!(
            "the line is too long: the limit is {limit} MiB where lines are read whole"
        )));
    }
    let line = line.strip_prefix(lines::BOM).unwrap_or(line);
    str::from_utf8(line).map_err(|_| Error::Sentence(undecodable(encoding)))
}

/// Whether the start of a file has spaces around most of its characters, or most pairs of them.
fn is_spaced_out(start: &[u8], documents: &Documents) -> bool {
    let (mut lines, mut runs, mut chars) = (0, 0, 0);
    for (_, record) in (documents.records(start)).take_while(|(at, _)| *at < lines::SAMPLE_BYTES) {
        if let Ok(Some(text)) = documents.text(&String::from_utf8_lossy(record)) {
            lines += usize::from(!text.trim_ascii().is_empty());
            for run in text.split_ascii_whitespace() {
                (runs, chars) = (runs + 1, chars + run.chars().count());
            }
        }
    }
    2 * runs > 3 * lines && 2 * chars < 5 * runs
}
