//! How a table's texts are prepared before they are counted or scored. These are the settings, and
//! [`TextRules`](crate::language::TextRules) applies them.

use std::num::NonZero;

use crate::Result;
use crate::limits::check_order;

/// One step of a preparation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Put the text in lower case.
    Lowercase = 1,
    /// End a sentence at each punctuation mark, and leave the mark out.
    BreakPunctuation = 2,
    /// Pass over the spaces between characters.
    IgnoreSpaces = 4,
    /// Put a marker before and after each sentence.
    Markers = 8,
}

impl Step {
    /// Every step, in the order in which they are listed.
    pub const ALL: [Self; 4] = [
        Self::Lowercase,
        Self::BreakPunctuation,
        Self::IgnoreSpaces,
        Self::Markers,
    ];

    /// The option of `NGRAM.CREATE` that asks for the step, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lowercase => "lowercase",
            Self::BreakPunctuation => "breakpunctuation",
            Self::IgnoreSpaces => "ignorespaces",
            Self::Markers => "markers",
        }
    }

    /// The step of that name, in either case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        (Self::ALL.into_iter()).find(|step| name.eq_ignore_ascii_case(step.name().as_bytes()))
    }
}

/// The steps that a table applies to every text, and the order at which it counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Preparation {
    /// The sum of the steps' numbers.
    steps: u8,
    order: Option<NonZero<u8>>,
}

impl Preparation {
    /// Whether the step is applied.
    #[inline]
    pub fn has(self, step: Step) -> bool {
        self.steps & step as u8 != 0
    }

    /// The steps that are applied.
    pub fn steps(self) -> impl Iterator<Item = Step> {
        Step::ALL.into_iter().filter(move |&step| self.has(step))
    }

    /// The only order at which the table counts, if it has one.
    pub fn order(self) -> Option<usize> {
        self.order.map(|order| order.get().into())
    }

    /// This preparation with one more step.
    pub fn with(self, step: Step) -> Self {
        let steps = self.steps | step as u8;
        Self { steps, ..self }
    }

    /// This preparation less one step.
    pub fn without(self, step: Step) -> Self {
        let steps = self.steps & !(step as u8);
        Self { steps, ..self }
    }

    /// This preparation with an order. Refuses one that no table counts at.
    pub fn with_order(self, order: i64) -> Result<Self> {
        let order = NonZero::new(check_order(order)? as u8);
        Ok(Self { order, ..self })
    }

    pub(crate) fn to_bytes(self) -> [u8; 2] {
        [self.steps, self.order.map_or(0, NonZero::get)]
    }

    pub(crate) fn from_bytes([steps, order]: [u8; 2]) -> Option<Self> {
        let known = Self { steps, order: None }.steps();
        let preparation = Some(known.fold(Self::default(), Self::with))
            .filter(|preparation| preparation.steps == steps)?;
        match order {
            0 => Some(preparation),
            order => preparation.with_order(order.into()).ok(),
        }
    }
}
