//! Telling the md5 recipe's buckets from other hashes, and from buckets of another bits setting.
//!
//! Seven settings give keys of the same length, and some buckets of each are buckets of the others
//! too: half of the fields that were written with 17 bits are where 18 bits would put them.

use anyhow::{Result, bail};
use ngram_store::ids::Bits;

pub struct Recipe<'a> {
    bits: Bits,
    prefix: &'a [u8],
    /// The settings whose keys are as long as those of `bits`.
    alike: Vec<Bits>,
    /// Those of them that account for every field so far that any of them accounts for.
    fitting: Vec<Bits>,
}

impl<'a> Recipe<'a> {
    pub fn new(bits: Bits, prefix: &'a [u8]) -> Self {
        let all = (1..).map_while(|bits| Bits::new(bits).ok());
        let alike = Vec::from_iter(all.filter(|other| other.id_len() == bits.id_len()));
        Self {
            bits,
            prefix,
            fitting: alike.clone(),
            alike,
        }
    }

    pub fn is_bucket_of(&mut self, key: &[u8], field: &[u8]) -> bool {
        let id = key.strip_prefix(self.prefix);
        let fits = |bits: &Bits| id == Some(bits.bucket(field).as_ref());
        let is_ours = fits(&self.bits);
        if !(is_ours && self.fitting == [self.bits]) && self.alike.iter().any(fits) {
            self.fitting.retain(fits);
        }
        is_ours
    }

    /// Refuses a setting that has left out fields which the recipe wrote.
    pub fn check(&self) -> Result<()> {
        let given = self.bits.get();
        match self.fitting.last().map(|bits| bits.get()) {
            _ if self.fitting.contains(&self.bits) => Ok(()),
            Some(bits) => bail!(
                "these buckets were written with {bits} bits, and {given} would leave some of their \
                 fields out; give --buckets {bits}"
            ),
            None => bail!(
                "these buckets were written with several bits settings, and {given} would leave \
                 some of their fields out"
            ),
        }
    }
}
