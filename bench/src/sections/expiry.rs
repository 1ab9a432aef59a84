//! What a TTL costs, and how many entries that fall due together are removed.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::corpus::{Corpus, Entry};
use crate::measure::{timed, wait_until, watched};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, page};
use crate::requests::{Reply, Requests};
use crate::setup::Setup;
use crate::store::{Scheme, Store};

const ENTRIES: usize = 1_000_000;
const HOUR_MS: i64 = 3_600_000;

pub fn run(setup: &Setup, corpus: &Corpus) -> Result<String> {
    let entries = &corpus.entries[..corpus.entries.len().min(ENTRIES)];
    let mut shuffled = entries.to_vec();
    Rng::with_seed(1).shuffle(&mut shuffled);
    let trial = |scheme| trial(setup, scheme, entries, &shuffled);
    let ours = trial(Scheme::Table)?;
    let theirs = trial(Scheme::KeyPerGram)?;

    let mut table = Table::of_targets(&["figure", "PACKED", "one key per gram"]);
    let rows = [
        ("memory a TTL adds, on 1 entry in 20", " B", Some(12.0)),
        ("memory a TTL adds, on half the entries", " B", Some(12.0)),
        ("from the deadline until all are gone", " s", Some(10.0)),
        ("worst pause meanwhile", " ms", Some(10.0)),
        ("worst pause in the idle time before", " ms", None),
    ];
    for (index, (label, unit, target)) in rows.into_iter().enumerate() {
        let (ours, theirs) = (figure(ours[index], unit), figure(theirs[index], unit));
        table.judge_if(&[&label, &ours, &theirs], ours, target.map(AtMost));
    }
    let method = format!(
        "Of {}'s first {} entries, a random {} get deadlines scattered over a day, for the memory \
         figures, and then all the same one. A pause is the longest wait of a second client that \
         sends PING. The entries without a TTL are read back afterwards. Each store runs once.",
        corpus.language.name,
        grouped(entries.len()),
        grouped(entries.len() / 2)
    );
    Ok(page("Expiry", &method, &[&table]))
}

/// The figures of the table's rows.
fn trial(setup: &Setup, scheme: Scheme, entries: &[Entry], shuffled: &[Entry]) -> Result<[f64; 5]> {
    let store = Store::filled(setup, scheme, entries)?;
    let server = &store.server;
    let (doomed, kept) = shuffled.split_at(entries.len() / 2);
    let bare = server.growth_per(1)?.used;

    let (mut rng, started) = (Rng::with_seed(1), now_ms()?);
    let mut scattered = || started + rng.i64(HOUR_MS..25 * HOUR_MS);
    let (first, rest) = doomed.split_at(entries.len() / 20);
    set_deadlines(&store, first, &mut scattered)?;
    let sparse_bytes = (server.growth_per(1)?.used - bare) / first.len() as f64;
    let ((), seconds) = timed(|| set_deadlines(&store, rest, &mut scattered))?;
    let dense_bytes = (server.growth_per(1)?.used - bare) / doomed.len() as f64;

    // Setting them all again takes about as long, and must end before the deadline.
    let deadline = now_ms()? + (seconds * 1600.0) as i64 + 500;
    set_deadlines(&store, doomed, || deadline)?;
    let left = deadline - now_ms()?;
    ensure!(
        left > 0,
        "the machine is too busy to set the deadlines in time"
    );
    let ((), idle_pause) = watched(server.connect()?, || {
        sleep(Duration::from_millis(left as u64).saturating_sub(Duration::from_millis(20)));
        Ok(())
    })?;
    let (gone, pause) = watched(server.connect()?, || {
        let patience = Duration::from_secs(300);
        wait_until("expiry", patience, || Ok(store.len()? <= kept.len() as u64))?;
        now_ms()
    })?;
    store.check_equals(kept)?;
    let until_gone = (gone - deadline) as f64 / 1e3;
    Ok([sparse_bytes, dense_bytes, until_gone, pause, idle_pause])
}

pub fn set_deadlines(
    store: &Store,
    entries: &[Entry],
    mut deadline: impl FnMut() -> i64,
) -> Result<()> {
    let mut requests = Requests::default();
    for entry in entries {
        (store.scheme).address(&mut requests, "PEXPIREAT", entry.gram, 1);
        requests.number(deadline()).expect(Reply::Integer(1));
    }
    store.server.replay(&requests).map(drop)
}

pub fn now_ms() -> Result<i64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64)
}
