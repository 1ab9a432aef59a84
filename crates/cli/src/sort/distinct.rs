//! A sort for what a scan of a hash gives: entries that may have deadlines, and may come twice.
//!
//! ```text
//! value in the sort: has deadline: u8 | [deadline: u64] | the number's 8 bytes, or the bytes
//! ```

use ngram_store::limits::MAX_VALUE_BYTES;
use ngram_store::{Entry, Value, ValueKind};

use super::{SortArgs, Sorted, Sorter, run};
use crate::Result;

/// The longest value, behind a deadline.
pub(super) const MAX_SORTED_BYTES: usize = MAX_VALUE_BYTES + 9;

/// Collects entries. Of those with one gram, the last is kept.
pub struct Distinct {
    kind: ValueKind,
    sorter: Sorter,
    value: Vec<u8>,
}

impl Distinct {
    pub fn new(kind: ValueKind, args: &SortArgs) -> Self {
        Self {
            kind,
            sorter: Sorter::new(ValueKind::Bytes, args),
            value: Vec::new(),
        }
    }

    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.kind.check(entry.value)?;
        self.value.clear();
        self.value.push(entry.deadline.is_some().into());
        if let Some(deadline) = entry.deadline {
            self.value.extend(deadline.to_le_bytes());
        }
        match entry.value {
            Value::Bytes(bytes) => self.value.extend(bytes),
            number => self.value.extend(run::pack(number).0.to_le_bytes()),
        }
        (self.sorter).push_checked(entry.gram, Value::Bytes(&self.value))
    }

    pub fn finish(self) -> Result<DistinctEntries> {
        let (kind, sorted) = (self.kind, self.sorter.finish()?);
        Ok(DistinctEntries { kind, sorted })
    }
}

/// Each gram once, ascending.
pub struct DistinctEntries {
    kind: ValueKind,
    sorted: Sorted,
}

impl DistinctEntries {
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        let Some(Entry { gram, value, .. }) = self.sorted.next_entry()? else {
            return Ok(None);
        };
        let number =
            |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("push wrote it"));
        let (deadline, rest) = match run::pack(value).1 {
            [1, rest @ ..] => (Some(number(rest)), &rest[8..]),
            bytes => (None, &bytes[1..]),
        };
        let value = match self.kind {
            ValueKind::Bytes => Value::Bytes(rest),
            kind => run::unpack(kind, number(rest), &[]),
        };
        Ok(Some(Entry {
            gram,
            value,
            deadline,
        }))
    }
}
