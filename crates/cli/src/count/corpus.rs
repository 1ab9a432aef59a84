//! Files of running text, as a stream of cleaned sentences.

use encoding_rs::Encoding;
use ngram_store::Tokens;
use serde::de::IgnoredAny;

use super::clean::{self, Object, TextArgs};
use crate::input::blocks::Blocks;
use crate::input::lines;
use crate::input::report::{Findings, Ledger, OddSpace, undecodable};
use crate::input::{Inputs, Report};
use crate::sort::{Batch, Sorter};
use crate::{Error, Result, Watch};

/// The longest line that is read whole, which leaves room for a book in one line of JSON.
const MAX_WHOLE_LINE_BYTES: usize = 64 << 20;

const JSON_ARRAY: &str = "this is a JSON array; put each item on one line (jq -c '.[]' FILE) and \
    name its text with --field";

/// The text of some files.
///
/// A sentence is valid UTF-8, and is a line unless [`TextArgs`] splits lines further. A blank line
/// that is not split is an empty sentence. Code that takes sentences can fail with
/// [`Error::Sentence`] or [`Error::Store`] to make the sentence's line a bad line.
pub struct Corpus<'a> {
    inputs: Inputs,
    args: &'a TextArgs,
    pub(super) tokens: Tokens,
    pub(super) watch: Watch<'a>,
    notes_spaces: bool,
}

impl<'a> Corpus<'a> {
    pub fn new(
        inputs: Inputs,
        tokens: Tokens,
        args: &'a TextArgs,
        watch: Watch<'a>,
    ) -> Result<Self> {
        if args.ignore_spaces && tokens != Tokens::Chars {
            return Err(Error::Flags(
                "--ignore-spaces needs a table with --tokens chars",
            ));
        }
        Ok(Self {
            inputs,
            args,
            tokens,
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
        let (args, tokens, watch) = (self.args, self.tokens, self.watch);
        self.each_file(
            sorter.budget().text_block_bytes,
            MAX_WHOLE_LINE_BYTES,
            |blocks, ledger| {
                let encoding = blocks.encoding;
                sorter.feed(
                    watch,
                    || blocks.next_whole(watch),
                    |block, batch| {
                        let mut scratch = Scratch::default();
                        read(&block.text, encoding, args, tokens, |sentence| {
                            take(&mut scratch, sentence, batch)
                        })
                    },
                    |findings| ledger.add(findings),
                )
            },
        )
    }

    /// Opens each file, checks that it is the kind of text that was asked for, and has it read.
    pub(super) fn each_file(
        self,
        block_bytes: usize,
        whole_line_bytes: usize,
        mut read: impl FnMut(&mut Blocks, &mut Ledger) -> Result<()>,
    ) -> Result<Report> {
        let (args, mut report) = (self.args, Report::default());
        for blocks in self
            .inputs
            .files(&args.decode, block_bytes, whole_line_bytes)
        {
            let mut blocks = blocks?;
            let mut ledger = Ledger::new(&blocks.name, args.decode.skip_bad_lines);
            let start = blocks.peek(self.watch)?;
            if self.notes_spaces && is_spaced_out(start, args) {
                let note = "spaces stand between its characters, and no gram crosses a space; \
                            pass --ignore-spaces to count across them";
                ledger.notes.push(note.to_owned());
            }
            match (advice_on_json(start), &args.field) {
                (Some(advice), None) if !args.plain => {
                    let cause = advice + ", or pass --plain to count it as it stands";
                    return Err(Error::file(&blocks.name, cause));
                }
                (Some(advice), Some(_)) if advice == JSON_ARRAY => {
                    return Err(Error::file(&blocks.name, advice));
                }
                _ => {}
            }
            read(&mut blocks, &mut ledger)?;
            let shape = if args.field.is_some() {
                "JSON"
            } else {
                "running text"
            };
            ledger.close(shape.to_owned(), &mut report)?;
        }
        Ok(report)
    }
}

/// Which odd spaces a user may expect to separate these tokens.
pub(super) fn odd_spaces(tokens: Tokens) -> &'static [OddSpace] {
    match tokens {
        Tokens::Words => &OddSpace::ALL,
        Tokens::Chars => &[OddSpace::NoBreak],
    }
}

/// Reads a block of whole lines. A bad line is noted, and is the last unless they are skipped.
fn read(
    block: &[u8],
    encoding: &'static Encoding,
    args: &TextArgs,
    tokens: Tokens,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Findings> {
    let mut findings = Findings::default();
    for (start, line) in lines::split(block) {
        let outcome = decode(line, encoding).and_then(|line| {
            args.split(&args.clean(line)?, tokens, |sentence| {
                findings.find_odd_spaces(sentence, odd_spaces(tokens));
                take(sentence)
            })
        });
        match outcome {
            Ok(()) => findings.rows += u64::from(!line.trim_ascii().is_empty()),
            Err(error @ (Error::Sentence(_) | Error::Store(_))) => {
                findings.refuse_line(error.to_string());
                if !args.decode.skip_bad_lines {
                    break;
                }
            }
            Err(error) => return Err(error),
        }
        findings.line += u64::from(start + line.len() < block.len());
    }
    Ok(findings)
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
fn is_spaced_out(start: &[u8], args: &TextArgs) -> bool {
    let (mut lines, mut runs, mut chars) = (0, 0, 0);
    for (_, line) in lines::sample(start) {
        if let Ok(text) = args.clean(&String::from_utf8_lossy(line)) {
            lines += usize::from(!text.trim_ascii().is_empty());
            for run in text.split_ascii_whitespace() {
                (runs, chars) = (runs + 1, chars + run.chars().count());
            }
        }
    }
    2 * runs > 3 * lines && 2 * chars < 5 * runs
}

/// What to do about a file whose start is JSON, where braces and escapes would be counted.
fn advice_on_json(start: &[u8]) -> Option<String> {
    let filled = lines::sample(start).filter(|(_, line)| !line.trim_ascii().is_empty());
    let objects: Vec<Option<Object>> = filled
        .map(|(_, line)| serde_json::from_slice(line).ok())
        .collect();
    if 2 * objects.iter().flatten().count() >= objects.len()
        && let Some(object) = objects.iter().flatten().next()
    {
        let names = clean::list(object.keys());
        return Some(format!(
            "this is JSON Lines; name the text's field with --field, one of {names}"
        ));
    }
    // One value that fills the block, or the file: an indented document, or a very long line.
    let is_json = serde_json::from_slice::<IgnoredAny>(start).map_or_else(|e| e.is_eof(), |_| true);
    let advice = match start.trim_ascii_start().first()? {
        b'{' => {
            "this is JSON; put each object on one line (jq -c . FILE) and name its text with --field"
        }
        b'[' => JSON_ARRAY,
        _ => return None,
    };
    (is_json && start.contains(&b'"')).then(|| advice.to_owned())
}
