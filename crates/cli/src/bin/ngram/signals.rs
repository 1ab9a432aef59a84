//! Ctrl-C and SIGTERM. They end the tool at once, even in a blocked read, unless there is something
//! to undo; then the work in hand sees a flag and stops by itself.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::{process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use crate::output::note;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static EXIT_STATUS: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static DEFERRED: AtomicBool = AtomicBool::new(false);

pub fn listen() -> io::Result<()> {
    // Ctrl-C also ends whatever feeds standard input. Setting the flags in the handler itself makes
    // sure that the end of input which follows is never taken for the real one.
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, Arc::clone(&EXIT_STATUS), 128 + signal as usize)?;
        flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        let mut arrivals = signals.forever();
        arrivals.next();
        let fresh_line = if io::stderr().is_terminal() { "\n" } else { "" };
        if DEFERRED.load(SeqCst) {
            note(format_args!(
                "{fresh_line}ngram: stopping; interrupt again to quit at once"
            ));
            arrivals.next();
        }
        note(format_args!("{fresh_line}ngram: interrupted"));
        process::exit(exit_status().unwrap_or(1).into());
    });
    Ok(())
}

/// From now on, the first signal only makes [`check`] fail.
pub fn defer() -> ngram_cli::Result<()> {
    DEFERRED.store(true, SeqCst);
    check()
}

pub fn check() -> ngram_cli::Result<()> {
    if INTERRUPTED.load(SeqCst) {
        return Err(ngram_cli::Error::Cancelled);
    }
    Ok(())
}

pub fn flag() -> &'static AtomicBool {
    &INTERRUPTED
}

/// The status by which shells report the signal that arrived, if one has.
pub fn exit_status() -> Option<u8> {
    Some(EXIT_STATUS.load(SeqCst) as u8).filter(|&status| status != 0)
}
