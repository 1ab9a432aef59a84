//! Finding the key of a table that background work is due on.
//!
//! The server does not tell a value where it has moved, so a table's database and name are only
//! hints. After `MOVE`, `SWAPDB` or `COPY` the name is in another database, where [`find`] looks.
//! After `RENAME` an event gives the new name. Valkey sends us none, so there the table counts as
//! lost, and only a [`Search`] of the keyspace finds it.

use std::cell::RefCell;

use crate::host::{Context, OwnedStr, Str};
use crate::table::{self, TYPE, schedule};

/// How long after one search of the whole keyspace the next may begin.
const SEARCH_PAUSE_MS: u64 = 1000;

/// Runs `look` with the hinted database selected, and then with each other one that has keys, until
/// it finds something. The database in which it did stays selected.
///
/// `hint` is 0, or a database that has held a key.
pub fn find<T>(ctx: &Context, hint: i32, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let mut look_in = |db| ctx.select(db).then(&mut look)?;
    look_in(hint).or_else(|| {
        let in_use = ctx.databases_in_use().ok()?;
        (in_use.into_iter().filter(|&db| db != hint)).find_map(look_in)
    })
}

/// Records that a key of the selected database is where its table now is.
pub fn note_location(ctx: &Context, name: &Str) {
    if let Ok(Some(mut table)) = ctx.open_quietly(name).lend(&TYPE) {
        table.note_location(&(ctx.db(), name.bytes().to_vec()));
    }
}

/// Looks at a few more keys for lost tables; false if there is no call for that now.
pub fn search_step(ctx: &Context, now: u64) -> bool {
    thread_local! {
        static SEARCH: RefCell<Search> = RefCell::default();
    }
    if !schedule::CHANGES.has_lost_tables() && !schedule::COMPACTIONS.has_lost_tables() {
        SEARCH.take();
        return false;
    }
    let Some(names) = SEARCH.with_borrow_mut(|search| search.step(ctx, now)) else {
        return false;
    };
    for name in names {
        note_location(ctx, &name);
    }
    true
}

/// A search of every database for tables, which starts again a while after it ends.
#[derive(Default)]
pub struct Search {
    /// The databases that are left. The last is being searched.
    databases: Vec<i32>,
    cursor: u64,
    not_before: u64,
}

impl Search {
    /// Looks at a few more keys. Gives those that hold tables, and leaves their database selected;
    /// `None` between two searches.
    pub fn step(&mut self, ctx: &Context, now: u64) -> Option<Vec<OwnedStr>> {
        if self.databases.is_empty() && now >= self.not_before {
            self.databases = ctx.databases_in_use().unwrap_or_default();
            self.not_before = now + SEARCH_PAUSE_MS;
        }
        let db = *self.databases.last()?;
        let page = ctx.select(db).then(|| table::search(ctx, self.cursor));
        let names;
        (self.cursor, names) = page.and_then(Result::ok).unwrap_or_default();
        if self.cursor == 0 {
            self.databases.pop();
            self.not_before = now + SEARCH_PAUSE_MS;
        }
        Some(names)
    }
}
