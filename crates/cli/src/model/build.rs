//! From sorted [windows](super::windows) to a model's chunks, in one pass.
//!
//! The grams that begin the current window are *open*: later windows may add to them. A gram's
//! statistics are known when it closes, which for `the` is millions of grams later. Rather than
//! hold all those back, each chunk leaves the open grams out, and they go into the chunk during
//! which they close. They sort before all else in it, and a table takes chunks in any order.

use ngram_store::chunk::ChunkWriter;
use ngram_store::model::Model;
use ngram_store::statistics::{Continuations, Statistics};
use ngram_store::{Schema, Tokens, Value};

use super::ChunkSource;
use super::predecessors::Predecessors;
use super::windows::SEPARATOR;
use crate::Result;
use crate::sort::Sorted;

/// The chunks of a live model.
pub struct ModelChunks {
    windows: Sorted,
    grams: Grams,
    /// How many of `grams.found` have been dealt with.
    written: usize,
    writer: ChunkWriter,
}

impl ModelChunks {
    pub(super) fn new(schema: Schema, model: Model, windows: Sorted) -> Self {
        Self {
            windows,
            grams: Grams::new(model),
            written: 0,
            writer: ChunkWriter::new(schema),
        }
    }

    /// Reads windows until they have given about `most` grams, and returns whether there are any.
    fn find_grams(&mut self, most: usize) -> Result<bool> {
        let grams = &mut self.grams;
        grams.keep_only_open();
        self.written = 0;
        loop {
            let Some(window) = self.windows.next_entry()? else {
                grams.close_longer_than(0);
                break;
            };
            let Value::Int(count) = window.value else {
                unreachable!("windows are counted in integers")
            };
            grams.take_window(window.gram, count as u64);
            if grams.found.len() + grams.model.order > most {
                break;
            }
        }
        grams.put_in_byte_order();
        Ok(!grams.found.is_empty())
    }
}

impl ChunkSource for ModelChunks {
    fn next_chunk(&mut self, most_entries: usize) -> Result<Option<(Vec<u8>, usize)>> {
        while self.writer.is_empty() {
            if self.written == self.grams.found.len() && !self.find_grams(most_entries)? {
                return Ok(None);
            }
            for found in &self.grams.found[self.written..] {
                if self.writer.is_full() || self.writer.len() == most_entries {
                    break;
                }
                if found.is_closed() {
                    let gram = found.gram(&self.grams.text);
                    self.writer.push_statistics(gram, &found.statistics)?;
                }
                self.written += 1;
            }
        }
        let entries = self.writer.len();
        Ok(Some((self.writer.finish(), entries)))
    }

    fn fraction_done(&self) -> f64 {
        self.windows.fraction_done()
    }
}

/// The grams of the windows that were read for one chunk.
struct Grams {
    model: Model,
    /// The grams, in the order in which they opened.
    found: Vec<Found>,
    /// Their bytes.
    text: Vec<u8>,
    /// The open grams, shortest first.
    open: Vec<Open>,
    /// Where in `text` the open grams start.
    open_start: usize,
    predecessors: Predecessors,
    /// How many windows there have been.
    windows: u64,
    /// Whether a word holds a byte below the space, and so may sort before a gram found earlier.
    has_control_bytes: bool,
}

struct Found {
    start: u32,
    len: u32,
    /// All zeros while the gram is open.
    statistics: Statistics,
}

struct Open {
    /// The gram's length, with the joiner after it.
    end: usize,
    /// Its index in `found`.
    index: usize,
    /// The number of the first window that began with it.
    first_window: u64,
    /// Those so far. Its count gains a longer gram's as that closes.
    statistics: Statistics,
}

impl Found {
    fn gram<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start as usize..][..self.len as usize]
    }

    fn is_closed(&self) -> bool {
        self.statistics.count > 0
    }
}

impl Grams {
    fn new(model: Model) -> Self {
        Self {
            model,
            found: Vec::new(),
            text: Vec::new(),
            open: Vec::new(),
            open_start: 0,
            predecessors: Predecessors::default(),
            windows: 0,
            has_control_bytes: false,
        }
    }

    #[inline]
    fn take_window(&mut self, window: &[u8], count: u64) {
        let separator = window.iter().rposition(|&byte| byte == SEPARATOR);
        let (tokens, before) = window.split_at(separator.expect("every window has a separator"));
        self.windows += 1;

        let last = self.text[self.open_start..].iter();
        self.close_longer_than(last.zip(tokens).take_while(|(a, b)| a == b).count());
        if self.open.is_empty() {
            self.predecessors.start_afresh();
        }
        self.open_the_rest(tokens);

        if let Some(longest) = self.open.last_mut() {
            longest.statistics.count += count;
        }
        if let [_, token @ ..] = before
            && !token.is_empty()
        {
            let last_window = self.predecessors.replace(token, self.windows);
            for open in &mut self.open {
                open.statistics.adjusted += u64::from(last_window < open.first_window);
            }
        }
    }

    /// Opens those of the grams that begin `tokens` which are not open yet.
    #[inline]
    fn open_the_rest(&mut self, tokens: &[u8]) {
        let mut end = self.open.last().map_or(0, |open| open.end);
        if end < tokens.len() {
            self.open_start = self.text.len();
            self.text.extend_from_slice(tokens);
        }
        while end < tokens.len() {
            let len = end + self.model.tokens.first(&tokens[end..]).len();
            if self.model.tokens == Tokens::Words {
                self.has_control_bytes |= tokens[end..len].iter().any(|&byte| byte < b' ');
            }
            end = len + self.model.tokens.joiner().len();
            self.open.push(Open {
                end,
                index: self.found.len(),
                first_window: self.windows,
                statistics: Statistics::default(),
            });
            self.found.push(Found {
                start: self.open_start as u32,
                len: len as u32,
                statistics: Statistics::default(),
            });
        }
    }

    #[inline]
    fn close_longer_than(&mut self, shared_bytes: usize) {
        while let Some(open) = self.open.pop_if(|open| open.end > shared_bytes) {
            let (mut statistics, order) = (open.statistics, self.open.len() + 1);
            // A gram with nothing seen before it begins with the start marker.
            if order == self.model.order || statistics.adjusted == 0 && order > 1 {
                statistics.adjusted = statistics.count;
            }
            if statistics.continuations.sum() == 0 {
                statistics.continuations = Continuations::UNUSED;
            }
            if let Some(context) = self.open.last_mut() {
                context.statistics.count += statistics.count;
                context.statistics.continuations.add(statistics.adjusted);
            }
            self.found[open.index].statistics = statistics;
        }
    }

    /// Windows sort token by token, but `a\x01` comes between `a` and `a b` in a chunk.
    fn put_in_byte_order(&mut self) {
        if self.has_control_bytes {
            (self.found).sort_by(|a, b| a.gram(&self.text).cmp(b.gram(&self.text)));
        }
    }

    /// Starts on the next chunk.
    fn keep_only_open(&mut self) {
        self.text.drain(..self.open_start);
        self.open_start = 0;
        self.has_control_bytes =
            self.model.tokens == Tokens::Words && self.text.iter().any(|&byte| byte < b' ');
        self.found.retain(|found| !found.is_closed());
        for (index, (found, open)) in self.found.iter_mut().zip(&mut self.open).enumerate() {
            (found.start, open.index) = (0, index);
        }
    }
}
