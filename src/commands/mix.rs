//! The option `MIX` of `SCORE` and `DECODE`: more models, each in a key of its own, with its weight.

use ngram_store::PackedTable;
use ngram_store::limits::MAX_MIXED_MODELS;
use ngram_store::model::{Mixture, Model};

use super::args::Args;
use super::syntax::{block, double, integer, key};
use crate::error::{Error, Result, quoted};
use crate::host::{Argument, Call, Str};
use crate::table::read_key;
use crate::table::snapshot::Snapshot;

pub const MIX: Argument = block(
    c"mix",
    &[
        integer(c"count"),
        block(c"models", &[key(c"key"), double(c"weight")]).repeated(),
    ],
)
.option(c"MIX");

/// The other models, all as they were when the command began. A missing key is not among them.
#[derive(Default)]
pub struct Mix(Vec<(Snapshot, f64)>);

impl Mix {
    /// Reads what follows the word `MIX`, and opens those keys.
    pub fn parse(call: &Call, args: &mut Args) -> Result<Self> {
        if !call.command.lists_keys() {
            return Err(Error::new(
                "MIX needs a model, and a model is never sharded",
            ));
        }
        // ACLs and cluster routing have gone by the keys that the server was told of, and no others.
        let declared = call.command.listed_keys(call.args);
        let count = args.integer("MIX count")?;
        if !(1..MAX_MIXED_MODELS as i64).contains(&count) {
            let most = MAX_MIXED_MODELS - 1;
            return Err(Error::new(format_args!(
                "MIX count must be from 1 to {most}, not {count}"
            )));
        }
        let places = (call.args.len() - args.0.len()..)
            .step_by(2)
            .take(count as usize);
        if !declared.eq(places) {
            return Err(Error::new(
                "syntax error: give MIX only once, with a count and then that many keys, each with its weight",
            ));
        }
        let mut named: Vec<(&Str, f64)> = Vec::new();
        for _ in 0..count {
            let name = args.0.split_off_first().expect("it was declared");
            named.push((name, args.double("MIX weight")?));
        }
        Mixture::check_weights(named.iter().map(|model| model.1))?;
        let mut models = Vec::new();
        for (name, weight) in named {
            let opened = read_key(call, name, |table| {
                if table.is_missing() {
                    return Ok(None);
                }
                let view = table.packed()?;
                Model::of(view.scope.schema)?;
                Ok(Some((Snapshot::of(view), weight)))
            });
            let blame =
                |error: Error| error.with_note(format_args!("MIX key {}", quoted(name.bytes())));
            models.extend(opened.map_err(blame)?);
        }
        Ok(Self(models))
    }

    /// How many models it adds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Refuses a first table that is no model, or that the others do not suit.
    pub fn with<'a>(&'a self, first: &'a PackedTable) -> Result<Mixture<'a>> {
        let others: Vec<(&PackedTable, f64)> = (self
            .0
            .iter()
            .map(|(model, weight)| (model.view().entries, *weight)))
        .collect();
        Ok(Mixture::new(first, &others)?)
    }
}
