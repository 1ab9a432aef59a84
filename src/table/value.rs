//! The value of a key of our type: a table of one of three layouts, and its extras.

use std::mem;

use ngram_store::ids::fingerprint;
use ngram_store::shard::Naming;
use ngram_store::{NO_CLOCK, PackedTable, Schema};

use super::descriptor::{Descriptor, Record};
use super::extras::{Copying, Extras, Role};
use super::history::Status;
use super::running::Running;
use super::schedule::{self, Location};
use super::shard_keys::{Listed, Listing};
use super::{Packed, Scope, Shard, View};
use crate::discard::discard;
use crate::hashes::{Buckets, Claim, LiveClaim, Origin};
use crate::host::{self, Context, DataType};
use crate::settings::{Layout, default_layout};
use crate::stats;

pub static TYPE: DataType<Table> = DataType::new(c"ngram-tab");

pub struct Table {
    pub kind: Kind,
    pub(super) extras: Option<Box<Extras>>,
}

// People keep millions of tiny tables, so the module adds as little as it can to each.
const _: () = assert!(size_of::<Table>() <= size_of::<PackedTable>() + 16);

pub enum Kind {
    Packed(Packed),
    Hashes(Box<LiveClaim>),
    Sharded(Box<Descriptor>),
}

impl Table {
    pub fn new(kind: Kind) -> Self {
        stats::TABLES.add(1);
        Self { kind, extras: None }
    }

    /// An empty packed table.
    pub fn packed(schema: Schema) -> Self {
        Self::new(Kind::Packed(Packed::empty(schema)))
    }

    /// Fills a key for the moment in which its table is being moved.
    pub(super) fn placeholder() -> Self {
        Self::packed(Schema::default())
    }

    pub fn hashes(ctx: &Context, buckets: Buckets, origin: Origin) -> Self {
        Self::new(Kind::Hashes(Box::new(LiveClaim::new(ctx, buckets, origin))))
    }

    /// The table that a write to a missing key makes.
    pub(super) fn with_default_layout(ctx: &Context, name: &[u8], schema: Schema) -> Self {
        match default_layout(ctx) {
            Layout::Hashes if schema.model.is_none() => {
                let buckets = Buckets::owned(schema, Buckets::default_bits(), name);
                Self::hashes(ctx, buckets, Origin::Created)
            }
            _ => Self::packed(schema),
        }
    }

    /// Makes a packed table that is meant for the key `name` a shard, unless that is `None`.
    pub fn with_shard(mut self, shard: Option<Shard>, name: &[u8]) -> Self {
        if let Some(shard) = shard {
            let listing = Listing::new(Listed::Shard(shard, name.into()));
            self.extras_mut().shard = Some((shard, listing));
        }
        self
    }

    pub fn schema(&self) -> Schema {
        match &self.kind {
            Kind::Packed(packed) => packed.entries().schema(),
            Kind::Hashes(claim) => claim.buckets.schema,
            Kind::Sharded(descriptor) => descriptor.schema,
        }
    }

    #[inline]
    pub(super) fn extras(&self) -> Option<&Extras> {
        self.extras.as_deref()
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn drop_unused_extras(&mut self) {
        self.extras.take_if(|extras| extras.is_unused());
    }

    #[inline]
    pub fn shard(&self) -> Option<Shard> {
        Some(self.extras()?.shard.as_ref()?.0)
    }

    pub fn role(&self) -> Role {
        self.extras().map_or(Role::Live, |extras| extras.role)
    }

    #[inline]
    pub(super) fn copying(&self) -> Option<Copying> {
        self.extras()?.copying
    }

    #[inline]
    pub fn running(&self) -> Option<&Running> {
        self.extras()?.job.as_deref()
    }

    pub fn packed_mut(&mut self) -> Option<&mut Packed> {
        match &mut self.kind {
            Kind::Packed(packed) => Some(packed),
            _ => None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        match &self.kind {
            Kind::Hashes(claim) => Some(claim),
            _ => None,
        }
    }

    /// The present state of a packed table.
    #[inline]
    pub fn view(&self) -> Option<View<'_>> {
        let Kind::Packed(packed) = &self.kind else {
            return None;
        };
        let (entries, job) = (packed.entries(), self.running().map(|running| &running.job));
        let may_expire = job.is_some() || entries.earliest_deadline().is_some();
        Some(View {
            id: packed.id,
            scope: Scope {
                schema: entries.schema(),
                shard: self.shard(),
            },
            entries,
            job,
            is_incomplete: self.copying().is_some(),
            now: if may_expire { host::now() } else { NO_CLOCK },
        })
    }

    /// Names the table's present state, until its next write. A reader of a model or of buckets
    /// does not see all of a running job, so what it reads is no state that a stamp could name.
    pub fn stamp(&mut self) -> [u8; 16] {
        let hides_jobs = self.claim().is_some() || self.schema().model.is_some();
        if hides_jobs && self.running().is_some() {
            return host::random_hex();
        }
        self.extras_mut().watch.stamp()
    }

    /// Ends the state that the table's stamp names.
    #[inline]
    pub(super) fn note_change(&mut self) {
        if let Some(extras) = &mut self.extras {
            extras.watch.note_change();
            self.drop_unused_extras();
        }
    }

    /// The job that is running or, in a descriptor, recorded.
    pub fn present_job(&self) -> Option<Status> {
        match &self.kind {
            Kind::Sharded(descriptor) => descriptor.record().map(Record::status),
            _ => self.running().map(Running::status),
        }
    }

    /// The status of the present job, or of a remembered one, with this id.
    pub fn status_of(&self, id: &[u8]) -> Option<Status> {
        let present = self.present_job().filter(|status| status.id == id);
        present.or_else(|| self.extras()?.history.status_of(id))
    }

    pub fn last_job(&self) -> Option<&[u8]> {
        Some(&self.extras()?.history.iter().next_back()?.id)
    }

    /// Takes the running job out, finished or not.
    pub(super) fn drop_job(&mut self) {
        if let Some(mut running) = self.extras_mut().job.take() {
            let job = &mut running.job;
            let parts = [&mut job.staged, &mut job.aside]
                .map(|part| mem::replace(part, PackedTable::new(Schema::default())));
            let bytes = parts.iter().map(PackedTable::bytes).sum();
            discard(parts, bytes);
        }
    }

    pub(super) fn retire(&mut self) {
        self.extras_mut().role = Role::Retired;
        if let Kind::Sharded(descriptor) = &mut self.kind {
            descriptor.retire();
        }
    }

    /// The table is leaving its key, for good or for another one.
    pub fn note_move(&self) {
        if let Kind::Hashes(claim) = &self.kind {
            claim.note_move();
        }
    }

    /// Tells the records that keep a key's name where the table now is.
    pub fn note_location(&mut self, location: &Location) {
        if let Kind::Packed(packed) = &self.kind {
            packed.note_location(|| location.clone());
        }
        if let Some(running) = self.running() {
            schedule::CHANGES.visit_at(running.ticket, 0, location.clone());
        }
        if let Some((shard, listing)) = self
            .extras
            .as_mut()
            .and_then(|extras| extras.shard.as_mut())
        {
            *listing = Listing::new(Listed::Shard(*shard, location.1.clone()));
        }
    }

    /// The options of the `NGRAM.CREATE` that makes this table, empty, whatever the server's settings.
    pub fn create_options(&self) -> Vec<Vec<u8>> {
        let mut text = self.schema().options().join(" ");
        let mut prefix = None;
        text += &match (&self.kind, self.shard()) {
            (Kind::Packed(_), None) => " LAYOUT PACKED".into(),
            (Kind::Packed(_), Some(shard)) => format!(" SHARD {} {}", shard.index, shard.count),
            (Kind::Sharded(descriptor), _) => format!(" SHARDS {}", descriptor.shards),
            (Kind::Hashes(claim), _) => {
                let buckets = &claim.buckets;
                prefix = Some(buckets.prefix.to_vec());
                let owned = if buckets.owned { " OWNED" } else { "" };
                format!(" LAYOUT HASHES BITS {}{owned} PREFIX", buckets.bits.get())
            }
        };
        text.split(' ').map(Vec::from).chain(prefix).collect()
    }

    /// A hash of all that a client may keep of the table between commands.
    pub fn signature(&self) -> String {
        let mut words = self.create_options();
        if let Kind::Sharded(descriptor) = &self.kind {
            words.push(descriptor.naming().key(0, descriptor.shards));
        }
        hex::encode(fingerprint(&words.join(&b' ')))
    }

    pub fn memory_usage(&self) -> usize {
        let (empty, mut bytes) = (PackedTable::new(self.schema()), size_of::<Self>());
        bytes += match &self.kind {
            Kind::Packed(packed) => packed.entries().bytes() as usize - size_of::<PackedTable>(),
            Kind::Hashes(claim) => {
                let roster = claim.roster.as_ref().map_or(0, |roster| roster.bytes());
                size_of::<LiveClaim>() + claim.buckets.prefix.len() + roster
            }
            Kind::Sharded(_) => size_of::<Descriptor>(),
        };
        bytes += (self.extras()).map_or(0, |extras| size_of::<Extras>() + extras.history.bytes());
        let entries = self.view().map_or(&empty, |view| view.entries);
        bytes + (self.running()).map_or(0, |running| running.job.bytes(entries) as usize)
    }

    /// About how many blocks of memory the table has.
    pub fn allocations(&self) -> usize {
        let own = match &self.kind {
            Kind::Packed(packed) => Some(packed.entries()),
            _ => None,
        };
        let parts = self
            .running()
            .map(|running| [&running.job.staged, &running.job.aside]);
        let buckets = own.into_iter().chain(parts.into_iter().flatten());
        1 + buckets
            .map(|part| part.stats().buckets as usize)
            .sum::<usize>()
    }

    /// A copy for the key `name`, with the table's job and the ids that it remembers. A `HASHES`
    /// table has none, since both would write the same buckets. Nor may two descriptors hold the same
    /// shards, so a copy's are named after its own key, and one with a generation can only go to
    /// another database under its origin's name.
    pub fn copy_to(&self, name: &[u8]) -> Option<Self> {
        // The database is only a first guess, which the background work corrects.
        let location = (0, name.to_vec());
        let kind = match &self.kind {
            Kind::Packed(original) => {
                Kind::Packed(Packed::new(original.entries().clone(), || location.clone()))
            }
            Kind::Sharded(original) => {
                let naming = Naming::new(name, original.naming().generation()).ok()?;
                if !naming.generation().is_empty() && naming != *original.naming() {
                    return None;
                }
                let mut copy = Descriptor::new(original.schema, original.shards, naming);
                copy.set_record(original.record().cloned());
                Kind::Sharded(copy)
            }
            Kind::Hashes(_) => return None,
        };
        let mut copy = Self::new(kind).with_shard(self.shard(), name);
        if let Some(original) = self.extras() {
            let extras = copy.extras_mut();
            (extras.copying, extras.history) = (original.copying, original.history.clone());
            extras.job = (original.job.as_ref())
                .map(|running| Running::new(&running.id, running.job.clone(), location));
        }
        copy.drop_unused_extras();
        Some(copy)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        stats::TABLES.replace(1, 0);
    }
}
