//! Writes to a whole table, a slice a call: `PRUNE` and `SCALE`.

use std::ops::ControlFlow;

use super::PackedTable;
use super::tree::Change;
use super::write::{put, remove_sorted};
use crate::chunk::ChunkWriter;
use crate::{Entry, Error, Result, Value};

/// How many entries one slice visits: about a millisecond's work.
const SLICE: usize = 4096;

/// The grams that a slice of a pruning removed, and the gram that the next one starts from.
pub type Pruned = (Vec<Vec<u8>>, Option<Vec<u8>>);

/// What one slice of a scaling did.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Scaled {
    /// The entries whose values changed, as chunks that repeat the change on a replica.
    pub changed: Vec<Vec<u8>>,
    pub removed: Vec<Vec<u8>>,
    /// The gram that the next slice starts from.
    pub resume: Option<Vec<u8>>,
}

impl PackedTable {
    /// Removes the live values below `min`, of one order or of all, in one slice from `from` on.
    pub fn prune(
        &mut self,
        from: &[u8],
        min: Value,
        order: Option<usize>,
        now: u64,
    ) -> Result<Pruned> {
        self.check_sweep("PRUNE", Some(min))?;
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

    /// Multiplies the live values in one slice from `from` on, and removes the products below
    /// `floor`. Deadlines stay. If a product overflows, the slice is left as it was.
    pub fn scale(
        &mut self,
        from: &[u8],
        factor: f64,
        floor: Option<Value>,
        now: u64,
    ) -> Result<Scaled> {
        self.check_sweep("SCALE", floor)?;
        if !factor.is_finite() {
            return Err(Error::NotAFloat);
        }
        // Each gram that changes, and its new value and deadline unless it goes.
        let (mut changes, mut failure) = (Vec::new(), Ok(()));
        let resume = self.scan(from, b"", SLICE, now, |entry| {
            let Ok(product) = entry
                .value
                .times(factor)
                .map_err(|error| failure = Err(error))
            else {
                return ControlFlow::Break(());
            };
            if floor.is_some_and(|floor| product.is_below(floor)) {
                changes.push((entry.gram.to_vec(), None));
            } else if product != entry.value {
                changes.push((entry.gram.to_vec(), Some((product, entry.deadline))));
            }
            ControlFlow::Continue(())
        });
        failure?;
        self.tree.edit(|editor| {
            editor.merge_sorted(
                changes.len(),
                |index| &changes[index].0,
                |index, _, buffer| match changes[index].1 {
                    Some((value, deadline)) => put(value, deadline, buffer),
                    None => Change::Remove,
                },
            );
        });

        let (mut scaled, mut writer) = (Scaled::default(), ChunkWriter::new(self.schema()));
        for (gram, outcome) in changes {
            let Some((value, deadline)) = outcome else {
                scaled.removed.push(gram);
                continue;
            };
            if writer.is_full() {
                scaled.changed.push(writer.finish());
            }
            let pushed = writer.push(Entry {
                gram: &gram,
                value,
                deadline,
            });
            pushed.expect("a table's entries are in order and within the limits");
        }
        scaled
            .changed
            .extend((!writer.is_empty()).then(|| writer.finish()));
        Ok(Scaled { resume, ..scaled })
    }

    fn check_sweep(&self, what: &'static str, floor: Option<Value>) -> Result<()> {
        self.need_numbers(what)?;
        self.schema().check_editable()?;
        floor.map_or(Ok(()), |floor| self.schema().values.check(floor))
    }
}
