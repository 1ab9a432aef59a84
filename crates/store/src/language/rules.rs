//! What a table does to a text before it counts it, scores it or looks it up. The server and the
//! tool both go by these rules, so a table is asked in the way that it was filled.
//!
//! ```text
//! text        The cat sat. It purred!
//! respelled   the cat sat. it purred!                      LOWERCASE, IGNORESPACES
//! sentences   the cat sat  |  it purred                    BREAKPUNCTUATION
//! marked      <s> the cat sat </s>  |  <s> it purred </s>  MARKERS, or a model
//! ```

use std::borrow::Cow;
use std::convert::Infallible;

use super::TextError;
use super::punctuation::{each_break, is_line_end};
use crate::limits::{check_gram, check_order};
use crate::{Error, ModelOrder, Preparation, Result, Schema, Step, Tokens};

/// How one table reads texts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextRules {
    pub tokens: Tokens,
    preparation: Preparation,
    model: Option<ModelOrder>,
}

/// A part of a text that no gram reaches out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sentence<'a> {
    /// Without markers, and without whitespace at either end.
    pub text: &'a [u8],
    /// Whether the text shows that a sentence starts here, by a break or a marker.
    pub has_start: bool,
    /// The same for its end.
    pub has_end: bool,
}

/// One thing in a text that scoring takes note of.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Item<T> {
    Token(T),
    /// Whitespace that no gram reaches over.
    Gap,
    /// The end of a sentence, if one has begun.
    Break,
}

impl TextRules {
    /// Refuses the schema of a table that has no tokens.
    pub fn of(schema: Schema) -> Result<Self> {
        Ok(Self {
            tokens: schema.tokens.ok_or(Error::NeedsTokens)?,
            preparation: schema.preparation,
            model: schema.model,
        })
    }

    pub(super) fn is_model(self) -> bool {
        self.model.is_some()
    }

    /// Whether each sentence stands between a start marker and an end marker.
    pub fn has_markers(self) -> bool {
        self.is_model() || self.preparation.has(Step::Markers)
    }

    /// Whether a step goes by Unicode's tables, which grow from one build to the next.
    pub fn depend_on_unicode(self) -> bool {
        self.preparation.steps().any(|step| step != Step::Markers)
    }

    /// The rules that are left for sentences to which those steps have been applied.
    pub fn without_unicode(self) -> Self {
        let steps = [Step::Lowercase, Step::BreakPunctuation, Step::IgnoreSpaces];
        let preparation = (steps.into_iter()).fold(self.preparation, Preparation::without);
        Self {
            preparation,
            ..self
        }
    }

    /// Refuses an order at which the table does not count.
    pub fn check_order(self, found: usize) -> std::result::Result<(), TextError> {
        check_order(i64::try_from(found).unwrap_or(i64::MAX))?;
        match (self.model.map(ModelOrder::get), self.preparation.order()) {
            (Some(expected), _) if expected != found => {
                Err(Error::WrongModelOrder { expected, found }.into())
            }
            (_, Some(expected)) if expected != found => {
                Err(TextError::WrongOrder { expected, found })
            }
            _ => Ok(()),
        }
    }

    /// Gives `take` each sentence of a text. A blank one is left out, except that a model which
    /// does not break texts takes each text for a sentence, as KenLM does.
    #[inline]
    pub fn each_sentence<E>(
        self,
        text: &[u8],
        mut take: impl FnMut(Sentence) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let keeps_blank = self.is_model() && !self.preparation.has(Step::BreakPunctuation);
        self.each_piece(&self.respell(text), |piece| {
            let sentence = self.trim(piece);
            if sentence.text.is_empty() && !keeps_blank {
                return Ok(());
            }
            take(sentence)
        })
    }

    /// Gives `take` the items of a part of a text, whose sentences may begin and end in other parts.
    pub(crate) fn each_item(
        self,
        part: &[u8],
        mut take: impl FnMut(Item<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let (tokens, has_gaps) = (
            self.tokens,
            self.tokens == Tokens::Chars && !self.is_model(),
        );
        let markers = [tokens.start_marker(), tokens.end_marker()];
        self.each_piece(&self.respell(part), |piece| {
            if piece.has_start {
                take(Item::Break)?;
            }
            for (index, run) in piece
                .text
                .split(|&byte| Tokens::is_whitespace(byte))
                .enumerate()
            {
                if has_gaps && index > 0 {
                    take(Item::Gap)?;
                }
                for token in tokens.split(run) {
                    if self.is_model() {
                        tokens.check_not_marker(token)?;
                    }
                    let is_marker = self.has_markers() && markers.contains(&token);
                    take(if is_marker {
                        Item::Break
                    } else {
                        Item::Token(token)
                    })?;
                }
            }
            Ok(())
        })
    }

    /// The gram whose continuations `NEXT` gives for a context. That is what follows the last
    /// break, or if nothing does, the start of a sentence.
    pub fn context(self, context: &[u8]) -> Result<Vec<u8>> {
        check_gram(context)?;
        self.tokens.check_text(context)?;
        let respelled = match self.tokens {
            Tokens::Chars => self.respell_prefix(context),
            Tokens::Words => self.respell(context),
        };
        let (mut gram, mut follows_break) = (Vec::new(), false);
        let Ok(()) = self.each_piece::<Infallible>(&respelled, |piece| {
            follows_break = piece.has_start;
            gram = self.join(if follows_break {
                trim_start(piece.text)
            } else {
                piece.text
            });
            Ok(())
        });
        if gram.is_empty() && follows_break && self.has_markers() {
            gram = self.tokens.start_marker().to_vec();
        }
        check_gram(&gram).map(|()| gram)
    }

    /// A gram from [`Self::context`], and then each that backing off leads to, down to the empty one.
    pub fn shorter_contexts(self, gram: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::successors(Some(gram), move |gram| {
            let dropped = self.tokens.first(gram).len() + self.tokens.joiner().len();
            (!gram.is_empty()).then(|| gram.get(dropped..).unwrap_or_default())
        })
    }

    /// A pattern of `TOP ... LIKE`, spelled as the table's grams are. Its `*` is punctuation, so a
    /// pattern is never broken.
    pub(crate) fn pattern(self, pattern: &[u8]) -> Result<Vec<u8>> {
        check_gram(pattern)?;
        self.tokens.check_text(pattern)?;
        Ok(self.join(&self.respell(pattern)))
    }

    /// The first bytes of a gram or a token, spelled as the table's are.
    pub fn respell_prefix(self, prefix: &[u8]) -> Cow<'_, [u8]> {
        if !self.depend_on_unicode() {
            return prefix.into();
        }
        // Greek has a special small sigma for the end of a word, which this need not be.
        let mut respelled = self.respell(&[prefix, b"a"].concat()).into_owned();
        respelled.pop();
        respelled.into()
    }

    /// Applies `LOWERCASE` and `IGNORESPACES`. Bytes that are not UTF-8 stay as they are.
    #[inline]
    fn respell(self, text: &[u8]) -> Cow<'_, [u8]> {
        let [lowercase, ignore_spaces] =
            [Step::Lowercase, Step::IgnoreSpaces].map(|step| self.preparation.has(step));
        if !lowercase && !ignore_spaces {
            return text.into();
        }
        let mut respelled = Vec::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            let mut valid = match lowercase {
                true => chunk.valid().to_lowercase(),
                false => chunk.valid().to_owned(),
            };
            if ignore_spaces {
                valid.retain(|char| !char.is_whitespace() || is_line_end(char));
            }
            respelled.extend(valid.as_bytes());
            respelled.extend(chunk.invalid());
        }
        respelled.into()
    }

    /// Gives `take` what lies between the breaks of a text, untrimmed and blank or not.
    #[inline]
    fn each_piece<E>(
        self,
        text: &[u8],
        mut take: impl FnMut(Sentence) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut take_piece = |start, end| {
            take(Sentence {
                text: &text[start..end],
                has_start: start > 0,
                has_end: end < text.len(),
            })
        };
        let mut start = 0;
        if self.preparation.has(Step::BreakPunctuation) {
            each_break(self.tokens, text, |mark| {
                take_piece(std::mem::replace(&mut start, mark.end), mark.start)
            })?;
        }
        take_piece(start, text.len())
    }

    /// Takes the whitespace off a sentence's ends. Under `MARKERS` it takes off the markers too, so
    /// that a text which has them already does not get them twice.
    #[inline]
    fn trim(self, mut sentence: Sentence) -> Sentence {
        sentence.text = trim_end(trim_start(sentence.text));
        if !self.preparation.has(Step::Markers) {
            return sentence;
        }
        let is_apart = |neighbour: Option<&u8>| {
            self.tokens == Tokens::Chars
                || neighbour.is_none_or(|&byte| Tokens::is_whitespace(byte))
        };
        while let Some(rest) = sentence.text.strip_prefix(self.tokens.start_marker())
            && is_apart(rest.first())
        {
            (sentence.text, sentence.has_start) = (trim_start(rest), true);
        }
        while let Some(rest) = sentence.text.strip_suffix(self.tokens.end_marker())
            && is_apart(rest.last())
        {
            (sentence.text, sentence.has_end) = (trim_end(rest), true);
        }
        sentence
    }

    /// Some tokens as a gram. A plain table of characters can hold grams with spaces, so they stay.
    fn join(self, text: &[u8]) -> Vec<u8> {
        if self.tokens == Tokens::Chars && !self.is_model() {
            return text.to_vec();
        }
        Vec::from_iter(self.tokens.split(text)).join(self.tokens.joiner())
    }
}

#[inline]
fn trim_start(text: &[u8]) -> &[u8] {
    let first = text.iter().position(|&byte| !Tokens::is_whitespace(byte));
    &text[first.unwrap_or(text.len())..]
}

#[inline]
fn trim_end(text: &[u8]) -> &[u8] {
    let last = text.iter().rposition(|&byte| !Tokens::is_whitespace(byte));
    &text[..last.map_or(0, |last| last + 1)]
}
