//! The texts of one call, split into tokens.

use std::ops::Range;

use super::{TextError, TextRules};
use crate::limits::MAX_TEXT_TOKENS;
use crate::{Error, Result, Tokens};

/// The most text that room is made for before it is known to be within the limit.
const RESERVED_BYTES: usize = 64 * 1024;
/// Scoring so many tokens takes a few times as long as waking another thread for them.
const LEAST_PART_TOKENS: usize = 384;

/// Tokens, laid end to end as a gram joins them, so that every gram is a slice and none is built.
#[derive(Debug, Default)]
pub struct Texts {
    joined: Vec<u8>,
    tokens: Vec<Token>,
    /// For each text, how many of its tokens are scored, or `None` if it was skipped as bad.
    scored: Vec<Option<usize>>,
    /// How many tokens of the text that is being added count towards the limit.
    charged: usize,
}

/// Whether a text starts a sentence, and whether it ends one.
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
    /// Those of a piece out of the middle of one.
    pub const NONE: Self = Self {
        start: false,
        end: false,
    };
}

#[derive(Debug)]
struct Token {
    bytes: Range<usize>,
    /// How many tokens before this one a gram may reach back over.
    history: u32,
    /// False for the start marker, which is only ever a context.
    is_scored: bool,
}

impl Texts {
    /// Prepares and splits texts that are to be scored. A text with no sentence is taken for an
    /// empty one, so that a model does not find `???` the likeliest of all texts.
    pub fn new(
        rules: TextRules,
        texts: &[&[u8]],
        markers: Markers,
        skip_bad: bool,
    ) -> std::result::Result<Self, TextError> {
        Self::build(rules, texts, skip_bad, |parsed, text| {
            let mut has_sentence = false;
            rules.each_sentence(text, |sentence| {
                has_sentence = true;
                let markers = Markers {
                    start: markers.start || sentence.has_start,
                    end: markers.end || sentence.has_end,
                };
                parsed.push_sentence(rules, sentence.text, markers)
            })?;
            match has_sentence {
                true => Ok(()),
                false => parsed.push_sentence(rules, b"", markers),
            }
        })
    }

    /// All the tokens, end to end.
    pub(crate) fn joined(&self) -> &[u8] {
        &self.joined
    }

    /// Has `push_text` add each text, and names or skips one that it refuses.
    #[inline]
    pub(super) fn build(
        rules: TextRules,
        texts: &[&[u8]],
        skip_bad: bool,
        mut push_text: impl FnMut(&mut Self, &[u8]) -> Result<()>,
    ) -> std::result::Result<Self, TextError> {
        let bytes: usize = texts.iter().map(|text| text.len() + 10).sum();
        let mut parsed = Self {
            joined: Vec::with_capacity(bytes.min(RESERVED_BYTES)),
            tokens: Vec::with_capacity(bytes.min(RESERVED_BYTES) / 3),
            ..Self::default()
        };
        let mut charged = 0;
        for (index, text) in texts.iter().enumerate() {
            let (first, joined) = (parsed.len(), parsed.joined.len());
            parsed.charged = 0;
            match (rules.tokens.check_text(text)).and_then(|()| push_text(&mut parsed, text)) {
                Ok(()) => {
                    let scored = parsed.tokens[first..].iter().filter(|t| t.is_scored);
                    parsed.scored.push(Some(scored.count()));
                    charged += parsed.charged;
                }
                Err(_) if skip_bad => {
                    parsed.tokens.truncate(first);
                    parsed.joined.truncate(joined);
                    parsed.scored.push(None);
                }
                Err(cause) => return Err(TextError::BadText { index, cause }),
            }
            if charged > MAX_TEXT_TOKENS {
                return Err(Error::TooManyTokens.into());
            }
        }
        Ok(parsed)
    }

    /// Adds a prepared sentence, with those of its markers that the table uses.
    #[inline]
    pub(super) fn push_sentence(
        &mut self,
        rules: TextRules,
        text: &[u8],
        markers: Markers,
    ) -> Result<()> {
        let (tokens, is_model, has_markers) = (rules.tokens, rules.is_model(), rules.has_markers());
        let whitespace_ends_grams = tokens == Tokens::Chars && !is_model;
        let mut reach = self.len();
        if has_markers && markers.start {
            self.push(tokens, tokens.start_marker(), reach, false);
        }
        for (index, mut run) in text.split(|&byte| Tokens::is_whitespace(byte)).enumerate() {
            if whitespace_ends_grams && index > 0 {
                reach = self.len();
            }
            while !run.is_empty() {
                let token = match tokens {
                    Tokens::Chars => tokens.first(run),
                    Tokens::Words => run,
                };
                self.charge()?;
                if is_model {
                    tokens.check_not_marker(token)?;
                }
                self.push(tokens, token, reach, true);
                run = &run[token.len()..];
            }
        }
        // The markers of an empty sentence are work too, so it counts as one token.
        if has_markers && text.is_empty() {
            self.charge()?;
        }
        if has_markers && markers.end {
            self.push(tokens, tokens.end_marker(), reach, true);
        }
        Ok(())
    }

    #[inline]
    fn charge(&mut self) -> Result<()> {
        self.charged += 1;
        if self.charged > MAX_TEXT_TOKENS {
            return Err(Error::TooManyTokens);
        }
        Ok(())
    }

    /// Adds a token whose grams reach back as far as the token at index `reach`.
    #[inline]
    fn push(&mut self, tokens: Tokens, token: &[u8], reach: usize, is_scored: bool) {
        let start = self.joined.len();
        self.joined.extend_from_slice(token);
        let bytes = start..self.joined.len();
        self.joined.extend_from_slice(tokens.joiner());
        self.tokens.push(Token {
            bytes,
            history: (self.len() - reach) as u32,
            is_scored,
        });
    }

    /// The tokens in up to `most` parts of about one size, each of whole sentences, to be scored apart.
    /// There are none if the texts are too short to be worth that.
    pub fn parts(&self, most: usize) -> Vec<Self> {
        let count = most.min(self.len() / LEAST_PART_TOKENS);
        let starts_sentence = |&index: &usize| self.tokens[index].history == 0;
        let mut cuts = Vec::from_iter(
            (0..count)
                .filter_map(|part| (part * self.len() / count..self.len()).find(starts_sentence)),
        );
        cuts.dedup();
        if cuts.len() < 2 {
            return Vec::new();
        }
        cuts.push(self.len());
        let part = |cuts: &[usize]| {
            let tokens = &self.tokens[cuts[0]..cuts[1]];
            let (start, end) = (tokens[0].bytes.start, tokens[tokens.len() - 1].bytes.end);
            let moved = |token: &Token| Token {
                bytes: token.bytes.start - start..token.bytes.end - start,
                ..*token
            };
            Self {
                joined: self.joined[start..end].to_vec(),
                tokens: tokens.iter().map(moved).collect(),
                ..Self::default()
            }
        };
        cuts.windows(2).map(part).collect()
    }

    /// The same sentences, with another spelling for each token.
    pub(crate) fn respelled(&self, tokens: Tokens, spellings: &[&[u8]]) -> Self {
        let mut respelled = Self {
            scored: self.scored.clone(),
            ..Self::default()
        };
        for (index, (token, spelling)) in self.tokens.iter().zip(spellings).enumerate() {
            respelled.push(
                tokens,
                spelling,
                index - token.history as usize,
                token.is_scored,
            );
        }
        respelled
    }

    /// How many tokens the texts have in all, markers included.
    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// For each text, how many tokens its score is the sum of, or `None` if it was skipped as bad.
    pub fn scored_tokens(&self) -> &[Option<usize>] {
        &self.scored
    }

    pub(super) fn is_scored(&self, index: usize) -> bool {
        self.tokens[index].is_scored
    }

    /// Every gram of up to `limit` tokens, as often as it occurs, by first token.
    pub(super) fn grams(&self, limit: usize) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).flat_map(move |first| {
            (1..=self.longest_from(first, limit)).map(move |len| self.gram(first + len - 1, len))
        })
    }

    /// The order of the longest gram that ends with token `last`, up to `limit`.
    #[inline(always)]
    pub(crate) fn longest_order(&self, last: usize, limit: usize) -> usize {
        limit.min(self.tokens[last].history as usize + 1)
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
