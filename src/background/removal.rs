//! The removal of one `HASHES` table's buckets, a bounded step at a time.
//!
//! It first makes sure that no other table in the database holds the same buckets, and that the
//! caller may remove every one, so that a refusal changes nothing. The table's key goes last, so an
//! interrupted `DROP` can be repeated.

use crate::error::{Error, Result, quoted};
use crate::hashes::{Claim, DropMark, Hashes, Walk};
use crate::host::{self, Call, Command, Context, OwnedStr, Str};
use crate::table::{self, TYPE};

/// Keys and fields looked at in one step.
const EFFORT: usize = 256;

pub struct Removal {
    pub claim: Claim,
    /// `None` if the table's key has lapsed.
    request: Option<Request>,
    /// Whether the table may only have been renamed or moved, which looks like a removal at first.
    may_have_moved: bool,
    search: Search,
    /// A first walk that only checks ACLs.
    check: Option<Walk>,
    walk: Walk,
}

/// A call of `NGRAM.DROP`.
struct Request {
    key: OwnedStr,
    command: &'static Command,
    /// The user whose ACL applies, if any does.
    user: Option<Vec<u8>>,
    _mark: DropMark,
}

/// A search of the database for another table with the same buckets.
#[derive(Default)]
struct Search {
    /// What [`Claim::sharers_last_moved`] gave when it began.
    began: u64,
    /// `None` once it has ended and found none.
    cursor: Option<u64>,
}

enum Sharer {
    Absent,
    Found,
    NotKnownYet,
}

impl Removal {
    pub fn after_lapse(claim: Claim) -> Self {
        Self {
            request: None,
            may_have_moved: false,
            search: Search::default(),
            check: None,
            walk: Walk::over(&claim),
            claim,
        }
    }

    pub fn unless_moved(claim: Claim) -> Self {
        Self {
            may_have_moved: true,
            ..Self::after_lapse(claim)
        }
    }

    pub fn requested(call: &Call, claim: Claim) -> Self {
        let user = call.ctx.user_name();
        Self {
            check: user.is_some().then(|| Walk::over(&claim)),
            request: Some(Request {
                key: OwnedStr::new(call.key().bytes()),
                command: call.command,
                user,
                _mark: claim.mark_for_drop(),
            }),
            ..Self::after_lapse(claim)
        }
    }

    /// Takes one step in the selected database, and returns whether that was the last.
    pub fn step(&mut self, ctx: &Context) -> Result<bool> {
        self.check_key(ctx)?;
        if self.may_have_moved && self.claim.is_live() {
            return Ok(true);
        }
        let is_done = match self.look_for_sharer(ctx)? {
            Sharer::NotKnownYet => return Ok(false),
            Sharer::Found => self.leave_buckets().map(|()| true)?,
            Sharer::Absent => self.remove_some(ctx)?,
        };
        if let Some(request) = self.request.as_ref().filter(|_| is_done) {
            ctx.call_replicated(c"UNLINK", [request.key.bytes()])?;
        }
        Ok(is_done)
    }

    /// Stops a `DROP` whose table has left its key: the buckets now belong to wherever it went.
    fn check_key(&self, ctx: &Context) -> Result<()> {
        match &self.request {
            Some(request) if !holds(ctx, &request.key, |claim| claim.is(&self.claim)) => Err(
                Error::new("the table left its key before all its buckets were removed"),
            ),
            _ => Ok(()),
        }
    }

    /// This is asked before every step, since a sharer can appear at any time. It costs nothing
    /// unless some table in memory has a prefix like this one's.
    fn look_for_sharer(&mut self, ctx: &Context) -> Result<Sharer> {
        let Some(last_moved) = self.claim.sharers_last_moved() else {
            return Ok(Sharer::Absent);
        };
        if last_moved > self.search.began {
            self.search = Search {
                began: last_moved,
                cursor: Some(0),
            };
        }
        let Some(cursor) = self.search.cursor else {
            return Ok(Sharer::Absent);
        };
        let (next, keys) = table::search(ctx, cursor)?;
        if keys
            .iter()
            .any(|key| holds(ctx, key, |other| self.claim.is_shared_with(other)))
        {
            return Ok(Sharer::Found);
        }
        self.search.cursor = (next != 0).then_some(next);
        Ok(Sharer::NotKnownYet)
    }

    /// An owner goes without its buckets. `PURGE` asked for the entries themselves, so it fails.
    /// The other table's name stays out of the message, since the caller may have no right to it.
    fn leave_buckets(&self) -> Result<()> {
        let prefix = quoted(&self.claim.buckets.prefix);
        if !self.claim.buckets.owned {
            return Err(Error::new(format_args!(
                "another table in this database holds the buckets under {prefix}; drop that one \
                 first, or leave out PURGE"
            )));
        }
        host::log_notice(format_args!(
            "left the buckets under {prefix} to another table that holds them"
        ));
        Ok(())
    }

    /// Returns whether all the buckets have gone.
    fn remove_some(&mut self, ctx: &Context) -> Result<bool> {
        let caller = (self.request.as_ref())
            .and_then(|request| Some((request.user.as_deref()?, request.command)));
        let hashes = Hashes::new(ctx, self.claim.buckets.clone(), caller)?;
        if let Some(check) = self.check.as_mut().filter(|check| !check.is_done()) {
            hashes.check_some(check, EFFORT)?;
            return Ok(false);
        }
        hashes.remove_some(&mut self.walk, EFFORT)?;
        if let Some(request) = &self.request {
            ctx.signal_modified(&request.key);
        }
        Ok(self.walk.is_done())
    }
}

/// Whether a key holds a `HASHES` table whose claim passes a test.
fn holds(ctx: &Context, key: &Str, test: impl FnOnce(&Claim) -> bool) -> bool {
    let mut key = ctx.open_quietly(key);
    key.lend(&TYPE)
        .is_ok_and(|table| table.is_some_and(|table| table.claim().is_some_and(test)))
}
