//! DUMP with RESTORE, BGSAVE and a reload, against the baseline.

use std::fs;

use anyhow::Result;
use redis::cmd;

use crate::corpus::Entry;
use crate::measure::timed;
use crate::report::Target::AtLeast;
use crate::report::{Table, figure, page};
use crate::setup::Setup;
use crate::store::{Store, TABLE};
use crate::subject::Subject;

pub fn run(setup: &Setup, subjects: &[Subject]) -> Result<String> {
    let mut table = Table::of_targets(&["corpus", "figure", "ours", "the baseline", "gain"]);
    for subject in subjects {
        let (name, entries) = (subject.corpus.language.name, &subject.corpus.entries);
        let ours = measure(setup, subject.with_tokens()?, entries)?;
        let baseline = setup.baseline().zip(subject.baseline()?);
        let baseline = baseline
            .map(|(setup, store)| measure(&setup, store, entries))
            .transpose()?;
        let target = Some(AtLeast(1.0));
        for (index, (label, unit, target)) in [
            ("DUMP with RESTORE", " s", target),
            ("BGSAVE", " s", target),
            ("reload", " s", target),
            ("RDB file, an entry", " B", None),
        ]
        .into_iter()
        .enumerate()
        {
            table.gain(
                &[&name, &label],
                figure(ours[index], unit),
                baseline.map(|of| of[index]),
                target,
            );
        }
    }
    let method = "One run of each, on the table with TOKENS. DUMP with RESTORE is the CPU time of the two \
        servers. BGSAVE and the reload are wall time, with the server's default compression and \
        checksum. A sample of the entries is read back after the reload and after RESTORE.";
    Ok(page("Saving and reloading", method, &[&table]))
}

/// The figures of the table's rows.
fn measure(setup: &Setup, store: &Store, entries: &[Entry]) -> Result<[f64; 4]> {
    let ((), save) = timed(|| store.server.save())?;
    let file_bytes = fs::metadata(store.server.rdb_path())?.len() as f64;
    let (copy, reload) = store.reloaded(setup)?;
    copy.check_sample(entries)?;

    copy.server.query::<()>(cmd("FLUSHALL").arg("SYNC"))?;
    let mut payload = Vec::<u8>::new();
    let dump = store.server.cpu_during(|| {
        payload = store.server.query(cmd("DUMP").arg(TABLE))?;
        Ok(())
    })?;
    let restore = copy.server.cpu_during(|| {
        copy.server
            .query(cmd("RESTORE").arg(TABLE).arg(0).arg(&payload))
    })?;
    copy.check_sample(entries)?;
    Ok([
        dump + restore,
        save,
        reload,
        file_bytes / entries.len() as f64,
    ])
}
