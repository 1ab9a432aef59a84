//! A change to a whole table, which happens wholly or not at all, and once.
//!
//! One key takes a job on in one `NGRAM.APPLY`. A sharded table's is a two-phase commit that is
//! recorded in the descriptor, so that any client can go on from where another stopped:
//!
//! ```text
//! BEGIN ─► checking ─ every shard PREPAREs ─► COMMIT ─► committed ─ every shard applies ─► FINISH
//!              └─ one refuses ─► CANCEL
//! ```
//!
//! Every command here names the job, and so can be sent again.

mod errors;
mod settle;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use redis::Cmd;

use self::errors::Stuck;
pub use self::errors::{Cancelled, Open};
pub(super) use self::settle::settle;
use super::{Fields, JobStatus, Table, drop_keys};
use crate::output::{Text, note};
use crate::progress::Progress;
use crate::safety::Baseline;
use crate::server::{Failure, Request, Server, code, command, failure, is_refusal};
use crate::signals;

const MAX_ID_BYTES: usize = 128;

/// What every command that changes a whole table takes.
#[derive(clap::Args)]
pub struct JobArgs {
    /// The table's key
    table: OsString,
    /// Name this change, so that repeating the command cannot apply it twice
    #[arg(long, value_name = "ID", value_parser = job_id)]
    pub job: Option<String>,
}

impl JobArgs {
    pub fn key(&self) -> &[u8] {
        self.table.as_encoded_bytes()
    }
}

fn job_id(id: &str) -> Result<String, &'static str> {
    let is_valid = (1..=MAX_ID_BYTES).contains(&id.len()) && !id.eq_ignore_ascii_case("add");
    (is_valid.then(|| id.to_owned())).ok_or("an id has 1 to 128 bytes, and is not the word ADD")
}

#[derive(Default)]
pub struct Change {
    /// Those of `NGRAM.APPLY`, such as `SCALE 0.5 MIN 1`.
    pub options: Vec<String>,
    /// If entries are added: the key of each part's, and how many it has.
    pub staged: Vec<(Vec<u8>, u64)>,
}

pub struct Job {
    key: Vec<u8>,
    id: Vec<u8>,
    is_named_by_user: bool,
    /// The nodes that the job writes to.
    pub baseline: Baseline,
}

impl Job {
    /// Makes up an id if there is none.
    pub fn new(server: &mut Server, key: &[u8], id: Option<impl AsRef<[u8]>>) -> Result<Self> {
        let mut baseline = Baseline::default();
        baseline.watch(server, &[key.to_vec()])?;
        let made_up = || format!("{:016x}", fastrand::u64(..)).into_bytes();
        Ok(Self {
            key: key.to_vec(),
            is_named_by_user: id.is_some(),
            id: id.map_or_else(made_up, |id| id.as_ref().to_vec()),
            baseline,
        })
    }

    pub fn id(&self) -> &[u8] {
        &self.id
    }

    /// Whether an earlier run has applied the job. One that it left halfway is finished first.
    pub fn recall(&mut self, server: &mut Server) -> Result<bool> {
        let table = Table::find(server, &self.key)?;
        let (Some(table), Some(status)) = (table, self.status(server)?) else {
            return Ok(false);
        };
        self.baseline.watch(server, table.parts())?;
        match self.see_through(server, &table, status) {
            Err(error) if error.is::<Cancelled>() => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Makes a change, and waits for its end. The status is `None` if that wait was cut short.
    /// Unless an error is [`Open`], the table is unchanged. A missing table is made, packed.
    pub fn apply(
        &mut self,
        server: &mut Server,
        table: Option<&Table>,
        change: &Change,
    ) -> Result<Option<JobStatus>> {
        signals::defer()?;
        let Some(table) = table.filter(|table| table.shards().is_some()) else {
            let mut apply = command("NGRAM.APPLY", &self.key);
            let staged = (change.staged.first()).map(|(key, n)| ("ADD", key, "ENTRIES", n));
            apply.arg((&change.options, staged, "JOB", &self.id));
            let statuses = self.decide(server, |server| self.apply_each(server, &[apply]))?;
            return self.follow(server, std::slice::from_ref(&self.key), statuses);
        };
        self.baseline.watch(server, table.parts())?;
        self.baseline.await_replicas(server)?;
        let suffix = (change.staged.first()).map(|(key, _)| &key[table.parts()[0].len()..]);
        let mut begin = command("NGRAM.JOB", &self.key);
        begin.arg(("BEGIN", &self.id, &table.signature));
        (begin.arg(suffix.map(|suffix| ("SUFFIX", suffix)))).arg(&change.options);
        let status = loop {
            match self.decide(server, |server| server.call(Request::repeatable(&begin))) {
                Err(error) if code(&error) == Some("JOBRUNNING") => {
                    Self::finish_current(server, &self.key)?;
                }
                Err(error) if code(&error) == Some("REPLACED") => {
                    bail!("{table} was replaced or removed meanwhile; run the command again")
                }
                status => break JobStatus::parse(status?)?,
            }
        };
        self.see_through(server, table, status)
    }

    /// Sends what decides the job. If that may have run, a failure is [`Open`].
    pub fn decide<T>(
        &self,
        server: &mut Server,
        send: impl FnOnce(&mut Server) -> Result<T>,
    ) -> Result<T> {
        let doubts = server.doubts();
        send(server).map_err(|error| match server.doubts() == doubts {
            true => error,
            false => self.left_open(error),
        })
    }

    /// Waits until a failover can no longer undo the job.
    pub fn confirm(&self, server: &mut Server) -> Result<()> {
        let done = format!("{} has taken the whole change", Text(&self.key));
        self.baseline.confirm(server, done, self.remedy())
    }

    /// Finishes or cancels the job that another client has recorded in a descriptor.
    pub fn finish_current(server: &mut Server, key: &[u8]) -> Result<()> {
        let table = Table::find(server, key)?;
        let Some((table, status)) = table.and_then(|t| t.job.clone().map(|job| (t, job))) else {
            return Ok(());
        };
        let job = Self::adopt(server, &table, &status)?;
        let finished = (job.hand_out(server, &table, &status))
            .and_then(|statuses| job.work_off(server, table.parts(), statuses));
        match finished {
            Err(error) if !error.is::<Cancelled>() => {
                Err(error.context(format!("cannot finish the job {}", Text(&status.id))))
            }
            _ => Ok(()),
        }
    }

    fn adopt(server: &mut Server, table: &Table, status: &JobStatus) -> Result<Self> {
        let mut job = Self::new(server, &table.key, Some(&status.id))?;
        job.baseline.watch(server, table.parts())?;
        Ok(job)
    }

    /// Goes on with a job that the table knows, from whatever state it is in.
    fn see_through(
        &self,
        server: &mut Server,
        table: &Table,
        status: JobStatus,
    ) -> Result<Option<JobStatus>> {
        if table.shards().is_none() || status.is_done() {
            return self.follow(server, std::slice::from_ref(&self.key), vec![status]);
        }
        match self.hand_out(server, table, &status) {
            Ok(statuses) => self.follow(server, table.parts(), statuses),
            Err(error) if error.is::<Cancelled>() => Err(error),
            Err(error) => Err(self.left_open(error)),
        }
    }

    /// Commits a descriptor's job, and has every shard take it on. Returns the shards' statuses.
    fn hand_out(
        &self,
        server: &mut Server,
        table: &Table,
        status: &JobStatus,
    ) -> Result<Vec<JobStatus>> {
        let staged = |shard: &Vec<u8>| Some([&shard[..], status.suffix.as_ref()?].concat());
        let on_shards = |phase: &str| {
            Vec::from_iter(table.parts().iter().map(|shard| {
                let mut apply = command("NGRAM.APPLY", shard);
                let add = staged(shard).map(|key| ("ADD", key));
                apply.arg((&status.options, add, "JOB", &self.id, phase));
                apply
            }))
        };
        if status.state == "checking" {
            let committed = self
                .apply_each(server, &on_shards("PREPARE"))
                .and_then(|_| {
                    self.baseline.await_replicas(server)?;
                    server.call::<()>(self.step(&self.key, "COMMIT"))
                });
            if let Err(error) = committed {
                if !is_refusal(&error) {
                    return Err(error);
                }
                // Another client may have committed it meanwhile, and then it stands.
                server.call::<()>(self.step(&self.key, "CANCEL"))?;
                if self.status(server)?.is_none() {
                    // Those that were prepared have no TTL. What is missed here, a sweep finds.
                    let keys = Vec::from_iter(table.parts().iter().filter_map(staged));
                    let _ = drop_keys(server, &keys);
                    bail!(Cancelled(error));
                }
            }
        }
        self.baseline.await_replicas(server)?;
        self.apply_each(server, &on_shards("COMMITTED"))
    }

    /// Once every part has taken the job on, the rest happens with or without this client. So a
    /// failure to watch it must not make a script think that it has not happened.
    fn follow(
        &self,
        server: &mut Server,
        parts: &[Vec<u8>],
        statuses: Vec<JobStatus>,
    ) -> Result<Option<JobStatus>> {
        self.confirm(server)?;
        let error = match self.work_off(server, parts, statuses) {
            Ok(status) => return Ok(Some(status)),
            Err(error) => error,
        };
        let (name, id) = (Text(&self.key), Text(&self.id));
        let goes_on = format!("{name} has taken the job {id} on, and finishes it by itself");
        if signals::check().is_err() || error.is::<Stuck>() {
            return Err(self.left_open(error.context(goes_on)));
        }
        note(format_args!(
            "ngram: {goes_on}; stopped watching: {error:#}"
        ));
        Ok(None)
    }

    /// Drives the job to its end on every part, one part of each node at a time.
    fn work_off(
        &self,
        server: &mut Server,
        parts: &[Vec<u8>],
        mut statuses: Vec<JobStatus>,
    ) -> Result<JobStatus> {
        let progress = Progress::entries("applying", Some(1));
        let sum = |all: &[JobStatus], of: fn(&JobStatus) -> u64| all.iter().map(of).sum::<u64>();
        loop {
            let running = (0..parts.len()).filter(|&part| !statuses[part].is_done());
            let turns = BTreeMap::from_iter(running.map(|at| (server.owner(&parts[at]), at)));
            if turns.is_empty() {
                break;
            }
            signals::check()?;
            let requests = (turns.values()).map(|&part| self.step(&parts[part], "ADVANCE"));
            let replies: Vec<Option<Fields>> = server.call_each(requests)?;
            for (part, reply) in turns.into_values().zip(replies) {
                let gone = || format!("{} was replaced or removed", Text(&parts[part]));
                statuses[part] = JobStatus::parse(reply.with_context(gone)?)?;
                if let Some(why) = &statuses[part].error {
                    bail!(Stuck(Text(why).to_string()));
                }
            }
            let (done, total) = (sum(&statuses, |s| s.done), sum(&statuses, |s| s.total));
            progress.estimate(done, done as f64 / total.max(1) as f64);
        }
        let (new, removed) = (sum(&statuses, |s| s.new), sum(&statuses, |s| s.removed));
        self.baseline.await_replicas(server)?;
        if parts[0] != self.key {
            let mut finish = command("NGRAM.JOB", &self.key);
            server.call::<()>(Request::repeatable(
                finish.arg(("FINISH", &self.id, new, removed)),
            ))?;
        }
        Ok(JobStatus {
            new,
            removed,
            ..statuses.swap_remove(0)
        })
    }

    /// `NGRAM.APPLY` blocks while an earlier job runs, or while it checks a large table. That may
    /// outlast the timeout, so it is sent again for as long as the server answers other commands.
    fn apply_each(&self, server: &mut Server, commands: &[Cmd]) -> Result<Vec<JobStatus>> {
        loop {
            let sent = Instant::now();
            match server.call_each(commands.iter().map(Request::repeatable)) {
                Err(error)
                    if failure(&error).is_some_and(Failure::may_have_run)
                        && sent.elapsed() >= server.timeout()
                        && signals::check().is_ok()
                        && self.answers(server, commands) => {}
                replies => return replies?.into_iter().map(JobStatus::parse).collect(),
            }
        }
    }

    fn answers(&self, server: &mut Server, commands: &[Cmd]) -> bool {
        let statuses = (commands.iter()).map(|apply| self.step(Request::key_of(apply), "STATUS"));
        server.call_each::<()>(statuses).is_ok()
    }

    fn status(&self, server: &mut Server) -> Result<Option<JobStatus>> {
        let fields: Option<Fields> = server.call(self.step(&self.key, "STATUS"))?;
        fields.map(JobStatus::parse).transpose()
    }

    fn step(&self, key: &[u8], name: &str) -> Request {
        Request::repeatable(command("NGRAM.JOB", key).arg((name, &self.id)))
    }

    fn remedy(&self) -> String {
        match self.is_named_by_user {
            true => "repeat the command with the same --job".to_owned(),
            false => format!("repeat the command with --job {}", Text(&self.id)),
        }
    }

    fn left_open(&self, cause: anyhow::Error) -> anyhow::Error {
        let remedy = self.remedy();
        Open { cause, remedy }.into()
    }
}
