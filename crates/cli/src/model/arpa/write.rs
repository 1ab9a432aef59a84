//! Writes a model as an ARPA file. Its lines are sorted as IRSTLM needs and other readers accept: by
//! order, and then token by token.

use std::io::{self, BufWriter, Write};

use ngram_store::chunk::Chunk;
use ngram_store::frozen::{UNITS, Weights};
use ngram_store::model::{Model, UNKNOWN_WORD, log10};
use ngram_store::{Schema, Tokens, Value, ValueKind};

use super::{special_tokens, special_words};
use crate::error::quote;
use crate::model::estimate::Estimator;
use crate::sort::{SortArgs, Sorter};
use crate::{Error, Result, Watch};

/// Collects a model's chunks, and then writes its ARPA file.
pub struct ArpaWriter {
    schema: Schema,
    model: Model,
    /// `None` for a frozen model, whose chunks have the file's numbers already.
    estimator: Option<Estimator>,
    sections: Sections,
    entries: u64,
}

impl ArpaWriter {
    /// Refuses a table that is no model.
    pub fn new(schema: Schema, sort: &SortArgs) -> Result<Self> {
        let (model, sort) = (Model::of(schema)?, sort.halved());
        Ok(Self {
            schema,
            model,
            estimator: (!schema.is_frozen)
                .then(|| Estimator::new(schema, &[], &sort))
                .transpose()?,
            sections: Sections {
                tokens: model.tokens,
                is_frozen: schema.is_frozen,
                lines: Sorter::new(ValueKind::Bytes, &sort),
                key: Vec::new(),
                sizes: vec![0; model.order],
            },
            entries: 0,
        })
    }

    /// Takes the model's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        self.schema.check_accepts(&chunk.schema())?;
        self.entries += chunk.len() as u64;
        for (index, entry) in chunk.entries().enumerate() {
            let (gram, (record, order)) = (entry.gram, chunk.record(index));
            if order == 1 && !(self.schema.is_frozen && gram == self.model.tokens.unknown()) {
                check_token(gram)?;
            }
            if self.schema.is_frozen {
                let Weights {
                    probability,
                    backoff,
                } = Weights::of(record);
                let backoff = (self.model.can_continue(gram, order) || backoff != 0)
                    .then_some(backoff.to_le_bytes());
                self.sections
                    .push(gram, order, probability.to_le_bytes(), backoff)?;
            }
        }
        self.estimator
            .as_mut()
            .map_or(Ok(()), |estimator| estimator.add(chunk))
    }

    /// Writes the file, and returns how many grams the model has.
    pub fn finish(mut self, out: &mut dyn Write, watch: Watch) -> Result<u64> {
        if let Some(estimator) = self.estimator {
            // Readers keep single precision, so no more is kept.
            let number = |probability| (log10(probability) as f32).to_le_bytes();
            estimator.finish(watch, |estimate| {
                let (probability, backoff) =
                    (number(estimate.probability), estimate.backoff.map(number));
                self.sections
                    .push(estimate.gram, estimate.order, probability, backoff)
            })?;
        }
        self.sections.write(out, watch).map(|()| self.entries)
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

/// The file's lines, and how many each order has.
struct Sections {
    tokens: Tokens,
    /// Whether the numbers are a frozen model's millionths. Otherwise they are floats.
    is_frozen: bool,
    /// A key is the order and then the gram, with NULs for spaces so that `a b` comes before
    /// `a\x01 b` as `a` does before `a\x01`. A value is the line's one or two numbers.
    lines: Sorter,
    key: Vec<u8>,
    sizes: Vec<u64>,
}

type Number = [u8; 4];

impl Sections {
    fn push(
        &mut self,
        gram: &[u8],
        order: usize,
        probability: Number,
        backoff: Option<Number>,
    ) -> Result<()> {
        self.sizes[order - 1] += 1;
        let numbers = [probability, backoff.unwrap_or_default()];
        let numbers = numbers[..1 + usize::from(backoff.is_some())].as_flattened();
        self.key.clear();
        self.key.push(order as u8);
        (self.key).extend(gram.iter().map(|&byte| if byte == b' ' { 0 } else { byte }));
        self.lines.push(&self.key, Value::Bytes(numbers))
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
                write_line(&mut out, self.tokens, self.is_frozen, line.gram, numbers)
                    .map_err(Error::Write)?;
            }
        }
        (out.write_all(b"\n\\end\\\n").and_then(|()| out.flush())).map_err(Error::Write)
    }
}

/// Writes `log10 probability TAB tokens [TAB log10 backoff]`, given an entry of [`Sections`].
fn write_line<W: Write>(
    out: &mut W,
    tokens: Tokens,
    is_frozen: bool,
    key: &[u8],
    numbers: &[u8],
) -> io::Result<()> {
    let write_number = |out: &mut W, number: Number| match is_frozen {
        true => write!(out, "{}", f64::from(i32::from_le_bytes(number)) / UNITS),
        false => write!(out, "{}", f32::from_le_bytes(number)),
    };
    let (gram, (numbers, _)) = (&key[1..], numbers.as_chunks());
    write_number(out, numbers[0])?;
    let mut separator: &[u8] = b"\t";
    let mut write_word = |word: &[u8]| {
        out.write_all(std::mem::replace(&mut separator, b" "))?;
        out.write_all(word)
    };
    if tokens == Tokens::Words {
        gram.split(|&byte| byte == 0).try_for_each(write_word)?;
    } else {
        for token in tokens.split(gram) {
            let special = special_tokens(tokens)
                .iter()
                .position(|&special| special == token);
            write_word(special.map_or(token, |index| special_words()[index]))?;
        }
    }
    if let Some(&backoff) = numbers.get(1) {
        out.write_all(b"\t")?;
        write_number(out, backoff)?;
    }
    out.write_all(b"\n")
}
