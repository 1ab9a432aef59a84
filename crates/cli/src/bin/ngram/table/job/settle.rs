//! What a reader does about a sharded table's job that another client has left halfway.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::Job;
use crate::output::Text;
use crate::server::Server;
use crate::table::info::field;
use crate::table::{JobStatus, Table};

/// How long a reader that may not write waits for another client to hand a job to the shards.
const READER_PATIENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Makes sure that a committed job has reached every shard, since a read would otherwise see some
/// shards with it and some without. A shard shows all of a job as soon as it has taken it on.
pub fn settle(server: &mut Server, table: &Table) -> Result<()> {
    let Some(status) = table.job.as_ref().filter(|job| job.state == "committed") else {
        return Ok(());
    };
    let deadline = Instant::now() + READER_PATIENCE.min(server.timeout());
    loop {
        let (mut running, mut ended) = (0, 0);
        for shard in table.inspect_all(server)? {
            running += usize::from(JobStatus::of(&shard)?.is_some_and(|job| job.id == status.id));
            let last: Option<Vec<u8>> = field(&shard, "last-job")?;
            ended += usize::from(last.as_ref() == Some(&status.id));
        }
        let is_everywhere = running + ended == table.parts().len();
        if is_everywhere && running > 0 {
            return Ok(());
        }
        let helped = Job::adopt(server, table, status).and_then(|job| {
            let statuses = job.hand_out(server, table, status)?;
            if statuses.iter().all(JobStatus::is_done) {
                job.work_off(server, table.parts(), statuses)?;
            }
            Ok(())
        });
        match helped {
            Err(_) if !is_everywhere && Instant::now() < deadline => thread::sleep(POLL_INTERVAL),
            Err(error) if !is_everywhere => {
                return Err(anyhow!(
                    "the job {} has reached only some shards of {table}, and this command could \
                     not finish it ({error:#}); `ngram info TABLE` does, as a user who may write \
                     to the primary",
                    Text(&status.id)
                ));
            }
            _ => return Ok(()),
        }
    }
}
