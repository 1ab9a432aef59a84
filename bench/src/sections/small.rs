//! The memory of a table with only three entries.

use anyhow::Result;
use redis::cmd;

use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped, optional, page};
use crate::requests::{Reply, Requests};
use crate::server::Server;
use crate::setup::Setup;

const KEYS: usize = 10_000;
const ENTRIES: [&str; 6] = ["of", "7", "of the", "3", "the", "12"];

pub fn run(setup: &Setup) -> Result<String> {
    let mut table = Table::of_targets(&["table", "figure", "ours", "the baseline", "a hash"]);
    let hash = measure(&Server::plain(setup)?, "HSET", &[])?;
    for (label, settings) in [
        ("without TOKENS", &[][..]),
        ("with TOKENS", &["TOKENS", "WORDS"]),
    ] {
        let (ours, baseline) = setup
            .both_builds(|setup| measure(&Server::with_module(setup)?, "NGRAM.MSET", settings))?;
        for (index, (name, unit, target)) in [
            ("growth of `used_memory`", " B", Some(AtMost(200.0))),
            ("MEMORY USAGE", " B", None),
            ("how far MEMORY USAGE is off", "%", Some(AtMost(10.0))),
        ]
        .into_iter()
        .enumerate()
        {
            let (ours, hash) = (figure(ours[index], unit), figure(hash[index], unit));
            let baseline = optional(baseline.map(|of| of[index]), unit);
            table.judge_if(&[&label, &name, &ours, &baseline, &hash], ours, target);
        }
    }
    let method = format!(
        "The mean of {} keys with three entries each. It includes the key, and its share of the \
         server's own table of keys.",
        grouped(KEYS)
    );
    Ok(page("A table of three entries", &method, &[&table]))
}

/// The figures of the table's rows.
fn measure(server: &Server, write: &str, settings: &[&str]) -> Result<[f64; 3]> {
    let mut requests = Requests::default();
    for number in 0..KEYS {
        let key = format!("t:{number:04}");
        if !settings.is_empty() {
            requests
                .command(&[&["NGRAM.CREATE", &key], settings].concat(), 0)
                .expect(Reply::Ok);
        }
        requests
            .command(&[&[write, &key], &ENTRIES[..]].concat(), 0)
            .expect(Reply::Integer(3));
    }
    server.replay(&requests)?;
    let growth = server.growth_per(KEYS)?.used;
    let usage: f64 = server.query(cmd("MEMORY").arg(("USAGE", "t:0000")))?;
    Ok([growth, usage, 100.0 * (usage / growth - 1.0).abs()])
}
