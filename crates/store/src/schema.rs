//! The settings that say what a table's entries mean, whatever its layout.

use std::borrow::Cow;
use std::num::NonZero;

use crate::ids::Digits;
use crate::limits::MAX_MODEL_ORDER;
use crate::{Error, Preparation, Result, Step, Tokens, ValueKind};

/// `VALUES`, `TOKENS`, `IDS`, `MODEL`, `FROZEN` and the preparation of texts. Every chunk carries them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schema {
    pub values: ValueKind,
    pub tokens: Option<Tokens>,
    pub ids: Option<Digits>,
    /// Set if the table is also a language model.
    pub model: Option<ModelOrder>,
    /// Whether that model holds probabilities, as an ARPA file does, and not counts.
    pub is_frozen: bool,
    pub preparation: Preparation,
}

/// How many tokens a model's longest grams have: 2 to 8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ModelOrder(NonZero<u8>);

impl ModelOrder {
    /// Refuses an order that no model can have.
    pub fn new(order: i64) -> Result<Self> {
        let is_valid = (2..=MAX_MODEL_ORDER as i64).contains(&order);
        (NonZero::new(order as u8).filter(|_| is_valid).map(Self))
            .ok_or(Error::BadModelOrder(order))
    }

    /// The order.
    pub fn get(self) -> usize {
        self.0.get().into()
    }
}

impl Schema {
    /// Refuses settings that cannot go together.
    pub fn check(&self) -> Result<()> {
        if self.is_prepared() && self.tokens.is_none() {
            return Err(Error::Settings(
                "LOWERCASE, BREAKPUNCTUATION, IGNORESPACES, MARKERS and ORDER prepare texts, so \
                 they need TOKENS CHARS or TOKENS WORDS",
            ));
        }
        if self.preparation.has(Step::IgnoreSpaces) && self.tokens != Some(Tokens::Chars) {
            return Err(Error::Settings(
                "IGNORESPACES needs TOKENS CHARS, since spaces are what separates words",
            ));
        }
        let clash = match self {
            Self {
                model: None,
                is_frozen: true,
                ..
            } => "FROZEN needs MODEL and its order",
            Self { model: None, .. } => return Ok(()),
            Self { tokens: None, .. } => "a model needs TOKENS CHARS or TOKENS WORDS",
            Self { ids: Some(_), .. } => {
                "a model needs the grams themselves, and IDS keeps only their ids"
            }
            _ if self.is_frozen && self.values != ValueKind::Float => {
                "a frozen model holds log10 probabilities, so its VALUES are FLOAT"
            }
            _ if !self.is_frozen && self.values != ValueKind::Int => {
                "a model holds counts, so its VALUES are INT"
            }
            _ if self.preparation.has(Step::Markers) || self.preparation.order().is_some() => {
                "a model has markers and an order already; leave out MARKERS and ORDER"
            }
            _ => return Ok(()),
        };
        Err(Error::Settings(clash))
    }

    /// Whether the table has any preparation.
    #[inline]
    pub fn is_prepared(&self) -> bool {
        self.preparation != Preparation::default()
    }

    /// The options of `NGRAM.CREATE` that give a table these settings.
    pub fn options(&self) -> Vec<String> {
        let named = [
            ("VALUES", Some(self.values.name().to_owned())),
            ("TOKENS", self.tokens.map(|tokens| tokens.name().into())),
            ("IDS", self.ids.map(|digits| digits.get().to_string())),
            ("MODEL", self.model.map(|order| order.get().to_string())),
            ("ORDER", self.preparation.order().map(|n| n.to_string())),
        ];
        let named = (named.into_iter()).filter_map(|(name, value)| Some([name.into(), value?]));
        let steps = self.preparation.steps().map(|step| step.name().into());
        (named
            .flatten()
            .chain(self.is_frozen.then(|| "FROZEN".into()))
            .chain(steps))
        .map(|word: String| word.to_ascii_uppercase())
        .collect()
    }

    /// Refuses to set, add to, remove or expire single entries of a model.
    #[inline]
    pub fn check_editable(&self) -> Result<()> {
        match self.model {
            None => Ok(()),
            Some(_) if self.is_frozen => Err(Error::Frozen),
            Some(_) => Err(Error::ModelIsNotEditable),
        }
    }

    /// Refuses a frozen model, for whatever would add to it or needs its counts.
    #[inline]
    pub fn check_not_frozen(&self) -> Result<()> {
        match self.is_frozen {
            true => Err(Error::Frozen),
            false => Ok(()),
        }
    }

    /// These settings, a model's, for a frozen model or a live one.
    pub fn with_frozen(self, is_frozen: bool) -> Self {
        let values = if is_frozen {
            ValueKind::Float
        } else {
            ValueKind::Int
        };
        Self {
            values,
            is_frozen,
            ..self
        }
    }

    /// What is stored for a gram: the gram, or under `IDS` its unpadded decimal id.
    #[inline]
    pub fn stored<'a>(&self, gram: &'a [u8]) -> Cow<'a, [u8]> {
        match self.ids {
            None => Cow::Borrowed(gram),
            Some(digits) => Cow::Owned(itoa::Buffer::new().format(digits.id(gram)).into()),
        }
    }

    /// Refuses a chunk whose entries would mean something else in this table. A table that is no
    /// model takes a model's chunk for its plain counts.
    pub fn check_accepts(&self, chunk: &Schema) -> Result<()> {
        if self.model.is_some() && self != chunk {
            if chunk.model.is_none() {
                return self.check_editable();
            } else if chunk.is_frozen != self.is_frozen {
                return Err(Error::Model(
                    "a frozen model and a live one cannot take each other's chunks",
                ));
            }
            return Err(Error::Model(
                "the chunk is from a model with another order or other TOKENS, or one that \
                 prepares texts in another way",
            ));
        }
        if self.values != chunk.values {
            return Err(Error::WrongValueKind {
                expected: self.values,
                found: chunk.values,
            });
        }
        if self.ids != chunk.ids {
            return Err(Error::WrongIds {
                expected: self.ids.map_or(0, Digits::get),
                found: chunk.ids.map_or(0, Digits::get),
            });
        }
        Ok(())
    }

    /// The bytes that stand for this schema in a chunk or an RDB file: three, a fourth for a
    /// model's order, two more for a preparation, and a seventh for a frozen model.
    pub fn to_bytes(self) -> Vec<u8> {
        let values = match self.values {
            ValueKind::Int => 0,
            ValueKind::Float => 1,
            ValueKind::Bytes => 2,
        };
        let tokens = match self.tokens {
            None => 0,
            Some(Tokens::Chars) => 1,
            Some(Tokens::Words) => 2,
        };
        let mut bytes = vec![values, tokens, self.ids.map_or(0, Digits::get)];
        bytes.extend(self.model.map(|order| order.0.get()));
        if self.is_prepared() || self.is_frozen {
            bytes.resize(4, 0);
            bytes.extend(self.preparation.to_bytes());
            bytes.extend(self.is_frozen.then_some(1));
        }
        bytes
    }

    /// The reverse of [`Self::to_bytes`]; `None` for bytes that name no settings that go together.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&[values, tokens, ids], rest) = bytes.split_first_chunk()?;
        let (model, preparation) = match *rest {
            [] => (0, [0, 0]),
            [model] => (model, [0, 0]),
            [model, steps, order] | [model, steps, order, 1] => (model, [steps, order]),
            _ => return None,
        };
        let kinds = [ValueKind::Int, ValueKind::Float, ValueKind::Bytes];
        let splits = [None, Some(Tokens::Chars), Some(Tokens::Words)];
        let schema = Self {
            values: *kinds.get(usize::from(values))?,
            tokens: *splits.get(usize::from(tokens))?,
            ids: match ids {
                0 => None,
                digits => Some(Digits::new(digits.into()).ok()?),
            },
            model: match model {
                0 => None,
                order => Some(ModelOrder::new(order.into()).ok()?),
            },
            is_frozen: bytes.len() == 7,
            preparation: Preparation::from_bytes(preparation)?,
        };
        (schema.check().is_ok() && schema.to_bytes() == bytes).then_some(schema)
    }
}
