//! Writes a model as an ARPA file, which KenLM, Kaldi and CTC decoders read.
//!
//! A gram's probability needs its context's statistics and its suffix's probability. A table gives
//! grams in byte order, where the context is a prefix and so has just gone by. Sorting the grams
//! again, with their bytes reversed, does the same for the suffix. The file lists each order apart,
//! after a header with their sizes, so the lines wait in a temporary file for each order.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use ngram_store::chunk::Chunk;
use ngram_store::model::{LEAST_LOG10, Model, Smoothing, UNKNOWN_WORD, log10};
use ngram_store::statistics::{Statistics, Totals};
use ngram_store::{Schema, Tokens, Value, ValueKind};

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
    entries: u64,
}

/// What went into an ARPA file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Written {
    /// The model's grams in the file.
    pub grams: u64,
    /// Those that are not, because their context or suffix is missing and no reader would take
    /// them. A model that learns while it is read leaves some.
    pub left_out: u64,
}

impl ArpaWriter {
    /// Refuses a table that is no model.
    pub fn new(schema: Schema, sort: &SortArgs) -> Result<Self> {
        Ok(Self {
            schema,
            model: Model::of(schema)?,
            totals: Totals::default(),
            contexts: Prefixes::default(),
            reversed: Sorter::new(ValueKind::Bytes, sort),
            entries: 0,
        })
    }

    /// Takes the model's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.schema.check_accepts(&chunk.schema())?;
        let (mut key, mut records) = (Vec::new(), Vec::new());
        for (index, entry) in chunk.entries().enumerate() {
            let (gram, (record, order)) = (entry.gram, chunk.record(index));
            let statistics = Statistics::of(record);
            self.entries += 1;
            self.totals.replace(order, 0, statistics.adjusted);
            self.contexts.move_to(gram);
            records.clear();
            records.extend_from_slice(record);
            if order > 1 {
                match self.contexts.get(self.model.context(gram).len()) {
                    Some(context) => context.write(&mut records),
                    None => continue,
                }
            } else if gram == UNKNOWN_WORD {
                continue;
            }
            self.contexts.keep(statistics);
            key.clear();
            key.extend(gram.iter().rev());
            self.reversed.push(&key, Value::Bytes(&records))?;
        }
        Ok(())
    }

    /// Writes the file.
    pub fn finish(self, out: &mut dyn Write, watch: Watch) -> Result<Written> {
        let (model, smoothing) = (self.model, Smoothing::new(&self.totals));
        let mut sections = Sections::new(model).map_err(Error::spill)?;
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
                    None => continue,
                },
            };
            let order = model.tokens.order(&gram);
            let probability = smoothing.probability(order, &context, statistics.adjusted, lower);
            suffixes.keep(probability);
            let backoff = (model.can_continue(&gram, order))
                .then(|| smoothing.backoff(order + 1, &statistics.continuations));
            (sections.push(&gram, order, probability, backoff)).map_err(Error::spill)?;
            grams += 1;
        }
        let unseen = smoothing.probability(1, &smoothing.unigrams, 0, smoothing.uniform);
        sections.push_unseen(unseen).map_err(Error::spill)?;
        sections.write(out)?;
        let left_out = self.entries - grams;
        Ok(Written { grams, left_out })
    }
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

/// The lines of each order, and how many they are.
struct Sections {
    tokens: Tokens,
    orders: Vec<(BufWriter<File>, u64)>,
    /// The markers that have no line yet. Every ARPA file must list both.
    missing: Vec<&'static [u8]>,
}

impl Sections {
    fn new(model: Model) -> io::Result<Self> {
        let section = |_| Ok((BufWriter::with_capacity(1 << 16, tempfile::tempfile()?), 0));
        Ok(Self {
            tokens: model.tokens,
            orders: (0..model.order).map(section).collect::<io::Result<_>>()?,
            missing: vec![model.tokens.start_marker(), model.tokens.end_marker()],
        })
    }

    /// Adds the line `log10 probability TAB tokens [TAB log10 backoff]`. Readers keep single
    /// precision, so no more digits are written.
    fn push(
        &mut self,
        gram: &[u8],
        order: usize,
        probability: f64,
        backoff: Option<f64>,
    ) -> io::Result<()> {
        let (tokens, (out, lines)) = (self.tokens, &mut self.orders[order - 1]);
        *lines += 1;
        if order == 1 {
            self.missing.retain(|&marker| marker != gram);
        }
        let is_start = gram == tokens.start_marker();
        let score = if is_start {
            LEAST_LOG10
        } else {
            log10(probability)
        };
        write!(out, "{}\t", score as f32)?;
        if tokens == Tokens::Words || gram == UNKNOWN_WORD && order == 1 {
            out.write_all(gram)?;
        } else {
            for (index, token) in tokens.split(gram).enumerate() {
                out.write_all(if index > 0 { b" " } else { b"" })?;
                out.write_all(match token {
                    _ if token == tokens.start_marker() => Tokens::Words.start_marker(),
                    _ if token == tokens.end_marker() => Tokens::Words.end_marker(),
                    _ => token,
                })?;
            }
        }
        if let Some(backoff) = backoff {
            write!(out, "\t{}", log10(backoff) as f32)?;
        }
        out.write_all(b"\n")
    }

    /// Adds the unigrams that every file has but the model has not seen, with this probability.
    fn push_unseen(&mut self, probability: f64) -> io::Result<()> {
        let mut unseen = self.missing.clone().into_iter().chain([UNKNOWN_WORD]);
        unseen.try_for_each(|token| self.push(token, 1, probability, None))
    }

    fn write(self, out: &mut dyn Write) -> Result<()> {
        let mut header = String::from("\\data\\\n");
        for (order, (_, lines)) in (1..).zip(&self.orders) {
            header += &format!("ngram {order}={lines}\n");
        }
        out.write_all(header.as_bytes()).map_err(Error::Write)?;
        for (order, (lines, _)) in (1..).zip(self.orders) {
            let mut file = lines.into_inner().map_err(|e| Error::spill(e.into()))?;
            file.rewind().map_err(Error::spill)?;
            write!(out, "\n\\{order}-grams:\n").map_err(Error::Write)?;
            io::copy(&mut io::BufReader::with_capacity(1 << 16, file), out)
                .map_err(Error::Write)?;
        }
        out.write_all(b"\n\\end\\\n").map_err(Error::Write)
    }
}
