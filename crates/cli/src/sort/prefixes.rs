//! From the longest gram at each place in a text, the counts of all its grams.
//!
//! A gram occurs as often as the longest grams that begin with it, and in ascending order those
//! are neighbours. But it comes before them, so it waits in a window until the last has passed.
//! If the window fills first, a copy of the merge goes ahead to finish the counts that are open.

use ngram_store::{Tokens, Value};

use super::column;
use super::merge::Merge;
use crate::Result;

/// The window is passed on at the first chance once it holds this much.
const USUAL_WINDOW_BYTES: usize = 64 * 1024;

struct Slot {
    start: u32,
    len: u32,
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

    /// The next gram that was seen at least `floor` times, which must be positive.
    #[inline]
    pub fn next(&mut self, merge: &mut Merge, floor: i64) -> Result<Option<(&[u8], i64)>> {
        loop {
            if self.taken == self.window.len() && !self.fill(merge)? {
                return Ok(None);
            }
            let Slot { start, len, count } = self.window[self.taken];
            self.taken += 1;
            let gram = start as usize..(start + len) as usize;
            let order = || self.tokens.order(&self.text[gram.clone()]);
            if count >= floor && (self.min_order == 1 || order() >= self.min_order) {
                return Ok(Some((&self.text[gram], count)));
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
        Ok(!self.window.is_empty())
    }

    #[inline]
    fn take_gram(&mut self, merge: &Merge) {
        let gram = merge.gram();
        let start = self.text.len() as u32;
        column::append(gram.buffer, &mut self.text, gram.len);
        let mut open = |len: usize| {
            let slot = Some(self.window.len());
            self.open.push(Open { len, slot });
            let (len, count) = (len as u32, 0);
            self.window.push(Slot { start, len, count });
        };
        for (&byte, len) in gram.bytes().iter().zip(0..).skip(merge.shared() + 1) {
            let may_end_here = match self.tokens {
                Tokens::Chars => byte & 0xc0 != 0x80,
                // A control byte sorts below the space, so `a\x01` comes between `a` and `a b`.
                // It must keep a place for `a`, whose count stays 0 if `a b` never comes.
                Tokens::Words => byte <= b' ',
            };
            if may_end_here {
                open(len);
            }
        }
        open(gram.len);
        add(&mut self.window, &self.open, self.tokens, merge);
    }

    fn look_ahead(&mut self, mut scout: Merge) -> Result<()> {
        let mut open = self.open.clone();
        open.retain(|open| open.slot.is_some());
        while !open.is_empty() {
            add(&mut self.window, &open, self.tokens, &scout);
            let shared = if scout.advance()? { scout.shared() } else { 0 };
            close(&mut open, shared);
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
