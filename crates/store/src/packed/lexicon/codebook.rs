//! Codes the tail of a gram as one byte for each frequent string of up to eight bytes (FSST).
//!
//! The `fsst` crate chooses the strings. Coding is done here, because tails are a few bytes long,
//! are compared without being decoded, and a book must be small enough for a table to keep several.

use std::cmp::Ordering;

use crate::bytes::{common_prefix, word_at};

/// The code that stands before a byte with no code of its own.
pub const ESCAPE: u8 = 255;
const SLOT_BITS: u32 = 13;

/// Up to 255 symbols, and the tables that find the longest one at a position.
#[derive(Clone)]
pub struct Codebook {
    symbols: [u64; 256],
    /// 0 for a code that is not in use.
    lens: [u8; 256],
    by_byte: [u8; 256],
    by_two_bytes: [u8; 1 << SLOT_BITS],
    by_three_bytes: [u8; 1 << SLOT_BITS],
}

impl Codebook {
    /// The book that suits these tails, none of them empty.
    pub fn train(tails: &Vec<&[u8]>) -> Box<Self> {
        let trained = fsst::Compressor::train(tails);
        let mut book = Box::new(Self {
            symbols: [0; 256],
            lens: [0; 256],
            by_byte: [ESCAPE; 256],
            by_two_bytes: [ESCAPE; 1 << SLOT_BITS],
            by_three_bytes: [ESCAPE; 1 << SLOT_BITS],
        });
        let symbols = trained.symbol_table().iter().zip(trained.symbol_lengths());
        for (code, (symbol, &len)) in (0..ESCAPE).zip(symbols.take(trained.n_symbols())) {
            let word = symbol.to_u64();
            let slot = match len {
                1 => &mut book.by_byte[usize::from(word as u8)],
                2 => &mut book.by_two_bytes[slot_of(word & 0xffff)],
                _ => &mut book.by_three_bytes[slot_of(word & 0xff_ffff)],
            };
            // A symbol that loses its slot is never used, which costs a little space and no more.
            if *slot == ESCAPE {
                *slot = code;
                book.symbols[usize::from(code)] = word;
                book.lens[usize::from(code)] = len;
            }
        }
        book
    }

    /// The code and length of the longest symbol that starts `word` and has at most `room` bytes.
    #[inline(always)]
    fn best_code(&self, word: u64, room: usize) -> (u8, usize) {
        let or_else = |code: u8, shorter: (u8, usize)| {
            let same = (word ^ self.symbols[usize::from(code)]).trailing_zeros() as usize / 8;
            let len = usize::from(self.lens[usize::from(code)]);
            // An unused code has length 0, which wraps and never fits.
            let fits = len.wrapping_sub(1) < same.min(room);
            std::hint::select_unpredictable(fits, (code, len), shorter)
        };
        let one = (self.by_byte[usize::from(word as u8)], 1);
        let two = or_else(self.by_two_bytes[slot_of(word & 0xffff)], one);
        or_else(self.by_three_bytes[slot_of(word & 0xff_ffff)], two)
    }

    /// Takes the next symbol off `codes`: its bytes as a word, and how many they are.
    #[inline(always)]
    fn next_symbol(&self, codes: &mut &[u8]) -> Option<(u64, usize)> {
        match *codes.split_off_first()? {
            ESCAPE => Some((u64::from(*codes.split_off_first()?), 1)),
            code => {
                let code = usize::from(code);
                Some((self.symbols[code], usize::from(self.lens[code])))
            }
        }
    }
}

#[inline(always)]
fn slot_of(start: u64) -> usize {
    ((start as u32).wrapping_mul(0x9e37_79b1) >> (32 - SLOT_BITS)) as usize
}

/// How a bucket's tails are written: with a codebook, or as they are.
#[derive(Clone, Copy)]
pub struct Coder<'a>(pub Option<&'a Codebook>);

impl Coder<'_> {
    /// Leaves tails as they are.
    pub const PLAIN: Self = Self(None);

    /// Appends the codes of `gram[at..]`.
    #[inline]
    pub fn encode(self, gram: &[u8], mut at: usize, out: &mut Vec<u8>) {
        let Some(book) = self.0 else {
            return out.extend_from_slice(&gram[at..]);
        };
        let mut word = word_at(gram, at);
        while at < gram.len() {
            let room = gram.len() - at;
            let (code, len) = book.best_code(word, room);
            out.push(code);
            if code == ESCAPE {
                out.push(word as u8);
            }
            at += len;
            // Most tails fit the first word, and shifting it is quicker than loading again.
            word = if room > 8 {
                word_at(gram, at)
            } else {
                word.wrapping_shr(8 * len as u32)
            };
        }
    }

    /// Appends the bytes that `codes` stand for.
    #[inline]
    pub fn decode(self, mut codes: &[u8], out: &mut Vec<u8>) {
        let Some(book) = self.0 else {
            return out.extend_from_slice(codes);
        };
        while let Some((symbol, len)) = book.next_symbol(&mut codes) {
            let end = out.len() + len;
            out.extend_from_slice(&symbol.to_le_bytes());
            out.truncate(end);
        }
    }

    /// Orders the tail in `codes` against `gram[at..]`. Also says up to where in `gram` they agree,
    /// and whether the tail ends there.
    #[inline(always)]
    pub fn compare(self, mut codes: &[u8], gram: &[u8], mut at: usize) -> (Ordering, usize, bool) {
        let Some(book) = self.0 else {
            let same = common_prefix(codes, &gram[at..]);
            return (
                codes.get(same).cmp(&gram.get(at + same)),
                at + same,
                same == codes.len(),
            );
        };
        while let Some((symbol, len)) = book.next_symbol(&mut codes) {
            let same = (symbol ^ word_at(gram, at)).trailing_zeros() as usize / 8;
            let same = same.min(gram.len() - at);
            if same < len {
                let byte = (symbol >> (8 * same)) as u8;
                return (Some(&byte).cmp(&gram.get(at + same)), at + same, false);
            }
            at += len;
        }
        (at.cmp(&gram.len()), at, true)
    }
}
