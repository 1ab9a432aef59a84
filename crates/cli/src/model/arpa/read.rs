//! Reads an ARPA file into a frozen model: its blocks are parsed and sorted on every core.

use std::hash::BuildHasher;

use encoding_rs::Encoding;
use foldhash::quality::RandomState;
use ngram_store::model::Model;
use ngram_store::{ModelOrder, Schema, ValueKind};

use super::header::{Header, Heading};
use super::{Audit, lines::parse, special_tokens};
use crate::error::{quote, several};
use crate::input::blocks::{Block, Blocks};
use crate::input::lines::{self, MAX_LINE_BYTES};
use crate::input::report::{Findings, Ledger, undecodable};
use crate::input::{DecodeArgs, Inputs, Report};
use crate::model::frozen::{FrozenChunks, LOG10_OF_MISSING_UNKNOWN, pack};
use crate::sort::{Batch, Budget, Next, SortArgs, Sorter};
use crate::{Error, Result, Watch};

/// A file whose header has been read.
pub struct ArpaReader {
    blocks: Blocks,
    ledger: Ledger,
    /// How many grams the header gives for each order.
    sizes: Vec<u64>,
    skips_bad_lines: bool,
}

/// What a worker found in one block.
#[derive(Default)]
struct Parsed {
    findings: Findings,
    /// Each heading, with its line in the block and how many lines of grams the block has before it.
    headings: Vec<(Heading, u64, u64)>,
    lines_of_grams: u64,
    hashes_of_unigrams: Vec<u64>,
    /// Whether its last line is filled and has no line end.
    is_cut: bool,
}

impl ArpaReader {
    /// The input must be one file, for which [`Inputs::is_arpa`] holds.
    pub fn open(
        inputs: Inputs,
        decode: &DecodeArgs,
        sort: &SortArgs,
        watch: Watch,
    ) -> Result<Self> {
        let mut files = inputs.files(decode, Budget::new(sort).block_bytes, MAX_LINE_BYTES);
        let mut blocks = files.next().expect("there is one file")?;
        blocks.drops_cut_lines = true;
        let mut ledger = Ledger::new(&blocks.name, decode.skip_bad_lines);
        let mut first = blocks.wait(watch)?.expect("every file has a block");
        let header =
            Header::read(&first.text).map_err(|(line, cause)| ledger.refuse(line, cause))?;
        first.text.drain(..header.bytes);
        blocks.put_back(first);
        ledger.line += header.lines;
        Ok(Self {
            blocks,
            ledger,
            sizes: header.sizes,
            skips_bad_lines: decode.skip_bad_lines,
        })
    }

    /// The model's order. A file of unigrams is a model of order 2 that has no bigram.
    pub fn order(&self) -> ModelOrder {
        ModelOrder::new(self.sizes.len().max(2) as i64).expect("the header is within the limit")
    }

    /// Reads the grams, for a frozen model of [`Self::order`] with this schema.
    pub fn read(
        self,
        schema: Schema,
        sort: &SortArgs,
        watch: Watch,
    ) -> Result<(FrozenChunks, Report)> {
        let Self {
            mut blocks,
            mut ledger,
            sizes,
            skips_bad_lines,
        } = self;
        let (model, mut sorter) = (Model::of(schema)?, Sorter::new(ValueKind::Int, sort));
        let mut audit = Audit::new(&blocks.name, model, skips_bad_lines);
        let parser = Parser {
            model,
            highest: sizes.len(),
            encoding: blocks.encoding,
            hasher: audit.hasher.clone(),
        };
        let (spare, mut heading) = (blocks.spare.clone(), Heading::End);
        let mut sections = Sections {
            sizes: &sizes,
            heading: Heading::Grams(0),
            lines: 0,
        };
        let next = || {
            let with_heading = |block: Block| {
                let last = Heading::last_in(&block.text).unwrap_or(heading);
                (std::mem::replace(&mut heading, last), block)
            };
            blocks
                .next(watch)
                .map(|next: Next<Block>| next.map(with_heading))
        };
        let parse = |(heading, block): (Heading, Block), batch: &mut Batch| {
            let parsed = parser.parse(heading, &block, batch);
            let _ = spare.send(block.text);
            parsed
        };
        let sorted = sorter.feed(watch, next, parse, |parsed| {
            audit.vocabulary.extend(&parsed.hashes_of_unigrams);
            sections.add(parsed, &mut ledger)
        });
        let repeated = |error| match error {
            Error::Overflow(gram) => audit.refuse_repeated(&gram),
            error => error,
        };
        sorted.map_err(repeated)?;
        sections.check_ended(&ledger, ledger.line - 1)?;
        let sorted = sorter.finish_watched(watch).map_err(repeated)?;

        let [start, end, unknown] = special_tokens(model.tokens).map(|token| audit.has(token));
        let notes = [
            (unknown, format!("it has no <unk>, so an unknown token has the log10 probability {LOG10_OF_MISSING_UNKNOWN}")),
            (start, "it has no <s>, which is therefore read as an unknown token; NOSTART leaves it out".to_owned()),
            (end, "it has no </s>, which is therefore scored as an unknown token; NOEND leaves it out".to_owned()),
        ];
        ledger
            .notes
            .extend(notes.into_iter().filter(|note| !note.0).map(|note| note.1));
        let mut report = Report::default();
        ledger.close(
            format!("an ARPA model of order {}", sizes.len()),
            &mut report,
        )?;
        Ok((FrozenChunks::new(schema, sorted, Some(audit))?, report))
    }
}

struct Parser {
    model: Model,
    /// The file's highest order.
    highest: usize,
    encoding: &'static Encoding,
    hasher: RandomState,
}

impl Parser {
    /// `heading` is the last one before the block.
    fn parse(&self, mut heading: Heading, block: &Block, batch: &mut Batch) -> Result<Parsed> {
        let (mut parsed, mut gram, text) = (Parsed::default(), Vec::new(), &block.text);
        let valid = str::from_utf8(text).ok();
        for (start, line) in lines::split(text) {
            let has_end = start + line.len() < text.len();
            if let Some(next) = Heading::of(line) {
                heading = next;
                parsed.headings.push((
                    next,
                    parsed.findings.line,
                    std::mem::take(&mut parsed.lines_of_grams),
                ));
            } else if !line.trim_ascii().is_empty() {
                parsed.lines_of_grams += 1;
                parsed.is_cut = !has_end && !block.unfinished;
                let line = valid.map_or_else(
                    || str::from_utf8(line),
                    |valid| Ok(&valid[start..][..line.len()]),
                );
                let weights = match (heading, line) {
                    (Heading::Grams(order), _) if order > self.highest || parsed.is_cut => None,
                    (Heading::End, _) => None,
                    (_, Ok(line)) if line.len() > MAX_LINE_BYTES => {
                        Some(Err("the line is longer than any gram".to_owned()))
                    }
                    (Heading::Grams(order), Ok(line)) => {
                        Some(parse(line, self.model.tokens, order, &mut gram))
                    }
                    (_, Err(_)) => Some(Err(undecodable(self.encoding))),
                };
                match weights {
                    // What is wrong with the line shows in the sections' sizes.
                    None => {}
                    Some(Err(cause)) => parsed.findings.refuse_line(cause),
                    Some(Ok(mut weights)) => {
                        if heading == Heading::Grams(self.highest) {
                            weights.backoff = 0;
                        }
                        if heading == Heading::Grams(1) {
                            parsed
                                .hashes_of_unigrams
                                .push(self.hasher.hash_one(&gram[..]));
                        }
                        parsed.findings.rows += 1;
                        batch.push(&gram, pack(weights))?;
                    }
                }
            }
            parsed.findings.line += u64::from(has_end);
        }
        Ok(parsed)
    }
}

/// Checks that the sections come in order, each with as many lines as the header gives.
struct Sections<'a> {
    sizes: &'a [u64],
    heading: Heading,
    /// Under that heading so far.
    lines: u64,
}

impl Sections<'_> {
    fn add(&mut self, parsed: Parsed, ledger: &mut Ledger) -> Result<()> {
        let first_line = ledger.line;
        let checked = parsed
            .headings
            .iter()
            .try_for_each(|&(heading, line, lines_before)| {
                self.lines += lines_before;
                self.move_to(heading)
                    .map_err(|cause| ledger.refuse(first_line + line, cause))
            });
        // A bad line is the likelier cause, and is found first.
        ledger.add(parsed.findings).and(checked)?;
        self.lines += parsed.lines_of_grams;
        match self.heading {
            Heading::End if self.lines > 0 => {
                Err(ledger.refuse(ledger.line, TEXT_AFTER_END.to_owned()))
            }
            _ if parsed.is_cut => self.check_ended(ledger, ledger.line),
            _ => Ok(()),
        }
    }

    fn move_to(&mut self, next: Heading) -> std::result::Result<(), String> {
        let Heading::Grams(order) = self.heading else {
            return Err(TEXT_AFTER_END.to_owned());
        };
        let next_order = match next {
            Heading::Grams(next) if next <= order || next > self.sizes.len() => {
                let heading = quote(format!(r"\{next}-grams:").as_bytes());
                return Err(format!(
                    "{heading} is out of order, or is missing from the header"
                ));
            }
            Heading::Grams(next) => next,
            Heading::End => self.sizes.len() + 1,
        };
        // An order that has no grams may have no heading.
        for order in order.max(1)..next_order {
            let (expected, found) = (self.sizes[order - 1], std::mem::take(&mut self.lines));
            if found != expected {
                let expected = several(expected, &format!("{order}-gram"));
                return Err(format!(
                    "the header gives {expected}, and the file has {found}; if no line is lost, \
                     correct the header to ngram {order}={found}"
                ));
            }
        }
        self.heading = next;
        Ok(())
    }

    fn check_ended(&self, ledger: &Ledger, line: u64) -> Result<()> {
        match self.heading {
            Heading::End => Ok(()),
            Heading::Grams(order) => Err(ledger.refuse(
                line,
                format!(
                    r"the file ends among its {order}-grams, with no \end\, so it is truncated"
                ),
            )),
        }
    }
}

const TEXT_AFTER_END: &str = r"more follows \end\, and a file holds only one model";
