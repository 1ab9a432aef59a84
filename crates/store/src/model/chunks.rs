//! Loading a model from chunks. They carry its records as they are, and the totals are added up
//! again as they load.

use std::ops::ControlFlow;

use super::Model;
use crate::chunk::Chunk;
use crate::statistics::Statistics;
use crate::{Merge, PackedTable, Result};

impl PackedTable {
    /// Visits each gram of a model, in order, with its record. Equal models have equal records.
    pub fn for_each_record(&self, mut each: impl FnMut(&[u8], &[u8])) {
        self.scan_records(b"", |gram, record| {
            each(gram, record);
            ControlFlow::Continue(())
        });
    }

    /// [`Self::load`] into a model, of a chunk that its schema accepts.
    pub(crate) fn load_model(&mut self, chunk: &Chunk, merge: Merge) -> Result<usize> {
        if merge == Merge::Add {
            self.schema().check_not_frozen()?;
            return self.learn_chunk(Model::of(self.schema())?, chunk);
        }
        let (before, has_totals) = (self.len(), !self.schema().is_frozen);
        let mut totals = has_totals.then(|| self.model_totals().into_owned());
        let replace = |index, old: Option<&[u8]>, new: &mut Vec<u8>| {
            let (record, order) = chunk.record(index);
            let adjusted = |record| Statistics::of(record).adjusted;
            if let Some(totals) = &mut totals {
                totals.replace(order, old.map_or(0, adjusted), adjusted(record));
            }
            new.extend_from_slice(record);
        };
        self.merge_records(chunk.len(), |index| chunk.entry(index).gram, replace);
        if let Some(totals) = totals {
            *self.model_totals_mut() = totals;
        }
        Ok((self.len() - before) as usize)
    }
}
