//! `ngram serve`: becomes a Redis or Valkey server that has the module.

use std::env::{self, consts::DLL_EXTENSION};
use std::ffi::OsString;
use std::fs::{DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::output::note;
use crate::server::DEFAULT_PORT;

const EXAMPLE: &str = include_str!("../../../../../redis.conf.example");
const PROGRAMS: [&str; 2] = ["valkey-server", "redis-server"];
const OLDEST_VERSION: [u32; 2] = [6, 2];
const HOW_TO_GET_ONE: &str = "install one with `apt install redis-server`, `dnf install valkey`, `brew install \
    valkey` or `conda install -c conda-forge valkey-server`, or name its program with --server";

#[derive(clap::Args)]
pub struct Serve {
    /// The port to listen on, on 127.0.0.1
    #[arg(long, default_value_t = DEFAULT_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The folder in which the tables are saved [default: ~/.local/share/ngram]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The server's program [default: valkey-server or redis-server, from the PATH]
    #[arg(long, value_name = "PROGRAM", env = "NGRAM_SERVER")]
    server: Option<PathBuf>,
    /// More settings for the server, such as -- --maxmemory 8gb --appendonly yes
    #[arg(last = true, value_name = "SETTING")]
    settings: Vec<OsString>,
}

impl Serve {
    /// Returns only if the server could not be started.
    pub fn run(self) -> Result<()> {
        let (module, program) = (find_module()?, self.find_server()?);
        if let Err(cause) = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)) {
            bail!(
                "cannot listen on port {} ({cause}); choose another with --port",
                self.port
            );
        }
        let folder = std::path::absolute(self.dir.map_or_else(default_folder, Ok)?)?;
        let lock =
            lock(&folder).with_context(|| format!("cannot keep tables in {}", folder.display()))?;
        let url = format!("redis://127.0.0.1:{}", self.port);
        note(format_args!(
            "Serving {url}, with the tables in {}. Ctrl-C saves them and stops.",
            folder.display()
        ));
        if self.port != DEFAULT_PORT {
            note(format_args!(
                "For the other commands: export NGRAM_URL={url}"
            ));
        }
        let cause = Command::new(&program)
            .args(example_settings())
            .args(["--port", &self.port.to_string()])
            .args([
                "--dir".as_ref(),
                folder.as_os_str(),
                "--loadmodule".as_ref(),
                module.as_os_str(),
            ])
            .args(self.settings)
            // The server never reads its input, and so holds the lock for as long as it runs.
            .stdin(lock)
            .exec();
        Err(cause).with_context(|| format!("cannot run {}", program.display()))
    }

    fn find_server(&self) -> Result<PathBuf> {
        let programs = self
            .server
            .clone()
            .map_or(PROGRAMS.map(PathBuf::from).into(), |named| vec![named]);
        let mut why_not = match &self.server {
            Some(named) => format!("there is no program {}", named.display()),
            None => "found neither valkey-server nor redis-server on the PATH".to_owned(),
        };
        for program in programs {
            let name = program.display();
            match Command::new(&program)
                .arg("--version")
                .output()
                .map(|done| version_in(&done.stdout))
            {
                Ok(Some(version)) if version >= OLDEST_VERSION => return Ok(program),
                Ok(Some([major, minor])) => {
                    why_not = format!("{name} is version {major}.{minor}, which is too old")
                }
                Ok(None) => why_not = format!("{name} is no such server"),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => why_not = format!("cannot run {name} ({cause})"),
            }
        }
        bail!("the module needs Valkey, or Redis 6.2 or later, and {why_not}; {HOW_TO_GET_ONE}")
    }
}

/// The first two numbers in `Redis server v=7.0.15 sha=...`.
fn version_in(banner: &[u8]) -> Option<[u32; 2]> {
    let (_, version) = str::from_utf8(banner).ok()?.split_once(" v=")?;
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

/// It lies beside the tool after a build, and in `../lib/ngram/` once both are installed.
fn find_module() -> Result<PathBuf> {
    let tool = env::current_exe()?.canonicalize()?;
    let name = format!("libngram.{DLL_EXTENSION}");
    let (beside, prefix) = (
        tool.with_file_name(&name),
        tool.ancestors().nth(2).unwrap_or(&tool),
    );
    let installed = prefix.join("lib/ngram").join(&name);
    let missing = format!(
        "the module is missing from {}; install ngram again",
        installed.display()
    );
    [beside, installed]
        .into_iter()
        .find(|path| path.is_file())
        .context(missing)
}

fn default_folder() -> Result<PathBuf> {
    let named = env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let data = named.or_else(|| Some(env::home_dir()?.join(".local/share")));
    Ok(data
        .context("there is no home folder; name a folder for the tables with --dir")?
        .join("ngram"))
}

/// Two servers in one folder would overwrite each other's saves.
fn lock(folder: &Path) -> Result<File> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let lock = File::create(folder.join("ngram.lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another server is using it; give this one a folder of its own with --dir")
        }
        Err(TryLockError::Error(cause)) => Err(cause.into()),
    }
}

/// The example configuration as arguments. Its path to the module holds only in a checkout.
fn example_settings() -> impl Iterator<Item = String> {
    let lines = EXAMPLE.lines().filter(|line| {
        !line.is_empty() && !line.starts_with('#') && !line.starts_with("loadmodule ")
    });
    lines.flat_map(|line| Vec::from_iter(format!("--{line}").split(' ').map(str::to_owned)))
}
