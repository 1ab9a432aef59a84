//! A private server on loopback, and what it reports about itself.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{self, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, Connection, FromRedisValue, InfoDict, cmd};
use tempfile::TempDir;

use crate::measure::{timed, wait_until};
use crate::requests::Requests;
use crate::setup::{Setup, run};

/// How long to wait for anything that a server does, so that a hang fails only its own section.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// Bytes, or bytes an entry.
#[derive(Clone, Copy)]
pub struct Memory {
    pub used: f64,
    pub resident: f64,
}

pub struct Server {
    // Declared first, so that it ends before its folder goes.
    process: Process,
    address: SocketAddr,
    control: Mutex<Connection>,
    empty: Memory,
    folder: TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the process has already gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Server {
    /// A server as it is shipped, for a peer.
    pub fn plain(setup: &Setup) -> Result<Self> {
        Self::start(Command::new(&setup.server), setup.scratch()?)
    }

    pub fn with_module(setup: &Setup) -> Result<Self> {
        Self::start(command_with_module(setup)?, setup.scratch()?)
    }

    /// Runs BGSAVE to its end.
    pub fn save(&self) -> Result<()> {
        self.query::<()>(&cmd("BGSAVE"))?;
        wait_until("BGSAVE", PATIENCE, || {
            Ok(self.info::<u8>("rdb_bgsave_in_progress")? == 0)
        })?;
        let status: String = self.info("rdb_last_bgsave_status")?;
        ensure!(status == "ok", "BGSAVE failed; is the disk full?");
        Ok(())
    }

    /// A second server that has loaded what this one last saved, and the seconds that it took.
    pub fn reloaded(&self, setup: &Setup) -> Result<(Self, f64)> {
        let folder = setup.scratch()?;
        fs::rename(self.rdb_path(), folder.path().join("dump.rdb"))?;
        let (mut server, seconds) = timed(|| Self::start(command_with_module(setup)?, folder))?;
        server.empty = self.empty;
        Ok((server, seconds))
    }

    fn start(mut command: Command, folder: TempDir) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = File::create(folder.path().join("log"))?;
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .args(["--save", "", "--appendonly", "no", "--dir"])
            .arg(folder.path())
            .stderr(log.try_clone()?)
            .stdout(log);
        let process = launch(&mut command, address, &folder)?;
        Ok(Self {
            empty: settled_memory(&process, address)?,
            process,
            address,
            control: Mutex::new(connect(address)?),
            folder,
        })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub fn rdb_path(&self) -> PathBuf {
        self.folder.path().join("dump.rdb")
    }

    /// A second client.
    pub fn connect(&self) -> Result<Connection> {
        connect(self.address)
    }

    pub fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let mut control = self.control.lock().expect("no query panics");
        Ok(command.query(&mut control)?)
    }

    /// One field of `INFO`.
    pub fn info<T: FromRedisValue>(&self, name: &str) -> Result<T> {
        let section = name.starts_with("ngram_").then_some("ngram");
        field(&self.query(cmd("INFO").arg(section))?, name)
    }

    /// The CPU seconds that the server, with all its threads, spends during `work`.
    pub fn cpu_during(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.cpu_of("", work)
    }

    /// The CPU seconds that the main thread spends during `work`. Only Linux tells them.
    pub fn main_thread_cpu_during(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.cpu_of("_main_thread", work)
    }

    fn cpu_of(&self, suffix: &str, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let cpu = || -> Result<f64> {
            let info = self.query(cmd("INFO").arg("cpu"))?;
            let seconds = |mode| field::<f64>(&info, &format!("used_cpu_{mode}{suffix}"));
            Ok(seconds("user")? + seconds("sys")?)
        };
        let before = cpu()?;
        work()?;
        Ok(cpu()? - before)
    }

    /// The reply to a command, and the microseconds by the server's own clock from its start to
    /// that of the next command. That includes any time on another thread.
    pub fn clocked<T: FromRedisValue>(&self, command: &Cmd) -> Result<(T, f64)> {
        let mut pipeline = redis::pipe();
        pipeline
            .cmd("TIME")
            .add_command(command.clone())
            .cmd("TIME");
        let mut control = self.control.lock().expect("no query panics");
        let (start, reply, end): ([i64; 2], T, [i64; 2]) = pipeline.query(&mut control)?;
        let microseconds = (end[0] - start[0]) * 1_000_000 + end[1] - start[1];
        Ok((reply, microseconds as f64))
    }

    /// Sends the requests, checks the replies, and returns the server's CPU seconds.
    pub fn replay(&self, requests: &Requests) -> Result<f64> {
        self.cpu_during(|| requests.replay(self.address))
    }

    /// Waits until no table is due for a compaction. A server without one has no such figure.
    pub fn wait_for_compaction(&self) -> Result<()> {
        // A billion entries may take 1,000 seconds.
        wait_until("compaction", 3 * PATIENCE, || {
            let info: InfoDict = self.query(cmd("INFO").arg("ngram"))?;
            Ok(info.get("ngram_compacting_tables").unwrap_or(0) == 0)
        })
    }

    /// How much memory has grown since the server was empty, divided by `entries`.
    pub fn growth_per(&self, entries: usize) -> Result<Memory> {
        self.wait_for_compaction()?;
        // A client's buffers count as memory, and grow and shrink as it is used.
        let mut control = self.control.lock().expect("no query panics");
        cmd("QUIT").exec(&mut control)?;
        let now = settled_memory(&self.process, self.address)?;
        *control = connect(self.address)?;
        Ok(Memory {
            used: (now.used - self.empty.used) / entries as f64,
            resident: (now.resident - self.empty.resident) / entries as f64,
        })
    }
}

fn command_with_module(setup: &Setup) -> Result<Command> {
    let mut command = Command::new(&setup.server);
    command
        .arg("--loadmodule")
        .arg(path::absolute(&setup.module)?);
    Ok(command)
}

fn connect(address: SocketAddr) -> Result<Connection> {
    let connection = redis::Client::open(format!("redis://{address}"))?.get_connection()?;
    connection.set_read_timeout(Some(PATIENCE))?;
    Ok(connection)
}

fn field<T: FromRedisValue>(info: &InfoDict, name: &str) -> Result<T> {
    (info.get(name)).with_context(|| format!("INFO has no {name}"))
}

fn settled_memory(process: &Process, address: SocketAddr) -> Result<Memory> {
    let connection = &mut connect(address)?;
    wait_until("freeing memory", PATIENCE, || {
        let info = cmd("INFO").query(connection)?;
        Ok(field::<u64>(&info, "lazyfree_pending_objects")? == 0)
    })?;
    // Latency histograms and the slow log are no part of the data, nor are pages that are about
    // to go back to the system.
    for command in [
        ("CONFIG", "RESETSTAT"),
        ("SLOWLOG", "RESET"),
        ("MEMORY", "PURGE"),
    ] {
        cmd(command.0).arg(command.1).exec(connection)?;
    }
    // The server's own figure for RSS can be a tenth of a second old.
    let kibibytes =
        run(Command::new("ps").args(["-o", "rss=", "-p", &process.0.id().to_string()]))?;
    let info = cmd("INFO").arg("memory").query(connection)?;
    Ok(Memory {
        used: field(&info, "used_memory")?,
        resident: 1024.0 * kibibytes.trim().parse::<f64>()?,
    })
}

fn launch(command: &mut Command, address: SocketAddr, folder: &TempDir) -> Result<Process> {
    let spawned = command.spawn();
    let mut process =
        Process(spawned.with_context(|| format!("cannot run {:?}", command.get_program()))?);
    wait_until("the server's start", PATIENCE, || {
        if let Some(status) = process.0.try_wait()? {
            let log = fs::read_to_string(folder.path().join("log"))?;
            bail!("the server stopped ({status}):\n{log}");
        }
        let Ok(mut connection) = connect(address) else {
            return Ok(false);
        };
        let info = cmd("INFO").query(&mut connection)?;
        ensure!(
            field::<u32>(&info, "process_id")? == process.0.id(),
            "another server took {address}"
        );
        Ok(field::<u8>(&info, "loading")? == 0)
    })?;
    Ok(process)
}
