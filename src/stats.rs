//! The `ngram` section of the server's `INFO`.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::background::{expiry, reclaim};

/// Tables in memory, those waiting to be freed included.
pub static TABLES: AtomicU64 = AtomicU64::new(0);
/// Entries of packed tables that this server has removed because their deadline passed.
pub static EXPIRED_ENTRIES: AtomicU64 = AtomicU64::new(0);

/// The section's fields. The server puts `ngram_` before each name.
pub fn fields() -> [(&'static CStr, u64); 4] {
    [
        (c"tables", TABLES.load(Relaxed)),
        (c"expiring_tables", expiry::scheduled_tables()),
        (c"expired_entries", EXPIRED_ENTRIES.load(Relaxed)),
        (c"reclaiming_tables", reclaim::jobs_in_progress()),
    ]
}
