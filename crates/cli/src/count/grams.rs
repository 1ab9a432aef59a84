//! Finds the longest gram that starts at each token of a piece of text.

use std::ops::Range;

use encoding_rs::Encoding;
use ngram_store::limits::MAX_GRAM_BYTES;
use ngram_store::{Tokens, Value};

use super::pieces::Piece;
use crate::error::quote;
use crate::input::lines::{self, BOM, Utf8Check};
use crate::input::report::{Findings, undecodable};
use crate::sort::{Batch, SLACK};
use crate::{Error, Result};

const ONCE: Value = Value::Int(1);

pub struct GramReader {
    pub tokens: Tokens,
    pub order: usize,
    /// What goes before and after each sentence, if anything.
    pub markers: Option<[&'static [u8]; 2]>,
}

/// Tokens that grams may run across: a line's words, or one word's characters.
#[derive(Default)]
pub struct Span {
    /// The words, each followed by one space, and then slack for quick copies.
    words: Vec<u8>,
    /// Where each token starts, and then where one more would.
    starts: Vec<u32>,
}

impl GramReader {
    /// A bad line is noted, and is the last unless they are skipped.
    pub fn read(
        &self,
        piece: &Piece,
        encoding: &'static Encoding,
        skip_bad_lines: bool,
        batch: &mut Batch,
    ) -> Result<Findings> {
        let text = &piece.text[..];
        let (mut findings, mut span) = (Findings::default(), Span::default());
        let (mut at, mut utf8) = (0, Utf8Check::new(text, 0));
        findings.find_odd_spaces(text, self.tokens == Tokens::Words);
        while at < text.len() {
            let end = lines::end(text, at);
            let begins_here = at > 0 || !piece.continues;
            let mut line = &text[at..end];
            if begins_here {
                line = line.strip_prefix(BOM).unwrap_or(line);
            }
            let is_utf8 = utf8.take(end);
            let mut fault = None;
            if self.tokens == Tokens::Words {
                span.split_words(line);
                fault = self
                    .find_long_gram(&span)
                    .filter(|gram| is_utf8 || at_most_cut(gram))
                    .map(too_long);
            }
            if let Some(cause) = fault.or_else(|| (!is_utf8).then(|| undecodable(encoding))) {
                findings.refuse_line(cause);
                if !skip_bad_lines {
                    break;
                }
            } else {
                let repeated = if end == text.len() {
                    piece.repeated_tokens
                } else {
                    0
                };
                match self.tokens {
                    Tokens::Words => self.push(&span.words, &span.starts, repeated, batch)?,
                    Tokens::Chars => self.push_chars(line, &mut span.starts, repeated, batch)?,
                }
                findings.rows += u64::from(begins_here && !line.trim_ascii().is_empty());
            }
            findings.line += u64::from(end < text.len());
            at = lines::after(text, end);
        }
        Ok(findings)
    }

    /// Counts one sentence, as the table's rules give it.
    pub fn read_sentence(&self, span: &mut Span, sentence: &[u8], batch: &mut Batch) -> Result<()> {
        let marked = self
            .markers
            .map(|[start, end]| [start, sentence, end].join(self.tokens.joiner()));
        let sentence = marked.as_deref().unwrap_or(sentence);
        if self.tokens == Tokens::Chars {
            return self.push_chars(sentence, &mut span.starts, 0, batch);
        }
        span.split_words(sentence);
        match self.find_long_gram(span) {
            Some(gram) => Err(Error::Sentence(too_long(gram))),
            None => self.push(&span.words, &span.starts, 0, batch),
        }
    }

    fn push_chars(
        &self,
        line: &[u8],
        starts: &mut Vec<u32>,
        repeated: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        let mut words = line.split(|&byte| Tokens::is_whitespace(byte)).peekable();
        while let Some(word) = words.next() {
            starts.clear();
            let leads = (0..).zip(word).filter(|&(_, byte)| byte & 0xc0 != 0x80);
            starts.extend(leads.map(|(at, _)| at).chain([word.len() as u32]));
            let repeated = if words.peek().is_none() { repeated } else { 0 };
            self.push(word, starts, repeated, batch)?;
        }
        Ok(())
    }

    #[inline]
    fn push(&self, text: &[u8], starts: &[u32], repeated: usize, batch: &mut Batch) -> Result<()> {
        let mut grams = self.longest_grams(starts).take(starts.len() - 1 - repeated);
        grams.try_for_each(|gram| batch.push_start(&text[gram.start..], gram.len(), ONCE))
    }

    /// Where the longest gram that starts at each token lies.
    #[inline]
    fn longest_grams(&self, starts: &[u32]) -> impl Iterator<Item = Range<usize>> {
        let (tokens, joiner) = (starts.len() - 1, self.tokens.joiner().len());
        (0..tokens).map(move |first| {
            starts[first] as usize..starts[tokens.min(first + self.order)] as usize - joiner
        })
    }

    fn find_long_gram<'a>(&self, span: &'a Span) -> Option<&'a [u8]> {
        if span.words.len() <= MAX_GRAM_BYTES {
            return None;
        }
        let mut grams = self.longest_grams(&span.starts);
        Some(&span.words[grams.find(|gram| gram.len() > MAX_GRAM_BYTES)?])
    }
}

/// Whether text is UTF-8 but for a last character that the end of a block may have cut.
fn at_most_cut(text: &[u8]) -> bool {
    str::from_utf8(text).map_or_else(|error| error.error_len().is_none(), |_| true)
}

fn too_long(gram: &[u8]) -> String {
    format!(
        "the gram {} is longer than the limit of {MAX_GRAM_BYTES} bytes; for text without spaces \
         pass --tokens chars, or leave such lines out with --skip-bad-lines",
        quote(gram)
    )
}

impl Span {
    fn split_words(&mut self, line: &[u8]) {
        self.words.clear();
        self.starts.clear();
        self.starts.push(0);
        for word in line.split(|&byte| Tokens::is_whitespace(byte)) {
            if !word.is_empty() {
                self.words.extend_from_slice(word);
                self.words.push(b' ');
                self.starts.push(self.words.len() as u32);
            }
        }
        self.words.extend([0; SLACK]);
    }
}
