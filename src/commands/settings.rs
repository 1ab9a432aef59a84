//! The options that say what a table's entries mean, and the settings of a sum of tables.

use ngram_store::ids::Digits;
use ngram_store::{Clash, ModelOrder, Preparation, Schema, Step, Tokens, ValueKind};

use super::args::{Args, once};
use crate::error::{Error, Result};

/// Those options of `NGRAM.CREATE` that `NGRAM.INFO` gives back as `settings`.
#[derive(Default)]
pub struct Settings {
    values: Option<ValueKind>,
    tokens: Option<Tokens>,
    ids: Option<Digits>,
    model: Option<ModelOrder>,
    is_frozen: bool,
    preparation: Preparation,
    order: Option<i64>,
}

impl Settings {
    pub const OPTIONS: [&str; 10] = [
        "VALUES",
        "TOKENS",
        "IDS",
        "MODEL",
        "FROZEN",
        "LOWERCASE",
        "BREAKPUNCTUATION",
        "IGNORESPACES",
        "MARKERS",
        "ORDER",
    ];

    /// Reads one of [`Self::OPTIONS`].
    pub fn read(&mut self, name: &str, args: &mut Args) -> Result<()> {
        if let Some(step) = Step::from_name(name.as_bytes()) {
            self.preparation = self.preparation.with(step);
            return Ok(());
        }
        match name {
            "VALUES" => {
                let values = args.choice(name, "INT, FLOAT or BYTES", ValueKind::from_name)?;
                once(&mut self.values, values, name)
            }
            "TOKENS" => {
                let tokens = args.choice(name, "CHARS or WORDS", Tokens::from_name)?;
                once(&mut self.tokens, tokens, name)
            }
            "IDS" => once(&mut self.ids, Digits::new(args.integer(name)?)?, name),
            "MODEL" => once(&mut self.model, ModelOrder::new(args.integer(name)?)?, name),
            "FROZEN" => {
                self.is_frozen = true;
                Ok(())
            }
            _ => once(&mut self.order, args.integer(name)?, name),
        }
    }

    pub fn schema(&self) -> Result<Schema> {
        let schema = Schema {
            values: (self.values).unwrap_or(Schema::default().with_frozen(self.is_frozen).values),
            tokens: self.tokens,
            ids: self.ids,
            model: self.model,
            is_frozen: self.is_frozen,
            preparation: match self.order {
                Some(order) => self.preparation.with_order(order)?,
                None => self.preparation,
            },
        };
        schema.check()?;
        Ok(schema)
    }
}

/// Reads `[WEIGHTED] TERM settings [TERM settings ...]`, and gives the settings of their sum. A
/// table that is there already keeps those that it has.
pub fn of_sum(mut args: Args, existing: Option<Schema>) -> Result<Schema> {
    let known = [&["WEIGHTED", "TERM"][..], &Settings::OPTIONS].concat();
    let (mut is_plain, mut terms) = (true, Vec::<Settings>::new());
    while let Some(name) = args.option(if terms.is_empty() {
        &known[..2]
    } else {
        &known[1..]
    })? {
        match (name, terms.last_mut()) {
            ("TERM", _) => terms.push(Settings::default()),
            (_, Some(term)) => term.read(name, &mut args)?,
            (_, None) => is_plain = false,
        }
    }
    let terms: Vec<Schema> = terms.iter().map(Settings::schema).collect::<Result<_>>()?;
    let common = Schema::of_sum(&terms, is_plain);
    let sum = existing.unwrap_or(common);
    let clashes = |&term: &Schema| sum.clashes_with(term).chain(common.clashes_with(term));
    let clash = terms.iter().flat_map(clashes).next();
    let is_of_bytes = (terms.iter().chain([&sum])).any(|table| table.values == ValueKind::Bytes);
    Err(Error::new(match clash {
        _ if terms.is_empty() => "syntax error: a sum needs a TERM",
        _ if is_of_bytes => "only INT and FLOAT tables can be merged",
        _ if terms.iter().chain([&sum]).any(|table| table.is_frozen) => {
            "a frozen model has no counts to add up; copy it with COPY, or MIX it with another model"
        }
        None if is_plain || sum.model.is_none() => return Ok(sum),
        None | Some(Clash::Frozen | Clash::CountsIntoModel | Clash::OtherModel) => {
            "the table is a model, which is only the plain sum of models like it; use another name"
        }
        Some(Clash::Ids | Clash::Tokens) => {
            "the tables must agree on IDS, and on TOKENS where they have any"
        }
        Some(Clash::Floats) => {
            "the table holds whole counts, and a source holds floats; use another name"
        }
        Some(Clash::Preparation) => "the tables must agree on how their text was prepared",
    }))
}
