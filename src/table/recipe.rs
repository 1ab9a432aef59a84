//! A job's formula before it is known which table it is for.

use ngram_store::Schema;
use ngram_store::job::Formula;

use crate::error::{Error, Result};

/// A formula as a client gives it. Only the table can tell which kind of number its floor is.
#[derive(Default)]
pub struct Recipe {
    pub formula: Formula,
    pub floor: Option<Vec<u8>>,
}

impl Recipe {
    pub(super) fn formula(&self, schema: Schema) -> Result<Formula> {
        self.formula.check(schema)?;
        let floor = self
            .floor
            .as_ref()
            .map(|floor| schema.values.parse_number(floor));
        let formula = Formula {
            floor: floor
                .transpose()
                .map_err(|cause| Error::new(format_args!("MIN: {cause}")))?,
            ..self.formula
        };
        formula.check(schema)?;
        Ok(formula)
    }
}
