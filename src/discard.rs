//! Freeing large values without holding the server.

use std::thread;

/// Freeing this much takes about a tenth of a millisecond.
const SMALL_BYTES: u64 = 1 << 20;

/// Drops a value that alone keeps up to `bytes` alive: at once if that is little, or if no thread can
/// be started, and otherwise on a thread of its own.
pub fn discard(value: impl Send + 'static, bytes: u64) {
    if bytes > SMALL_BYTES {
        let builder = thread::Builder::new().name("ngram-free".into());
        drop(builder.spawn(move || drop(value)));
    }
}
