//! The pattern of `TOP ... LIKE`: tokens, of which each `*` stands for any one.

use crate::language::TextRules;
use crate::{Error, Result, Tokens};

/// A pattern such as `* of the` or `北*大学`. `\*` is a star, and `\\` a backslash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    tokens: Tokens,
    /// `None` for a `*`.
    parts: Vec<Option<Vec<u8>>>,
}

impl Pattern {
    /// Refuses an empty pattern, a stray backslash, and a `*` that is only part of a word.
    pub fn parse(rules: TextRules, pattern: &[u8]) -> Result<Self> {
        let (tokens, text) = (rules.tokens, rules.pattern(pattern)?);
        let (mut rest, mut parts) = (&text[..], Vec::new());
        while !rest.is_empty() {
            let len = match (tokens, rest) {
                (Tokens::Chars, [b'\\', _, ..]) => 2,
                _ => tokens.first(rest).len(),
            };
            parts.push(match &rest[..len] {
                b"*" => None,
                escaped => Some(unescape(escaped)?),
            });
            rest = rest.get(len + tokens.joiner().len()..).unwrap_or_default();
        }
        if parts.is_empty() {
            return Err(Error::BadPattern("it has no token"));
        }
        Ok(Self { tokens, parts })
    }

    /// The token that every match starts with, if there is one. It decides the shard of them all.
    pub fn first_token(&self) -> Option<&[u8]> {
        self.parts[0].as_deref()
    }

    /// How many tokens a match has.
    pub fn order(&self) -> usize {
        self.parts.len()
    }

    /// The bytes that every match starts with.
    pub(super) fn prefix(&self) -> Vec<u8> {
        let leading = self
            .parts
            .iter()
            .map_while(Option::as_deref)
            .collect::<Vec<_>>();
        let mut prefix = leading.join(self.tokens.joiner());
        if (1..self.parts.len()).contains(&leading.len()) {
            prefix.extend(self.tokens.joiner());
        }
        prefix
    }

    /// The tokens that are no `*`, each with its place. The last comes first, since of the rows in
    /// a bucket the deep ones differ most.
    pub(super) fn literals(&self) -> impl Iterator<Item = (Tokens, usize, &[u8])> {
        let parts = self.parts.iter().enumerate().rev();
        parts.filter_map(|(place, part)| Some((self.tokens, place, part.as_deref()?)))
    }

    #[inline]
    pub(super) fn matches(&self, gram: &[u8]) -> bool {
        self.last_token_of(gram)
            .is_some_and(|(place, token)| place + 1 == self.parts.len() && self.takes(place, token))
    }

    /// False only if no gram that starts with `start` matches.
    pub(super) fn may_match_longer(&self, start: &[u8]) -> bool {
        self.last_token_of(start).is_some_and(|(place, token)| {
            self.parts[place]
                .as_ref()
                .is_none_or(|literal| literal.starts_with(token))
        })
    }

    /// The last token and its place, if those before it match and the pattern has that place.
    #[inline]
    fn last_token_of<'a>(&self, mut gram: &'a [u8]) -> Option<(usize, &'a [u8])> {
        for place in 0..self.parts.len() {
            let token = self.tokens.first(gram);
            if token.len() == gram.len() {
                return Some((place, token));
            } else if !self.takes(place, token) {
                break;
            }
            gram = &gram[token.len() + self.tokens.joiner().len()..];
        }
        None
    }

    #[inline]
    fn takes(&self, place: usize, token: &[u8]) -> bool {
        self.parts[place]
            .as_ref()
            .map_or(!token.is_empty(), |literal| literal == token)
    }
}

fn unescape(mut token: &[u8]) -> Result<Vec<u8>> {
    let mut literal = Vec::new();
    loop {
        let byte;
        (byte, token) = match token {
            [] => return Ok(literal),
            [b'\\', escaped @ (b'*' | b'\\'), rest @ ..] => (*escaped, rest),
            [b'\\', ..] => {
                return Err(Error::BadPattern(
                    r"a backslash must be followed by * or by another; write \\ for one",
                ));
            }
            [b'*', ..] => {
                return Err(Error::BadPattern(
                    r"* stands for a whole word; write \* for a star, or use PREFIX to complete a word",
                ));
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        literal.push(byte);
    }
}
