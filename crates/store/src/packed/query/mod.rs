//! Questions about the highest values in a table: `TOP` and `NEXT`.

mod pattern;

pub use pattern::Pattern;

use super::PackedTable;
use super::record::LEAST_POSITIVE;
use super::tree::{Filter, Search};
use crate::language::TextRules;
use crate::limits::{MAX_TOP, check_gram, check_order, check_range};
use crate::{Result, Tokens, Value};

/// Grams or tokens with their values, highest first and ties in byte order.
pub type Ranking = Vec<(Vec<u8>, Value<'static>)>;

/// How much work a question may take, in rows read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Effort(pub u64);

impl Effort {
    /// Under a millisecond, and an answer of at most a few thousand entries.
    pub const SHORT: Self = Self(32_000);
    pub const UNLIMITED: Self = Self(u64::MAX);
}

/// Which grams `TOP` ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Select<'a> {
    All,
    /// Those that start with these bytes.
    Prefix(&'a [u8]),
    /// Those that match this [`Pattern`].
    Like(&'a [u8]),
}

/// The arguments of `TOP`.
#[derive(Debug, Clone, Copy)]
pub struct TopQuery<'a> {
    pub count: usize,
    pub select: Select<'a>,
    /// Only grams of this many tokens.
    pub order: Option<usize>,
}

/// The arguments of `NEXT`.
#[derive(Debug, Clone, Copy)]
pub struct NextQuery<'a> {
    pub context: &'a [u8],
    /// Only tokens that start with these bytes.
    pub partial: &'a [u8],
    /// How many continuations to give; 0 gives all.
    pub top: usize,
    /// Whether to drop the context's first token for as long as there is no continuation.
    pub backoff: bool,
    /// Whether a table with markers may give the end marker. The start marker it never gives.
    pub markers: bool,
}

impl PackedTable {
    /// The highest entries, or `None` if finding them takes more than `effort`.
    pub fn top(&self, query: &TopQuery, now: u64, effort: Effort) -> Result<Option<Ranking>> {
        self.need_numbers("TOP")?;
        check_range(
            "count",
            query.count.try_into().unwrap_or(i64::MAX),
            MAX_TOP as i64,
        )?;
        let (mut filter, mut prefix) = (Shape::default(), Vec::new());
        if let Some(order) = query.order {
            self.need_exact_grams("TOP with ORDER")?;
            filter.order = Some((
                self.need_tokens()?,
                check_order(order.try_into().unwrap_or(i64::MAX))?,
            ));
        }
        match query.select {
            Select::All => {}
            Select::Prefix(bytes) => {
                self.need_exact_grams("TOP with PREFIX")?;
                check_gram(bytes)?;
                prefix = match TextRules::of(self.schema()) {
                    Ok(rules) => rules.respell_prefix(bytes).into(),
                    Err(_) => bytes.to_vec(),
                };
            }
            Select::Like(like) => {
                self.need_exact_grams("TOP with LIKE")?;
                let pattern = filter
                    .pattern
                    .insert(Pattern::parse(TextRules::of(self.schema())?, like)?);
                if query.order.is_some_and(|order| order != pattern.order()) {
                    return Ok(Some(Ranking::new()));
                }
                prefix = pattern.prefix();
            }
        }
        // The tally knows of every order, so a search for one that has no entries need not look.
        let order = query.order.or(filter.pattern.as_ref().map(Pattern::order));
        if order.is_some_and(|order| self.tree.tally().lacks_order(order)) {
            return Ok(Some(Ranking::new()));
        }
        Ok(self.tree.best(&Search {
            count: query.count,
            prefix: &prefix,
            filter,
            floor: 0,
            now,
            effort: effort.0,
        }))
    }

    /// The tokens that follow a context with a value above zero, or in a frozen model with any.
    /// `None` if finding them takes more than `effort`.
    pub fn next(&self, query: &NextQuery, now: u64, effort: Effort) -> Result<Option<Ranking>> {
        self.need_numbers("NEXT")?;
        let rules = TextRules::of(self.schema())?;
        self.need_exact_grams("NEXT")?;
        check_gram(query.partial)?;
        let (tokens, partial) = (rules.tokens, rules.respell_prefix(query.partial));
        let whole = rules.context(query.context)?;
        // Each shorter context is a search of its own, and they share the effort.
        let searches = if query.backoff {
            tokens.order(&whole) + 1
        } else {
            1
        };
        let is_frozen = self.schema().is_frozen;
        let hidden = [
            (tokens.start_marker(), rules.has_markers()),
            (tokens.end_marker(), rules.has_markers() && !query.markers),
            (tokens.unknown(), is_frozen),
        ];
        let hidden = &Vec::from_iter(hidden.iter().filter(|token| token.1).map(|token| token.0));
        for context in rules.shorter_contexts(&whole).take(searches) {
            let joiner = if context.is_empty() {
                b""
            } else {
                tokens.joiner()
            };
            let context_len = context.len() + joiner.len();
            let search = Search {
                count: if query.top == 0 {
                    usize::MAX
                } else {
                    query.top
                },
                prefix: &[context, joiner, &partial].concat(),
                filter: Continuations {
                    tokens,
                    context_len,
                    hidden,
                },
                floor: if is_frozen { 0 } else { LEAST_POSITIVE },
                now,
                effort: effort.0 / searches.div_ceil(4) as u64,
            };
            let Some(mut ranking) = self.tree.best(&search) else {
                return Ok(None);
            };
            if !ranking.is_empty() {
                (ranking.iter_mut()).for_each(|(gram, _)| drop(gram.drain(..context_len)));
                return Ok(Some(ranking));
            }
        }
        Ok(Some(Ranking::new()))
    }
}

/// The grams of some order, or of some pattern, or all.
#[derive(Default)]
struct Shape {
    order: Option<(Tokens, usize)>,
    pattern: Option<Pattern>,
}

impl Filter for Shape {
    #[inline]
    fn admits(&self, gram: &[u8]) -> bool {
        self.order
            .is_none_or(|(tokens, order)| tokens.order(gram) == order)
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.matches(gram))
    }

    fn may_admit_longer(&self, start: &[u8]) -> bool {
        self.order
            .is_none_or(|(tokens, order)| tokens.order(start) <= order)
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.may_match_longer(start))
    }

    fn fixed_tokens(&self) -> impl Iterator<Item = (Tokens, usize, &[u8])> {
        self.pattern.iter().flat_map(Pattern::literals)
    }
}

/// Of the grams that start with a context and its joiner, those with just one token more.
struct Continuations<'a> {
    tokens: Tokens,
    context_len: usize,
    /// Tokens that are not to be given.
    hidden: &'a [&'a [u8]],
}

impl Filter for Continuations<'_> {
    #[inline]
    fn admits(&self, gram: &[u8]) -> bool {
        gram.len() > self.context_len
            && self.may_admit_longer(gram)
            && !self.hidden.contains(&&gram[self.context_len..])
    }

    #[inline]
    fn may_admit_longer(&self, start: &[u8]) -> bool {
        let rest = start.get(self.context_len..).unwrap_or_default();
        self.tokens.first(rest).len() == rest.len()
    }

    fn fixed_tokens(&self) -> impl Iterator<Item = (Tokens, usize, &[u8])> {
        std::iter::empty()
    }
}
