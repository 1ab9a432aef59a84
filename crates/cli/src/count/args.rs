//! The flags of `ngram count`, and the settings that they give a table.

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, value_parser};
use ngram_store::limits::MAX_ORDER;
use ngram_store::{ModelOrder, Preparation, Schema, Step, Tokens, ValueKind};

use super::DocumentArgs;

/// What is counted.
#[derive(Debug, Clone, clap::Args)]
pub struct CountArgs {
    /// Count every gram of 1 to N tokens [default: the table's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=MAX_ORDER as i64))]
    pub order: Option<u8>,
    /// Make the table a Kneser-Ney model of that order, which `score` gives probabilities from
    #[arg(long, switch = ())]
    pub model: Option<bool>,
    /// Leave out grams of fewer than N tokens
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=MAX_ORDER as i64))]
    pub min_order: u8,
    /// Leave out grams seen fewer than N times in all the files together
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(i64).range(0..))]
    pub min_count: i64,
    #[command(flatten)]
    pub text: TextArgs,
}

/// How running text is read and prepared. The table remembers the preparation.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct TextArgs {
    #[command(flatten)]
    pub documents: DocumentArgs,
    /// Put the text in lower case
    #[arg(long, switch = ())]
    pub lowercase: Option<bool>,
    /// End a sentence at each punctuation mark, and leave the mark out
    #[arg(long, switch = ())]
    pub break_at_punctuation: Option<bool>,
    /// With --tokens chars, pass over the spaces between characters
    #[arg(long, switch = ())]
    pub ignore_spaces: Option<bool>,
    /// Put <s> and </s> around each sentence, or U+0002 and U+0003 with --tokens chars
    #[arg(long, switch = ())]
    pub markers: Option<bool>,
}

/// How the texts of an ARPA file's model are to be prepared, which the file cannot say.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "For an ARPA file")]
pub struct ArpaArgs {
    /// The model puts each text in lower case before it scores it
    #[arg(long, switch = ())]
    lowercase: Option<bool>,
    /// The model ends a sentence at each punctuation mark, and leaves the mark out
    #[arg(long, switch = ())]
    break_at_punctuation: Option<bool>,
}

impl ArpaArgs {
    pub fn are_given(&self) -> bool {
        self.lowercase.or(self.break_at_punctuation).is_some()
    }

    /// The settings of a frozen model of this order that takes the place of `base`.
    pub fn schema_over(&self, base: Schema, order: ModelOrder, ignore_spaces: bool) -> Schema {
        let tokens = base.tokens.unwrap_or(Tokens::Words);
        let text = TextArgs {
            lowercase: self.lowercase,
            break_at_punctuation: self.break_at_punctuation,
            ignore_spaces: ignore_spaces
                .then_some(true)
                .or((tokens != Tokens::Chars).then_some(false)),
            markers: Some(false),
            ..TextArgs::default()
        };
        Schema {
            tokens: Some(tokens),
            model: Some(order),
            preparation: text.over(
                base.preparation
                    .steps()
                    .fold(Preparation::default(), Preparation::with),
            ),
            ..base.with_frozen(true)
        }
    }
}

/// A flag for a setting that can be inherited, so that `--flag=no` is needed to turn it off.
trait Switch {
    fn switch(self, _: ()) -> Self;
}

impl Switch for Arg {
    fn switch(self, (): ()) -> Self {
        (self.num_args(0..=1).require_equals(true))
            .default_missing_value("yes")
            .value_name("no")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true)
    }
}

impl CountArgs {
    /// The settings of a new table, or of one that takes the place of `base`. What no flag
    /// mentions is kept.
    pub fn schema_over(&self, base: Schema) -> Result<Schema> {
        let base = if base.is_frozen {
            base.with_frozen(false)
        } else {
            base
        };
        let is_model = self.model.unwrap_or(base.model.is_some());
        let inherited = base.preparation.steps().filter(|step| match step {
            Step::IgnoreSpaces => base.tokens == Some(Tokens::Chars),
            Step::Markers => !is_model,
            _ => true,
        });
        let steps = (self.text).over(inherited.fold(Preparation::default(), Preparation::with));
        let order = self.order_in(base)? as i64;
        let (model, preparation) = match is_model {
            true => (Some(ModelOrder::new(order)?), steps),
            false => (None, steps.with_order(order)?),
        };
        let schema = Schema {
            model,
            preparation,
            ..base
        };
        self.check_can_fill(schema)?;
        schema.check()?;
        Ok(schema)
    }

    /// Refuses flags that would count in another way than the table's text was counted. A table
    /// that records no preparation leaves that to the flags.
    pub fn check_adds_to(&self, table: Schema) -> Result<()> {
        const ADVICE: &str = "leave the flag out, or count all the text again with --replace";
        table.check_not_frozen()?;
        match (self.model, table.model) {
            (Some(true), None) => bail!("--model was given, and the table is no model; {ADVICE}"),
            (Some(false), Some(_)) => bail!("the table is a model, despite --model=no; {ADVICE}"),
            _ => {}
        }
        let order = self.order_in(table)?;
        if let Some(stored) = stored_order(table).filter(|&stored| stored != order) {
            let kind = table.model.map_or("table", |_| "model");
            bail!("--order differs from the {kind}'s, which is {stored}; {ADVICE}");
        }
        for (step, flag, given) in self.text.flags() {
            let has = table.preparation.has(step);
            if table.is_prepared() && given == Some(!has) {
                let with = if has { "with" } else { "without" };
                bail!("the table was counted {with} {flag}; {ADVICE}");
            }
        }
        self.check_can_fill(table)
    }

    /// The order at which text is counted into this table.
    pub(super) fn order_in(&self, table: Schema) -> crate::Result<usize> {
        (self.order.map(usize::from).or(stored_order(table))).ok_or(crate::Error::Flags(
            "counting needs the length of the longest gram; give it with --order, such as --order 3",
        ))
    }

    fn check_can_fill(&self, table: Schema) -> Result<()> {
        let tokens = table
            .tokens
            .context("counting needs a table with tokens; give --tokens chars or --tokens words")?;
        ensure!(
            table.values == ValueKind::Int,
            "counting needs a table with --values int"
        );
        ensure!(
            self.text.ignore_spaces != Some(true) || tokens == Tokens::Chars,
            "--ignore-spaces needs a table with --tokens chars"
        );
        ensure!(
            usize::from(self.min_order) <= self.order_in(table)?,
            "--min-order is above --order, which leaves nothing to count"
        );
        let drops_grams = self.min_order > 1 || self.min_count > 1;
        ensure!(
            table.model.is_none() || !drops_grams && self.text.markers != Some(true),
            "a model needs every gram and has markers of its own; leave out --min-order, \
             --min-count and --markers"
        );
        Ok(())
    }
}

impl TextArgs {
    /// The steps of a preparation, with those that the flags turn on or off.
    pub(crate) fn over(&self, base: Preparation) -> Preparation {
        (self.flags().into_iter()).fold(base, |steps, (step, _, given)| match given {
            Some(true) => steps.with(step),
            Some(false) => steps.without(step),
            None => steps,
        })
    }

    fn flags(&self) -> [(Step, &'static str, Option<bool>); 4] {
        [
            (Step::Lowercase, "--lowercase", self.lowercase),
            (
                Step::BreakPunctuation,
                "--break-at-punctuation",
                self.break_at_punctuation,
            ),
            (Step::IgnoreSpaces, "--ignore-spaces", self.ignore_spaces),
            (Step::Markers, "--markers", self.markers),
        ]
    }
}

fn stored_order(table: Schema) -> Option<usize> {
    (table.model.map(ModelOrder::get)).or(table.preparation.order())
}
