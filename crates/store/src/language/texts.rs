//! The texts of one call, split into tokens.

use std::ops::Range;

use crate::limits::{MAX_TEXT_TOKENS, check_gram, check_order};
use crate::{Error, Result, Tokens};

/// The most text that room is made for before it is known to be within the limit.
const RESERVED_BYTES: usize = 64 * 1024;

/// Tokens, laid end to end as a gram joins them, so that every gram is a slice and none is built.
#[derive(Debug, Default)]
pub struct Texts {
    joined: Vec<u8>,
    tokens: Vec<Token>,
    /// Each text's tokens.
    texts: Vec<Range<usize>>,
}

/// Which markers a model puts around each text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Markers {
    pub start: bool,
    pub end: bool,
}

impl Markers {
    /// Those of a whole sentence.
    pub const BOTH: Self = Self {
        start: true,
        end: true,
    };
}

#[derive(Debug)]
struct Token {
    bytes: Range<usize>,
    /// How many tokens before this one a gram may reach back over.
    history: usize,
}

/// The stretches of a text between its ASCII whitespace.
pub(super) fn unbroken_runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|&byte| Tokens::is_whitespace(byte))).filter(|run| !run.is_empty())
}

impl Texts {
    /// Splits texts. Under `CHARS`, whitespace is no token, and no gram or context crosses it.
    pub fn parse(tokens: Tokens, texts: &[&[u8]]) -> Result<Self> {
        let mut parsed = Self::default();
        for text in texts {
            tokens.check_text(text)?;
            let first = parsed.len();
            for mut run in unbroken_runs(text) {
                let reach = match tokens {
                    Tokens::Chars => parsed.len(),
                    Tokens::Words => first,
                };
                while !run.is_empty() {
                    if parsed.len() == MAX_TEXT_TOKENS {
                        return Err(Error::TooManyTokens);
                    }
                    let token = tokens.first(run);
                    parsed.push(token, tokens.joiner(), parsed.len() - reach);
                    run = &run[token.len()..];
                }
            }
            parsed.texts.push(first..parsed.len());
        }
        Ok(parsed)
    }

    /// Splits texts as a model does: each is one sentence, whose grams pass over whitespace. The
    /// markers are tokens, but the start marker is not among its text's, since it is never scored.
    pub fn sentences(tokens: Tokens, texts: &[&[u8]], markers: Markers) -> Result<Self> {
        let bytes: usize = texts.iter().map(|text| text.len() + 10).sum();
        let mut parsed = Self {
            joined: Vec::with_capacity(bytes.min(RESERVED_BYTES)),
            tokens: Vec::with_capacity(bytes.min(RESERVED_BYTES) / 3),
            texts: Vec::new(),
        };
        let (joiner, mut room) = (tokens.joiner(), MAX_TEXT_TOKENS);
        let mut take_room = || room.checked_sub(1).map(|left| room = left);
        for text in texts {
            tokens.check_text(text)?;
            let reach = parsed.len();
            if markers.start {
                parsed.push(tokens.start_marker(), joiner, 0);
            }
            let first = parsed.len();
            for token in tokens.split(text) {
                take_room().ok_or(Error::TooManyTokens)?;
                tokens.check_not_marker(token)?;
                parsed.push(token, joiner, parsed.len() - reach);
            }
            // An empty sentence is work too, so it counts as one token towards the limit.
            if parsed.len() == first {
                take_room().ok_or(Error::TooManyTokens)?;
            }
            if markers.end {
                parsed.push(tokens.end_marker(), joiner, parsed.len() - reach);
            }
            parsed.texts.push(first..parsed.len());
        }
        Ok(parsed)
    }

    #[inline]
    fn push(&mut self, token: &[u8], joiner: &[u8], history: usize) {
        let start = self.joined.len();
        self.joined.extend_from_slice(token);
        let bytes = start..self.joined.len();
        self.joined.extend_from_slice(joiner);
        self.tokens.push(Token { bytes, history });
    }

    /// How many tokens the texts have in all.
    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(crate) fn texts(&self) -> &[Range<usize>] {
        &self.texts
    }

    /// The order of the longest gram that ends with token `last`, up to `limit`.
    #[inline(always)]
    pub(crate) fn longest_order(&self, last: usize, limit: usize) -> usize {
        limit.min(self.tokens[last].history + 1)
    }

    /// All the tokens end to end, and where this one is among them.
    #[inline(always)]
    pub(crate) fn token_in_context(&self, index: usize) -> (&[u8], Range<usize>) {
        (&self.joined, self.tokens[index].bytes.clone())
    }

    /// The order of the longest gram that starts with token `first`, up to `limit`.
    #[inline(always)]
    pub(crate) fn longest_from(&self, first: usize, limit: usize) -> usize {
        let later = self.tokens[first + 1..].iter().take(limit - 1);
        1 + later.take_while(|token| token.history > 0).count()
    }

    /// The gram of `order` tokens that ends with token `last`.
    #[inline(always)]
    pub(crate) fn gram(&self, last: usize, order: usize) -> &[u8] {
        &self.joined[self.tokens[last + 1 - order].bytes.start..self.tokens[last].bytes.end]
    }
}

/// Every gram of some texts, from order 1 up to a limit, as often as it occurs.
#[derive(Debug)]
pub struct TextGrams<'a> {
    pub(crate) texts: &'a Texts,
    pub(crate) order: usize,
    len: usize,
}

impl<'a> TextGrams<'a> {
    /// Refuses an order, or a gram, past its limit.
    pub fn new(texts: &'a Texts, order: usize) -> Result<Self> {
        check_order(i64::try_from(order).unwrap_or(i64::MAX))?;
        let mut len = 0;
        for last in 0..texts.len() {
            let longest = texts.longest_order(last, order);
            check_gram(texts.gram(last, longest))?;
            len += longest;
        }
        Ok(Self { texts, order, len })
    }

    /// How many grams there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the texts have no token.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The grams. Those that start with the same token come together, as they do in a table.
    pub fn iter(&self) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a> {
        let (texts, limit) = (self.texts, self.order);
        (0..texts.len()).flat_map(move |first| {
            (first..texts.len())
                .zip(1..)
                .take_while(move |&(last, order)| order <= texts.longest_order(last, limit))
                .map(|(last, order)| texts.gram(last, order))
        })
    }
}
