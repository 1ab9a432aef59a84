//! The options that say how tokens are scored, which `SCORE` and `DECODE` share.

use ngram_store::language::{Backoff, Markers, ScoreOptions, TextRules};
use ngram_store::limits::check_order;
use ngram_store::model::Mixture;
use ngram_store::{OrderTally, PackedTable, Schema};

use super::args::{Args, once};
use super::mix::Mix;
use super::syntax::{double, flag};
use crate::error::{Error, Result};
use crate::host::{Argument, Call};
use crate::table::View;

pub const ALPHA: Argument = double(c"alpha").option(c"ALPHA");
pub const TOTAL: Argument = double(c"total").option(c"TOTAL");
pub const UNSEEN: Argument = double(c"log10").option(c"UNSEEN");
pub const NOSTART: Argument = flag(c"NOSTART").optional();
pub const NOEND: Argument = flag(c"NOEND").optional();

pub struct Method {
    pub markers: Markers,
    mix: Mix,
    backoff: ScoreOptions,
    /// An option that was given and that only Stupid Backoff has.
    pub of_backoff: Option<&'static str>,
    /// One that only a model has.
    pub of_model: Option<&'static str>,
}

impl Default for Method {
    fn default() -> Self {
        Self {
            markers: Markers::BOTH,
            mix: Mix::default(),
            backoff: ScoreOptions::default(),
            of_backoff: None,
            of_model: None,
        }
    }
}

impl Method {
    pub const OPTIONS: [&str; 7] = [
        "MIX", "ORDER", "ALPHA", "TOTAL", "UNSEEN", "NOSTART", "NOEND",
    ];

    /// Reads what follows one of [`Self::OPTIONS`].
    pub fn parse(&mut self, name: &'static str, call: &Call, args: &mut Args) -> Result<()> {
        let backoff = &mut self.backoff;
        match name {
            "MIX" => (self.mix, self.of_model) = (Mix::parse(call, args)?, Some(name)),
            "ORDER" => once(&mut backoff.order, check_order(args.integer(name)?)?, name)?,
            "ALPHA" => once(&mut backoff.alpha, args.double(name)?, name)?,
            "TOTAL" => once(&mut backoff.total, args.double(name)?, name)?,
            "UNSEEN" => once(&mut backoff.unseen, args.double(name)?, name)?,
            "NOSTART" => self.markers.start = false,
            _ => self.markers.end = false,
        }
        if let "ORDER" | "ALPHA" | "TOTAL" | "UNSEEN" = name {
            self.of_backoff = Some(name);
        }
        Ok(())
    }

    /// How many tables each token is looked up in.
    pub fn tables(&self) -> usize {
        1 + self.mix.len()
    }

    /// Settles Stupid Backoff's parameters, unless the table is a model. `tallies` stand in for the
    /// table's own. Refuses a table that the command `what`, or an option, does not suit.
    pub fn backoff(
        &self,
        view: View,
        what: &'static str,
        tallies: Option<&[OrderTally]>,
    ) -> Result<Option<Backoff>> {
        let schema = view.scope.schema;
        if schema.model.is_none() {
            view.entries.tokens_of_counts(what)?;
        }
        self.check_suits(schema)?;
        Ok(match (schema.model, tallies) {
            (Some(_), _) => None,
            (None, Some(tallies)) => Some(Backoff::new(schema, &self.backoff, tallies)?),
            (None, None) => Some(Backoff::new(schema, &self.backoff, &view.entries.orders())?),
        })
    }

    /// The table's model, with any that are mixed in.
    pub fn mixture<'a>(&'a self, model: &'a PackedTable) -> Result<Mixture<'a>> {
        self.mix.with(model)
    }

    fn check_suits(&self, schema: Schema) -> Result<()> {
        let (rules, is_model) = (TextRules::of(schema)?, schema.model.is_some());
        if let Some(option) = self.of_backoff.filter(|_| is_model) {
            let kind = if schema.is_frozen {
                "frozen"
            } else {
                "Kneser-Ney"
            };
            return Err(Error::new(format_args!(
                "{option} is an option of Stupid Backoff, and this table is a {kind} model, which needs none"
            )));
        }
        let (option, or_markers) = match (self.of_model, self.markers) {
            (Some(option), _) if !is_model => (option, ""),
            _ if rules.has_markers() => return Ok(()),
            (_, Markers { start: false, .. }) => ("NOSTART", ", or a table with MARKERS"),
            (_, Markers { end: false, .. }) => ("NOEND", ", or a table with MARKERS"),
            _ => return Ok(()),
        };
        Err(Error::new(format_args!(
            "{option} needs a model{or_markers}; create one with NGRAM.CREATE key TOKENS CHARS|WORDS \
             MODEL order, or ngram count --model"
        )))
    }
}
