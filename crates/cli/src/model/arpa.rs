//! Writes a model as an ARPA file, which KenLM, Kaldi and CTC decoders read.
//!
//! A gram's probability needs its context's statistics and its suffix's probability. A table gives
//! grams in byte order, where the context is a prefix and so has just gone by. Sorting the grams
//! again, with their bytes reversed, does the same for the suffix. A last sort puts the lines in the
//! order that IRSTLM needs and other readers accept: by order, and then token by token.

use std::io::{self, BufWriter, Write};

use ngram_store::chunk::Chunk;
use ngram_store::model::{LEAST_LOG10, Model, Smoothing, UNKNOWN_WORD, log10};
use ngram_store::statistics::{Statistics, Totals};
use ngram_store::{Schema, Tokens, Value, ValueKind};

use crate::error::quote;
use crate::sort::{SortArgs, Sorter};
use crate::{Error, Result, Watch};

/// Collects a model's chunks, and then writes its ARPA file.
pub struct ArpaWriter {
    schema: Schema,
    model: Model,
    totals: Totals,
    contexts: Prefixes<Statistics>,
    /// Each gram's bytes reversed, with its record and its context's.
    reversed: Sorter,
    sections: Sections,
}

impl ArpaWriter {
    /// Refuses a table that is no model.
    pub fn new(schema: Schema, sort: &SortArgs) -> Result<Self> {
        let model = Model::of(schema)?;
        // The last sort fills while the one before it empties.
        let sort = SortArgs {
            memory: sort.memory / 2,
        };
        Ok(Self {
            schema,
            model,
            totals: Totals::default(),
            contexts: Prefixes::default(),
            reversed: Sorter::new(ValueKind::Bytes, &sort),
            sections: Sections::new(model, &sort),
        })
    }

    /// Takes the model's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.schema.check_accepts(&chunk.schema())?;
        let (mut key, mut records) = (Vec::new(), Vec::new());
        for (index, entry) in chunk.entries().enumerate() {
            let (gram, (record, order)) = (entry.gram, chunk.record(index));
            let statistics = Statistics::of(record);
            self.totals.replace(order, 0, statistics.adjusted);
            self.contexts.move_to(gram);
            records.clear();
            records.extend_from_slice(record);
            if order > 1 {
                let context = self.contexts.get(self.model.context(gram).len());
                context.ok_or_else(|| lacks_part(gram))?.write(&mut records);
            } else {
                check_token(gram)?;
            }
            self.contexts.keep(statistics);
            key.clear();
            key.extend(gram.iter().rev());
            self.reversed.push(&key, Value::Bytes(&records))?;
        }
        Ok(())
    }

    /// Writes the file, and returns how many grams the model has.
    pub fn finish(self, out: &mut dyn Write, watch: Watch) -> Result<u64> {
        let (model, smoothing) = (self.model, Smoothing::new(&self.totals));
        let mut sections = self.sections;
        let mut reversed = self.reversed.finish_watched(watch)?;
        let (mut suffixes, mut gram, mut grams) = (Prefixes::<f64>::default(), Vec::new(), 0);
        while let Some(entry) = reversed.next_entry()? {
            watch.check()?;
            let Value::Bytes(mut records) = entry.value else {
                unreachable!("the sorter holds bytes")
            };
            let [statistics, context] = [(); 2].map(|()| Statistics::read(&mut records));
            let statistics = statistics.unwrap_or_default();
            gram.clear();
            gram.extend(entry.gram.iter().rev());
            suffixes.move_to(entry.gram);
            let (context, lower) = match context {
                None => (smoothing.unigrams, smoothing.uniform),
                Some(context) => match suffixes.get(model.suffix(&gram).len()) {
                    Some(&lower) => (context.continuations, lower),
                    None => return Err(lacks_part(&gram)),
                },
            };
            let order = model.tokens.order(&gram);
            let probability = smoothing.probability(order, &context, statistics.adjusted, lower);
            suffixes.keep(probability);
            let backoff = (model.can_continue(&gram, order))
                .then(|| smoothing.backoff(order + 1, &statistics.continuations));
            sections.push(&gram, order, probability, backoff)?;
            grams += 1;
        }
        let unseen = smoothing.probability(1, &smoothing.unigrams, 0, smoothing.uniform);
        sections.push_unseen(unseen)?;
        sections.write(out, watch)?;
        Ok(grams)
    }
}

/// Refuses a token that the file's readers would stop at, or take for something else.
fn check_token(token: &[u8]) -> Result<()> {
    let why = match token {
        UNKNOWN_WORD | b"<UNK>" => "KenLM takes it for its unknown word",
        b"<eps>" => "Kaldi takes it for no word at all",
        _ if token.contains(&0) => "its readers end a word at a NUL",
        _ if str::from_utf8(token).is_err() => "its readers need valid UTF-8",
        _ => return Ok(()),
    };
    Err(Error::Arpa(format!(
        "the token {}, since {why}; remove it from the text or spell it another way, and build the \
         model again",
        quote(token)
    )))
}

fn lacks_part(gram: &[u8]) -> Error {
    Error::Arpa(format!(
        "{}, since the model lacks a shorter gram within it; build the model again",
        quote(gram)
    ))
}

/// Something kept for each key that is a prefix of the current one, in a stream of ascending keys.
#[derive(Default)]
struct Prefixes<T> {
    key: Vec<u8>,
    /// Each prefix's length, shortest first.
    kept: Vec<(usize, T)>,
}

impl<T> Prefixes<T> {
    fn move_to(&mut self, key: &[u8]) {
        let shared = self.key.iter().zip(key).take_while(|(a, b)| a == b).count();
        while self.kept.pop_if(|(len, _)| *len > shared).is_some() {}
        key.clone_into(&mut self.key);
    }

    /// What was kept for the current key's first `len` bytes.
    fn get(&self, len: usize) -> Option<&T> {
        let found = self.kept.iter().rfind(|(kept_len, _)| *kept_len == len);
        found.map(|(_, kept)| kept)
    }

    /// Keeps something for the current key.
    fn keep(&mut self, value: T) {
        self.kept.push((self.key.len(), value));
    }
}

/// The file's lines, and how many each order has.
struct Sections {
    tokens: Tokens,
    /// A key is the order and then the gram, with NULs for spaces so that `a b` comes before
    /// `a\x01 b` as `a` does before `a\x01`. A value is the line's one or two numbers.
    lines: Sorter,
    key: Vec<u8>,
    sizes: Vec<u64>,
    /// The markers that have no line yet. Every ARPA file must list both.
    missing: Vec<&'static [u8]>,
}

impl Sections {
    fn new(model: Model, sort: &SortArgs) -> Self {
        Self {
            tokens: model.tokens,
            lines: Sorter::new(ValueKind::Bytes, sort),
            key: Vec::new(),
            sizes: vec![0; model.order],
            missing: vec![model.tokens.start_marker(), model.tokens.end_marker()],
        }
    }

    /// Readers keep single precision, so no more is kept.
    fn push(
        &mut self,
        gram: &[u8],
        order: usize,
        probability: f64,
        backoff: Option<f64>,
    ) -> Result<()> {
        self.sizes[order - 1] += 1;
        if order == 1 {
            self.missing.retain(|&marker| marker != gram);
        }
        let score = match gram == self.tokens.start_marker() {
            true => LEAST_LOG10,
            false => log10(probability),
        };
        let numbers = [score, backoff.map_or(0.0, log10)].map(|n| (n as f32).to_le_bytes());
        let numbers = numbers[..1 + usize::from(backoff.is_some())].as_flattened();
        self.key.clear();
        self.key.push(order as u8);
        (self.key).extend(gram.iter().map(|&byte| if byte == b' ' { 0 } else { byte }));
        self.lines.push(&self.key, Value::Bytes(numbers))
    }

    /// Adds the unigrams that every file has but the model has not seen, with this probability.
    fn push_unseen(&mut self, probability: f64) -> Result<()> {
        let mut unseen = self.missing.clone().into_iter().chain([UNKNOWN_WORD]);
        unseen.try_for_each(|token| self.push(token, 1, probability, None))
    }

    fn write(self, out: &mut dyn Write, watch: Watch) -> Result<()> {
        let mut lines = self.lines.finish_watched(watch)?;
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let mut header = String::from("\\data\\\n");
        for (order, size) in (1..).zip(&self.sizes) {
            header += &format!("ngram {order}={size}\n");
        }
        out.write_all(header.as_bytes()).map_err(Error::Write)?;
        for (order, size) in (1..).zip(self.sizes) {
            write!(out, "\n\\{order}-grams:\n").map_err(Error::Write)?;
            for _ in 0..size {
                watch.check()?;
                let line = lines.next_entry()?.expect("each gram was pushed once");
                let Value::Bytes(numbers) = line.value else {
                    unreachable!("the sorter holds bytes")
                };
                write_line(&mut out, self.tokens, line.gram, numbers).map_err(Error::Write)?;
            }
        }
        (out.write_all(b"\n\\end\\\n").and_then(|()| out.flush())).map_err(Error::Write)
    }
}

/// Writes `log10 probability TAB tokens [TAB log10 backoff]`, given an entry of [`Sections`].
fn write_line(out: &mut impl Write, tokens: Tokens, key: &[u8], numbers: &[u8]) -> io::Result<()> {
    let (order, gram, (numbers, _)) = (key[0], &key[1..], numbers.as_chunks());
    write!(out, "{}", f32::from_le_bytes(numbers[0]))?;
    let mut separator: &[u8] = b"\t";
    let mut write_word = |word: &[u8]| {
        out.write_all(std::mem::replace(&mut separator, b" "))?;
        out.write_all(word)
    };
    if tokens == Tokens::Words || gram == UNKNOWN_WORD && order == 1 {
        gram.split(|&byte| byte == 0).try_for_each(write_word)?;
    } else {
        for token in tokens.split(gram) {
            write_word(match token {
                _ if token == tokens.start_marker() => Tokens::Words.start_marker(),
                _ if token == tokens.end_marker() => Tokens::Words.end_marker(),
                _ => token,
            })?;
        }
    }
    if let Some(&backoff) = numbers.get(1) {
        write!(out, "\t{}", f32::from_le_bytes(backoff))?;
    }
    out.write_all(b"\n")
}
