//! A sharded table's own key. It holds no entry: it names the shards, and records the job that is on
//! its way to them, so that any client can finish a job that another began.

use ngram_store::Schema;
use ngram_store::job::Progress;
use ngram_store::shard::Naming;

use super::history::{Plan, State, Status};
use super::shard_keys::{Listed, Listing};

pub struct Descriptor {
    pub schema: Schema,
    pub shards: u16,
    naming: Naming,
    record: Option<Record>,
    /// `None` once the table has been replaced.
    listing: Option<Listing>,
}

/// A job that some shards may not have finished.
#[derive(Clone)]
pub struct Record {
    pub id: Vec<u8>,
    pub is_committed: bool,
    pub plan: Plan,
}

impl Descriptor {
    pub fn new(schema: Schema, shards: u16, naming: Naming) -> Box<Self> {
        let listing = Some(Listing::new(Listed::Held(naming.clone(), shards, None)));
        Box::new(Self {
            schema,
            shards,
            naming,
            record: None,
            listing,
        })
    }

    pub fn naming(&self) -> &Naming {
        &self.naming
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    pub fn set_naming(&mut self, naming: Naming) {
        self.naming = naming;
        self.list_again();
    }

    pub fn set_record(&mut self, record: Option<Record>) {
        self.record = record;
        self.list_again();
    }

    /// Lets go of the shards, so that a sweep finds them.
    pub fn retire(&mut self) {
        self.listing = None;
    }

    fn list_again(&mut self) {
        if let Some(listing) = &mut self.listing {
            let suffix = (self.record.as_ref()).and_then(|record| record.plan.suffix.clone());
            *listing = Listing::new(Listed::Held(self.naming.clone(), self.shards, suffix));
        }
    }
}

impl Record {
    pub fn status(&self) -> Status {
        let state = match self.is_committed {
            true => State::Committed,
            false => State::Checking,
        };
        Status {
            plan: Some(self.plan.clone()),
            ..Status::new(&self.id, state, Progress::default())
        }
    }
}
