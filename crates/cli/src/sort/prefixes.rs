//! From the longest gram at each place in a text, the counts of all its grams.
//!
//! A gram occurs as often as the longest grams that begin with it, and in ascending order those
//! are neighbours. But it comes before them, so it waits in a window until the last has passed.
//! If the window fills first, a copy of the merge goes ahead to finish the counts that are open.

use ngram_store::{Tokens, Value};

use super::column::{self, Padded, SLACK};
use super::merge::Merge;
use crate::{Result, scan};

/// The window is passed on at the first chance once it holds this much.
const USUAL_WINDOW_BYTES: usize = 64 * 1024;

struct Slot {
    start: u32,
    len: u16,
    /// How many bytes it shares with the slot before.
    shared: u16,
    count: i64,
}

/// A prefix of the current gram that later grams may share.
#[derive(Clone, Copy)]
struct Open {
    len: usize,
    /// Its place in the window, or `None` if it has been passed on already.
    slot: Option<usize>,
}

pub struct Prefixes {
    tokens: Tokens,
    min_order: usize,
    max_window_bytes: usize,
    text: Vec<u8>,
    window: Vec<Slot>,
    taken: usize,
    open: Vec<Open>,
    /// Whether the merge stands at a gram that is not in the window yet.
    pending: bool,
}

impl Prefixes {
    pub fn new(tokens: Tokens, min_order: usize, max_window_bytes: usize) -> Self {
        Self {
            tokens,
            min_order,
            max_window_bytes,
            text: Vec::new(),
            window: Vec::new(),
            taken: 0,
            open: Vec::new(),
            pending: false,
        }
    }

    pub fn restarted(&self) -> Self {
        Self::new(self.tokens, self.min_order, self.max_window_bytes)
    }

    /// The next gram that was seen at least `floor` times, which must be positive; how many bytes
    /// it shares with the one before; and its count.
    #[inline(always)]
    pub fn next(
        &mut self,
        merge: &mut Merge,
        floor: i64,
    ) -> Result<Option<(Padded<'_>, usize, i64)>> {
        let mut shared = usize::MAX;
        loop {
            if self.taken == self.window.len() && !self.fill(merge)? {
                return Ok(None);
            }
            let slot = &self.window[self.taken];
            let (start, len, count) = (slot.start as usize, usize::from(slot.len), slot.count);
            self.taken += 1;
            shared = shared.min(slot.shared.into());
            let order = || self.tokens.order(&self.text[start..][..len]);
            if count >= floor && (self.min_order == 1 || order() >= self.min_order) {
                let buffer = &self.text[start..];
                return Ok(Some((Padded { buffer, len }, shared, count)));
            }
        }
    }

    /// Returns whether the window has anything in it.
    fn fill(&mut self, merge: &mut Merge) -> Result<bool> {
        self.text.clear();
        self.window.clear();
        self.taken = 0;
        while std::mem::take(&mut self.pending) || merge.advance()? {
            close(&mut self.open, merge.shared());
            let bytes = self.text.len() + self.window.len() * size_of::<Slot>();
            if bytes >= USUAL_WINDOW_BYTES {
                let settled = self.open.last().is_none_or(|open| open.slot.is_none());
                if settled || bytes >= self.max_window_bytes {
                    if !settled {
                        self.look_ahead(merge.clone())?;
                    }
                    self.pending = true;
                    break;
                }
            }
            self.take_gram(merge);
        }
        self.text.extend([0; SLACK]);
        Ok(!self.window.is_empty())
    }

    #[inline]
    fn take_gram(&mut self, merge: &Merge) {
        let gram = merge.gram();
        let start = self.text.len() as u32;
        column::append(gram.buffer, &mut self.text, gram.len);
        let mut shared = merge.shared() as u16;
        let mut open = |len: usize| {
            let slot = Some(self.window.len());
            self.open.push(Open { len, slot });
            let (len, count) = (len as u16, 0);
            self.window.push(Slot {
                start,
                len,
                shared,
                count,
            });
            shared = len;
        };
        let mut at = merge.shared() + 1;
        while at < gram.len {
            let window = gram.buffer[at..]
                .first_chunk()
                .expect("slack follows a gram");
            let mut token_ends = u64::from(match self.tokens {
                Tokens::Chars => scan::char_starts(window),
                // A control byte sorts below the space, so `a\x01` comes between `a` and `a b`.
                // It must keep a place for `a`, whose count stays 0 if `a b` never comes.
                Tokens::Words => scan::spaces(window),
            });
            token_ends &= (1 << (gram.len - at).min(scan::WINDOW)) - 1;
            while token_ends != 0 {
                open(at + token_ends.trailing_zeros() as usize);
                token_ends &= token_ends - 1;
            }
            at += scan::WINDOW;
        }
        open(gram.len);
        add(&mut self.window, &self.open, self.tokens, merge);
    }

    fn look_ahead(&mut self, mut scout: Merge) -> Result<()> {
        let mut open = self.open.clone();
        open.retain(|open| open.slot.is_some());
        while !open.is_empty() {
            add(&mut self.window, &open, self.tokens, &scout);
            if !scout.advance()? {
                break;
            }
            close(&mut open, scout.shared());
        }
        self.open.iter_mut().for_each(|open| open.slot = None);
        Ok(())
    }
}

#[inline]
fn close(open: &mut Vec<Open>, shared: usize) {
    while open.pop_if(|open| open.len > shared).is_some() {}
}

/// Adds the count of the merge's gram to each open prefix that is whole tokens of it.
#[inline]
fn add(window: &mut [Slot], open: &[Open], tokens: Tokens, merge: &Merge) {
    let Value::Int(count) = merge.value() else {
        unreachable!("counts are integers")
    };
    let gram = merge.gram().bytes();
    for &Open { len, slot } in open {
        let whole = tokens == Tokens::Chars || gram.get(len).is_none_or(|&byte| byte == b' ');
        if let Some(slot) = slot {
            window[slot].count += count * i64::from(whole);
        }
    }
}
