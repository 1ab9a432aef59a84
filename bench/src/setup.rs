//! The run's settings, and the programs that they name.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use tempfile::TempDir;

use crate::server::Server;
use crate::store::TABLE;

#[derive(clap::Args)]
pub struct Setup {
    /// The Redis or Valkey server to start
    #[arg(long, default_value = "redis-server")]
    pub server: PathBuf,
    /// The module
    #[arg(long, default_value = "target/release/libngram.so")]
    pub module: PathBuf,
    /// The `ngram` tool
    #[arg(long, default_value = "target/release/ngram")]
    tool: PathBuf,
    /// A Python that has redis-py
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The folder that bench/make-corpora filled
    #[arg(long, default_value = "target/corpora")]
    pub corpora: PathBuf,
    /// Where results and scratch files go
    #[arg(long, default_value = "target/bench")]
    pub output: PathBuf,
    /// Use at most this many entries anywhere, for a quick look
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(10_000..))]
    pub entries: Option<usize>,
    /// Time the slowest peers and HASHES on one part in this many; 1 gives them everything
    #[arg(long, default_value_t = 4, value_parser = parse_parts)]
    pub parts: usize,
    /// The entries of the scale section's largest table
    #[arg(long, default_value_t = 1_000_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(10_000..=100_000_000_000))]
    pub scale: u64,
}

/// Only a power of two leaves the server's hash tables as full as they are with all the entries.
fn parse_parts(text: &str) -> Result<usize> {
    let parts: usize = text.parse()?;
    ensure!(
        parts.is_power_of_two() && parts <= 16,
        "use 1, 2, 4, 8 or 16"
    );
    Ok(parts)
}

impl Setup {
    /// `entries`, or fewer on a quick look.
    pub fn capped(&self, entries: usize) -> usize {
        entries.min(self.entries.unwrap_or(usize::MAX))
    }

    /// A folder that goes when it is dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        fs::create_dir_all(&self.output)?;
        Ok(TempDir::with_prefix_in("scratch-", &self.output)?)
    }

    /// The command line of `ngram VERB` on the server's table.
    pub fn tool(&self, server: &Server, verb: &str) -> Command {
        let mut command = Command::new(&self.tool);
        command.args(["-u", &server.url(), verb, TABLE]);
        command
    }

    /// Runs one of the Python peers and parses the JSON that it prints.
    pub fn peer(&self, script: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<Measured> {
        let peers = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new(&self.python);
        command.arg(peers.join(script)).args(arguments);
        Ok(Measured(serde_json::from_str(&run(&mut command)?)?))
    }

    /// The versions that the Python peers run on.
    pub fn python_versions(&self) -> Result<String> {
        let script = "import platform, redis; print(f'Python {platform.python_version()}, \
            redis-py {redis.__version__}', 'with' if redis.utils.HIREDIS_AVAILABLE else 'without', \
            'hiredis', end='')";
        run(Command::new(&self.python).args(["-c", script]))
    }
}

/// What a Python peer measured.
pub struct Measured(serde_json::Value);

impl Measured {
    pub fn number(&self, name: &str) -> Result<f64> {
        (self.0[name].as_f64()).with_context(|| format!("the peer printed no {name}"))
    }
}

/// Runs a program to a successful end and returns its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = (command.stdin(Stdio::null()).output())
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
