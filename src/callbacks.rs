//! Which part of the module answers each of the server's callbacks, other than commands.

use std::ffi::CStr;

use crate::background::{lapses, loading, locate, reclaim};
use crate::error::Result;
use crate::hashes::roster;
use crate::host::{Context, Defrag, Digest, InfoSection, Io, Listeners, Str, TypeCallbacks};
use crate::table::snapshot::{self, Holder};
use crate::table::{self, Table, cursors, persistence, schedule};
use crate::{copies, stats, workers};

struct Callbacks;

pub fn register(ctx: &Context) -> Result<()> {
    table::TYPE.register::<Callbacks>(ctx)?;
    ctx.register_info_section::<Callbacks>();
    ctx.listen(Listeners {
        loading: loading::follow,
        renamed: locate::note_location,
        hash_changed: roster::note_hash,
        swapped: reclaim::follow_swap,
        leaving: lapses::key_leaving,
        removed: lapses::key_removed,
    });
    Ok(())
}

impl TypeCallbacks for Callbacks {
    type Value = Table;
    const VERSION: i32 = persistence::VERSION;

    fn load(io: &Io, version: i32) -> Result<Table> {
        persistence::load(io, version).inspect(|table| loading::note_table(io.db(), table))
    }

    fn save(io: &Io, table: &Table) {
        persistence::save(io, table);
    }

    fn rewrite(io: &Io, key: &Str, table: &Table) {
        persistence::rewrite(io, key, table);
    }

    fn digest(digest: &Digest, table: &Table) {
        persistence::digest(digest, table);
    }

    fn memory_usage(table: &Table) -> usize {
        table.memory_usage()
    }

    fn allocations(table: &Table) -> usize {
        table.allocations()
    }

    fn unlinked(key: &Str, table: &Table) {
        table.note_move();
        lapses::note_unlinked(key, table);
    }

    fn copy(to: &Str, table: &Table) -> Option<Table> {
        table.copy_to(to.bytes()).filter(|_| copies::may_keep(to))
    }

    fn defragment(defrag: &Defrag, table: &mut Table) -> bool {
        table
            .packed_mut()
            .is_none_or(|packed| packed.defragment(defrag))
    }
}

impl InfoSection for Callbacks {
    fn fields() -> Vec<(&'static CStr, u64)> {
        let (hits, misses, pool) = (stats::HITS.get(), stats::MISSES.get(), workers::load());
        let pinned = [Holder::Worker, Holder::Cursor].map(|by| snapshot::pinned_by(by).total());
        let jobs = stats::RUNNING_JOBS.get();
        vec![
            (c"tables", stats::TABLES.get()),
            (c"entries", stats::ENTRIES.get()),
            (c"bytes", stats::BYTES.get()),
            (c"lookups", hits + misses),
            (c"hits", hits),
            (
                c"expiring_tables",
                schedule::CHANGES.len().saturating_sub(jobs),
            ),
            (c"expired_entries", stats::EXPIRED_ENTRIES.get()),
            (c"reclaiming_tables", reclaim::jobs_in_progress()),
            (c"threads", pool.threads as u64),
            (c"queued_reads", pool.queued as u64),
            (c"running_reads", pool.running as u64),
            (c"threaded_reads", stats::THREADED_READS.get()),
            (c"overflowed_reads", stats::OVERFLOWED_READS.get()),
            (c"pinned_bytes", pinned.iter().sum()),
            (c"open_cursors", cursors::len()),
            (c"running_jobs", jobs),
            (c"worker_usec", stats::WORKER_MICROS.get()),
            (c"compacting_tables", schedule::COMPACTIONS.len()),
            (c"compactions", stats::COMPACTIONS.get()),
            (c"compaction_usec", stats::COMPACTION_MICROS.get()),
            (
                c"longest_compaction_slice_usec",
                stats::LONGEST_COMPACTION_SLICE_MICROS.get(),
            ),
        ]
    }
}
