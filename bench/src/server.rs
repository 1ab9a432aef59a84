//! A private server on loopback, and what it reports about itself.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{self, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, Connection, FromRedisValue, InfoDict, cmd};
use tempfile::TempDir;

use crate::measure::wait_until;
use crate::requests::Requests;
use crate::setup::Setup;

/// The server samples its RSS ten times a second.
const RSS_REFRESH: Duration = Duration::from_millis(250);

/// Bytes, or bytes an entry.
#[derive(Clone, Copy)]
pub struct Memory {
    pub used: f64,
    pub resident: f64,
}

pub struct Server {
    // Declared first, so that it ends before its folder goes.
    process: Process,
    command: Command,
    address: SocketAddr,
    control: Mutex<Connection>,
    empty: Memory,
    folder: TempDir,
}

struct Process(Child);

impl Process {
    fn end(&mut self) {
        // Both fail only if the process has already gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

impl Server {
    /// A server as it is shipped, for a peer.
    pub fn plain(setup: &Setup) -> Result<Self> {
        Self::start(setup, Command::new(&setup.server))
    }

    pub fn with_module(setup: &Setup) -> Result<Self> {
        let mut command = Command::new(&setup.server);
        command.arg("--loadmodule");
        command.arg(path::absolute(&setup.module)?);
        Self::start(setup, command)
    }

    fn start(setup: &Setup, mut command: Command) -> Result<Self> {
        let folder = setup.scratch()?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = File::create(folder.path().join("log"))?;
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .args(["--save", "", "--appendonly", "no", "--dir"])
            .arg(folder.path())
            .stderr(log.try_clone()?)
            .stdout(log);
        let (process, mut control) = launch(&mut command, address, &folder)?;
        Ok(Self {
            process,
            command,
            address,
            empty: settled_memory(&mut control)?,
            control: Mutex::new(control),
            folder,
        })
    }

    /// Kills the server, keeping its files.
    pub fn stop(&mut self) {
        self.process.end();
    }

    /// Starts a stopped server, and returns once it has loaded its RDB file.
    pub fn start_again(&mut self) -> Result<()> {
        let (process, control) = launch(&mut self.command, self.address, &self.folder)?;
        (self.process, self.control) = (process, Mutex::new(control));
        Ok(())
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
        field(&self.query(&cmd("INFO"))?, name)
    }

    /// The CPU seconds that the server, with all its threads, spends during `work`.
    pub fn cpu_during(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let cpu = || -> Result<f64> {
            let info = self.query(cmd("INFO").arg("cpu"))?;
            Ok(field::<f64>(&info, "used_cpu_user")? + field::<f64>(&info, "used_cpu_sys")?)
        };
        let before = cpu()?;
        work()?;
        Ok(cpu()? - before)
    }

    /// Sends the requests, checks the replies, and returns the server's CPU seconds.
    pub fn replay(&self, requests: &Requests) -> Result<f64> {
        self.cpu_during(|| requests.replay(self.address))
    }

    /// How much memory has grown since the server was empty, divided by `entries`.
    pub fn growth_per(&self, entries: usize) -> Result<Memory> {
        let now = settled_memory(&mut self.control.lock().expect("no query panics"))?;
        Ok(Memory {
            used: (now.used - self.empty.used) / entries as f64,
            resident: (now.resident - self.empty.resident) / entries as f64,
        })
    }
}

fn connect(address: SocketAddr) -> Result<Connection> {
    Ok(redis::Client::open(format!("redis://{address}"))?.get_connection()?)
}

fn field<T: FromRedisValue>(info: &InfoDict, name: &str) -> Result<T> {
    (info.get(name)).with_context(|| format!("INFO has no {name}"))
}

fn settled_memory(connection: &mut Connection) -> Result<Memory> {
    // Latency histograms and the slow log are no part of the data, nor are pages that are about
    // to go back to the system.
    for command in [
        ("CONFIG", "RESETSTAT"),
        ("SLOWLOG", "RESET"),
        ("MEMORY", "PURGE"),
    ] {
        cmd(command.0).arg(command.1).exec(connection)?;
    }
    sleep(RSS_REFRESH);
    let info = cmd("INFO").arg("memory").query(connection)?;
    Ok(Memory {
        used: field(&info, "used_memory")?,
        resident: field(&info, "used_memory_rss")?,
    })
}

fn launch(
    command: &mut Command,
    address: SocketAddr,
    folder: &TempDir,
) -> Result<(Process, Connection)> {
    let spawned = command.spawn();
    let mut process =
        Process(spawned.with_context(|| format!("cannot run {:?}", command.get_program()))?);
    wait_until("the server's start", Duration::from_secs(3600), || {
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
    Ok((process, connect(address)?))
}
