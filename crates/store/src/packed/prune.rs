//! Removing low values, a slice a call.

use std::ops::ControlFlow;

use super::PackedTable;
use super::write::remove_sorted;
use crate::{Result, Value};

/// How many entries one slice visits: about a millisecond's work.
const SLICE: usize = 4096;

/// The grams that a slice of a pruning removed, and the gram that the next one starts from.
pub type Pruned = (Vec<Vec<u8>>, Option<Vec<u8>>);

impl PackedTable {
    /// Removes the live values below `min`, of one order or of all, in one slice from `from` on.
    pub fn prune(
        &mut self,
        from: &[u8],
        min: Value,
        order: Option<usize>,
        now: u64,
    ) -> Result<Pruned> {
        self.need_numbers("PRUNE")?;
        self.schema().check_editable()?;
        self.schema().values.check(min)?;
        let of_order = order.map(|order| {
            self.need_exact_grams("PRUNE with ORDER")?;
            Ok((self.need_tokens()?, order))
        });
        let (of_order, mut rare) = (of_order.transpose()?, Vec::new());
        let resume = self.scan(from, b"", SLICE, now, |entry| {
            if entry.value.is_below(min)
                && of_order.is_none_or(|(tokens, order)| tokens.order(entry.gram) == order)
            {
                rare.push(entry.gram.to_vec());
            }
            ControlFlow::Continue(())
        });
        self.tree.edit(|editor| remove_sorted(editor, &rare));
        Ok((rare, resume))
    }
}
