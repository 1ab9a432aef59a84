//! Reading and writing fields, a bucket at a time. Every bucket's type and ACL is checked before
//! the first is written.
//!
//! Writes go through the server's own `HSET` and `HDEL`, so that `WATCH`, client-side caching,
//! keyspace events and field TTLs treat the buckets as the ordinary hashes that they are.

use std::collections::{BTreeMap, BTreeSet};

use ngram_store::ids::BucketId;
use ngram_store::{Entry, Term, Value, ValueKind};

use super::permission::Reach;
use super::{Field, Hashes};
use crate::error::{Error, Result, quoted};
use crate::host::{self, OwnedStr};

/// Some grams, grouped by bucket. Each bucket is a hash or missing, and is open to the user.
struct Batch<'a> {
    grams: &'a [&'a [u8]],
    /// The index of each gram after its bucket, sorted.
    places: Vec<(BucketId, usize)>,
}

impl Batch<'_> {
    fn groups(&self) -> impl Iterator<Item = &[(BucketId, usize)]> {
        self.places.chunk_by(|a, b| a.0 == b.0)
    }
}

impl Hashes<'_> {
    /// Lends `reply` the value of each gram, unless one of them is unreadable.
    pub fn get_many(&self, grams: &[&[u8]], reply: impl FnOnce(&[Option<Value>])) -> Result<()> {
        let fields = self.fetch(&self.locate(grams)?, false)?;
        let kind = self.buckets.schema.values;
        let values = (fields.iter().zip(grams)).map(|(field, gram)| {
            field
                .as_ref()
                .map(|field| field.value(kind, gram))
                .transpose()
        });
        reply(&values.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    pub fn field(&self, gram: &[u8]) -> Result<Option<Field>> {
        Ok(self.fetch(&self.locate(&[gram])?, true)?.pop().flatten())
    }

    /// An entry's deadline, if there is such an entry.
    pub fn deadline(&self, gram: &[u8]) -> Result<Option<Option<u64>>> {
        Ok(self.field(gram)?.map(|field| field.deadline))
    }

    /// Each gram's number and deadline.
    pub fn terms(&self, grams: &[&[u8]]) -> Result<Vec<Option<Term>>> {
        let fields = self.fetch(&self.locate(grams)?, true)?;
        let term = |field: Field, gram| {
            let (value, deadline) = (self.number_in(Some(&field), gram)?, field.deadline);
            Ok(Term { value, deadline })
        };
        (fields.into_iter().zip(grams))
            .map(|(field, gram)| field.map(|field| term(field, gram)).transpose())
            .collect()
    }

    /// Refuses grams whose buckets cannot be written.
    pub fn check_buckets(&self, grams: &[&[u8]]) -> Result<()> {
        self.locate(grams).map(drop)
    }

    /// Overwrites values and deadlines, and returns how many entries were new.
    pub fn store(&self, entries: &[Entry]) -> Result<usize> {
        let grams: Vec<_> = entries.iter().map(|entry| entry.gram).collect();
        self.write(&self.locate(&grams)?, entries)
    }

    /// Returns the new value with its deadline, or `None` if that would be below `floor`. An entry
    /// with no deadline gets `deadline`.
    pub fn increment(
        &self,
        gram: &[u8],
        delta: Value,
        floor: Option<Value>,
        deadline: Option<u64>,
    ) -> Result<Option<(Value<'static>, Option<u64>)>> {
        let field = self.field(gram)?;
        let value = self.number_in(field.as_ref(), gram)?.plus(delta)?;
        if floor.is_some_and(|floor| value.is_below(floor)) {
            return Ok(None);
        }
        let deadline = field.and_then(|field| field.deadline).or(deadline);
        self.store(&[Entry {
            gram,
            value,
            deadline,
        }])?;
        Ok(Some((value, deadline)))
    }

    /// Adds to entries, which keep their deadlines; a new one takes its delta's. Returns how many
    /// were new, and the sums in ascending order of their grams.
    pub fn add<'g>(&self, deltas: &[Entry<'g>]) -> Result<(usize, Vec<Entry<'g>>)> {
        let grams: Vec<_> = deltas.iter().map(|delta| delta.gram).collect();
        let batch = self.locate(&grams)?;
        let (mut sums, mut new) = (BTreeMap::new(), 0);
        for (delta, field) in deltas.iter().zip(self.fetch(&batch, true)?) {
            let first = Entry {
                value: self.number_in(field.as_ref(), delta.gram)?,
                deadline: field
                    .as_ref()
                    .map_or(delta.deadline, |field| field.deadline),
                ..*delta
            };
            let sum = sums.entry(delta.gram).or_insert_with(|| {
                new += usize::from(field.is_none());
                first
            });
            sum.value = sum.value.plus(delta.value)?;
        }
        self.write(
            &batch,
            &grams.iter().map(|gram| sums[gram]).collect::<Vec<_>>(),
        )?;
        Ok((new, sums.into_values().collect()))
    }

    /// Returns how many entries were removed.
    pub fn remove(&self, grams: &[&[u8]]) -> Result<usize> {
        let batch = self.locate(grams)?;
        // The server would count an expired field that it still holds as removed.
        let visible = (!self.ctx.is_replaying())
            .then(|| self.fetch(&batch, false))
            .transpose()?;
        let mut removed = 0;
        for group in batch.groups() {
            let name = self.buckets.name(group[0].0.as_ref());
            let present = (group.iter()).filter(|place| {
                visible
                    .as_ref()
                    .is_none_or(|fields| fields[place.1].is_some())
            });
            let args: Vec<_> = [&name[..]]
                .into_iter()
                .chain(present.map(|place| grams[place.1]))
                .collect();
            if args.len() > 1 {
                removed += self.ctx.call(c"HDEL", args)?.integer() as usize;
            }
        }
        Ok(removed)
    }

    /// The number that an increment starts from.
    fn number_in(&self, field: Option<&Field>, gram: &[u8]) -> Result<Value<'static>> {
        let kind = self.buckets.schema.values;
        let zero = if kind == ValueKind::Float {
            Value::Float(0.0)
        } else {
            Value::Int(0)
        };
        Ok(field
            .map_or(Ok(zero), |field| field.value(kind, gram))?
            .plus(zero)?)
    }

    fn locate<'g>(&self, grams: &'g [&'g [u8]]) -> Result<Batch<'g>> {
        let ids = grams.iter().map(|gram| self.buckets.bits.bucket(gram));
        let mut places: Vec<_> = ids.zip(0..).collect();
        // Stable, so that the last of a repeated gram's values wins.
        places.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        let batch = Batch { grams, places };
        for group in batch.groups() {
            let name = self.name_of(group);
            self.check_permission(&name, Reach::NamedFields)?;
            let bucket = self.ctx.open_quietly(&name);
            if bucket.exists() && !bucket.is_hash() {
                let (gram, name) = (quoted(grams[group[0].1]), quoted(name.bytes()));
                let message =
                    format!("the bucket of {gram} is the key {name}, which is not a hash");
                return Err(Error::with_code("WRONGTYPE", message));
            }
        }
        Ok(batch)
    }

    fn name_of(&self, group: &[(BucketId, usize)]) -> OwnedStr {
        OwnedStr::new(&self.buckets.name(group[0].0.as_ref()))
    }

    /// The field of each gram, in the grams' order.
    fn fetch(&self, batch: &Batch, with_deadlines: bool) -> Result<Vec<Option<Field>>> {
        let mut fields: Vec<Option<Field>> = batch.grams.iter().map(|_| None).collect();
        for group in batch.groups() {
            let name = self.name_of(group);
            let bucket = self.ctx.open(&name);
            for &(_, index) in group {
                let text = bucket.field(batch.grams[index]);
                fields[index] = text.map(|text| Field {
                    text: text.bytes().to_vec(),
                    deadline: None,
                });
            }
            if !(with_deadlines && self.may_have_deadlines(&bucket)) {
                continue;
            }
            drop(bucket);
            let present: Vec<_> = group
                .iter()
                .map(|place| place.1)
                .filter(|&index| fields[index].is_some())
                .collect();
            let grams: Vec<_> = present.iter().map(|&index| batch.grams[index]).collect();
            for (index, deadline) in present
                .into_iter()
                .zip(self.deadlines(name.bytes(), &grams)?)
            {
                // The server still shows a field during the millisecond of its deadline, but would
                // remove one that was given that deadline again.
                let unexpired = fields[index]
                    .take()
                    .filter(|_| deadline.is_none_or(|time| time > host::now()));
                fields[index] = unexpired.map(|field| Field { deadline, ..field });
            }
        }
        Ok(fields)
    }

    /// Writes the entry at each of the batch's indexes, and returns how many were new.
    fn write(&self, batch: &Batch, entries: &[Entry]) -> Result<usize> {
        if entries.iter().any(|entry| entry.deadline.is_some()) {
            self.require_field_ttls()?;
        }
        let (mut new, mut text) = (0, Vec::new());
        for group in batch.groups() {
            let entries = || group.iter().map(|place| &entries[place.1]);
            let mut args = vec![self.name_of(group)];
            for entry in entries() {
                text.clear();
                entry.value.write_text(&mut text);
                args.extend([OwnedStr::new(entry.gram), OwnedStr::new(&text)]);
            }
            let absent = self.count_absent_if_unclear(&args[0], entries().map(|entry| entry.gram));
            let added = self.ctx.call_strings(c"HSET", &args)?.integer() as usize;
            new += absent.unwrap_or(added);
            for entry in entries() {
                if let Some(deadline) = entry.deadline.map(|deadline| deadline.to_string()) {
                    let args = [
                        args[0].bytes(),
                        deadline.as_bytes(),
                        b"FIELDS",
                        b"1",
                        entry.gram,
                    ];
                    self.ctx.call(c"HPEXPIREAT", args)?;
                }
            }
        }
        Ok(new)
    }

    /// How many of the grams are absent, where `HSET` cannot tell: Redis does not count an expired
    /// field that it still holds as new.
    fn count_absent_if_unclear<'g>(
        &self,
        name: &OwnedStr,
        grams: impl Iterator<Item = &'g [u8]>,
    ) -> Option<usize> {
        let bucket = self.has_field_ttls().then(|| self.ctx.open_quietly(name))?;
        (bucket.has_field_ttl() == Some(true)).then(|| {
            let absent = grams.filter(|gram| bucket.field(gram).is_none());
            absent.collect::<BTreeSet<_>>().len()
        })
    }
}
